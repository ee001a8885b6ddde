"""Decide which files each input becomes, before anything is written."""

import mimetypes
import os
import stat
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.audio import find_audio, read_info
from earmask.audio.formats import CONTAINERS, VIDEO_CONTAINERS, VIDEO_SUFFIXES
from earmask.audio.pipes import STDIN, STDOUT

PIPE = Path("-")
SAME = ".same"  # as a suffix, keeps a video a video


@dataclass(frozen=True)
class Job:
    """A recording, and the files to make from it. None stands for a file that is not wanted."""

    source: Path
    audio: Path | None
    mask: Path | None = None
    picture: Path | None = None

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.audio, self.mask, self.picture) if path]

    def unfinished(self) -> "Job":
        """The same job without the files that are already there."""
        wanted = (self.audio, self.mask, self.picture)
        return Job(self.source, *(path if path and not _is_file(path) else None for path in wanted))


def plan(
    inputs: Sequence[Path],
    out: str,
    *,
    suffix: str | None,
    mask: bool,
    picture: bool,
    overwrite: bool,
    skipped: list[Path],
) -> list[Job]:
    """One job a recording. Refuses outputs that would clash, or that may not be replaced.

    Files in the folders that seem to be media, but have an unknown suffix, go to `skipped`.
    """
    lone_file = len(inputs) == 1 and not inputs[0].is_dir()
    path = Path(out)
    if lone_file and inputs[0] != PIPE and not inputs[0].exists():
        raise EarmaskError(f"{inputs[0]}: no such file or folder")
    if PIPE in inputs and len(inputs) > 1:
        raise EarmaskError("standard input (-) must be the only input")

    if not _means_folder(out, lone_file):
        if not lone_file:
            raise EarmaskError(f"{out}: a folder or several files need an output folder")
        if path == PIPE and (mask or picture):
            raise EarmaskError("a mask or a picture goes beside the output, so -o must be a file")
        if path != PIPE and suffix not in (None, SAME, path.suffix.lower()):
            raise EarmaskError(f"{out}: the name disagrees with --format")
        targets = {inputs[0]: path}
    elif PIPE in inputs:
        raise EarmaskError(f"{out}: standard input needs an output file, or - for standard output")
    else:
        targets = _paths_in(path, inputs, suffix, skipped)

    # The whole name is kept, so that a.wav and a.flac do not share a mask or a picture.
    jobs = [
        Job(
            source,
            audio,
            Path(f"{audio}.mask.npy") if mask else None,
            Path(f"{audio}.png") if picture else None,
        )
        for source, audio in targets.items()
    ]
    _refuse_clashes(jobs)
    existing = next((file for job in jobs for file in job.outputs if _is_file(file)), None)
    if existing and lone_file and not overwrite:
        raise EarmaskError(f"{existing}: already exists; add --overwrite to replace it")
    if existing and overwrite and any(_is_inside(path, folder) for folder in inputs):
        # Nothing tells an earlier output there from an original.
        raise EarmaskError(
            f"{existing}: lies in an input folder, so it is never overwritten; change -o"
        )
    return jobs


def _means_folder(out: str, lone_file: bool) -> bool:
    path = Path(out)
    if path == PIPE:
        return False
    if path.is_dir() or (out.endswith(("/", os.sep)) and not path.exists()):
        return True
    suffix = path.suffix.lower()
    return not (path.exists() or suffix in CONTAINERS | VIDEO_CONTAINERS or (suffix and lone_file))


def _paths_in(
    folder: Path, inputs: Sequence[Path], suffix: str | None, skipped: list[Path]
) -> dict[Path, Path]:
    """Map the audio among `inputs` to distinct paths in `folder`, given `suffix` if there is one.

    One folder is mirrored in `folder`. Several inputs keep their own names or, if two share a
    name, their paths below the folder that holds them all.
    """
    places = {Path(os.path.abspath(path)): path for path in inputs}  # noqa: PTH100 - keeps links
    if len({place.name.casefold() for place in places}) < len(places):
        root = os.path.commonpath([place.parent for place in places])
        names = {path: place.relative_to(root) for place, path in places.items()}
    else:
        names = {path: Path(place.name) for place, path in places.items()}

    targets: dict[Path, Path] = {}
    for path, name in names.items():
        if path.is_dir():
            home = folder / name if len(names) > 1 else folder
            targets |= {
                found: home / found.relative_to(path) for found in _sources(path, folder, skipped)
            }
        else:
            targets[path] = folder / name
    return _with_suffixes(targets, suffix)


def _refuse_clashes(jobs: Sequence[Job]) -> None:
    """Refuse to write over an input, by any name or link, or twice to one file."""
    inputs = {_identity(job.source, STDIN): job.source for job in jobs}
    makers: dict[Path, Path] = {}
    for job in jobs:
        for path in job.outputs:
            if (identity := _identity(path, STDOUT)) and identity in inputs:
                raise EarmaskError(f"{path}: would overwrite the input {inputs[identity]}")
            rival = makers.setdefault(path.parent.resolve() / path.name, job.source)
            if rival != job.source:
                raise EarmaskError(f"{path}: both {rival} and {job.source} would be written here")


def _sources(folder: Path, out: Path, skipped: list[Path]) -> list[Path]:
    """The audio in `folder`, less what an earlier run put in an output folder inside it."""
    others: list[Path] = []
    found = find_audio(folder, others)
    skipped += filter(_may_be_media, others)
    if _is_inside(out, folder):
        found = [path for path in found if not _is_inside(path, out)]
    if not found:
        raise EarmaskError(f"{folder}: holds no audio files outside {out}")
    return found


def _may_be_media(path: Path) -> bool:
    kind = (mimetypes.guess_type(path)[0] or "").partition("/")[0]
    if kind in ("audio", "video") or path.suffix.lower() in (".raw", ".pcm"):
        return True
    is_ruled_out = kind in ("text", "image") or path.suffix.lower() in (".npy", ".json")
    return not is_ruled_out and read_info(path) is not None


def _with_suffixes(targets: dict[Path, Path], suffix: str | None) -> dict[Path, Path]:
    def renamed(path: Path) -> Path:
        old = path.suffix.lower()
        if suffix and suffix != SAME:
            new = suffix
        elif old in CONTAINERS or (suffix and old in VIDEO_CONTAINERS):
            new = old
        else:  # Matroska can hold any picture
            new = ".mkv" if suffix and old in VIDEO_SUFFIXES else ".wav"
        return path if new == old else path.with_suffix(new)

    uses = Counter(str(renamed(path)).casefold() for path in targets.values())
    distinct = {}
    for source, path in targets.items():
        target = renamed(path)
        if target != path and uses[str(target).casefold()] > 1:
            target = Path(f"{path}{target.suffix}")
        distinct[source] = target
    return distinct


def _is_inside(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(folder)) in Path(os.path.realpath(path)).parents


def _is_file(path: Path) -> bool:
    # Unlike Path.is_file, this leaves a name that is too long for its own job to report.
    return path != PIPE and os.path.isfile(path)  # noqa: PTH113


def _identity(path: Path, descriptor: int) -> tuple[int, int] | None:
    """The same for every name of a regular file, even one behind standard input or output."""
    try:
        status = os.fstat(descriptor) if path == PIPE else path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
