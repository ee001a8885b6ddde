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

STFT_BINS = FRAME_SAMPLES // 2 + 1
PAPER_FRAME_SAMPLES = 240  # 20 ms at the paper's 12 kHz
PRESENT_SHARE = 0.95


def stft_frequencies_hz(device: torch.device | None = None) -> Tensor:
    """List the frequency of each bin of `stft_power`.

    Args:
        device: Where to put the result.

    Returns:
        (161,), from 0 to 8000 Hz.

    Example:
        >>> stft_frequencies_hz()[:3].round()
        tensor([  0.,  50., 100.])
    """
    return torch.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE, device=device)


def stft_power(signal: Tensor) -> Tensor:
    """Compute the power spectrogram of Yu et al. (2014): 20 ms Hamming frames, every 10 ms.

    The squared magnitudes are scaled by (240/320)², to match the paper's DFT at 12 kHz.

    Args:
        signal: (..., samples) at 16 kHz.

    Returns:
        (..., samples // 160, 161), in bins of 50 Hz.

    Example:
        >>> stft_power(torch.randn(16000)).shape
        torch.Size([100, 161])
    """
    signal = as_signal(signal)
    spectrum = _stft(signal, signal.shape[-1] // HOP_SAMPLES)
    power = spectrum.real.square() + spectrum.imag.square()
    return power * (PAPER_FRAME_SAMPLES / FRAME_SAMPLES) ** 2


def speech_presence_mask(power: Tensor, by: Literal["energy", "loudness"] = "energy") -> Tensor:
    """Compute IBM-SP, the speech-presence mask of Yu et al. (2014).

    In each bin, it keeps the strongest units that together reach 95 % of that bin's total.

    Args:
        power: The `stft_power` of the clean speech, (..., frames, 161).
        by: Whether the total is of "energy" or of "loudness". The paper says both, and energy is
            the reading that agrees with its listeners.

    Returns:
        Zeros and ones, of the shape of `power`.

    Example:
        >>> power = torch.tensor([[96.0], [3.0], [1.0]]).expand(3, 161)
        >>> speech_presence_mask(power)[:, 0]
        tensor([1., 0., 0.])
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
    """Pass a mixture through a mask on the grid of `stft_power`, by inverse DFT and overlap-add.

    Args:
        mixture: (..., samples) at 16 kHz.
        mask: Gains, (..., samples // 160, 161). The last row holds to the end of the clip.

    Returns:
        (..., samples). A mask of ones returns the mixture.

    Example:
        >>> mixture = torch.randn(16000)
        >>> torch.allclose(resynthesise_stft(mixture, torch.ones(100, 161)), mixture, atol=1e-5)
        True
    """
    mixture, mask = as_signal(mixture), as_numbers(mask)
    samples = mixture.shape[-1]
    frames = samples // HOP_SAMPLES
    if frames == 0 or mask.shape[-2:] != (frames, STFT_BINS):
        raise EarmaskError(
            f"a mask of shape {tuple(mask.shape)} does not fit {samples} samples, "
            f"which make {frames} frames of {STFT_BINS} bins"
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
