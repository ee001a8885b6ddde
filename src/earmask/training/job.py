"""Run one training job, and write its run folder."""

import logging
import math
import platform
import shlex
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from earmask._core.errors import EarmaskError
from earmask.data.assembly import TrainingData
from earmask.models import checkpoint
from earmask.training import cluster
from earmask.training.callbacks import Budget, CheckpointSaver, ProgressReporter, SeamCheck
from earmask.training.config import JobConfig
from earmask.training.datamodule import MixtureDataModule
from earmask.training.module import MaskEstimator
from earmask.training.resuming import names_code, steps_done
from earmask.training.run_folder import RunFolder, logging_to
from earmask.training.trainer import build_trainer

log = logging.getLogger(__name__)


def train(config: JobConfig, callbacks: Sequence[Callback] = (), quiet: bool = False) -> Path:
    """Run a job and return its folder. Every process calls this; only the first writes."""
    run_dir, settings = Path(str(config.run_dir)), config.trainer
    budget = Budget(settings.total_steps, settings.max_s)
    patience_steps = (settings.patience_epochs or math.inf) * settings.steps_per_epoch
    saver = CheckpointSaver(run_dir, settings.select_by, patience_steps)
    reporters = [] if quiet else [ProgressReporter(budget)]
    with ExitStack() as cleanup:
        cleanup.enter_context(logging_to(logging.NullHandler()))  # the other ranks say nothing
        # Lightning's advice on workers, resumed loaders and its own internals does not apply.
        cleanup.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="lightning")
        warnings.filterwarnings("ignore", module="torchmetrics")
        trainer = build_trainer(config, [SeamCheck(), budget, *reporters, saver, *callbacks])
        folder = RunFolder(config, cleanup, quiet) if trainer.is_global_zero else None

        data = MixtureDataModule.from_config(config)
        data.is_endless = True
        done = steps_done(config, data.corpora) if config.resume else 0
        module = _module(config, is_resumed=done > 0)
        module.record = _record(config, data.corpora, trainer)
        module.budget_progress = lambda: budget.progress
        if folder:
            folder.claim(data.corpora.looped_noise)
        for line in data.corpora.description():
            log.info("%s", line)
        start = f", from step {done}" if done else ""
        log.info("training on %s in %s%s", module.record["device"], run_dir, start)
        advice = f"continue with: earmask train resume={shlex.quote(str(run_dir))}"
        try:
            last = run_dir / checkpoint.LAST if done else None
            trainer.fit(module, data, ckpt_path=last, weights_only=True)
        except SystemExit:  # how Lightning answers an interruption that cannot wait
            raise KeyboardInterrupt(f"stopped without a new checkpoint; {advice}") from None
        except (torch.OutOfMemoryError, MemoryError):
            raise EarmaskError(
                "out of memory; lower data.batch_size, data.clip_s or data.shuffle_steps"
            ) from None
        if budget.was_stopped and budget.progress < 1:
            log.info("saved step %d", trainer.global_step)
            if budget.should_requeue and folder:
                cluster.requeue()
            raise KeyboardInterrupt(f"stopped; {advice}" if folder and not quiet else "")
        if module.has_diverged:
            cause = f"training diverged by step {trainer.global_step}; lower optimizer.lr"
            if saver.best == -math.inf:
                raise EarmaskError(cause)
            log.warning("%s", cause)
        if not module.scores:
            log.info("nothing to do: the budget counts all attempts, so raise it to go on")
        elif config.init and saver.best_step == 0:
            log.info("done; no step beat %s, so the best is that model unchanged", config.init)
        else:
            log.info("done; the best was step %d; use it with --model %s", saver.best_step, run_dir)
    return run_dir


def _module(config: JobConfig, is_resumed: bool) -> MaskEstimator:
    """Build the module. It depends only on the settings, so it is the same in every process."""
    torch.manual_seed(config.seed)
    try:
        module = MaskEstimator.from_config(config)
    except (TypeError, RuntimeError) as error:
        raise EarmaskError(f"the features and network settings build no model: {error}") from error
    if config.init and not is_resumed:
        module.start_from(checkpoint.load_model(config.init)[0], config.init)
    return module


def _record(config: JobConfig, data: TrainingData, trainer: Trainer) -> dict[str, Any]:
    """How the model was made. Checkpoints are shared, so they hold no paths or loggers."""
    settings = config.to_plain()
    settings["data"] = {k: v for k, v in settings["data"].items() if not _is_path(v)}
    private = {k for k, v in settings["trainer"].items() if names_code(v) or _is_path(v)}
    settings["trainer"] = {k: v for k, v in settings["trainer"].items() if k not in private}
    settings["overrides"] = [
        f"experiment={Path(text.partition('=')[2]).name}"
        if text.startswith("experiment=")
        else text
        for text in config.overrides
        if not any(text.lstrip("+").startswith(f"trainer.{key}") for key in private)
    ]
    device = trainer.strategy.root_device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    return {
        "config": {**settings, "run_dir": None, "init": config.init and Path(config.init).name},
        "corpus": data.summary,
        "device": f"{trainer.world_size} × {name}, {trainer.precision}",
        "torch": str(torch.__version__),
        "python": platform.python_version(),
    }


def _is_path(value: object) -> bool:
    return isinstance(value, str) and Path(value).is_absolute()
