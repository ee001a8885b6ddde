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
    """How many time-frequency units had each outcome, with the rates that follow as properties.

    For a set of utterances, take the rates of the `pooled` counts rather than the mean of rates.

    Attributes:
        hits: Units that are 1 in both the mask M and the reference I.
        misses: Units that are 1 only in the reference.
        false_alarms: Units that are 1 only in the mask.
        rejections: Units that are 0 in both.

    Example:
        >>> MaskCounts(*torch.tensor([8, 2, 1, 9])).hit_fa
        tensor(0.7000)
    """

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
        """IBMR = hits / (hits + misses + false alarms) (Hummersone et al. 2011)."""
        return self.hits / (self.hits + self.misses + self.false_alarms)


def count_units(mask: Tensor, reference: Tensor, frames: Tensor | None = None) -> MaskCounts:
    """Count a mask's hits, misses, false alarms and correct rejections.

    Args:
        mask: The estimate, (..., frames, bands). A soft mask counts in fractions.
        reference: The ideal binary mask, (..., frames, bands).
        frames: The length of each utterance in a padded batch, (...,).

    Returns:
        `MaskCounts` of shape (...,), from which come HIT, FA, HIT−FA, accuracy and IBMR.

    Example:
        >>> counts = count_units(torch.tensor([[1, 1, 1, 0]]), torch.tensor([[1, 1, 0, 0]]))
        >>> counts.hit, counts.fa
        (tensor(1.), tensor(0.5000))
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
    """Compute the IBM-modulated SNR (Hu and Wang 2004): 10·log10(Σ s_I² / Σ (s_I − s_M)²).

    s_I and s_M are the mixture resynthesised through the reference and through the mask.

    Args:
        mask: The estimate, (..., samples // 160, bands).
        reference: The ideal binary mask, of the same shape.
        mixture: The noisy speech, (..., samples) at 16 kHz.
        filterbank: The bands of the masks.

    Returns:
        (...,) in dB. It is infinite if the masks are equal, and NaN if s_I is silent.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> ideal = earmask.ideal_binary_mask(speech, noise)
        >>> ibm_modulated_snr(0.5 * ideal, ideal, speech + noise)
        tensor(6.0206)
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
