"""Read listeners' audiograms from a table."""

import re
from collections.abc import Iterator
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.hearing.amplification import THRESHOLD_RANGE_DB, nal_r
from earmask.tables import LISTENER_ALIASES, NOTES, Row, Table, column_name, read_table

_ALIASES = {
    **LISTENER_ALIASES,
    **dict.fromkeys(["frequency_hz", "frequency_khz", "freq", "freq_hz", "hz"], "frequency"),
    **dict.fromkeys(["threshold_db", "threshold_db_hl", "db_hl", "hl", "db"], "threshold"),
}
_FREQUENCY = re.compile(r"(?:f|hl)?(\d+(?:[.,]\d+)?(?:e\+\d\d?)?)(k?)(?:hz)?(?:\(.*\))?")
_SUMMARIES = ("mean", "average", "median"), ("sd", "s_d", "std", "stdev", "se", "sem", "iqr")
_RANGE_HZ = (100, 20_000)


def read_audiograms(path: str | Path) -> dict[str, dict[float, float]]:
    """Thresholds in dB HL, by listener and then by frequency in hertz. Blank cells are untested.

    The table has a row a listener (columns `listener`, `250`, `500`, …), a row a threshold
    (`listener`, `frequency`, `threshold`), or a column a listener beside `frequency`. With an `ear`
    column, each ear is an audiogram of its own.
    """
    table = read_table(path, aliases=_ALIASES)
    audiograms: dict[str, dict[float, float]] = {}
    low, high = THRESHOLD_RANGE_DB
    for listener, hz, row, column in _cells(table):
        audiogram = audiograms.setdefault(listener, {})
        if not row.get(column):
            continue
        if hz in audiogram:
            raise row.error(column, f"{listener} already has a threshold at {hz:g} Hz")
        audiogram[hz] = row.number(column, "dB HL" if "hl" in row[column].lower() else "dB")
        if not low <= audiogram[hz] <= high:
            raise row.error(column, f"{row[column]} is outside {low} to {high} dB HL")
    # A sheet's summary rows. Alone, "SD" may be initials, and "Mean" an audiogram to simulate.
    means, spreads = ([n for n in audiograms if column_name(n) in names] for names in _SUMMARIES)
    for name in means + spreads if means and spreads else ():
        del audiograms[name]
    if not audiograms:
        raise EarmaskError(f"{path}: found neither a frequency column nor columns such as 250, 500")
    for listener, audiogram in audiograms.items():
        try:
            nal_r(audiogram)
        except EarmaskError as error:
            raise EarmaskError(f"{path}, listener {listener}: {error}") from None
    return audiograms


def _cells(table: Table) -> Iterator[tuple[str, float, Row, int]]:
    """The listener, the frequency and the place of every threshold."""
    heading_hz = list(map(_hertz, table.headings))
    for number, (heading, hz) in enumerate(zip(table.headings, heading_hz, strict=True), start=1):
        # Skipping a frequency would have it interpolated in silence.
        if heading[:1].isdigit() and not hz and "frequency" not in table.columns:
            raise EarmaskError(f"{table.path}, column {number}: {heading!r} is not a frequency")
    naming = [column for column in ("listener", "ear") if column in table.columns]
    unlabelled = "listener" not in naming and "frequency" not in table.columns
    for row in table:
        parts = [row[column] for column in naming]
        if unlabelled and not heading_hz[0] and table.columns[0] != "ear":
            parts.insert(0, row[0])
        listener = "-".join(parts) or table.path.stem
        if "frequency" not in table.columns:
            yield from ((listener, hz, row, i) for i, hz in enumerate(heading_hz) if hz)
        elif not (hz := _hertz(row["frequency"])):
            raise row.error("frequency", f"{row['frequency']!r} is not an audiometric frequency")
        elif (column := table.index("threshold")) is not None:
            yield listener, hz, row, column
        else:
            for i, name in enumerate(table.columns):
                if name not in ("", "frequency", *naming, *NOTES):
                    yield "-".join([*parts, table.headings[i]]), hz, row, i


def _hertz(text: str) -> float | None:
    """Read 250, 250 Hz, 1k, 0,5 kHz or 0.5. In this range a small number can only be kilohertz."""
    if not (match := _FREQUENCY.fullmatch(re.sub(r"[\s_]", "", text.casefold()))):
        return None
    hz = float(match[1].replace(",", "."))
    if match[2] or hz <= _RANGE_HZ[1] / 1000:
        hz *= 1000
    return hz if _RANGE_HZ[0] <= hz <= _RANGE_HZ[1] else None
