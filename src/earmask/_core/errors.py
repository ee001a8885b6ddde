"""`EarmaskError`, and checks of settings that raise it."""

from collections.abc import Collection


class EarmaskError(ValueError):
    """The error for input that cannot be used. Its message is one line that names the cause.

    Example:
        >>> try:
        ...     earmask.load().enhance(torch.zeros(100), sample_rate=100)
        ... except earmask.EarmaskError as error:
        ...     print(error)
        the sample rate is 100 Hz, not a whole number from 8000 to 192000
    """


def check_range(name: str, value: object, low: float, high: float) -> None:
    """Refuse anything but a number from `low` to `high`: a whole one, if both of those are."""
    is_whole = isinstance(low + high, int)
    kinds = (int,) if is_whole else (int, float)
    if not (isinstance(value, kinds) and type(value) is not bool and low <= value <= high):
        noun = "whole number" if is_whole else "number"
        raise EarmaskError(f"{name} is {value!r}, not a {noun} from {low} to {high}")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse anything but one of `choices`."""
    if value not in list(choices):
        raise EarmaskError(f"{name} is {value!r}, not one of {', '.join(map(str, choices))}")


def nearest(word: str, candidates: Collection[str]) -> str:
    """A suggestion for a mistyped word, or nothing if no candidate is like it."""
    from difflib import get_close_matches

    near = [one for one in candidates if one.endswith(f".{word}")]
    near = near or get_close_matches(word, list(candidates), 1, 0.8)
    return f"did you mean {near[0]}?" if near else ""


def require(feature: str, extra: str, *modules: str) -> None:
    """Refuse to go on without the packages of one of earmask's extras."""
    from importlib.util import find_spec

    if not all(map(find_spec, modules)):
        raise EarmaskError(
            f"{feature} needs the {extra} extra: pip install '.[{extra}]' in a clone"
        )
