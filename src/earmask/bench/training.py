"""Time the steps of a real training job, on the bundled speech and noise."""

import tempfile
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer

from earmask.bench.instruments import clock_s
from earmask.data.config import DataConfig
from earmask.inference import Enhancer
from earmask.resources import SAMPLE_DIR
from earmask.training.compose import configure
from earmask.training.job import train

_WARM_UP_STEPS = 8
_LEAST_GPU_POOLS = 30  # the loader works ahead, so it takes many to show the rate it can keep up


class _Stopwatch(Callback):
    """Times whole pools of steps after the warm-up, and then ends the job."""

    def __init__(self, budget_s: float, shuffle_steps: int) -> None:
        self._budget_s, self._shuffle_steps = budget_s, shuffle_steps
        self.start_s = self.step_s = 0.0

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        pool_steps = self._shuffle_steps if module.shuffles_frames else 1
        timed_steps = trainer.global_step - -(-_WARM_UP_STEPS // pool_steps) * pool_steps
        if timed_steps == 0:
            self.start_s = clock_s(module.device)
        elif (
            timed_steps > 0
            and timed_steps % (pool_steps * (_LEAST_GPU_POOLS if module.on_gpu else 1)) == 0
        ):
            elapsed_s = clock_s(module.device) - self.start_s
            self.step_s = elapsed_s / timed_steps
            trainer.should_stop |= elapsed_s > self._budget_s


def training_step_s(
    model: Enhancer, batch_factor: int, budget_s: float
) -> tuple[float, int, float]:
    """Time a real job that goes on from `model` with its own recipe.

    Returns:
        The seconds that a step takes, its batch size, and the seconds of audio in it.
    """
    device, recipe = (
        model.device,
        {**vars(DataConfig()), **model.record.get("config", {}).get("data", {})},
    )
    batch, clip_s = batch_factor * recipe["batch_size"], recipe["clip_s"]
    stopwatch = _Stopwatch(budget_s, recipe["shuffle_steps"])
    with tempfile.TemporaryDirectory() as folder:
        config = configure(
            [
                f"init={model.name}",
                f"run_dir={Path(folder, 'run')}",
                f"data.batch_size={min(batch, 4096)}",
                f"data.clip_s={clip_s}",
                f"data.shuffle_steps={recipe['shuffle_steps']}",
                "data.valid_mixtures=1",
                f"data.noise={SAMPLE_DIR / 'demo/noise.flac'}",
                f"trainer.accelerator={device.type}",
                f"trainer.devices={[device.index] if device.type == 'cuda' else 1}",
                "trainer.steps_per_epoch=1000000",
                "trainer.log_every_n_steps=100",
            ]
        )
        train(config, [stopwatch], quiet=True)
    return stopwatch.step_s, config.data.batch_size, config.data.batch_size * clip_s
