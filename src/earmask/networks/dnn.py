"""The single deep network of Healy et al. (2014)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from earmask.errors import check_range
from earmask.grid import BANDS
from earmask.state import State


class DNN(nn.Module):
    """Rectified linear layers with dropout, and one logistic output a band. It has no memory."""

    step_frames = 1
    delay_frames = 0

    def __init__(self, inputs: int, hidden_units: int, hidden_layers: int, dropout: float) -> None:
        super().__init__()
        check_range("hidden_units", hidden_units, 1, 8192)
        check_range("hidden_layers", hidden_layers, 0, 12)
        check_range("dropout", dropout, 0, 0.9)
        sizes = [inputs, *[hidden_units] * hidden_layers, BANDS]
        self.layers = nn.ModuleList(_unit_norm_layer(*pair) for pair in pairwise(sizes))
        self.dropout = dropout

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
