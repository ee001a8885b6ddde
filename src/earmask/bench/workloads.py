"""The workloads that `earmask bench` times, on the bundled speech and noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from earmask._core.grid import SAMPLE_RATE
from earmask._core.state import State
from earmask.audio import example_audio, find_audio, read_mono
from earmask.auditory import cochleagram
from earmask.inference import Enhancer
from earmask.inference.precision import as_prepared
from earmask.inference.stream import MOST_CHANNEL_FRAMES
from earmask.metrics import lwhf
from earmask.models.block import Block
from earmask.resources import SAMPLE_DIR

_INPUT_SETS = 3  # rotated, so that no call finds its input in the cache


@dataclass(frozen=True)
class Stage:
    """`run(*inputs[i])` is one call. `precision` is that of its matrix products."""

    run: Callable[..., object]
    inputs: list[tuple[Tensor, ...]]
    precision: str = "float32"

    def __call__(self, call: int) -> object:
        inputs = self.inputs[call % len(self.inputs)]
        with torch.no_grad(), as_prepared(inputs[0].device):
            return self.run(*inputs)


@cache
def _recordings() -> tuple[Tensor, Tensor]:
    speech = np.concatenate([read_mono(path) for path in find_audio(SAMPLE_DIR / "speech")[::4]])
    return torch.from_numpy(speech), torch.from_numpy(example_audio()[1])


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
    module = model.module
    mixtures = [speech + noise for speech, noise in sets]
    blocks = [module.with_tail(mixture) for mixture in mixtures]

    def features(block: Tensor) -> Tensor:
        return module.extract_features(module.prepare_block(block, State()))

    def network(inputs: Tensor) -> Tensor:
        state, pieces = State(), inputs.split(MOST_CHANNEL_FRAMES, dim=1)
        outputs = [module.run_network(piece, state) for piece in pieces]
        return torch.cat(outputs, dim=1) if len(outputs) > 1 else outputs[0]

    def resynthesis(block: Tensor, outputs: Tensor) -> Tensor:
        return module.apply_outputs(block, Block(block, State()), outputs).audio

    inputs = [features(block) for block in blocks]
    return {
        "features": Stage(features, [(block,) for block in blocks]),
        "network": Stage(network, [(x,) for x in inputs], model.precision),
        "resynthesis": Stage(resynthesis, list(zip(blocks, map(network, inputs), strict=True))),
        "enhance": Stage(lambda x: model.enhance(x, SAMPLE_RATE), [(x,) for x in mixtures]),
    }


def streaming_step(model: Enhancer) -> Stage:
    """One push of the smallest block that the model works on."""
    speech, noise = speech_and_noise(1, 10, model.device)[0]
    steps = (speech + noise)[0].unfold(0, *[model.module.step_samples] * 2)
    return Stage(model.stream(SAMPLE_RATE).push, [(step,) for step in steps])
