"""Pull speech out of noise by masking a gammatone cochleagram."""

from typing import TYPE_CHECKING

import lazy_loader

from earmask._core.errors import EarmaskError

if TYPE_CHECKING:
    from earmask import features, metrics, study
    from earmask.audio import example_audio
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

__version__ = "0.6.0"
__all__ = [
    "EarmaskError",
    "cochleagram",
    "example_audio",
    "features",
    "ideal_binary_mask",
    "ideal_ratio_mask",
    "load",
    "lwhf",
    "metrics",
    "register_loss",
    "register_measure",
    "register_network",
    "resynthesise",
    "study",
    "subbands",
]

# Each is imported on first use, so that `earmask --help` does not wait for torch.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    ["features", "metrics", "study"],
    {
        "audio": ["example_audio"],
        "auditory": [
            "cochleagram",
            "ideal_binary_mask",
            "ideal_ratio_mask",
            "resynthesise",
            "subbands",
        ],
        "inference": ["load"],
        "metrics": ["lwhf", "register_measure"],
        "models": ["register_network"],
        "training": ["register_loss"],
    },
)
