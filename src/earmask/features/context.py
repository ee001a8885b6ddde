"""Filters along time: deltas, ARMA smoothing and splicing.

The kernels take rows that already include their context, from a stream's state. The whole-clip
functions supply it as the reference does, by repeating the first and last rows.
"""

import numpy as np
from torch import Tensor
from torch.nn.functional import conv2d, pad

from earmask.tensors import constant, without_autocast

DELTA_REACH = 4
DELTA_TAPS = tuple(float(k) for k in range(-DELTA_REACH, DELTA_REACH + 1))
ARMA_REACH = 2
SPLICE_REACH = 2


def _arma_taps(count: int = 32) -> tuple[float, ...]:
    """The response of o[t] = (o[t−2] + o[t−1] + z[t] + z[t+1] + z[t+2]) / 5, down to 10⁻⁸."""
    response = [0.0, 0.0]
    for lag in range(count):
        response.append((response[-2] + response[-1] + (lag <= ARMA_REACH)) / 5)
    return tuple(response[:1:-1])


ARMA_TAPS = _arma_taps()


@constant
def _depthwise_kernel(taps: tuple[float, ...], size: int) -> np.ndarray:
    return np.tile(np.reshape(taps, (1, 1, 1, -1)), (size, 1, 1, 1))


def filter_frames(rows: Tensor, taps: tuple[float, ...]) -> Tensor:
    """Σ_k taps[k]·rows[t + k]: (batch, frames + len(taps) − 1, n) -> (batch, frames, n)."""
    size = rows.shape[2]
    image = rows[:, None].permute(0, 3, 1, 2)  # channels last, so nothing is copied
    if rows.is_cuda:
        image = image.contiguous()  # cuDNN's depthwise kernel for channels last is slow
    return conv2d(image, _depthwise_kernel(rows, taps, size), groups=size)[:, :, 0].mT


def splice_frames(rows: Tensor) -> Tensor:
    """Join each five rows: (batch, frames + 4, n) -> (batch, frames, 5·n)."""
    return rows.unfold(1, 2 * SPLICE_REACH + 1, 1).mT.flatten(2).contiguous()


def _with_edges(values: Tensor, before: int, after: int) -> Tensor:
    return pad(values.reshape(-1, *values.shape[-2:]), (0, 0, before, after), mode="replicate")


@without_autocast
def deltas(values: Tensor) -> Tensor:
    """Δ[t] = Σ k·f[t + k] for k from −4 to 4, on (..., frames, n)."""
    return filter_frames(_with_edges(values, DELTA_REACH, DELTA_REACH), DELTA_TAPS).view_as(values)


@without_autocast
def arma(values: Tensor) -> Tensor:
    """Second-order ARMA smoothing (Chen and Bilmes 2007) of (..., frames, n)."""
    rows = _with_edges(values, len(ARMA_TAPS) - 1, ARMA_REACH)
    smooth = filter_frames(rows, ARMA_TAPS)
    # The filter has begun to move by t = 0, where the reference starts it from z[0]. Take away
    # what those two early outputs ring on as.
    early = smooth[:, :ARMA_REACH] - rows[:, :1]
    ringing = pad(_arma_ringing(values), (0, 0, 0, smooth.shape[1]))[: values.shape[-2]] @ early
    return (smooth[:, ARMA_REACH:] - ringing).view_as(values)


@constant
def _arma_ringing() -> np.ndarray:
    """(32, 2): o[t] from o[−2] and o[−1], with no input."""
    rows = list(np.eye(2))
    for _ in ARMA_TAPS:
        rows.append((rows[-2] + rows[-1]) / 5)
    return np.array(rows[2:])


@without_autocast
def splice(values: Tensor) -> Tensor:
    """Rows t − 2 to t + 2 side by side: (..., frames, n) -> (..., frames, 5·n)."""
    spliced = splice_frames(_with_edges(values, SPLICE_REACH, SPLICE_REACH))
    return spliced.view(*values.shape[:-1], -1)
