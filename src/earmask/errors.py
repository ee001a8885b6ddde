"""The one exception that earmask raises on purpose."""


class EarmaskError(ValueError):
    """Input that cannot be used. The message is one line that names the input and the cause."""


def check_range(name: str, value: object, low: float, high: float) -> None:
    """Refuse anything but a number from `low` to `high`: a whole one, if both of those are."""
    is_whole = isinstance(low + high, int)
    kinds = (int,) if is_whole else (int, float)
    if not (isinstance(value, kinds) and type(value) is not bool and low <= value <= high):
        noun = "whole number" if is_whole else "number"
        raise EarmaskError(f"{name} is {value!r}, not a {noun} from {low} to {high}")
