"""Registries of named parts. A file can refer only to an entry, and so never to code."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from earmask._core.errors import EarmaskError, nearest
from earmask._core.schema import check_type, is_plain

# A part's registered "name", and the values of its options. Each part has options of its own.
PartConfig = dict[str, Any]

ENTRY_POINT_GROUP = "earmask.plugins"
# An annotation is text in a module that imports `annotations` from `__future__`.
_TYPES_BY_NAME = {kind.__name__: kind for kind in (bool, int, float, str)}


class MissingPluginError(EarmaskError):
    """A part is named that nothing has registered."""


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """A function's parameters. Its annotations may name what only a type checker imports."""
    if sys.version_info < (3, 14):  # `make gpu` may run on a GPU image's own Python
        return inspect.signature(function).parameters
    from annotationlib import Format

    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


@cache
def _load_entry_points() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:  # one broken package must not stop every model
            warnings.warn(f"the plug-in {entry.name} failed to load: {error}", stacklevel=1)


class Registry[Entry](Mapping[str, Entry]):
    """The built-in entries of one kind, and those that plug-ins add."""

    def __init__(self, kind: str, built_in: Mapping[str, Entry]) -> None:
        self.kind, self._built_in, self._entries = kind, set(built_in), dict(built_in)

    def add(self, name: str, entry: Entry) -> None:
        """Register an entry. A name may be used again, as when a notebook's cell is run twice."""
        if not (isinstance(name, str) and name.isidentifier()):
            raise EarmaskError(f"a {self.kind} needs a name of letters, digits and _, not {name!r}")
        if name in self._built_in:
            raise EarmaskError(f"{name!r} is a built-in {self.kind}; choose another name")
        self._entries[name] = entry

    def __getitem__(self, name: str) -> Entry:
        _load_entry_points()
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        _load_entry_points()
        return iter(self._entries)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def find(self, name: str) -> Entry:
        """The entry of that name, or an error that says how to get it."""
        if not isinstance(name, str) or name not in self:
            raise MissingPluginError(
                f"the {self.kind} {name!r} is not one of {', '.join(self)}; if a plug-in "
                "registers it, add --plugin FILE, or import that file first"
            )
        return self[name]


class PartRegistry(Registry[Callable[..., Any]]):
    """Classes whose options are the arguments of their constructors.

    `supplied` names the arguments that earmask itself passes, to the parts that take them.
    """

    def __init__(
        self,
        kind: str,
        built_in: Mapping[str, Callable[..., Any]],
        *,
        positional: int = 0,
        supplied: tuple[str, ...] = (),
    ) -> None:
        super().__init__(kind, built_in)
        self._positional, self._supplied = positional, supplied

    def options(self, name: str) -> dict[str, inspect.Parameter]:
        """The arguments that a configuration may set."""
        parameters = list(parameters_of(self.find(name)).values())
        return {
            one.name: one
            for one in parameters[self._positional :]
            if one.name not in self._supplied
            and one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)
        }

    def complete(self, config: Mapping[str, Any]) -> PartConfig:
        """Check a part's options, and add the defaults, so that a stored model never changes."""
        name, options = config.get("name"), self.options(config.get("name", ""))
        if unknown := sorted(config.keys() - options.keys() - {"name"}):
            hint = nearest(unknown[0], options) or f"it has {', '.join(options) or 'none'}"
            raise EarmaskError(f"{self.kind}.{unknown[0]} is not a setting of {name}; {hint}")
        completed = {"name": name}
        for key, option in options.items():
            value = config.get(key, option.default)
            if value is option.empty:
                raise EarmaskError(f"{name} needs a value for {self.kind}.{key}")
            if value is not option.default:
                annotation = _TYPES_BY_NAME.get(str(option.annotation), option.annotation)
                check_type(f"{self.kind}.{key}", value, annotation)
            if is_plain(value):
                completed[key] = list(value) if isinstance(value, tuple) else value
            elif key in config:
                raise EarmaskError(f"{self.kind}.{key} is {value!r}, which no checkpoint can hold")
        return completed

    def build(self, config: Mapping[str, Any], *args: object, **supplied: object) -> Any:
        """Make the part that `config` describes."""
        options = self.complete(config)
        factory = self.find(options.pop("name"))
        wanted = parameters_of(factory)
        return factory(*args, **options, **{k: v for k, v in supplied.items() if k in wanted})
