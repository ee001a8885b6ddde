"""A model in conditions other than its test: the table in the default model's card.

example: python benchmarks/conditions.py speech/valid noise/valid --model default
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy.signal import butter, fftconvolve, sosfiltfilt

import earmask
from earmask.data.mixing import noise_gain
from earmask.data.noises import simulated_room
from earmask.evaluation.mixtures import mixed_set
from earmask.metrics import stoi

RATE = 16_000
TELEPHONE = butter(6, (300, 3400), "bandpass", fs=RATE, output="sos")


def ratio_db(signal: torch.Tensor, other: torch.Tensor) -> float:
    return float(20 * (signal.norm() / other.norm()).log10())


def main(speech_dir: Path, noise_dir: Path, model_name: str) -> None:
    model, rng, results = earmask.load(model_name), np.random.default_rng(0), defaultdict(list)
    for make in mixed_set(speech_dir, noise_dir, [0], seed=0, problems=[]).values():
        mixture = make()
        speech, noise = mixture.clean, mixture.noise
        room = fftconvolve(speech, simulated_room(RATE, rng))[: len(speech)]
        narrow = sosfiltfilt(TELEPHONE, torch.stack([speech, noise]))
        for name, parts in (("telephone band", narrow), ("simulated room", [room, noise])):
            target, masker = torch.tensor(np.array(parts), dtype=torch.float32)
            noisy = target + masker * noise_gain(target, masker, 0)
            results[f"{name}, STOI before"].append(stoi(noisy, target))
            results[f"{name}, STOI after"].append(stoi(model.enhance(noisy, RATE), target))
        results["clean speech, STOI"].append(stoi(model.enhance(speech, RATE), speech))
        results["noise alone, dB removed"].append(ratio_db(noise, model.enhance(noise, RATE)))
        loud, quiet = (model.enhance(gain * (speech + noise), RATE) / gain for gain in (1, 0.01))
        results["40 dB quieter, dB SNR"].append(ratio_db(loud, quiet - loud))
    for name, values in results.items():
        print(f"{name:30} mean {np.mean(values):7.3f}  lowest {min(values):7.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("noise", type=Path)
    parser.add_argument("--model", default="default")
    args = parser.parse_args()
    main(args.speech, args.noise, args.model)
