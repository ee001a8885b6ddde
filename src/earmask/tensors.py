"""Habits of the signal-processing code: cached constants, full precision, and rows."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor

P = ParamSpec("P")
R = TypeVar("R")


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


def without_autocast(
    function: Callable[Concatenate[Tensor, P], R],
) -> Callable[Concatenate[Tensor, P], R]:
    """Keep a function of a signal in the signal's precision inside a mixed-precision region."""

    @wraps(function)
    def wrapper(signal: Tensor, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with torch.autocast(signal.device.type, enabled=False):
            return function(signal, *args, **kwargs)

    return wrapper


def as_rows(signal: Tensor) -> Tensor:
    """View (..., samples) as (batch, samples), even if it is empty."""
    return signal.reshape(signal.shape[:-1].numel(), signal.shape[-1])


def joined(earlier: Tensor, later: Tensor) -> Tensor:
    """A new (channels, samples) tensor of both. An empty `earlier` may have any shape or device."""
    return torch.cat([earlier, later], dim=1) if earlier.numel() else later.clone()
