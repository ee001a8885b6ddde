"""The terms that a loss is a weighted sum of. Each gives one value a mixture, at any level."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, binary_cross_entropy_with_logits, pad

from earmask._core.errors import EarmaskError, check_range, nearest
from earmask._core.grid import SAMPLE_RATE
from earmask._core.registry import Registry
from earmask._core.tensors import constant
from earmask.features.framing import FFT_SIZE
from earmask.training.batch import TrainingBatch

_SEGMENT_FRAMES, _SEGMENT_HOP_FRAMES = 24, 4
_SNR_CEILING_DB = 30
_DECISION_SHARPNESS = 4
_FLUTTER_BELOW_HZ = 90
_ERASURE_FRAMES, _HARMLESS_LOSS_DB = 10, 3
_PAUSE_POWER, _FLOOR_POWER = 0.03, 1e-12  # relative to the mixture's


def squared_error(batch: TrainingBatch) -> Tensor:
    """The paper's loss, ½·Σ_c (M − target)², averaged over frames."""
    return 0.5 * (batch.mask - batch.target).square().sum(2).mean(1)


def cross_entropy(batch: TrainingBatch) -> Tensor:
    units = binary_cross_entropy_with_logits(batch.logits, batch.target, reduction="none")
    return units.sum(2).mean(1)


def lwhf(batch: TrainingBatch) -> Tensor:
    """1 − LWHF of the mask, sharpened about its threshold to stand for the binary one."""
    threshold = batch.model.config.target.threshold
    margin = batch.logits - math.log(threshold / (1 - threshold))
    mask = (_DECISION_SHARPNESS * margin).sigmoid()
    return (1 - batch.lwhf(mask).score).nan_to_num(0)


def signal_error(batch: TrainingBatch) -> Tensor:
    """The output's error in dB relative to the mixture, levelling off at −30 dB."""
    error = torch.sub(*batch.levelled).square().mean(1)
    return 10 * (error + 10 ** (-_SNR_CEILING_DB / 10)).log10()


def spectrum_error(batch: TrainingBatch) -> Tensor:
    """Squared error of magnitudes raised to 0.3, which hears quiet noise and lost consonants."""
    return torch.sub(*batch.compressed).square().mean((1, 2))


def lost_speech(batch: TrainingBatch) -> Tensor:
    """The part of `spectrum_error` where the output is too weak.

    Listeners and recognisers both mind a missing sound more than some remaining noise.
    """
    output, speech = batch.compressed
    return (speech - output).relu().square().mean((1, 2))


def erased_voice(batch: TrainingBatch) -> Tensor:
    """By how many dB the output is too weak, beyond 3 dB, where a voice stands above the noise.

    The other terms level off once a sound is gone, so a model may gamble that a held vowel is an
    engine. This one keeps growing, so a model that is in doubt keeps the sound.
    """
    output, speech = (power + _FLOOR_POWER for power in batch.powers)
    hop = FFT_SIZE // 2
    sources = pad(torch.stack([batch.speech, batch.noise]), (hop // 2,) * 2).unfold(2, hop, hop)
    kept, power, voice, noise = (
        avg_pool1d(frames.mean(2), _ERASURE_FRAMES, ceil_mode=True)
        for frames in ((output * speech).sqrt(), speech, *sources.square())
    )
    lost_db = (20 * (power / kept).log10() - _HARMLESS_LOSS_DB).relu()
    dominance = voice / (voice + noise).clamp_min(1e-30)
    return (lost_db * dominance.square() * power / (power + _PAUSE_POWER)).mean(1)


@constant
def _third_octaves() -> np.ndarray:
    """17 bands from 150 Hz: STOI's 15, and two more for fricatives."""
    bins_hz = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)[:, None]
    edges_hz = 150 * 2 ** ((np.arange(18) - 0.5) / 3)
    return (edges_hz[:-1] <= bins_hz) & (bins_hz < edges_hz[1:])


def _unit_vectors(values: Tensor, dim: int) -> Tensor:
    centred = values - values.mean(dim, keepdim=True)
    return centred * (centred.square().sum(dim, keepdim=True) + 1e-6).rsqrt()


def envelope_error(batch: TrainingBatch) -> Tensor:
    """1 − the correlation of band envelopes over 384 ms: along time, and then across bands too."""
    output, speech = (
        (power @ _third_octaves(power) + 1e-8)
        .sqrt()
        .unfold(1, _SEGMENT_FRAMES, _SEGMENT_HOP_FRAMES)
        for power in batch.powers
    )
    energy = speech.square().sum(2)
    speaking = (energy > 1e-4 * energy.amax((1, 2), keepdim=True) + 1e-6).float().mean(2).square()
    output, speech = _unit_vectors(output, 3), _unit_vectors(speech, 3)
    along_time = (output * speech).sum(3).mean(2)
    across_bands = (_unit_vectors(output, 2) * _unit_vectors(speech, 2)).sum(2).mean(2)
    error = 1 - (along_time + across_bands) / 2
    return (error * speaking).sum(1) / speaking.sum(1).clamp_min(1)


def flutter(batch: TrainingBatch) -> Tensor:
    """How much the lowest bands' gains change from frame to frame.

    Recordings hold so little there that no other term restrains them, and they would chop up hum.
    """
    low = batch.model.filterbank.centre_frequencies_hz() < _FLUTTER_BELOW_HZ
    return batch.mask[..., : int(low.sum())].diff(dim=1).square().sum(2).mean(1)


class LossTerm(NamedTuple):
    function: Callable[[TrainingBatch], Tensor]
    per_frame: bool


_ON_FRAMES = (squared_error, cross_entropy, lwhf)
_ON_CLIPS = (signal_error, spectrum_error, lost_speech, erased_voice, envelope_error, flutter)
_BUILT_IN = {term.__name__: LossTerm(term, term in _ON_FRAMES) for term in _ON_FRAMES + _ON_CLIPS}
LOSSES = Registry("loss", _BUILT_IN)


def register_loss[LossFunction: Callable[[TrainingBatch], Tensor]](
    name: str, *, per_frame: bool = False
) -> Callable[[LossFunction], LossFunction]:
    """Make a function available as a term of the loss, with the weight `loss.NAME`.

    The function takes a `TrainingBatch`, and returns one value for each mixture.

    Args:
        name: The name by which commands and checkpoints refer to the term.
        per_frame: The term uses only masks, and not the order of their frames. The paper's DNN can
            then train on shuffled frames, which it learns faster from.

    Example:
        >>> @register_loss("l1")
        ... def l1(batch):
        ...     return (batch.mask - batch.target).abs().mean((1, 2))
    """

    def register(function: LossFunction) -> LossFunction:
        LOSSES.add(name, LossTerm(function, per_frame))
        return function

    return register


def checked_weights(weights: Mapping[str, float]) -> dict[str, float]:
    """The weight of every built-in term, and of each other term that has one."""
    for name, weight in weights.items():
        if name not in LOSSES and (hint := nearest(name, LOSSES)):
            raise EarmaskError(f"loss.{name} is not a setting; {hint}")
        LOSSES.find(name)
        check_range(f"loss.{name}", weight, 0.0, 1e6)
    if not any(weights.values()):
        raise EarmaskError(f"the loss needs weights for some of {', '.join(LOSSES)}")
    return dict.fromkeys(_BUILT_IN, 0.0) | {name: w for name, w in weights.items() if w}


def is_per_frame(weights: Mapping[str, float]) -> bool:
    return all(LOSSES[name].per_frame for name, weight in weights.items() if weight)


def loss_of(batch: TrainingBatch, weights: Mapping[str, float]) -> Tensor:
    """(batch,) losses, in float32 whatever the network's precision."""
    logits = batch.logits  # this runs the network, in the caller's precision
    total = logits.new_zeros(len(logits))
    with torch.autocast(logits.device.type, enabled=False):
        for name in (name for name, weight in weights.items() if weight):
            values = LOSSES[name].function(batch)
            if not isinstance(values, Tensor) or values.shape not in ((), total.shape):
                found = tuple(values.shape) if isinstance(values, Tensor) else repr(values)
                raise EarmaskError(f"the loss {name} must give one value a mixture, not {found}")
            total = total + weights[name] * values
    return total
