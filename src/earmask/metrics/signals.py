"""Measures of quality that compare an estimate of the speech with the clean speech."""

import math
from contextlib import suppress
from functools import partial

import numpy as np
import soxr
import torch
from torch import Tensor

from earmask._core.errors import EarmaskError, require
from earmask._core.grid import SAMPLE_RATE
from earmask._core.isolation import CrashError, run_isolated
from earmask._core.tensors import as_rows, as_signal
from earmask.audio.formats import checked_rate

# The ITU's program has room for 50 utterances and writes past its arrays on longer recordings.
PESQ_LIMIT_S = 30
_PESQ_UTTERANCES = 50
_PESQ_SAFE_S = 19  # an utterance and its pause take 0.4 s at the least


def si_sdr(estimate: Tensor, clean: Tensor) -> Tensor:
    """Compute the scale-invariant signal-to-distortion ratio, SI-SDR (Le Roux et al. 2019).

    With both signals made zero-mean and α = ⟨ŝ, s⟩ / ⟨s, s⟩, it is 10·log10(‖αs‖² / ‖ŝ − αs‖²).

    Args:
        estimate: The processed or noisy speech ŝ, (..., samples) at any rate.
        clean: The clean speech s, (..., samples).

    Returns:
        (...,) in dB. It is NaN if either signal is silent, and infinite if they are equal.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> round(float(si_sdr(speech + noise / 10, speech)))
        20
    """
    estimate, clean = as_pair(estimate, clean)
    estimate, clean = (signal - signal.mean(-1, keepdim=True) for signal in (estimate, clean))
    scale = (estimate * clean).sum(-1, keepdim=True) / clean.square().sum(-1, keepdim=True)
    target = scale * clean
    return 10 * torch.log10(target.square().sum(-1) / (estimate - target).square().sum(-1))


def pesq(
    estimate: Tensor, clean: Tensor, sample_rate: int = SAMPLE_RATE, *, isolated: bool = False
) -> Tensor:
    """Compute wide-band PESQ (ITU-T P.862.2) on the CPU. It needs the `pesq` extra.

    Args:
        estimate: The processed or noisy speech, (..., samples).
        clean: The clean speech, (..., samples).
        sample_rate: The rate of both signals, in hertz.
        isolated: Run the ITU's program in another process, so that threads can work side by side.
            That is always done for a clip that is long enough to crash it.

    Returns:
        (...,), from about 1 to 4.64. It is NaN if either signal is silent, shorter than 0.25 s or
        longer than 30 s, or if PESQ finds no speech or more than 50 utterances.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> print(f"{pesq(speech, speech):.2f}")
        4.64
    """
    require("PESQ", "pesq", "pesq")
    import pesq as itu

    estimate, clean = torch.broadcast_tensors(*as_pair(estimate, clean, sample_rate))
    scores = torch.full(clean.shape[:-1], math.nan)
    if 0 < clean.shape[-1] <= PESQ_LIMIT_S * SAMPLE_RATE:
        degraded, reference = (as_rows(x.detach()).cpu().numpy() for x in (estimate, clean))
        score = partial(itu.pesq, SAMPLE_RATE, mode="wb", on_error=itu.PesqError.RETURN_VALUES)
        may_crash = clean.shape[-1] > _PESQ_SAFE_S * SAMPLE_RATE
        for row in np.flatnonzero(degraded.any(1) & reference.any(1)):
            pair = reference[row], degraded[row]
            if may_crash and _utterances(reference[row]) >= _PESQ_UTTERANCES:
                continue
            with suppress(CrashError):
                value = run_isolated(score, *pair) if isolated or may_crash else score(*pair)
                scores.view(-1)[row] = value if value > 0 else math.nan  # errors are negative
    return scores.to(clean.device)


def _utterances(speech: np.ndarray) -> int:
    """About as PESQ counts them: stretches of speech that are more than 200 ms apart."""
    power = np.square(speech[: len(speech) // 64 * 64]).reshape(-1, 64).mean(1)
    return 1 + int((np.diff(np.flatnonzero(power > 0.05 * power.mean())) > 50).sum())


def as_pair(
    estimate: Tensor, clean: Tensor, sample_rate: int = SAMPLE_RATE
) -> tuple[Tensor, Tensor]:
    """Two signals of one length as tensors at 16 kHz and of one type, float32 at the least."""
    estimate, clean = as_signal(estimate), as_signal(clean)
    if estimate.shape[-1] != clean.shape[-1]:
        raise EarmaskError(
            f"the estimate has {estimate.shape[-1]} samples, but the clean speech {clean.shape[-1]}"
        )
    dtype = torch.promote_types(estimate.dtype, clean.dtype)
    return _at_16_khz(estimate.to(dtype), sample_rate), _at_16_khz(clean.to(dtype), sample_rate)


def _at_16_khz(signal: Tensor, sample_rate: int) -> Tensor:
    if checked_rate(sample_rate) == SAMPLE_RATE or not signal.numel():
        return signal
    rows = [
        soxr.resample(row, sample_rate, SAMPLE_RATE)
        for row in as_rows(signal.detach()).cpu().numpy()
    ]
    return torch.from_numpy(np.stack(rows)).view(*signal.shape[:-1], -1).to(signal.device)
