"""Level, mean and variance: over the last few seconds, or over the training set."""

import torch
from torch import Tensor, nn

from earmask.state import State

_SILENT_POWER = 1e-24
MAX_WINDOW_FRAMES = 3000


def recent_mean(values: Tensor, sounding: Tensor, frames: int, state: State, name: str) -> Tensor:
    """Mean of (batch, time, n) over the sounding ones of the last `frames` frames; 0 if none."""
    weighted = state.with_past(name, torch.cat([values * sounding, sounding], dim=2), frames)
    # In float32 the difference of two running sums would depend on where the block began.
    running = weighted.cumsum(1, dtype=torch.float64)
    sums = (running[:, frames:] - running[:, :-frames]).to(values.dtype)
    return sums[..., :-1] / sums[..., -1:].clamp_min(1)


def recent_level(power: Tensor, frames: int, state: State) -> tuple[Tensor, Tensor]:
    """From (batch, time, bins) power: its recent mean, and 1 where it is not digital silence.

    Both are (batch, time, 1). Silence counts in no statistic, so padding changes nothing.
    """
    frame_power = power.mean(2, keepdim=True)
    sounding = (frame_power > _SILENT_POWER).to(power.dtype)
    level = recent_mean(frame_power, sounding, frames, state, "level")
    return torch.maximum(level, frame_power / frames).clamp_min(_SILENT_POWER), sounding


class Standardiser(nn.Module):
    """(x − mean) / std for each dimension, with statistics that training measures once."""

    mean: Tensor
    std: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("std", torch.ones(size))

    def fit(self, values: Tensor) -> None:
        """Take the statistics of (..., size) values."""
        std, mean = torch.std_mean(values.flatten(0, -2).double(), dim=0)
        self.mean.copy_(mean)
        self.std.copy_(std.clamp_min(1e-6))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std
