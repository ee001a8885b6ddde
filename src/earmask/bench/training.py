"""The pace of a real training job, on the bundled speech and noise."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from earmask.bench.instruments import clock_s
from earmask.resources import SAMPLE_DIR
from earmask.training.compose import configure
from earmask.training.job import train

_WARM_UP_STEPS = 8
_CLIP_S = 4


class _Stopwatch(Callback):
    """Times the steps after the warm-up, and then ends the job."""

    def __init__(self, budget_s: float) -> None:
        self._budget_s = budget_s
        self.start_s = self.step_s = 0.0

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        timed_steps = trainer.global_step - _WARM_UP_STEPS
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
                f"data.clip_s={_CLIP_S}",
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
    return stopwatch.step_s, batch * _CLIP_S
