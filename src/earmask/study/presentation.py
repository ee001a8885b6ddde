"""Write stimuli as listeners will hear them: levelled, amplified, listed and ordered."""

import math
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import oaconvolve

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask._core.threads import map_on_cores
from earmask.audio import write_audio
from earmask.hearing.amplification import nal_r, nal_r_filter
from earmask.hearing.audiograms import Audiogram, Ears
from earmask.study.material import rms
from earmask.study.orders import AIDED, ANSWERS, UNAIDED, listener_order, set_aside, slug
from earmask.study.responses import Cell
from earmask.tables import find_tables, read_table, write_table

LEVEL_DBFS = -26
PEAK_DBFS = -1
# Those that are written filled in. Anything in another column is the experimenter's.
_ORDER_COLUMNS = {"listener", "block", "trial", "file", "spoken", "transcript", *Cell._fields}


class Stimulus(NamedTuple):
    """An item in one condition, at 16 kHz and any level; `details` go into the manifest."""

    item: str
    cell: Cell
    audio: np.ndarray
    details: Mapping[str, Any]


def write_stimuli(
    stimuli: Iterable[Stimulus],
    folder: str | Path,
    listeners: Mapping[str, Audiogram | Ears | None],
    *,
    seed: int = 0,
    each_once: bool = False,
    practice_items: int = 0,
    transcripts: Mapping[str, str] | None = None,
) -> list[dict[str, Any]]:
    """Write 24-bit audio, a calibration tone, the manifest (which is returned) and the orders.

    All stimuli have the tone's RMS before a listener's audiogram, if any, shapes them by NAL-R.
    That level is −26 dBFS, or as much lower as keeps every listener's every peak under −1 dBFS.
    Each listener hears the conditions in random blocks.

    Args:
        stimuli: Every item in every condition, as `healy_stimuli` makes them.
        folder: Earlier stimuli here are replaced, unless a listener has answered them.
        listeners: By name, an audiogram, `Ears` for a stereo file, or None for no amplification.
        seed: The seed of the orders.
        each_once: Counterbalance the items over the conditions, so that none is heard twice.
        practice_items: Keep this many items out of the orders, to practise with.
        transcripts: What is said in each item, for scoring typed answers.

    Example:
        >>> quiet = Stimulus("a", Cell(condition="quiet"), earmask.example_audio()[0], {})
        >>> write_stimuli([quiet], "stimuli", {"simulated": None})[0]["file"]
        'unaided/quiet/a.wav'
    """
    folder, texts = Path(folder), transcripts or {}
    earlier = _earlier_files(folder)
    aided = {name: hearing for name, hearing in listeners.items() if hearing}
    sets = {name: f"{AIDED}-{slug(name)}" if name in aided else UNAIDED for name in listeners}
    filters = {sets[name]: _filters(hearing) for name, hearing in listeners.items()}
    _refuse_clashes(slug(name) for name in listeners)

    def transcript(item: str) -> dict[str, str]:
        return {"transcript": texts.get(item, "")} if texts else {}

    def written(stimulus: Stimulus) -> list[dict[str, Any]]:
        item, cell, audio, details = stimulus
        rows = []
        for name, taps in filters.items():
            file, shaped = f"{name}/{_file(cell, item)}", _amplified(audio, taps)
            write_audio(folder / file, shaped, SAMPLE_RATE, "PCM_24")
            levels = {"rms_dbfs": _db(max(map(rms, shaped))), "peak_dbfs": _db(_peak(shaped))}
            row = {"file": file, "item": item, **_design(cell), **levels, "seed": seed}
            rows.append({**row, **details, **transcript(item)})
        return rows

    def order(listener: str, tested: list[tuple[str, Cell]]) -> list[dict[str, Any]]:
        # Each group is counterbalanced in itself.
        peers = [name for name in listeners if (name in aided) == (listener in aided)]
        blocks = listener_order(
            tested, listener, seed, peers.index(listener) if each_once else None
        )
        return [
            {
                "listener": listener,
                "group": AIDED if listener in aided else UNAIDED,
                "block": block,
                "trial": trial,
                "file": f"{sets[listener]}/{_file(cell, item)}",
                **_design(cell),
                "spoken": PurePosixPath(item).name,
                **transcript(item),
                "heard": "",
            }
            for block, (cell, items) in enumerate(blocks.items(), start=1)
            for trial, item in enumerate(items, start=1)
        ]

    # The level depends on the last stimulus too, so they wait on disk rather than in memory.
    with tempfile.TemporaryFile() as spool:
        entries, peak = [], math.sqrt(2)
        for item, cell, audio, details in stimuli:
            audio = audio / (rms(audio) or 1)
            peak = max(peak, *(_peak(_amplified(audio, taps)) for taps in filters.values()))
            np.save(spool, audio)
            entries.append((item, cell, details))
        _refuse_clashes(_file(cell, item) for item, cell, _ in entries)
        practice = set_aside([item for item, _, _ in entries], practice_items, seed)
        tested = [(item, cell) for item, cell, _ in entries if item not in practice]
        orders = {name: order(name, tested) for name in listeners}

        # One left behind would have another level than the new calibration tone.
        for path in earlier:
            path.unlink(missing_ok=True)
        emptied = {parent for path in earlier for parent in path.relative_to(folder).parents[:-1]}
        for parent in sorted(emptied, reverse=True):  # the deepest first
            with suppress(OSError):  # it holds other files too
                (folder / parent).rmdir()
        # Listed first, so that what an interruption leaves is removed in its turn.
        files = (f"{name}/{_file(cell, item)}" for item, cell, _ in entries for name in filters)
        write_table(folder / "manifest.csv", ({"file": file} for file in files))
        level = min(10 ** (LEVEL_DBFS / 20), 10 ** (PEAK_DBFS / 20) / peak)
        spool.seek(0)
        again = (Stimulus(item, cell, level * np.load(spool), rest) for item, cell, rest in entries)
        manifest = [row for rows in map_on_cores(written, again) for row in rows]

    tone = np.sin(2 * np.pi * 1000 / SAMPLE_RATE * np.arange(5 * SAMPLE_RATE))
    write_audio(folder / "calibration.wav", level * math.sqrt(2) * tone, SAMPLE_RATE, "PCM_24")
    for name, trials in orders.items():
        write_table(folder / "orders" / f"{slug(name)}.csv", trials)
    if aided:
        gains = [
            {"listener": name, "ear": ear}
            | {str(hz): round(db, 2) for hz, db in nal_r(audiogram).items()}
            for name, hearing in aided.items()
            for ear, audiogram in _by_ear(hearing).items()
            if audiogram
        ]
        write_table(folder / "gains.csv", gains)
    write_table(folder / "manifest.csv", manifest)
    return manifest


def _by_ear(hearing: Audiogram | Ears) -> dict[str, Audiogram | None]:
    return hearing._asdict() if isinstance(hearing, Ears) else {"both": hearing}


def _filters(hearing: Audiogram | Ears | None) -> list[np.ndarray]:
    """The taps of each channel of a listener's files."""
    if not hearing:
        return [np.ones(1)]
    return [nal_r_filter(ear) if ear else np.zeros(1) for ear in _by_ear(hearing).values()]


def _amplified(audio: np.ndarray, filters: list[np.ndarray]) -> np.ndarray:
    return np.stack([oaconvolve(audio, taps, "same") for taps in filters])


def _earlier_files(folder: Path) -> list[Path]:
    """What an earlier call wrote in `folder`. Refuses to go on if that now holds answers."""
    if answered := find_tables(folder / ANSWERS):
        raise EarmaskError(f"{answered[0]}: holds a listener's answers; write to another folder")
    orders = []
    for path in find_tables(folder / "orders"):
        table = read_table(path)
        answers = [i for i, name in enumerate(table.columns) if name not in _ORDER_COLUMNS]
        if any(row.get(column) for row in table for column in answers):
            raise EarmaskError(f"{path}: holds a listener's answers; write to another folder")
        if path.suffix == ".csv" and {*table.columns, "transcript"} == {*_ORDER_COLUMNS, "heard"}:
            orders.append(path)
    if not (folder / "manifest.csv").exists():
        return []
    listed = {row["file"] for row in read_table(folder / "manifest.csv", ["file"])}
    found = (path for name in (UNAIDED, f"{AIDED}-*") for path in folder.glob(f"{name}/**/*.wav"))
    audio = [path for path in found if path.relative_to(folder).as_posix() in listed]
    unstarted = [*folder.glob(f"{ANSWERS}/*.json"), *folder.glob(f"{ANSWERS}/practice/*.csv")]
    return [*audio, *orders, *unstarted, folder / "gains.csv", folder / "calibration.wav"]


def _design(cell: Cell) -> dict[str, Any]:
    return {"noise": cell.noise, "snr_db": cell.snr_db, "condition": cell.condition}


def _file(cell: Cell, item: str) -> str:
    return f"{slug(str(cell).replace(' dB', 'dB'))}/{item}.wav"


def _refuse_clashes(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise EarmaskError(f"two listeners, noises or items would share the name {name}")
        seen.add(name.casefold())


def _peak(audio: np.ndarray) -> float:
    return float(abs(audio).max())


def _db(amplitude: float) -> float | None:
    return round(20 * math.log10(amplitude), 2) if amplitude else None
