"""The model's 10 ms hops, counted in samples of another rate."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import FRAME_RATE


class Hops:
    """`count` hops from hop number `first`. Hop j starts at sample ⌊j · rate / 100⌋.

    At most rates all hops are equally long. At others, such as 22,050 Hz, some are a sample shorter
    than `longest`, and the pattern repeats every `period` hops.
    """

    def __init__(self, rate: int, first: int, count: int) -> None:
        self.rate, self.first, self.count = rate, first, count
        self.period = FRAME_RATE // math.gcd(rate, FRAME_RATE)
        self.longest = math.ceil(rate / FRAME_RATE)
        self.samples = (first + count) * rate // FRAME_RATE - first * rate // FRAME_RATE

    @classmethod
    def within(cls, rate: int, first: int, samples: int) -> "Hops":
        """As many hops as fit in `samples`."""
        end = first * rate // FRAME_RATE + max(samples, 0)
        return cls(rate, first, ((end + 1) * FRAME_RATE - 1) // rate - first)

    def cut(self, signal: Tensor, extra: int) -> Tensor:
        """(channels, samples + extra) -> (channels, count, longest + extra), from each start."""
        if self.period == 1:
            return signal.unfold(1, self.longest + extra, self.longest)
        spans = pad(signal, (0, 1)).unfold(1, self.longest + extra, 1)
        return spans[:, self._starts(signal)[:-1]]

    def join(self, frames: Tensor) -> Tensor:
        """(channels, count, longest) -> (channels, samples)."""
        if self.period == 1:
            return frames.flatten(1)
        position = torch.arange(self.longest, device=frames.device)
        return frames[:, position < self._starts(frames).diff()[:, None]]

    def beyond(self, frames: Tensor, extra: int) -> Tensor:
        """The `extra` samples of each of the `cut` frames that lie past the end of its hop."""
        if self.period == 1:
            return frames[..., self.longest :]
        is_long = self._starts(frames).diff()[:, None] == self.longest
        return frames[..., self.longest :].where(is_long, frames[..., self.longest - 1 : -1])

    def by_phase(self, table: Tensor) -> Tensor:
        """Each hop's row of a table that has one for every hop of a period."""
        if self.period == 1:
            return table
        return table[(self.first + torch.arange(self.count, device=table.device)) % self.period]

    def multiply(self, frames: Tensor, matrices: Tensor) -> Tensor:
        """Each frame times its hop's matrix, out of (period, n, m)."""
        if self.period == 1:
            return frames.contiguous() @ matrices[0]
        output = frames.new_empty(*frames.shape[:2], matrices.shape[2])
        for hop in range(min(self.period, self.count)):
            matrix = matrices[(self.first + hop) % self.period]
            output[:, hop :: self.period] = frames[:, hop :: self.period].contiguous() @ matrix
        return output

    def _starts(self, like: Tensor) -> Tensor:
        starts = torch.arange(self.first, self.first + self.count + 1) * self.rate // FRAME_RATE
        return (starts - starts[0]).to(like.device)


def hop_phases(rate: int) -> list[tuple[float, int]]:
    """For each hop of a period: how far past its first sample it starts, and its length."""
    hops = [Hops(rate, first, 1) for first in range(Hops(rate, 0, 0).period)]
    return [(one.first * rate % FRAME_RATE / FRAME_RATE, one.samples) for one in hops]
