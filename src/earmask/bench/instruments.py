"""Measure time, operation counts and memory, and this hardware's peak rates."""

import math
import time
import weakref
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from earmask._core.devices import without_tf32

# The argument counts the calls, so that each can take another input.
Work = Callable[[int], object]
_WARM_UP_CALLS = 2


def clock_s(device: torch.device) -> float:
    """The time once the device has finished all that it was given."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def times_s(work: Work, device: torch.device, budget_s: float, at_least: int = 3) -> np.ndarray:
    """The duration of each warm call, for about `budget_s`."""
    calls = count()
    for _ in range(_WARM_UP_CALLS):
        work(next(calls))
    marks = [clock_s(device)]
    while len(marks) <= at_least or marks[-1] - marks[0] < budget_s:
        work(next(calls))
        marks.append(clock_s(device))
    return np.diff(marks)


def tensor_bytes(values: object) -> int:
    return sum(leaf.nbytes for leaf in tree_leaves(values) if isinstance(leaf, Tensor))


def _fft_flops(shape: torch.Size, points: int) -> int:
    return round(2.5 * math.prod(shape[:-1]) * points * math.log2(points))


_aten = torch.ops.aten
# What torch's counter leaves out. Each takes the shapes of its operation's arguments.
_MORE_FLOPS = {
    _aten._int_mm: lambda a, b, **_: 2 * a[0] * a[1] * b[1],
    _aten._fft_r2c: lambda x, *_, **__: _fft_flops(x, x[-1]),
    _aten._fft_c2r: lambda x, *_, out_shape, **__: _fft_flops(x, out_shape[-1]),
    _aten.mkldnn_rnn_layer: lambda x, w, u, *_, **__: 2 * x[0] * x[1] * (w.numel() + u.numel()),
    _aten._cudnn_rnn: lambda x, w, *_, **__: 2 * x[0] * x[1] * (w[0].numel() + w[1].numel()),
}


def flops_of(work: Work) -> int:
    """The operations in one call's matrix products, convolutions and Fourier transforms."""
    with FlopCounterMode(display=False, custom_mapping=_MORE_FLOPS) as counter:
        work(0)
    return counter.get_total_flops()


class _MemoryGauge(TorchDispatchMode):
    """Follows the storage that operations create, as torch keeps no count of it on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: dict[int, int] = {}
        self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = {storage.data_ptr() for storage in _storages((args, kwargs))}
        for storage in _storages(result):
            if (address := storage.data_ptr()) not in given:
                self.sizes[address] = storage.nbytes()
                weakref.finalize(storage, self.sizes.pop, address, None)
        self.peak = max(self.peak, sum(self.sizes.values()))
        return result


def _storages(values: object) -> Iterator[torch.UntypedStorage]:
    return (leaf.untyped_storage() for leaf in tree_leaves(values) if isinstance(leaf, Tensor))


def peak_bytes_of(work: Work) -> int:
    """The most tensor memory that one call holds at once, beyond its inputs and the model."""
    with _MemoryGauge() as gauge:
        work(0)
    return gauge.peak


def matrix_flops_per_s(device: torch.device, precision: str, budget_s: float) -> float:
    side = 8192 if device.type == "cuda" else 1024
    a, b = (30 * torch.randn(2, side, side, device=device)).to(getattr(torch, precision))
    multiply = torch._int_mm if precision == "int8" else torch.mm
    with without_tf32(device):
        return 2 * side**3 / times_s(lambda _: multiply(a, b), device, budget_s).min()


def memory_bytes_per_s(device: torch.device, budget_s: float) -> float:
    """Bytes read plus bytes written by a copy much larger than the caches."""
    source, target = torch.ones(2, 2**28 if device.type == "cuda" else 2**25, device=device)
    return 2 * source.nbytes / times_s(lambda _: target.copy_(source), device, budget_s).min()
