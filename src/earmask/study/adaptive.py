"""A one-down, one-up track to the speech reception threshold (SRT): the SNR for 50 % correct."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean

FIRST_STEP_DB = 4
FEWEST_SNRS = 5


class Track:
    """A staircase over the SNRs at which stimuli were made, which starts at the highest.

    It moves by about 4 dB until it first turns, and then to the neighbouring SNR.

    Example:
        >>> track = Track(range(-12, 1, 2))
        >>> for proportion_correct in (1, 1, 0):
        ...     track.step(proportion_correct)
        >>> track.snr_db
        -6
    """

    def __init__(self, snrs_db: Iterable[float]) -> None:
        self._ladder_db = sorted(set(snrs_db))
        self.snr_db = self._ladder_db[-1]
        self._descending = True

    def step(self, proportion_correct: float) -> None:
        """Go down if more than half was right, and up if less was."""
        if proportion_correct > 0.5:
            lower = [snr for snr in self._ladder_db if snr < self.snr_db] or [self.snr_db]
            aim_db = self.snr_db - FIRST_STEP_DB * self._descending
            self.snr_db = min(lower, key=lambda snr: abs(snr - aim_db))
        elif proportion_correct < 0.5:
            # A slip on the first trial is no turn, as the track cannot rise from there.
            self._descending &= self.snr_db == self._ladder_db[-1]
            higher = (snr for snr in self._ladder_db if snr > self.snr_db)
            self.snr_db = min(higher, default=self.snr_db)


def reception_threshold_db(snrs_db: Sequence[float]) -> float:
    """The mean SNR of a track from its second reversal on, or NaN if it has fewer than four.

    Example:
        >>> reception_threshold_db([0, -4, -8, -6, -8, -6, -8])
        -7.0
    """
    moves = [(trial, b > a) for trial, (a, b) in enumerate(pairwise(snrs_db)) if a != b]
    reversals = [trial for (_, rose), (trial, rises) in pairwise(moves) if rose != rises]
    return fmean(snrs_db[reversals[1] :]) if len(reversals) >= 4 else math.nan
