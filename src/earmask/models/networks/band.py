"""A network that shares its weights across frequency, which suits a small corpus.

The bands form 16 groups. Each group has a vector that every block refines three ways: from its
neighbours in time and frequency, from its own past, and from all the other groups.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from earmask._core.errors import EarmaskError, check_range
from earmask._core.grid import SAMPLE_RATE
from earmask._core.state import State
from earmask.auditory import PAPER_FILTERBANK, Filterbank
from earmask.features.framing import BINS, FFT_SIZE

BAND_GROUPS = 16
_SEEN_GROUPS = 3
_SEEN_BINS = 40  # 1250 Hz: several harmonics of any voice


def _columns_seen(filterbank: Filterbank) -> Tensor:
    """(16, n): the columns of `SpectralFeatures` that lie around each group."""
    group_bands = filterbank.bands // BAND_GROUPS
    centre_band = (np.arange(BAND_GROUPS) + 0.5) * group_bands
    centre_hz = filterbank.centre_frequencies_hz().reshape(BAND_GROUPS, -1).mean(1)

    def around(centre: np.ndarray, count: int, total: int) -> np.ndarray:
        first = np.clip(np.round(centre - count / 2), 0, total - count).astype(int)
        return first[:, None] + np.arange(count)

    total = filterbank.bands
    bands = around(centre_band, _SEEN_GROUPS * group_bands, total)
    bins = around(centre_hz * FFT_SIZE / SAMPLE_RATE, _SEEN_BINS, BINS)
    return torch.from_numpy(np.hstack([bands, total + bands, 2 * total + bins]))


class _Block(nn.Module):
    """Three residual steps on (batch, steps, groups, width), `lookahead` steps late."""

    def __init__(self, name: str, width: int, mixer_units: int, lookahead: int) -> None:
        super().__init__()
        self.name, self.lookahead = name, lookahead
        self.norms = nn.ModuleList(nn.LayerNorm([BAND_GROUPS, width]) for _ in range(3))
        self.spacing = max(lookahead, 1)
        self.neighbours = nn.Conv2d(width, width, 3, padding=(0, 1), dilation=(self.spacing, 1))
        self.memory = nn.LSTM(width, width)
        self.recall = nn.Linear(width, width)
        self.gather = nn.Linear(BAND_GROUPS * width, mixer_units)
        self.scatter = nn.Linear(mixer_units, BAND_GROUPS * width)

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

    Args:
        width: The length of each group's vector.
        mixer_units: The bottleneck through which groups hear each other.
        step_frames: Frames handled at once. 2 halves the cost and adds 10 ms of latency.
        lookahead_steps: How far each block looks ahead. All zeros is causal.
    """

    precisions = ("float32", "bfloat16")

    def __init__(
        self,
        inputs: int,
        outputs: int,
        filterbank: Filterbank = PAPER_FILTERBANK,
        width: int = 48,
        mixer_units: int = 128,
        step_frames: int = 2,
        lookahead_steps: Sequence[int] = (1, 2, 4, 8),
    ) -> None:
        super().__init__()
        if inputs != 2 * filterbank.bands + BINS:
            raise EarmaskError("network=band needs features=spectral")
        if filterbank.bands % BAND_GROUPS:
            raise EarmaskError(
                f"network=band needs a multiple of {BAND_GROUPS} as filterbank.bands"
            )
        check_range("width", width, 1, 512)
        check_range("mixer_units", mixer_units, 1, 2048)
        check_range("step_frames", step_frames, 1, 8)
        check_range("the number of blocks", len(lookahead_steps), 1, 24)
        for lookahead in lookahead_steps:
            check_range("a look-ahead", lookahead, 0, 100)
        self.step_frames = step_frames
        self.delay_frames = step_frames * sum(lookahead_steps)
        self.group_bands = filterbank.bands // BAND_GROUPS
        one_frame = _columns_seen(filterbank)
        columns = torch.cat([one_frame + k * inputs for k in range(step_frames)], dim=1)
        self.columns: Tensor
        self.register_buffer("columns", columns.flatten(), persistent=False)
        seen = columns.shape[1]
        self.embedding = nn.Parameter(torch.randn(BAND_GROUPS, seen, width) / seen**0.5)
        self.position = nn.Parameter(torch.zeros(BAND_GROUPS * width))
        self.blocks = nn.ModuleList(
            _Block(f"block{index}", width, mixer_units, lookahead)
            for index, lookahead in enumerate(lookahead_steps)
        )
        self.norm = nn.LayerNorm([BAND_GROUPS, width])
        self.head = nn.Linear(width, step_frames * outputs // BAND_GROUPS)

    def prepare(self, device: torch.device, precision: str) -> None:
        """Get ready for inference."""
        self.to(memory_format=torch.channels_last)
        if device.type == "cuda":
            for module in self.modules():
                if isinstance(module, nn.LSTM):
                    module.float()  # torch cannot pack bfloat16 weights for cuDNN

    def forward(self, features: Tensor, state: State) -> Tensor:
        batch, frames, inputs = features.shape
        rows = features.reshape(-1, self.step_frames * inputs)
        seen = rows.gather(1, self.columns.expand(rows.shape[0], -1))
        x = seen.unflatten(1, (BAND_GROUPS, -1)).transpose(0, 1) @ self.embedding
        x = x.transpose(0, 1).contiguous() + self.position.view(BAND_GROUPS, -1).to(x.dtype)
        x = x.unflatten(0, (batch, -1))
        for block in self.blocks:
            x = block(x, state)
        outputs = self.head(self.norm(x)).unflatten(3, (-1, self.step_frames, self.group_bands))
        return outputs.permute(0, 1, 4, 3, 2, 5).reshape(batch, frames, -1)
