"""The two experiments of Yu et al. (2014): chosen errors in the speech-presence mask (IBM-SP).

A mask is named IBM-SP, unprocessed (all ones), L1 to L4 (a group of speech-present units removed,
from quietest to loudest in the target), T1 to T4 (a group of speech-absent units let through, by
the masker's loudness), or miss-25 or fa-50 (that percentage of ones or zeros flipped at random).
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from earmask import metrics
from earmask._core.errors import EarmaskError
from earmask.metrics.lwhf import TARGET_RMS
from earmask.study.material import Masker, Material, rms
from earmask.study.orders import seeded
from earmask.study.presentation import Stimulus
from earmask.study.responses import UNPROCESSED, Cell

IDEAL = "IBM-SP"
GROUP_SNR_DB = -5.0
GROUPS = [f"{family}{number}" for family in "LT" for number in (1, 2, 3, 4)]
# Groups are the quantile ranges 0-40, 20-60, 40-80 and 60-100 %.
GROUP_SHARE = 0.4
PERCENTAGES = (25, 50)
SNRS_DB = (-15.0, -10.0, -7.0, -5.0, 0.0, 5.0)


class Condition(NamedTuple):
    mask: str
    snr_db: float


# Proportions of words correct, approximately, as the text of Yu et al. (2014) gives them.
PAPER_SCORES = {
    Condition(IDEAL, -5): 0.98,
    Condition("L1", -5): 0.93,
    Condition("L2", -5): 0.93,
    Condition("L3", -5): 0.93,
    Condition("L4", -5): 0.19,
    Condition("fa-25", 5): 0.95,
    Condition("fa-50", 5): 0.93,
    Condition("fa-25", -15): 0.12,
    Condition("fa-50", -15): 0.00,
}


class Trial(NamedTuple):
    """One item at one SNR, under several masks (masks, frames, 161). The speech's RMS is 0.1."""

    item: str
    conditions: list[Condition]
    masks: Tensor
    reference: Tensor
    speech: Tensor
    noise: Tensor
    target_power: Tensor
    masker_power: Tensor
    noise_start: int

    def resynthesise(self, masks: Tensor) -> Tensor:
        return metrics.resynthesise_stft(self.speech + self.noise, masks)


def paper_conditions(
    percentages: Sequence[float] = PERCENTAGES, snrs_db: Sequence[float] = SNRS_DB
) -> list[Condition]:
    """Experiment 1's groups at −5 dB, then Experiment 2's random errors at each SNR."""
    errors = [mask_name(f"{kind}-{rate:g}") for kind in ("miss", "fa") for rate in percentages]
    groups = [Condition(mask, GROUP_SNR_DB) for mask in (IDEAL, *GROUPS)]
    masks = (IDEAL, UNPROCESSED, *errors)
    return list(dict.fromkeys(groups + [Condition(m, snr) for m in masks for snr in snrs_db]))


def mask_name(text: str) -> str:
    """The standard spelling of a mask's name: "FA 25 %" is fa-25."""
    plain = re.sub(r"[\s_%-]", "", text.casefold())
    for name in (IDEAL, UNPROCESSED, *GROUPS):
        if plain == name.casefold().replace("-", ""):
            return name
    match = re.fullmatch(r"(miss|fa)[ _-]?(\d+(?:\.\d+)?) ?%?", text.casefold())
    if not match or not 1 <= float(match[2]) <= 100:
        raise EarmaskError(
            f"{text!r} is not {IDEAL}, {UNPROCESSED}, L1-L4, T1-T4, or miss-N or fa-N for a "
            "percentage N from 1 to 100"
        )
    return f"{match[1]}-{float(match[2]):g}"


def make_trials(
    material: Material, masker: Masker, conditions: Iterable[Condition], seed: int = 0
) -> Iterator[Trial]:
    """Every item in every condition. An item keeps its noise and its random errors throughout."""
    by_snr = defaultdict(list)
    for condition in conditions:
        by_snr[condition.snr_db].append(condition)
    names = {condition.mask for group in by_snr.values() for condition in group}
    hz = metrics.stft_frequencies_hz()
    for item, waveform in material.items():
        rng = seeded(seed, item)
        speech = torch.from_numpy(waveform * (TARGET_RMS / rms(waveform)))
        noise, start = masker.draw(len(speech), rng)
        target_power, masker_power = metrics.stft_power(speech), metrics.stft_power(noise)
        reference = metrics.speech_presence_mask(target_power)
        chance = torch.from_numpy(rng.random(reference.shape))
        rankings = {
            "L": _ranked(metrics.loudness(target_power, hz), reference == 1),
            "T": _ranked(metrics.loudness(masker_power, hz), reference == 0),
            "miss": _ranked(chance, reference == 1),
            "fa": _ranked(chance, reference == 0),
        }
        masks = {name: _with_errors(reference, mask_name(name), rankings) for name in names}
        for snr_db, group in by_snr.items():
            scaled = masker.at_snr(speech, noise, snr_db)
            stack = torch.stack([masks[condition.mask] for condition in group])
            powers = (target_power, masker_power * (scaled.norm() / noise.norm()) ** 2)
            yield Trial(item, group, stack, reference, speech, scaled, *powers, start)


def measure_trials(trials: Iterable[Trial]) -> dict[Condition, dict[str, Any]]:
    """Each condition's measures. HIT−FA and IBMR pool all units; the rest are means over items."""
    results, counts = defaultdict(list), defaultdict(list)
    hz, speech_rms = metrics.stft_frequencies_hz(), torch.tensor(TARGET_RMS)
    for trial in trials:
        weights = metrics.unit_weights(trial.target_power, trial.masker_power, hz, speech_rms)
        terms = metrics.lwhf_of(trial.masks, trial.reference, weights)
        outputs = trial.resynthesise(torch.cat([trial.reference[None], trial.masks]))
        ideal, outputs = outputs[0], outputs[1:]
        modulated_db = 10 * torch.log10(ideal.square().sum() / (outputs - ideal).square().sum(-1))
        values = torch.stack([*terms, metrics.stoi(outputs, trial.speech), modulated_db], dim=-1)
        units = torch.stack(metrics.count_units(trial.masks, trial.reference), dim=-1)
        for condition, value, unit in zip(trial.conditions, values, units, strict=True):
            results[condition].append(value)
            counts[condition].append(unit.double())
    table = {}
    for condition, per_item in results.items():
        lwhf, r1, r2, stoi, modulated = torch.stack(per_item).nanmean(0).tolist()
        pooled = metrics.MaskCounts(*torch.stack(counts[condition]).sum(0))
        table[condition] = {
            "lwhf": lwhf,
            "r1": r1,
            "r2": r2,
            "hit_fa": float(pooled.hit_fa),
            "ibmr": float(pooled.ibmr),
            "stoi": stoi,
            "modulated_snr_db": modulated,
        }
    return table


def correlations(
    measures: Mapping[Condition, Mapping[str, float]], scores: Mapping[Condition, float]
) -> dict[str, float]:
    """Each measure's r with the scores, but for IBM-modulated SNR, which IBM-SP makes infinite."""
    return {
        name: pearson([measures[condition][name] for condition in scores], list(scores.values()))
        for name in ("lwhf", "hit_fa", "ibmr", "stoi")
    }


def pearson(x: ArrayLike, y: ArrayLike) -> float:
    """Pearson's r; NaN if either is constant."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.corrcoef(np.asarray(x), np.asarray(y))[0, 1])


def yu_stimuli(trials: Iterable[Trial], noise_name: str) -> Iterator[Stimulus]:
    """What a listener hears in each trial."""
    for trial in trials:
        outputs = trial.resynthesise(trial.masks).numpy()
        for (mask, snr_db), audio in zip(trial.conditions, outputs, strict=True):
            cell = Cell("", noise_name, snr_db, mask)
            yield Stimulus(trial.item, cell, audio, {"noise_start": trial.noise_start})


def _ranked(values: Tensor, among: Tensor) -> Tensor:
    """The flat positions of the units `among`, from the least value to the greatest."""
    return among.flatten().nonzero()[values[among].argsort(stable=True), 0]


def _with_errors(reference: Tensor, name: str, rankings: dict[str, Tensor]) -> Tensor:
    if name in (IDEAL, UNPROCESSED):
        return reference if name == IDEAL else torch.ones_like(reference)
    if name in GROUPS:
        ranked = rankings[name[0]]
        size = round(GROUP_SHARE * len(ranked))
        start = round((len(ranked) - size) * (int(name[1]) - 1) / 3)
    else:
        kind, percentage = name.split("-")
        ranked = rankings[kind]
        start, size = 0, round(float(percentage) / 100 * len(ranked))
    mask, flipped = reference.flatten().clone(), ranked[start : start + size]
    mask[flipped] = 1 - mask[flipped]
    return mask.view_as(reference)
