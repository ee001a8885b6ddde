"""Resynthesise sound from a mixture and a mask, with one filter for each frame.

The paper gates 64 zero-phase band signals and sums them. That equals filtering the samples around
each frame with Σ_c M[t, c]·|G_c(f)|², windowing the frame and overlap-adding.

The filterbank's own colouring is removed, so that a mask of ones returns the input. Where the bands
sum to less than their usual level, mainly below 50 Hz, the rest follows the frame's lowest gain.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.errors import EarmaskError, check_range
from earmask._core.grid import BANDS, FRAME_SAMPLES, HIGH_HZ, HOP_SAMPLES, LOW_HZ
from earmask._core.state import State
from earmask._core.tensors import as_numbers, as_rows, as_signal, constant, without_autocast
from earmask.auditory.gammatone import PAPER_FILTERBANK, RESPONSE_SAMPLES, Filterbank

_PASSBAND_GAIN = 2.0172  # the crests of the paper's Σ_c |G_c(f)|² from 100 to 6000 Hz
_CPU_BLOCK_SAMPLES = 2**17  # over the spans of a block, which keeps their spectra in cache


def band_shares(filterbank: Filterbank, fft_size: int, sharpness: float = 1.0) -> np.ndarray:
    """(bands, bins) shares of each band in each DFT bin; a bin's shares sum to 1."""
    power = filterbank.power_responses(fft_size)
    weights = (power / power.max(0)) ** sharpness
    weights[weights < 1e-12] = 0  # denormal products are slow
    return weights / weights.sum(0)


@constant
def _bin_weights(filterbank: Filterbank, fft_size: int, sharpness: float) -> np.ndarray:
    """(bands + 1, bins): what each band's gain, and then the lowest gain, adds to each bin's."""
    # The range is measured at the paper's spacing, since sparser filters leave dips between them.
    gaps = round((BANDS - 1) * filterbank.span_erb() / PAPER_FILTERBANK.span_erb())
    dense = replace(filterbank, bands=max(gaps, 1) + 1)
    covered = np.minimum(dense.power_responses(fft_size).sum(0) / _PASSBAND_GAIN, 1)
    shares = band_shares(filterbank, fft_size, sharpness)
    return np.vstack([shares * covered, 1 - covered]) / fft_size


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

    Args:
        span_samples: How much signal around each frame is filtered, from 320 to 2048.
        tapered: Put a square-root Hann window on the span, as a short span needs.
        sharpness: The power to which each filter's power response is raised when its gain is
            spread over frequency. Above 1, a gain reaches fewer of the neighbouring bands.

    Example:
        >>> quicker = Resynthesis(span_samples=512, tapered=True)
        >>> resynthesise(torch.randn(16000), torch.rand(100, 64), quicker).shape
        torch.Size([16000])
    """

    span_samples: int = RESPONSE_SAMPLES
    tapered: bool = False
    sharpness: float = 1.0

    def __post_init__(self) -> None:
        if self.span_samples not in range(FRAME_SAMPLES, RESPONSE_SAMPLES + 1, 2):
            raise EarmaskError(f"span_samples is {self.span_samples}, not even and 320 to 2048")
        check_range("sharpness", self.sharpness, 0.1, 20)

    @property
    def _margin_samples(self) -> int:
        return (self.span_samples - FRAME_SAMPLES) // 2

    @property
    def _fft_size(self) -> int:
        return 1 << (self.span_samples - 1).bit_length()

    @property
    def lookahead_frames(self) -> int:
        return math.ceil(self._margin_samples / HOP_SAMPLES)

    def apply(
        self, block: Tensor, gains: Tensor, filterbank: Filterbank, state: State, delay_frames: int
    ) -> Tensor:
        """Filter (batch, 160 · frames) with (batch, frames, bands) gains `delay_frames` behind it.

        `delay_frames` is at least `lookahead_frames`. The result is one frame later still.
        """
        spans = self.spans(block, state, delay_frames)

        def filtered(spans: Tensor, gains: Tensor) -> Tensor:
            return self.frames(self.spectra(spans) * self.bin_gains(gains, filterbank))

        count = gains.shape[1] * self._fft_size // _CPU_BLOCK_SAMPLES
        if block.is_cpu and count > 1 and not torch.compiler.is_exporting():
            parts = zip(*(x.tensor_split(count, 1) for x in (spans, gains)), strict=True)
            return overlap_add(torch.cat([filtered(*part) for part in parts], dim=1), state)
        return overlap_add(filtered(spans, gains), state)

    def spans(self, block: Tensor, state: State, delay_frames: int) -> Tensor:
        """(batch, frames, span_samples): the samples around each frame, `delay_frames` ago."""
        past_samples = (delay_frames + 1) * HOP_SAMPLES + self._margin_samples
        samples = state.with_past("resynthesis.input", block, past_samples)
        return samples.unfold(1, self.span_samples, HOP_SAMPLES)[:, : block.shape[1] // HOP_SAMPLES]

    def spectra(self, spans: Tensor) -> Tensor:
        """The complex spectra of `spans`."""
        if self.tapered:
            spans = spans * _root_hann(spans, self.span_samples)
        return torch.fft.rfft(spans, self._fft_size)

    def bin_gains(self, gains: Tensor, filterbank: Filterbank) -> Tensor:
        """Spread (..., bands) gains over the bins of `spectra`.

        They include the inverse transform's 1 / N, which spares a pass over its long output.
        """
        gains = torch.cat([gains, gains.amin(-1, keepdim=True)], dim=-1)
        return gains @ _bin_weights(gains, filterbank, self._fft_size, self.sharpness)

    def frames(self, spectra: Tensor) -> Tensor:
        """Turn filtered spectra into windowed 20 ms frames, ready for `overlap_add`."""
        filtered = torch.fft.irfft(spectra, self._fft_size, norm="forward")
        frames = filtered[..., self._margin_samples : self._margin_samples + FRAME_SAMPLES]
        return frames * _synthesis_window(frames, self.span_samples, self.tapered)


def overlap_add(frames: Tensor, state: State) -> Tensor:
    """(batch, frames, 320) -> (batch, 160 · frames)."""
    rising, falling = frames.split(HOP_SAMPLES, dim=2)
    return (rising + state.delayed("resynthesis.overlap", falling, 1)).flatten(1)


@without_autocast
def resynthesise(
    mixture: Tensor,
    mask: Tensor,
    method: Resynthesis = Resynthesis(),
    *,
    bands: int = BANDS,
    low_hz: float = LOW_HZ,
    high_hz: float = HIGH_HZ,
) -> Tensor:
    """Turn a mask back into sound, as Healy et al. (2014) do.

    Each zero-phase gammatone band of the mixture is scaled by its gain, with a raised-cosine fade
    from frame to frame, and the bands are summed. The last row of the mask holds to the end.

    Args:
        mixture: (..., samples) at 16 kHz.
        mask: Gains, (..., samples // 160, bands).
        method: How the gains become a filter. The default is the paper's way.
        bands: The number of filters on which the mask was made.
        low_hz: The centre frequency of the lowest filter.
        high_hz: The centre frequency of the highest filter.

    Returns:
        (..., samples), with the mixture's length and timing.

    Example:
        >>> mixture = torch.randn(16000)
        >>> torch.allclose(resynthesise(mixture, torch.ones(100, 64)), mixture, atol=1e-4)
        True
    """
    mixture, mask = as_signal(mixture), as_numbers(mask)
    filterbank = Filterbank(bands, low_hz, high_hz)
    samples = mixture.shape[-1]
    frames = samples // HOP_SAMPLES
    if mask.shape[-2:] != (frames, bands):
        raise EarmaskError(
            f"{samples} samples need a ({frames}, {bands}) mask, not {tuple(mask.shape)}"
        )
    if frames == 0:
        return mixture.clone()
    leading = torch.broadcast_shapes(mixture.shape[:-1], mask.shape[:-2])
    mask = mask.to(mixture).expand(*leading, -1, -1).reshape(-1, frames, bands)
    lookahead = method.lookahead_frames
    mask = pad(pad(mask, (0, 0, 0, 2), mode="replicate"), (0, 0, lookahead, 0))
    block = pad(as_rows(mixture.expand(*leading, -1)), (0, mask.shape[1] * HOP_SAMPLES - samples))
    late = method.apply(block, mask, filterbank, State(), lookahead)
    return late[:, (lookahead + 1) * HOP_SAMPLES :][:, :samples].reshape(*leading, samples)
