"""Normalise features by their recent level, or by the training set's mean and variance."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d

from earmask._core.errors import check_choice, check_range
from earmask._core.state import State

_SILENT_POWER = 1e-24
_MAX_WINDOW_FRAMES = 3000
_COMPRESSION = 0.1
_LATEST_FRAMES = 25
_MOST_ABOVE_LATEST = math.log(10)  # 10 dB
_MOST_BELOW_FRAME = 300  # 25 dB


def recent_means(
    values: Tensor, sounding: Tensor, spans: Sequence[int], state: State, name: str
) -> list[Tensor]:
    """The means of (batch, frames, n) over the sounding frames of each span; 0 if it has none."""
    longest = max(spans)
    weighted = state.with_past(name, torch.cat([values * sounding, sounding], dim=2), longest)
    if values.shape[1] == 1:  # a stream's usual step
        sums = [weighted[:, -n:].sum(1, keepdim=True) for n in spans]
    elif torch.compiler.is_exporting():  # browsers lack float64
        sums = [n * avg_pool1d(weighted[:, longest - n + 1 :].mT, n, 1).mT for n in spans]
    else:
        # In float32 the difference of two running sums would depend on where the block began.
        running = weighted.cumsum(1, dtype=torch.float64)
        ends, dtype = running[:, longest:], values.dtype
        sums = [(ends - running[:, longest - n : -n]).to(dtype) for n in spans]
    return [total[..., :-1] / total[..., -1:].clamp_min(1) for total in sums]


class RecentLevel:
    """The level of the last `window_frames`. Digital silence counts for nothing, nor does padding.

    A "mean" level is a plain average, which a loud moment dominates until it leaves the window.
    A "robust" level averages the tenth root of the power, so a bang barely moves it. It is also
    never more than 10 dB above that of the last 250 ms, so a loud talker is forgotten as quickly.
    """

    def __init__(self, kind: str, window_frames: int) -> None:
        check_choice("features.level", kind, ("robust", "mean"))
        check_range("features.window_frames", window_frames, 1, _MAX_WINDOW_FRAMES)
        self.is_robust, self.window_frames = kind == "robust", window_frames

    def overall(self, power: Tensor, state: State) -> tuple[Tensor, Tensor]:
        """From (batch, frames, bins) power: its level, and 1 where it is not digital silence.

        Both are (batch, frames, 1).
        """
        frame_power = power.mean(2, keepdim=True)
        sounding = (frame_power > _SILENT_POWER).to(power.dtype)
        if self.is_robust:
            log_power = frame_power.clamp_min(_SILENT_POWER).log()
            level = self.of_log_powers(log_power, sounding, state, "level").exp()
            lowest = frame_power / _MOST_BELOW_FRAME
        else:
            level = self.mean(frame_power, sounding, state, "level")
            lowest = frame_power / self.window_frames
        return torch.maximum(level, lowest).clamp_min(_SILENT_POWER), sounding

    def of_log_powers(self, values: Tensor, sounding: Tensor, state: State, name: str) -> Tensor:
        """The logarithm of the level of each of (batch, frames, n) log powers."""
        if not self.is_robust:
            return self.mean(values, sounding, state, name)
        spans = self.window_frames, _LATEST_FRAMES
        usual, latest = recent_means((_COMPRESSION * values).exp(), sounding, spans, state, name)
        level = torch.minimum(usual, latest * math.exp(_COMPRESSION * _MOST_ABOVE_LATEST))
        return level.clamp_min(1e-4).log() / _COMPRESSION

    def mean(self, values: Tensor, sounding: Tensor, state: State, name: str) -> Tensor:
        """The plain mean of each of (batch, frames, n) values."""
        return recent_means(values, sounding, [self.window_frames], state, name)[0]


class Standardiser(nn.Module):
    """(x − mean) / std for each dimension, with statistics that training measures once."""

    mean: Tensor
    std: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("std", torch.ones(size))

    @property
    def is_fitted(self) -> bool:
        return bool((self.std != 1).any())

    def fit(self, values: Tensor) -> None:
        """Take the statistics of (..., size) values."""
        std, mean = torch.std_mean(values.flatten(0, -2).double(), dim=0)
        self.mean.copy_(mean)
        self.std.copy_(std.clamp_min(1e-6))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std
