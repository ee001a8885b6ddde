"""Downsample a recording's cochleagrams and mask for a picture, in constant memory."""

import numpy as np
import soxr
import torch
from numpy.typing import NDArray

from earmask._core.grid import FRAME_RATE, HOP_SAMPLES, SAMPLE_RATE
from earmask.auditory import PAPER_FILTERBANK, Filterbank, band_energies
from earmask.files.blocks import EnhancedBlock

Array = NDArray[np.float32]

_MOST_COLUMNS = 2000
# Longer than a filter's impulse response and a frame, so that blocks join without a seam.
_HISTORY_FRAMES = 18


class Columns:
    """Means of equal runs of (frames, bands) units. The runs double whenever there are too many."""

    def __init__(self, bands: int) -> None:
        self._run_frames = 1
        self._frames = 0
        self._sums = np.zeros((_MOST_COLUMNS, bands))

    @property
    def rate_hz(self) -> float:
        return FRAME_RATE / self._run_frames

    def add(self, units: Array) -> None:
        end = self._frames + len(units)
        while end > _MOST_COLUMNS * self._run_frames:
            pairs = self._sums.reshape(_MOST_COLUMNS // 2, 2, -1).sum(axis=1)
            self._sums = np.concatenate([pairs, np.zeros_like(pairs)])
            self._run_frames *= 2
        np.add.at(self._sums, np.arange(self._frames, end) // self._run_frames, units)
        self._frames = end

    def means(self) -> NDArray[np.float64]:
        counts = np.minimum(np.arange(self._frames, 0, -self._run_frames), self._run_frames)
        return self._sums[: len(counts)] / counts[:, None]


class CochleagramColumns(Columns):
    """Columns of the cochleagram of one channel that arrives in blocks, at any rate."""

    def __init__(self, sample_rate: int, filterbank: Filterbank = PAPER_FILTERBANK) -> None:
        super().__init__(filterbank.bands)
        self._filterbank = filterbank
        self._resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, 1)
        self._history = np.zeros(_HISTORY_FRAMES * HOP_SAMPLES, np.float32)

    def listen(self, samples: Array, last: bool) -> None:
        samples = self._resampler.resample_chunk(np.ascontiguousarray(samples), last)
        samples = np.concatenate([self._history, samples])
        energy = band_energies(torch.from_numpy(samples), self._filterbank)[_HISTORY_FRAMES:]
        self._history = samples[len(energy) * HOP_SAMPLES :]
        self.add(energy.numpy())


class Overview:
    """The noisy cochleagram, the mask and the enhanced cochleagram of the first channel."""

    def __init__(self, sample_rate: int, filterbank: Filterbank) -> None:
        self.filterbank = filterbank
        self.noisy = CochleagramColumns(sample_rate, filterbank)
        self.mask = Columns(filterbank.bands)
        self.enhanced = CochleagramColumns(sample_rate, filterbank)

    def add(self, part: EnhancedBlock) -> None:
        self.noisy.listen(part.noisy[0], part.last)
        self.mask.add(part.mask[0])
        self.enhanced.listen(part.enhanced[0], part.last)
