"""RASTA-PLP (Hermansky and Morgan 1994) and MFCC, with the reference's settings."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import FRAME_SAMPLES, HIGH_HZ, HOP_SAMPLES, SAMPLE_RATE
from earmask._core.state import State
from earmask._core.tensors import constant
from earmask.features.context import filter_frames
from earmask.features.framing import FFT_SIZE, in_blocks, of_whole_clip, power_spectra

PLP_ORDER = 12
MFCC_SIZE = 31
_BARK_BANDS = 21
_MEL_BANDS = 64
_BIN_HZ = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
_BARK_CENTRES = np.linspace(0, 6 * np.arcsinh(HIGH_HZ / 600), _BARK_BANDS)
_FULL_SCALE_POWER = 32768.0**2  # the reference works on 16-bit values

_RASTA_SLOPE = (-0.2, -0.1, 0.0, 0.1, 0.2)
_RASTA_POLE = 0.94
_RASTA_TAPS = 256  # the pole's response has fallen to 10⁻⁷ by then
_RASTA_DECAY = tuple(_RASTA_POLE ** np.arange(_RASTA_TAPS)[::-1])


def _lifter(size: int) -> np.ndarray:
    return np.maximum(np.arange(size), 1) ** 0.6


@constant
def _bark_weights() -> np.ndarray:
    distance = 6 * np.arcsinh(_BIN_HZ[:, None] / 600) - _BARK_CENTRES
    exponent = np.minimum(0, np.minimum(distance + 0.5, -2.5 * (distance - 0.5)))
    return np.where(exponent > -20, 10**exponent, 0)  # denormal products are slow


@constant
def _loudness_to_autocorrelation() -> np.ndarray:
    """Equal loudness, the copying of the two edge bands, and the inverse DFT, as one matrix."""
    f2 = (600 * np.sinh(_BARK_CENTRES / 6)) ** 2
    equal_loudness = (f2 / (f2 + 1.6e5)) ** 2 * (f2 + 1.44e6) / (f2 + 9.61e6)
    inner = np.clip(np.arange(_BARK_BANDS), 1, _BARK_BANDS - 2)
    return np.fft.irfft(np.diag(equal_loudness**0.33)[:, inner])[:, : PLP_ORDER + 1].T


@constant
def _plp_scale() -> np.ndarray:
    return _lifter(PLP_ORDER + 1) / np.maximum(np.arange(PLP_ORDER + 1), 1)


_minus_orders = constant(lambda: -np.arange(1, PLP_ORDER + 1)[:, None])


def _all_pole_cepstra(autocorrelation: Tensor) -> Tensor:
    """(13, n) lags -> (n, 13) liftered cepstra of the order-12 model, by Schur's recursion."""
    # A lattice filter turns an impulse into the polynomial, and the lags into the next mismatch.
    # Each stage uses up one of the leading zeros, so the lag that it needs stays at one place.
    impulse = pad(torch.ones_like(autocorrelation[:1]), (0, 0, 0, PLP_ORDER))
    forward = backward = pad(torch.stack([impulse, autocorrelation]), (0, 0, PLP_ORDER, 0))
    for _ in range(PLP_ORDER):
        ahead, behind = forward[:, 1:], backward[:, :-1]
        reflection = ahead[1, PLP_ORDER] / behind[1, PLP_ORDER]
        forward = ahead.addcmul(reflection, behind, value=-1)
        backward = behind.addcmul(reflection, ahead, value=-1)
    polynomial, error = forward[0, 1:], backward[1, PLP_ORDER:]
    # n·c_n is the series of −z·A′(z) / A(z), which long division gives term by term.
    terms, remainder = [error.log()], polynomial * _minus_orders(polynomial)
    for left in reversed(range(PLP_ORDER)):
        terms.append(remainder[:1])
        if left:
            remainder = remainder[1:].addcmul(terms[-1], polynomial[:left], value=-1)
    return torch.cat(terms).T * _plp_scale(error)


def rasta_plp_of(power: Tensor, sounding: Tensor, state: State) -> Tensor:
    """(batch, frames, 257) power spectra -> (batch, frames, 13).

    The filter ignores a slope that touches a frame where `sounding`, (batch, frames, 1), is 0. So
    it stays at rest for the first five frames, as the reference's does.
    """
    log_energy = (power @ _bark_weights(power)).log()
    slope = filter_frames(state.with_past("rasta.energy", log_energy, 4), _RASTA_SLOPE)
    settled = state.with_past("rasta.sounding", sounding, 5).unfold(1, 6, 1).amin(3)
    slopes = state.with_past("rasta.slope", slope * settled, _RASTA_TAPS - 1)
    loudness = (0.33 * filter_frames(slopes, _RASTA_DECAY)).exp().flatten(0, 1)
    cepstra = _all_pole_cepstra(_loudness_to_autocorrelation(loudness) @ loudness.T)
    return cepstra.reshape(power.shape[0], power.shape[1], PLP_ORDER + 1)


@constant
def _mel_weights() -> np.ndarray:
    """Slaney's triangles of equal area."""
    mel = np.linspace(0, 15 + 27 * np.log(HIGH_HZ / 1000) / np.log(6.4), _MEL_BANDS + 2)
    edges_hz = np.where(mel < 15, 200 * mel / 3, 1000 * 6.4 ** ((mel - 15) / 27))
    triangles = [
        np.interp(_BIN_HZ, corners, [0, 2 / (corners[2] - corners[0]), 0])
        for corners in np.lib.stride_tricks.sliding_window_view(edges_hz, 3)
    ]
    return np.stack(triangles, axis=1)


@constant
def _liftered_dct() -> np.ndarray:
    angles = np.pi / _MEL_BANDS * np.outer(np.arange(_MEL_BANDS) + 0.5, np.arange(MFCC_SIZE))
    dct = np.sqrt(2 / _MEL_BANDS) * np.cos(angles)
    dct[:, 0] /= np.sqrt(2)
    return dct * _lifter(MFCC_SIZE)


def pre_emphasised(samples: Tensor) -> Tensor:
    """x[n] − 0.97·x[n − 1], one sample shorter than its input."""
    return torch.sub(samples[:, 1:], samples[:, :-1], alpha=0.97)


def mfcc_of(power: Tensor) -> Tensor:
    """(batch, frames, 257) power spectra, all above zero -> (batch, frames, 31)."""
    return (power @ _mel_weights(power)).log() @ _liftered_dct(power)


def rasta_plp(signal: Tensor) -> Tensor:
    """Compute RASTA-PLP cepstra (Hermansky and Morgan 1994), as Healy et al. (2014) use them.

    The log energies of 21 Bark bands are band-pass filtered along time and turned into loudness.
    The result is the liftered cepstrum of an all-pole model of order 12.

    Args:
        signal: (..., samples) at 16 kHz, with full scale at ±1.

    Returns:
        (..., samples // 160, 13).

    Example:
        >>> rasta_plp(torch.randn(16000)).shape
        torch.Size([100, 13])
    """

    def feature(block: Tensor, state: State) -> Tensor:
        samples = state.with_past("input", block, HOP_SAMPLES)
        power = _FULL_SCALE_POWER * power_spectra(samples, FRAME_SAMPLES)
        return rasta_plp_of(power + FRAME_SAMPLES, torch.ones_like(power[..., :1]), state)

    return of_whole_clip(signal, partial(in_blocks, feature))


def mfcc(signal: Tensor) -> Tensor:
    """Compute mel-frequency cepstral coefficients (MFCC), as Healy et al. (2014) use them.

    They are the liftered cosine transform of the log energies of 64 mel bands, after pre-emphasis.
    Power is floored far below 16-bit rounding noise, so that digital silence stays finite.

    Args:
        signal: (..., samples) at 16 kHz, with full scale at ±1.

    Returns:
        Coefficients 0 to 30, (..., samples // 160, 31).

    Example:
        >>> mfcc(torch.randn(16000)).shape
        torch.Size([100, 31])
    """

    def feature(block: Tensor, state: State) -> Tensor:
        samples = pre_emphasised(state.with_past("input", block, HOP_SAMPLES + 1))
        return mfcc_of((_FULL_SCALE_POWER * power_spectra(samples, FRAME_SAMPLES)).clamp_min(1e-10))

    return of_whole_clip(signal, partial(in_blocks, feature))
