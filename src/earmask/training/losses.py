"""The terms that a loss is a weighted sum of. Each gives one value a mixture, at any level."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from earmask.features.framing import FFT_SIZE
from earmask.grid import SAMPLE_RATE
from earmask.tensors import constant
from earmask.training.outcome import Outcome

_SEGMENT_FRAMES, _SEGMENT_HOP_FRAMES = 24, 4
_COMPRESSION = 0.3
_SNR_CEILING_DB = 30
_DECISION_SHARPNESS = 4


def squared_error(outcome: Outcome) -> Tensor:
    """The paper's: ½·Σ_c (M − target)², averaged over frames."""
    return 0.5 * (outcome.logits.sigmoid() - outcome.target).square().sum(2).mean(1)


def cross_entropy(outcome: Outcome) -> Tensor:
    units = binary_cross_entropy_with_logits(outcome.logits, outcome.target, reduction="none")
    return units.sum(2).mean(1)


def lwhf(outcome: Outcome) -> Tensor:
    """1 − LWHF of the mask, sharpened about its threshold to stand for the binary one."""
    threshold = outcome.estimator.threshold
    margin = outcome.logits - math.log(threshold / (1 - threshold))
    mask = (_DECISION_SHARPNESS * margin).sigmoid()
    return (1 - outcome.lwhf(mask).score).nan_to_num(0)


def signal_error(outcome: Outcome) -> Tensor:
    """The output's error in dB relative to the mixture, levelling off at −30 dB."""
    error = (outcome.enhanced - outcome.speech).square().sum(1) / outcome.mixture.square().sum(1)
    return 10 * (error + 10 ** (-_SNR_CEILING_DB / 10)).log10()


def spectrum_error(outcome: Outcome) -> Tensor:
    """Squared error of magnitudes raised to 0.3, which hears quiet noise and lost consonants."""
    output, speech = ((power + 1e-7) ** (_COMPRESSION / 2) for power in outcome.powers)
    return (output - speech).square().mean((1, 2))


@constant
def _third_octaves() -> np.ndarray:
    """17 bands from 150 Hz: STOI's 15, and two more for fricatives."""
    bins_hz = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)[:, None]
    edges_hz = 150 * 2 ** ((np.arange(18) - 0.5) / 3)
    return (edges_hz[:-1] <= bins_hz) & (bins_hz < edges_hz[1:])


def _unit_vectors(values: Tensor, dim: int) -> Tensor:
    centred = values - values.mean(dim, keepdim=True)
    return centred * (centred.square().sum(dim, keepdim=True) + 1e-6).rsqrt()


def envelope_error(outcome: Outcome) -> Tensor:
    """1 − the correlation of band envelopes over 384 ms: along time, and then across bands too."""
    output, speech = (
        (power @ _third_octaves(power) + 1e-8)
        .sqrt()
        .unfold(1, _SEGMENT_FRAMES, _SEGMENT_HOP_FRAMES)
        for power in outcome.powers
    )
    energy = speech.square().sum(2)
    speaking = (energy > 1e-4 * energy.amax((1, 2), keepdim=True) + 1e-6).float().mean(2).square()
    output, speech = _unit_vectors(output, 3), _unit_vectors(speech, 3)
    along_time = (output * speech).sum(3).mean(2)
    across_bands = (_unit_vectors(output, 2) * _unit_vectors(speech, 2)).sum(2).mean(2)
    error = 1 - (along_time + across_bands) / 2
    return (error * speaking).sum(1) / speaking.sum(1).clamp_min(1)


TERMS: dict[str, Callable[[Outcome], Tensor]] = {
    term.__name__: term
    for term in (
        squared_error,
        cross_entropy,
        lwhf,
        signal_error,
        spectrum_error,
        envelope_error,
    )
}
NEED_AUDIO = ("signal_error", "spectrum_error", "envelope_error")


def loss_of(outcome: Outcome, weights: Mapping[str, float]) -> Tensor:
    """(batch,) losses, in float32 whatever the network's precision."""
    device = outcome.logits.device  # this runs the network, in the caller's precision
    with torch.autocast(device.type, enabled=False):
        terms = [weight * TERMS[name](outcome) for name, weight in weights.items() if weight]
    return torch.stack(terms).sum(0)
