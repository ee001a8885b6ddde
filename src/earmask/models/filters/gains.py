"""The paper's output: each band is scaled by its gain."""

from torch import Tensor, nn

from earmask.auditory import Filterbank, Resynthesis
from earmask.auditory.gammatone import RESPONSE_SAMPLES
from earmask.models.block import Block


class GainFilter(nn.Module):
    """One zero-phase filter a frame. It learns nothing, and its options are `Resynthesis`'s."""

    hints = 0
    delay_frames = 1

    def __init__(
        self,
        filterbank: Filterbank,
        span_samples: int = RESPONSE_SAMPLES,
        tapered: bool = False,
        sharpness: float = 1.0,
    ) -> None:
        super().__init__()
        self.filterbank, self.method = filterbank, Resynthesis(span_samples, tapered, sharpness)
        self.lookahead_frames = self.method.lookahead_frames

    def forward(self, block: Block, gains: Tensor, hints: None, gain_delay_frames: int) -> Tensor:
        return self.method.apply(
            block.samples, gains, self.filterbank, block.state, gain_delay_frames
        )
