"""The measures of a validation, gathered over its batches and then over the ranks."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from earmask.metrics import MaskCounts, count_units, si_sdr, stoi
from earmask.training.losses import loss_of
from earmask.training.outcome import Outcome

_MEANS = ("loss", "lwhf", "r1", "r2", "stoi", "si_sdr")
_POOLED = ("hit", "fa", "hit_fa")
MEASURES = (*_POOLED, *_MEANS)
LOWER_IS_BETTER = ("loss", "fa", "r1", "r2")


class Tally:
    def __init__(self, loss_weights: Mapping[str, float], device: torch.device) -> None:
        self._loss_weights = loss_weights
        self._counts = torch.zeros(len(MaskCounts._fields), dtype=torch.float64, device=device)
        self._sums = self._counts.new_zeros(2, len(_MEANS))  # of the scores, and of those defined

    def add(self, outcome: Outcome, counted: int) -> None:
        """Take in the first `counted` mixtures of a batch."""
        mask = outcome.estimator.mask_of(outcome.logits, binary=True)
        self._counts += torch.stack(count_units(mask, outcome.ibm))[:, :counted].double().sum(1)
        scores = torch.stack(
            [
                loss_of(outcome, self._loss_weights),
                *outcome.lwhf(mask),
                stoi(outcome.enhanced, outcome.speech),
                si_sdr(outcome.enhanced, outcome.speech),
            ]
        )[:, :counted].double()
        defined = scores.isfinite()
        self._sums += torch.stack([scores.where(defined, 0).sum(1), defined.sum(1)])

    def scores(self, sum_over_ranks: Callable[[Tensor], Tensor]) -> dict[str, float]:
        """The `MEASURES`. Ranks add up their counts before anything is divided."""
        counts, sums = sum_over_ranks(self._counts), sum_over_ranks(self._sums)
        pooled = {name: float(getattr(MaskCounts(*counts), name)) for name in _POOLED}
        return pooled | dict(zip(_MEANS, (sums[0] / sums[1]).tolist(), strict=True))
