"""STOI (Taal et al. 2011) and ESTOI (Jensen and Taal 2016), batched and on any device."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import SAMPLE_RATE
from earmask._core.tensors import constant
from earmask.metrics.signals import as_pair

RATE = 10_000
FRAME = 256
HOP = FRAME // 2
FFT_POINTS = 512
THIRD_OCTAVES = 15
LOWEST_CENTRE_HZ = 150
SEGMENT_FRAMES = 30
SILENCE_DB = -40
CLIP_FACTOR = 1 + 10 ** (15 / 20)  # a distortion 15 dB above the speech counts as total

_PIECE_SEGMENTS = 512  # segments overlap 30-fold, so only this many are laid out at once
_BLOCK = 128  # input samples that one row of a matrix product turns into 80
_UP, _DOWN = 5, 8
_HALF_TAPS = 290  # at 80 kHz
_REACH = _HALF_TAPS // _UP


def stoi(estimate: Tensor, clean: Tensor, sample_rate: int = SAMPLE_RATE) -> Tensor:
    """Compute short-time objective intelligibility, STOI (Taal et al. 2011).

    It is the mean correlation between the two signals' third-octave envelopes, over 384 ms.

    Args:
        estimate: The processed or noisy speech, (..., samples).
        clean: The clean speech, (..., samples). The leading axes are broadcast.
        sample_rate: The rate of both signals, in hertz.

    Returns:
        (...,), up to 1. It is NaN if either signal is silent, or if `clean` holds under 0.4 s of
        speech.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> print(f"{stoi(speech + noise, speech):.2f}")
        0.75
    """
    return stoi_and_estoi(estimate, clean, sample_rate)[0]


def estoi(estimate: Tensor, clean: Tensor, sample_rate: int = SAMPLE_RATE) -> Tensor:
    """Compute extended STOI (Jensen and Taal 2016), which suits noise whose level fluctuates.

    It correlates the signals' spectra, where STOI correlates each band on its own.

    Args:
        estimate: The processed or noisy speech, (..., samples).
        clean: The clean speech, (..., samples). The leading axes are broadcast.
        sample_rate: The rate of both signals, in hertz.

    Returns:
        (...,), up to 1. It is NaN wherever `stoi` is.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> print(f"{estoi(speech + noise, speech):.2f}")
        0.38
    """
    return stoi_and_estoi(estimate, clean, sample_rate)[1]


@torch.no_grad()
def stoi_and_estoi(
    estimate: Tensor, clean: Tensor, sample_rate: int = SAMPLE_RATE
) -> tuple[Tensor, Tensor]:
    """Compute `stoi` and `estoi` together, for the cost of one.

    Args:
        estimate: The processed or noisy speech, (..., samples).
        clean: The clean speech, (..., samples). Several estimates may share one.
        sample_rate: The rate of both signals, in hertz.

    Returns:
        STOI and ESTOI, each (...,).

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> stoi_and_estoi(np.stack([speech + noise, speech]), speech)[0].shape
        torch.Size([2])
    """
    estimate, clean = as_pair(estimate, clean, sample_rate)
    clean = clean[(None,) * (estimate.ndim - clean.ndim)]
    estimate = estimate[(None,) * (clean.ndim - estimate.ndim)]
    with torch.autocast(clean.device.type, enabled=False):
        estimate_frames, clean_frames = _frames(estimate), _frames(clean)
        energy = clean_frames.square().sum(-1)
        speaking = energy > energy.amax(-1, keepdim=True) * 10 ** (SILENCE_DB / 10)
        # Silent frames move to the end instead of being dropped, which keeps a batch rectangular.
        order = speaking.to(torch.uint8).argsort(dim=-1, descending=True, stable=True)[..., None]
        y, x = (_segments(f.take_along_dim(order, -2)) for f in (estimate_frames, clean_frames))

    pieces = zip(y.split(_PIECE_SEGMENTS, -3), x.split(_PIECE_SEGMENTS, -3), strict=True)
    correlations = torch.cat([_correlations(*piece) for piece in pieces], dim=-1)
    segments = speaking.sum(-1, keepdim=True) - SEGMENT_FRAMES
    counted = torch.arange(x.shape[-3], device=x.device) < segments
    counted = counted & estimate.ne(0).any(-1, keepdim=True)
    temporal, spectral = correlations.where(counted, 0).sum(-1) / counted.sum(-1)
    return temporal, spectral


def _correlations(y: Tensor, x: Tensor) -> Tensor:
    """Each segment's STOI and ESTOI: two of (..., segments, 15, 30) to (2, ..., segments)."""
    y, x = y.contiguous(), x.contiguous()
    x_rows = _standardise(x, -1)
    clipped = torch.minimum(y * (_norm(x, -1) / _norm(y, -1)), CLIP_FACTOR * x)
    temporal = (_standardise(clipped, -1) * x_rows).sum((-2, -1))
    spectral = (_standardise(_standardise(y, -1), -2) * _standardise(x_rows, -2)).sum((-2, -1))
    return torch.stack([temporal / THIRD_OCTAVES, spectral / SEGMENT_FRAMES])


def _frames(signal: Tensor) -> Tensor:
    """Resample to 10 kHz and cut windowed frames, padded with silent ones to fill a segment."""
    blocks = pad(signal, (_REACH, _BLOCK + _REACH)).unfold(-1, _BLOCK + 2 * _REACH, _BLOCK)
    resampled = (blocks.contiguous() @ _resampler(signal)).flatten(-2)
    # As in the authors' program, a frame that ends on the very last sample is left out.
    count = max(0, math.ceil((math.ceil(signal.shape[-1] * _UP / _DOWN) - FRAME) / HOP))
    frames = pad(resampled, (0, FRAME)).unfold(-1, FRAME, HOP)[..., :count, :] * _window(signal)
    return pad(frames, (0, 0, 0, max(0, SEGMENT_FRAMES + 1 - count)))


def _segments(frames: Tensor) -> Tensor:
    """Overlap-add the frames, and give their envelopes as (..., segments, 15, 30)."""
    hops = frames[..., :HOP] + pad(frames[..., :-1, HOP:], (0, 0, 1, 0))
    spectrum = torch.fft.rfft(hops.flatten(-2).unfold(-1, FRAME, HOP) * _window(frames), FFT_POINTS)
    envelopes = ((spectrum.real.square() + spectrum.imag.square()) @ _third_octaves(frames)).sqrt()
    return envelopes.unfold(-2, SEGMENT_FRAMES, 1)


def _norm(x: Tensor, dim: int) -> Tensor:
    return x.square().sum(dim, keepdim=True).clamp_min(1e-30).sqrt()


def _standardise(x: Tensor, dim: int) -> Tensor:
    centred = x - x.mean(dim, keepdim=True)
    return centred.div_(_norm(centred, dim))


@constant
def _resampler() -> np.ndarray:
    """A block of samples, with its neighbours on both sides, to its samples at 10 kHz.

    The scores depend on the roll-off, so the filter is the one that Octave designs for the
    authors' program: a Kaiser-windowed sinc with 60 dB of rejection.
    """
    time = np.arange(-_HALF_TAPS, _HALF_TAPS + 1)
    taps = np.sinc(time / _DOWN) * np.kaiser(len(time), 0.1102 * (60 - 8.7))
    inputs = np.arange(-_REACH, _BLOCK + _REACH)[:, None]
    lags = _DOWN * np.arange(_BLOCK * RATE // SAMPLE_RATE) - _UP * inputs
    return np.interp(lags, time, _UP * taps / taps.sum(), left=0, right=0)


@constant
def _window() -> np.ndarray:
    return np.hanning(FRAME + 2)[1:-1]


@constant
def _third_octaves() -> np.ndarray:
    """(257, 15): whether each bin lies in each band."""
    edges_hz = LOWEST_CENTRE_HZ * 2 ** ((np.arange(THIRD_OCTAVES + 1) - 0.5) / 3)
    edges = np.round(edges_hz * FFT_POINTS / RATE)
    bins = np.arange(FFT_POINTS // 2 + 1)[:, None]
    return (bins >= edges[:-1]) & (bins < edges[1:])
