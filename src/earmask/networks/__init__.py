"""Networks from (batch, frames, features) to (batch, frames, 64) mask logits."""

from earmask.networks.band import BandNetwork
from earmask.networks.dnn import DNN

__all__ = ["DNN", "BandNetwork"]
