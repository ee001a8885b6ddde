"""What a run folder saves of a job's settings, and what may change when the job goes on."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from earmask._core.errors import EarmaskError
from earmask.data.assembly import TrainingData
from earmask.models import checkpoint
from earmask.training.config import JobConfig

CONFIG_FILE = "config.yaml"
log = logging.getLogger(__name__)

# These decide the validation mixtures, and so whether a new score can be compared with the best.
_VALIDATION_KEYS = ("valid_snr_db", "valid_mixtures", "clip_s", "looped_noise")


def as_yaml(config: JobConfig) -> str:
    def escaped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: escaped(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(escaped, value))
        return value.replace("${", r"\${") if isinstance(value, str) else value

    return OmegaConf.to_yaml(escaped(config.to_plain()))


def names_code(value: object) -> bool:
    """Whether a setting holds one of Hydra's `_target_` keys, at any depth."""
    if isinstance(value, dict):
        return "_target_" in value or names_code(list(value.values()))
    return isinstance(value, list) and any(map(names_code, value))


def saved_settings(folder: Path, given: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A run folder's settings, less any that name code to import.

    Those come from `given`, the trainer's section as the command and its recipe have it.
    """
    path = folder / CONFIG_FILE
    try:
        saved = cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(path)))
        if "remove_dc" not in saved:
            saved = checkpoint.upgrade_settings(saved)
            saved.pop("snr_db", None)  # a variable of the matched recipe
        for key, value in list(saved["trainer"].items()):
            # A reference could turn into a `_target_` once it is filled in.
            if names_code(value) or "${" in str(value):
                del saved["trainer"][key]
                if again := given().get(key):
                    saved["trainer"][key] = again
                else:
                    log.warning("trainer.%s is not taken from a run folder; give it again", key)
    except (AttributeError, KeyError, TypeError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise EarmaskError(f"{path}: damaged, or not a job's settings") from error
    return saved


def check_same_job(config: JobConfig, saved: JobConfig) -> None:
    """Refuse a change that would make the job another, or its scores incomparable."""

    def fixed(job: JobConfig) -> dict[str, Any]:
        return {
            **asdict(job.model),
            **{key: getattr(job, key) for key in ("optimizer", "loss", "seed")},
            **{f"data.{key}": getattr(job.data, key) for key in _VALIDATION_KEYS},
            "trainer.select_by": job.trainer.select_by,
        }

    before = fixed(saved)
    for key, value in fixed(config).items():
        if value != before[key]:
            raise EarmaskError(f"a resumed job cannot change its {key}; start a new one with init=")


def steps_done(config: JobConfig, data: TrainingData) -> int:
    """The step from which a resumed job goes on. Refuses what would spoil its best checkpoint."""
    best, last = (Path(str(config.run_dir), name) for name in (checkpoint.BEST, checkpoint.LAST))
    advice = f"to go on from {best.name}, use init="
    if not last.is_file():
        # A job killed between its first two saves has lost only an epoch.
        steps = checkpoint.read(best)["earmask"]["record"]["steps"] if best.is_file() else 0
        if steps > config.trainer.steps_per_epoch:
            raise EarmaskError(f"{last}: is missing; {advice}")
        return 0
    try:
        record = checkpoint.read(last)["earmask"]["record"]
    except EarmaskError as error:
        raise EarmaskError(f"{error}; {advice}") from error
    for part in ("valid_speech", "valid_noise"):
        if record["corpus"][part] != data.summary[part]:
            raise EarmaskError(f"{last}: the job's {part} has changed since; start anew with init=")
    earlier = record["config"]["mixing"]
    for key in data.validation_depends_on:
        if earlier[key] != getattr(config.mixing, key):
            raise EarmaskError(
                f"a resumed job cannot change its mixing.{key}; start a new one with init="
            )
    return record["steps"]
