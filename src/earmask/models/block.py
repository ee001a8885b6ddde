"""A model's input, as its features and its output filter both see it."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from earmask._core.grid import HOP_SAMPLES
from earmask._core.state import State
from earmask._core.tensors import constant

HEARD_SAMPLES = 512  # what a forecast is made from
_FORECAST_FFT_SIZE = 1024
_QUEFRENCIES = 200  # resolves the harmonics of any pitch above 80 Hz
_OFFSET_HOPS = 12


class Block:
    """Whole hops of 16 kHz audio, (batch, 160 · frames), and the state of their stream."""

    def __init__(self, samples: Tensor, state: State, linked: bool = False) -> None:
        self.samples, self.state, self._linked = samples, state, linked

    def pooled(self, power: Tensor) -> Tensor:
        """The mean over linked channels, of anything that has no sign.

        Averaging powers, not waveforms, means that channels in opposite phase cannot cancel.
        """
        return power.mean(0, keepdim=True) if self._linked and len(power) > 1 else power

    @cached_property
    def with_forecast(self) -> Tensor:
        """The 512 samples up to the end of each hop, and a prediction of the 160 after it.

        A model that may not wait for the next hop can then still use symmetric windows and
        zero-phase filters. The shape is (batch, frames, 672).
        """
        samples = self.state.with_past("forecast", self.samples, HEARD_SAMPLES - HOP_SAMPLES)
        heard = samples.unfold(1, HEARD_SAMPLES, HOP_SAMPLES)
        return torch.cat([heard, _predicted_hop(heard)], dim=2)


@constant
def tapered_window(samples: int, rising: int, falling: int) -> np.ndarray:
    """Ones, with half a Hann window at each end."""
    n = np.arange(samples) + 0.5
    edges = np.minimum(n / rising, (samples - n) / max(falling, 1e-9)).clip(0, 1)
    return np.sin(np.pi / 2 * edges) ** 2


@constant
def _causal_lifter() -> np.ndarray:
    quefrency = np.arange(_FORECAST_FFT_SIZE)
    return (quefrency > 0) & (quefrency < _QUEFRENCIES)


def _predicted_hop(heard: Tensor) -> Tensor:
    """Linear prediction by Kolmogorov's spectral factorisation.

    The folded cepstrum gives the minimum-phase filter that whitens the signal. What that filter
    puts out is unpredictable, so the best guess of its future is zero. Undoing the filter turns
    that guess into the signal's future.
    """
    size = _FORECAST_FFT_SIZE
    window = tapered_window(heard, HEARD_SAMPLES, HEARD_SAMPLES - 64, 64)
    power = torch.view_as_real(torch.fft.rfft(heard * window, size)).square()
    power = power[..., 0] + power[..., 1]
    log_power = (power / power.mean(2, keepdim=True).clamp_min(1e-30) + 1e-4).log()
    cepstrum = torch.fft.irfft(torch.complex(log_power, torch.zeros_like(log_power)), size)
    log_colour = torch.fft.rfft(cepstrum * _causal_lifter(cepstrum))
    magnitude, cos, sin = log_colour.real.exp(), log_colour.imag.cos(), log_colour.imag.sin()
    spectrum = torch.fft.rfft(heard * tapered_window(heard, HEARD_SAMPLES, 128, 0), size)
    white = torch.fft.irfft(spectrum * torch.complex(cos / magnitude, -sin / magnitude), size)
    known = torch.fft.rfft(white[..., :HEARD_SAMPLES], size)
    continued = torch.fft.irfft(known * torch.complex(cos * magnitude, sin * magnitude), size)
    return continued[..., HEARD_SAMPLES : HEARD_SAMPLES + HOP_SAMPLES]


@constant
def _offset_window() -> np.ndarray:
    """(160, 12): a Hann window over twelve hops, with a column for each hop."""
    return np.hanning(_OFFSET_HOPS * HOP_SAMPLES + 2)[1:-1].reshape(_OFFSET_HOPS, -1).T


_sample_numbers = constant(lambda: np.arange(1, HOP_SAMPLES + 1))


@constant
def _offset_sums() -> np.ndarray:
    """(12 · 2 · 12, 2): a hop adds its share for place k to the sum taken 11 − k hops later."""
    return np.einsum("hk,st->hskt", np.eye(_OFFSET_HOPS), np.eye(2)).reshape(-1, 2)


def without_dc(block: Tensor, state: State) -> Tensor:
    """Subtract from each hop of (batch, 160 · frames) the mean of the last 120 ms.

    The window is smooth, so nothing above 30 Hz is touched. Zeros that run to the end of a hop are
    padding: they stay zero and do not count, so the end of a recording makes no step.
    """
    hops = block.unflatten(1, (-1, HOP_SAMPLES))
    numbers = _sample_numbers(hops)
    last = (hops.sign().abs() * numbers).amax(2, keepdim=True)
    sounding = (last + 1 - numbers).clamp(0, 1)
    shares = torch.stack([hops, sounding], dim=2) @ _offset_window(hops)
    shares = state.with_past("offset", shares, _OFFSET_HOPS - 1).flatten(2)
    windows = shares.unfold(1, _OFFSET_HOPS, 1).mT.flatten(2).contiguous()
    total, weight = (windows @ _offset_sums(hops)).split(1, dim=2)
    return torch.addcmul(hops, total / weight.clamp_min(1e-12), sounding, value=-1).flatten(1)
