"""Pull speech out of noise by masking a gammatone cochleagram."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from earmask._core.errors import EarmaskError

if TYPE_CHECKING:
    from earmask import features, study
    from earmask.auditory import (
        cochleagram,
        ideal_binary_mask,
        ideal_ratio_mask,
        resynthesise,
        subbands,
    )
    from earmask.inference import load
    from earmask.metrics import lwhf, register_measure
    from earmask.models import register_network
    from earmask.training import register_loss

__version__ = "0.3.0.dev0"
__all__ = [
    "EarmaskError",
    "cochleagram",
    "features",
    "ideal_binary_mask",
    "ideal_ratio_mask",
    "load",
    "lwhf",
    "register_loss",
    "register_measure",
    "register_network",
    "resynthesise",
    "study",
    "subbands",
]

_HOMES = {
    "cochleagram": "auditory",
    "ideal_binary_mask": "auditory",
    "ideal_ratio_mask": "auditory",
    "resynthesise": "auditory",
    "load": "inference",
    "lwhf": "metrics",
    "register_loss": "training",
    "register_measure": "metrics",
    "register_network": "models",
    "subbands": "auditory",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `earmask --help` does not wait for torch.
    if name in _HOMES:
        return getattr(import_module(f"earmask.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"earmask.{name}")
    raise AttributeError(f"module 'earmask' has no attribute {name!r}")
