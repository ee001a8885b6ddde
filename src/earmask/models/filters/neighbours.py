"""A small network that corrects each low bin of a spectrum from its neighbours.

A band's gain cannot tell a harmonic from the noise beside it, and leaves the noise's phase. But a
harmonic keeps its phase from frame to frame and from bin to bin, and noise does not. So a
complex-weighted sum of a bin's neighbours can recover some of both.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear

from earmask._core.errors import check_range
from earmask._core.grid import HOP_SAMPLES
from earmask._core.state import State
from earmask._core.tensors import constant
from earmask.auditory import Filterbank
from earmask.auditory.resynthesis import band_shares
from earmask.features.framing import BINS, FFT_SIZE
from earmask.models.block import Block

_TINY_POWER = 1e-30  # a floor and not a term, as ONNX's optimiser drops a term so near to 0
Complex = tuple[Tensor, Tensor]  # the real and imaginary parts, which every runtime can multiply


@constant
def _turns(frame_offsets: tuple[int, ...], bins: int) -> np.ndarray:
    """(2, offsets, 1, bins): cos and sin of the angle that undoes a bin's advance in phase."""
    angles = -2 * np.pi * HOP_SAMPLES / FFT_SIZE * np.outer(frame_offsets, np.arange(1, bins + 1))
    return np.stack([np.cos(angles), np.sin(angles)])[:, :, None]


@constant
def _bands_to_bins(filterbank: Filterbank, bins: int) -> np.ndarray:
    return band_shares(filterbank, FFT_SIZE, 3)[:, 1 : bins + 1]


class NeighbourWeights(nn.Module):
    """Predicts a complex weight for each neighbour of bins 1 to `bins` of a 512-point spectrum.

    The neighbours are the bin itself at `frame_offsets`, and the bins on either side. A new
    network gives weights of zero, so training starts from the plain gains.
    """

    def __init__(
        self,
        filterbank: Filterbank,
        frame_offsets: Sequence[int],
        bins: int,
        channels: int,
        layers: int,
        hints: int,
    ) -> None:
        super().__init__()
        check_range("bins", bins, 8, BINS - 2)
        check_range("channels", channels, 1, 256)
        check_range("layers", layers, 0, 8)
        check_range("hints", hints, 1, 16)
        self.filterbank, self.frame_offsets, self.bins = filterbank, tuple(frame_offsets), bins
        count = len(frame_offsets) + 2
        self.entry = nn.Linear(2 * count + 2 + hints, channels, bias=False)
        self.position = nn.Parameter(torch.zeros(bins * channels))
        # Wider and wider steps in frequency let a bin see the harmonics on either side.
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, channels, (2, 3), padding=(0, 2**n), dilation=(1, 2**n))
            for n in range(layers)
        )
        self.head = nn.Linear(channels, 2 * count)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def neighbours(self, spectra: Tensor, state: State) -> Complex:
        """From (batch, frames, 257, 2) spectra, (batch, neighbours, frames, bins) values.

        They belong to the frames that lie the largest offset behind the spectra.
        """
        offsets, bins, frames = self.frame_offsets, self.bins, spectra.shape[1]
        low = spectra[:, :, : bins + 2].transpose(2, 3)
        low = state.with_past("neighbours.spectra", low, max(offsets) - min(offsets))
        rows = [low[:, offset - min(offsets) :][:, :frames] for offset in offsets]
        real, imaginary = torch.stack([row[..., 1:-1] for row in rows], dim=1).unbind(3)
        cos, sin = _turns(low, offsets, bins).unbind()
        now = rows[offsets.index(0)]
        beside = torch.stack([now[..., :-2], now[..., 2:]], dim=1)
        return (
            torch.cat([real * cos - imaginary * sin, beside[:, :, :, 0]], dim=1),
            torch.cat([real * sin + imaginary * cos, beside[:, :, :, 1]], dim=1),
        )

    def forward(self, neighbours: Complex, gains: Tensor, hints: Tensor, block: Block) -> Tensor:
        """The weights, (batch, 2 · neighbours, frames, bins), with the real parts first.

        `gains` is (batch, frames, bands), and `hints`, (batch, frames, n · bands), sets the number
        format in which the layers work.
        """
        dtype, state = hints.dtype, block.state
        by_band = torch.cat([gains.to(dtype), hints], dim=2).unflatten(2, (-1, gains.shape[2]))
        by_bin = by_band @ _bands_to_bins(hints, self.filterbank, self.bins)
        seen = self._seen(*neighbours, block).to(dtype).permute(0, 2, 3, 1)
        x = linear(torch.cat([seen, by_bin.mT], dim=3), self.entry.weight.to(dtype))
        x += self.position.view(self.bins, -1).to(dtype)
        for index, layer in enumerate(self.layers):
            context = state.with_past(f"neighbours.{index}", x.relu(), 1).permute(0, 3, 1, 2)
            weight, bias = (value.to(dtype) for value in layer.parameters())
            step = 2**index
            x += conv2d(context, weight, bias, 1, (0, step), (1, step)).permute(0, 2, 3, 1)
        weights = linear(x.relu_(), self.head.weight.to(dtype), self.head.bias.to(dtype))
        return weights.permute(0, 3, 1, 2).contiguous().float()

    def _seen(self, real: Tensor, imaginary: Tensor, block: Block) -> Tensor:
        """The neighbours relative to their own level and the bin's phase, and the bin's level."""
        own = slice(self.frame_offsets.index(0), self.frame_offsets.index(0) + 1)
        power = block.pooled(torch.addcmul(real * real, imaginary, imaginary))
        local = power.mean(1, keepdim=True).clamp_min(_TINY_POWER)
        frame = local.mean(3, keepdim=True)
        local = local + 1e-6 * frame  # keeps the rounding noise of empty bins out
        scale = local.rsqrt() * (power[:, own] + 1e-3 * local).rsqrt()
        cos, sin = real[:, own] * scale, imaginary[:, own] * scale
        level = 0.3 * (local / frame).log() + 0.6
        turned = real * cos + imaginary * sin, imaginary * cos - real * sin
        return torch.cat([*map(block.pooled, turned), level], dim=1)

    def corrected(self, spectra: Tensor, neighbours: Complex, weights: Tensor) -> Tensor:
        """Add the weighted neighbours to (batch, frames, 257, 2) spectra."""
        (real, imaginary), (a, b) = neighbours, weights.chunk(2, dim=1)
        parts = (a * real - b * imaginary).sum(1), (a * imaginary + b * real).sum(1)
        above = spectra.shape[2] - self.bins - 1
        return spectra + nn.functional.pad(torch.stack(parts, dim=3), (0, 0, 1, above))
