"""Check devices, and find which number formats and block sizes suit them."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock
from typing import Any

import numpy as np
import torch

from earmask._core.errors import EarmaskError

_CPU_BLOCK_FRAMES = 640
_MOST_GPU_BLOCK_FRAMES = 2**18
_BYTES_A_FRAME = 160_000  # the peak of the hungriest shipped model at 48 kHz, with room to spare
_LARGEST_HEAP_BLOCK_BYTES = 31 * 2**20  # glibc takes no notice of blocks from 32 MiB up
_PRECISION_LOCK = RLock()  # the settings belong to the process, so threads take turns


def checked_device(name: str | torch.device) -> torch.device:
    """`name` as a device that this machine has. A GPU comes with its index."""
    kind, _, index = str(name).partition(":")
    if kind == "mps":
        raise EarmaskError("Apple's GPU (mps) is not supported; use the cpu")
    if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
        raise EarmaskError(f"the device must be cpu, cuda or cuda:N, not {str(name)!r}")
    if kind == "cpu":
        return torch.device(kind)
    if int(index or 0) >= torch.cuda.device_count():
        raise EarmaskError(f"device {name}: PyTorch finds {torch.cuda.device_count()} CUDA GPUs")
    # Without an index, a model would be looked for on whichever GPU is current at each call.
    return torch.device(kind, int(index) if index else torch.cuda.current_device())


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 in hardware; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and not has_only_avx2()


def has_only_avx2() -> bool:
    """Whether this is an x86 processor without AVX-512 VNNI, or one that torch treats as such."""
    level = torch.backends.cpu.get_cpu_capability()
    has_vnni = level == "AVX512" and torch.cpu.get_capabilities().get("avx512_vnni")
    return level.startswith("AVX") and not has_vnni


def usable_cores() -> int:
    """The cores that this process may use, which a scheduler may set below the machine's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cores or 1, int(granted)) if granted.isdecimal() else cores or 1


def block_frames(device: torch.device) -> int:
    """How many frames, over all channels, a model should work on at once.

    A CPU's block is long enough to hide the cost of a call, and short enough for the cache. A GPU's
    takes about half of the memory that is free.
    """
    if device.type != "cuda":
        return _CPU_BLOCK_FRAMES
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    affordable = (torch.cuda.mem_get_info(device)[0] + cached) // (2 * _BYTES_A_FRAME)
    # A power of two, so that the size does not change with every change in the free memory.
    return min(1 << max(affordable, _CPU_BLOCK_FRAMES).bit_length() - 1, _MOST_GPU_BLOCK_FRAMES)


def keep_freed_memory() -> None:
    """Let each block of audio reuse the memory of the one before.

    glibc gives free memory back to the system once there is twice as much as the largest allocation
    that it has freed. Every page must then be faulted in again. So this frees one large allocation.
    """
    np.empty(_LARGEST_HEAP_BLOCK_BYTES, np.uint8)


@contextmanager
def without_tf32(device: torch.device) -> Iterator[None]:
    """Make a GPU's float32 products exact, whatever the caller chose, and change nothing else.

    Only the `fp32_precision` settings are used, since the older flags raise an error once a
    program has set one of those.
    """
    if device.type != "cuda":
        yield
        return
    backends: Any = torch.backends
    settings = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn
    with _PRECISION_LOCK, ExitStack() as restore:
        for setting in (one for one in settings if one.fp32_precision == "tf32"):
            restore.callback(setattr, setting, "fp32_precision", "tf32")
            setting.fp32_precision = "ieee"
        yield
