"""Ideal masks: what a listener who knew the speech and the noise apart would keep."""

import torch
from torch import Tensor

from earmask.auditory.cochleagram import cochleagram
from earmask.errors import EarmaskError
from earmask.tensors import as_signal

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
    """A caller's two parts of one mixture."""
    speech, noise = as_signal(speech), as_signal(noise)
    if speech.shape[-1] != noise.shape[-1]:
        raise EarmaskError(f"speech has {speech.shape[-1]} samples, but noise {noise.shape[-1]}")
    return speech, noise


def ideal_binary_mask(
    speech: Tensor, noise: Tensor, lc_db: float = -10, *, relative: bool = False
) -> Tensor:
    """The IBM of premixed (..., samples) speech and noise at 16 kHz, as (..., frames, 64).

    With `relative`, the criterion is `lc_db` above each clip's own SNR.
    """
    speech, noise = as_sources(speech, noise)
    criterion_db: float | Tensor = lc_db
    if relative:
        snr = speech.square().sum(-1) / noise.square().sum(-1)
        criterion_db = lc_db + 10 * snr.log10().nan_to_num(0, 10, -10)[..., None, None]
    return binary_mask_of(cochleagram(speech), cochleagram(noise), criterion_db)


def ideal_ratio_mask(speech: Tensor, noise: Tensor) -> Tensor:
    """The IRM of premixed (..., samples) speech and noise at 16 kHz, as (..., frames, 64)."""
    return ratio_mask_of(*map(cochleagram, as_sources(speech, noise)))
