"""The Lightning module: any estimator, target, loss and optimiser that a configuration names."""

from collections.abc import Mapping
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from earmask.data.mixing import Draws, mix
from earmask.features.normalisation import Standardiser
from earmask.inference import Estimator, checkpoint
from earmask.inference.estimator import build
from earmask.metrics import MaskCounts, count_units, si_sdr, stoi
from earmask.networks import DNN
from earmask.state import State
from earmask.training.losses import NEED_AUDIO, loss_of
from earmask.training.optimizers import OPTIMIZERS
from earmask.training.outcome import FrameOutcome, Outcome

_MEANS = ("loss", "lwhf", "r1", "r2", "stoi", "si_sdr")
_POOLED = ("hit", "fa", "hit_fa")
MEASURES = (*_POOLED, *_MEANS)
LOWER_IS_BETTER = ("loss", "fa", "r1", "r2")


@torch.no_grad()
def fit_statistics(estimator: Estimator, mixtures: Tensor) -> None:
    """Measure the features' means and variances on (batch, samples) mixtures, stage by stage."""
    hooks = [
        module.register_forward_pre_hook(lambda module, inputs: module.fit(*inputs))
        for module in estimator.modules()
        if isinstance(module, Standardiser)
    ]
    estimator.features(mixtures, State())
    for hook in hooks:
        hook.remove()


class MaskLearner(LightningModule):
    """After each validation `scores` holds the `MEASURES`, and `example` the first batch."""

    def __init__(self, estimator: Estimator, record: Mapping[str, Any]) -> None:
        super().__init__()
        self.estimator, self.record = estimator, record
        self._config = record["config"]
        self.scores: dict[str, float] = {}
        self.example: Outcome | None = None
        # Frames can be shuffled only if neither the network nor the loss needs them in order.
        needs_audio = any(self._config["loss"].get(term) for term in NEED_AUDIO)
        can_shuffle = isinstance(estimator.network, DNN) and not needs_audio
        self.pooled_steps: int = self._config["data"]["shuffle_steps"] if can_shuffle else 1

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return build(OPTIMIZERS, self._config["optimizer"], self.estimator.parameters())

    def training_step(self, batch: tuple[Draws | None, int]) -> Tensor:
        draws, part = batch[0], self.global_step % self.pooled_steps
        if draws:
            self._pool = Outcome(self.estimator, *mix(draws))
        outcome = self._pool
        if self.pooled_steps > 1:
            self._seed(self.global_step - part)
            order = torch.randperm(outcome.frames, device=self.device)
            outcome = FrameOutcome(outcome, order[part :: self.pooled_steps])
        self._seed(self.global_step)
        loss = loss_of(outcome, self._config["loss"]).mean()
        self.log("train/loss", loss)
        return loss

    def _seed(self, step: int) -> None:
        """Shuffling and dropout depend on the step alone, so resuming needs no random state."""
        generator = (
            torch.cuda.default_generators[self.device.index]
            if self.on_gpu
            else torch.default_generator
        )
        generator.manual_seed(hash((self._config["seed"], step, self.global_rank)) % 2**32)

    def on_validation_epoch_start(self) -> None:
        self.example = None
        self._counts = torch.zeros(len(MaskCounts._fields), dtype=torch.float64, device=self.device)
        self._sums = self._counts.new_zeros(2, len(_MEANS))  # of the scores, and of those defined

    def validation_step(self, batch: tuple[Draws, int]) -> None:
        draws, counted = batch
        outcome = Outcome(self.estimator, *mix(draws))
        self.example = self.example or outcome
        mask = self.estimator.mask_of(outcome.logits, binary=True)
        self._counts += torch.stack(count_units(mask, outcome.ibm))[:, :counted].double().sum(1)
        scores = torch.stack(
            [
                loss_of(outcome, self._config["loss"]),
                *outcome.lwhf(mask),
                stoi(outcome.enhanced, outcome.speech),
                si_sdr(outcome.enhanced, outcome.speech),
            ]
        )[:, :counted].double()
        defined = scores.isfinite()
        self._sums += torch.stack([scores.where(defined, 0).sum(1), defined.sum(1)])

    def on_validation_epoch_end(self) -> None:
        # Ranks add up their counts before anything is divided.
        counts, sums = (
            self.trainer.strategy.reduce(x, reduce_op="sum") for x in (self._counts, self._sums)
        )
        self.scores = {name: float(getattr(MaskCounts(*counts), name)) for name in _POOLED}
        self.scores |= zip(_MEANS, (sums[0] / sums[1]).tolist(), strict=True)
        self.log_dict({f"valid/{name}": score for name, score in self.scores.items()})

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        contents["earmask"] = checkpoint.header(self.estimator, self.record_now())

    def record_now(self) -> dict[str, Any]:
        return {**self.record, "steps": self.global_step, "valid": self.scores}
