"""Train a model, under your own `lightning.Trainer` or as a job with a run folder."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from earmask.training.batch import TrainingBatch
    from earmask.training.compose import configure
    from earmask.training.datamodule import MixtureDataModule
    from earmask.training.losses import register_loss
    from earmask.training.module import MaskEstimator

__all__ = ["MaskEstimator", "MixtureDataModule", "TrainingBatch", "configure", "register_loss"]

# Each is imported on first use, so that a plug-in which registers a loss does not load Lightning.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "batch": ["TrainingBatch"],
        "compose": ["configure"],
        "datamodule": ["MixtureDataModule"],
        "losses": ["register_loss"],
        "module": ["MaskEstimator"],
    },
)
