"""Our models beside the peers, and our cochleagram beside SciPy's: warm, on one thread.

The systems take turns, so that a change in the machine's speed falls on all alike. To time only
some, give the starts of their names, such as `healy2014 NSNet2`.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from peers import PEERS, Enhance, full_band
from scipy import signal

import earmask
from earmask.auditory import PAPER_FILTERBANK
from earmask.bench.instruments import times_s
from earmask.bench.workloads import speech_and_noise
from earmask.inference.export import export_onnx, one_thread_session
from earmask.inference.precision import fast_precisions
from earmask.models.checkpoint import load_model, shipped_names

CPU = torch.device("cpu")
LENGTHS_S = (3, 60)
ROUNDS = 3


def scipy_cochleagram() -> Enhance:
    centres_hz = PAPER_FILTERBANK.centre_frequencies_hz().clip(max=7999)  # SciPy refuses 8000
    filters = [signal.gammatone(hz, "iir", fs=16_000) for hz in centres_hz]

    def cochleagram(audio: np.ndarray) -> np.ndarray:
        bands = (signal.lfilter(b, a, audio).reshape(-1, 160) for b, a in filters)
        hops = np.stack([np.einsum("ij,ij->i", band, band) for band in bands])
        return hops[:, 1:] + hops[:, :-1]

    return cochleagram


def exported_live() -> Enhance:
    """The 48 kHz graph, called once a hop, and wrapped as the full-band peers are."""
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(load_model("live")[0], Path(folder, "live.onnx"), 48_000)
        session = one_thread_session(Path(folder, "live.onnx"))

    def process(wide: np.ndarray) -> np.ndarray:
        hops, state = wide.reshape(-1, 1, 480), np.zeros(session.get_inputs()[1].shape, np.float32)
        for hop in hops:
            hop[:], state = session.run(None, {"noisy": hop, "state": state})
        return hops.ravel()

    return full_band(process, delay_ms=12)


def cost_ms_per_s(system: Enhance, clips: list[np.ndarray]) -> float:
    times = times_s(lambda call: system(clips[call % len(clips)]), CPU, budget_s=0.5, at_least=1)
    return 1000 * float(np.median(times)) / (len(clips[0]) / 16_000)


def shipped(name: str, precision: str) -> Enhance:
    return partial(earmask.load(name, precision=precision).enhance, sample_rate=16_000)


def makers() -> dict[str, Callable[[], Enhance]]:
    """How to make each system, by its name in the table."""
    models = {
        f"{name}, {precision}": partial(shipped, name, precision)
        for name in shipped_names()
        for precision in (fast_precisions(load_model(name)[0], CPU)[-1], "float32")
    }
    return {
        **PEERS,
        **models,
        "live, ONNX at 48 kHz": exported_live,
        "cochleagram, SciPy": scipy_cochleagram,
        "cochleagram, earmask": lambda: earmask.cochleagram,
    }


def main(wanted: tuple[str, ...]) -> None:
    torch.set_num_threads(1)
    systems = {name: make() for name, make in makers().items() if name.startswith(wanted)}
    sets = [[(s + n)[0].numpy() for s, n in speech_and_noise(1, t, CPU)] for t in LENGTHS_S]
    costs = [
        [[cost_ms_per_s(system, clips) for clips in sets] for system in systems.values()]
        for _ in range(ROUNDS)
    ]
    print(f"{'ms a second of audio':24}", *(f"{length_s:>5} s" for length_s in LENGTHS_S))
    for name, row in zip(systems, np.median(costs, axis=0), strict=True):
        print(f"{name:24}", *(f"{cost:7.2f}" for cost in row))


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or ("",))
