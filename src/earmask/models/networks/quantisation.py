"""Linear layers in 8 bits, for a CPU."""

from typing import Any

import torch
from torch import Tensor, nn


def _quantised_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    peak = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scale = peak.clamp_min_(1e-20).div_(127)
    return (rows * scale.reciprocal()).round_().to(torch.int8), scale


class Int8Linear(nn.Module):
    """A linear layer in 8 bits. Each frame has its own scale, so block size cannot matter."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        weight, scale = _quantised_rows(layer.weight)
        self.weight, self.scale, self.bias = weight.T, scale.T, layer.bias

    def forward(self, values: Tensor) -> Tensor:
        rows, scale = _quantised_rows(values.flatten(0, -2))
        product = torch._int_mm(rows, self.weight).float().mul_(scale)
        return torch.addcmul(self.bias, product, self.scale, out=product).view(
            *values.shape[:-1], -1
        )
