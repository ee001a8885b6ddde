"""The grid of Yu et al. (2014): 20 ms Hamming frames every 10 ms, in 161 bins of 50 Hz.

Frames lie where the cochleagram's do, so N samples at 16 kHz make ⌊N / 160⌋ of them.
"""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.errors import EarmaskError
from earmask._core.grid import FRAME_SAMPLES, HOP_SAMPLES, SAMPLE_RATE
from earmask._core.tensors import as_numbers, as_signal
from earmask.metrics.loudness import loudness

BINS = FRAME_SAMPLES // 2 + 1
PAPER_FRAME_SAMPLES = 240  # 20 ms at the paper's 12 kHz
PRESENT_SHARE = 0.95


def stft_frequencies_hz(device: torch.device | None = None) -> Tensor:
    """The frequency of each bin, (161,)."""
    return torch.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE, device=device)


def stft_power(signal: Tensor) -> Tensor:
    """P = |DFT|²·(240/320)², as the paper's DFT has it: (..., samples) to (..., frames, 161)."""
    signal = as_signal(signal)
    spectrum = _stft(signal, signal.shape[-1] // HOP_SAMPLES)
    power = spectrum.real.square() + spectrum.imag.square()
    return power * (PAPER_FRAME_SAMPLES / FRAME_SAMPLES) ** 2


def speech_presence_mask(power: Tensor, by: Literal["energy", "loudness"] = "energy") -> Tensor:
    """IBM-SP: 1 at the strongest units that together first reach 95 % of each band's total.

    `power` (..., frames, 161) is the target's. The paper says both "energy" and "loudness";
    energy is the reading that agrees with its listeners.
    """
    if by not in ("energy", "loudness"):
        raise EarmaskError(f"by must be 'energy' or 'loudness', not {by!r}")
    power = as_numbers(power)
    strength = power if by == "energy" else loudness(power, stft_frequencies_hz(power.device))
    ranked, order = strength.sort(dim=-2, descending=True, stable=True)
    stronger = ranked.cumsum(-2) - ranked
    needed = stronger < PRESENT_SHARE * ranked.sum(-2, keepdim=True)
    return torch.zeros_like(power).scatter(-2, order, needed.to(power.dtype))


def resynthesise_stft(mixture: Tensor, mask: Tensor) -> Tensor:
    """`mixture` (..., samples) through `mask` (..., frames, 161), by inverse DFT and overlap-add.

    The last row of the mask holds to the end of the clip, so all ones returns the mixture.
    """
    mixture, mask = as_signal(mixture), as_numbers(mask)
    samples = mixture.shape[-1]
    frames = samples // HOP_SAMPLES
    if frames == 0 or mask.shape[-2:] != (frames, BINS):
        raise EarmaskError(
            f"a mask of shape {tuple(mask.shape)} does not fit {samples} samples, "
            f"which make {frames} frames of {BINS} bins"
        )
    held = torch.cat([mask, mask[..., -1:, :], mask[..., -1:, :]], dim=-2)
    pieces = torch.fft.irfft(_stft(mixture, frames + 2) * held)
    window = _window(mixture)
    hops = pieces[..., :-1, HOP_SAMPLES:] + pieces[..., 1:, :HOP_SAMPLES]
    return (hops / (window[:HOP_SAMPLES] + window[HOP_SAMPLES:])).flatten(-2)[..., :samples]


def _window(like: Tensor) -> Tensor:
    return torch.hamming_window(FRAME_SAMPLES, periodic=False, dtype=like.dtype, device=like.device)


def _stft(signal: Tensor, frames: int) -> Tensor:
    padded = pad(signal, (HOP_SAMPLES, FRAME_SAMPLES)).unfold(-1, FRAME_SAMPLES, HOP_SAMPLES)
    return torch.fft.rfft(padded * _window(signal))[..., :frames, :]
