"""What a network sees of a mixture."""

from earmask.features.ams import ams
from earmask.features.cepstra import mfcc, rasta_plp
from earmask.features.context import arma, deltas, splice
from earmask.features.paper import PaperFeatures
from earmask.features.spectral import SpectralFeatures

__all__ = [
    "PaperFeatures",
    "SpectralFeatures",
    "ams",
    "arma",
    "deltas",
    "mfcc",
    "rasta_plp",
    "splice",
]
