"""The number formats that a network can run in. The front end is always float32."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from earmask._core.devices import has_bfloat16, keep_freed_memory, without_tf32
from earmask._core.errors import EarmaskError
from earmask.models import MaskModel

PRECISIONS = ("float32", "bfloat16", "int8")


def fast_precisions(model: MaskModel, device: torch.device) -> list[str]:
    """The precisions that the network offers and the device has in hardware, the fastest last."""
    has_int8 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    is_native = {"float32": True, "bfloat16": has_bfloat16(device), "int8": has_int8}
    return [name for name in _offered(model) if is_native[name]]


def _offered(model: MaskModel) -> tuple[str, ...]:
    return getattr(model.network, "precisions", ("float32",))


def prepare(model: MaskModel, device: torch.device, precision: str) -> str:
    """Ready a float32 model for inference, in place. Returns the precision that it has."""
    if precision == "auto":
        # A model without look-ahead is for single hops, where converting costs more than it saves.
        is_live = model.mask_delay_frames == 0 and device.type == "cpu"
        precision = "float32" if is_live else fast_precisions(model, device)[-1]
    if precision not in PRECISIONS:
        raise EarmaskError(f"precision must be auto, {', '.join(PRECISIONS)}, not {precision!r}")
    if precision == "int8" and (device.type != "cpu" or precision not in _offered(model)):
        raise EarmaskError("int8 is for the paper's DNN on a CPU; use precision auto")
    model.eval().requires_grad_(False).to(device)
    model.network_dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    for part in (model.network, model.filter):
        part.to(model.network_dtype)
        if hasattr(part, "prepare"):
            part.prepare(device, precision)
    keep_freed_memory()
    return precision


@contextmanager
def as_prepared(device: torch.device) -> Iterator[None]:
    """Keep the caller's autocast, and TF32, from changing the precision."""
    with torch.autocast(device.type, enabled=False), without_tf32(device):
        yield
