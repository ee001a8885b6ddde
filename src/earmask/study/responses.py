"""Read listeners' answers, as a table of trials or as a confusion matrix."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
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
    **dict.fromkeys(["n", "counts", "frequency", "freq"], "count"),
    "snr": "snr_db",
    "masker": "noise",
    "processing": "condition",
}
_CONDITION_NAMES = {"unp": UNPROCESSED, "q": QUIET}
_TOTALS = ("total", "totals", "sum")
# What earmask itself writes into orders and answers, beside the columns that are scored.
_BOOKKEEPING = (
    *("block", "trial", "file", "item", "transcript", "noise", "snr_db"),
    *("task", "procedure", "response_time_s", "answered_at"),
)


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
    """Read and pool listeners' answers to a closed set.

    Args:
        paths: Tables of trials, or confusion matrices. Trials have the columns `spoken` and
            `heard`, and may have `listener`, `group`, `noise`, `snr_db`, `condition` and `count`.
            A matrix has a row for each sound spoken and a column for each heard. Without a
            `condition` column, the condition is the file's name.
        features: The sounds that may occur.

    Returns:
        The counts by condition and listener, for `analyse_responses`.

    Example:
        >>> _ = Path("simulated.csv").write_text("condition,spoken,heard\\nquiet,p,b")
        >>> [str(condition) for condition in read_responses(["simulated.csv"])]
        ['quiet']
    """
    return pool_responses(read_answer_tables(paths), features)


def read_answer_tables(paths: Iterable[str | Path]) -> list[Table]:
    """The tables, of which one that is named twice counts once."""
    unique = {Path(path).resolve(): path for path in paths}
    return [read_table(path, aliases=_ALIASES) for path in unique.values()]


def has_trials(table: Table) -> bool:
    """Whether a table lists trials, and so is not a confusion matrix."""
    return {"spoken", "heard"} <= set(table.columns)


def pool_responses(tables: Iterable[Table], features: FeatureTable) -> Responses:
    """Count the answers to a closed set in tables that are already read."""
    responses: Responses = defaultdict(lambda: defaultdict(Counter))
    find = cache(features.find)
    for table in tables:
        if not has_trials(table):
            responses[Cell(condition=_condition(table.path.stem))][""] += _matrix(table, features)
            continue
        for row, cell, listener, count in trials_of(table):
            if not row.get("heard"):
                raise row.error("heard", "the cell is empty; fill it in, or delete the row")
            spoken, heard = find(row["spoken"]), find(row["heard"])
            if spoken is None or heard is None:
                raise _unknown(row, "spoken" if spoken is None else "heard")
            if count:
                responses[cell][listener][spoken, heard] += count
        _refuse_sampa(table, features)
    return {cell: dict(listeners) for cell, listeners in responses.items()}


def trials_of(table: Table) -> Iterator[tuple[Row, Cell, str, int]]:
    """Each row with its cell, its listener and its count. Ends by naming the unused columns."""
    _refuse_row_numbers(table)
    # A column that is there must be filled in, or a merged cell would split a listener in two.
    filled = {"listener", "group", "condition"} & set(table.columns)
    spellings = {QUIET: QUIET, UNPROCESSED: UNPROCESSED}
    for row in table:
        text = {name: spellings.setdefault(row.label(name), row[name]) for name in filled}
        condition = _condition(text.get("condition", table.path.stem))
        cell = Cell(text.get("group", ""), condition=condition)
        if cell.condition != QUIET and "noise" in table.columns:
            cell = cell._replace(noise=row.label("noise"))
        if cell.condition != QUIET and "snr_db" in table.columns:
            cell = cell._replace(snr_db=row.number("snr_db", "dB"))
        count = row.count("count") if "count" in table.columns else 1
        yield row, cell, text.get("listener", ""), count
    table.name_unused((*_BOOKKEEPING, "spoken", "heard"))


def sounds_in(table: Table) -> tuple[list[str], list[str]]:
    """The labels of the sounds spoken and of those heard, as they are written."""
    if has_trials(table):
        return [row["spoken"] for row in table], [h for row in table if (h := row.get("heard"))]
    spoken = [row[table.index("spoken") or 0] for row in table]
    return [s for s in spoken if s.casefold() not in _TOTALS], [*_heard_columns(table).values()]


def _refuse_row_numbers(table: Table) -> None:
    """Refuse a column headed n that runs 1, 2, 3, since it may number the trials."""
    column = table.index("count")
    if column is None or len(table) < 5 or table.headings[column].casefold() != "n":
        return
    if all(row.get(column) == str(number) for number, row in enumerate(table, start=1)):
        raise table.rows[0].error(column, "could number or count trials; head it trial or count")


def _heard_columns(table: Table) -> dict[int, str]:
    """The headings of a matrix's columns of counts, by position."""
    return {
        column: heading
        for column, heading in enumerate(table.headings)
        if column != (table.index("spoken") or 0)
        and table.columns[column] not in (*_TOTALS, *NOTES)
        and (heading or any(row.get(column) for row in table))
    }


def _matrix(table: Table, features: FeatureTable) -> Counter[tuple[int, int]]:
    columns: dict[int, int] = {}
    labels = table.index("spoken") or 0
    corner = [_ALIASES.get(word, word) for word in table.columns[labels].split("_")]
    if corner == ["heard", "spoken"]:
        raise EarmaskError(
            f"{table.path}: {table.headings[labels]!r} suggests a row for each sound heard; "
            "transpose the matrix or, if its rows are the sounds spoken, clear that cell"
        )
    for column, heading in _heard_columns(table).items():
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
    """Refuse labels such as S beside s, which SAMPA tells apart but earmask would merge."""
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
