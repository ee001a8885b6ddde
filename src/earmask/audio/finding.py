"""List the audio in a folder."""

import os
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.audio.formats import AUDIO_SUFFIXES, VIDEO_SUFFIXES

_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES


def find_audio(folder: str | Path, others: list[Path] | None = None) -> list[Path]:
    """List the audio and video files in a folder, at any depth.

    Files are recognised by their suffix, in any letter case. Hidden files and folders are left
    out. Links are followed, but no folder is visited twice.

    Args:
        folder: The folder to search. One without audio raises `EarmaskError`.
        others: If you give a list, the files with other suffixes are added to it.

    Returns:
        The paths, sorted.

    Example:
        >>> earmask.audio.write_audio("talks/day1/a.WAV", torch.zeros(100), 16000)
        >>> [path.name for path in find_audio("talks")]
        ['a.WAV']
    """
    folder = Path(folder)
    if not folder.is_dir():
        cause = "is a file, not a folder" if folder.exists() else "no such folder"
        raise EarmaskError(f"{folder}: {cause}")
    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if (place := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(place)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if path.suffix.lower() in _SUFFIXES:
                found.append(path)
            elif others is not None:
                others.append(path)
    if not found:
        raise EarmaskError(f"{folder}: holds no audio files")
    return sorted(found)


def _refuse(error: OSError) -> None:
    raise EarmaskError(f"{error.filename}: {error.strerror}") from error
