"""Helpers for signal processing: convert callers' arrays, cache constants and keep precision."""

import math
from collections.abc import Callable
from functools import cache, wraps
from typing import Concatenate

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from earmask._core.devices import without_tf32
from earmask._core.errors import EarmaskError


def constant(design: Callable[..., np.ndarray]) -> Callable[..., Tensor]:
    """Turn `design(*args)` into `table(like, *args)`: computed once, kept where `like` is."""

    @cache
    def placed(device: torch.device, dtype: torch.dtype, *args: object) -> Tensor:
        # A tensor made in inference mode could never be used in training afterwards.
        with torch.inference_mode(False):
            return torch.tensor(np.ascontiguousarray(design(*args)), device=device, dtype=dtype)

    @wraps(design)
    def table(like: Tensor, *args: object) -> Tensor:
        return placed(like.device, like.dtype, *args)

    return table


def as_numbers(values: Tensor | ArrayLike) -> Tensor:
    """Return a tensor unchanged, or copy an array into a tensor."""
    if isinstance(values, Tensor):
        return values
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise EarmaskError(f"expected a tensor or an array of numbers, not {type(values).__name__}")
    return torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))


def as_signal(values: Tensor | ArrayLike) -> Tensor:
    """Check that the values are (..., samples), and return a tensor of float32 or better."""
    signal = as_numbers(values)
    if not signal.ndim:
        raise EarmaskError("expected a signal, (..., samples), not a single number")
    refuse_transposed(tuple(signal.shape))
    return signal.to(torch.promote_types(signal.dtype, torch.float32))


def refuse_transposed(shape: tuple[int, ...], most_channels: float = math.inf) -> None:
    """Refuse a shape that looks like (samples, channels) rather than (channels, samples)."""
    if len(shape) < 2:
        return
    channels, samples = shape[-2:]
    if 0 < samples < channels and (samples <= 8 < channels or channels > most_channels):
        raise EarmaskError(f"audio of shape {shape} looks transposed: pass (channels, samples)")


def without_autocast[**P, R](
    function: Callable[Concatenate[Tensor, P], R],
) -> Callable[Concatenate[Tensor, P], R]:
    """Keep a function of a signal in the signal's precision, despite autocast or TF32."""

    @wraps(function)
    def wrapper(signal: Tensor, /, *args: P.args, **kwargs: P.kwargs) -> R:
        signal = as_numbers(signal)
        with torch.autocast(signal.device.type, enabled=False), without_tf32(signal.device):
            return function(signal, *args, **kwargs)

    return wrapper


def as_rows(signal: Tensor) -> Tensor:
    """View (..., samples) as (batch, samples), even if it is empty."""
    return signal.reshape(signal.shape[:-1].numel(), signal.shape[-1])


def joined(earlier: Tensor, later: Tensor) -> Tensor:
    """A new (channels, samples) tensor of both. An empty `earlier` may have any shape or device."""
    return torch.cat([earlier, later], dim=1) if earlier.numel() else later.clone()
