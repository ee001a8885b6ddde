"""Each system's scores over a group of mixtures, with 95 % confidence intervals."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from earmask.evaluation.measures import MEASURES, POOLED_MEASURES, SIGNAL_MEASURES
from earmask.evaluation.scoring import Result
from earmask.evaluation.systems import UNPROCESSED
from earmask.metrics import MaskCounts

MOST_SNR_GROUPS = 8


class Estimate(NamedTuple):
    """`value` ± `margin` over `scored` mixtures. The margin is NaN under two utterances."""

    value: float
    margin: float
    scored: int


ScoreTable = dict[str, dict[str, Estimate]]  # by system, then by measure


@dataclass(frozen=True)
class Summary:
    overall: ScoreTable
    change: ScoreTable  # from the unprocessed mixture, paired
    by_snr: dict[float, ScoreTable]
    by_noise: dict[str, ScoreTable]


def summarise(results: Sequence[Result], *, measured_snr: bool) -> Summary:
    """Measured SNRs all differ, so they are rounded to a step that leaves a few groups."""
    by_snr: dict[float, list[Result]] = {}
    by_noise: dict[str, list[Result]] = {}
    step = _snr_step({result.snr_db for result in results}) if measured_snr else None
    for result in results:
        if math.isfinite(result.snr_db):
            snr_db = round(result.snr_db / step) * step if step else result.snr_db
            by_snr.setdefault(snr_db, []).append(result)
        if result.noise:
            by_noise.setdefault(result.noise, []).append(result)
    return Summary(
        _table(results),
        _change(results),
        {snr_db: _table(by_snr[snr_db]) for snr_db in sorted(by_snr)},
        {noise: _table(by_noise[noise]) for noise in sorted(by_noise)},
    )


def _snr_step(snrs_db: set[float]) -> float:
    step = 2.5  # has both −5, 0, 5 and VoiceBank's 2.5, 7.5, … as centres
    while len({round(snr / step) for snr in snrs_db if math.isfinite(snr)}) > MOST_SNR_GROUPS:
        step *= 2
    return step


def _by_system(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.system, []).append(result)
    return groups


def _table(results: Sequence[Result]) -> ScoreTable:
    return {
        system: {
            key: _measure(key, own)
            for key in MEASURES
            if any(key in result.scores or key in result.undefined for result in own)
        }
        for system, own in _by_system(results).items()
    }


def _measure(key: str, results: list[Result]) -> Estimate:
    if key in POOLED_MEASURES:
        counts = [(r.utterance, list(r.counts.values())) for r in results if r.counts]
        return _jackknife(counts, partial(_rate, key))
    return _mean((r.utterance, r.scores[key]) for r in results if key in r.scores)


def _change(results: Sequence[Result]) -> ScoreTable:
    systems = _by_system(results)
    before = {result.mixture: result.scores for result in systems.pop(UNPROCESSED)}
    return {
        system: {
            key: _mean(
                (r.utterance, r.scores[key] - before[r.mixture][key])
                for r in own
                if key in r.scores and key in before[r.mixture]
            )
            for key in SIGNAL_MEASURES
            if key in own[0].scores or key in own[0].undefined
        }
        for system, own in systems.items()
    }


def _rate(key: str, sums: Tensor) -> Tensor:
    return getattr(MaskCounts(*sums.unbind(-1)), key)


def _mean(values: Iterable[tuple[str, float]]) -> Estimate:
    rows = [(utterance, (value, 1)) for utterance, value in values]
    return _jackknife(rows, lambda sums: sums[..., 0] / sums[..., 1])


def _jackknife(
    rows: Sequence[tuple[str, Sequence[float]]], statistic: Callable[[Tensor], Tensor]
) -> Estimate:
    """A statistic of the column sums, with Student's interval from leaving out each utterance.

    Mixtures of one utterance are not independent, so they leave together. For a mean with one
    mixture an utterance, this is the usual t interval.
    """
    if not rows:
        return Estimate(math.nan, math.nan, 0)
    utterances, values = zip(*rows, strict=True)
    names, owners = np.unique(utterances, return_inverse=True)
    count = len(names)
    sums = torch.zeros(count, len(values[0]), dtype=torch.float64)
    sums.index_add_(0, torch.from_numpy(owners), torch.tensor(values, dtype=torch.float64))
    total = sums.sum(0)
    error = math.sqrt(count - 1) * float(statistic(total - sums).std(correction=0))
    return Estimate(float(statistic(total)), float(stdtrit(count - 1, 0.975)) * error, len(rows))
