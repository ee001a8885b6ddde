"""Milliseconds a call of the public functions, warm and on one thread, from tiny to long input."""

import numpy as np
import torch

import earmask
from earmask import features, metrics
from earmask.bench.instruments import times_s
from earmask.bench.workloads import speech_and_noise

CPU = torch.device("cpu")
LENGTHS_S = (0.5, 6, 60, 600)


def times_ms(length_s: float) -> dict[str, float]:
    speech, noise = (rows[0] for rows in speech_and_noise(1, length_s, CPU)[0])
    model, mixture, mask = earmask.load(), speech + noise, earmask.ideal_binary_mask(speech, noise)
    calls = {
        "enhance": lambda _: model.enhance(mixture, 16_000),
        "estimate_mask": lambda _: model.estimate_mask(mixture, 16_000),
        "cochleagram": lambda _: earmask.cochleagram(mixture),
        "ideal_binary_mask": lambda _: earmask.ideal_binary_mask(speech, noise),
        "resynthesise": lambda _: earmask.resynthesise(mixture, mask),
        "subbands": lambda _: earmask.subbands(mixture),
        "ams": lambda _: features.ams(mixture),
        "rasta_plp": lambda _: features.rasta_plp(mixture),
        "mfcc": lambda _: features.mfcc(mixture),
        "lwhf": lambda _: earmask.lwhf(mask, speech, noise),
        "stoi": lambda _: metrics.stoi(mixture, speech),
        "si_sdr": lambda _: metrics.si_sdr(mixture, speech),
    }
    return {name: 1000 * np.median(times_s(call, CPU, 0.2, 1)) for name, call in calls.items()}


if __name__ == "__main__":
    torch.set_num_threads(1)
    columns = [times_ms(length_s) for length_s in LENGTHS_S]
    print(f"{'ms a call':18}", *(f"{length_s:>7} s" for length_s in LENGTHS_S))
    for name in columns[0]:
        print(f"{name:18}", *(f"{column[name]:9.2f}" for column in columns))
