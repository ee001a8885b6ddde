"""Compare systems by paired t tests, with each utterance as one observation."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from scipy import stats

from earmask.evaluation.scoring import MixtureScores


class Comparison(NamedTuple):
    """A system's mean difference from the baseline, its 95 % interval, and the test of it.

    `p_holm` is `p` corrected by Holm's method for the number of systems compared on this measure.
    """

    measure: str
    system: str
    baseline: str
    difference: float
    low: float
    high: float
    t: float
    df: float
    p: float
    p_holm: float
    utterances: int


def seed_groups(records: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """Group the labels of models whose training differed only in its seed, under one name."""
    alike: dict[str, dict[str, Any]] = {}
    for label, record in records.items():
        config = dict(record.get("config", {}))
        seed, _ = config.pop("seed", None), config.pop("overrides", None)
        config.pop("resume", None)
        key = json.dumps([config, record.get("corpus")], sort_keys=True)
        # Two checkpoints of one run are no repeat of an experiment.
        is_repeat = seed is not None and seed not in alike.get(key, {}).values()
        alike.setdefault(key if is_repeat else label, {})[label] = seed
    groups = (list(runs) for runs in alike.values() if len(runs) > 1)
    return {f"{labels[0]} ({len(labels)} seeds)": labels for labels in groups}


def compare(
    results: Sequence[MixtureScores],
    systems: Mapping[str, Sequence[str]],
    baseline: str,
    measures: Sequence[str],
) -> list[Comparison]:
    """Compare each of `systems`, which maps a name to the labels of its runs, with the baseline."""
    from statsmodels.stats.multitest import multipletests

    scores = pd.DataFrame(
        [result.scores for result in results],
        pd.MultiIndex.from_tuples((r.utterance, r.mixture, r.system) for r in results),
    )
    comparisons: list[Comparison] = []
    for measure in (key for key in measures if key in scores):
        by_system, family = scores[measure].unstack(), []
        for name in (name for name in systems if name != baseline):
            paired = by_system[[*systems[name], *systems[baseline]]].dropna()
            if len(paired):
                means = paired.groupby(level=0).mean()
                test = _paired_test(means[list(systems[name])], means[list(systems[baseline])])
                family.append(Comparison(measure, name, baseline, *test, math.nan, len(means)))
        tested = [one for one in family if math.isfinite(one.p)]
        corrected = multipletests([one.p for one in tested], method="holm")[1] if tested else []
        p_holm = {one.system: float(p) for one, p in zip(tested, corrected, strict=True)}
        comparisons += (one._replace(p_holm=p_holm.get(one.system, math.nan)) for one in family)
    return comparisons


def _paired_test(
    system: pd.DataFrame, baseline: pd.DataFrame
) -> tuple[float, float, float, float, float, float]:
    """From (utterances, runs) scores: the difference, its interval, t, df and p.

    With one run of each, this is the paired t test. With several, the spread between the runs adds
    to the standard error, and the degrees of freedom are Satterthwaite's.
    """
    differences = system.mean(axis=1) - baseline.mean(axis=1)
    samples = [differences, *(runs.mean() for runs in (system, baseline) if runs.shape[1] > 1)]
    variances = [sample.sem() ** 2 for sample in samples]
    difference, error = float(differences.mean()), math.sqrt(sum(variances))
    if not error > 0:
        limit = difference if error == 0 else math.nan
        return difference, limit, limit, math.nan, math.nan, math.nan
    df = error**4 / sum(v**2 / (len(s) - 1) for v, s in zip(variances, samples, strict=True))
    low, high = stats.t.interval(0.95, df, difference, error)
    t = difference / error
    return difference, float(low), float(high), t, df, float(2 * stats.t.sf(abs(t), df))
