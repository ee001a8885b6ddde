"""Read listeners' audiograms from a table."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from earmask._core.errors import EarmaskError
from earmask.hearing.amplification import THRESHOLD_RANGE_DB, nal_r
from earmask.tables import (
    LISTENER_ALIASES,
    NOTES,
    Row,
    Table,
    column_name,
    first_few,
    read_table,
    warn,
)

# The usual limit of an audiometer, which stands for a threshold that lies beyond it.
NO_RESPONSE_DB_HL = 120.0

_ALIASES = {
    **LISTENER_ALIASES,
    **dict.fromkeys(["frequency_hz", "frequency_khz", "freq", "freq_hz", "hz"], "frequency"),
    **dict.fromkeys(["threshold_db", "threshold_db_hl", "db_hl", "hl", "db"], "threshold"),
}
_FREQUENCY = re.compile(r"(?:f|hl)?(\d+(?:[.,]\d+)?(?:e\+\d\d?)?)(k?)(?:hz)?(?:\(.*\))?")
_SUMMARIES = ("mean", "average", "median"), ("sd", "s_d", "std", "stdev", "se", "sem", "iqr")
_RANGE_HZ = (100, 20_000)
_NO_RESPONSE = ("nr", "n_r", "no_response")
_SIDES = {
    **dict.fromkeys(["left", "l", "le", "left_ear", "as"], "left"),
    **dict.fromkeys(["right", "r", "re", "right_ear", "ad"], "right"),
}
_EAR_IN_HEADING = re.compile(r"^(left|right|le|re|l|r)(?![a-z])|(?<![a-z])(left|right|l|r)$", re.I)

Audiogram = Mapping[float, float]


class Ears(NamedTuple):
    """One listener's two audiograms, each in dB HL by frequency in hertz.

    Attributes:
        left: The left ear's audiogram. If it is None, that ear is not tested and hears nothing.
        right: The same for the right ear.

    Example:
        >>> Ears(left={250: 20, 8000: 60}).right is None
        True
    """

    left: Audiogram | None = None
    right: Audiogram | None = None


def read_audiograms(path: str | Path) -> dict[str, dict[float, float]]:
    """Read audiograms from a workbook or a CSV file.

    Blank cells count as untested, and NR (no response) counts as 120 dB HL. Each ear becomes an
    audiogram of its own, with a name like `A-left`. `read_listeners` keeps the ears together.

    Args:
        path: A table in one of three layouts: a row for each listener (with the columns `listener`,
            `250`, `500` and so on), a row for each threshold (`listener`, `frequency` and
            `threshold`), or a column for each listener beside `frequency`. Ears are named in an
            `ear` column, or in headings such as `R 500`.

    Returns:
        Thresholds in dB HL, by listener and then by frequency in hertz.

    Example:
        >>> _ = Path("audiograms.csv").write_text("listener,250,8000\\nA,20,60")
        >>> read_audiograms("audiograms.csv")
        {'A': {250.0: 20.0, 8000.0: 60.0}}
    """
    return {_name(path, *key): audiogram for key, audiogram in _read_ears(path).items()}


def read_listeners(path: str | Path) -> dict[str, Audiogram | Ears]:
    """Read audiograms, and keep each listener's two ears together.

    Args:
        path: A table that `read_audiograms` reads.

    Returns:
        Each listener's `Ears` or, if the table names no ears, their one audiogram.

    Example:
        >>> _ = Path("audiograms.csv").write_text("listener,ear,250,8000\\nA,left,20,60")
        >>> read_listeners("audiograms.csv")
        {'A': Ears(left={250.0: 20.0, 8000.0: 60.0}, right=None)}
    """
    sides: dict[str, dict[str, Audiogram]] = {}
    for (listener, ear), audiogram in _read_ears(path).items():
        name = _name(path, listener)
        side = "both" if column_name(ear) in ("", "both") else _SIDES.get(column_name(ear))
        if side is None:
            raise EarmaskError(f"{path}, listener {name}: {ear!r} is not left, right or both")
        known = sides.setdefault(name, {})
        if side in known or (known and "both" in (side, *known)):
            raise EarmaskError(f"{path}, listener {name}: one ear has two audiograms")
        known[side] = audiogram
    return {name: ears.get("both") or Ears(**ears) for name, ears in sides.items()}


def _name(path: str | Path, *parts: str) -> str:
    return "-".join(filter(None, parts)) or Path(path).stem


def _read_ears(path: str | Path) -> dict[tuple[str, str], dict[float, float]]:
    """The audiograms by listener and ear, either of which is empty if the table does not say."""
    table = read_table(path, aliases=_ALIASES)
    audiograms: dict[tuple[str, str], dict[float, float]] = {}
    unheard = []
    for listener, ear, hz, row, column in _cells(table):
        audiogram, name = audiograms.setdefault((listener, ear), {}), _name(path, listener, ear)
        if not row.get(column):
            continue
        if hz in audiogram:
            advice = "" if ear else "; name the ears in a column `ear`, or as in R 250 and L 250"
            raise row.error(column, f"{name} already has a threshold at {hz:g} Hz{advice}")
        if column_name(row[column]) in _NO_RESPONSE:
            audiogram[hz] = NO_RESPONSE_DB_HL
            unheard.append(f"{name} at {hz:g} Hz")
        else:
            audiogram[hz] = _threshold_db_hl(row, column)
    # A sheet's summary rows. Alone, "SD" may be initials, and "Mean" an audiogram to simulate.
    means, spreads = ([k for k in audiograms if column_name(k[0]) in names] for names in _SUMMARIES)
    for key in means + spreads if means and spreads else ():
        del audiograms[key]
    if not audiograms:
        raise EarmaskError(f"{path}: found neither a frequency column nor columns such as 250, 500")
    for key, audiogram in audiograms.items():
        try:
            nal_r(audiogram)
        except EarmaskError as error:
            raise EarmaskError(f"{path}, listener {_name(path, *key)}: {error}") from None
    if unheard:
        places = ", ".join(first_few(unheard, 10))
        warn(f"{path}: no response counts as {NO_RESPONSE_DB_HL:g} dB HL for {places}")
    table.name_unused()
    return audiograms


def _threshold_db_hl(row: Row, column: int) -> float:
    low, high = THRESHOLD_RANGE_DB
    threshold = row.number(column, "dB HL" if "hl" in row[column].lower() else "dB")
    if not low <= threshold <= high:
        raise row.error(column, f"{row[column]} is outside {low} to {high} dB HL")
    return threshold


def _cells(table: Table) -> Iterator[tuple[str, str, float, Row, int]]:
    """The listener, the ear, the frequency and the place of every threshold."""
    ears, rests = zip(*map(_split_ear, table.headings), strict=True)
    heading_hz = list(map(_hertz, rests))
    for number, (heading, hz) in enumerate(zip(table.headings, heading_hz, strict=True), start=1):
        # Skipping a frequency would have it interpolated in silence.
        if heading[:1].isdigit() and not hz and "frequency" not in table.columns:
            raise EarmaskError(f"{table.path}, column {number}: {heading!r} is not a frequency")
    unlabelled = not {"listener", "frequency"} & set(table.columns)
    for row in table:
        listener, ear = (row[name] if name in table.columns else "" for name in ("listener", "ear"))
        if unlabelled and not heading_hz[0] and table.columns[0] != "ear":
            listener = row[0]
        if "frequency" not in table.columns:
            for i, hz in enumerate(heading_hz):
                if hz:
                    yield listener, ears[i] or ear, hz, row, i
        elif not (hz := _hertz(row["frequency"])):
            raise row.error("frequency", f"{row['frequency']!r} is not an audiometric frequency")
        elif (column := table.index("threshold")) is not None:
            yield listener, ear, hz, row, column
        else:
            for i, (name, heading) in enumerate(zip(table.columns, table.headings, strict=True)):
                if name in ("left", "right", "left_ear", "right_ear", "l", "r"):
                    yield listener, heading, hz, row, i
                elif name not in ("", "frequency", "listener", "ear", *NOTES):
                    yield "-".join(filter(None, (listener, heading))), ear, hz, row, i


def _split_ear(heading: str) -> tuple[str, str]:
    """The ear that a heading such as `R 500` names, if any, and the rest of the heading."""
    match = _EAR_IN_HEADING.search(heading)
    return (match[0], _EAR_IN_HEADING.sub("", heading).strip(" -")) if match else ("", heading)


def _hertz(text: str) -> float | None:
    """Read 250, 250 Hz, 1k, 0,5 kHz or 0.5. In this range a small number can only be kilohertz."""
    if not (match := _FREQUENCY.fullmatch(re.sub(r"[\s_]", "", text.casefold()))):
        return None
    hz = float(match[1].replace(",", "."))
    if match[2] or hz <= _RANGE_HZ[1] / 1000:
        hz *= 1000
    return hz if _RANGE_HZ[0] <= hz <= _RANGE_HZ[1] else None
