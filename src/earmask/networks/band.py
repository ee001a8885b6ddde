"""A network that shares its weights across frequency, which suits a small corpus.

The 64 bands form 16 groups. Each group has a vector that every block refines three ways: from its
neighbours in time and frequency, from its own past, and from all the other groups.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from earmask.auditory import centre_frequencies_hz
from earmask.errors import EarmaskError, check_range
from earmask.features.framing import BINS, FFT_SIZE
from earmask.features.spectral import SpectralFeatures
from earmask.grid import BANDS, SAMPLE_RATE
from earmask.state import State

GROUPS = 16
_GROUP_BANDS = BANDS // GROUPS
_SEEN_BANDS = 12
_SEEN_BINS = 40  # 1250 Hz: several harmonics of any voice


def _columns_seen() -> Tensor:
    """(16, 64): the columns of `SpectralFeatures` that lie around each group."""
    centre_band = (np.arange(GROUPS) + 0.5) * _GROUP_BANDS
    centre_hz = centre_frequencies_hz().numpy().reshape(GROUPS, -1).mean(1)

    def around(centre: np.ndarray, count: int, total: int) -> np.ndarray:
        first = np.clip(np.round(centre - count / 2), 0, total - count).astype(int)
        return first[:, None] + np.arange(count)

    bands = around(centre_band, _SEEN_BANDS, BANDS)
    bins = around(centre_hz * FFT_SIZE / SAMPLE_RATE, _SEEN_BINS, BINS)
    return torch.from_numpy(np.hstack([bands, BANDS + bands, 2 * BANDS + bins]))


class _Block(nn.Module):
    """Three residual steps on (batch, steps, groups, width), `lookahead` steps late."""

    def __init__(self, name: str, width: int, mixer_units: int, lookahead: int) -> None:
        super().__init__()
        self.name, self.lookahead = name, lookahead
        self.norms = nn.ModuleList(nn.LayerNorm([GROUPS, width]) for _ in range(3))
        self.spacing = max(lookahead, 1)
        self.neighbours = nn.Conv2d(width, width, 3, padding=(0, 1), dilation=(self.spacing, 1))
        self.memory = nn.LSTM(width, width)
        self.recall = nn.Linear(width, width)
        self.gather = nn.Linear(GROUPS * width, mixer_units)
        self.scatter = nn.Linear(mixer_units, GROUPS * width)

    def forward(self, x: Tensor, state: State) -> Tensor:
        context = state.with_past(f"{self.name}.context", self.norms[0](x), 2 * self.spacing)
        local = self.neighbours(context.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        x = state.delayed(f"{self.name}.input", x, self.lookahead) + local.relu()
        x = x + self.recall(self._remember(self.norms[1](x), state))
        return x + self.scatter(self.gather(self.norms[2](x).flatten(2)).relu()).view_as(x)

    def _remember(self, x: Tensor, state: State) -> Tensor:
        batch, steps, groups, width = x.shape
        sequences = x.transpose(0, 1).reshape(steps, batch * groups, width)
        if x.is_cuda:  # cuDNN's LSTM stays in float32: autocast would pick float16, unscaled
            sequences = sequences.float()
        names = f"{self.name}.hidden", f"{self.name}.cell"
        rest = sequences.new_zeros(1, batch * groups, width)
        past = [state.get(name, rest) for name in names]
        if x.is_cpu and not torch.compiler.is_exporting() and steps == 1:
            # For a stream's single step, laying the weights out costs more than using them.
            cell = torch.lstm_cell(
                sequences[0], [one[0] for one in past], *self.memory.parameters()
            )
            last = [one[None] for one in cell]
            output = last[0]
        else:
            with torch.autocast("cuda", enabled=False):
                output, last = self.memory(sequences, tuple(past))
        state.update(zip(names, last, strict=True))
        return output.to(x.dtype).view(steps, batch, groups, width).transpose(0, 1)


class BandNetwork(nn.Module):
    """Mask logits from `SpectralFeatures`.

    width: values a group. mixer_units: the bottleneck through which groups hear each other.
    step_frames: frames handled at once; 2 halves the cost and adds 10 ms of latency.
    lookahead_steps: one entry a block, how far it looks ahead; all zeros is causal.
    """

    def __init__(
        self,
        inputs: int,
        width: int,
        mixer_units: int,
        step_frames: int,
        lookahead_steps: Sequence[int],
    ) -> None:
        super().__init__()
        if inputs != SpectralFeatures.size:
            raise EarmaskError("network=band needs features=spectral")
        check_range("width", width, 1, 512)
        check_range("mixer_units", mixer_units, 1, 2048)
        check_range("step_frames", step_frames, 1, 8)
        check_range("the number of blocks", len(lookahead_steps), 1, 24)
        for lookahead in lookahead_steps:
            check_range("a look-ahead", lookahead, 0, 100)
        self.step_frames = step_frames
        self.delay_frames = step_frames * sum(lookahead_steps)
        columns = torch.cat([_columns_seen() + k * inputs for k in range(step_frames)], dim=1)
        self.columns: Tensor
        self.register_buffer("columns", columns.flatten(), persistent=False)
        seen = columns.shape[1]
        self.embedding = nn.Parameter(torch.randn(GROUPS, seen, width) / seen**0.5)
        self.position = nn.Parameter(torch.zeros(GROUPS * width))
        self.blocks = nn.ModuleList(
            _Block(f"block{index}", width, mixer_units, lookahead)
            for index, lookahead in enumerate(lookahead_steps)
        )
        self.norm = nn.LayerNorm([GROUPS, width])
        self.head = nn.Linear(width, step_frames * _GROUP_BANDS)

    def forward(self, features: Tensor, state: State) -> Tensor:
        batch, frames, inputs = features.shape
        rows = features.reshape(-1, self.step_frames * inputs)
        seen = rows.gather(1, self.columns.expand(rows.shape[0], -1))
        x = seen.unflatten(1, (GROUPS, -1)).transpose(0, 1) @ self.embedding
        x = x.transpose(0, 1).contiguous() + self.position.view(GROUPS, -1).to(x.dtype)
        x = x.unflatten(0, (batch, -1))
        for block in self.blocks:
            x = block(x, state)
        logits = self.head(self.norm(x)).unflatten(3, (self.step_frames, _GROUP_BANDS))
        return logits.transpose(2, 3).reshape(batch, frames, BANDS)
