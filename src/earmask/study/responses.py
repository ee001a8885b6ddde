"""Read listeners' answers, as a table of trials or as a confusion matrix."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from earmask._core.errors import EarmaskError
from earmask.study.consonants import CONSONANTS, FeatureTable
from earmask.tables import LISTENER_ALIASES, NOTES, Row, Table, read_table

QUIET, UNPROCESSED = "quiet", "unprocessed"

_ALIASES = {
    **LISTENER_ALIASES,
    **dict.fromkeys(["stimulus", "target", "presented"], "spoken"),
    **dict.fromkeys(["response", "answer"], "heard"),
    "snr": "snr_db",
    "masker": "noise",
    "processing": "condition",
}
_CONDITION_NAMES = {"unp": UNPROCESSED, "q": QUIET}
_TOTALS = ("total", "totals", "sum")


class Cell(NamedTuple):
    """One cell of a study's design. What the table does not say is empty."""

    group: str = ""
    noise: str = ""
    snr_db: float | None = None
    condition: str = ""

    def __str__(self) -> str:
        snr = "" if self.snr_db is None else f"{self.snr_db:g} dB"
        return ", ".join(filter(None, (self.group, self.noise, snr, self.condition)))


# By cell and then by listener: how often each (spoken, heard) pair of sound positions occurred.
Responses = dict[Cell, dict[str, Counter[tuple[int, int]]]]


def read_responses(paths: Iterable[str | Path], features: FeatureTable = CONSONANTS) -> Responses:
    """Pool tables of trials and confusion matrices.

    Trials have the columns `spoken` and `heard`, and may have `listener`, `group`, `noise`,
    `snr_db`, `condition` and `count`. A matrix has a row for each sound spoken and a column for
    each heard. Without a `condition` column, the condition is the file's name.
    """
    responses: Responses = defaultdict(lambda: defaultdict(Counter))
    for path in {Path(path).resolve(): path for path in paths}.values():
        table = read_table(path, aliases=_ALIASES)
        if {"spoken", "heard"} <= set(table.columns):
            _add_trials(responses, table, features)
        else:
            responses[Cell(condition=_condition(table.path.stem))][""] += _matrix(table, features)
    return {cell: dict(listeners) for cell, listeners in responses.items()}


def _add_trials(responses: Responses, table: Table, features: FeatureTable) -> None:
    find, stem = cache(features.find), table.path.stem
    # A column that is there must be filled in, or a merged cell would split a listener in two.
    filled = {"listener", "group", "condition"} & set(table.columns)
    spellings: dict[str, str] = {}
    for row in table:
        spoken, heard = find(row["spoken"]), find(row["heard"])
        if spoken is None or heard is None:
            raise _unknown(row, "spoken" if spoken is None else "heard")
        text = {name: spellings.setdefault(row.label(name), row[name]) for name in filled}
        cell = Cell(text.get("group", ""), condition=_condition(text.get("condition", stem)))
        if cell.condition != QUIET and "noise" in table.columns:
            cell = cell._replace(noise=row.label("noise"))
        if cell.condition != QUIET and "snr_db" in table.columns:
            cell = cell._replace(snr_db=row.number("snr_db", "dB"))
        if count := row.count("count") if "count" in table.columns else 1:
            responses[cell][text.get("listener", "")][spoken, heard] += count
    _refuse_sampa(table, features)


def _matrix(table: Table, features: FeatureTable) -> Counter[tuple[int, int]]:
    columns: dict[int, int] = {}
    labels = table.index("spoken") or 0
    corner = [_ALIASES.get(word, word) for word in table.columns[labels].split("_")]
    if corner == ["heard", "spoken"]:
        raise EarmaskError(
            f"{table.path}: {table.headings[labels]!r} suggests a row for each sound heard; "
            "transpose the matrix or, if its rows are the sounds spoken, clear that cell"
        )
    for column, heading in enumerate(table.headings):
        blank = not heading and not any(row.get(column) for row in table)
        if blank or column == labels or table.columns[column] in (*_TOTALS, *NOTES):
            continue
        if (heard := features.find(heading)) is None or heard in columns:
            raise EarmaskError(
                f"{table.path}, column {column + 1}: {heading!r} is repeated or not in the feature "
                "table (see --features); a table of trials needs the columns spoken and heard"
            )
        columns[heard] = column
    counts: Counter[tuple[int, int]] = Counter()
    for row in table:
        if row[labels].casefold() in _TOTALS:
            continue
        if (spoken := features.find(row[labels])) is None:
            raise _unknown(row, labels)
        for heard, column in columns.items():
            if (spoken, heard) in counts:
                raise row.error(labels, f"{row[labels]!r} has a row already")
            counts[spoken, heard] = row.count(column) if row.get(column) else 0
    if not counts.total():
        raise EarmaskError(f"{table.path}: holds neither counts nor the columns spoken and heard")
    return counts


def _refuse_sampa(table: Table, features: FeatureTable) -> None:
    """Letter case is ignored, but in SAMPA, S is another sound than s."""
    labels = {row["spoken"] for row in table}
    found = set(map(features.find, labels))
    for capital, digraph in {"T": "th", "D": "dh", "S": "sh", "Z": "zh"}.items():
        merged = features.find(capital) == features.find(capital.lower())
        if merged and {capital, capital.lower()} <= labels and features.find(digraph) not in found:
            row = next(row for row in table if row["spoken"] == capital)
            raise row.error("spoken", f"{capital} could be {capital.lower()} or {digraph}")


def _unknown(row: Row, column: str | int) -> EarmaskError:
    return row.error(column, f"{row[column]!r} is not in the feature table (see --features)")


def _condition(name: str) -> str:
    return _CONDITION_NAMES.get(name.casefold(), name.casefold())
