"""Check a command's output paths, and print its tables and messages."""

import math
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterable, Mapping
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.tables import formatted

_EARLIER = "replace earlier results"


def add_folder(parser: ArgumentParser, default: str | Path, overwrite_help: str = _EARLIER) -> None:
    parser.add_argument(
        "-o", "--out", type=Path, default=default, metavar="DIR", help=f"default: {default}"
    )
    parser.add_argument("--overwrite", action="store_true", help=overwrite_help)


def claim(
    folder: Path, patterns: Iterable[str], overwrite: bool, inputs: Iterable[str | Path | None] = ()
) -> None:
    """Refuse, before any work, to write over an input, or over earlier results unasked."""
    if folder.exists() and not folder.is_dir():
        raise EarmaskError(f"{folder}: is a file, not a folder")
    sources = [Path(source).resolve() for source in inputs if source and Path(source).exists()]
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        if any(source.is_relative_to(path.resolve()) for source in sources):
            raise EarmaskError(f"{path}: is, or holds, an input; write elsewhere")
        if not overwrite:
            raise EarmaskError(f"{path}: already exists; add --overwrite to replace it")


def prepare_folder(folder: Path) -> None:
    """Make a folder and try it, so that one which cannot be written fails before the work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise EarmaskError(f"{folder}: cannot be written: {error.strerror}") from error


def say(message: str) -> None:
    """An error, a warning or a notice, apart from the results."""
    print(f"earmask: {message}", file=sys.stderr)


def show(rows: Iterable[Mapping[str, object]]) -> None:
    """Print a table with the first row's keys as its header."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:z.3f}"
        return str(value)

    rows = list(rows)
    print(formatted([list(rows[0]), *(list(map(text, row.values())) for row in rows)]))
