import numpy as np
import pytest
from scipy import stats

from earmask.evaluation.scoring import MixtureScores
from earmask.evaluation.summary import summarise

SCORES = np.random.default_rng(0).uniform(0.5, 0.9, 12).tolist()


def result(utterance, scores, snr_db=0.0, system="unprocessed", counts=None):
    name = f"{utterance} {snr_db}"
    return MixtureScores(name, str(utterance), "", snr_db, system, scores, {}, counts or {})


@pytest.mark.parametrize("snrs_db", [[0.0], [-5.0, 0.0, 5.0]])
def test_the_interval_is_students_and_repeats_of_an_utterance_do_not_narrow_it(snrs_db):
    results = [result(i, {"stoi": s}, snr) for i, s in enumerate(SCORES) for snr in snrs_db]
    value, margin, scored = summarise(results, measured_snr=False).overall["unprocessed"]["stoi"]
    assert scored == len(results)
    expected = stats.ttest_1samp(SCORES, 0).confidence_interval()
    assert (value - margin, value + margin) == pytest.approx(expected)


def test_the_change_is_paired():
    results = [result(i, {"stoi": score}) for i, score in enumerate(SCORES)]
    results += [result(i, {"stoi": score + 0.05}, system="tool") for i, score in enumerate(SCORES)]
    change = summarise(results, measured_snr=False).change["tool"]["stoi"]
    assert change == pytest.approx((0.05, 0, 12))


def test_rates_pool_units_rather_than_average_clips():
    counts = [
        {"hits": 90, "misses": 0, "false_alarms": 0, "rejections": 10},
        {"hits": 0, "misses": 10, "false_alarms": 20, "rejections": 70},
    ]
    results = [result(i, {"hit_fa": 0}, counts=own) for i, own in enumerate(counts)]
    overall = summarise(results, measured_snr=False).overall
    assert overall["unprocessed"]["hit_fa"].value == pytest.approx(0.9 - 0.2)


@pytest.mark.parametrize(
    ("measured", "groups"),
    [([-5.1, 0.2, 2.1, 7.6, np.inf, np.nan], [-5, 0, 2.5, 7.5]), (range(31), range(0, 31, 5))],
)
def test_measured_snrs_fall_into_a_few_groups(measured, groups):
    results = [result(i, {"stoi": 0.5}, snr_db) for i, snr_db in enumerate(measured)]
    assert list(summarise(results, measured_snr=True).by_snr) == list(groups)
