"""Band gains, refined in magnitude and phase for each low bin."""

import torch
from torch import Tensor, nn

from earmask.auditory import Filterbank, Resynthesis
from earmask.auditory.resynthesis import overlap_add
from earmask.features.framing import FFT_SIZE
from earmask.models.block import Block
from earmask.models.filters.neighbours import NeighbourWeights

_REACH_FRAMES = 2


class PhaseAwareFilter(nn.Module):
    """Corrects each low bin from its neighbours in time and frequency, and then applies the gains.

    A mask of zeros therefore still gives silence. Without hints, as for a binary mask, only the
    gains are applied.

    Args:
        bins: How many bins of 31.25 Hz are corrected.
        channels, layers: The width and depth of the network that weighs the neighbours.
        hints: How many values for each band the main network passes to it.
    """

    delay_frames = 1

    def __init__(
        self,
        filterbank: Filterbank,
        bins: int = 80,
        channels: int = 32,
        layers: int = 3,
        hints: int = 3,
    ) -> None:
        super().__init__()
        self.filterbank, self.hints = filterbank, hints
        self.method = Resynthesis(FFT_SIZE, tapered=True, sharpness=3)
        self.lookahead_frames = self.method.lookahead_frames + _REACH_FRAMES
        offsets = range(-_REACH_FRAMES, _REACH_FRAMES + 1)
        self.weights = NeighbourWeights(filterbank, offsets, bins, channels, layers, hints)

    def forward(
        self, block: Block, gains: Tensor, hints: Tensor | None, gain_delay_frames: int
    ) -> Tensor:
        method, state = self.method, block.state
        spans = method.spans(block.samples, state, gain_delay_frames - _REACH_FRAMES)
        early = torch.view_as_real(method.spectra(spans))
        spectra = state.delayed("resynthesis.spectra", early, _REACH_FRAMES)
        if hints is not None:
            neighbours = self.weights.neighbours(early, state)
            weights = self.weights(neighbours, gains, hints, block)
            spectra = self.weights.corrected(spectra, neighbours, weights)
        filtered = torch.view_as_complex(spectra) * method.bin_gains(gains, self.filterbank)
        return overlap_add(method.frames(filtered), state)
