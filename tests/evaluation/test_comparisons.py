import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from earmask.evaluation.comparisons import compare, seed_groups
from earmask.evaluation.scoring import MixtureScores
from earmask.tables import formatted

RNG = np.random.default_rng(0)
BASE = RNG.uniform(0.5, 0.9, (10, 3))  # utterances, SNRs


def results_of(scores):
    return [
        MixtureScores(f"{u} {snr}", str(u), "", snr, system, {"stoi": value}, {}, {})
        for system, table in scores.items()
        for (u, snr), value in np.ndenumerate(table)
    ]


def test_differences_are_scipys_paired_tests_with_holms_correction():
    scores = {"a": BASE} | {name: BASE + RNG.normal(0.01, 0.02, BASE.shape) for name in "bc"}
    found = compare(results_of(scores), {name: [name] for name in scores}, "a", ["stoi", "pesq"])
    expected = [stats.ttest_rel(scores[name].mean(1), BASE.mean(1)) for name in "bc"]
    corrected = multipletests([test.pvalue for test in expected], method="holm")[1]
    for one, test, p_holm in zip(found, expected, corrected, strict=True):
        assert (one.t, one.df, one.p, one.p_holm) == pytest.approx(
            (test.statistic, 9, test.pvalue, p_holm)
        )
        assert (one.low, one.high) == pytest.approx(test.confidence_interval())


def test_a_difference_within_the_spread_of_seeds_is_not_significant():
    offsets = {"a0": 0, "a1": 0.03, "a2": -0.03, "b0": 0.04, "b1": -0.02, "b2": 0.01}
    results = results_of({name: BASE + offset for name, offset in offsets.items()})
    (one,) = compare(results, {"a": ["a0", "a1", "a2"], "b": ["b0", "b1", "b2"]}, "a", ["stoi"])
    welch = stats.ttest_ind([0.04, -0.02, 0.01], [0, 0.03, -0.03], equal_var=False)
    assert (one.difference, one.t, one.p) == pytest.approx((0.01, welch.statistic, welch.pvalue))


def test_only_runs_that_differ_in_nothing_but_the_seed_are_pooled():
    def record(seed, lr=1):
        return {"config": {"seed": seed, "optimizer": {"lr": lr}, "overrides": [f"seed={seed}"]}}

    records = {"a": record(0), "b": record(1), "c": record(2, lr=2), "d": record(0), "e": {}}
    assert seed_groups(records) == {"a (2 seeds)": ["a", "b"]}


def test_names_stay_text_in_markdown_and_latex():
    rows = [["System", "STOI"], ["[a|b]_<i>\\input{x}%", "0.5 ± 0.1"]]
    assert r"\[a\|b\]\_\<i\>\\input{x}%" in formatted(rows, "markdown")
    latex = formatted(rows, "latex")
    assert r"{[}a$|$b{]}\_$<$i$>$\textbackslash{}input\{x\}\% & 0.5 $\pm$ 0.1" in latex
