"""Measures that compare an estimated mask M with the ideal binary mask I."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask.auditory import resynthesise
from earmask.auditory.gammatone import RESPONSE_SAMPLES, power_responses
from earmask.errors import EarmaskError
from earmask.grid import HOP_SAMPLES
from earmask.tensors import constant


class MaskCounts(NamedTuple):
    """Units of each outcome. A set's rates come from its `pooled` counts, not from mean rates."""

    hits: Tensor
    misses: Tensor
    false_alarms: Tensor
    rejections: Tensor

    def pooled(self) -> "MaskCounts":
        """The counts of all utterances together."""
        return MaskCounts(*(count.sum() for count in self))

    @property
    def hit(self) -> Tensor:
        """HIT = ΣM·I / ΣI."""
        return self.hits / (self.hits + self.misses)

    @property
    def fa(self) -> Tensor:
        """FA = ΣM·(1 − I) / Σ(1 − I)."""
        return self.false_alarms / (self.false_alarms + self.rejections)

    @property
    def hit_fa(self) -> Tensor:
        """HIT − FA (Kim et al. 2009)."""
        return self.hit - self.fa

    @property
    def accuracy(self) -> Tensor:
        """The share of units labelled rightly."""
        right = self.hits + self.rejections
        return right / (right + self.misses + self.false_alarms)

    @property
    def ibmr(self) -> Tensor:
        """IBMR = ΣM·I / (ΣM·I + Σ|M − I|) (Hummersone et al. 2011)."""
        return self.hits / (self.hits + self.misses + self.false_alarms)


def count_units(mask: Tensor, reference: Tensor, frames: Tensor | None = None) -> MaskCounts:
    """Each utterance's counts (...,) for `mask` against `reference`, (..., frames, bands).

    A soft mask counts in fractions. `frames` (...,) gives the lengths in a padded batch.
    """
    check_same_grid(mask, reference)
    mask = mask.to(torch.promote_types(mask.dtype, torch.float32))
    present = reference.to(mask.dtype)
    absent = 1 - present
    if frames is not None:
        index = torch.arange(mask.shape[-2], device=mask.device)
        inside = (index < torch.as_tensor(frames).to(index)[..., None])[..., None]
        present, absent = present * inside, absent * inside
    outcomes = (mask * present, (1 - mask) * present, mask * absent, (1 - mask) * absent)
    return MaskCounts(*(outcome.sum((-2, -1)) for outcome in outcomes))


def ibm_modulated_snr(mask: Tensor, reference: Tensor, mixture: Tensor) -> Tensor:
    """10·log10(Σ s_I² / Σ (s_I − s_M)²) in dB (Hu and Wang 2004), (...,).

    s_I and s_M are `mixture` (..., samples) resynthesised through `reference` and through `mask`,
    (..., frames, 64). It is infinite where the masks are equal, and NaN where s_I is silent.
    For comparison with published values, the filterbank's colouring and its fade after the last
    frame, which `resynthesise` removes, are put back.
    """
    check_same_grid(mask, reference)
    reference = reference.to(mixture.dtype)
    samples = mixture.shape[-1] + HOP_SAMPLES
    points = 1 << (samples + RESPONSE_SAMPLES).bit_length()
    colouring = torch.fft.rfft(_summed_response(mixture), points)
    coloured = torch.fft.irfft(torch.fft.rfft(mixture, points) * colouring)
    coloured = coloured[..., RESPONSE_SAMPLES // 2 :][..., :samples]
    ideal, error = (
        resynthesise(coloured, pad(gains, (0, 0, 0, 1))).square().sum(-1)
        for gains in (reference, reference - mask.to(mixture.dtype))
    )
    return (10 * torch.log10(ideal / error)).where(ideal > 0, torch.nan)


@constant
def _summed_response() -> np.ndarray:
    """The filter Σ_c |G_c(f)|², delayed by half its length."""
    return np.fft.fftshift(np.fft.irfft(power_responses(RESPONSE_SAMPLES).sum(0)))


def check_same_grid(mask: Tensor, reference: Tensor) -> None:
    """Refuse masks that broadcasting would otherwise compare wrongly."""
    if mask.shape[-2:] != reference.shape[-2:]:
        frames, bands = reference.shape[-2:]
        raise EarmaskError(f"the mask is {tuple(mask.shape)}, but must be (..., {frames}, {bands})")
