"""Measures of quality that compare an estimate of the speech with the clean speech."""

import math
from concurrent.futures import Executor
from functools import partial

import numpy as np
import torch
from torch import Tensor

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask._core.tensors import as_rows, as_signal

# The ITU's program has room for 50 utterances and writes past its arrays on longer recordings.
PESQ_LIMIT_S = 30


def si_sdr(estimate: Tensor, clean: Tensor) -> Tensor:
    """Scale-invariant signal-to-distortion ratio in dB (Le Roux et al. 2019).

    With both signals (..., samples) made zero-mean and α = ⟨ŝ, s⟩ / ⟨s, s⟩, it is
    10·log10(‖αs‖² / ‖ŝ − αs‖²), (...,). NaN where either is silent; infinite where they are equal.
    """
    estimate, clean = as_pair(estimate, clean)
    estimate, clean = (signal - signal.mean(-1, keepdim=True) for signal in (estimate, clean))
    scale = (estimate * clean).sum(-1, keepdim=True) / clean.square().sum(-1, keepdim=True)
    target = scale * clean
    return 10 * torch.log10(target.square().sum(-1) / (estimate - target).square().sum(-1))


def pesq(estimate: Tensor, clean: Tensor, processes: Executor | None = None) -> Tensor:
    """Wide-band PESQ (ITU-T P.862.2) of 16 kHz signals, (..., samples) to (...,), on the CPU.

    NaN where either is silent, under a quarter of a second or over 30 s, or PESQ finds no speech.
    The ITU's program holds Python's lock, so only `processes` can spread it over the cores.
    """
    try:
        import pesq as itu
    except ImportError:
        raise EarmaskError("PESQ needs the pesq package: pip install pesq") from None

    estimate, clean = torch.broadcast_tensors(*as_pair(estimate, clean))
    scores = torch.full(clean.shape[:-1], math.nan)
    if 0 < clean.shape[-1] <= PESQ_LIMIT_S * SAMPLE_RATE:
        degraded, reference = (as_rows(x.detach()).cpu().numpy() for x in (estimate, clean))
        rows = np.flatnonzero(degraded.any(1) & reference.any(1))
        score = partial(itu.pesq, SAMPLE_RATE, mode="wb", on_error=itu.PesqError.RETURN_VALUES)
        values = (processes.map if processes else map)(score, reference[rows], degraded[rows])
        for row, value in zip(rows, values, strict=True):
            scores.view(-1)[row] = value if value > 0 else math.nan  # errors are negative
    return scores.to(clean.device)


def as_pair(estimate: Tensor, clean: Tensor) -> tuple[Tensor, Tensor]:
    """Two signals of one length as tensors of one type, float32 at the least."""
    estimate, clean = as_signal(estimate), as_signal(clean)
    if estimate.shape[-1] != clean.shape[-1]:
        raise EarmaskError(
            f"the estimate has {estimate.shape[-1]} samples, but the clean speech {clean.shape[-1]}"
        )
    dtype = torch.promote_types(estimate.dtype, clean.dtype)
    return estimate.to(dtype), clean.to(dtype)
