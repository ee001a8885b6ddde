"""Measures that compare an estimated mask M with the ideal binary mask I."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.errors import EarmaskError
from earmask._core.grid import FRAME_SAMPLES, HOP_SAMPLES
from earmask._core.tensors import as_numbers, as_signal, constant, without_autocast
from earmask.auditory.gammatone import PAPER_FILTERBANK, RESPONSE_SAMPLES, Filterbank

_PIECE_FRAMES = 64  # keeps the long spectra in cache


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
    mask, reference = on_one_grid(mask, reference)
    mask = mask.to(torch.promote_types(mask.dtype, torch.float32))
    present = reference.to(mask.dtype)
    absent = 1 - present
    if frames is not None:
        index = torch.arange(mask.shape[-2], device=mask.device)
        inside = (index < torch.as_tensor(frames).to(index)[..., None])[..., None]
        present, absent = present * inside, absent * inside
    outcomes = (mask * present, (1 - mask) * present, mask * absent, (1 - mask) * absent)
    return MaskCounts(*(outcome.sum((-2, -1)) for outcome in outcomes))


def ibm_modulated_snr(
    mask: Tensor, reference: Tensor, mixture: Tensor, filterbank: Filterbank = PAPER_FILTERBANK
) -> Tensor:
    """10·log10(Σ s_I² / Σ (s_I − s_M)²) in dB (Hu and Wang 2004), (...,).

    s_I and s_M are `mixture` (..., samples) resynthesised through `reference` and through `mask`,
    (..., frames, bands). It is infinite where the masks are equal, and NaN where s_I is silent.
    """
    mask, reference = on_one_grid(mask, reference)
    mixture = as_signal(mixture)
    if mask.shape[-2:] != (mixture.shape[-1] // HOP_SAMPLES, filterbank.bands):
        raise EarmaskError(f"a {tuple(mask.shape)} mask does not fit {mixture.shape[-1]} samples")
    reference = reference.to(mixture.dtype)
    ideal = _gated_energy(mixture, reference, filterbank)
    error = _gated_energy(mixture, reference - mask.to(mixture.dtype), filterbank)
    return (10 * torch.log10(ideal / error)).where(ideal > 0, torch.nan)


_power_responses = constant(Filterbank.power_responses)


@without_autocast
def _gated_energy(mixture: Tensor, mask: Tensor, filterbank: Filterbank) -> Tensor:
    """The energy of the mixture through the paper's plain filterbank, which is linear in the mask.

    `resynthesise` corrects the band edges and the end of the clip, and so would move the measure
    away from published values.
    """
    centre = RESPONSE_SAMPLES // 2
    spans = pad(mixture, (centre, centre)).unfold(-1, RESPONSE_SAMPLES, HOP_SAMPLES)
    mask = pad(mask, (0, 0, 0, 1))  # fades the last frame out
    window = torch.hann_window(FRAME_SAMPLES, dtype=mixture.dtype, device=mixture.device)
    pieces = []
    for span, gains in zip(*(x.split(_PIECE_FRAMES, -2) for x in (spans, mask)), strict=True):
        response = gains @ _power_responses(mixture, filterbank, RESPONSE_SAMPLES)
        filtered = torch.fft.irfft(torch.fft.rfft(span) * response)
        pieces.append(filtered[..., centre - HOP_SAMPLES : centre + HOP_SAMPLES] * window)
    rising, falling = torch.cat(pieces, dim=-2).split(HOP_SAMPLES, dim=-1)
    return (falling[..., :-1, :] + rising[..., 1:, :]).square().sum((-2, -1))


def on_one_grid(mask: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """A caller's masks as tensors. Refuses those that broadcasting would compare wrongly."""
    mask, reference = as_numbers(mask), as_numbers(reference)
    if mask.shape[-2:] != reference.shape[-2:]:
        frames, bands = reference.shape[-2:]
        raise EarmaskError(f"the mask is {tuple(mask.shape)}, but must be (..., {frames}, {bands})")
    return mask, reference
