import subprocess
import sys

import numpy as np
import pytest
import soxr
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import earmask
from earmask import EarmaskError
from earmask.auditory import PAPER_FILTERBANK
from earmask.inference.hops import Hops
from earmask.inference.rate_bridge import RateBridge
from earmask.models import MaskOptions, State


@given(samples=st.integers(0, 700), rate=st.sampled_from([8_000, 16_000, 44_100, 192_000]))
def test_any_length_is_kept_and_silence_stays_silent(load, name, noisy, samples, rate):
    audio = np.stack([noisy[:samples], np.zeros(samples, np.float32)])
    output = load(name).enhance(audio, rate)
    assert output.shape == audio.shape
    assert np.isfinite(output).all()
    assert not output[1].any()
    assert load(name).estimate_mask(audio, rate).shape == (2, samples * 100 // rate, 64)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", ">f4"])
def test_numpy_comes_back_in_its_number_format(load, noisy, snr_db, dtype):
    model, audio = load("live", "float32"), (20_000 * noisy).astype(dtype)
    audio.flags.writeable = False
    output = model.enhance(audio, 16_000)
    assert output.dtype == np.dtype(dtype).newbyteorder("=")
    assert snr_db(model.enhance(audio.astype(np.float32), 16_000), output) > 55


def test_tensors_come_back_as_ordinary_tensors(load, speech):
    model = load("live")
    for output in (model.enhance(speech, 16_000), model.estimate_mask(speech, 16_000)):
        assert isinstance(output, torch.Tensor)
        assert not output.is_inference()


def test_callers_autocast_changes_nothing(load, name, speech):
    with torch.autocast("cpu"):
        inside = load(name, "float32").enhance(speech, 44_100)
    assert torch.equal(inside, load(name, "float32").enhance(speech, 44_100))


def test_channels_are_enhanced_apart(load, name, noisy, speech, snr_db):
    model, stereo = load(name, "float32"), np.stack([noisy, 1e-3 * speech.numpy()])
    for channel, output in zip(stereo, model.enhance(stereo, 22_050), strict=True):
        assert snr_db(model.enhance(channel, 22_050), output) > 80


@pytest.mark.parametrize("gain", [1e-2, 1e-6, 32_768])
def test_level_only_scales_the_output(load, name, noisy, snr_db, gain):
    model = load(name, "float32")
    assert snr_db(model.enhance(noisy, 16_000), model.enhance(gain * noisy, 16_000) / gain) > 80


@pytest.mark.parametrize("mask", ["soft", "binary"])
def test_the_mask_is_the_one_applied(load, name, noisy, snr_db, mask):
    model, audio = load(name, "float32"), torch.from_numpy(noisy)
    rows = model.estimate_mask(audio, 16_000, mask=mask)
    assert (set(rows.unique().tolist()) == {0, 1}) == (mask == "binary")
    gains = rows**model.module.config.target.gain_exponent
    rebuilt, output = earmask.resynthesise(audio, gains), model.enhance(audio, 16_000, mask=mask)
    # A model's own filter is sharper than the paper's, and may correct each bin below 2.5 kHz.
    assert snr_db(output, rebuilt) > (6 if (name, mask) == ("default", "soft") else 8)
    above = signal.butter(8, 3000, "highpass", fs=16_000, output="sos")
    assert snr_db(*signal.sosfilt(above, [output.numpy(), rebuilt.numpy()])) > 15
    assert snr_db(output, rebuilt) > snr_db(output, earmask.resynthesise(audio, gains.roll(4, 0)))


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
def test_no_attenuation_returns_the_input(load, name, noisy, snr_db, rate):
    assert snr_db(noisy, load(name).enhance(noisy, rate, attenuation_limit_db=0)) > 100


def test_the_attenuation_limit_holds(load, name, noise):
    output = load(name).enhance(noise, 16_000, attenuation_limit_db=6)
    assert -6.01 < 20 * (output.norm() / noise.norm()).log10() < -4


@pytest.mark.parametrize("rate", [22_050, 44_100, 48_000])
def test_other_rates_give_the_same_sound(load, name, noisy, snr_db, rate):
    model, band_limited = (
        load(name, "float32"),
        soxr.resample(soxr.resample(noisy, 16e3, 13e3), 13e3, 16e3),
    )
    output = soxr.resample(
        model.enhance(soxr.resample(band_limited, 16_000, rate), rate), rate, 16_000
    )
    assert snr_db(model.enhance(band_limited, 16_000)[:47_000], output[:47_000]) > 30


def above_9_khz(audio, rate):
    return signal.sosfiltfilt(signal.butter(8, 9000, "high", fs=rate, output="sos"), audio)


@pytest.mark.parametrize("rate", [22_050, 48_000])
@pytest.mark.parametrize("kind", ["hiss", "whine"])
def test_steady_noise_above_8_khz_is_removed_during_speech(load, name, speech, rate, kind):
    wide = np.pad(soxr.resample(speech.numpy(), 16_000, rate), (rate, 0))
    noise = 0.05 * wide.std() * np.random.default_rng(0).standard_normal(len(wide))
    if kind == "whine":
        noise = 0.1 * noise + 0.1 * wide.std() * np.sin(
            np.arange(len(wide)) * (2 * np.pi * min(15_734 / rate, 0.45))
        )
    before, after = (
        above_9_khz(x, rate)[rate:] for x in (noise, load(name).enhance(wide + noise, rate))
    )
    assert after.std() < 10 ** (-18 / 20) * before.std()


def test_speech_keeps_its_highs(load, name, speech):
    """The highs are the speech's own top octave, mirrored about 8 kHz."""
    wide = soxr.resample(speech.numpy(), 16_000, 32_000)
    top = signal.sosfiltfilt(signal.butter(8, 4000, "high", fs=32_000, output="sos"), wide)
    wide = np.pad(wide + 0.5 * top * (-1.0) ** np.arange(len(top)), (32_000, 0))
    high = above_9_khz(wide, 32_000)
    hiss = 0.2 * high.std() * np.random.default_rng(0).standard_normal(len(wide))
    kept = above_9_khz(load(name).enhance(wide + hiss, 32_000), 32_000)
    assert kept @ high / (high @ high) > 0.8


@pytest.mark.parametrize("rate", [8000, 11_025, 12_345, 44_100, 96_000])
def test_the_bridge_resamples_without_delay_or_aliasing(rate, snr_db):
    bridge = RateBridge(rate, PAPER_FILTERBANK, MaskOptions())
    hops, lag = Hops(rate, 3, 120), bridge.lag_samples
    time_s = (3 * rate // 100 + torch.arange(-lag, hops.samples + lag).double()) / rate
    tones = torch.sin(2 * np.pi * 3000 * time_s) + (rate > 2e4) * torch.sin(
        2 * np.pi * 9000 * time_s
    )
    narrow = bridge.down(tones[None].float(), hops)
    expected = torch.sin(2 * np.pi * 3000 * (480 + torch.arange(19_200).double()) / 16_000)
    assert snr_db(expected, narrow[0]) > 70
    silence, closed = torch.zeros(1, lag + hops.samples), torch.zeros(1, 121, 64)
    back = bridge.up(silence, narrow, narrow, closed, hops, State())
    assert (
        snr_db(torch.sin(2 * np.pi * 3000 * time_s)[2 * lag : hops.samples], back[0, 2 * lag :])
        > 70
    )


def test_linked_channels_get_one_filter(load, name, noisy, snr_db):
    model, stereo = load(name, "float32"), np.stack([noisy, -0.5 * noisy])
    left, right = model.enhance(stereo, 48_000, link_channels=True)
    assert snr_db(model.enhance(noisy, 48_000), left) > (40 if name == "healy2014" else 70)
    assert snr_db(-0.5 * left, right) > 100
    assert model.estimate_mask(stereo, 48_000, link_channels=True).shape == (2, 99, 64)


@pytest.mark.parametrize(
    ("audio", "rate", "options", "cause"),
    [
        (np.zeros((16_000, 2)), 16_000, {}, "transposed"),
        (np.zeros((1, 1, 100)), 16_000, {}, "channels, samples"),
        (np.array([0, np.nan]), 16_000, {}, "NaN"),
        (torch.tensor([np.inf]), 16_000, {}, "infinite"),
        (np.zeros(10, np.uint8), 16_000, {}, "uint8"),
        ("noisy.wav", 16_000, {}, "array"),
        (np.zeros(10), 16, {}, "16 Hz"),
        (np.zeros(10), "16000", {}, "a str, not a number"),
        (16_000, np.zeros(10), {}, "ndarray, not a number"),
        (np.zeros(10), 16_000, {"mask": np.ones((1, 64))}, "resynthesise"),
        (np.zeros(10), 16_000, {"attenuation_limit_db": "6"}, "'6'"),
        (np.zeros(10), 16_000, {"mask": "hard"}, "'hard'"),
        (np.zeros(10), 16_000, {"attenuation_limit_db": -3}, "0 dB or more"),
    ],
)
def test_bad_input_is_named(load, audio, rate, options, cause):
    with pytest.raises(EarmaskError, match=cause):
        load("live").enhance(audio, rate, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "cuda:99"}, "CUDA GPUs"),
        ({"device": "gpu"}, "cpu, cuda"),
        ({"precision": "int8"}, "DNN"),
    ],
)
def test_bad_devices_and_precisions_are_named(options, cause):
    with pytest.raises(EarmaskError, match=cause):
        earmask.load("live", **options)


def test_running_a_model_imports_no_training_library():
    script = (
        "import sys, numpy, earmask; earmask.load().enhance(numpy.ones(999), 48000);"
        "print(*{name.split('.')[0] for name in sys.modules})"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "torch" in imported
    assert not imported & {"lightning", "hydra", "librosa", "torchaudio", "matplotlib", "scipy"}
