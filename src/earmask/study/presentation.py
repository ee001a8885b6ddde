"""Write stimuli as listeners will hear them: levelled, amplified, listed and ordered."""

import math
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import oaconvolve

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask._core.threads import map_on_cores
from earmask.audio import write_audio
from earmask.hearing.amplification import nal_r, nal_r_filter
from earmask.study.material import rms, seeded
from earmask.study.responses import Cell
from earmask.tables import read_table, write_table

LEVEL_DBFS = -26
PEAK_DBFS = -1
UNAIDED, AIDED = "unaided", "nal-r"
# Those that are written filled in. Anything in another column is the experimenter's.
_ORDER_COLUMNS = {"listener", "block", "trial", "file", "spoken", *Cell._fields}

Audiogram = Mapping[float, float]


class Stimulus(NamedTuple):
    """An item in one condition, at 16 kHz and any level; `details` go into the manifest."""

    item: str
    cell: Cell
    audio: np.ndarray
    details: Mapping[str, Any]


def write_stimuli(
    stimuli: Iterable[Stimulus],
    folder: str | Path,
    listeners: Mapping[str, Audiogram | None],
    *,
    seed: int = 0,
    each_once: bool = False,
) -> list[dict[str, Any]]:
    """Write 24-bit audio, a calibration tone, the manifest (which is returned) and the orders.

    All stimuli have the tone's RMS before a listener's audiogram, if any, shapes them by NAL-R.
    That level is −26 dBFS, or as much lower as keeps every listener's every peak under −1 dBFS.
    Each listener hears the conditions in random blocks. With `each_once` the items are dealt out
    among the blocks, for sentences that must not be heard twice.

    Earlier stimuli in `folder` are replaced, unless one of their orders has been filled in.
    """
    folder = Path(folder)
    earlier = _earlier_files(folder)
    aided = {name: audiogram for name, audiogram in listeners.items() if audiogram}
    sets = {name: f"{AIDED}-{_slug(name)}" if name in aided else UNAIDED for name in listeners}
    filters = {sets[n]: nal_r_filter(aided[n]) if n in aided else np.ones(1) for n in listeners}
    _refuse_clashes(_slug(name) for name in listeners)

    def written(stimulus: Stimulus) -> list[dict[str, Any]]:
        item, cell, audio, details = stimulus
        rows = []
        for name, taps in filters.items():
            file, shaped = f"{name}/{_file(cell, item)}", oaconvolve(audio, taps, "same")
            write_audio(folder / file, shaped, SAMPLE_RATE, "PCM_24")
            levels = {"rms_dbfs": _db(rms(shaped)), "peak_dbfs": _db(abs(shaped).max())}
            rows.append(
                {"file": file, "item": item, **_design(cell), **levels, "seed": seed, **details}
            )
        return rows

    # The level depends on the last stimulus too, so they wait on disk rather than in memory.
    with tempfile.TemporaryFile() as spool:
        entries, peak = [], math.sqrt(2)
        for item, cell, audio, details in stimuli:
            audio = audio / (rms(audio) or 1)
            peak = max(peak, *(abs(oaconvolve(audio, t, "same")).max() for t in filters.values()))
            np.save(spool, audio)
            entries.append((item, cell, details))
        _refuse_clashes(_file(cell, item) for item, cell, _ in entries)
        orders = {n: list(_order(n, sets[n], entries, seed, each_once)) for n in listeners}

        # One left behind would have another level than the new calibration tone.
        for path in earlier:
            path.unlink(missing_ok=True)
        # Listed first, so that what an interruption leaves is removed in its turn.
        files = (f"{name}/{_file(cell, item)}" for item, cell, _ in entries for name in filters)
        write_table(folder / "manifest.csv", ({"file": file} for file in files))
        level = min(10 ** (LEVEL_DBFS / 20), 10 ** (PEAK_DBFS / 20) / peak)
        spool.seek(0)
        again = (Stimulus(item, cell, level * np.load(spool), rest) for item, cell, rest in entries)
        manifest = [row for rows in map_on_cores(written, again) for row in rows]

    tone = np.sin(2 * np.pi * 1000 / SAMPLE_RATE * np.arange(5 * SAMPLE_RATE))
    write_audio(folder / "calibration.wav", level * math.sqrt(2) * tone, SAMPLE_RATE, "PCM_24")
    for name, order in orders.items():
        write_table(folder / "orders" / f"{_slug(name)}.csv", order)
    if aided:
        gains = [
            {"listener": name, **{str(hz): round(db, 2) for hz, db in nal_r(audiogram).items()}}
            for name, audiogram in aided.items()
        ]
        write_table(folder / "gains.csv", gains)
    write_table(folder / "manifest.csv", manifest)
    return manifest


def _earlier_files(folder: Path) -> list[Path]:
    """What an earlier call wrote in `folder`. Refuses to go on if that now holds answers."""
    orders = []
    for path in sorted(folder.glob("orders/*.csv")):
        table = read_table(path)
        answers = [i for i, name in enumerate(table.columns) if name not in _ORDER_COLUMNS]
        if any(row.get(column) for row in table for column in answers):
            raise EarmaskError(f"{path}: holds a listener's answers; write to another folder")
        if set(table.columns) == {*_ORDER_COLUMNS, "heard"}:
            orders.append(path)
    if not (folder / "manifest.csv").exists():
        return []
    listed = {row["file"] for row in read_table(folder / "manifest.csv", ["file"])}
    found = (path for name in (UNAIDED, f"{AIDED}-*") for path in folder.glob(f"{name}/**/*.wav"))
    audio = [path for path in found if path.relative_to(folder).as_posix() in listed]
    return [*audio, *orders, folder / "gains.csv", folder / "calibration.wav"]


def _order(
    listener: str,
    audio_set: str,
    entries: Sequence[tuple[str, Cell, object]],
    seed: int,
    each_once: bool,
) -> Iterator[dict[str, Any]]:
    blocks = defaultdict(list)
    for item, cell, _ in entries:
        blocks[cell].append(item)
    cells, rng = list(blocks), seeded(seed, listener)
    deck = rng.permutation(blocks[cells[0]]).tolist()
    hand = len(deck) // len(cells)
    if each_once and not hand:
        raise EarmaskError(f"{len(deck)} items cannot be dealt out among {len(cells)} conditions")
    for block, index in enumerate(rng.permutation(len(cells))):
        cell = cells[index]
        items = deck[block * hand :][:hand] if each_once else rng.permutation(blocks[cell]).tolist()
        for trial, item in enumerate(items, start=1):
            yield {
                "listener": listener,
                "group": UNAIDED if audio_set == UNAIDED else AIDED,
                "block": block + 1,
                "trial": trial,
                "file": f"{audio_set}/{_file(cell, item)}",
                **_design(cell),
                "spoken": PurePosixPath(item).name,
                "heard": "",
            }


def _design(cell: Cell) -> dict[str, Any]:
    return {"noise": cell.noise, "snr_db": cell.snr_db, "condition": cell.condition}


def _file(cell: Cell, item: str) -> str:
    return f"{_slug(str(cell).replace(' dB', 'dB'))}/{item}.wav"


def _slug(name: str) -> str:
    """A name that is safe as one part of a path."""
    return re.sub(r"[^\w.-]+|^\.", "_", name)[:60] or "_"


def _refuse_clashes(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise EarmaskError(f"two listeners, noises or items would share the name {name}")
        seen.add(name.casefold())


def _db(amplitude: float) -> float | None:
    return round(20 * math.log10(amplitude), 2) if amplitude else None
