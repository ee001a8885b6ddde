"""The input of the band network: a log cochleagram, and the harmonics that it blurs."""

import numpy as np
import torch
from torch import Tensor, nn

from earmask._core.errors import check_range
from earmask._core.grid import FRAME_SAMPLES, HOP_SAMPLES
from earmask._core.tensors import constant
from earmask.auditory import PAPER_FILTERBANK, Filterbank
from earmask.auditory.resynthesis import band_shares
from earmask.features.framing import BINS, FFT_SIZE, frame_powers
from earmask.models.block import Block
from earmask.models.features.normalisation import RecentLevel

_FLOOR = 1e-6  # of the recent level: keeps rounding noise in empty bands out of the logarithms
_SCALE = 0.4  # brings natural logarithms of power to about unit variance


@constant
def _bin_to_band_weights(filterbank: Filterbank) -> np.ndarray:
    power = filterbank.power_responses(FFT_SIZE)
    return (power / power.sum(1, keepdims=True)).T


_band_to_bin_weights = constant(band_shares)


class SpectralFeatures(nn.Module):
    """Three views of a frame, side by side, none of which depends on level or looks ahead:

    - the log power of each band (the spectrum weighted by |G(f)|²), less its recent level;
    - the same, relative to the recent overall level, which keeps the spectrum's shape;
    - 257 log bin powers of the last 32 ms, less the recent levels of the bands that they lie in.

    Args:
        window_frames, level: The span and the kind of the `RecentLevel`.
        forecast_samples: Frames reach this far into a prediction of the next hop, which brings the
            newest samples out from under the window's edge.
    """

    delay_frames = 0

    def __init__(
        self,
        filterbank: Filterbank = PAPER_FILTERBANK,
        window_frames: int = 300,
        level: str = "robust",
        forecast_samples: int = 0,
    ) -> None:
        super().__init__()
        check_range("forecast_samples", forecast_samples, 0, HOP_SAMPLES)
        self.filterbank, self.forecast_samples = filterbank, forecast_samples
        self.recent = RecentLevel(level, window_frames)
        self.size = 2 * filterbank.bands + BINS

    def forward(self, block: Block) -> Tensor:
        state, filterbank = block.state, self.filterbank
        if self.forecast_samples:
            frames = block.with_forecast.narrow(2, self.forecast_samples, FFT_SIZE)
        else:
            samples = state.with_past("input", block.samples, FFT_SIZE - HOP_SAMPLES)
            frames = samples.unfold(1, FFT_SIZE, HOP_SAMPLES)
        power = block.pooled(frame_powers(frames, FRAME_SAMPLES))
        level, sounding = self.recent.overall(power, state)
        floor = _FLOOR * level
        bands = (power @ _bin_to_band_weights(power, filterbank) + floor).log()
        bins = block.pooled(frame_powers(frames)).add_(floor).log_()
        usual = self.recent.of_log_powers(bands, sounding, state, "mean")
        views = [
            bands - usual,
            0.5 * (bands - level.log()) + 1,
            bins - usual @ _band_to_bin_weights(usual, filterbank, FFT_SIZE),
        ]
        return torch.cat(views, dim=2).mul_(_SCALE * sounding)
