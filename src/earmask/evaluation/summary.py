"""Each system's scores over a group of mixtures, with 95 % confidence intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from earmask.evaluation.scoring import MixtureScores
from earmask.evaluation.systems import UNPROCESSED
from earmask.metrics.table import MEASURES, Measure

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


def summarise(
    results: Sequence[MixtureScores],
    *,
    measured_snr: bool,
    measures: Mapping[str, Measure] = MEASURES,
) -> Summary:
    """Summarise the scores overall, by SNR and by noise. Measured SNRs are rounded to groups."""
    frame = pd.DataFrame({"result": results})
    for column in ("system", "noise", "snr_db"):
        frame[column] = [getattr(result, column) for result in results]
    snr_db = frame.snr_db.where(np.isfinite(frame.snr_db))
    step = 2.5  # has both −5, 0, 5 and VoiceBank's 2.5, 7.5, … as centres
    while measured_snr and (snr_db / step).round().nunique() > MOST_SNR_GROUPS:
        step *= 2
    snr_db = (snr_db / step).round() * step + 0 if measured_snr else snr_db

    def table(part: pd.DataFrame) -> ScoreTable:
        systems = part.groupby("system", sort=False).result
        return {system: _estimates(list(own), measures) for system, own in systems}

    before = {r.mixture: r.scores for r in results if r.system == UNPROCESSED}
    others = frame[frame.system != UNPROCESSED].groupby("system", sort=False).result
    return Summary(
        table(frame),
        {system: _changes(list(own), before, measures) for system, own in others},
        {snr: table(part) for snr, part in frame.groupby(snr_db)},
        {noise: table(part) for noise, part in frame.groupby("noise") if noise},
    )


def _applying(results: list[MixtureScores], measures: Mapping[str, Measure]) -> list[str]:
    return [key for key in measures if any(key in r.scores or key in r.undefined for r in results)]


def _estimates(
    results: list[MixtureScores], measures: Mapping[str, Measure]
) -> dict[str, Estimate]:
    estimates = {}
    for key in _applying(results, measures):
        if pool := measures[key].pool:
            # A mixture whose ideal mask is all zeros has no HIT rate, but its units still count.
            is_of_mask = "mask" in measures[key].needs
            counted = [r for r in results if key in r.scores or (is_of_mask and "hits" in r.counts)]
            estimates[key] = _jackknife([(r.utterance, r.counts) for r in counted], pool)
        else:
            estimates[key] = _mean(
                [(r.utterance, r.scores[key]) for r in results if key in r.scores]
            )
    return estimates


def _changes(
    results: list[MixtureScores],
    before: Mapping[str, Mapping[str, float]],
    measures: Mapping[str, Measure],
) -> dict[str, Estimate]:
    return {
        key: _mean(
            [
                (r.utterance, r.scores[key] - before[r.mixture][key])
                for r in results
                if key in r.scores and key in before[r.mixture]
            ]
        )
        for key in _applying(results, measures)
        if "mask" not in measures[key].needs
    }


def _mean(values: Sequence[tuple[str, float]]) -> Estimate:
    rows = [(utterance, {"total": value, "count": 1}) for utterance, value in values]
    return _jackknife(rows, lambda sums: sums["total"] / sums["count"])


def _jackknife(
    rows: Sequence[tuple[str, Mapping[str, float]]], statistic: Callable[[Mapping[str, Any]], Any]
) -> Estimate:
    """A statistic of the rows' sums, with Student's interval from leaving out each utterance.

    Mixtures of one utterance are not independent, so they leave together. For a mean with one
    mixture an utterance, this is the usual t interval.
    """
    utterances, values = [name for name, _ in rows], [value for _, value in rows]
    sums = pd.DataFrame(values, utterances, dtype=float).groupby(level=0).sum()
    total, count = sums.sum(), len(sums)
    try:
        with np.errstate(all="ignore"):
            value, spread = statistic(total), np.std(np.asarray(statistic(total - sums)))
    except KeyError:  # no mixture has these counts
        return Estimate(math.nan, math.nan, 0)
    margin = stdtrit(count - 1, 0.975) * math.sqrt(count - 1) * spread
    return Estimate(float(value), float(margin), len(rows))
