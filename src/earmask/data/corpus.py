"""Draw speech or noise from a corpus, and split a corpus for training and validation."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask.data.cache import Clip
from earmask.data.noises import laid_end_to_end, looped

_PAUSE_S = 0.35  # mean length of the silence put between utterances
_FROM_THE_START = 0.3  # share of draws that begin where an utterance does
_QUIET_RMS = 0.05  # of the recording's: a stretch below this is drawn again
_ATTEMPTS = 100


def split(clips: Sequence[Clip], share: float, by_group: bool) -> tuple[list[Clip], list[Clip]]:
    """Hold out about `share` of the audio: as groups, or else files, or else the only file's end.

    The choice depends on the names, not on the job's seed, so that jobs can be compared.
    """
    if len(clips) == 1:
        (clip,) = clips
        sounding = np.flatnonzero(np.abs(clip.read(0, clip.samples)) > _QUIET_RMS)
        kept = max(1, int(sounding[round((1 - share) * (len(sounding) - 1))]))
        return [replace(clip, samples=kept)], [
            replace(clip, first=kept, samples=clip.samples - kept)
        ]
    by_group = by_group and len({clip.recording.group for clip in clips}) > 1
    root = os.path.commonpath([clip.recording.path for clip in clips])
    keys = [(by_group and c.recording.group) or str(c.recording.path)[len(root) :] for c in clips]
    sizes: Counter[str] = Counter()
    for key, clip in zip(keys, clips, strict=True):
        sizes[key] += clip.samples
    wanted, held, held_samples = share * sizes.total(), set(), 0
    for key in sorted(sizes, key=lambda key: hashlib.sha256(os.fsencode(key)).digest()):
        if abs(held_samples + sizes[key] - wanted) < wanted - held_samples:
            held.add(key)
            held_samples += sizes[key]
    held = held or {min(sizes, key=sizes.__getitem__)}
    return (
        [clip for clip, key in zip(clips, keys, strict=True) if key not in held],
        [clip for clip, key in zip(clips, keys, strict=True) if key in held],
    )


class Corpus:
    """Draws a group in proportion to weight · duration^`balance`, then a clip by its duration.

    A `balance` of 1 treats every second alike, and 0 every talker or class.
    """

    def __init__(
        self, clips: Sequence[Clip], balance: float = 1, weights: Mapping[str, float] | None = None
    ) -> None:
        self.clips = clips
        groups = defaultdict(list)
        for clip in clips:
            groups[clip.recording.group.casefold()].append(clip)
        self._groups = list(groups.values())
        self._clip_ends = [np.cumsum([clip.samples for clip in group]) for group in self._groups]
        factors = {str(name).casefold(): weight for name, weight in (weights or {}).items()}
        sizes = np.array([ends[-1] for ends in self._clip_ends], float)
        self._group_ends = np.cumsum(sizes**balance * [factors.get(name, 1) for name in groups])
        if not self._group_ends[-1] > 0:
            raise EarmaskError("every talker or noise class has a weight of 0")

    def clip(self, rng: np.random.Generator) -> Clip:
        return self._clip_of(pick(self._group_ends, rng), rng)

    def _clip_of(self, group: int, rng: np.random.Generator) -> Clip:
        return self._groups[group][pick(self._clip_ends[group], rng)]

    def speech(self, samples: int, rng: np.random.Generator, pauses: bool = True) -> np.ndarray:
        """One talker for `samples`: utterances one after another, with pauses between them."""
        for _ in range(_ATTEMPTS):
            group = pick(self._group_ends, rng)
            stream = laid_end_to_end(self._talk(group, samples, rng, pauses), samples)
            if is_audible(stream):
                return stream
        path = self._groups[group][0].recording.path
        raise EarmaskError(f"{path}: this and the other speech is nearly all silence")

    def _talk(
        self, group: int, samples: int, rng: np.random.Generator, pauses: bool
    ) -> Iterator[np.ndarray]:
        clip = self._clip_of(group, rng)
        if not (pauses and rng.random() < _FROM_THE_START):
            start = int(rng.integers(max(clip.samples - samples, clip.samples // 2) + 1))
            yield clip.read(start, samples)
            clip = self._clip_of(group, rng)
        while True:
            yield np.zeros(round(pauses * rng.exponential(_PAUSE_S) * SAMPLE_RATE), np.float32)
            yield clip.read(0, samples)
            clip = self._clip_of(group, rng)

    def noise(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """One recording for `samples`, looped, from anywhere in it."""
        for _ in range(_ATTEMPTS):
            clip = self.clip(rng)
            stretch = looped(clip, int(rng.integers(clip.samples)), samples)
            if is_audible(stretch):
                return stretch
        raise EarmaskError(f"{clip.recording.path}: this and the other noise is nearly all silence")


def is_audible(stretch: np.ndarray) -> bool:
    return bool(np.einsum("i,i", stretch, stretch) > _QUIET_RMS**2 * len(stretch))


def pick(cumulative_weights: np.ndarray, rng: np.random.Generator) -> int:
    return int(cumulative_weights.searchsorted(rng.random() * cumulative_weights[-1], "right"))
