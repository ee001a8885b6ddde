"""Output filters, which turn a block and its gains into sound.

A filter is called as `filter(block, gains, hints, gain_delay_frames)`, and has these attributes:

- `hints`: how many values for each band it wants from the network, besides the mask.
- `lookahead_frames`: the least that the gains must run behind the block.
- `delay_frames`: how far its output runs behind the gains.
"""

from earmask.models.filters.gains import GainFilter
from earmask.models.filters.low_delay import LowDelayFilter
from earmask.models.filters.phase_aware import PhaseAwareFilter

__all__ = ["GainFilter", "LowDelayFilter", "PhaseAwareFilter"]
