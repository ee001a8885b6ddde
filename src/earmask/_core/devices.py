"""What this machine can compute on."""

import os

import torch

from earmask._core.errors import EarmaskError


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
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def usable_cores() -> int:
    """The cores that this process may use, which a scheduler may set below the machine's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cores or 1, int(granted)) if granted.isdecimal() else cores or 1
