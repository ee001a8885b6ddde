"""The Lightning module: any estimator, target, loss and optimiser that a configuration names."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from earmask.data.mixing import Draws, mix
from earmask.features.normalisation import Standardiser
from earmask.inference import Estimator, checkpoint
from earmask.inference.estimator import build
from earmask.networks import DNN
from earmask.state import State
from earmask.training.losses import NEED_AUDIO, loss_of
from earmask.training.optimizers import OPTIMIZERS
from earmask.training.outcome import FrameOutcome, Outcome
from earmask.training.validation import Tally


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
    """After each validation `scores` holds its measures, and `example` the first batch."""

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
        self._tally = Tally(self._config["loss"], self.device)

    def validation_step(self, batch: tuple[Draws, int]) -> None:
        draws, counted = batch
        outcome = Outcome(self.estimator, *mix(draws))
        self.example = self.example or outcome
        self._tally.add(outcome, counted)

    def on_validation_epoch_end(self) -> None:
        self.scores = self._tally.scores(partial(self.trainer.strategy.reduce, reduce_op="sum"))
        self.log_dict({f"valid/{name}": score for name, score in self.scores.items()})

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        contents["earmask"] = checkpoint.header(self.estimator, self.record_now())

    def record_now(self) -> dict[str, Any]:
        return {**self.record, "steps": self.global_step, "valid": self.scores}
