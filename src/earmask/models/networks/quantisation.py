"""Linear layers in 8 bits, for a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

from earmask._core.devices import has_only_avx2


def _quantised_rows(rows: Tensor, most: int, is_rectified: bool = False) -> tuple[Tensor, Tensor]:
    """Whole numbers up to ±`most`, still as floats, and the scale of each row.

    Rectified rows are a layer's own output, so they are overwritten.
    """
    peak = rows.amax(1, keepdim=True)
    if not is_rectified:
        peak = torch.maximum(peak, -rows.amin(1, keepdim=True))
    scale = peak.clamp_min_(1e-20).div_(most)
    return torch.mul(rows, scale.reciprocal(), out=rows if is_rectified else None).round_(), scale


class Int8Linear(nn.Module):
    """A linear layer in 8 bits. Each frame has its own scale, so block size cannot matter.

    AVX2 adds pairs of products in 16 bits, which is exact only for inputs of 7 bits without a sign.
    Rectified inputs are that already. Others get one bit less there, and an offset.
    """

    def __init__(self, layer: Any, is_rectified: bool) -> None:
        super().__init__()
        weight, scale = _quantised_rows(layer.weight, 127)
        weight = weight.to(torch.int8)
        self.weight, self.scale, self.bias = weight.T, scale.T, layer.bias
        self._packed = torch.ops.onednn.qlinear_prepack(weight, None) if has_only_avx2() else None
        self._is_rectified = is_rectified
        self._offset = 0 if is_rectified or self._packed is None else 64

    def forward(self, values: Tensor) -> Tensor:
        rows, scale = _quantised_rows(values.flatten(0, -2), 127 - self._offset, self._is_rectified)
        if self._packed is None:
            product = torch._int_mm(rows.to(torch.int8), self.weight).float().mul_(scale)
            output = torch.addcmul(self.bias, product, self.scale, out=product)
        else:  # there `_int_mm` is thirty times slower than float32
            unsigned = (rows.add_(self._offset) if self._offset else rows).to(torch.int8)
            weights = self._packed, self.scale[0], torch.zeros(1, dtype=torch.long)
            product = torch.ops.onednn.qlinear_pointwise(
                unsigned.view(torch.uint8), 1.0, self._offset, *weights,
                None, 1.0, 0, torch.float32, "none", [], "",
            )  # fmt: skip
            output = torch.addcmul(self.bias, product, scale, out=product)
        return output.view(*values.shape[:-1], -1)
