"""The Lightning module, which trains any model with any loss and optimiser."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.callbacks import Timer
from torch import Tensor

from earmask._core.errors import EarmaskError
from earmask.models import MaskModel, checkpoint
from earmask.models.features.normalisation import Standardiser
from earmask.training import presets
from earmask.training.batch import FrameBatch, TrainingBatch
from earmask.training.config import JobConfig
from earmask.training.datamodule import MixtureBatch, MixtureDataModule
from earmask.training.losses import is_per_frame, loss_of
from earmask.training.optimizers import OPTIMIZERS, ScheduledOptimizer
from earmask.training.validation import ValidationMetrics

_SATURATED_LOGIT = 40  # the sigmoid's slope is then below anything that could train


class MaskEstimator(LightningModule):
    """Trains a `MaskModel`. With no arguments, that is the system of Healy et al. (2014).

    It takes batches from a `MixtureDataModule`, or (speech, noise) pairs of (batch, samples) at
    16 kHz from any loader. It logs `train/loss`, and `valid/hit_fa`, `valid/lwhf`, `valid/stoi` and
    more. `earmask.load` opens every checkpoint that the trainer saves.

    Each argument is a section of the settings. Give the name of a choice, as on the command line,
    or a mapping: `network="band"`, or `network={"name": "dnn", "hidden_units": 256}`.

    Args:
        features: What the network sees: "paper" or "spectral".
        network: "dnn", "band", or one that you have registered.
        resynthesis: The output filter: "paper", "short", "phase_aware" or "low_delay".
        filterbank: A mapping with `bands`, `low_hz` and `high_hz`.
        target: What the mask estimates: "ibm" or "irm".
        remove_dc: Take any constant offset out of the input first.
        loss: A name, or the weight of each term, as `{"cross_entropy": 1, "lwhf": 300}`.
        optimizer: "adagrad_momentum" or "muon". For another, override `configure_optimizers`.

    Attributes:
        model: The `MaskModel`.
        scores: The measures of the latest validation.

    Example:
        >>> module = MaskEstimator(features={"sets": ["mfcc"]}, loss="cross_entropy")
        >>> module.model.features.size
        465
    """

    def __init__(
        self,
        *,
        features: Any = "paper",
        network: Any = "dnn",
        resynthesis: Any = "paper",
        filterbank: Any = None,
        target: Any = "ibm",
        remove_dc: bool = True,
        loss: Any = "squared_error",
        optimizer: Any = "adagrad_momentum",
    ) -> None:
        super().__init__()
        given = {
            "features": features,
            "network": network,
            "resynthesis": resynthesis,
            "filterbank": filterbank or {},
            "target": target,
            "loss": loss,
            "optimizer": optimizer,
        }
        sections = {group: presets.section(group, choice) for group, choice in given.items()}
        usual = JobConfig()
        for group in ("features", "network", "resynthesis", "optimizer"):
            sections[group].setdefault("name", getattr(usual, group)["name"])
        config = JobConfig.from_plain({**sections, "remove_dc": remove_dc})
        self.model = MaskModel(config.model)
        self.loss_weights, self.optimizer_config = config.loss, config.optimizer
        if is_per_frame(config.loss) and list(self.model.filter.parameters()):
            raise EarmaskError(
                f"resynthesis={config.resynthesis['name']} learns from the sound, "
                "so it needs a loss on the sound, such as loss=signal; "
                "for a loss on the mask, add resynthesis=short"
            )
        self.metrics = ValidationMetrics(self.model, config.loss)
        self.scores: dict[str, float] = {}
        self.example: tuple[Tensor, Tensor] | None = None  # a validation's first mask, and its IBM
        self.record: dict[str, Any] = {
            "config": {**asdict(config.model), "loss": config.loss, "optimizer": config.optimizer}
        }
        self.has_diverged = False  # whether that validation's mask was saturated or constant
        self.seed: int | None = None  # with one, dropout depends on the step alone
        self.budget_progress: Callable[[], float] | None = None
        self._pool: TrainingBatch | None = None

    @classmethod
    def from_config(cls, config: JobConfig) -> "MaskEstimator":
        """Make the untrained module of a whole recipe.

        Args:
            config: The settings, from `configure`.

        Example:
            >>> config = earmask.training.configure(["experiment=live"])
            >>> MaskEstimator.from_config(config).model.delay_samples
            0
        """
        module = cls(**asdict(config.model), loss=config.loss, optimizer=config.optimizer)
        module.seed = config.seed
        return module

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: Any = None, **sections: Any
    ) -> "MaskEstimator":
        """Open a trained model, to train it further.

        Unlike Lightning's own method, this imports nothing that the file names.

        Args:
            checkpoint_path: A checkpoint, a run folder or the name of a shipped model.
            map_location: The device to put the module on.
            sections: Arguments of the class, which replace those that the model was trained with.

        Example:
            >>> MaskEstimator.load_from_checkpoint("healy2014", loss="lwhf").loss_weights["lwhf"]
            300
        """
        model, record = checkpoint.load_model(checkpoint_path)
        earlier = record.get("config", {})
        recipe = {key: earlier[key] for key in ("loss", "optimizer") if key in earlier}
        module = cls(**asdict(model.config) | recipe | sections)
        module.start_from(model, str(checkpoint_path))
        return module.to(map_location) if map_location else module

    def start_from(self, trained: MaskModel, name: str) -> None:
        """Copy a model's weights. A different output filter, and its hints, start untrained."""
        weights, own = trained.state_dict(), self.model.state_dict()
        if trained.config.resynthesis != self.model.config.resynthesis:
            weights = {k: v for k, v in weights.items() if not k.startswith("filter.")}
            weights |= {k: v for k, v in own.items() if k.startswith("filter.")}
            for key in (key for key in weights.keys() & own.keys() if own[key].ndim):
                old, new = weights[key], own[key]
                # The output layer's rows start with the mask's, which are kept.
                is_output = len(old) * self.model.outputs == len(new) * trained.outputs
                if is_output and old.shape[1:] == new.shape[1:]:
                    weights[key] = torch.cat([old, new[len(old) :]])[: len(new)]
        try:
            self.model.load_state_dict(weights)
        except RuntimeError as error:
            raise EarmaskError(f"{name}: does not fit these features and network") from error

    @property
    def shuffles_frames(self) -> bool:
        """Whether neither the network nor the loss needs the frames in order."""
        is_frame_wise = getattr(self.model.network, "is_frame_wise", False)
        return is_frame_wise and is_per_frame(self.loss_weights)

    def forward(self, mixture: Tensor) -> Tensor:
        """Enhance (batch, samples) at 16 kHz."""
        return self.model.forward_clips(mixture).audio

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return OPTIMIZERS.build(self.optimizer_config, self.model.parameters())

    def on_fit_start(self) -> None:
        data = getattr(self.trainer, "datamodule", None)
        if isinstance(data, MixtureDataModule) and self._unfitted():
            speech, noise, *_ = data.mixtures()
            self._fit_statistics((speech + noise).to(self.device))

    def _unfitted(self) -> list[Standardiser]:
        modules = self.model.features.modules()
        return [one for one in modules if isinstance(one, Standardiser) and not one.is_fitted]

    @torch.no_grad()
    def _fit_statistics(self, mixtures: Tensor) -> None:
        """Measure the features' means and variances, stage by stage, the same in every process."""
        stages = self._unfitted()
        hooks = [one.register_forward_pre_hook(lambda one, args: one.fit(*args)) for one in stages]
        _ = TrainingBatch(self.model, mixtures, torch.zeros_like(mixtures)).features
        for stage, hook in zip(stages, hooks, strict=True):
            hook.remove()
            for buffer in stage.buffers():
                buffer.copy_(self.trainer.strategy.reduce(buffer.clone(), reduce_op="mean"))

    def on_train_batch_start(self, batch: Sequence[Any], batch_idx: int) -> None:
        if self.global_step == 0 and self._unfitted():  # a loader of the caller's own
            self._fit_statistics((batch[0] + batch[1]).to(self.device))
        for optimizer in self.trainer.optimizers:
            if isinstance(optimizer, ScheduledOptimizer):
                optimizer.schedule(self._epoch(), self._progress())

    def _epoch(self) -> int:
        data = getattr(self.trainer, "datamodule", None)
        if isinstance(data, MixtureDataModule) and data.is_endless:
            return self.global_step // data.steps_per_epoch
        return self.current_epoch

    def _progress(self) -> float:
        """The share of the run that is done, by steps or by time, whichever is further on."""
        if self.budget_progress:
            return self.budget_progress()
        steps = self.trainer.estimated_stepping_batches
        shares = [self.global_step / steps] if 0 < steps < math.inf else []
        for timer in self.trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(timer, Timer) and (left_s := timer.time_remaining()) is not None:
                share = timer.time_elapsed() / (timer.time_elapsed() + left_s)
                shares.append(self.trainer.strategy.broadcast(share))
        return max(shares, default=0.25)  # a run without an end stays at the full rate

    def training_step(self, mixtures: Sequence[Any]) -> Tensor:
        speech, noise, emphasis, part, parts = MixtureBatch(*mixtures)
        self._seed_dropout()
        if parts == 1:
            batch = TrainingBatch(self.model, speech, noise, emphasis)
        else:
            if self._pool is None or self._pool.speech is not speech:
                self._pool = TrainingBatch(self.model, speech, noise, emphasis)
                # The pool's first step seeds the order, so a resumed run finds it again.
                seed = self.global_step * self.trainer.accumulate_grad_batches - part
                generator = torch.Generator().manual_seed(seed % 2**32)
                self._order = torch.randperm(self._pool.frames, generator=generator).to(self.device)
            batch = FrameBatch(self._pool, self._order[part::parts])
        loss = loss_of(batch, self.loss_weights).mean()
        self.log("train/loss", loss, prog_bar=True, batch_size=len(speech))
        return loss

    def _seed_dropout(self) -> None:
        """Seed dropout from the step number, so that resuming needs no saved random state."""
        if self.seed is not None:
            generators = torch.cuda.default_generators
            generator = generators[self.device.index] if self.on_gpu else torch.default_generator
            generator.manual_seed(hash((self.seed, self.global_step, self.global_rank)) % 2**32)

    def validation_step(self, mixtures: Sequence[Any], batch_idx: int) -> None:
        speech, noise, emphasis, _, is_counted = MixtureBatch(*mixtures)
        if is_counted:
            batch = TrainingBatch(self.model, speech, noise, emphasis)
            self.metrics.update(batch)
            if batch_idx == 0:
                self.example = batch.mask[0], batch.ibm[0]
                is_stuck = (batch.mask.amax(1) - batch.mask.amin(1)).max() < 1e-6
                self.has_diverged = bool(is_stuck or batch.logits.abs().median() > _SATURATED_LOGIT)

    def on_validation_epoch_end(self) -> None:
        self.scores = self.metrics.compute_and_reset()
        self.log_dict({f"valid/{name}": score for name, score in self.scores.items()})

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        contents["earmask"] = checkpoint.header(self.model, self.record_now())

    def on_load_checkpoint(self, contents: dict[str, Any]) -> None:
        checkpoint.upgrade(contents)

    def record_now(self) -> Mapping[str, Any]:
        """How the model was made, as a checkpoint records it."""
        return {**self.record, "steps": self.global_step, "valid": self.scores}
