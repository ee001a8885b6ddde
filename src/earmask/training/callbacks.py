"""Lightning callbacks that enforce the budget, save checkpoints, and report progress and faults."""

import logging
import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins import TorchCheckpointIO

from earmask._core.errors import EarmaskError
from earmask._core.grid import HOP_SAMPLES
from earmask._core.interrupts import stopping_gently
from earmask._core.progress import Progress
from earmask.models import State, checkpoint
from earmask.training import cluster
from earmask.training.config import LOWER_IS_BETTER

log = logging.getLogger(__name__)
_STEPS_BETWEEN_CLOCKS = 10


class Budget(Callback):
    """End the job after its steps, its time or an interruption.

    A job always ends with a validation, and so with a checkpoint.
    """

    def __init__(self, max_steps: float, max_s: float) -> None:
        self.max_steps, self.max_s = max_steps, max_s
        self.elapsed_s = self.progress = 0.0
        self.was_stopped = False
        self._signals: list[int] = []
        self._handlers = ExitStack()

    @property
    def should_requeue(self) -> bool:
        return any(number in cluster.requeue_signals() for number in self._signals)

    def state_dict(self) -> dict[str, Any]:
        return {"elapsed_s": self.elapsed_s}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.elapsed_s = state["elapsed_s"]

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._start_s = time.monotonic() - self.elapsed_s
        self._update(trainer)
        self._handlers.enter_context(
            stopping_gently(self._signals.append, cluster.requeue_signals())
        )

    def on_train_end(self, *_: Any) -> None:
        self._handlers.close()

    def on_exception(self, *_: Any) -> None:
        self._handlers.close()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self._update(trainer)

    def _update(self, trainer: Trainer) -> None:
        if trainer.world_size == 1:
            self.elapsed_s, self.was_stopped = time.monotonic() - self._start_s, bool(self._signals)
        elif trainer.global_step % _STEPS_BETWEEN_CLOCKS == 0:
            # Ranks must agree on the rate and on the last step, but agreeing makes a GPU wait.
            self.elapsed_s = trainer.strategy.broadcast(time.monotonic() - self._start_s)
            self.was_stopped = trainer.strategy.reduce_boolean_decision(bool(self._signals), False)
        self.progress = max(trainer.global_step / self.max_steps, self.elapsed_s / self.max_s)
        trainer.should_stop |= self.progress >= 1 or self.was_stopped


class AtomicCheckpointIO(TorchCheckpointIO):
    """Makes Lightning write its checkpoints as ours are written."""

    def save_checkpoint(
        self, contents: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        checkpoint.write(path, contents)


class CheckpointSaver(Callback):
    """Save the best and the latest checkpoint. Stop when validation has stopped improving."""

    state_key = "Keeper"  # the name under which run folders hold its state

    def __init__(self, run_dir: Path, measure: str, patience_steps: float) -> None:
        self.run_dir, self.measure, self.patience_steps = run_dir, measure, patience_steps
        self.best, self.best_step = -math.inf, 0

    def state_dict(self) -> dict[str, Any]:
        return {"measure": self.measure, "best": self.best, "best_step": self.best_step}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best_step = state["best_step"]
        if state["measure"] == self.measure:
            self.best = state["best"]

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if not all(weight.isfinite().all() for weight in module.parameters()):
            raise EarmaskError(
                f"training diverged by step {trainer.global_step}; lower optimizer.lr. "
                f"Any earlier checkpoints are in {self.run_dir}"
            )
        merit = module.scores[self.measure] * (-1 if self.measure in LOWER_IS_BETTER else 1)
        if merit > self.best and not trainer.strategy.broadcast(module.has_diverged):
            self.best, self.best_step = merit, trainer.global_step
            if trainer.is_global_zero:
                checkpoint.save(self.run_dir / checkpoint.BEST, module.model, module.record_now())
        self._check_patience(trainer)
        if not trainer.sanity_checking:
            trainer.save_checkpoint(self.run_dir / checkpoint.LAST)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._check_patience(trainer)

    def _check_patience(self, trainer: Trainer) -> None:
        trainer.should_stop |= trainer.global_step - self.best_step >= self.patience_steps


class ProgressReporter(Callback):
    """A bar over the whole budget, a line for each validation, and a picture of a mask."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._bar = budget, Progress("training", 1, disable=True)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        done = min(self._budget.progress, 1)
        self._bar = Progress("training", 1, initial=done, disable=not trainer.is_global_zero)

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        if trainer.global_step % trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            status = f"step {trainer.global_step}, loss {float(outputs['loss']):.3f}"
            self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(min(self._budget.progress, 1) - self._bar.n)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if not trainer.is_global_zero:
            return
        scores = "  ".join(f"{name} {score:.4f}" for name, score in module.scores.items())
        log.info("step %d  %s", trainer.global_step, scores)
        picture = torch.cat([mask.T.flip(0) for mask in module.example])
        for logger in trainer.loggers:
            if isinstance(logger, TensorBoardLogger):
                title = "valid/estimated mask above IBM"
                logger.experiment.add_image(title, picture, trainer.global_step, dataformats="HW")

    def on_validation_start(self, *_: Any) -> None:
        self._bar.clear()

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self._bar.close()


class SeamCheck(Callback):
    """Warns, before hours are spent, of a network that takes a state but forgets between blocks."""

    @torch.no_grad()
    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        model = module.model
        if not model.can_stream:
            return
        frames = 8 * model.step_samples // HOP_SAMPLES
        features = torch.randn(1, 2 * frames, model.features.size, generator=torch.Generator())
        features, state = features.to(module.device), State()
        in_training = [part for part in model.modules() if part.training]
        whole = model.eval().run_network(features, State())
        blocks = [model.run_network(block, state) for block in features.split(frames, dim=1)]
        for part in in_training:
            part.training = True
        if (torch.cat(blocks, dim=1) - whole).norm() > 0.01 * whole.norm():
            log.warning(
                "warning: the network %s gives another result in two blocks than in one, so "
                "streams and long files will have seams; keep all that it remembers in its state, "
                "or remove the state argument",
                model.config.network["name"],
            )
