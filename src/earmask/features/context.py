"""Filters along time: deltas, ARMA smoothing and splicing.

The kernels take rows that already include their context, from a stream's state. The whole-clip
functions supply it as the reference does, by repeating the first and last rows.
"""

from functools import cache

import numpy as np
from torch import Tensor
from torch.nn.functional import conv2d, pad

from earmask._core.errors import EarmaskError, check_range
from earmask._core.tensors import constant, without_autocast

DELTA_REACH = 4
DELTA_TAPS = tuple(float(k) for k in range(-DELTA_REACH, DELTA_REACH + 1))
_MAX_ARMA_ORDER = 8
_MAX_SPLICE_FRAMES = 51


@cache
def arma_taps(order: int) -> tuple[float, ...]:
    """The response of the ARMA filter of order M, oldest sample first, down to 10⁻⁸.

    o[t] = (o[t−M] + … + o[t−1] + z[t] + … + z[t+M]) / (2M + 1).
    """
    check_range("the ARMA order", order, 0, _MAX_ARMA_ORDER)
    response = [0.0] * order
    for lag in range(max(16 * order, 1)):
        response.append((sum(response[lag:]) + (lag <= order)) / (2 * order + 1))
    return tuple(reversed(response[order:]))


def splice_reach(frames: int) -> int:
    """How many frames a splice of `frames` takes from each side."""
    check_range("the number of spliced frames", frames, 1, _MAX_SPLICE_FRAMES)
    if frames % 2 == 0:
        raise EarmaskError(f"the number of spliced frames is {frames}, but must be odd")
    return frames // 2


@constant
def _depthwise_kernel(taps: tuple[float, ...], size: int) -> np.ndarray:
    return np.tile(np.reshape(taps, (1, 1, 1, -1)), (size, 1, 1, 1))


def filter_frames(rows: Tensor, taps: tuple[float, ...]) -> Tensor:
    """Σ_k taps[k]·rows[t + k]: (batch, frames + len(taps) − 1, n) -> (batch, frames, n)."""
    if rows.shape[1] == len(taps):  # for a stream's usual step, a convolution is slow to set up
        return _depthwise_kernel(rows, taps, 1)[0] @ rows
    size = rows.shape[2]
    image = rows[:, None].permute(0, 3, 1, 2)  # channels last, so nothing is copied
    if rows.is_cuda:
        image = image.contiguous()  # cuDNN's depthwise kernel for channels last is slow
    return conv2d(image, _depthwise_kernel(rows, taps, size), groups=size)[:, :, 0].mT


def splice_frames(rows: Tensor, width: int) -> Tensor:
    """Join each `width` rows: (batch, frames + width − 1, n) -> (batch, frames, width·n)."""
    return rows.unfold(1, width, 1).mT.flatten(2).contiguous()


def _with_edges(values: Tensor, before: int, after: int) -> Tensor:
    return pad(values.reshape(-1, *values.shape[-2:]), (0, 0, before, after), mode="replicate")


@without_autocast
def deltas(values: Tensor) -> Tensor:
    """Compute the slope of features along time: Δ[t] = Σ k·f[t + k], for k from −4 to 4.

    Args:
        values: (..., frames, n). The first and last rows are repeated beyond the ends.

    Returns:
        A tensor of the same shape. Apply the function again for ΔΔ.

    Example:
        >>> deltas(torch.arange(9.0)[:, None])[4]
        tensor([60.])
    """
    return filter_frames(_with_edges(values, DELTA_REACH, DELTA_REACH), DELTA_TAPS).view_as(values)


@without_autocast
def arma(values: Tensor, order: int = 2) -> Tensor:
    """Smooth features along time with the ARMA filter of Chen and Bilmes (2007).

    Args:
        values: (..., frames, n).
        order: How many past outputs and future inputs are averaged. 0 changes nothing.

    Returns:
        A tensor of the same shape.

    Example:
        >>> arma(torch.tensor([[0.0], [0.0], [3.0], [0.0]]), order=1).flatten()
        tensor([0.0000, 1.0000, 1.3333, 0.4444])
    """
    taps = arma_taps(order)
    rows = _with_edges(values, len(taps) - 1, order)
    smooth = filter_frames(rows, taps)
    # The filter has begun to move by t = 0, where the reference starts it from z[0]. Take away
    # what those early outputs ring on as.
    early = smooth[:, :order] - rows[:, :1]
    ringing = pad(_arma_ringing(values, order), (0, 0, 0, smooth.shape[1]))[: values.shape[-2]]
    return (smooth[:, order:] - ringing @ early).view_as(values)


@constant
def _arma_ringing(order: int) -> np.ndarray:
    """(taps, order): o[t] from o[−order] to o[−1], with no input."""
    rows = np.eye(order + len(arma_taps(order)), order)
    for t in range(order, len(rows)):
        rows[t] = rows[t - order : t].sum(0) / (2 * order + 1)
    return rows[order:]


@without_autocast
def splice(values: Tensor, frames: int = 5) -> Tensor:
    """Put each row side by side with its neighbours.

    Args:
        values: (..., frames, n).
        frames: The odd number of rows that are joined.

    Returns:
        A tensor whose last axis is `frames` times as long, with the earliest row first.

    Example:
        >>> splice(torch.zeros(100, 177)).shape
        torch.Size([100, 885])
    """
    reach = splice_reach(frames)
    spliced = splice_frames(_with_edges(values, reach, reach), frames)
    return spliced.view(*values.shape[:-1], -1)
