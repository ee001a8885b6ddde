"""Match the files of one folder with those of another, by name."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.audio import find_audio


def flat_name(path: Path, folder: Path) -> str:
    """`talker/a.wav` under `folder` is `talker__a`."""
    return printable("__".join(path.relative_to(folder).with_suffix("").parts))


def printable(name: str) -> str:
    """A file's name as valid text, spelt the same whichever system saved it."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def named_files(
    folder: Path, problems: list[str], paths: Iterable[Path] | None = None
) -> dict[str, Path]:
    """The audio files of `folder`, or the `paths` in it, by `flat_name`.

    Files whose names differ only in case or suffix are left out, and named in `problems`.
    """
    alike: dict[str, list[Path]] = {}
    for path in find_audio(folder) if paths is None else paths:
        alike.setdefault(flat_name(path, folder).casefold(), []).append(path)
    files = {}
    for path, *twins in alike.values():
        if twins:
            problems.append(f"{path}: has the same name as {', '.join(map(str, twins))}")
        else:
            files[flat_name(path, folder)] = path
    if not files:
        raise EarmaskError(problems[-1])
    return files


def partners(
    names: Collection[str],
    folder: Path,
    problems: list[str],
    files: Mapping[str, Path] | None = None,
) -> dict[str, Path]:
    """For each of `names`, its file among the `named_files` of `folder`, in any case and format.

    Names and files that have no partner are listed in `problems`.
    """
    files = files or named_files(folder, problems)
    unclaimed = {name.casefold(): path for name, path in files.items()}
    found = {name: unclaimed.pop(name.casefold()) for name in names if name.casefold() in unclaimed}
    if not found:
        raise EarmaskError(
            f"{folder}: no file has a partner of the same name: it holds "
            f"{next(iter(unclaimed.values())).name}, where {next(iter(names))} is expected"
        )
    problems += (f"{folder}: has no file for {name}" for name in names if name not in found)
    problems += (f"{path}: has no partner of the same name" for path in unclaimed.values())
    return found
