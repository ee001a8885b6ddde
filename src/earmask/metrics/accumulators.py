"""torchmetrics classes that gather LWHF, HIT − FA, STOI and SI-SDR over batches and processes."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import MeanMetric, Metric

from earmask._core.grid import SAMPLE_RATE
from earmask.metrics.intelligibility import stoi
from earmask.metrics.lwhf import PAPER, Grid, LwhfParameters, LwhfTerms, belongs_in_mean, lwhf_terms
from earmask.metrics.masks import MaskCounts, count_units
from earmask.metrics.signals import si_sdr


class Lwhf(Metric):
    """The means of LWHF, R₁ and R₂ over utterances, as {"lwhf", "r1", "r2"}.

    The arguments are those of `lwhf`. Utterances without a score are left out.
    """

    is_differentiable = False
    full_state_update = False
    sums: Tensor
    utterances: Tensor

    def __init__(
        self,
        lc_db: float = -10,
        *,
        grid: Grid = "cochleagram",
        parameters: LwhfParameters = PAPER,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.lc_db, self.grid, self.settings = lc_db, grid, parameters
        self.add_state("sums", torch.zeros(len(LwhfTerms._fields)), dist_reduce_fx="sum")
        self.add_state("utterances", torch.tensor(0), dist_reduce_fx="sum")

    def update(
        self, mask: Tensor, speech: Tensor, noise: Tensor, lengths: Tensor | None = None
    ) -> None:
        terms = lwhf_terms(
            mask,
            speech,
            noise,
            self.lc_db,
            lengths=lengths,
            grid=self.grid,
            parameters=self.settings,
        )
        counted = belongs_in_mean(terms.score, mask)
        self.sums += torch.stack([term.detach().where(counted, 0).sum() for term in terms])
        self.utterances += counted.sum()

    def compute(self) -> dict[str, Tensor]:
        return dict(zip(("lwhf", "r1", "r2"), self.sums / self.utterances, strict=True))


class HitFa(Metric):
    """{"hit_fa", "hit", "fa", "accuracy", "ibmr"} of the mask thresholded at 0.5, pooled."""

    is_differentiable = False
    full_state_update = False
    counts: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Integers, because float32 stops counting exactly after 44 minutes of audio.
        counts = torch.zeros(len(MaskCounts._fields), dtype=torch.long)
        self.add_state("counts", counts, dist_reduce_fx="sum")

    def update(self, mask: Tensor, reference: Tensor, frames: Tensor | None = None) -> None:
        counts = count_units(mask > 0.5, reference, frames)
        self.counts += torch.stack([count.long().sum() for count in counts])

    def compute(self) -> dict[str, Tensor]:
        counts = MaskCounts(*self.counts)
        return {name: getattr(counts, name) for name in ("hit_fa", "hit", "fa", "accuracy", "ibmr")}


class FiniteMean(MeanMetric):
    """The mean of the values that are defined; NaN if none is."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(nan_strategy="disable", **kwargs)

    def update(self, value: Tensor) -> None:  # type: ignore[override]
        defined = value.isfinite()
        super().update(value.detach().where(defined, 0), defined)


class Stoi(FiniteMean):
    """The mean STOI of (..., samples) signals."""

    def update(self, estimate: Tensor, clean: Tensor, sample_rate: int = SAMPLE_RATE) -> None:  # type: ignore[override]
        super().update(stoi(estimate, clean, sample_rate))


class SiSdr(FiniteMean):
    """The mean scale-invariant signal-to-distortion ratio, in dB."""

    def update(self, estimate: Tensor, clean: Tensor) -> None:  # type: ignore[override]
        super().update(si_sdr(estimate, clean))
