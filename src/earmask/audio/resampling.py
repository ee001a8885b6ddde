"""A streaming resampler that holds back only 24 samples of the slower rate.

soxr's streams hold back 37 to 116 ms each way, which a live model cannot afford. So models use
this Kaiser-windowed sinc as a matrix product, on any device.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.tensors import constant

_REACH = 24  # samples of the slower rate on each side of an output sample
_CUTOFF = 0.94  # of the slower rate's Nyquist frequency; the stop band starts 5 % above that
_KAISER_BETA = 8.0  # 80 dB
_TILE = 80  # output samples that share one matrix
_MAX_PHASES = 512  # every usual rate needs fewer; an odd one is timed to 1/512 of a sample


class Resampler:
    """Converts (channels, samples) blocks. Output sample j lies at time j / to_rate, exactly."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._rates = from_rate, to_rate
        self._reach = math.ceil(_REACH * max(1, from_rate / to_rate))
        self._span = math.ceil(_TILE * from_rate / to_rate) + 2 * self._reach + 1
        self._cycle = to_rate // math.gcd(to_rate, _TILE * from_rate)
        self.delay_s = (self._reach + 1) / from_rate
        self._held: Tensor | None = None  # from the first sample that the next tile reads
        self._received = self._sent = 0

    def push(self, block: Tensor) -> Tensor:
        """Return every output sample whose input has now arrived."""
        from_rate, to_rate = self._rates
        if self._held is None:
            self._held = block.new_zeros(len(block), self._reach)
        held = torch.cat([self._held, block], dim=1)
        self._received += block.shape[1]
        ready = max(0, -((self._reach - self._received) * to_rate // from_rate))

        first_tile, skipped = divmod(self._sent, _TILE)
        count = ready // _TILE + 1 - first_tile
        # The tiles' positions between input samples repeat, so whole cycles of them are computed.
        cycle = min(self._cycle, count)
        tiles = first_tile + torch.arange(-(-count // cycle) * cycle, device=held.device)
        positions = tiles * _TILE * from_rate  # in units of 1 / to_rate of an input sample
        starts = positions // to_rate - self._start_of(first_tile)
        needed = self._start_of(len(tiles)) + 1 + self._span
        spans = pad(held, (0, max(0, needed - held.shape[1]))).unfold(1, self._span, 1)[:, starts]
        phases = min(self._cycle, _MAX_PHASES)
        matrices = _tile_matrices(held, from_rate / to_rate, self._reach, self._span, phases)
        weights = matrices[positions[:cycle] % to_rate * phases // to_rate]
        output = torch.einsum("cntk,tkj->cntj", spans.unflatten(1, (-1, cycle)), weights)

        self._held = held[:, self._start_of(ready // _TILE) - self._start_of(first_tile) :]
        fresh, self._sent = ready - self._sent, ready
        return output.flatten(1)[:, skipped : skipped + fresh]

    def _start_of(self, tile: int) -> int:
        return tile * _TILE * self._rates[0] // self._rates[1]


@constant
def _tile_matrices(step: float, reach: int, span: int, phases: int) -> np.ndarray:
    """(phases, span, 80) weights of the input samples in outputs `step` input samples apart."""
    centres = np.arange(phases)[:, None, None] / phases + np.arange(_TILE) * step
    distance = np.arange(span)[:, None] - reach - centres
    bandwidth = _CUTOFF * min(1, 1 / step)
    knots = np.linspace(-reach, reach, 2**14 + 1)
    kernel = bandwidth * np.sinc(bandwidth * knots) * np.kaiser(len(knots), _KAISER_BETA)
    return np.interp(distance, knots, kernel) * (np.abs(distance) < reach)
