"""The single deep network of Healy et al. (2014)."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from earmask._core.errors import check_range
from earmask._core.state import State
from earmask.models.networks.quantisation import Int8Linear


class DNN(nn.Module):
    """Rectified linear layers with dropout, and one logistic output a band. It has no memory."""

    is_frame_wise = True
    precisions = ("float32", "bfloat16", "int8")

    def __init__(
        self,
        inputs: int,
        outputs: int,
        hidden_units: int = 1024,
        hidden_layers: int = 3,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        check_range("hidden_units", hidden_units, 1, 8192)
        check_range("hidden_layers", hidden_layers, 0, 12)
        check_range("dropout", dropout, 0, 0.9)
        sizes = [inputs, *[hidden_units] * hidden_layers, outputs]
        self.layers = nn.ModuleList(_unit_norm_layer(*pair) for pair in pairwise(sizes))
        self.dropout = dropout

    def prepare(self, device: torch.device, precision: str) -> None:
        """Get ready for inference."""
        if precision == "int8":
            self.layers = nn.ModuleList(
                Int8Linear(one, index > 0) for index, one in enumerate(self.layers)
            )
        if device.type == "cuda":
            _align_inputs(self.layers[0])

    def forward(self, features: Tensor, state: State) -> Tensor:
        *hidden, output = self.layers
        for layer in hidden:
            features = self._drop(layer(features).relu_())
        return output(features)

    def _drop(self, units: Tensor) -> Tensor:
        if not self.training or not units.is_cpu:
            return nn.functional.dropout(units, self.dropout, self.training)
        # On a CPU, torch's dropout costs as much as the layer. One 64-bit draw serves four units.
        words = torch.empty(-(-units.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: units.numel()].view_as(units)
        kept = draws >= round(self.dropout * 2**16) - 2**15
        return units * kept.to(units.dtype).div_(1 - self.dropout)


def _unit_norm_layer(inputs: int, outputs: int) -> nn.Linear:
    """The reference's start: uniform weights, each unit's scaled to length 1, and no bias."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight /= layer.weight.norm(dim=1, keepdim=True)
        layer.bias.zero_()
    return layer


def _align_inputs(layer: Any) -> None:
    """Pad a linear layer's 885 inputs to a multiple of 16, which a GPU's fast kernels need."""
    padding = (0, -layer.in_features % 16)
    layer.weight.data = nn.functional.pad(layer.weight.data, padding)
    layer.register_forward_pre_hook(lambda _, inputs: nn.functional.pad(inputs[0], padding))
