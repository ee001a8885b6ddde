"""Read the files that are scored."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from earmask._core.errors import EarmaskError
from earmask.audio import AudioReader

LONGEST_CLIP_S = 600


@dataclass(frozen=True)
class Waveform:
    """Mono audio at 16 kHz, with the rate and length that it has on disk."""

    audio: Tensor
    file_rate: int
    file_samples: int


def read_clip(path: Path, like: Waveform | None = None) -> Waveform:
    """Read a file to score. If it belongs with `like`, its rate and length must be the same."""
    with AudioReader(path) as reader:
        audio, samples = reader.read_mono(longest_s=LONGEST_CLIP_S)
    rate = reader.info.sample_rate
    if like and rate != like.file_rate:
        raise EarmaskError(f"{path}: is at {rate} Hz, but its partner at {like.file_rate} Hz")
    if like and samples != like.file_samples:
        raise EarmaskError(f"{path}: has {samples} samples, but its partner {like.file_samples}")
    return Waveform(torch.from_numpy(audio), rate, samples)
