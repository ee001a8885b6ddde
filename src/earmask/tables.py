"""Read workbooks, and read and write CSV and TSV tables, as spreadsheets save them."""

import csv
import io
import logging
import math
import os
import re
import statistics
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from earmask._core.atomic import write_text
from earmask._core.errors import EarmaskError

# Headings that mean the same in every kind of table.
NOTES = ("note", "notes", "remark", "remarks", "comment", "comments")
LISTENER_ALIASES = dict.fromkeys(
    ["subject", "participant", "listener_id", "subject_id", "participant_id"], "listener"
)

MAX_TABLE_BYTES = 100_000_000

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

# What Excel writes. A table has too few letters to tell one 8-bit code page from another.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = "\t;,"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_DECIMAL = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_STYLES = {"plain": "plain", "markdown": "pipe", "latex": "latex_raw"}
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # at the start of a row, these would extend the \\\\
    | {mark: f"${code}$" for mark, code in zip("<>|±′", ("<", ">", "|", r"\pm", "'"), strict=True)}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
)

_Record = tuple[int, list[str]]


def column_name(heading: str) -> str:
    """The name by which a heading is looked up: ` SNR (dB)` becomes `snr_db`."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


@dataclass(slots=True)
class Row:
    """One row. A column is given by its `column_name`, or by its position from 0."""

    table: "Table" = field(repr=False)
    line: int
    cells: list[str]

    def get(self, column: str | int) -> str:
        """The cell's text, which is empty if the cell is blank or there is no such column."""
        if (index := self.table.index(column)) is not None:
            self.table.used.add(index)
        return self.cells[index] if index is not None and index < len(self.cells) else ""

    def __getitem__(self, column: str | int) -> str:
        """The cell's text, which must not be blank."""
        if text := self.get(column):
            return text
        raise self.error(column, "the cell is empty")

    def label(self, column: str | int) -> str:
        """The cell as a category, spelled alike however it was typed: `Babble.` is `babble`."""
        text = " ".join(unicodedata.normalize("NFKC", self[column]).casefold().split())
        return text.removesuffix(".0").removesuffix(".") or text

    def number(self, column: str | int, unit: str = "") -> float:
        """A finite number with a decimal point or comma, perhaps followed by `unit` or by %."""
        text = unicodedata.normalize("NFKC", self[column]).casefold()
        text = re.sub(r"(?<=\d) (?=\d{3}\b)", "", text.replace("−", "-").replace("–", "-"))
        digits = text.removesuffix(unit.casefold()).removesuffix("%").strip()
        if "," in digits and _GROUPED.fullmatch(digits):
            raise self.error(column, f"the comma in {digits} could mark thousands or decimals")
        value = float(digits.replace(",", ".")) if _DECIMAL.fullmatch(digits) else math.nan
        if not math.isfinite(value):
            raise self.error(column, f"{self[column]!r} is not a number")
        return value / 100 if text.endswith("%") else value

    def count(self, column: str | int) -> int:
        """A whole number of zero or more."""
        text, value = self[column], self.number(column)
        if _GROUPED.fullmatch(text) or text.endswith("%") or value % 1 or not 0 <= value < 1e12:
            raise self.error(column, f"{text!r} is not a count; write a whole number in digits")
        return int(value)

    def error(self, column: str | int, problem: str) -> EarmaskError:
        """An error, to be raised, that names this cell."""
        index = self.table.index(column)
        heading = column if index is None else self.table.headings[index] or index + 1
        return EarmaskError(f"{self.table.path}, row {self.line}, column {heading!r}: {problem}")


class Table:
    """The rows under a header: `headings` as they were typed, and their `columns` names."""

    def __init__(
        self, path: Path, headings: list[str], columns: list[str], records: Iterable[_Record]
    ) -> None:
        self.path, self.headings, self.columns = path, headings, columns
        self.rows = [Row(self, line, cells) for line, cells in records]
        self.used: set[int] = set()
        self._positions: dict[str, list[int]] = {}
        for position, column in enumerate(columns):
            self._positions.setdefault(column, []).append(position)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def index(self, column: str | int) -> int | None:
        if isinstance(column, int):
            return column
        positions = self._positions.get(column, ())
        if len(positions) > 1:
            raise EarmaskError(f"{self.path}: more than one column stands for {column!r}")
        return positions[0] if positions else None

    def name_unused(self, expected: Collection[str] = ()) -> None:
        """Warn of the filled columns that were never read, other than notes and `expected` ones."""
        unused = [
            repr(self.headings[i] or i + 1)
            for i, name in enumerate(self.columns)
            if i not in self.used
            and name not in (*NOTES, *expected)
            and any(any(row.cells[i : i + 1]) for row in self)
        ]
        if unused:
            warn(f"{self.path}: these columns are not used: {', '.join(first_few(unused, 20))}")


def read_table(
    path: str | Path,
    required: Sequence[str] = (),
    *,
    aliases: Mapping[str, str] | None = None,
    bare_list: bool = False,
) -> Table:
    """Read a workbook's first filled sheet, or text separated by commas, semicolons or tabs.

    The header is the first row that holds every `required` column or, if none is required, the
    first that is as wide as the table. Titles above it, empty rows and columns, repeats of the
    header and spaces round cells are dropped. `aliases` names stand-ins for absent columns.
    With `bare_list`, a file that has no header is one value a line, under `required[0]`.
    """
    path = Path(path)
    readings = [_sheet(path)] if path.suffix.lower() in WORKBOOK_SUFFIXES else _splits(path)

    def names(cells: list[str]) -> list[str]:
        typed = list(map(column_name, cells))
        usable = {alias: name for alias, name in (aliases or {}).items() if name not in typed}
        return [usable.get(name, name) for name in typed]

    candidates = []
    for records in readings:
        widths = [len(cells) for _, cells in records if len(cells) > 1]
        width = statistics.median_low(widths or [1])
        for position, (_, cells) in enumerate(records):
            if set(required) <= set(names(cells)) if required else len(cells) >= width:
                # The true separator splits the most rows, and leaves the least in the header.
                fit = (len(widths) if len(cells) > 1 else 0, -len("".join(cells)))
                candidates.append((fit, cells, records[position + 1 :]))
                break
    if candidates:
        _, header, records = max(candidates, key=lambda candidate: candidate[0])
        return _checked(Table(path, header, names(header), (r for r in records if r[1] != header)))
    if bare_list:
        return _checked(Table(path, [required[0]], [required[0]], readings[0]))
    wanted = f" with the columns {', '.join(required)}" if required else ""
    raise EarmaskError(f"{path}: found no header row{wanted}")


def find_tables(folder: Path) -> list[Path]:
    """The workbooks and text tables directly inside a folder, sorted."""
    suffixes = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
    # Excel keeps a lock file named ~$… beside each workbook that is open.
    return sorted(path for path in folder.glob("[!.~]*") if path.suffix.lower() in suffixes)


def write_table(path: str | Path, rows: Iterable[Mapping[str, object]]) -> None:
    """Write rows as CSV, or as TSV if `path` ends in .tsv. None and NaN are left blank.

    Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` removes.
    """
    path, rows = Path(path), list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = ([row.get(column) for column in columns] for row in rows)
    write_text(path, _lines([columns, *cells], "\t" if path.suffix.lower() == ".tsv" else ","))


def append_row(path: Path, row: Mapping[str, object]) -> None:
    """Add a row to a CSV file, after a header if the file is new. It is on the disk on return."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        header = [] if file.tell() else [list(row)]
        file.write(_lines([*header, row.values()]).encode(errors="backslashreplace"))
        file.flush()
        os.fsync(file.fileno())


def formatted(rows: Sequence[Sequence[str]], style: str = "plain") -> str:
    """A header and rows of text, for a terminal ("plain"), "markdown" or "latex".

    Labels go to the left and the rest to the right. No cell can act as markup.
    """
    from tabulate import tabulate

    rows = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    if style == "markdown":
        rows = [[re.sub(r"([\\`*_\[\]<>|$&~#!])", r"\\\1", cell) for cell in row] for row in rows]
    elif style == "latex":
        rows = [[cell.translate(_LATEX) for cell in row] for row in rows]
    alignment = ["left", *["right"] * (len(rows[0]) - 1)] if rows[1:] else None
    return tabulate(rows[1:], rows[0], _STYLES[style], colalign=alignment, disable_numparse=True)


def format_p(p: float) -> str:
    """A p-value as papers print it."""
    return "–" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def first_few(items: Sequence[str], most: int, rest: str = "…") -> list[str]:
    """The first `most` items and, if there are more, `rest` with their number in place of {}."""
    return [*items[:most], *([rest.format(len(items) - most)] if len(items) > most else [])]


def warn(message: str) -> None:
    """Tell the user how a table was read. Unless logging is set up, this goes to standard error."""
    logging.getLogger(__name__).warning("earmask: warning: %s", message)


def read_text(path: Path) -> str:
    """A text file in UTF-8, UTF-16 or Windows-1252, with each line ending in a line feed."""
    from charset_normalizer import from_bytes

    matches = from_bytes(_read_bytes(path), cp_isolation=_ENCODINGS, threshold=math.inf)
    # A few phonetic symbols can make valid UTF-8 look less likely than a code page.
    text = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if text is None:
        raise EarmaskError(f"{path}: is not text; save it as UTF-8, or in Excel as 'CSV UTF-8'")
    return io.StringIO(str(text).removeprefix("\ufeff"), newline=None).read()


def _read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise EarmaskError(f"{path}: no such file")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise EarmaskError(f"{path}: a table may hold at most {MAX_TABLE_BYTES // 10**6} MB")
    return path.read_bytes()


def _sheet(path: Path) -> list[_Record]:
    from python_calamine import CalamineError, load_workbook

    try:
        book = load_workbook(io.BytesIO(_read_bytes(path)))
        merges = path.suffix.lower() != ".ods"
        sheets = [book.get_sheet_by_name(n, load_merged_cells=merges) for n in book.sheet_names]
    except CalamineError as error:
        raise EarmaskError(f"{path}: cannot be read as a workbook ({error})") from None
    if not (filled := [sheet for sheet in sheets if sheet.height]):
        return []
    if others := ", ".join(sheet.name for sheet in filled[1:]):
        warn(f"{path}: only the sheet {filled[0].name!r} is used, and not {others}")
    rows = filled[0].to_python(skip_empty_area=False)
    # A listener's name is often merged over the rows of both ears.
    for (top, left), (bottom, _) in filled[0].merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return _records([f"{c:.15g}" if isinstance(c, float) else str(c) for c in row] for row in rows)


def _splits(path: Path) -> list[list[_Record]]:
    """The rows that each possible separator gives, starting with the tab."""
    text = read_text(path)
    try:
        return [
            _records(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True))
            for mark in _SEPARATORS
            if mark in text + "\t"
        ]
    except csv.Error as error:
        raise EarmaskError(f"{path}: not a table ({error})") from None


def _records(rows: Iterable[list[str]]) -> list[_Record]:
    """The rows that hold anything, by row number, without empty columns at either side."""
    records = []
    for line, raw in enumerate(rows, start=1):
        cells = [_unescaped(cell.strip()) for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            records.append((line, cells))
    margin = min((next(i for i, c in enumerate(cells) if c) for _, cells in records), default=0)
    return [(line, cells[margin:]) for line, cells in records] if margin else records


def _lines(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _checked(table: Table) -> Table:
    if not table.rows:
        raise EarmaskError(f"{table.path}: the table has no rows")
    for row in table:
        if len(row.cells) > len(table.columns):
            raise EarmaskError(
                f"{table.path}, row {row.line}, column {len(row.cells)}: "
                f"{row.cells[-1]!r} has no heading above it"
            )
    return table


def _inert(value: object) -> object:
    if isinstance(value, str | Path):
        text = str(value)
        return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
    return None if value != value else value


def _unescaped(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell
