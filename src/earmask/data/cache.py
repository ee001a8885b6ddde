"""Recordings decoded once to 16 kHz mono, in a file that is mapped rather than loaded.

Each source has a folder with an index and a store of 16-bit samples. A store is only ever appended
to or deleted, so a running job, which has it mapped, is not disturbed when the corpus changes.
"""

import hashlib
import json
import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from earmask._core.atomic import write_json
from earmask._core.devices import usable_cores
from earmask._core.errors import EarmaskError
from earmask._core.grid import FRAME_SAMPLES
from earmask._core.progress import Progress
from earmask.audio import read_mono
from earmask.data.sources import Recording

FULL_SCALE = 32767
_SILENT_RMS = 1e-6
_FILES_AT_ONCE = 16
_INDEX, _LOCK = "clips.json", "lock"


@cache
def _mapped(store: Path, size: int) -> np.ndarray:
    return np.asarray(np.memmap(store, np.int16, "r", shape=(size,)))


@dataclass(frozen=True, slots=True)
class Clip:
    """A stretch of the cache. `rms` is that of the whole recording."""

    recording: Recording
    store: tuple[Path, int]  # the file, and its length in samples
    offset: int
    samples: int
    scale: float
    rms: float
    first: int = 0  # where in the recording the stretch begins

    def __len__(self) -> int:
        return self.samples

    def __getitem__(self, stretch: slice) -> np.ndarray:
        return self.read(stretch.start, stretch.stop - stretch.start)

    def read(self, start: int, count: int) -> np.ndarray:
        """Up to `count` float32 samples from `start`, scaled as if the recording's RMS were 1."""
        stretch = _mapped(*self.store)[self.offset + self.first :][: self.samples]
        return stretch[start : start + count] * np.float32(self.scale / self.rms)


def load_clips(
    recordings: list[Recording], source: str, cache_dir: Path
) -> tuple[list[Clip], list[str]]:
    """Decode what is new or changed. Returns the usable clips, and why each other file is not."""
    folder = cache_dir / hashlib.sha256(os.fsencode(source)).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    stamps = [_stamp(recording) for recording in recordings]
    with FileLock(folder / _LOCK):
        store, index = _usable_store(folder, stamps)
        new = {s: one for s, one in zip(stamps, recordings, strict=True) if s not in index}
        try:
            faults = _append(new, store, index)
        finally:  # an interrupted job keeps what it has decoded
            if new:
                write_json(folder / _INDEX, {"store": store.name, "clips": index})
        os.utime(store)  # its time says when it was last used
        place = store, store.stat().st_size // 2
        if place[1]:
            _mapped(*place)
    pairs = zip(recordings, stamps, strict=True)
    return [Clip(one, place, *index[stamp][:4]) for one, stamp in pairs if stamp in index], faults


def trim_cache(cache_dir: Path, most_bytes: float, in_use: Collection[Path]) -> None:
    """Delete the stores that were used longest ago, until the cache is no larger than that."""
    stores = sorted((path.stat().st_mtime, path) for path in cache_dir.glob("*/*.int16"))
    excess = sum(path.stat().st_size for _, path in stores) - most_bytes
    for _, path in stores:
        if excess > 0 and path not in in_use:
            # Another job may be decoding there or, on Windows, have the store open.
            with suppress(OSError), FileLock(path.with_name(_LOCK), timeout=0):
                size = path.stat().st_size
                path.unlink()
                excess -= size


def _stamp(recording: Recording) -> str:
    """Text that changes when the recording's files do."""
    parts = []
    for path in filter(None, (recording.path, recording.minus)):
        status = path.stat() if path.exists() else None
        parts.append(
            f"{path}|{status and (status.st_size, status.st_mtime_ns, status.st_ctime_ns)}"
        )
    return "|".join(parts)


def _usable_store(folder: Path, stamps: list[str]) -> tuple[Path, dict[str, Any]]:
    """The store and its index: stamp -> [offset, samples, scale, rms, place of the peak].

    A store that is damaged, or mostly holds files that have since changed, is begun anew.
    """
    with suppress(AttributeError, IndexError, KeyError, OSError, TypeError, ValueError):
        contents = json.loads((folder / _INDEX).read_bytes())
        store, known = folder / Path(contents["store"]).name, contents["clips"]
        index = {stamp: known[stamp] for stamp in stamps if stamp in known}
        samples = np.memmap(store, np.int16, "r")
        offsets, lengths, scales, rms, peaks = np.array(list(index.values()), float).T
        is_intact = (
            (offsets + lengths <= len(samples)).all()
            and (scales * rms > 0).all()
            # Each recording was scaled so that its peak is full scale.
            and (np.abs(samples[(offsets + peaks).astype(int)]) == FULL_SCALE).all()
        )
        if is_intact and lengths.sum() >= len(samples) / 2:
            return store, index
    for path in folder.glob("*.int16"):
        with suppress(OSError):
            path.unlink()
    return folder / f"{os.urandom(6).hex()}.int16", {}


def _append(recordings: dict[str, Recording], store: Path, index: dict[str, Any]) -> list[str]:
    faults, stamps = [], list(recordings)
    with (
        store.open("ab") as file,
        ThreadPoolExecutor(usable_cores()) as pool,
        Progress("decoding", len(stamps)) as progress,
    ):
        for first in range(0, len(stamps), _FILES_AT_ONCE):
            batch = stamps[first : first + _FILES_AT_ONCE]
            for stamp, job in [(s, pool.submit(_decode, recordings[s])) for s in batch]:
                try:
                    samples, scale, rms = job.result()
                except EarmaskError as error:
                    faults.append(str(error))
                else:
                    file.write(samples.data)
                    index[stamp] = [
                        file.tell() // 2 - len(samples),
                        len(samples),
                        scale,
                        rms,
                        int(np.abs(samples).argmax()),
                    ]
                progress.update()
    return faults


def _decode(recording: Recording) -> tuple[np.ndarray, float, float]:
    audio = read_mono(recording.path)
    if recording.minus:
        clean = read_mono(recording.minus)
        if abs(len(clean) - len(audio)) > 1:  # resampling may round differently
            raise EarmaskError(f"{recording.path}: is not as long as {recording.minus}")
        audio = np.resize(audio, len(clean)) - clean
    if len(audio) < FRAME_SAMPLES:
        raise EarmaskError(f"{recording.path}: is shorter than 20 ms")
    rms = float(audio.std(dtype=np.float64))
    if not np.isfinite(rms):
        raise EarmaskError(f"{recording.path}: holds NaN or infinite samples")
    if rms < _SILENT_RMS:
        cause = f"is the same as {recording.minus}" if recording.minus else "is silent"
        raise EarmaskError(f"{recording.path}: {cause}")
    scale = float(np.abs(audio).max()) / FULL_SCALE
    return np.round(audio / scale).astype(np.int16), scale, rms
