"""Means over listeners with their intervals, t tests, and repeated-measures ANOVA."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multitest import multipletests

from earmask.study.responses import QUIET, UNPROCESSED, Cell

# One measure, by cell and then by listener.
Values = Mapping[Cell, Mapping[str, float]]

_FACTORS = ("noise", "snr_db", "condition")
_ROUNDING = 1e-9


def values_of(rows: Iterable[Mapping[str, Any]], measure: str) -> Values:
    """The defined values in one column of listeners' scores or thresholds."""
    values: dict[Cell, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if not math.isnan(row[measure]):
            values[Cell(*(row[name] for name in Cell._fields))][row["listener"]] = row[measure]
    return dict(values)


def mean_interval(values: Iterable[float]) -> tuple[float, float, float]:
    """The mean and the limits of its 95 % confidence interval, which one value does not have.

    Example:
        >>> [round(limit, 2) for limit in mean_interval([1, 2, 3])]
        [2.0, -0.48, 4.48]
    """
    sample = pd.Series(list(values), dtype=float)
    mean, half = sample.mean(), sample.sem() * stats.t.ppf(0.975, len(sample) - 1)
    return float(mean), float(mean - half), float(mean + half)


def means(rows: Sequence[Mapping[str, Any]], measures: Sequence[str]) -> list[dict[str, Any]]:
    """For each cell that has the first of `measures`, the mean and the interval of each."""
    values = {measure: values_of(rows, measure) for measure in measures}
    table = []
    for cell, listeners in values[measures[0]].items():
        row = {**cell._asdict(), "listeners": len(listeners)}
        for name in measures:
            interval = mean_interval(values[name].get(cell, {}).values())
            row |= zip((name, f"{name}_low", f"{name}_high"), interval, strict=True)
        table.append(row)
    return table


def t_tests(values: Values) -> list[dict[str, Any]]:
    """Two-sided t tests of `a` − `b`, within each noise and SNR.

    Every two conditions of a group are compared. Groups are compared in the same condition, and
    each one's conditions with the other's unprocessed one. A test is paired if the cells share
    listeners, and is otherwise Student's. `p_holm` corrects for all the tests returned.
    """
    rows = []
    for first, second in combinations(values, 2):
        b, a = (second, first) if second.condition == UNPROCESSED else (first, second)
        related = a.group == b.group or b.condition in (a.condition, UNPROCESSED)
        if not related or (a.noise, a.snr_db) != (b.noise, b.snr_db):
            continue
        # In different groups, the same name or number stands for different people.
        shared = [name for name in values[a] if name in values[b] and a.group == b.group]
        x, y = (np.array([values[c][name] for name in shared or values[c]]) for c in (a, b))
        if min(len(x), len(y)) < 2:
            continue
        row: dict[str, Any] = {"test": "paired" if shared else "unpaired"}
        row |= {"noise": a.noise, "snr_db": a.snr_db}
        row |= {"group_a": a.group, "condition_a": a.condition, "listeners_a": len(x)}
        row |= {"group_b": b.group, "condition_b": b.condition, "listeners_b": len(y)}
        rows.append(row | _t_test(x, y, paired=bool(shared)))
    if defined := [row for row in rows if not math.isnan(row["p"])]:
        corrected = multipletests([row["p"] for row in defined], method="holm")[1]
        for row, p in zip(defined, corrected, strict=True):
            row["p_holm"] = float(p)
    return sorted(rows, key=lambda row: row["test"] != "paired")


def _t_test(a: np.ndarray, b: np.ndarray, paired: bool) -> dict[str, float]:
    row = dict.fromkeys(["difference", "low", "high", "t", "df", "p", "p_holm"], math.nan)
    row["difference"] = float(a.mean() - b.mean())
    if (np.ptp(a - b) if paired else np.ptp(a) + np.ptp(b)) < _ROUNDING:
        return row  # without any spread, t is undefined
    # SciPy warns of one group without spread, as when every listener is at the ceiling.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        test = stats.ttest_rel(a, b) if paired else stats.ttest_ind(a, b)
    low, high = map(float, test.confidence_interval())
    t, df, p = float(test.statistic), int(test.df), float(test.pvalue)
    return row | {"low": low, "high": high, "t": t, "df": df, "p": p}


def anova(values: Values) -> tuple[list[dict[str, Any]], list[str]]:
    """Each group's repeated-measures ANOVA of the cells in noise, and notes on what was left out.

    The factors are those of noise, SNR and condition that vary. If they are not fully crossed, as
    when each noise has its own SNRs, each noise is analysed apart, and failing that each SNR.
    """
    scores = [
        {**cell._asdict(), "listener": listener, "value": value}
        for cell, listeners in values.items()
        for listener, value in listeners.items()
        if cell.condition != QUIET
    ]
    rows: list[dict[str, Any]] = []
    notes = []
    frame = pd.DataFrame(scores, columns=[*Cell._fields, "listener", "value"])
    for group, whole in frame.groupby("group", sort=False):
        for part, factors in _crossed(whole):
            fixed = {
                name: part[name].iloc[0] for name in ("noise", "snr_db") if name not in factors
            }
            where = Cell(str(group), **{k: v for k, v in fixed.items() if pd.notna(v)})
            name = f"ANOVA of {where}" if str(where) else "ANOVA"
            cells = len(part.drop_duplicates(factors))
            complete = part.groupby("listener").value.transform("size") == cells
            listeners = part.listener[complete].nunique()
            if listeners < 2:
                notes.append(f"The {name} needs two listeners who have a score in every condition.")
                continue
            if not complete.all():
                lacking = ", ".join(part.listener[~complete].unique())
                notes.append(f"The {name} leaves out {lacking}, for lack of some scores.")
            design = {"group": where.group, "noise": where.noise, "snr_db": where.snr_db}
            effects = _effects(part[complete], factors)
            rows += ({**design, "listeners": listeners, **effect} for effect in effects)
    return rows, notes


def _crossed(scores: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, list[str]]]:
    """The parts of a design that are fully crossed, each with its factors."""
    factors = [name for name in _FACTORS if scores[name].nunique(dropna=False) > 1]
    if not factors:
        return
    levels = math.prod(scores[name].nunique(dropna=False) for name in factors)
    if len(scores.drop_duplicates(factors)) == levels:
        yield scores, factors
    else:
        for _, part in scores.groupby(factors[0], sort=False, dropna=False):
            yield from _crossed(part)


def _effects(scores: pd.DataFrame, factors: list[str]) -> Iterator[dict[str, Any]]:
    # Numbers stand for the levels, so that no name of a user's enters a model formula.
    coded = scores.assign(
        **{n: pd.factorize(scores[n].map(str))[0] for n in ["listener", *factors]}
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        table = AnovaRM(coded, "value", "listener", within=factors).fit().anova_table
    within = scores.value - scores.groupby("listener").value.transform("mean")
    error = within - within.groupby([coded[name] for name in factors]).transform("mean")
    for effect, (f, df, df_error, p) in table.iterrows():
        if error.abs().max() < _ROUNDING:  # every listener changed alike, so F is undefined
            f = p = math.nan
        yield {
            "effect": effect.replace(":", " × "),
            **{"F": float(f), "df": int(df), "df_error": int(df_error), "p": float(p)},
        }
