"""The model, its parts and its checkpoints. Nothing here imports the training stack."""

from earmask._core.state import State
from earmask.models.config import ModelConfig, TargetConfig
from earmask.models.model import MaskModel, MaskOptions, ModelOutput
from earmask.models.registry import register_network

__all__ = [
    "MaskModel",
    "MaskOptions",
    "ModelConfig",
    "ModelOutput",
    "State",
    "TargetConfig",
    "register_network",
]
