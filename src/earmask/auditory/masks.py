"""The ideal binary and ratio masks, which are computed from the speech and the noise."""

import torch
from torch import Tensor

from earmask._core.errors import EarmaskError
from earmask._core.grid import BANDS, HIGH_HZ, LOW_HZ
from earmask._core.tensors import as_signal
from earmask.auditory.cochleagram import band_energies
from earmask.auditory.gammatone import Filterbank

_PAPER_CRITERIA_DB = {-3.0: -8.0, -5.0: -10.0, -8.0: -12.0, -12.0: -16.0}


def paper_criterion_db(snr_db: float) -> float:
    """The local criterion of Healy et al. at one of their SNRs; at any other, SNR − 5 dB."""
    return _PAPER_CRITERIA_DB.get(snr_db, snr_db - 5)


def binary_mask_of(speech_energy: Tensor, noise_energy: Tensor, lc_db: float | Tensor) -> Tensor:
    """1 where E_s > E_d · 10^(LC/10), else 0."""
    return (speech_energy > noise_energy * 10 ** (lc_db / 10)).to(speech_energy.dtype)


def ratio_mask_of(speech_energy: Tensor, noise_energy: Tensor) -> Tensor:
    """√(E_s / (E_s + E_d)), and 0 where both are silent."""
    total = (speech_energy + noise_energy).clamp_min(torch.finfo(speech_energy.dtype).tiny)
    return (speech_energy / total).sqrt()


def as_sources(speech: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Convert the speech and the noise to tensors, and check that their lengths agree."""
    speech, noise = as_signal(speech), as_signal(noise)
    if speech.shape[-1] != noise.shape[-1]:
        raise EarmaskError(f"speech has {speech.shape[-1]} samples, but noise {noise.shape[-1]}")
    return speech, noise


def ideal_binary_mask(
    speech: Tensor,
    noise: Tensor,
    lc_db: float = -10,
    *,
    relative: bool = False,
    bands: int = BANDS,
    low_hz: float = LOW_HZ,
    high_hz: float = HIGH_HZ,
) -> Tensor:
    """Compute the ideal binary mask (IBM): 1 where a unit's SNR exceeds the local criterion.

    With E_s and E_d the cochleagrams of the speech and the noise, a unit is 1 where
    10·log10(E_s / E_d) > LC. This is the training target of Healy et al. (2014).

    Args:
        speech: The clean speech, (..., samples) at 16 kHz.
        noise: The noise that is added to it, (..., samples).
        lc_db: The local criterion LC, in dB.
        relative: Count `lc_db` from each clip's own SNR rather than from 0 dB.
        bands: The number of filters.
        low_hz: The centre frequency of the lowest filter.
        high_hz: The centre frequency of the highest filter.

    Returns:
        Zeros and ones, (..., samples // 160, bands).

    Example:
        >>> noise = torch.randn(16000)
        >>> ideal_binary_mask(noise, noise, lc_db=-10).mean()
        tensor(1.)
    """
    speech, noise = as_sources(speech, noise)
    criterion_db: float | Tensor = lc_db
    if relative:
        snr = speech.square().sum(-1) / noise.square().sum(-1)
        criterion_db = lc_db + 10 * snr.log10().nan_to_num(0, 10, -10)[..., None, None]
    filterbank = Filterbank(bands, low_hz, high_hz)
    speech_energy, noise_energy = (band_energies(x, filterbank) for x in (speech, noise))
    return binary_mask_of(speech_energy, noise_energy, criterion_db)


def ideal_ratio_mask(
    speech: Tensor,
    noise: Tensor,
    *,
    bands: int = BANDS,
    low_hz: float = LOW_HZ,
    high_hz: float = HIGH_HZ,
) -> Tensor:
    """Compute the ideal ratio mask (IRM), √(E_s / (E_s + E_d)), from the two cochleagrams.

    Args:
        speech: The clean speech, (..., samples) at 16 kHz.
        noise: The noise that is added to it, (..., samples).
        bands: The number of filters.
        low_hz: The centre frequency of the lowest filter.
        high_hz: The centre frequency of the highest filter.

    Returns:
        Gains from 0 to 1, (..., samples // 160, bands).

    Example:
        >>> noise = torch.randn(16000)
        >>> ideal_ratio_mask(noise, noise).mean()
        tensor(0.7071)
    """
    filterbank = Filterbank(bands, low_hz, high_hz)
    return ratio_mask_of(*(band_energies(x, filterbank) for x in as_sources(speech, noise)))
