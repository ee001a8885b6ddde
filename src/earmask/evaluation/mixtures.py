"""The mixtures to score: speech and noise mixed at chosen SNRs, or clean and noisy pairs.

A set maps each name to a function that makes that mixture, so only one is in memory at a time.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask.audio import find_audio, read_mono
from earmask.data.mixing import at_snr
from earmask.data.noises import SPEECH_NOISES, looped, noise_of_speech
from earmask.data.pairing import flat_name, named_files, partners, printable
from earmask.evaluation.clips import Waveform, read_clip

MIXTURE_NAME = re.compile(r".+__.+__[+-][\d.e+-]+dB__seed\d+")  # as `mixed_set` makes it
MAX_SNR_DB = 100
MAX_PEAK = 0.99
_NOISE_UTTERANCES = 100  # from which a noise is made
QUIET_STRETCH_DB = -30
# Independent speech and noise correlate far less; more means that the speech is left in the noise.
MAX_CORRELATION = 0.2


@dataclass(frozen=True)
class Mixture:
    """One mixture to score. If it is not clean speech plus noise, `noise` is None and `snr_db` NaN.

    `path` is the file beside which a transcript may lie.
    """

    path: Path
    utterance: str
    noise_name: str
    snr_db: float
    clean: Tensor | None
    noisy: Waveform
    noise: Tensor | None


MixtureSet = dict[str, Callable[[], Mixture]]


def mixed_set(
    speech_dir: Path, noise_source: Path, snrs_db: Sequence[float], seed: int, problems: list[str]
) -> MixtureSet:
    """Each utterance with one stretch of noise, at every whole-clip SNR.

    `noise_source` is a file, a folder, or one of `SPEECH_NOISES`. The noise files share the
    utterances evenly. Files that cannot be used go to `problems`.
    """
    if not all(abs(snr_db) <= MAX_SNR_DB for snr_db in snrs_db):
        raise EarmaskError(f"an SNR must lie between {-MAX_SNR_DB} and {MAX_SNR_DB} dB")
    if seed < 0:
        raise EarmaskError(f"the seed must be 0 or more, not {seed}")
    rng = np.random.default_rng(seed)
    utterances = list(named_files(speech_dir, problems).items())
    # The set is ordered by noise and then by utterance, so each file is decoded once.
    read_speech, read_noise = lru_cache(1)(read_clip), lru_cache(1)(read_mono)
    noises: list[tuple[str, Callable[[], np.ndarray]]]
    if str(noise_source) in SPEECH_NOISES and not noise_source.exists():
        voices = _with_sound([path for _, path in utterances], _NOISE_UTTERANCES, rng, problems)
        loop = noise_of_speech(str(noise_source), [audio for _, audio in voices], rng)
        noises = [(str(noise_source), lambda: loop)]
    else:
        folder = noise_source.parent if noise_source.is_file() else noise_source
        paths = [noise_source] if noise_source.is_file() else find_audio(noise_source)
        noises = [
            (_subfolder(path, folder) or flat_name(path, folder), partial(read_noise, path))
            for path, _ in _with_sound(paths, len(utterances), rng, problems)
        ]
    order = rng.permutation(len(utterances)).tolist()

    def mix(
        index: int, whole_noise: Callable[[], np.ndarray], noise_name: str, snr_db: float
    ) -> Mixture:
        utterance, path = utterances[index]
        speech = read_speech(path).audio
        noise = torch.zeros_like(speech)
        if speech.any():
            stretch_rng = np.random.default_rng([seed, index])
            noise = torch.from_numpy(_stretch(whole_noise(), len(speech), stretch_rng))
            speech, noise = at_snr(speech, noise, snr_db)
            peak = float(torch.maximum(speech.abs(), (speech + noise).abs()).max())
            speech, noise = (part * min(1, MAX_PEAK / peak) for part in (speech, noise))
        noisy = Waveform(speech + noise, SAMPLE_RATE, len(speech))
        return Mixture(path, utterance, noise_name, snr_db, speech, noisy, noise)

    mixtures: MixtureSet = {}
    for turn, (noise_name, whole_noise) in enumerate(noises):
        for index in sorted(order[turn :: len(noises)]):
            for snr_db in snrs_db:
                # The name tells the whole recipe, so files made from another set will not pair.
                name = f"{utterances[index][0]}__{noise_name}__{snr_db:+g}dB__seed{seed}"
                mixtures[name] = partial(mix, index, whole_noise, noise_name, snr_db)
    return mixtures


def paired_set(clean_dir: Path, noisy_dir: Path, problems: list[str]) -> MixtureSet:
    """Files of the same name in two folders. Those without a partner go to `problems`."""
    clean_paths = named_files(clean_dir, problems)

    def pair(name: str, noisy_path: Path) -> Mixture:
        clean = read_clip(clean_paths[name])
        noisy = read_clip(noisy_path, like=clean)
        speech, noise = clean.audio, noisy.audio - clean.audio
        if abs(speech @ noise) > MAX_CORRELATION * speech.norm() * noise.norm():
            return Mixture(clean_paths[name], name, "", math.nan, speech, noisy, None)
        snr_db = float(20 * torch.log10(speech.norm() / noise.norm()))
        return Mixture(clean_paths[name], name, "", snr_db, speech, noisy, noise)

    noisy_paths = partners(clean_paths, noisy_dir, problems)
    return {name: partial(pair, name, path) for name, path in noisy_paths.items()}


def noisy_set(noisy_dir: Path, problems: list[str]) -> MixtureSet:
    """Recordings that have no clean version."""

    def alone(name: str, path: Path) -> Mixture:
        return Mixture(path, name, "", math.nan, None, read_clip(path), None)

    files = named_files(noisy_dir, problems)
    return {name: partial(alone, name, path) for name, path in files.items()}


def _with_sound(
    paths: Sequence[Path], most: int, rng: np.random.Generator, problems: list[str]
) -> Iterator[tuple[Path, np.ndarray]]:
    """Up to `most` of the files that hold sound, in random order, with their audio."""
    found = 0
    for index in rng.permutation(len(paths)):
        try:
            audio = read_mono(paths[index])
            if not audio.any():
                raise EarmaskError(f"{paths[index]}: is silent")
        except EarmaskError as error:
            problems.append(str(error))
            continue
        yield paths[index], audio
        if (found := found + 1) == most:
            return
    if not found:
        raise EarmaskError(f"no file can serve as noise; {problems[-1]}")


def _subfolder(path: Path, folder: Path) -> str:
    first, *rest = path.relative_to(folder).parts
    return printable(first) if rest else ""


def _stretch(noise: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """A random stretch that is not nearly silent. A noise that is too short is looped."""
    if len(noise) < samples:
        return looped(noise, -int(rng.integers(len(noise))) % len(noise), samples)
    peak = max(noise.max(), -noise.min())
    for start in rng.integers(len(noise) - samples + 1, size=100):
        stretch = noise[start : start + samples]
        if np.abs(stretch).max() > peak * 10 ** (QUIET_STRETCH_DB / 20):
            return stretch
    start = min(int(np.abs(noise).argmax()), len(noise) - samples)
    return noise[start : start + samples]
