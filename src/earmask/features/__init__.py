"""The features of Healy et al. (2014), as functions of whole clips."""

from earmask.features.ams import ams
from earmask.features.cepstra import mfcc, rasta_plp
from earmask.features.context import arma, deltas, splice

__all__ = ["ams", "arma", "deltas", "mfcc", "rasta_plp", "splice"]
