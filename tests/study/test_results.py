"""Scores and statistics. Every answer here is simulated."""

import math

import numpy as np
import pytest
from scipy import stats

from earmask import EarmaskError
from earmask.cli.main import main
from earmask.study import rau, score_answers
from earmask.study.fitting import read_scores
from earmask.study.responses import Cell
from earmask.study.significance import anova, t_tests
from earmask.tables import read_table, write_table

# The extra hours of sleep in Student's paper of 1908, which R ships as `sleep`.
SLEEP = (
    [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0],
    [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4],
)


def by_listener(values):
    return {str(number): value for number, value in enumerate(values)}


def test_rau_is_symmetric_and_passes_the_ends_of_the_scale():
    # θ = asin √0 + asin √(1/4) = π/6, and 146/6 − 23 = 4/3.
    assert (rau(0, 3), rau(3, 3)) == pytest.approx((4 / 3, 100 - 4 / 3))
    assert rau(0, 10**9) == pytest.approx(-23, abs=0.01)


@pytest.mark.parametrize(
    ("groups", "kind", "expected"),
    [
        ("AA", "paired", (4.0621, 9, 0.002833, 0.7001, 2.4599)),
        ("AB", "unpaired", (1.8608, 18, 0.07919, -0.2039, 3.3639)),
    ],
)
def test_t_tests_match_students_example(groups, kind, expected):
    cells = Cell(groups[0], condition="unprocessed"), Cell(groups[1], condition="algorithm")
    (row,) = t_tests(dict(zip(cells, map(by_listener, SLEEP), strict=True)))
    assert (row["test"], row["condition_a"]) == (kind, "algorithm")
    assert [row[k] for k in ("t", "df", "p", "low", "high")] == pytest.approx(expected, rel=1e-3)


def test_two_way_anova_equals_the_squared_t_of_each_contrast():
    scores = np.random.default_rng(0).normal(size=(2, 2, 6))
    values = {
        Cell("", "babble", snr_db, condition): by_listener(scores[i, j])
        for i, snr_db in enumerate([-5.0, 0.0])
        for j, condition in enumerate("xy")
    }
    values[Cell("", "babble", 0.0, "x")]["late"] = 1
    rows, notes = anova(values | {Cell(condition="quiet"): by_listener(range(6))})
    contrasts = {"snr_db": [1, 1, -1, -1], "condition": [1, -1, 1, -1]}
    contrasts["snr_db × condition"] = [1, -1, -1, 1]
    assert [row["effect"] for row in rows] == list(contrasts)
    for row in rows:
        t, p = stats.ttest_1samp(contrasts[row["effect"]] @ scores.reshape(4, 6), 0)
        assert [row[k] for k in ("F", "df", "df_error", "p")] == pytest.approx([t**2, 1, 5, p])
    assert "leaves out late" in notes[0]


def test_noises_with_their_own_snrs_are_analysed_apart():
    values = {
        Cell("", noise, snr_db, condition): by_listener(hours)
        for noise, snr_db in [("babble", 0.0), ("fan", -5.0)]
        for condition, hours in zip("xy", SLEEP, strict=True)
    }
    found = [(row["noise"], round(row["F"], 2)) for row in anova(values)[0]]
    assert found == [("babble", 16.5), ("fan", 16.5)]


def test_scores_without_spread_have_no_test():
    values = {Cell(condition=c): by_listener([v] * 3) for c, v in [("x", 0.1), ("y", 70.3)]}
    assert math.isnan(t_tests(values)[0]["p"])
    assert math.isnan(anova(values)[0][0]["p"])


@pytest.mark.parametrize(
    ("text", "correct", "total"),
    [
        ("spoken,heard,n\np,p,40\np,b,2\nb,b,38\nb,p,4\n", 78, 84),
        ("spoken,heard\nbat,Bat\ncat,hat\n", 1, 2),
        (",bat,cat,Total\nbat,3,1,4\ncat,,4,4\n", 7, 8),
        ("spoken,heard\nThe cat sat.,a CAT sat\nDogs bark,\n", 2, 5),
        ("spoken,transcript,heard\ns1,The cat sat.,the cat\n", 2, 3),
    ],
)
def test_each_kind_of_table_is_scored(tmp_path, text, correct, total):
    (tmp_path / "a.csv").write_text(text)
    (row,) = score_answers([tmp_path / "a.csv"]).scores
    assert (row["correct"], row["total"]) == (correct, total)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,item,spoken,heard\ntyped,s1,,the cat\n", "s1 has no transcript"),
        ("spoken,heard\ns1,the cat\n", "give --transcripts"),
        ("spoken,heard\np,\n", "holds no answers"),
        ("spoken,heard\np,q\n", "'q' is not in the feature table"),
    ],
)
def test_what_cannot_be_scored_is_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(EarmaskError, match=message):
        score_answers([tmp_path / "a.csv"])


def test_the_command_writes_every_result_and_scores_that_fit_reads(tmp_path):
    errors = {"unprocessed": (8, 6, 5), "L1": (4, 0, 1), "quiet": (0, 0, 0)}
    rows = [
        {"listener": f"<i>$simulated-{n}", "condition": condition, "snr_db": -5}
        | {"spoken": spoken, "heard": heard, "count": 20 - wrong if spoken == heard else wrong}
        for condition, counts in errors.items()
        for n, wrong in enumerate(counts)
        for spoken, heard in ("pp", "pb", "bb", "bp")
    ]
    write_table(tmp_path / "answers/a.csv", rows)
    command = ["study", "results", str(tmp_path / "answers"), "-o", str(tmp_path)]
    assert [main(command), main(command)] == [0, 1]
    _, processed, _ = read_table(tmp_path / "means.csv")
    assert processed.number("proportion_benefit") == pytest.approx((0.5 + 1 + 0.8) / 3)
    (test,), (effect,) = (read_table(tmp_path / f"{name}.csv") for name in ("t_tests", "anova"))
    in_rau = ([rau(40 - 2 * wrong, 40) for wrong in errors[c]] for c in ("L1", "unprocessed"))
    assert test.number("t") == pytest.approx(stats.ttest_rel(*in_rau).statistic)
    assert effect.number("f") == pytest.approx(test.number("t") ** 2)
    assert read_table(tmp_path / "sinfa.csv").rows[0]["feature"] == "voicing"
    report = (tmp_path / "report.html").read_text()
    assert (report.count("<img"), "<i>" in report) == (3, False)
    assert "include simulated" in report
    assert read_scores(tmp_path / "scores.csv") == pytest.approx(
        {("unprocessed", -5): 205 / 3, ("L1", -5): 275 / 3}
    )
