"""Devices, and the number formats that a network can run in. The front end is always float32."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import torch
from torch import Tensor, nn

from earmask.errors import EarmaskError
from earmask.inference.estimator import Estimator
from earmask.networks import DNN

PRECISIONS = ("float32", "bfloat16", "int8")
_CUDNN_FLAGS = RLock()  # they belong to the process, so threads take turns


def checked_device(name: str | torch.device) -> torch.device:
    """`name` as a device that this machine has."""
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
        raise EarmaskError(f"the device must be cpu, cuda or cuda:N, not {str(name)!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise EarmaskError(f"device {name}: PyTorch finds {torch.cuda.device_count()} CUDA GPUs")
    return torch.device(name if kind == "cuda" else kind)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 in hardware; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def fast_precisions(estimator: Estimator, device: torch.device) -> list[str]:
    """The precisions that this model runs in natively on this device, the fastest last."""
    has_int8 = bool(torch.cpu.get_capabilities().get("avx512_vnni"))
    usable = (True, has_bfloat16(device), has_int8 and _takes_int8(estimator, device))
    return [name for name, is_usable in zip(PRECISIONS, usable, strict=True) if is_usable]


def _takes_int8(estimator: Estimator, device: torch.device) -> bool:
    return device.type == "cpu" and isinstance(estimator.network, DNN)


def prepare(estimator: Estimator, device: torch.device, precision: str) -> str:
    """Ready a float32 estimator for inference, in place. Returns the precision that it has."""
    if precision == "auto":
        # A model without look-ahead is for single hops, where converting costs more than it saves.
        is_live = estimator.mask_delay_frames == 0 and device.type == "cpu"
        precision = "float32" if is_live else fast_precisions(estimator, device)[-1]
    if precision not in PRECISIONS:
        raise EarmaskError(f"precision must be auto, {', '.join(PRECISIONS)}, not {precision!r}")
    estimator.eval().requires_grad_(False)
    if precision == "bfloat16":
        estimator.network_dtype = torch.bfloat16
    elif precision == "int8":
        if not _takes_int8(estimator, device):
            raise EarmaskError("int8 is for the paper's DNN on a CPU; use precision auto")
        estimator.network.layers = nn.ModuleList(map(Int8Linear, estimator.network.layers))
    if device.type == "cuda" and isinstance(estimator.network, DNN):
        _align_inputs(estimator.network.layers[0])
    estimator.network.to(device, estimator.network_dtype, memory_format=torch.channels_last)
    estimator.to(device)
    for module in estimator.modules():
        if isinstance(module, nn.LSTM) and device.type == "cuda":
            module.float()  # torch cannot pack bfloat16 weights for cuDNN
    return precision


@contextmanager
def as_prepared(estimator: Estimator, device: torch.device) -> Iterator[None]:
    """Keep the caller's autocast, and cuDNN's default of TF32, from changing the precision."""
    with torch.autocast(device.type, enabled=False):
        if device.type == "cuda" and estimator.network_dtype == torch.float32:
            with _CUDNN_FLAGS, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                yield
        else:
            yield


def _align_inputs(layer: Any) -> None:
    """Pad a linear layer's 885 inputs to a multiple of 16, which a GPU's fast kernels need."""
    padding = (0, -layer.in_features % 16)
    layer.weight.data = nn.functional.pad(layer.weight.data, padding)
    layer.register_forward_pre_hook(lambda _, inputs: nn.functional.pad(inputs[0], padding))


def _quantised_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    peak = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scale = peak.clamp_min_(1e-20).div_(127)
    return (rows * scale.reciprocal()).round_().to(torch.int8), scale


class Int8Linear(nn.Module):
    """A linear layer in 8 bits. Each frame has its own scale, so block size cannot matter."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight, scale = _quantised_rows(layer.weight)
        self.weight, self.scale, self.bias = weight.T, scale.T, layer.bias

    def forward(self, values: Tensor) -> Tensor:
        rows, scale = _quantised_rows(values.flatten(0, -2))
        product = torch._int_mm(rows, self.weight).float().mul_(scale)
        return torch.addcmul(self.bias, product, self.scale, out=product).view(
            *values.shape[:-1], -1
        )
