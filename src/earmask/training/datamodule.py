"""Which mixtures each step, rank and worker gets."""

import itertools
import os
import signal
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from lightning.pytorch import LightningDataModule, Trainer
from torch.utils.data import DataLoader, Dataset

from earmask.data.assembly import Material
from earmask.data.drawing import Drawer
from earmask.data.mixing import Draws, draw_batch
from earmask.training.module import MaskLearner

Key = tuple[int, range] | None  # an epoch and indices within it, or no new mixtures
_VALIDATION_SEED = 2**32  # no job's seed
_MAX_WORKERS = 6


class Batches(Dataset[tuple[Draws | None, int]]):
    """A key's draws, and how many of them count: a key without indices gets a stand-in."""

    def __init__(self, drawer: Drawer, seed: int) -> None:
        self.drawer, self.seed = drawer, seed

    def __getitem__(self, key: Key) -> tuple[Draws | None, int]:
        if key is None:
            return None, 0
        epoch, indices = key
        return draw_batch(self.drawer, self.seed, epoch, indices or [0]), len(indices)


class _TrainingKeys:
    """Endless keys from the trainer's present step, so a resumed job needs no loader state.

    Where steps pool their mixtures, the first of them gets them all.
    """

    def __init__(self, trainer: Trainer, batch_size: int, steps_per_epoch: int) -> None:
        self._trainer = trainer
        self._batch_size, self._steps_per_epoch = batch_size, steps_per_epoch

    def __iter__(self) -> Iterator[Key]:
        trainer = self._trainer
        first_step = trainer.global_step
        pooled = cast(MaskLearner, trainer.lightning_module).pooled_steps
        for step in itertools.count(first_step):
            epoch, step_in_epoch = divmod(step - step % pooled, self._steps_per_epoch)
            first = (
                step_in_epoch * trainer.world_size + trainer.global_rank * pooled
            ) * self._batch_size
            is_new = step % pooled == 0 or step == first_step
            yield (epoch, range(first, first + pooled * self._batch_size)) if is_new else None


class Mixtures(LightningDataModule):
    """Fresh mixtures for every training step, and the same ones for every validation."""

    trainer: Trainer

    def __init__(self, material: Material, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.train = Batches(material.train, config["seed"])
        self.valid = Batches(material.valid, _VALIDATION_SEED)
        self._data, self._steps_per_epoch = config["data"], config["trainer"]["steps_per_epoch"]

    def train_dataloader(self) -> DataLoader[Any]:
        workers = self._data["workers"]
        if workers == "auto":
            # On a CPU the cores are better spent on the network.
            share = (os.cpu_count() or 1) // self.trainer.num_devices
            workers = min(_MAX_WORKERS, share - 1) if self._is_on_gpu() else 0
        keys = _TrainingKeys(self.trainer, self._data["batch_size"], self._steps_per_epoch)
        return self._loader(self.train, keys, max(workers, 0))

    def val_dataloader(self) -> DataLoader[Any]:
        # Every rank must take as many steps; the spare ones count for nothing.
        size, ranks = self._data["batch_size"], self.trainer.world_size
        mixtures = range(self._data["valid_mixtures"])
        firsts = range(self.trainer.global_rank * size, len(mixtures) + size * ranks, size * ranks)
        steps = -(-len(mixtures) // (size * ranks))
        return self._loader(self.valid, [(0, mixtures[i : i + size]) for i in firsts[:steps]], 0)

    def _is_on_gpu(self) -> bool:
        return self.trainer.strategy.root_device.type == "cuda"

    def _loader(self, batches: Batches, keys: Iterable[Key], workers: int) -> DataLoader[Any]:
        return DataLoader(
            batches,
            None,
            sampler=keys,
            num_workers=workers,
            pin_memory=self._is_on_gpu(),
            worker_init_fn=_outlive_signals,
        )


def _outlive_signals(_worker: int) -> None:
    """The job needs its workers until it has saved itself, and then shuts them down."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
