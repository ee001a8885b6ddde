"""Compose and check a job's settings from its recipe, overrides, checkpoint or run folder."""

import json
import time
import zlib
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from earmask._core.errors import EarmaskError
from earmask.auditory import paper_criterion_db
from earmask.data.config import SOURCES, USUAL_NOISE_KINDS
from earmask.data.sources import LIBRISPEECH_PREFIX
from earmask.models import checkpoint
from earmask.resources import CONF_DIR
from earmask.training import cluster, presets
from earmask.training.config import BUDGETS, PARTS, JobConfig
from earmask.training.overrides import PATH_KEYS, Setting, parse
from earmask.training.resuming import CONFIG_FILE, check_same_job, saved_settings

Settings = dict[str, Any]  # a configuration before it has been checked

_FINE_TUNING_LR_FACTOR = 0.2
_INHERITED_TRAINER_KEYS = ("select_by", "gradient_clip_val")
_FIELDS = {one.name for one in fields(JobConfig)}

OmegaConf.register_new_resolver("paper_criterion_db", paper_criterion_db, replace=True)


def new_run_dir(overrides: Sequence[str]) -> Path:
    """The folder of a job that names none.

    Under Slurm it is named after the job and the command, of which a script may hold several, so
    that each finds its own folder again when the job is requeued.
    """
    command = zlib.crc32(json.dumps(list(overrides)).encode())
    if job := cluster.job_id():
        folder = Path(f"runs/slurm-{job}-{command:08x}")
        if cluster.was_requeued() or not folder.exists():
            return folder
    return Path("runs", time.strftime("%Y-%m-%d_%H-%M-%S"))


def configure(overrides: Sequence[str] = ()) -> JobConfig:
    """Compose the settings of a job, as `earmask train` does.

    Args:
        overrides: KEY=VALUE settings. A resumed job starts from its saved settings.

    Example:
        >>> configure(["experiment=default", "network.width=64"]).network["width"]
        64
    """
    settings = [parse(text) for text in overrides]
    paths = {one.key: one.value for one in settings if one.key in PATH_KEYS}
    choices = {one.key: one for one in settings if _is_choice(one)}
    values = [one for one in settings if one.key not in PATH_KEYS and not _is_choice(one)]
    paths.pop("experiment", None)
    usual_folder = str(new_run_dir(overrides))

    def composed() -> Settings:
        return _composed({key: one.value for key, one in choices.items()})

    saved = None
    if folder := _resumed(paths, usual_folder):
        saved = saved_settings(folder, lambda: _overridden(composed(), values).get("trainer", {}))
    if saved is None:
        tree = composed()
        if paths.get("init"):
            _inherit(tree, paths["init"], set(choices))
    else:
        tree, typed = saved.copy(), saved.get("overrides", [])
        if new := {one.text for one in choices.values()} - set(typed):
            raise EarmaskError(
                f"a resumed job cannot change to {min(new)}; start a new one with init="
            )
        # A recipe's own variables were used up when the job began.
        values = [v for v in values if v.key.split(".")[0] in _FIELDS or v.text not in typed]

    tree = _overridden(tree, values)
    for key, value in paths.items():
        section, _, name = key.rpartition(".")
        if value is not None or (section and name in SOURCES):
            (tree.setdefault(section, {}) if section else tree)[name] = value
    tree["resume"] = saved is not None
    if saved is None:
        tree["overrides"] = [one.text for one in settings if one.key not in paths]
    config = JobConfig.from_plain(tree)
    config.run_dir = config.run_dir or usual_folder
    _make_paths_absolute(config)
    if saved is not None:
        check_same_job(config, JobConfig.from_plain(_overridden(saved, [])))
    return config


def _is_choice(setting: Setting) -> bool:
    is_group = setting.key in (*presets.CONFIG_GROUPS, "experiment")
    return is_group and not setting.deletes and not isinstance(setting.value, dict)


def _resumed(paths: dict[str, Any], usual_folder: str) -> Path | None:
    """The folder of the job that `resume=` names, if it has begun. This sets its `run_dir`."""
    resume = paths.pop("resume", None)
    if not resume and cluster.was_requeued():  # the same command is to go on where it stopped
        resume = paths["run_dir"] = paths.get("run_dir") or usual_folder
    if not resume:
        return None
    folder = Path(resume).expanduser()
    folder = folder.parent if folder.is_file() else folder
    has_begun = (folder / CONFIG_FILE).is_file()
    if not has_begun and not paths.get("run_dir"):  # with it, one command starts and continues
        cause = f"has no {CONFIG_FILE}" if folder.exists() else "no such folder"
        raise EarmaskError(f"{folder}: {cause}, so there is no job to resume")
    paths["run_dir"] = paths.get("run_dir") or str(folder)
    if Path(paths["run_dir"]).expanduser().resolve() != folder.resolve():
        raise EarmaskError("a job resumes in its own folder; to branch from it, use init=")
    return folder if has_begun else None


def _composed(choices: dict[str, Any]) -> Settings:
    """What Hydra makes of conf/, a recipe and the chosen option of each group."""
    store, recipe = ConfigStore.instance(), choices.pop("experiment", None)
    for group in presets.CONFIG_GROUPS:
        for name, node in presets.registered(group).items():
            if not (CONF_DIR / group / f"{name}.yaml").is_file():
                store.store(name, node, group=group)
    option = recipe
    if recipe and (Path(recipe).suffix.lower() in (".yaml", ".yml") or Path(recipe).name != recipe):
        option = "from_file"
        store.store(option, _read_recipe(Path(recipe).expanduser()), "experiment", "_global_")
    elif recipe:
        presets.check_option("experiment", recipe)
    for group, choice in choices.items():
        presets.check_option(group, choice)
    overrides = [f"{k}={v}" for k, v in {**choices, "experiment": option}.items() if v]

    callers = GlobalHydra.instance().hydra  # the caller may be a Hydra application itself
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONF_DIR), version_base="1.3"):
            tree = cast(Settings, OmegaConf.to_container(hydra.compose("config", overrides)))
    except MissingConfigException as error:
        raise EarmaskError(
            f"{recipe}: its defaults name {error.missing_cfg_file}, which is unknown; "
            "for your own network or loss, add --plugin FILE"
        ) from error
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise EarmaskError(f"{recipe}: {' '.join(str(error).split())}") from error
    finally:
        GlobalHydra.instance().hydra = callers

    for group in presets.CONFIG_GROUPS:
        if isinstance(tree.get(group), str):  # a recipe may say `network: gru`
            tree[group] = presets.section(group, tree[group])
        if group in choices and group in PARTS:  # the recipe's options were for its own part
            tree[group]["name"] = presets.section(group, choices[group])["name"]
            known = {"name", *PARTS[group].options(tree[group]["name"])}
            tree[group] = {key: value for key, value in tree[group].items() if key in known}
    mixing = tree.setdefault("mixing", {})
    if isinstance(mixing, dict) and isinstance(kinds := mixing.get("noise_kinds", {}), dict):
        mixing["noise_kinds"] = USUAL_NOISE_KINDS | kinds
    return tree


def _read_recipe(path: Path) -> DictConfig:
    try:
        recipe = OmegaConf.load(path)
    except (OSError, ValueError, yaml.YAMLError, OmegaConfBaseException) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise EarmaskError(f"{path}: cannot be read as a recipe: {cause}") from error
    if not isinstance(recipe, DictConfig):
        raise EarmaskError(f"{path}: a recipe must hold settings by name, not a list")
    if "defaults" in recipe and "_self_" not in (recipe.defaults or ["_self_"]):
        overriding = [one for one in recipe.defaults if str(one).startswith("{'override ")]
        included = [one for one in recipe.defaults if one not in overriding]
        recipe.defaults = [*included, "_self_", *overriding]
    return recipe


def _inherit(tree: Settings, init: str, chosen: set[str]) -> None:
    """Take over a checkpoint's model and, unless another is chosen, its recipe."""
    model, record = checkpoint.load_model(init)
    sections = asdict(model.config)
    earlier = record.get("config", {})
    if "loss" in earlier and "experiment" not in chosen:
        had_recipe = any(text.startswith("experiment=") for text in earlier.get("overrides", []))
        factor = 1 if earlier.get("init") and not had_recipe else _FINE_TUNING_LR_FACTOR
        sections["optimizer"] = {**earlier["optimizer"], "lr": earlier["optimizer"]["lr"] * factor}
        sections["loss"] = earlier["loss"]
    if "trainer" in earlier and "experiment" not in chosen:  # a user's own Trainer records neither
        # A little data is soon learned by heart without the recipe's augmentation.
        sections["mixing"] = earlier["mixing"] | {"talker_weights": {}, "class_weights": {}}
        inherited = {key: earlier["trainer"][key] for key in _INHERITED_TRAINER_KEYS}
        sections["trainer"] = tree.get("trainer", {}) | inherited
    tree |= {key: value for key, value in sections.items() if key not in chosen}


def _overridden(tree: Settings, values: Sequence[Setting]) -> Settings:
    """Apply the overrides, fill in the ${...} references, and drop a recipe's own variables."""
    budgets = {f"trainer.{key}" for key in BUDGETS}
    if given := budgets & {one.key for one in values}:
        # A budget on the command line replaces the recipe's, rather than being cut short by it.
        values = [*values, *(Setting("", key, None) for key in budgets - given)]
    key = "the settings"
    try:
        node = OmegaConf.create(tree)
        for _, key, value, deletes in values:
            if deletes:
                section, _, name = key.rpartition(".")
                (OmegaConf.select(node, section) or {}).pop(name, None)
            else:
                OmegaConf.update(node, key, value)
        key, text = "a ${...} reference", OmegaConf.to_yaml(node)
        resolved = cast(Settings, OmegaConf.to_container(node, resolve=True))
    except (OmegaConfBaseException, TypeError) as error:
        raise EarmaskError(f"{key}: {str(error).splitlines()[0]}") from error
    return {k: v for k, v in resolved.items() if k in _FIELDS or f"${{{k}}}" not in text}


def _make_paths_absolute(config: JobConfig) -> None:
    def absolute(path: str) -> str:
        return str(Path(path).expanduser().resolve())

    config.run_dir = absolute(str(config.run_dir))
    if config.init and config.init not in checkpoint.shipped_names():
        config.init = absolute(config.init)
    for key in ("cache_dir", *SOURCES):
        if (path := getattr(config.data, key)) and not path.startswith(LIBRISPEECH_PREFIX):
            setattr(config.data, key, absolute(path))
