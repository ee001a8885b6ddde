"""The measures of a validation, gathered over its batches and its processes."""

from collections.abc import Mapping

from torch import nn

from earmask.metrics.accumulators import FiniteMean, HitFa, Lwhf, SiSdr, Stoi
from earmask.models import MaskModel
from earmask.training.batch import TrainingBatch
from earmask.training.config import VALIDATION_MEASURES
from earmask.training.losses import loss_of


class ValidationMetrics(nn.Module):
    """The package's torchmetrics classes, fed from training batches."""

    def __init__(self, model: MaskModel, loss_weights: Mapping[str, float]) -> None:
        super().__init__()
        self._loss_weights = loss_weights
        self.hit_fa, self.lwhf = HitFa(), Lwhf(model.config.target.lc_db, grid=model.filterbank)
        self.loss, self.stoi, self.si_sdr = FiniteMean(), Stoi(), SiSdr()

    def update(self, batch: TrainingBatch) -> None:
        mask = batch.model.mask_of(batch.logits, binary=True)
        self.hit_fa.update(mask, batch.ibm)
        self.lwhf.update(mask, batch.speech, batch.noise)
        self.loss.update(loss_of(batch, self._loss_weights))
        self.stoi.update(batch.enhanced, batch.speech)
        self.si_sdr.update(batch.enhanced, batch.speech)

    def compute_and_reset(self) -> dict[str, float]:
        """The `VALIDATION_MEASURES`. Processes add up their counts before anything is divided."""
        scores = self.hit_fa.compute() | self.lwhf.compute()
        scores |= {name: getattr(self, name).compute() for name in ("loss", "stoi", "si_sdr")}
        for metric in self.children():
            metric.reset()  # type: ignore[operator]
        return {name: float(scores[name]) for name in VALIDATION_MEASURES}
