"""What the shipped models do to real speech, from a talker whom none of them trained on."""

import numpy as np
import pytest
import torch
from scipy import signal

import earmask
from earmask.data.noises import simulated_room
from earmask.data.voices import STYLES, revoiced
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


@pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="x86 only"
)
def test_the_avx2_path_is_as_good_and_ignores_block_size(monkeypatch, load, speech, noisy, snr_db):
    monkeypatch.setattr("earmask.models.networks.quantisation.has_only_avx2", lambda: True)
    model = earmask.load("healy2014", precision="int8")
    scores = [gain_in_stoi(one, speech, noisy) for one in (model, load("healy2014", "float32"))]
    assert scores[0] == pytest.approx(scores[1], abs=0.002)
    stream = model.stream(16_000)
    parts = [*map(stream.push, np.array_split(noisy, 23)), stream.flush()]
    assert snr_db(model.enhance(noisy, 16_000), np.concatenate(parts)) > 45


@pytest.fixture(params=["default", "live"])
def band_model(request, load):
    return load(request.param)


def kept_db(output, voice):
    return 20 * np.log10(output @ voice / (voice @ voice))


@pytest.mark.parametrize("style", STYLES)
def test_other_sounds_of_the_voice_are_kept(band_model, speech, noise, style):
    speech, noise = speech.numpy(), 0.056 * noise.numpy()
    for seed in range(3):
        voice = speech.std() * revoiced(speech, style, np.random.default_rng(seed))
        output = band_model.enhance(np.concatenate([speech + noise, voice + noise]), 16_000)
        assert kept_db(output[len(speech) :], voice) > -3


@pytest.mark.parametrize("loud", ["talker", "bang"])
def test_a_quiet_talker_is_heard_after_a_loud_sound(load, name, speech, noise, loud):
    speech, noise = speech.numpy(), 0.1 * noise.numpy()
    first = 30 * speech[::-1] if loud == "talker" else 1800 * noise[:3200]
    output = load(name).enhance(np.concatenate([first, speech + noise]), 16_000)
    assert kept_db(output[len(first) :][:32_000], speech[:32_000]) > -3


def test_an_offset_changes_nothing(load, name, noisy, snr_db):
    model = load(name, "float32")
    assert snr_db(model.enhance(noisy, 16_000), model.enhance(noisy + 0.5, 16_000)) > 50


@pytest.mark.parametrize("band_hz", [(4, 12), (12, 30)])
def test_rumble_is_removed(band_model, speech, noise, band_hz):
    band = signal.butter(4, band_hz, "bandpass", fs=16_000, output="sos")
    rumble = signal.sosfiltfilt(band, np.random.default_rng(0).standard_normal(len(speech)))
    rumble *= 0.3 * float(speech.std()) / rumble.std()
    output = band_model.enhance((speech + 0.03 * noise).numpy() + rumble, 16_000)
    assert kept_db(output, rumble) < -15


def test_the_lowest_band_does_not_flutter(band_model, noisy):
    assert np.abs(np.diff(band_model.estimate_mask(noisy, 16_000)[:, 0])).mean() < 0.03
