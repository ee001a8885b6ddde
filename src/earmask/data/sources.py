"""List the recordings of a folder, a file, a table, a LibriSpeech subset or paired folders."""

import os
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from earmask._core.errors import EarmaskError
from earmask.audio import find_audio
from earmask.data.pairing import named_files, partners
from earmask.tables import read_table

LIBRISPEECH_PREFIX = "librispeech:"
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_COLUMN_ALIASES = {
    **dict.fromkeys(("file", "filename", "file_name", "filepath", "file_path", "wav"), "path"),
    **dict.fromkeys(("talker", "speaker", "speaker_id", "class", "category"), "group"),
}


@dataclass(frozen=True)
class Recording:
    """A file, less the file `minus` if there is one. `group` is its talker or class, if any."""

    path: Path
    group: str = ""
    minus: Path | None = None


def list_recordings(source: str, download_dir: Path) -> list[Recording]:
    if source.startswith(LIBRISPEECH_PREFIX):
        return _in_folder(_librispeech(source.removeprefix(LIBRISPEECH_PREFIX), download_dir))
    path = Path(source)
    if path.suffix.lower() in _TABLE_SUFFIXES:
        return _in_table(path)
    return [Recording(path)] if path.is_file() else _in_folder(path)


def noise_of_pairs(clean: list[Recording], noisy: list[Recording]) -> list[Recording]:
    """For each clean recording, its noisy namesake less itself."""
    problems: list[str] = []
    paths = [[one.path for one in part] for part in (clean, noisy)]
    cleans, noisies = (named_files(_common_folder(part), problems, part) for part in paths)
    twins = partners(cleans, _common_folder(paths[1]), problems, noisies)
    if problems:
        raise EarmaskError(f"{problems[0]} ({len(problems)} files cannot be paired)")
    return [Recording(twins[name], minus=path) for name, path in cleans.items()]


def _common_folder(paths: list[Path]) -> Path:
    return Path(os.path.commonpath({path.parent for path in paths}))


def _grouped_by_folder(paths: list[Path]) -> list[Recording]:
    """A group is the first folder in which the paths differ."""
    depth = len(_common_folder(paths).parts)
    return [Recording(path, "".join(path.parts[depth:-1][:1])) for path in paths]


def _in_folder(folder: Path) -> list[Recording]:
    return _grouped_by_folder(find_audio(folder))


def _in_table(path: Path) -> list[Recording]:
    table = read_table(path, ["path"], aliases=_COLUMN_ALIASES, bare_list=True)
    # A list may have been written on Windows, and may name a file twice.
    rows = {path.parent / row["path"].replace("\\", "/"): row for row in table}
    if table.index("group") is None:
        return _grouped_by_folder(sorted(rows))
    return [Recording(file, rows[file]["group"].casefold()) for file in sorted(rows)]


def _librispeech(subset: str, download_dir: Path) -> Path:
    # Imported late: beside a CPU-only torch, importing torchaudio fails.
    from torchaudio.datasets import LIBRISPEECH

    if Path(subset).name != subset:
        raise EarmaskError(f"{LIBRISPEECH_PREFIX}{subset}: is not the name of a subset")
    folder = download_dir / "LibriSpeech" / subset
    archive, finished = (download_dir / f"{subset}.{end}" for end in ("tar.gz", "extracted"))
    download_dir.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(download_dir / "lock"):  # every rank of a job comes here
            # torchaudio takes any folder for a whole one, even if its extraction was cut short.
            if archive.is_file() and not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
            if not folder.exists():
                finished.unlink(missing_ok=True)
            LIBRISPEECH(download_dir, subset, download=True)
            finished.touch()
    except (EOFError, OSError, RuntimeError, ValueError, tarfile.TarError) as error:
        raise EarmaskError(f"{LIBRISPEECH_PREFIX}{subset}: {error}") from error
    return folder
