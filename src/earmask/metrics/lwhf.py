"""The loudness-weighted hit-false measure of Yu, Wójcicki, Loizou, Hansen and Johnson (2014).

With a mask M, a reference mask I, target and masker loudness L_x and L_d, and
σ(x; α, β) = 1 / (1 + exp(−(x − α) / β)), summing over one utterance:

    μ = σ(L_x; 0.9, 0.12)                 ν = σ(L_d; 1.15, 0.1)
    R₁ = Σ μ·I·(1 − M) / Σ μ·I            R₂ = Σ ν·(1 − I)·M / Σ μ·I
    LWHF = 1 − σ(R₁; 1.0, 0.14) − 0.1·R₂

`unit_weights` and `lwhf_of` serve any grid. Nothing here waits for a GPU after its first call.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from earmask._core.errors import EarmaskError
from earmask._core.grid import FRAME_SAMPLES, HOP_SAMPLES
from earmask._core.tensors import as_numbers, constant
from earmask.auditory import PAPER_FILTERBANK, Filterbank, band_energies, binary_mask_of
from earmask.auditory.masks import as_sources
from earmask.metrics.loudness import loudness
from earmask.metrics.masks import on_one_grid
from earmask.metrics.stft_grid import speech_presence_mask, stft_frequencies_hz, stft_power

Grid = Literal["cochleagram", "stft"] | Filterbank

# The paper's midpoints presume a level that it does not give; the target is scaled to this RMS.
TARGET_RMS = 0.1
# The mean of `stft_power` for white noise of unit variance.
WHITE_NOISE_POWER = 71.312


@dataclass(frozen=True)
class LwhfParameters:
    """The paper's seven parameters: each sigmoid's midpoint α and width β, and the cost of R₂."""

    target_midpoint: float = 0.9
    target_width: float = 0.12
    masker_midpoint: float = 1.15
    masker_width: float = 0.1
    miss_midpoint: float = 1.0
    miss_width: float = 0.14
    false_alarm_cost: float = 0.1

    def __post_init__(self) -> None:
        if not all(width > 0 for width in (self.target_width, self.masker_width, self.miss_width)):
            raise EarmaskError(f"every width must be above zero in {self}")


PAPER = LwhfParameters()


class LwhfWeights(NamedTuple):
    """What a miss (μ) and a false alarm (ν) cost in each unit: (..., frames, bands), 0 to 1."""

    mu: Tensor
    nu: Tensor


class LwhfTerms(NamedTuple):
    """Each utterance's score, weighted miss rate R₁ and weighted false-alarm rate R₂."""

    score: Tensor
    r1: Tensor
    r2: Tensor


def unit_weights(
    target_power: Tensor,
    masker_power: Tensor,
    frequencies_hz: Tensor,
    target_rms: Tensor,
    parameters: LwhfParameters = PAPER,
) -> LwhfWeights:
    """μ and ν on any grid. They are constants to autograd.

    The powers are (..., frames, bands), in units where white noise of unit variance averages
    71.312. `target_rms` (...,) is that of the target's waveform, and removes the recording level.
    """
    # The floor keeps the gain finite for a silent target.
    gain = (TARGET_RMS / target_rms.detach().clamp_min(1e-15)).square()[..., None, None]
    target = loudness(target_power.detach() * gain, frequencies_hz)
    masker = loudness(masker_power.detach() * gain, frequencies_hz)
    return LwhfWeights(
        torch.sigmoid((target - parameters.target_midpoint) / parameters.target_width),
        torch.sigmoid((masker - parameters.masker_midpoint) / parameters.masker_width),
    )


def cochleagram_weights(
    speech_energy: Tensor,
    noise_energy: Tensor,
    speech_rms: Tensor,
    parameters: LwhfParameters = PAPER,
    filterbank: Filterbank = PAPER_FILTERBANK,
) -> LwhfWeights:
    """μ and ν from two cochleagrams (..., frames, bands) and the speech's RMS (...,)."""
    frequencies_hz, density = _bands(speech_energy, filterbank)
    return unit_weights(
        speech_energy * density, noise_energy * density, frequencies_hz, speech_rms, parameters
    )


def lwhf_of(
    mask: Tensor, reference: Tensor, weights: LwhfWeights, parameters: LwhfParameters = PAPER
) -> LwhfTerms:
    """Score `mask` against the binary `reference`, both (..., frames, bands), on any grid.

    Units whose weights are zero, such as padding, do not count. Where the reference is empty the
    terms are NaN and their gradients zero.
    """
    mask, reference = on_one_grid(mask, reference)
    mask, reference = mask.to(weights.mu.dtype), reference.to(weights.mu.dtype)
    present = weights.mu * reference
    total = present.sum((-2, -1))
    defined = total > 0
    total = total.where(defined, 1)
    r1 = (present * (1 - mask)).sum((-2, -1)) / total
    r2 = (weights.nu * (1 - reference) * mask).sum((-2, -1)) / total
    misses = torch.sigmoid((r1 - parameters.miss_midpoint) / parameters.miss_width)
    score = 1 - misses - parameters.false_alarm_cost * r2
    return LwhfTerms(*(term.where(defined, torch.nan) for term in (score, r1, r2)))


def lwhf_terms(
    mask: Tensor,
    speech: Tensor,
    noise: Tensor,
    lc_db: float = -10,
    *,
    lengths: Tensor | None = None,
    grid: Grid = "cochleagram",
    parameters: LwhfParameters = PAPER,
) -> LwhfTerms:
    """`lwhf` together with R₁ and R₂."""
    speech, noise = (source.detach() for source in as_sources(speech, noise))
    noise = noise.to(speech.dtype)
    samples = speech.shape[-1]
    index = torch.arange(samples, device=speech.device)
    ends = index.new_full((), samples) if lengths is None else torch.as_tensor(lengths).to(index)
    inside = index < ends[..., None]
    speech, noise = speech.where(inside, 0), noise.where(inside, 0)
    whole_frames = inside[..., HOP_SAMPLES - 1 :: HOP_SAMPLES, None]
    speech_rms = (speech.square().sum(-1) / inside.sum(-1).clamp_min(1)).sqrt()

    if grid == "cochleagram" or isinstance(grid, Filterbank):
        filterbank = grid if isinstance(grid, Filterbank) else PAPER_FILTERBANK
        target, masker = band_energies(speech, filterbank), band_energies(noise, filterbank)
        reference = binary_mask_of(target, masker, lc_db)
        mu, nu = cochleagram_weights(target, masker, speech_rms, parameters, filterbank)
    elif grid == "stft":
        target, masker = stft_power(speech), stft_power(noise)
        reference = speech_presence_mask(target * whole_frames)
        frequencies_hz = stft_frequencies_hz(speech.device)
        mu, nu = unit_weights(target, masker, frequencies_hz, speech_rms, parameters)
    else:
        raise EarmaskError(f"grid must be 'cochleagram' or 'stft', not {grid!r}")
    return lwhf_of(mask, reference, LwhfWeights(mu * whole_frames, nu * whole_frames), parameters)


def lwhf(
    mask: Tensor,
    speech: Tensor,
    noise: Tensor,
    lc_db: float = -10,
    *,
    lengths: Tensor | None = None,
    grid: Grid = "cochleagram",
    parameters: LwhfParameters = PAPER,
) -> Tensor:
    """The LWHF of each utterance: 0.99921 for the ideal mask, and 0.5 for a mask of zeros.

    Args:
        mask: (..., samples // 160, bands), from 0 to 1. The score is differentiable in it.
        speech, noise: the two parts of the mixture, (..., samples) at 16 kHz and at any level.
        lc_db: the local criterion of the ideal binary mask; the "stft" grid has none.
        lengths: (...,), the samples of each utterance in a padded batch.
        grid: "cochleagram" has 64 bands and the IBM as its reference; "stft" is the paper's, with
            161 bins and IBM-SP. A `Filterbank` gives a cochleagram of other bands.

    Returns:
        (...,); NaN, with zero gradient, where the reference mask is empty, as on silence.
    """
    return lwhf_terms(
        mask, speech, noise, lc_db, lengths=lengths, grid=grid, parameters=parameters
    ).score


def belongs_in_mean(score: Tensor, mask: Tensor) -> Tensor:
    """False where an utterance has no score. A NaN from the mask is a fault, and stays."""
    return ~score.isnan() | as_numbers(mask).isnan().flatten(-2).any(-1)


@constant
def _bands(filterbank: Filterbank) -> np.ndarray:
    """Each band's frequency, and the factor from its frame energy to the paper's power."""
    density = WHITE_NOISE_POWER / (FRAME_SAMPLES * (filterbank.impulse_responses() ** 2).sum(-1))
    return np.stack([filterbank.centre_frequencies_hz(), density])
