"""Frames and their power spectra."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import HOP_SAMPLES
from earmask._core.state import State
from earmask._core.tensors import as_rows, as_signal, constant, without_autocast

FFT_SIZE = 512
BINS = FFT_SIZE // 2 + 1
_CPU_BLOCK_FRAMES, _LEAST_BLOCK_FRAMES = 2048, 256  # over all rows, and in each


@constant
def _hann_at_end(samples: int) -> np.ndarray:
    """A Hann window without its zeros, at the end of 512 samples."""
    return np.pad(np.hanning(samples + 2)[1:-1], (FFT_SIZE - samples, 0))


def power_spectra(samples: Tensor, window_samples: int) -> Tensor:
    """|DFT₅₁₂|² of a Hann window every hop: (batch, samples) -> (batch, frames, 257)."""
    padded = pad(samples, (FFT_SIZE - window_samples, 0))  # cheaper than padding every frame
    return frame_powers(padded.unfold(1, FFT_SIZE, HOP_SAMPLES), window_samples)


def frame_powers(frames: Tensor, window_samples: int = FFT_SIZE) -> Tensor:
    """|DFT₅₁₂|² of the end of each frame, under a Hann window: (..., 512) -> (..., 257)."""
    spectra = torch.fft.rfft(frames * _hann_at_end(frames, window_samples))
    squares = torch.view_as_real(spectra).square()
    return squares[..., 0] + squares[..., 1]


def in_blocks(feature: Callable[[Tensor, State], Tensor], rows: Tensor) -> Tensor:
    """Stream the whole hops of (batch, samples) through a feature, so that they stay in cache."""
    hops, state = rows[:, : rows.shape[1] // HOP_SAMPLES * HOP_SAMPLES], State()
    frames = max(_CPU_BLOCK_FRAMES // max(len(rows), 1), _LEAST_BLOCK_FRAMES)
    blocks = hops.split(frames * HOP_SAMPLES, dim=1) if rows.is_cpu else [hops]
    return torch.cat([feature(block, state) for block in blocks], dim=1)


@without_autocast
def of_whole_clip(signal: Tensor, feature: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply a feature of (batch, samples) to (..., samples) of any length, even none."""
    signal = as_signal(signal)
    frames = signal.shape[-1] // HOP_SAMPLES
    rows = pad(as_rows(signal), (0, max(0, 2 * HOP_SAMPLES - signal.shape[-1])))
    values = feature(rows)[:, :frames]
    return values.reshape(*signal.shape[:-1], frames, values.shape[-1])
