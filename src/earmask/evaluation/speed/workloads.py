"""The things that are timed, on the bundled speech and noise."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from torch import Tensor

from earmask.audio import find_audio, read_mono
from earmask.auditory import cochleagram
from earmask.evaluation.speed.instruments import clock_s
from earmask.grid import SAMPLE_RATE
from earmask.inference import Enhancer
from earmask.metrics import lwhf
from earmask.resources import SAMPLE_DIR
from earmask.state import State
from earmask.training.config import configure
from earmask.training.job import train

_INPUT_SETS = 3  # rotated, so that no call finds its input in the cache
_TRAINING_WARM_UP_STEPS = 8
_TRAINING_CLIP_S = 4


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


class _Stopwatch(Callback):
    """Times the steps after the warm-up, and then ends the job."""

    def __init__(self, budget_s: float) -> None:
        self._budget_s = budget_s
        self.start_s = self.step_s = 0.0

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        timed_steps = trainer.global_step - _TRAINING_WARM_UP_STEPS
        if timed_steps == 0:
            self.start_s = clock_s(module.device)
        # The loader works ahead, so a GPU needs many steps to show the rate that it can keep up.
        elif timed_steps > 0 and timed_steps % (20 if module.on_gpu else 2) == 0:
            elapsed_s = clock_s(module.device) - self.start_s
            self.step_s = elapsed_s / timed_steps
            trainer.should_stop |= elapsed_s > self._budget_s


def training_step_s(
    model: str, device: torch.device, batch: int, budget_s: float
) -> tuple[float, float]:
    """The time and the audio of a step, in seconds, in a real job that goes on from `model`."""
    stopwatch = _Stopwatch(budget_s)
    devices = [device.index or 0] if device.type == "cuda" else 1
    with tempfile.TemporaryDirectory() as folder:
        config = configure(
            [
                f"init={model}",
                f"run_dir={Path(folder, 'run')}",
                f"data.batch_size={batch}",
                f"data.clip_s={_TRAINING_CLIP_S}",
                f"data.shuffle_steps={1 if device.type == 'cuda' else 2}",
                "data.valid_mixtures=1",
                f"data.noise={SAMPLE_DIR / 'demo/noise.flac'}",
                "mixing=varied",
                f"trainer.accelerator={device.type}",
                f"trainer.devices={devices}",
                "trainer.steps_per_epoch=1000000",
                "trainer.log_every_n_steps=100",
            ]
        )
        train(config, [stopwatch], quiet=True)
    return stopwatch.step_s, batch * _TRAINING_CLIP_S
