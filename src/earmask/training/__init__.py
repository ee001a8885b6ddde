"""Train a model, under your own `lightning.Trainer` or as a job with a run folder."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from earmask.training.batch import TrainingBatch
    from earmask.training.compose import configure
    from earmask.training.datamodule import MixtureDataModule
    from earmask.training.losses import register_loss
    from earmask.training.module import MaskEstimator

__all__ = ["MaskEstimator", "MixtureDataModule", "TrainingBatch", "configure", "register_loss"]

_HOMES = dict(zip(__all__, ("module", "datamodule", "batch", "compose", "losses"), strict=True))


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a plug-in which registers a loss does not load Lightning.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
