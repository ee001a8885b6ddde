"""Convert plain values from a command line or a file into dataclasses, checking their types."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from earmask._core.errors import EarmaskError, nearest

# What each annotation accepts, and what an error calls it.
_KINDS: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    str: ((str,), "text"),
    list: ((list, tuple), "a list"),
    tuple: ((list, tuple), "a list"),
    dict: ((dict,), "a group of settings"),
    NoneType: ((NoneType,), "null"),
}


def check_type(name: str, value: object, annotation: object) -> None:
    """Refuse a value that its annotation rules out. An unusual annotation accepts anything."""
    members = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    kinds = [_KINDS.get(get_origin(member) or member) for member in members]
    if all(kinds) and not any(type(value) in kind[0] for kind in filter(None, kinds)):
        nouns = " or ".join(kind[1] for kind in filter(None, kinds))
        raise EarmaskError(f"{name} is {value!r}, not {nouns}")


def is_plain(value: object) -> bool:
    """Whether a checkpoint can hold the value."""
    if isinstance(value, dict):
        return is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return type(value) in _KINDS


def from_plain[Schema](schema: type[Schema], values: Any, prefix: str = "") -> Schema:
    """Fill a dataclass, and those nested in it. `prefix` is its place in the settings."""
    if isinstance(values, schema):
        return values
    if not isinstance(values, Mapping):
        raise EarmaskError(f"{prefix.rstrip('.')} is {values!r}, not a group of settings")
    types = {one.name: one.type for one in fields(schema)}  # type: ignore[arg-type]
    checked = {}
    for key, value in values.items():
        if key not in types:
            hint = nearest(f"{prefix}{key}", list(_keys(schema, prefix)))
            raise EarmaskError(
                f"{prefix}{key} is not a setting; {hint or '`earmask train --show` lists them'}"
            )
        if isinstance(kind := types[key], type) and is_dataclass(kind):
            value = from_plain(kind, value, f"{prefix}{key}.")
        check_type(f"{prefix}{key}", value, kind)
        checked[key] = value
    return schema(**checked)


def _keys(schema: Any, prefix: str) -> Iterator[str]:
    for one in fields(schema):
        yield prefix + one.name
        if is_dataclass(one.type):
            yield from _keys(one.type, f"{prefix}{one.name}.")
