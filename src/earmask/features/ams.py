"""Amplitude modulation spectrum: 15 bands from 16 to 391 Hz of the full-band envelope."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import FRAME_SAMPLES, HOP_SAMPLES
from earmask._core.state import State
from earmask._core.tensors import constant
from earmask.features.framing import in_blocks, of_whole_clip

AMS_SIZE = 15
_DECIMATION = 4
_HALF_TAPS = 15
_ENVELOPE_HOP = HOP_SAMPLES // _DECIMATION
_ENVELOPE_FRAME = FRAME_SAMPLES // _DECIMATION
# How much more than 160 · frames samples `envelope` reads.
ENVELOPE_MARGIN_SAMPLES = 2 * _HALF_TAPS + 1 - _DECIMATION

_FIRST_BINS = (1, 2, 3, 4, 4, 5, 6, 8, 9, 11, 13, 15, 17, 20, 23)
_WIDTHS = (3, 4, 4, 3, 4, 4, 4, 3, 4, 3, 3, 3, 3, 3, 3)
_SHAPES = {3: (0.25, 0.5, 0.25), 4: (0.1, 0.4, 0.4, 0.1)}
_BINS = _FIRST_BINS[-1] + _WIDTHS[-1]


@constant
def _decimator() -> np.ndarray:
    """A windowed-sinc low-pass filter at each of a hop's 40 output positions."""
    taps = np.sinc(np.arange(-_HALF_TAPS, _HALF_TAPS + 1) / _DECIMATION)
    taps *= np.hamming(len(taps))
    column = np.pad(taps / taps.sum(), (0, HOP_SAMPLES - _DECIMATION))
    return np.stack([np.roll(column, _DECIMATION * i) for i in range(_ENVELOPE_HOP)], axis=1)


@constant
def _windowed_dft() -> np.ndarray:
    dft = np.fft.rfft(np.diag(np.hanning(_ENVELOPE_FRAME)), 256)[:, :_BINS]
    return np.concatenate([dft.real, dft.imag], axis=1)


@constant
def _band_weights() -> np.ndarray:
    weights = np.zeros((_BINS, AMS_SIZE))
    for band, (first, width) in enumerate(zip(_FIRST_BINS, _WIDTHS, strict=True)):
        weights[first : first + width, band] = _SHAPES[width]
    return weights


def envelope(rectified: Tensor) -> Tensor:
    """Low-pass and decimate to 4 kHz: (batch, 160·n + 27) -> (batch, 40·n)."""
    hops = rectified.unfold(1, HOP_SAMPLES + ENVELOPE_MARGIN_SAMPLES, HOP_SAMPLES)
    return (hops.contiguous() @ _decimator(hops)).flatten(1)


def modulation_spectra(envelope_4k: Tensor) -> Tensor:
    """(batch, 40·(frames + 1)) -> (batch, frames, 15) magnitudes."""
    frames = envelope_4k.unfold(1, _ENVELOPE_FRAME, _ENVELOPE_HOP).contiguous()
    real_squared, imaginary_squared = (frames @ _windowed_dft(frames)).square().split(_BINS, 2)
    return (real_squared + imaginary_squared).sqrt() @ _band_weights(frames)


def ams(signal: Tensor) -> Tensor:
    """Compute the amplitude modulation spectrum (AMS), the first feature of Healy et al. (2014).

    The signal is rectified and decimated to 4 kHz. The magnitude spectrum of each 20 ms of that
    envelope is then summed in 15 bands from 16 to 391 Hz.

    Args:
        signal: (..., samples) at 16 kHz. The result is proportional to its level.

    Returns:
        (..., samples // 160, 15). As in the authors' laboratory's program, row t describes frame
        t − 1. Row 0 repeats row 1.

    Example:
        >>> ams(torch.randn(16000)).shape
        torch.Size([100, 15])
    """

    def feature(rows: Tensor) -> Tensor:
        reflected = 2 * rows[:, :1].abs() - rows[:, 1 : _HALF_TAPS + 1].abs().flip(1)
        ahead = ENVELOPE_MARGIN_SAMPLES - _HALF_TAPS
        before = torch.cat([reflected, rows[:, :ahead].abs()], dim=1)

        def of_block(block: Tensor, state: State) -> Tensor:
            state.setdefault("input", before)
            rectified = state.with_past("input", block.abs(), ENVELOPE_MARGIN_SAMPLES)
            envelope_4k = state.with_past("envelope", envelope(rectified), _ENVELOPE_HOP)
            return modulation_spectra(envelope_4k)

        values = in_blocks(of_block, pad(rows[:, ahead:], (0, ahead)))
        return torch.cat([values[:, :1], values], dim=1)

    return of_whole_clip(signal, feature)
