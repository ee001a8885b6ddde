"""torchmetrics classes that gather LWHF, HIT − FA, STOI and SI-SDR over batches and processes."""

from functools import partial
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
    """A torchmetrics metric for the means of LWHF, R₁ and R₂ over batches and processes.

    `update` takes a mask, the speech, the noise and perhaps their lengths, as `lwhf` does.
    `compute` returns "lwhf", "r1" and "r2". Utterances without a score are left out.

    Args:
        lc_db: The local criterion of the ideal binary mask.
        grid: "cochleagram", "stft" or a `Filterbank`, as for `lwhf`.
        parameters: The measure's seven parameters.
        kwargs: Options of `torchmetrics.Metric`.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> metric = Lwhf()
        >>> metric.update(earmask.ideal_binary_mask(speech, noise), speech, noise)
        >>> metric.compute()["lwhf"]
        tensor(0.9992)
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
        self._terms = partial(lwhf_terms, lc_db=lc_db, grid=grid, parameters=parameters)
        self.add_state("sums", torch.zeros(len(LwhfTerms._fields)), dist_reduce_fx="sum")
        self.add_state("utterances", torch.tensor(0), dist_reduce_fx="sum")

    def update(
        self, mask: Tensor, speech: Tensor, noise: Tensor, lengths: Tensor | None = None
    ) -> None:
        terms = self._terms(mask, speech, noise, lengths=lengths)
        counted = belongs_in_mean(terms.score, mask)
        self.sums += torch.stack([term.detach().where(counted, 0).sum() for term in terms])
        self.utterances += counted.sum()

    def compute(self) -> dict[str, Tensor]:
        return dict(zip(("lwhf", "r1", "r2"), self.sums / self.utterances, strict=True))


class HitFa(Metric):
    """A torchmetrics metric for HIT−FA, from the pooled units of all batches and processes.

    `update` takes the arguments of `count_units`, and thresholds the mask at 0.5. `compute`
    returns "hit_fa", "hit", "fa", "accuracy" and "ibmr".

    Args:
        kwargs: Options of `torchmetrics.Metric`.

    Example:
        >>> metric = HitFa()
        >>> metric.update(torch.tensor([[0.9, 0.8, 0.7, 0.1]]), torch.tensor([[1, 1, 0, 0]]))
        >>> metric.compute()["hit_fa"]
        tensor(0.5000)
    """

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
