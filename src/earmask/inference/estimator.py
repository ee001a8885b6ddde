"""Features, network and resynthesis: the one signal path of training, inference and export."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from earmask.auditory import Resynthesis
from earmask.errors import EarmaskError
from earmask.features import PaperFeatures, SpectralFeatures
from earmask.grid import HOP_SAMPLES
from earmask.networks import DNN, BandNetwork
from earmask.state import State

# A checkpoint names its parts from these tables, so it can never name code to run.
FEATURES = {"paper": PaperFeatures, "spectral": SpectralFeatures}
NETWORKS = {"dnn": DNN, "band": BandNetwork}
SECTIONS = ("features", "network", "resynthesis", "target")


def build(table: Mapping[str, Any], section: Mapping[str, Any], *args: object) -> Any:
    """Call the entry of `table` that `section["name"]` names, with the section's other keys."""
    options = dict(section)
    name = options.pop("name")
    if name not in table:
        raise EarmaskError(f"{name!r} is not one of {', '.join(table)}")
    return table[name](*args, **options)


class Estimator(nn.Module):
    """A model at 16 kHz, built from the four `SECTIONS` of a configuration.

    It takes blocks of whole steps, (batch, n · step_samples). Its mask runs `mask_delay_frames`
    behind them, and its audio `delay_frames`.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.config = {section: dict(config[section]) for section in SECTIONS}
        self.features = build(FEATURES, config["features"])
        self.network = build(NETWORKS, config["network"], self.features.size)
        self.resynthesis = Resynthesis(**config["resynthesis"])
        self.lc_db = float(config["target"]["lc_db"])
        self.threshold = float(config["target"]["threshold"])
        self.network_dtype = torch.float32

        self.step_samples: int = self.network.step_frames * HOP_SAMPLES
        self.mask_delay_frames: int = self.features.delay_frames + self.network.delay_frames
        self.delay_frames = max(self.mask_delay_frames, self.resynthesis.lookahead_frames) + 1

    def logits(self, block: Tensor, state: State) -> Tensor:
        """(batch, frames, 64) logits of the mask, in float32."""
        with torch.autocast(block.device.type, enabled=False):
            features = self.features(block, state)
        return self.network(features.to(self.network_dtype), state).float()

    def gains(self, logits: Tensor, binary: bool = False, floor: float = 0.0) -> Tensor:
        """The mask: soft, or the estimated IBM; never below `floor`."""
        mask = logits.sigmoid()
        if binary:
            mask = (mask > self.threshold).to(mask.dtype)
        return mask.clamp_min(floor) if floor else mask

    def resynthesise(self, block: Tensor, mask: Tensor, state: State) -> Tensor:
        """Apply the mask that `block` brought."""
        with torch.autocast(block.device.type, enabled=False):
            return self.resynthesis(block, mask, state, self.mask_delay_frames)

    def with_tail(self, clips: Tensor) -> Tensor:
        """Follow (batch, samples) with the silence that flushes them out, up to a whole step."""
        tail = self.delay_frames * HOP_SAMPLES
        return pad(clips, (0, tail + -(clips.shape[1] + tail) % self.step_samples))
