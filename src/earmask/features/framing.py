"""Frames and their power spectra."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import HOP_SAMPLES
from earmask._core.tensors import as_rows, as_signal, constant, without_autocast

FFT_SIZE = 512
BINS = FFT_SIZE // 2 + 1


@constant
def _hann_without_zeros(samples: int) -> np.ndarray:
    return np.hanning(samples + 2)[1:-1]


def power_spectra(samples: Tensor, window_samples: int, hop_samples: int = HOP_SAMPLES) -> Tensor:
    """|DFT₅₁₂|² of Hann windows: (batch, samples) -> (batch, frames, 257)."""
    return frame_powers(samples.unfold(1, window_samples, hop_samples))


def frame_powers(frames: Tensor) -> Tensor:
    """|DFT₅₁₂|² of frames under a Hann window: (..., window_samples) -> (..., 257)."""
    spectra = torch.fft.rfft(frames * _hann_without_zeros(frames, frames.shape[-1]), FFT_SIZE)
    squares = torch.view_as_real(spectra).square()
    return squares[..., 0] + squares[..., 1]


@without_autocast
def of_whole_clip(signal: Tensor, feature: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply a feature of (batch, samples) to (..., samples) of any length, even none."""
    signal = as_signal(signal)
    frames = signal.shape[-1] // HOP_SAMPLES
    rows = pad(as_rows(signal), (0, max(0, 2 * HOP_SAMPLES - signal.shape[-1])))
    values = feature(rows)[:, :frames]
    return values.reshape(*signal.shape[:-1], frames, values.shape[-1])
