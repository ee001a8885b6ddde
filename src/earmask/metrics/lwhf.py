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
    """The seven parameters of LWHF. The defaults are those of Yu et al. (2014).

    Attributes:
        target_midpoint: The speech loudness at which a miss has half its full weight.
        target_width: The width of the sigmoid around that loudness.
        masker_midpoint: The noise loudness at which a false alarm has half its full weight.
        masker_width: The width of the sigmoid around that loudness.
        miss_midpoint: The weighted miss rate R₁ that costs half of the score.
        miss_width: The width of the sigmoid around that rate.
        false_alarm_cost: The factor on the weighted false-alarm rate R₂.

    Example:
        >>> LwhfParameters(false_alarm_cost=0.2).miss_width
        0.14
    """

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
    """What an error costs in each time-frequency unit, from 0 to 1.

    Attributes:
        mu: The weight μ of a miss, (..., frames, bands).
        nu: The weight ν of a false alarm, (..., frames, bands).

    Example:
        >>> equal = LwhfWeights(mu=torch.ones(100, 64), nu=torch.ones(100, 64))
    """

    mu: Tensor
    nu: Tensor


class LwhfTerms(NamedTuple):
    """LWHF and the two error rates from which it is made, each with one value an utterance.

    Attributes:
        score: LWHF itself.
        r1: The weighted miss rate R₁.
        r2: The weighted false-alarm rate R₂, which can exceed 1.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> lwhf_terms(earmask.ideal_binary_mask(speech, noise), speech, noise).r1
        tensor(0.)
    """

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
    """Compute LWHF's weights μ and ν on any time-frequency grid.

    Scale both powers so that white noise of unit variance averages 71.312, as `stft_power` does.

    Args:
        target_power: The speech's power in each unit, (..., frames, bands).
        masker_power: The noise's power in each unit, (..., frames, bands).
        frequencies_hz: The frequency of each band, (bands,).
        target_rms: The RMS of the speech's waveform, (...,), which removes the recording level.
        parameters: The sigmoids' midpoints and widths.

    Returns:
        The `LwhfWeights`. No gradient passes through them.

    Example:
        >>> speech, noise = map(torch.from_numpy, earmask.example_audio())
        >>> powers = stft_power(speech), stft_power(noise)
        >>> unit_weights(*powers, stft_frequencies_hz(), speech.std()).mu.shape[-1]
        161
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
    """Compute LWHF's weights μ and ν from two cochleagrams that you already have.

    Args:
        speech_energy: The cochleagram of the speech, (..., frames, bands).
        noise_energy: The cochleagram of the noise, (..., frames, bands).
        speech_rms: The RMS of the speech's waveform, (...,).
        parameters: The sigmoids' midpoints and widths.
        filterbank: The bands of the cochleagrams.

    Returns:
        The `LwhfWeights`, for `lwhf_of` or as weights on a per-unit loss.

    Example:
        >>> speech, noise = map(torch.from_numpy, earmask.example_audio())
        >>> energies = earmask.cochleagram(speech), earmask.cochleagram(noise)
        >>> cochleagram_weights(*energies, speech.std()).nu.shape[-1]
        64
    """
    frequencies_hz, density = _bands(speech_energy, filterbank)
    return unit_weights(
        speech_energy * density, noise_energy * density, frequencies_hz, speech_rms, parameters
    )


def lwhf_of(
    mask: Tensor, reference: Tensor, weights: LwhfWeights, parameters: LwhfParameters = PAPER
) -> LwhfTerms:
    """Score a mask with given weights, on any time-frequency grid.

    Args:
        mask: The mask to score, (..., frames, bands), from 0 to 1.
        reference: The binary mask that counts as right, (..., frames, bands).
        weights: What each error costs. Units whose weights are zero, such as padding, do not count.
        parameters: How R₁ and R₂ are combined.

    Returns:
        The `LwhfTerms`. Where the reference is all zeros they are NaN, and their gradients zero.

    Example:
        >>> ones = torch.ones(100, 64)
        >>> lwhf_of(0 * ones, ones, LwhfWeights(ones, ones)).score
        tensor(0.5000)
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
    """Compute `lwhf` together with its weighted miss rate R₁ and false-alarm rate R₂.

    Args:
        mask: (..., samples // 160, bands), from 0 to 1.
        speech: The clean speech, (..., samples) at 16 kHz.
        noise: The noise that was added to it, (..., samples).
        lc_db: The local criterion of the ideal binary mask.
        lengths: The samples of each utterance in a padded batch, (...,).
        grid: "cochleagram", "stft" or a `Filterbank`, as for `lwhf`.
        parameters: The measure's seven parameters.

    Returns:
        The `LwhfTerms`, each (...,).

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> half = 0.5 * earmask.ideal_binary_mask(speech, noise)
        >>> score, r1, r2 = lwhf_terms(half, speech, noise)
        >>> r1, r2
        (tensor(0.5000), tensor(0.))
    """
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
    """Score a mask by the loudness-weighted hit-false measure, LWHF (Yu et al. 2014).

    LWHF = 1 − σ(R₁) − 0.1·R₂, where R₁ is the miss rate weighted by the speech's loudness, and R₂
    the false-alarm rate weighted by the noise's. The ideal mask scores 0.9992, and zeros score 0.5.

    Args:
        mask: (..., samples // 160, bands), from 0 to 1. The score is differentiable in it.
        speech: The clean speech, (..., samples) at 16 kHz and at any level.
        noise: The noise that was added to it, (..., samples).
        lc_db: The local criterion of the ideal binary mask. The "stft" grid has none.
        lengths: The samples of each utterance in a padded batch, (...,).
        grid: "cochleagram" has 64 bands, and the ideal binary mask as its reference. "stft" is the
            paper's, with 161 bins and the speech-presence mask. A `Filterbank` gives a cochleagram
            of other bands.
        parameters: The measure's seven parameters.

    Returns:
        (...,). It is NaN, with zero gradient, where the reference mask is empty, as on silence.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> lwhf(earmask.ideal_binary_mask(speech, noise), speech, noise)
        tensor(0.9992)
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
