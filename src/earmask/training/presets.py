"""The named choices for each section of the settings, such as `loss=lwhf` or `network=band`."""

from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import Any, cast

from omegaconf import OmegaConf

from earmask._core.errors import EarmaskError
from earmask.resources import CONF_DIR
from earmask.training.config import PARTS
from earmask.training.losses import LOSSES

CONFIG_GROUPS = ("data", "mixing", *PARTS, "target", "loss", "trainer")


def registered(group: str) -> dict[str, dict[str, Any]]:
    """The choices that need no file in conf/: each registered part, and each term of a loss."""
    if group == "loss":
        return {name: {name: 1} for name in LOSSES}
    return {name: {"name": name} for name in PARTS.get(group, ())}


def check_option(group: str, option: object) -> None:
    options = {path.stem for path in (CONF_DIR / group).glob("*.yaml")} | set(registered(group))
    if not isinstance(option, str) or option not in options:
        advice = "; for your own, add --plugin FILE" if group in ("network", "loss") else ""
        raise EarmaskError(
            f"{group}={option} is unknown; there are: {', '.join(sorted(options))}{advice}"
        )


def section(group: str, choice: Any) -> dict[str, Any]:
    """A section's settings, from the name of a choice, a mapping or a dataclass."""
    if is_dataclass(choice) and not isinstance(choice, type):
        return asdict(choice)
    if OmegaConf.is_config(choice):
        choice = OmegaConf.to_container(choice, resolve=True)
    if isinstance(choice, Mapping):
        return dict(choice)
    check_option(group, choice)
    path = CONF_DIR / group / f"{choice}.yaml"
    if not path.is_file():
        return registered(group)[choice]
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(path)))
