"""What a job's settings must satisfy before any work starts."""

import math
import re
from typing import Any

from earmask.errors import EarmaskError, check_range
from earmask.inference.estimator import SECTIONS
from earmask.training.losses import TERMS
from earmask.training.optimizers import OPTIMIZERS
from earmask.training.outcome import TARGETS
from earmask.training.validation import MEASURES

Config = dict[str, Any]

BUDGETS = ("trainer.max_epochs", "trainer.max_steps", "trainer.max_time")
_RANGES = {
    "seed": (0, 2**32 - 1),
    "data.batch_size": (1, 4096),
    "data.shuffle_steps": (1, 100),
    "data.valid_mixtures": (1, 10**6),
    "data.clip_s": (1.0, 60.0),
    "data.valid_share": (0.001, 0.5),
    "target.lc_db": (-60.0, 60.0),
    "target.threshold": (0.001, 0.999),
    "target.gain_exponent": (0.1, 4.0),
    "optimizer.lr": (0.0, 10.0),
    "resynthesis.sharpness": (0.1, 20.0),
    "trainer.log_every_n_steps": (1, 10**9),
    "trainer.steps_per_epoch": (1, 10**9),
}
_OPTIONAL_COUNTS = ("trainer.max_epochs", "trainer.max_steps", "trainer.patience_epochs")


def seconds_of(max_time: object) -> float:
    """A number of seconds, or [[DD:]HH:]MM:SS."""
    if max_time is None:
        return math.inf
    if re.fullmatch(r"(\d+:){0,3}\d+(\.\d*)?", str(max_time)):
        parts = reversed(str(max_time).split(":"))
        if total := sum(float(n) * s for n, s in zip(parts, (1, 60, 3600, 86400), strict=False)):
            return total
    raise EarmaskError(f"trainer.max_time is {max_time}, not seconds or [[DD:]HH:]MM:SS above zero")


def check_settings(config: Config) -> None:
    def value_of(key: str) -> Any:
        section, _, name = key.rpartition(".")
        return (config[section] if section else config)[name]

    counts = {key: (1, 10**12) for key in _OPTIONAL_COUNTS if value_of(key) is not None}
    for key, (low, high) in (_RANGES | counts).items():
        check_range(key, value_of(key), low, high)
    if config["data"]["workers"] != "auto":
        check_range("data.workers", config["data"]["workers"], 0, 256)
    for section in ("loss", "optimizer"):
        for key in config[section].keys() - {"name"}:
            check_range(f"{section}.{key}", config[section][key], 0.0, 1e6)
    for key, choices in (
        ("trainer.select_by", MEASURES),
        ("target.name", TARGETS),
        ("optimizer.name", OPTIMIZERS),
        ("data.unseen_talkers", (True, False)),
        ("target.remove_lag", (True, False)),
    ):
        if value_of(key) not in choices:
            raise EarmaskError(
                f"{key} is {value_of(key)!r}, not one of {', '.join(map(str, choices))}"
            )
    weights = config["loss"]
    if weights.keys() - TERMS or not any(weights.values()):
        raise EarmaskError(f"the loss needs weights for some of {', '.join(TERMS)}, and no others")
    if all(value_of(key) is None for key in (*BUDGETS, "trainer.patience_epochs")):
        raise EarmaskError(f"the job would never end: set one of {', '.join(BUDGETS)}")
    is_scheduled = config["optimizer"].get("warm_up") or config["optimizer"].get("cool_down")
    if is_scheduled and all(value_of(key) is None for key in BUDGETS):
        raise EarmaskError(f"the optimiser's schedule needs one of {', '.join(BUDGETS)}")
    if "accumulate_grad_batches" in config["trainer"]:
        raise EarmaskError("gradients cannot be accumulated; raise data.batch_size instead")
    seconds_of(value_of("trainer.max_time"))


def check_same_job(config: Config, saved: Config) -> None:
    for key in (*SECTIONS, "optimizer", "seed"):
        if config[key] != saved[key]:
            raise EarmaskError(f"a resumed job cannot change its {key}; start a new one with init=")
