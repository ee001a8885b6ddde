"""The input of the paper's DNN: AMS, RASTA-PLP and MFCC with their context, 885 values a frame."""

import torch
from torch import Tensor, nn

from earmask.errors import EarmaskError, check_range
from earmask.features import context
from earmask.features.ams import AMS_SIZE, ENVELOPE_MARGIN_SAMPLES, envelope, modulation_spectra
from earmask.features.cepstra import MFCC_SIZE, PLP_ORDER, mfcc_of, pre_emphasised, rasta_plp_of
from earmask.features.framing import power_spectra
from earmask.features.normalisation import (
    MAX_WINDOW_FRAMES,
    Standardiser,
    recent_level,
    recent_mean,
)
from earmask.grid import FRAME_SAMPLES, HOP_SAMPLES
from earmask.state import State

_STATIC_SIZE = AMS_SIZE + PLP_ORDER + 1 + MFCC_SIZE
_FLOOR = 1e-7  # of the recent level: keeps rounding noise in empty bands out of the logarithms


class PaperFeatures(nn.Module):
    """59 static features, their Δ and ΔΔ, normalised, ARMA-smoothed and spliced over five frames.

    normalisation: "training" uses only the training set's statistics, as the paper does. "recent"
        also removes each static feature's mean over the last `window_frames`, which suits noises
        and microphones that training never met.
    window_frames: the span of that mean, and of the level that all features are relative to.
    """

    size = 3 * _STATIC_SIZE * (2 * context.SPLICE_REACH + 1)
    delay_frames = 2 * context.DELTA_REACH + context.ARMA_REACH + context.SPLICE_REACH

    def __init__(self, normalisation: str, window_frames: int) -> None:
        super().__init__()
        if normalisation not in ("training", "recent"):
            raise EarmaskError(f"normalisation is {normalisation!r}, not 'training' or 'recent'")
        self.removes_recent_mean = normalisation == "recent"
        check_range("window_frames", window_frames, 1, MAX_WINDOW_FRAMES)
        self.window_frames = window_frames
        # Standardising before the deltas too makes silence a row of zeros rather than an outlier.
        self.standardise_statics = Standardiser(_STATIC_SIZE)
        self.standardise = Standardiser(3 * _STATIC_SIZE)

    def forward(self, block: Tensor, state: State) -> Tensor:
        """(batch, 160 · frames) -> (batch, frames, 885), `delay_frames` late."""
        statics, sounding = self._statics(block, state)
        if self.removes_recent_mean:
            statics = statics - recent_mean(statics, sounding, self.window_frames, state, "mean")
        statics = self.standardise_statics(statics) * sounding

        reach = context.DELTA_REACH
        statics = state.with_past("statics", statics, 4 * reach)
        delta = context.filter_frames(statics, context.DELTA_TAPS)
        delta2 = context.filter_frames(delta, context.DELTA_TAPS)
        rows = torch.cat([statics[:, 2 * reach : -2 * reach], delta[:, reach:-reach], delta2], 2)

        past_frames = len(context.ARMA_TAPS) - 1 + 2 * context.SPLICE_REACH
        rows = state.with_past("arma", self.standardise(rows), past_frames)
        return context.splice_frames(context.filter_frames(rows, context.ARMA_TAPS).contiguous())

    def _statics(self, block: Tensor, state: State) -> tuple[Tensor, Tensor]:
        margin = ENVELOPE_MARGIN_SAMPLES
        samples = state.with_past("input", block, HOP_SAMPLES + margin)
        power = power_spectra(samples[:, margin:], FRAME_SAMPLES)
        emphasised = power_spectra(pre_emphasised(samples[:, margin - 1 :]), FRAME_SAMPLES)
        level, sounding = recent_level(power, self.window_frames, state)
        statics = [
            modulation_spectra(envelope(samples.abs())) / level.sqrt(),
            rasta_plp_of(power.div_(level).add_(_FLOOR), sounding, state),
            mfcc_of(emphasised.div_(level).add_(_FLOOR)),
        ]
        return torch.cat(statics, dim=2), sounding
