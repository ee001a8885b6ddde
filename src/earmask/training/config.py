"""The settings of a training job. docs/training.md describes each of them."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from earmask._core.errors import EarmaskError, check_choice, check_range
from earmask._core.registry import PartConfig, parameters_of
from earmask._core.schema import from_plain
from earmask.data.config import DataConfig, MixingConfig
from earmask.models import ModelConfig
from earmask.models.registry import FEATURES, FILTERS, NETWORKS
from earmask.training.losses import checked_weights
from earmask.training.optimizers import OPTIMIZERS

BUDGETS = ("max_epochs", "max_steps", "max_time")
VALIDATION_MEASURES = ("hit", "fa", "hit_fa", "loss", "lwhf", "r1", "r2", "stoi", "si_sdr")
LOWER_IS_BETTER = ("loss", "fa", "r1", "r2")
PARTS = {
    "features": FEATURES,
    "network": NETWORKS,
    "resynthesis": FILTERS,
    "optimizer": OPTIMIZERS,
}


@dataclass
class TrainerConfig:
    """When a job ends, which checkpoint is its best, and what it runs on.

    `arguments` holds any further arguments of Lightning's `Trainer`. In settings they stand beside
    the other fields, as `trainer.NAME`.
    """

    max_epochs: int | None = 20
    max_steps: int | None = None
    max_time: float | str | None = None  # seconds, or [[DD:]HH:]MM:SS
    patience_epochs: int | None = None  # stop after this many without a new best
    steps_per_epoch: int = 96  # an epoch ends with a validation and a checkpoint
    select_by: str = "hit_fa"
    accelerator: str = "auto"
    devices: int | str | list[int] = 1
    num_nodes: int = 1
    precision: int | str = "auto"
    gradient_clip_val: float | None = None
    log_every_n_steps: int = 10
    arguments: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("trainer.select_by", self.select_by, VALIDATION_MEASURES)
        for name in ("max_epochs", "max_steps", "patience_epochs"):
            if (count := getattr(self, name)) is not None:
                check_range(f"trainer.{name}", count, 1, 10**12)
        check_range("trainer.steps_per_epoch", self.steps_per_epoch, 1, 10**9)
        check_range("trainer.log_every_n_steps", self.log_every_n_steps, 1, 10**9)
        if not self.has_budget and self.patience_epochs is None:
            raise EarmaskError(f"the job would never end: set trainer.{' or '.join(BUDGETS)}")
        if "accumulate_grad_batches" in self.arguments:
            raise EarmaskError("gradients cannot be accumulated; raise data.batch_size instead")

    @property
    def has_budget(self) -> bool:
        return min(self.max_s, self.total_steps) < math.inf

    @property
    def total_steps(self) -> float:
        return min(self.max_steps or math.inf, (self.max_epochs or math.inf) * self.steps_per_epoch)

    @property
    def max_s(self) -> float:
        if self.max_time is None:
            return math.inf
        if re.fullmatch(r"(\d+:){0,3}\d+(\.\d*)?", str(self.max_time)):
            parts = zip(str(self.max_time).split(":")[::-1], (1, 60, 3600, 86400), strict=False)
            if total := sum(float(count) * seconds for count, seconds in parts):
                return total
        raise EarmaskError(
            f"trainer.max_time is {self.max_time}, not seconds or [[DD:]HH:]MM:SS above zero"
        )


@dataclass
class JobConfig(ModelConfig):
    """A model's settings, and those of its training. The defaults are the paper's system."""

    loss: dict[str, float] = field(default_factory=lambda: {"squared_error": 1})
    optimizer: PartConfig = field(default_factory=lambda: {"name": "adagrad_momentum"})
    data: DataConfig = field(default_factory=DataConfig)
    mixing: MixingConfig = field(default_factory=MixingConfig)
    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    seed: int = 0
    run_dir: str | None = None
    resume: bool = False  # whether the job goes on from its run folder
    init: str | None = None
    overrides: list[str] = field(default_factory=list)  # as typed when the job began

    def __post_init__(self) -> None:
        for section, registry in PARTS.items():
            setattr(self, section, registry.complete(getattr(self, section)))
        self.loss = checked_weights(self.loss)
        check_range("seed", self.seed, 0, 2**32 - 1)
        check_range("optimizer.lr", self.optimizer["lr"], 0.0, 10)
        for key in self.optimizer.keys() - {"name"}:
            check_range(f"optimizer.{key}", self.optimizer[key], 0.0, 1e6)
        is_scheduled = self.optimizer.get("warm_up") or self.optimizer.get("cool_down")
        if is_scheduled and not self.trainer.has_budget:
            raise EarmaskError(f"the optimiser's schedule needs trainer.{' or '.join(BUDGETS)}")

    @property
    def model(self) -> ModelConfig:
        return ModelConfig(**{one.name: getattr(self, one.name) for one in fields(ModelConfig)})

    def to_plain(self) -> dict[str, Any]:
        """The settings as a run folder and `--show` give them."""
        values = asdict(self)
        values["trainer"] |= values["trainer"].pop("arguments")
        return values

    @staticmethod
    def from_plain(values: Mapping[str, Any]) -> "JobConfig":
        """The reverse of `to_plain`. A mistake gets a one-line error that names its key."""
        trainer = values.get("trainer", {})
        if isinstance(trainer, dict) and (
            others := trainer.keys() - {one.name for one in fields(TrainerConfig)}
        ):
            passed = others & _lightning_arguments()
            arguments = {key: trainer[key] for key in sorted(passed)}
            trainer = {key: value for key, value in trainer.items() if key not in passed}
            values = {**values, "trainer": {**trainer, "arguments": arguments}}
        return from_plain(JobConfig, values)


def _lightning_arguments() -> set[str]:
    from lightning.pytorch import Trainer  # slow to load, so only when a key may be Lightning's

    return set(parameters_of(Trainer))
