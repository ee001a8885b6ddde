"""A peak limiter, which turns down only the moments that would pass full scale."""

import numpy as np

from earmask._core.grid import FRAME_RATE
from earmask.audio.formats import Audio

_HEADROOM_DB = 0.1
_ATTACK_DB_A_SECOND = 3000
_RELEASE_DB_A_SECOND = 120


class Limiter:
    """A peak limiter that adds no delay, and gives all channels the same gain.

    It looks ahead only to the end of each 10 ms hop, which a model delivers whole. So the result
    does not depend on the size of the blocks, as long as they end `lag_samples` before a hop does.
    """

    def __init__(self, rate: int, ceiling: float, lag_samples: int = 0) -> None:
        self._rate, self._ceiling, self._position = rate, ceiling, lag_samples
        self._reduction_db = 0.0

    def __call__(self, block: Audio) -> Audio:
        """Limit the next (channels, samples) of a signal."""
        first, count = self._position, block.shape[1]
        self._position += count
        if not count or (
            max(block.max(), -block.min()) <= self._ceiling and not self._reduction_db
        ):
            return block
        peaks = np.abs(block).max(0)
        hop = ((first + np.arange(1, count + 1)) * FRAME_RATE - 1) // self._rate
        hop -= hop[0]
        # A hop's overs all get the same reduction, so that no crest is flattened.
        hop_peaks = np.maximum.reduceat(peaks, np.flatnonzero(np.diff(hop, prepend=-1)))
        over_db = 20 * np.log10(np.maximum(hop_peaks / self._ceiling, 1)) + _HEADROOM_DB
        needed_db = np.where(peaks > self._ceiling, over_db[hop], 0)

        time_s = np.arange(1, count + 1) / self._rate
        slope = _ATTACK_DB_A_SECOND * time_s + 1000 * hop  # no attack reaches into an earlier hop
        needed_db = np.maximum.accumulate((needed_db - slope)[::-1])[::-1] + slope
        slope = _RELEASE_DB_A_SECOND * time_s
        reduction_db = (
            np.maximum.accumulate(np.maximum(needed_db + slope, self._reduction_db)) - slope
        )
        reduction_db[reduction_db < 1e-6] = 0
        self._reduction_db = float(reduction_db[-1])
        return block * (10 ** (-reduction_db / 20)).astype(np.float32)
