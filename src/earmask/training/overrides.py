"""Read KEY=VALUE settings in Hydra's grammar."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from earmask._core.errors import EarmaskError
from earmask.data.config import SOURCES

# Hydra's grammar has no room for the brackets, commas and letters of real paths.
PATH_KEYS = (
    "experiment",
    "run_dir",
    "resume",
    "init",
    "data.cache_dir",
    *(f"data.{key}" for key in SOURCES),
)


class Setting(NamedTuple):
    """One override. `text` is as it was typed, and `deletes` is true of `~KEY`."""

    text: str
    key: str
    value: Any
    deletes: bool = False


def parse(text: str) -> Setting:
    key, equals, value = text.partition("=")
    if not equals and not key.startswith("~"):
        raise EarmaskError(f"{text}: a setting is KEY=VALUE, as in data.speech=FOLDER")
    if (key := key.lstrip("+")) in PATH_KEYS:
        if not value:
            raise EarmaskError(f"{key} is empty; give a path, or null")
        return Setting(text, key, None if value == "null" else value)
    override = _parsed(text)
    if override.is_sweep_override():
        raise EarmaskError(f"{text}: add --multirun for a job each, or write a list as [a,b]")
    return Setting(text, override.key_or_group, override.value(), override.is_delete())


def combinations(overrides: Sequence[str]) -> list[list[str]]:
    """Every combination of Hydra's comma lists and ranges. Paths may be comma lists too."""
    choices = []
    for text in overrides:
        key, _, values = text.partition("=")
        if key in PATH_KEYS:
            choices.append([f"{key}={value}" for value in values.split(",")])
        elif (override := _parsed(text)).is_sweep_override():
            choices.append([f"{key}={value}" for value in override.sweep_string_iterator()])
        else:
            choices.append([text])
    return [list(job) for job in product(*choices)]


def _parsed(text: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([text])[0]
    except HydraException as error:
        raise EarmaskError(
            f'{text}: cannot be read as KEY=VALUE; put a value with odd characters in "quotes"'
        ) from error
