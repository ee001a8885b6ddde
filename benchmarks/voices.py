"""How much of a laugh, a song or another voice a model removes: a table in the default card.

Each voice clip follows a sentence of the same level, once in every noise at each SNR. A mean score
hides a voice that is erased in one noise only, so run this before you choose a model.

example: python benchmarks/voices.py speech/valid noise/valid voices/valid/laughter --model live
"""

import argparse
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np

import earmask
from earmask.audio import find_audio, read_mono
from earmask.data.noises import looped, unit_rms

RATE = 16_000
SNRS_DB = (20, 10)
WINDOW = RATE // 2
LEVEL = 0.05
PAUSE_DB = -6  # A window this far below its clip's level is a pause, and is not scored.
AUDIBLE_LOSS_DB = 6


def worst_loss_db(output: np.ndarray, voice: np.ndarray) -> float:
    """The loss in the worst window. The gain is a least-squares fit, so noise left in adds none."""
    starts = range(0, max(len(voice) - WINDOW, 0) + 1, WINDOW // 2)
    windows = [(output[at : at + WINDOW], voice[at : at + WINDOW]) for at in starts]
    least = min(
        np.dot(kept, spoken) / np.dot(spoken, spoken)
        for kept, spoken in windows
        if spoken.std() > LEVEL * 10 ** (PAUSE_DB / 20)
    )
    return float(-20 * np.log10(max(least, 1e-5)))


def scenes(
    speech_dir: Path, noise_dir: Path, voice_dir: Path, snr_db: float
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """A name, the noisy scene, and the voice with which it ends."""
    sentences = cycle(find_audio(speech_dir))
    noises = [(path.stem, read_mono(path)) for path in find_audio(noise_dir)]
    for path in find_audio(voice_dir):
        voice = LEVEL * unit_rms(read_mono(path))
        for noise_name, noise in noises:
            clean = np.concatenate([LEVEL * unit_rms(read_mono(next(sentences))), voice])
            masker = LEVEL * unit_rms(looped(noise, 0, len(clean))) * 10 ** (-snr_db / 20)
            yield f"{path.stem} in {noise_name}", clean + masker, voice


def main(speech_dir: Path, noise_dir: Path, voice_dirs: list[Path], model_name: str) -> None:
    model = earmask.load(model_name)
    for voice_dir in voice_dirs:
        for snr_db in SNRS_DB:
            losses_db = [
                (worst_loss_db(model.enhance(noisy, RATE)[-len(voice) :], voice), name)
                for name, noisy, voice in scenes(speech_dir, noise_dir, voice_dir, snr_db)
            ]
            values = np.array([loss_db for loss_db, _ in losses_db])
            worst_db, worst_scene = max(losses_db)
            print(
                f"{voice_dir.name:10} SNR {snr_db} dB  mean {values.mean():5.2f} dB  "
                f"over {AUDIBLE_LOSS_DB} dB {sum(values > AUDIBLE_LOSS_DB):3}/{len(values):<3}  "
                f"worst {worst_db:4.1f} dB: {worst_scene}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("noise", type=Path)
    parser.add_argument("voices", type=Path, nargs="+", help="a folder for each kind of voice")
    parser.add_argument("--model", default="default")
    args = parser.parse_args()
    main(args.speech, args.noise, args.voices, args.model)
