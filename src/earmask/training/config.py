"""From command-line overrides to a checked configuration of plain values, through Hydra."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from earmask.auditory import paper_criterion_db
from earmask.data.sources import LIBRISPEECH_PREFIX
from earmask.errors import EarmaskError
from earmask.inference.checkpoint import load_estimator, shipped_names
from earmask.resources import CONF_DIR
from earmask.training.checks import BUDGETS, Config, check_same_job, check_settings

CONFIG_FILE = "config.yaml"

_SOURCES = ("speech", "noise", "noisy", "valid_speech", "valid_noise", "valid_noisy", "rooms")
# Hydra's grammar has no room for the brackets, commas and letters of real paths.
_PATH_KEYS = ("run_dir", "resume", "init", "data.cache_dir", *(f"data.{key}" for key in _SOURCES))
_FINE_TUNING_LR_FACTOR = 0.2
_INHERITED_TRAINER_KEYS = ("select_by", "gradient_clip_val")
# Only these take new keys with `+`; anywhere else, one is a typing mistake.
_OPEN_SECTIONS = ("trainer.", "mixing.talker_weights.", "mixing.class_weights.")

OmegaConf.register_new_resolver("paper_criterion_db", paper_criterion_db, replace=True)


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        if unknown := re.match(r"Could not override '(.*?)'", lines[0]):
            message = f"{unknown[1]} is not a setting; {_nearest_setting(unknown[1])}"
        elif lines[0].startswith("Ambiguous value"):
            message = f"{lines[0]}: add --multirun for a job each, or write a list as [a,b]"
        elif "Available options" in str(error):
            end = lines.index("Config search path:")
            message = f"{lines[0].split(': ', 1)[-1]}; there are: {', '.join(lines[2:end])}"
        else:
            message = f"cannot read the overrides: {lines[0]}"
        raise EarmaskError(message) from error


def _nearest_setting(key: str) -> str:
    config = _plain(compose("config"))
    keys = [
        f"{section}.{name}" if name else section
        for section, value in config.items()
        for name in (value if isinstance(value, dict) else [""])
    ]
    near = [k for k in keys if k.endswith(f".{key}")] or get_close_matches(key, keys, 1, 0.8)
    return f"did you mean {near[0]}?" if near else "`earmask train --show` lists them"


def _key(override: str) -> str:
    return override.partition("=")[0]


def combinations(overrides: Sequence[str]) -> list[list[str]]:
    """Every combination of Hydra's comma lists and ranges. Paths may be comma lists too."""
    paths = [override for override in overrides if _key(override) in _PATH_KEYS]
    with _one_line_errors():
        parsed = OverridesParser.create().parse_overrides([o for o in overrides if o not in paths])
        (jobs,) = BasicSweeper.split_arguments(parsed, max_batch_size=None)
    for override in paths:
        key, _, values = override.partition("=")
        jobs = [[*job, f"{key}={value}"] for job in jobs for value in values.split(",")]
    return jobs


def new_run_dir() -> Path:
    return Path("runs", time.strftime("%Y-%m-%d_%H-%M-%S"))


def configure(overrides: Sequence[str]) -> Config:
    """The job that `overrides` describe. A resumed job starts from its saved configuration."""
    if bare := [o for o in overrides if "=" not in o and not o.startswith("~")]:
        raise EarmaskError(f"{bare[0]}: a setting is KEY=VALUE, as in data.speech=FOLDER")
    paths = {_key(o): o.partition("=")[2] for o in overrides if _key(o) in _PATH_KEYS}
    if empty := [key for key, value in paths.items() if not value]:
        raise EarmaskError(f"{empty[0]} is empty; give a path, or null")
    paths = {key: value for key, value in paths.items() if value != "null"}
    overrides = [override for override in overrides if _key(override) not in _PATH_KEYS]
    for key in (_key(override) for override in overrides if override.startswith("+")):
        if not key.lstrip("+").startswith(_OPEN_SECTIONS):
            raise EarmaskError(f"{key}: only {', '.join(f'{s}*' for s in _OPEN_SECTIONS)} take a +")
    saved = None
    if resume := paths.pop("resume", None):
        folder = Path(resume).expanduser()
        folder = folder.parent if folder.is_file() else folder
        if (folder / CONFIG_FILE).is_file():
            saved = _plain(OmegaConf.load(folder / CONFIG_FILE))
        elif "run_dir" not in paths:  # with it, one command both starts a job and continues it
            cause = f"has no {CONFIG_FILE}" if folder.exists() else "no such folder"
            raise EarmaskError(f"{folder}: {cause}, so there is no job to resume")
        if (
            Path(paths.setdefault("run_dir", str(folder))).expanduser().resolve()
            != folder.resolve()
        ):
            raise EarmaskError("a job resumes in its own folder; to branch from it, use init=")

    with initialize_config_dir(str(CONF_DIR), version_base="1.3"), _one_line_errors():
        if saved:
            ConfigStore.instance().store("saved", saved)
            config = _plain(compose("saved", _with_one_budget(_changes(overrides, saved))))
        else:
            inherited = _inherited(paths["init"], overrides) if "init" in paths else []
            config = _plain(compose("config", inherited + _with_one_budget(overrides)))
            config["overrides"] = list(overrides)
    for key, value in paths.items():
        section, _, name = key.rpartition(".")
        (config[section] if section else config)[name] = value
    config["run_dir"] = config["run_dir"] or str(new_run_dir())
    config["resume"] = saved is not None
    _make_paths_absolute(config)
    check_settings(config)
    if saved:
        check_same_job(config, saved)
    return config


def as_yaml(config: Config) -> str:
    def escaped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: escaped(item) for key, item in value.items()}
        return value.replace("${", r"\${") if isinstance(value, str) else value

    return OmegaConf.to_yaml(escaped(config))


def _plain(config: Any) -> Config:
    return cast(Config, OmegaConf.to_container(config, resolve=True))


def _changes(overrides: Sequence[str], saved: Config) -> list[str]:
    """Overrides for a saved configuration, whose groups were chosen when its job began."""
    groups = [override for override in overrides if (CONF_DIR / _key(override)).is_dir()]
    if new := set(groups) - set(saved["overrides"]):
        raise EarmaskError(f"a resumed job cannot change to {min(new)}; start a new one with init=")
    return [re.sub(r"^\++", "++", override) for override in overrides if override not in groups]


def _with_one_budget(overrides: Sequence[str]) -> list[str]:
    """A budget on the command line replaces the recipe's, rather than being cut short by it."""
    given = {_key(override) for override in overrides}
    is_set = not given.isdisjoint(BUDGETS)
    return [*overrides, *(f"{key}=null" for key in BUDGETS if is_set and key not in given)]


def _inherited(init: str, overrides: Sequence[str]) -> list[str]:
    """Overrides that select a checkpoint's model and, unless others are chosen, its recipe."""
    estimator, record = load_estimator(init)
    sections = dict(estimator.config)
    values = []
    chosen = {_key(override) for override in overrides}
    if "config" in record and "experiment" not in chosen:
        optimizer, earlier = record["config"]["optimizer"], record["config"]["overrides"]
        was_lowered = record["config"]["init"] and "experiment" not in map(_key, earlier)
        lr = optimizer["lr"] * (1 if was_lowered else _FINE_TUNING_LR_FACTOR)
        sections |= {"loss": record["config"]["loss"], "optimizer": {**optimizer, "lr": lr}}
        # A little data is soon learned by heart without the recipe's alterations.
        weights: Config = {"talker_weights": {}, "class_weights": {}}
        sections["mixing"] = record["config"]["mixing"] | weights
        trainer = record["config"]["trainer"]
        values = [f"trainer.{key}={trainer[key] or 'null'}" for key in _INHERITED_TRAINER_KEYS]
    for group, node in sections.items():
        ConfigStore.instance().store("inherited", node, group=group)
    return [f"{group}=inherited" for group in sections if group not in chosen] + values


def _make_paths_absolute(config: Config) -> None:
    if config["init"] and config["init"] not in shipped_names():
        config["init"] = str(Path(config["init"]).expanduser().resolve())
    for section, keys in ((config, ["run_dir"]), (config["data"], ["cache_dir", *_SOURCES])):
        for key in keys:
            if section[key] and not section[key].startswith(LIBRISPEECH_PREFIX):
                section[key] = str(Path(section[key]).expanduser().resolve())
