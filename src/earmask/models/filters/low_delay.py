"""A phase-aware filter that waits for nothing beyond the hop that it is given."""

import torch
from torch import Tensor, nn

from earmask._core.grid import HOP_SAMPLES
from earmask.auditory import Filterbank, Resynthesis
from earmask.features.framing import FFT_SIZE
from earmask.models.block import Block, tapered_window
from earmask.models.filters.neighbours import NeighbourWeights

_FRAME_OFFSETS = (-3, -2, -1, 0)
_HOP_START = FFT_SIZE - 2 * HOP_SAMPLES  # in a span, the hop lies before its forecast
_FADE_SAMPLES = 32


class LowDelayFilter(nn.Module):
    """Filters each hop between its past and a forecast of its future, so it adds no delay.

    Frames do not overlap. Instead, a hop's first 2 ms fade from the previous filter to its own.
    The options are those of `PhaseAwareFilter`.
    """

    lookahead_frames = 0
    delay_frames = 0

    def __init__(
        self,
        filterbank: Filterbank,
        bins: int = 64,
        channels: int = 32,
        layers: int = 2,
        hints: int = 3,
    ) -> None:
        super().__init__()
        self.filterbank, self.hints = filterbank, hints
        self.method = Resynthesis(FFT_SIZE, sharpness=3)
        self.weights = NeighbourWeights(filterbank, _FRAME_OFFSETS, bins, channels, layers, hints)

    def forward(
        self, block: Block, gains: Tensor, hints: Tensor | None, gain_delay_frames: int
    ) -> Tensor:
        state = block.state
        spans = block.with_forecast[..., -FFT_SIZE:]
        spans = state.delayed("resynthesis.spans", spans, gain_delay_frames)
        window = tapered_window(spans, FFT_SIZE, _HOP_START, HOP_SAMPLES)
        spectra = torch.view_as_real(torch.fft.rfft(spans * window))
        before = after = spectra
        if hints is not None:
            neighbours = self.weights.neighbours(spectra, state)
            weights = self.weights(neighbours, gains, hints, block)
            earlier = state.delayed("resynthesis.weights", weights.transpose(1, 2), 1)
            before = self.weights.corrected(spectra, neighbours, earlier.transpose(1, 2))
            after = self.weights.corrected(spectra, neighbours, weights)
        bin_gains = self.method.bin_gains(gains, self.filterbank)
        bin_gains = state.with_past("resynthesis.gains", bin_gains, 1)
        old, new = (
            torch.fft.irfft(torch.view_as_complex(corrected) * gain, FFT_SIZE, norm="forward")
            for corrected, gain in ((before, bin_gains[:, :-1]), (after, bin_gains[:, 1:]))
        )
        hop = slice(_HOP_START, _HOP_START + HOP_SAMPLES)
        fade = tapered_window(spans, HOP_SAMPLES, _FADE_SAMPLES, 0)
        return old[..., hop].lerp(new[..., hop], fade).flatten(1)
