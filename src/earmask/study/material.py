"""The speech and the maskers from which a study's stimuli are made."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask.audio import find_audio, read_mono
from earmask.data.mixing import at_snr
from earmask.data.noises import SPEECH_NOISES, looped, noise_of_speech
from earmask.study.orders import seeded
from earmask.tables import first_few

ITEM_RANGE_SECONDS = (0.1, 60)
MAX_SECONDS = 3 * 3600
MAX_SNR_DB = 60
_FAULTS_NAMED = 10

# Each item's waveform at 16 kHz, by its path within the folder without the suffix.
Material = Mapping[str, np.ndarray]


class Masker(NamedTuple):
    """A noise that is played in a loop."""

    name: str
    loop: np.ndarray

    def draw(self, samples: int, rng: np.random.Generator) -> tuple[Tensor, int]:
        """A stretch from a random start, and that start."""
        start = int(rng.integers(len(self.loop)))
        return torch.from_numpy(looped(self.loop, start, samples)).float(), start

    def at_snr(
        self, speech: Tensor, noise: Tensor, snr_db: float, spoken: slice = slice(None)
    ) -> Tensor:
        """A stretch of this noise, scaled to `snr_db` over the `spoken` part of `speech`."""
        if not abs(snr_db) <= MAX_SNR_DB:
            raise EarmaskError(f"an SNR must lie within ±{MAX_SNR_DB} dB, not at {snr_db:g}")
        if not noise[spoken].any():
            raise EarmaskError(
                f"{self.name}: the noise has a silence as long as an item; cut it out"
            )
        return at_snr(speech, noise, snr_db, spoken)[1]


def read_material(folder: str | Path) -> Material:
    """Read a folder in which each file is one word, syllable or sentence.

    Args:
        folder: The recordings. Each may last 0.1 to 60 s, and all together 3 hours.

    Returns:
        Each item's waveform at 16 kHz, by its path within the folder without the suffix.

    Example:
        >>> earmask.audio.write_audio("items/young-man.wav", earmask.example_audio()[0], 16000)
        >>> list(read_material("items"))
        ['young-man']
    """
    material: dict[str, np.ndarray] = {}
    samples, faults = 0, []
    for path in find_audio(folder):
        item = path.relative_to(folder).with_suffix("").as_posix()
        try:
            if item in material:
                raise EarmaskError(f"{path}: another file has this name with a different suffix")
            material[item] = _read_sound(path, *ITEM_RANGE_SECONDS)
        except EarmaskError as error:
            faults.append(str(error))
            continue
        if (samples := samples + len(material[item])) > MAX_SECONDS * SAMPLE_RATE:
            raise EarmaskError(f"{folder}: holds more than {MAX_SECONDS // 3600} hours of speech")
    if faults:  # leaving an item out would change the design
        raise EarmaskError("; ".join(first_few(faults, _FAULTS_NAMED, "and {} more")))
    return material


def make_masker(noise: str | Path, material: Material, seed: int = 0) -> Masker:
    """Make the noise for a study.

    Args:
        noise: "speech-shaped", "babble" (20 streams of the material), or the path of an audio file.
        material: The speech from which the first two are made.
        seed: The seed of their random draws.

    Returns:
        A `Masker`, with the noise's `name` and its waveform as `loop`.

    Example:
        >>> make_masker("babble", {"sentence": earmask.example_audio()[0]}).loop.shape
        (160000,)
    """
    if noise in SPEECH_NOISES:
        return Masker(
            str(noise), noise_of_speech(str(noise), [*material.values()], seeded(seed, noise))
        )
    if not Path(noise).is_file():
        raise EarmaskError(
            f"{noise}: the noise must be {', '.join(SPEECH_NOISES)} or one audio file"
        )
    return Masker(Path(noise).stem, _read_sound(Path(noise), 1, MAX_SECONDS))


def rms(audio: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(audio, dtype=float))))


def _read_sound(path: Path, shortest_s: float, longest_s: float) -> np.ndarray:
    audio = read_mono(path, longest_s=longest_s)
    if len(audio) < shortest_s * SAMPLE_RATE:
        raise EarmaskError(f"{path}: lasts under {shortest_s} s")
    if not audio.any():
        raise EarmaskError(f"{path}: is silent")
    return audio
