"""Match the files of one folder with those of another, by name."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from earmask.audio import AudioReader, find_audio
from earmask.errors import EarmaskError

LONGEST_CLIP_S = 600


@dataclass(frozen=True)
class Clip:
    """Mono audio at 16 kHz, with the rate and length that it has on disk."""

    audio: Tensor
    file_rate: int
    file_samples: int


def read_clip(path: Path, like: Clip | None = None) -> Clip:
    """Read a file to score. If it belongs with `like`, its rate and length must be the same."""
    with AudioReader(path) as reader:
        audio, samples = reader.read_mono(longest_s=LONGEST_CLIP_S)
    rate = reader.info.sample_rate
    if like and rate != like.file_rate:
        raise EarmaskError(f"{path}: is at {rate} Hz, but its partner at {like.file_rate} Hz")
    if like and samples != like.file_samples:
        raise EarmaskError(f"{path}: has {samples} samples, but its partner {like.file_samples}")
    return Clip(torch.from_numpy(audio), rate, samples)


def flat_name(path: Path, folder: Path) -> str:
    """`talker/a.wav` under `folder` is `talker__a`."""
    return printable("__".join(path.relative_to(folder).with_suffix("").parts))


def printable(name: str) -> str:
    """A file's name as valid text, spelt the same whichever system saved it."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def named_files(folder: Path, problems: list[str]) -> dict[str, Path]:
    """The audio files by `flat_name`. Namesakes but for case or suffix are left out."""
    alike: dict[str, list[Path]] = {}
    for path in find_audio(folder):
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


def partners(names: Collection[str], folder: Path, problems: list[str]) -> dict[str, Path]:
    """The file of `folder` for each of `names`, in any case and format. The unpaired are named."""
    unclaimed = {name.casefold(): path for name, path in named_files(folder, problems).items()}
    found = {name: unclaimed.pop(name.casefold()) for name in names if name.casefold() in unclaimed}
    if not found:
        raise EarmaskError(
            f"{folder}: no file has a partner of the same name: it holds "
            f"{next(iter(unclaimed.values())).name}, where {next(iter(names))} is expected"
        )
    problems += (f"{folder}: has no file for {name}" for name in names if name not in found)
    problems += (f"{path}: has no partner of the same name" for path in unclaimed.values())
    return found
