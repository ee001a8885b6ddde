"""What a network sees of a mixture.

Each part turns a `Block` into (batch, frames, `size`) values that run `delay_frames` behind it.
"""

from earmask.models.features.paper import PaperFeatures
from earmask.models.features.spectral import SpectralFeatures

__all__ = ["PaperFeatures", "SpectralFeatures"]
