"""What the shipped models do to real speech, from a talker whom none of them trained on."""

import numpy as np
import pytest
import torch
from scipy import signal

import earmask
from earmask.data.noises import simulated_room
from earmask.metrics import count_units, si_sdr, stoi
from earmask.models import checkpoint

STOI_GAINS = {"default": 0.08, "healy2014": 0.02, "live": 0.04}


def gain_in_stoi(model, clean, noisy):
    return float(stoi(model.enhance(noisy, 16_000), clean) - stoi(noisy, clean))


def test_speech_in_noise_improves(load, name, speech, noisy):
    assert gain_in_stoi(load(name), speech, noisy) > STOI_GAINS[name]
    assert si_sdr(load(name).enhance(noisy, 16_000), speech) > si_sdr(noisy, speech) + 2


def test_the_binary_mask_estimates_the_ideal_one(load, name, speech, noisy):
    model, noisy = load(name), torch.from_numpy(noisy)
    ideal = earmask.ideal_binary_mask(speech, noisy - speech, model.lc_db)
    assert count_units(model.estimate_mask(noisy, 16_000, mask="binary"), ideal).hit_fa > 0.4


def test_clean_speech_is_nearly_untouched(load, name, speech):
    assert stoi(load(name).enhance(speech, 16_000), speech) > (
        0.97 if name == "healy2014" else 0.99
    )


def test_noise_alone_is_removed(load, noise):
    assert load("default").enhance(noise, 16_000).norm() < 0.1 * noise.norm()


def test_telephone_speech_improves(load, name, speech, noisy):
    band = signal.butter(8, [300, 3400], "bandpass", fs=16_000, output="sos")
    assert gain_in_stoi(load(name), *signal.sosfilt(band, [speech.numpy(), noisy])) > 0.01


def test_reverberant_speech_improves(load, name, speech, noise):
    room = simulated_room(8000, np.random.default_rng(0))
    wet = signal.fftconvolve(speech, room / np.linalg.norm(room))[: len(speech)]
    assert gain_in_stoi(load(name), wet, wet + 0.562 * noise.numpy()) > 0.01


@pytest.mark.parametrize("precision", ["auto", "bfloat16"])
def test_reduced_precision_costs_no_intelligibility(load, name, speech, noisy, precision):
    scores = [gain_in_stoi(load(name, p), speech, noisy) for p in (precision, "float32")]
    assert scores[0] == pytest.approx(scores[1], abs=0.002)


def test_each_is_small_and_has_a_card(name):
    path = checkpoint.locate(name)
    assert path.stat().st_size < 8e6
    assert "CREDITS.md" in path.with_suffix(".md").read_text()
