"""Features, network and resynthesis: the one signal path of training, inference and export."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from earmask.auditory import Resynthesis
from earmask.auditory.gammatone import ORDER, poles
from earmask.errors import EarmaskError
from earmask.features import PaperFeatures, SpectralFeatures
from earmask.grid import HOP_SAMPLES
from earmask.networks import DNN, BandNetwork
from earmask.state import State
from earmask.tensors import constant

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


@constant
def _lag_frames() -> np.ndarray:
    """How far each band's cochleagram trails the zero-phase signal, up to a frame."""
    return np.minimum((ORDER - 0.5) / -poles().real / HOP_SAMPLES, 1)  # the centre of g²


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
        self.gain_exponent = float(config["target"]["gain_exponent"])
        self.removes_lag = bool(config["target"]["remove_lag"])
        self.network_dtype = torch.float32

        self.step_samples: int = self.network.step_frames * HOP_SAMPLES
        self.mask_delay_frames: int = self.features.delay_frames + self.network.delay_frames
        self.gain_delay_frames = self.mask_delay_frames + self.removes_lag
        self.delay_frames = max(self.gain_delay_frames, self.resynthesis.lookahead_frames) + 1

    def inputs(self, block: Tensor, state: State) -> Tensor:
        """The features, computed in float32 and given in the network's number format."""
        kind = block.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else None
        with torch.autocast(kind, enabled=False):
            return self.features(block, state).to(dtype or self.network_dtype)

    def logits(self, inputs: Tensor, state: State) -> Tensor:
        """(batch, frames, 64) logits of the mask, in float32."""
        return self.network(inputs, state).float()

    def mask_of(self, logits: Tensor, binary: bool = False, floor: float = 0.0) -> Tensor:
        """The soft mask or the estimated IBM, raised where its gain would be below `floor`."""
        mask = logits.sigmoid()
        if binary:
            mask = (mask > self.threshold).to(mask.dtype)
        return mask.clamp_min(floor ** (1 / self.gain_exponent)) if floor else mask

    def mask(self, block: Tensor, state: State, binary: bool = False, floor: float = 0.0) -> Tensor:
        return self.mask_of(self.logits(self.inputs(block, state), state), binary, floor)

    def gains(self, mask: Tensor, state: State) -> Tensor:
        """The factors on each band's amplitude, `gain_delay_frames` behind the block."""
        if self.removes_lag:
            rows = state.with_past("mask", mask, 1)
            mask = rows[:, :-1].lerp(rows[:, 1:], _lag_frames(mask))
        # The root's slope is infinite at 0.
        return mask if self.gain_exponent == 1 else mask.clamp_min(1e-30) ** self.gain_exponent

    def resynthesise(self, block: Tensor, gains: Tensor, state: State) -> Tensor:
        """Apply the gains that `block` brought."""
        with torch.autocast(block.device.type, enabled=False):
            return self.resynthesis(block, gains, state, self.gain_delay_frames)

    def with_tail(self, clips: Tensor) -> Tensor:
        """Follow (batch, samples) with the silence that flushes them out, up to a whole step."""
        tail = self.delay_frames * HOP_SAMPLES
        return pad(clips, (0, tail + -(clips.shape[1] + tail) % self.step_samples))
