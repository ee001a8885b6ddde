"""The input of the paper's DNN: AMS, RASTA-PLP and MFCC with their context, 885 values a frame."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from earmask._core.errors import EarmaskError, check_choice, check_range
from earmask._core.grid import FRAME_SAMPLES, HOP_SAMPLES
from earmask.features import context
from earmask.features.ams import AMS_SIZE, ENVELOPE_MARGIN_SAMPLES, envelope, modulation_spectra
from earmask.features.cepstra import MFCC_SIZE, PLP_ORDER, mfcc_of, pre_emphasised, rasta_plp_of
from earmask.features.framing import power_spectra
from earmask.models.block import Block
from earmask.models.features.normalisation import RecentLevel, Standardiser

_SET_SIZES = {"ams": AMS_SIZE, "rasta_plp": PLP_ORDER + 1, "mfcc": MFCC_SIZE}
_FLOOR = 1e-7  # of the recent level: keeps rounding noise in empty bands out of the logarithms


class PaperFeatures(nn.Module):
    """Static features and their deltas, normalised, ARMA-smoothed and spliced.

    Args:
        sets: Some of "ams", "rasta_plp" and "mfcc".
        deltas: 0 for none, 1 for Δ, or 2 for Δ and ΔΔ.
        arma_order: The order of the smoothing; 0 for none.
        splice_frames: The odd number of frames that the network sees at once.
        normalisation: "training" uses only the training set's statistics, as the paper does.
            "recent" also removes each static feature's mean over the last `window_frames`, which
            suits noises and microphones that training never met.
        window_frames, level: The span and the kind of the `RecentLevel` that all features are
            relative to.
    """

    def __init__(
        self,
        sets: Sequence[str] = tuple(_SET_SIZES),
        deltas: int = 2,
        arma_order: int = 2,
        splice_frames: int = 5,
        normalisation: str = "training",
        window_frames: int = 300,
        level: str = "robust",
    ) -> None:
        super().__init__()
        if not sets or not isinstance(sets, list | tuple):
            raise EarmaskError(f"features.sets is {sets!r}, not a list such as [ams,mfcc]")
        for name in sets:
            check_choice("an entry of features.sets", name, _SET_SIZES)
        check_range("features.deltas", deltas, 0, 2)
        check_choice("features.normalisation", normalisation, ("training", "recent"))
        self.sets, self.deltas, self.splice_frames = set(sets), deltas, splice_frames
        self.arma_taps = context.arma_taps(arma_order)
        self.removes_recent_mean = normalisation == "recent"
        self.recent = RecentLevel(level, window_frames)

        statics = sum(_SET_SIZES[name] for name in self.sets)
        self.size = (1 + deltas) * statics * splice_frames
        reaches = deltas * context.DELTA_REACH, arma_order, context.splice_reach(splice_frames)
        self.delay_frames = sum(reaches)
        # Standardising before the deltas too makes silence a row of zeros rather than an outlier.
        self.standardise_statics = Standardiser(statics)
        self.standardise = Standardiser((1 + deltas) * statics)

    def forward(self, block: Block) -> Tensor:
        state = block.state
        statics, sounding = self._statics(block)
        if self.removes_recent_mean:
            statics = statics - self.recent.mean(statics, sounding, state, "mean")
        statics = self.standardise_statics(statics) * sounding

        reach = context.DELTA_REACH
        orders = [state.with_past("statics", statics, 2 * reach * self.deltas)]
        for _ in range(self.deltas):
            delta = context.filter_frames(orders[-1], context.DELTA_TAPS)
            orders = [*(rows[:, reach:-reach] for rows in orders), delta]

        past_frames = len(self.arma_taps) - 1 + self.splice_frames - 1
        rows = state.with_past("arma", self.standardise(torch.cat(orders, dim=2)), past_frames)
        smooth = context.filter_frames(rows, self.arma_taps).contiguous()
        return context.splice_frames(smooth, self.splice_frames)

    def _statics(self, block: Block) -> tuple[Tensor, Tensor]:
        margin = ENVELOPE_MARGIN_SAMPLES
        samples = block.state.with_past("input", block.samples, HOP_SAMPLES + margin)
        power = block.pooled(power_spectra(samples[:, margin:], FRAME_SAMPLES))
        level, sounding = self.recent.overall(power, block.state)
        statics = []
        if "ams" in self.sets:
            statics.append(modulation_spectra(envelope(block.pooled(samples.abs()))) / level.sqrt())
        if "rasta_plp" in self.sets:
            statics.append(rasta_plp_of(power.div_(level).add_(_FLOOR), sounding, block.state))
        if "mfcc" in self.sets:
            emphasised = power_spectra(pre_emphasised(samples[:, margin - 1 :]), FRAME_SAMPLES)
            statics.append(mfcc_of(block.pooled(emphasised).div_(level).add_(_FLOOR)))
        return torch.cat(statics, dim=2), sounding
