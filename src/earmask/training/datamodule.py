"""The Lightning data module, which decides the mixtures of each step, process and worker."""

import itertools
import math
import os
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.pytorch import LightningDataModule, Trainer
from lightning_utilities import apply_to_collection
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from earmask._core.devices import usable_cores
from earmask._core.schema import from_plain
from earmask.data.assembly import TrainingData, assemble
from earmask.data.config import DataConfig, MixingConfig
from earmask.data.mixing import Draws, Mixtures, draw_batch, mix
from earmask.data.sampler import MixtureSampler
from earmask.training import cluster, presets
from earmask.training.config import JobConfig, TrainerConfig

Key = tuple[int, range]  # an epoch, and indices within it
_VALIDATION_SEED = 2**32  # no job's seed
_MAX_WORKERS = 6
_SHARED_MEMORY = "/dev/shm"
_BYTES_A_SAMPLE = 8  # two 16-bit sources, sped up, with their rooms
_STATISTICS_S = 600  # of training mixtures, on which the features' statistics are measured


class MixtureBatch(NamedTuple):
    """What a step gets: `speech` and `noise`, (batch, samples) at 16 kHz, whose sum is the mixture.

    Attributes:
        emphasis: Undoes a scene's changes of level, or is None.
        part, parts: The same mixtures come for `parts` steps, each of which takes its share of the
            frames. In validation, `parts` is 0 for a stand-in that only keeps processes in step.
    """

    speech: Tensor
    noise: Tensor
    emphasis: Tensor | None = None
    part: int = 0
    parts: int = 1


class _Step(NamedTuple):
    draws: Draws | None  # None goes on with the mixtures of the step before
    part: int = 0
    parts: int = 1


class _Draws(Dataset[Draws]):
    def __init__(self, sampler: MixtureSampler, seed: int, as_arrays: bool = False) -> None:
        self.sampler, self.seed, self.as_arrays = sampler, seed, as_arrays

    def __getitem__(self, key: Key) -> Draws:
        draws = draw_batch(self.sampler, self.seed, *key)
        # A worker sends tensors through shared memory, and arrays through a pipe.
        return apply_to_collection(draws, Tensor, Tensor.numpy) if self.as_arrays else draws


class MixtureDataModule(LightningDataModule):
    """Fresh mixtures for every training step, and the same ones for every validation.

    A mixture depends only on the seed and the step, so a resumed run needs no loader state.
    Processes get different mixtures. Each step receives a `MixtureBatch` on its device.

    Args:
        speech: A folder, a file or a list of clean speech. The default is the bundled speech.
        noise: The same for noise. Without it, all noise is generated.
        mixing: "plain", "varied", "scenes", or a mapping of `mixing.*` settings.
        seed: The seed from which the training mixtures are drawn.
        steps_per_epoch: Mixtures never run out, so an epoch is simply this many steps.
        data: Any other `data.*` setting, such as `batch_size`, `clip_s` or `valid_speech`.

    Example:
        >>> data = MixtureDataModule(mixing="varied", batch_size=8, clip_s=4)
        >>> data.mixtures(range(2)).speech.shape
        torch.Size([2, 64000])
    """

    trainer: Trainer
    _shared: Mixtures

    def __init__(
        self,
        speech: str | os.PathLike[str] | None = None,
        noise: str | os.PathLike[str] | None = None,
        *,
        mixing: Any = "plain",
        seed: int = 0,
        steps_per_epoch: int = TrainerConfig.steps_per_epoch,
        **data: Any,
    ) -> None:
        super().__init__()
        data |= {"speech": speech, "noise": noise}
        data = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in data.items()}
        self.config = from_plain(DataConfig, data, "data.")
        self.mixing = from_plain(MixingConfig, presets.section("mixing", mixing), "mixing.")
        self.seed, self.steps_per_epoch = seed, steps_per_epoch
        self.is_endless = False  # whether Lightning sees the whole run as one epoch

    @classmethod
    def from_config(cls, config: JobConfig) -> "MixtureDataModule":
        """Make the data module of a whole recipe.

        Args:
            config: The settings, from `configure`.

        Example:
            >>> config = earmask.training.configure(["data.batch_size=8"])
            >>> MixtureDataModule.from_config(config).config.batch_size
            8
        """
        return cls(
            mixing=config.mixing,
            seed=config.seed,
            steps_per_epoch=config.trainer.steps_per_epoch,
            **asdict(config.data),
        )

    @cached_property
    def corpora(self) -> TrainingData:
        """The recordings, which are decoded and split on first use."""
        return assemble(self.config, self.mixing)

    def mixtures(self, indices: Iterable[int] | None = None) -> MixtureBatch:
        """Draw some training mixtures on the CPU, for example to listen to them.

        Args:
            indices: Which mixtures of the first epoch to draw. The default is ten minutes of them.

        Returns:
            A batch whose `speech` and `noise` are (mixtures, samples) at 16 kHz.
        """
        if indices is None:
            indices = range(math.ceil(_STATISTICS_S / self.config.clip_s))
        return MixtureBatch(*mix(draw_batch(self.corpora.train, self.seed, 0, indices)))

    def train_dataloader(self) -> Iterable[_Step]:
        return _TrainingSteps(self) if self.is_endless else _TrainingEpoch(self)

    def val_dataloader(self) -> Iterable[_Step]:
        return _ValidationSteps(self)

    def on_after_batch_transfer(self, batch: _Step, dataloader_idx: int) -> MixtureBatch:
        # Validation may interrupt steps that share their mixtures, so only those are kept.
        mixtures = self._shared if batch.draws is None else mix(batch.draws)
        if batch.parts > 1:
            self._shared = mixtures
        return MixtureBatch(*mixtures, batch.part, batch.parts)


class _TrainingSteps:
    """Endless steps from the trainer's present one.

    The loader fetches whole pools, so its workers all draw at once even where many steps share one.
    This is no `DataLoader` itself, so Lightning does not split it between processes again.
    """

    def __init__(self, module: MixtureDataModule) -> None:
        self._module, trainer = module, module.trainer
        shuffles = getattr(trainer.lightning_module, "shuffles_frames", False)
        self._parts = module.config.shuffle_steps if shuffles else 1
        self._is_on_gpu = trainer.strategy.root_device.type == "cuda"

    def __iter__(self) -> Iterator[_Step]:
        trainer, parts = self._module.trainer, self._parts
        first_pool, first_part = divmod(
            trainer.global_step * trainer.accumulate_grad_batches, parts
        )
        workers = self._workers()
        as_arrays = not self._fits_shared_memory(workers)
        loader = DataLoader(
            _Draws(self._module.corpora.train, self._module.seed, as_arrays),
            None,
            collate_fn=_as_it_is,
            sampler=map(self._key, itertools.count(first_pool * parts, parts)),
            num_workers=workers,
            # A worker that is not forked would run the user's script again.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
            pin_memory=self._is_on_gpu,
            worker_init_fn=_outlive_signals,
            generator=torch.Generator(),  # leaves the caller's random numbers alone
        )
        for fetched in loader:
            draws = apply_to_collection(fetched, np.ndarray, torch.from_numpy)
            for part in range(first_part, parts):
                yield _Step(draws if part == first_part else None, part, parts)
            first_part = 0

    def _key(self, step: int) -> Key:
        trainer, size = self._module.trainer, self._module.config.batch_size
        epoch, step_in_epoch = divmod(step, self._module.steps_per_epoch)
        first = (step_in_epoch * trainer.world_size + trainer.global_rank * self._parts) * size
        return epoch, range(first, first + self._parts * size)

    def _fits_shared_memory(self, workers: int) -> bool:
        """Whether the loader's batches fit in shared memory, of which Docker gives only 64 MB."""
        if not Path(_SHARED_MEMORY).is_dir():
            return True
        mixtures = self._parts * self._module.config.batch_size
        pool_bytes = mixtures * self._module.corpora.train.samples * _BYTES_A_SAMPLE
        in_flight = (2 * workers + 2) * self._module.trainer.num_devices
        return in_flight * pool_bytes < shutil.disk_usage(_SHARED_MEMORY).free

    def _workers(self) -> int:
        if isinstance(workers := self._module.config.workers, int):
            return workers
        if not self._is_on_gpu:  # the cores are better spent on the network
            return 0
        # Slurm grants cores to each process; otherwise the processes share the machine's.
        sharers = 1 if "SLURM_CPUS_PER_TASK" in os.environ else self._module.trainer.num_devices
        return max(min(_MAX_WORKERS, usable_cores() // sharers - 1), 0)


class _TrainingEpoch(_TrainingSteps):
    def __len__(self) -> int:
        return self._module.steps_per_epoch

    def __iter__(self) -> Iterator[_Step]:
        return itertools.islice(super().__iter__(), len(self))


class _ValidationSteps:
    """This process's share of the validation mixtures. All processes take as many steps."""

    def __init__(self, module: MixtureDataModule) -> None:
        trainer, size = module.trainer, module.config.batch_size
        self._draws = _Draws(module.corpora.valid, _VALIDATION_SEED)
        mixtures = range(module.config.valid_mixtures)
        firsts = range(0, len(mixtures), size * trainer.world_size)
        self._indices = [mixtures[first + size * trainer.global_rank :][:size] for first in firsts]

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[_Step]:
        for indices in self._indices:
            yield _Step(self._draws[0, indices or range(1)], parts=int(bool(indices)))


def _as_it_is(draws: Any) -> Any:
    return draws


def _outlive_signals(_worker: int) -> None:
    """Make a loader worker ignore signals, since the job needs it until it has saved itself."""
    for number in (signal.SIGINT, signal.SIGTERM, *cluster.requeue_signals()):
        signal.signal(number, signal.SIG_IGN)
