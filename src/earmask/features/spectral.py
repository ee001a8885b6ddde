"""The input of the band network: a log cochleagram, and the harmonics that it blurs."""

import numpy as np
import torch
from torch import Tensor, nn

from earmask.auditory.gammatone import power_responses
from earmask.auditory.resynthesis import band_shares
from earmask.errors import check_range
from earmask.features.framing import BINS, FFT_SIZE, power_spectra
from earmask.features.normalisation import MAX_WINDOW_FRAMES, recent_level, recent_mean
from earmask.grid import BANDS, FRAME_SAMPLES, HOP_SAMPLES
from earmask.state import State
from earmask.tensors import constant

_FLOOR = 1e-6  # of the recent level: keeps rounding noise in empty bands out of the logarithms
_SCALE = 0.4  # brings natural logarithms of power to about unit variance


@constant
def _bin_to_band_weights() -> np.ndarray:
    power = power_responses(FFT_SIZE)
    return (power / power.sum(1, keepdims=True)).T


_band_to_bin_weights = constant(band_shares)


class SpectralFeatures(nn.Module):
    """Three views of a frame, side by side, none of which depends on level or looks ahead:

    - 64 log band powers (the power spectrum weighted by |G(f)|²), less their recent means;
    - the same, relative to the recent overall level, which keeps the spectrum's shape;
    - 257 log bin powers of the last 32 ms, less the recent means of the bands that they lie in.
    """

    size = 2 * BANDS + BINS
    delay_frames = 0

    def __init__(self, window_frames: int) -> None:
        super().__init__()
        check_range("window_frames", window_frames, 1, MAX_WINDOW_FRAMES)
        self.window_frames = window_frames

    def forward(self, block: Tensor, state: State) -> Tensor:
        """(batch, 160 · frames) -> (batch, frames, 385)."""
        samples = state.with_past("input", block, FFT_SIZE - HOP_SAMPLES)
        power = power_spectra(samples[:, FFT_SIZE - FRAME_SAMPLES :], FRAME_SAMPLES)
        level, sounding = recent_level(power, self.window_frames, state)
        floor = _FLOOR * level
        bands = (power @ _bin_to_band_weights(power) + floor).log()
        bins = power_spectra(samples, FFT_SIZE).add_(floor).log_()
        mean = recent_mean(bands, sounding, self.window_frames, state, "mean")
        views = [
            bands - mean,
            0.5 * (bands - level.log()) + 1,
            bins - mean @ _band_to_bin_weights(mean, FFT_SIZE),
        ]
        return torch.cat(views, dim=2).mul_(_SCALE * sounding)
