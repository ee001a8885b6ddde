"""Networks from (batch, frames, inputs) features to (batch, frames, outputs) logits."""

from earmask.models.networks.band import BandNetwork
from earmask.models.networks.dnn import DNN

__all__ = ["DNN", "BandNetwork"]
