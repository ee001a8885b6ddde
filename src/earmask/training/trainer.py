"""Lightning's `Trainer`, as a job's settings describe it."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from hydra.errors import HydraException
from hydra.utils import instantiate
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelSummary, ProgressBar
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy

from earmask._core.devices import checked_device, has_bfloat16
from earmask._core.errors import EarmaskError
from earmask.training import cluster
from earmask.training.callbacks import AtomicCheckpointIO
from earmask.training.config import JobConfig


class _Slurm(SLURMEnvironment):
    """Lightning's Slurm environment, without its refusal of `--ntasks`, which we check instead."""

    @staticmethod
    def _validate_srun_variables() -> None:
        pass


def build_trainer(config: JobConfig, callbacks: Sequence[Callback]) -> Trainer:
    """Build the trainer. The user's loggers, callbacks and plug-ins are added to the job's own."""
    settings, run_dir = config.trainer, Path(str(config.run_dir))
    accelerator, precision = settings.accelerator, settings.precision
    if accelerator == "auto":  # never Apple's GPU
        accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    device = checked_device("cuda" if accelerator == "gpu" else accelerator)
    if precision == "auto":
        precision = "bf16-mixed" if has_bfloat16(device) else "32-true"
    arguments = {key: _instantiated(key, value) for key, value in settings.arguments.items()}
    devices = settings.devices
    count = len(devices) if isinstance(devices, list) else devices
    if count in ("auto", -1):
        count = torch.cuda.device_count() if device.type == "cuda" else 1
    if not isinstance(count, int):
        raise EarmaskError(f"trainer.devices is {devices!r}, not a number, a list or auto")
    if count != 1 or settings.num_nodes != 1:
        arguments.setdefault("strategy", DDPStrategy(broadcast_buffers=False))

    # Each attempt at a job logs to a folder of its own, so that none overwrites another's.
    attempt = f"attempt_{len(list(run_dir.glob('logs/attempt_*'))) + 1}"
    own: dict[str, list[Any]] = {
        "callbacks": list(callbacks),
        "logger": [
            CSVLogger(run_dir, "logs", attempt),
            TensorBoardLogger(run_dir, "logs", attempt, default_hp_metric=False),
        ],
        "plugins": [AtomicCheckpointIO()],
    }
    for key, members in own.items():
        members += _as_list(key, arguments.pop(key, None))
    if "SLURM_NTASKS" in os.environ and not TorchElasticEnvironment.detect():
        is_external = cluster.slurm_starts_processes(count, settings.num_nodes)
        own["plugins"].append(_Slurm(auto_requeue=False) if is_external else LightningEnvironment())

    def has(kind: type) -> bool:
        return any(isinstance(callback, kind) for callback in own["callbacks"])

    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    usual: dict[str, Any] = {
        "enable_checkpointing": has(Checkpoint),
        "enable_progress_bar": has(ProgressBar),
        "enable_model_summary": has(ModelSummary),
        # Under Slurm, Lightning would resume from any hpc_ckpt_*.ckpt that it finds here.
        "default_root_dir": run_dir / "logs" / attempt,
    }
    try:
        # To Lightning the job is one endless epoch: `Budget` ends it, and our epochs are steps.
        return Trainer(
            max_epochs=-1,
            val_check_interval=settings.steps_per_epoch,
            check_val_every_n_epoch=None,
            # The starting model competes for best, so fine-tuning never ends on a worse one.
            num_sanity_val_steps=-1 if config.init else 0,
            accelerator=device.type,
            devices=devices,
            num_nodes=settings.num_nodes,
            precision=precision,  # type: ignore[arg-type]
            gradient_clip_val=settings.gradient_clip_val,
            log_every_n_steps=settings.log_every_n_steps,
            **own,  # type: ignore[arg-type]
            **usual | arguments,
        )
    except (MisconfigurationException, RuntimeError, TypeError, ValueError) as error:
        raise EarmaskError(f"trainer: {' '.join(str(error).split())}") from error


def _instantiated(key: str, value: Any) -> Any:
    """The object that a `_target_` describes. Only the command line and recipes can give one."""
    if not isinstance(value, dict | list):
        return value
    try:
        return instantiate(value, _convert_="all")
    except HydraException as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise EarmaskError(f"trainer.{key} cannot be built: {cause}") from error


def _as_list(key: str, value: Any) -> list[Any]:
    """One object, a list of them, or a mapping of them by any names."""
    members = list(value.values()) if isinstance(value, dict) else value
    members = [one for one in (members if isinstance(members, list) else [members]) if one]
    if any(isinstance(member, str | int | dict) for member in members):
        raise EarmaskError(f"trainer.{key} needs a _target_ that names a class, not {value!r}")
    return members
