"""Write files atomically, so that an interrupted write leaves no partial file."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from earmask._core.errors import EarmaskError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PARTIAL_NAME = re.compile(r"\.earmask-[0-9a-f]{12}(\.\w*)?")


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write, and rename it to `path` unless the block fails.

    The sibling has the same suffix, and missing folders are made. A link at `path` is replaced,
    not written through.
    """
    path = Path(path)
    if path.exists() and not path.is_file():
        raise EarmaskError(f"{path}: is a folder or a device, not a file to write")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not derived from the name, which may already be as long as the file system allows.
    partial = path.with_name(f".earmask-{os.urandom(6).hex()}{path.suffix}")
    try:
        with _in_use(partial):
            yield partial
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Delete the partial files that a killed process left in a folder, but no running one's."""
    for path in folder.glob(".earmask-*"):
        if _PARTIAL_NAME.fullmatch(path.name):
            with suppress(OSError), _in_use(path):
                path.unlink()


@contextmanager
def _in_use(path: Path) -> Iterator[None]:
    """Hold a lock that ends with the process. Raises BlockingIOError if another has it."""
    if sys.platform == "win32":  # which itself refuses to delete a file that is open
        yield
        return
    import fcntl

    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:  # a file system without locks
            pass
        yield


def write_text(path: str | Path, text: str) -> None:
    # The text may hold a file's name, which need not be valid Unicode.
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: str | Path, document: object, *, allow_nan: bool = True) -> None:
    write_text(path, json.dumps(document, indent=1, allow_nan=allow_nan))


def write_figure(path: str | Path, figure: "Figure") -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110, pil_kwargs={"compress_level": 3})
