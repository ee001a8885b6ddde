"""From a mixture and a mask back to sound, one filter a frame.

The paper gates 64 zero-phase band signals and sums them. That equals filtering the samples around
each frame with Σ_c M[t, c]·|G_c(f)|², windowing the frame and overlap-adding.

The filterbank's own colouring is removed, so that a mask of ones returns the input. Where the bands
sum to less than their usual level, mainly below 50 Hz, the rest follows the frame's lowest gain.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask.auditory.gammatone import RESPONSE_SAMPLES, power_responses
from earmask.errors import EarmaskError
from earmask.grid import BANDS, FRAME_SAMPLES, HOP_SAMPLES
from earmask.state import State
from earmask.tensors import as_numbers, as_rows, as_signal, constant, without_autocast

_PASSBAND_GAIN = 2.0172  # the crests of Σ_c |G_c(f)|² from 100 to 6000 Hz
_CPU_BLOCK_FRAMES = 64  # keeps the long spectra in cache


def band_shares(fft_size: int, sharpness: float = 1.0) -> np.ndarray:
    """(64, bins) shares of each band in each DFT bin; a bin's shares sum to 1."""
    power = power_responses(fft_size)
    weights = (power / power.max(0)) ** sharpness
    weights[weights < 1e-12] = 0  # denormal products are slow
    return weights / weights.sum(0)


@constant
def _bin_weights(fft_size: int, sharpness: float) -> np.ndarray:
    """(65, bins): what each band's gain, and then the lowest gain, adds to each bin's."""
    covered = np.minimum(power_responses(fft_size).sum(0) / _PASSBAND_GAIN, 1)
    return np.vstack([band_shares(fft_size, sharpness) * covered, 1 - covered])


@constant
def _root_hann(samples: int) -> np.ndarray:
    return np.sin(np.pi * np.arange(samples) / samples)


@constant
def _synthesis_window(span_samples: int, tapered: bool) -> np.ndarray:
    """What is left of a periodic Hann window over the frame after the analysis taper."""
    n = np.arange(FRAME_SAMPLES)
    hann = np.sin(np.pi * n / FRAME_SAMPLES) ** 2
    taper = np.sin(np.pi * (n + (span_samples - FRAME_SAMPLES) // 2) / span_samples)
    return hann / np.maximum(taper, 1e-9) if tapered else hann


@dataclass(frozen=True)
class Resynthesis:
    """How a mask is applied. The defaults are the paper's filterbank.

    span_samples: how much signal around each frame is filtered, from 320 to 2048.
    tapered: put a square-root Hann window on the span, as a short span needs.
    sharpness: the power of |G(f)|² that spreads a band's gain; above 1 it reaches fewer neighbours.
    """

    span_samples: int = RESPONSE_SAMPLES
    tapered: bool = False
    sharpness: float = 1.0

    def __post_init__(self) -> None:
        if self.span_samples not in range(FRAME_SAMPLES, RESPONSE_SAMPLES + 1, 2):
            raise EarmaskError(f"span_samples is {self.span_samples}, not even and 320 to 2048")

    @property
    def _margin_samples(self) -> int:
        return (self.span_samples - FRAME_SAMPLES) // 2

    @property
    def lookahead_frames(self) -> int:
        return math.ceil(self._margin_samples / HOP_SAMPLES)

    def __call__(self, block: Tensor, mask: Tensor, state: State, mask_delay_frames: int) -> Tensor:
        """Apply (batch, frames, 64) gains that run `mask_delay_frames` behind `block`.

        `block` is (batch, 160 · frames). The result has its shape, and runs
        max(mask_delay_frames, lookahead_frames) + 1 frames behind it.
        """
        delay_frames = max(mask_delay_frames, self.lookahead_frames)
        mask = state.delayed("resynthesis.mask", mask, delay_frames - mask_delay_frames)
        past_samples = (delay_frames + 1) * HOP_SAMPLES + self._margin_samples
        samples = state.with_past("resynthesis.input", block, past_samples)
        spans = samples.unfold(1, self.span_samples, HOP_SAMPLES)[:, : mask.shape[1]]
        if block.is_cpu and not self.tapered and not torch.compiler.is_exporting():
            parts = zip(*(x.split(_CPU_BLOCK_FRAMES, 1) for x in (spans, mask)), strict=True)
            frames = torch.cat([self._filter(*part) for part in parts], dim=1)
        else:
            frames = self._filter(spans, mask)
        rising, falling = frames.split(HOP_SAMPLES, dim=2)
        return (rising + state.delayed("resynthesis.overlap", falling, 1)).flatten(1)

    def _filter(self, spans: Tensor, mask: Tensor) -> Tensor:
        fft_size = 1 << (self.span_samples - 1).bit_length()
        if self.tapered:
            spans = spans * _root_hann(spans, self.span_samples)
        gains = torch.cat([mask, mask.amin(2, keepdim=True)], dim=2)
        gain = (gains / fft_size) @ _bin_weights(mask, fft_size, self.sharpness)
        # Scaling the gains spares a pass over the long output.
        filtered = torch.fft.irfft(torch.fft.rfft(spans, fft_size) * gain, fft_size, norm="forward")
        frames = filtered[..., self._margin_samples : self._margin_samples + FRAME_SAMPLES]
        return frames * _synthesis_window(frames, self.span_samples, self.tapered)


@without_autocast
def resynthesise(mixture: Tensor, mask: Tensor, method: Resynthesis = Resynthesis()) -> Tensor:
    """Pass a 16 kHz (..., samples) mixture through a (..., samples // 160, 64) mask.

    The result has the mixture's length and timing. The last row of the mask holds to the end.
    """
    mixture, mask = as_signal(mixture), as_numbers(mask)
    samples = mixture.shape[-1]
    frames = samples // HOP_SAMPLES
    if mask.shape[-2:] != (frames, BANDS):
        raise EarmaskError(f"{samples} samples need a ({frames}, 64) mask, not {tuple(mask.shape)}")
    if frames == 0:
        return mixture.clone()
    leading = torch.broadcast_shapes(mixture.shape[:-1], mask.shape[:-2])
    mask = mask.to(mixture).expand(*leading, -1, -1).reshape(-1, frames, BANDS)
    delay_frames = method.lookahead_frames + 1
    mask = pad(mask, (0, 0, 0, delay_frames + 1), mode="replicate")
    block = pad(as_rows(mixture.expand(*leading, -1)), (0, mask.shape[1] * HOP_SAMPLES - samples))
    late = method(block, mask, State(), mask_delay_frames=0)
    return late[:, delay_frames * HOP_SAMPLES :][:, :samples].reshape(*leading, samples)
