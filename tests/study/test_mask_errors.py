from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch

from earmask import EarmaskError, metrics
from earmask.cli.main import main
from earmask.resources import SAMPLE_DIR
from earmask.study import mask_errors as yu
from earmask.study.fitting import LoudnessHistograms, fit_lwhf, read_scores
from earmask.study.mask_errors import Condition, make_trials
from earmask.study.material import Masker, make_masker, read_material
from earmask.tables import read_table


@pytest.fixture(scope="module")
def design():
    """The bundled sentences, in babble made from them."""
    material = read_material(SAMPLE_DIR / "speech")
    return material, make_masker("babble", material)


@pytest.fixture
def one_trial(speech, noise):
    def make(*masks, snr_db=-5, seed=0):
        conditions = [Condition(mask, snr_db) for mask in masks]
        masker = Masker("noise", noise.numpy())
        return next(make_trials({"a": speech.numpy()}, masker, conditions, seed))

    return make


@pytest.mark.parametrize("family", "LT")
def test_groups_are_quantile_ranges_of_loudness(one_trial, family):
    trial = one_trial(*(f"{family}{number}" for number in (1, 2, 3, 4)))
    power = trial.target_power if family == "L" else trial.masker_power
    loudness = metrics.loudness(power, metrics.stft_frequencies_hz())
    eligible = trial.reference == (family == "L")
    for start, flipped in zip((0, 0.2, 0.4, 0.6), trial.masks != trial.reference, strict=True):
        assert not (flipped & ~eligible).any()
        assert flipped.sum() == round(0.4 * int(eligible.sum()))
        for edge, share in (
            (loudness[flipped].min(), start),
            (loudness[flipped].max(), start + 0.4),
        ):
            assert (loudness[eligible] < edge).float().mean() == pytest.approx(share, abs=1e-3)


def test_random_errors_have_their_rate_snr_and_seed(one_trial):
    trial = one_trial("miss-25", "fa-50", snr_db=-15)
    counts = metrics.count_units(trial.masks, trial.reference)
    assert trial.reference.sum() == 7518
    assert [*counts.hit, *counts.fa] == pytest.approx([0.75, 1, 0, 0.5], abs=1e-4)
    assert 20 * (trial.speech.norm() / trial.noise.norm()).log10() == pytest.approx(-15, abs=1e-3)
    assert torch.equal(one_trial("fa-50").masks[0], trial.masks[1])
    assert not torch.equal(one_trial("fa-50", seed=1).masks[0], trial.masks[1])


def test_measures_agree_with_the_metrics(one_trial):
    trial = one_trial("IBM-SP", "miss-100", "L3")
    ideal, empty, group = yu.measure_trials([trial]).values()
    assert (ideal["modulated_snr_db"], empty["modulated_snr_db"]) == (np.inf, 0)
    expected = metrics.lwhf(trial.masks[2], trial.speech, trial.noise, grid="stft")
    assert group["lwhf"] == pytest.approx(float(expected), abs=1e-5)


def test_lwhf_follows_the_papers_listeners_where_hit_fa_is_blind(design):
    measures = yu.measure_trials(make_trials(*design, yu.PAPER_SCORES))
    groups = [measures[Condition(f"L{number}", -5)] for number in (1, 2, 3, 4)]
    assert [group["hit_fa"] for group in groups] == pytest.approx([0.6] * 4, abs=1e-3)
    assert min(group["lwhf"] for group in groups[:3]) > groups[3]["lwhf"] + 0.2
    r = yu.correlations(measures, yu.PAPER_SCORES)
    assert r["lwhf"] >= 0.92
    assert r["hit_fa"] < 0.5


def test_histograms_give_the_exact_score(one_trial):
    trial = one_trial("IBM-SP", "L4", "T4", "fa-50", snr_db=-15)
    other = metrics.LwhfParameters(1.3, 0.06, 0.8, 0.2, 0.7, 0.2, 0.05)
    exact = metrics.lwhf(trial.masks, trial.speech, trial.noise, grid="stft", parameters=other)
    histograms = LoudnessHistograms([trial], trial.conditions)
    assert histograms.lwhf(other) == pytest.approx(exact.numpy(), rel=2e-3)


def test_a_fit_predicts_simulated_listeners_but_not_random_scores(design):
    material, masker = design
    conditions = yu.paper_conditions(snrs_db=(-15, -5, 5))
    trials = list(make_trials(dict(list(material.items())[:2]), masker, conditions))
    truth = replace(metrics.LwhfParameters(), miss_midpoint=0.5, masker_midpoint=1.6)
    simulated = LoudnessHistograms(trials, conditions).lwhf(truth)
    fits = fit_lwhf(dict(zip(conditions, 100 * simulated, strict=True)), trials)
    assert fits["paper"].r < 0.9
    assert fits["fitted"].r > fits["fitted"].cross_validated_r > 0.95
    assert fits["fitted"].parameters.miss_midpoint == pytest.approx(0.5, abs=0.1)
    lower, higher = fits["paper"].sensitivity["miss_midpoint"]
    assert lower > 0 > higher

    random = dict(zip(conditions[:12], np.random.default_rng(0).random(12), strict=True))
    overfitted = fit_lwhf(random, trials)["fitted"]
    assert overfitted.cross_validated_r < overfitted.r - 0.2


def test_scores_are_averaged_by_condition(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("Listener;Mask;SNR;Score\nA;FA 25 %;−15;10%\nB;fa-25;-15;20%\nA;l4;-5;19,5%\n")
    assert read_scores(path) == pytest.approx({("fa-25", -15): 0.15, ("L4", -5): 0.195})


@pytest.mark.parametrize(
    ("rows", "message"),
    [("L5,1", "row 2.*'L5' is not"), ("fa-25,1", "needs an SNR"), ("L1,90%\nL2,80", "row 3.*%")],
)
def test_bad_scores_are_named(tmp_path, rows, message):
    (tmp_path / "scores.csv").write_text(f"condition,score\n{rows}\n")
    with pytest.raises(EarmaskError, match=message):
        read_scores(tmp_path / "scores.csv")


def test_the_commands_measure_present_and_fit(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "speech").mkdir()
    soundfile.write("speech/a.wav", speech, 16000)
    options = ["--speech", "speech", "--noise", "speech-shaped"]
    assert main(["study", "mask-errors", *options, "--snr", "5", "-15", "--stimuli"]) == 0
    assert main(["study", "fit", *options]) == 0
    measured = {
        (r[0], r.number(1)): r.number("lwhf") for r in read_table("mask-errors/measures.csv")
    }
    assert len(measured) == len(read_table("mask-errors/manifest.csv")) == 9 + 2 * 6
    for row in read_table("fit/conditions.csv"):
        assert row.number("lwhf_paper") == pytest.approx(measured[row[0], row.number(1)], abs=2e-3)
    assert "'" not in (tmp_path / "fit/conditions.csv").read_text()  # −5 is a number, not text
