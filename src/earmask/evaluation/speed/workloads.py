"""The things that are timed, on the bundled speech and noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from earmask.audio import find_audio, read_mono
from earmask.auditory import cochleagram
from earmask.grid import SAMPLE_RATE
from earmask.inference import Enhancer
from earmask.metrics import lwhf
from earmask.resources import SAMPLE_DIR
from earmask.state import State

_INPUT_SETS = 3  # rotated, so that no call finds its input in the cache


@dataclass(frozen=True)
class Stage:
    """`run(*inputs[i])` is one call. `precision` is that of its matrix products."""

    run: Callable[..., object]
    inputs: list[tuple[Tensor, ...]]
    precision: str = "float32"

    def __call__(self, call: int) -> object:
        with torch.no_grad():
            return self.run(*self.inputs[call % len(self.inputs)])


@cache
def _recordings() -> tuple[Tensor, Tensor]:
    speech = np.concatenate([read_mono(path) for path in find_audio(SAMPLE_DIR / "speech")[::4]])
    return torch.from_numpy(speech), torch.from_numpy(read_mono(SAMPLE_DIR / "demo/noise.flac"))


def speech_and_noise(batch: int, seconds: float, device: torch.device) -> list[tuple[Tensor, ...]]:
    """Sets of (batch, samples) speech and noise at 0 dB SNR overall, no two rows alike."""
    samples = round(seconds * SAMPLE_RATE)
    starts = 70_001 * torch.arange(_INPUT_SETS * batch, device=device).view(-1, batch, 1)
    loops = [(0.05 * x / x.std()).to(device) for x in _recordings()]
    positions = torch.arange(samples, device=device)
    return [tuple(loop[(first + positions) % len(loop)] for loop in loops) for first in starts]


def measure_stages(sets: list[tuple[Tensor, ...]]) -> dict[str, Stage]:
    """The exact cochleagram and LWHF, which no model changes."""
    masks = [(torch.rand_like(cochleagram(speech)), speech, noise) for speech, noise in sets]
    return {
        "cochleagram": Stage(cochleagram, [(speech + noise,) for speech, noise in sets]),
        "lwhf": Stage(lwhf, list(masks)),
    }


@torch.no_grad()
def model_stages(model: Enhancer, sets: list[tuple[Tensor, ...]]) -> dict[str, Stage]:
    """Each part of the signal path on whole clips, and then `enhance` itself."""
    estimator = model.estimator
    mixtures = [speech + noise for speech, noise in sets]
    blocks = [estimator.with_tail(mixture) for mixture in mixtures]
    features = [estimator.inputs(block, State()) for block in blocks]
    masks = [estimator.mask_of(estimator.logits(x, State())) for x in features]

    def fresh(part: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return lambda *inputs: part(*inputs, State())

    return {
        "features": Stage(fresh(estimator.inputs), [(x,) for x in blocks]),
        "network": Stage(fresh(estimator.network), [(x,) for x in features], model.precision),
        "resynthesis": Stage(fresh(estimator.resynthesise), list(zip(blocks, masks, strict=True))),
        "enhance": Stage(lambda x: model.enhance(x, SAMPLE_RATE), [(x,) for x in mixtures]),
    }


def streaming_step(model: Enhancer) -> Stage:
    """One push of the smallest block that the model works on."""
    speech, noise = speech_and_noise(1, 10, model.device)[0]
    steps = (speech + noise)[0].unfold(0, *[model.estimator.step_samples] * 2)
    return Stage(model.stream(SAMPLE_RATE).push, [(step,) for step in steps])
