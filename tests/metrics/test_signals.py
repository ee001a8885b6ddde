import sys

import pesq as itu
import pystoi
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from earmask import EarmaskError, ideal_binary_mask, resynthesise
from earmask.metrics import estoi, pesq, si_sdr, stoi, stoi_and_estoi


def assert_agrees_with_pystoi(estimate, clean, scores):
    pair = clean.double().numpy(), estimate.double().numpy()
    expected = [pystoi.stoi(*pair, 16000, extended) for extended in (False, True)]
    assert [float(score) for score in scores] == pytest.approx(expected, abs=1e-4)


@given(samples=st.integers(16000, 30000), noise_db=st.floats(-40, 15))
def test_stoi_agrees_with_pystoi(speech, noise, samples, noise_db):
    clean = speech[:samples]
    noisy = clean + noise[:samples] * 10 ** (noise_db / 20)
    assert_agrees_with_pystoi(noisy, clean, (stoi(noisy, clean), estoi(noisy, clean)))


def test_a_batch_with_different_pauses_agrees_with_pystoi(speech, noise):
    paused = speech.clone()
    paused[10000:25000] = 0
    clean = torch.stack([speech, paused])
    masked = resynthesise(clean + noise, ideal_binary_mask(clean, noise.expand_as(clean)))
    estimates = torch.stack([clean + noise, 1e-4 * masked])
    scores = torch.stack(stoi_and_estoi(estimates, clean), dim=-1)
    for system in range(2):
        for clip in range(2):
            assert_agrees_with_pystoi(estimates[system, clip], clean[clip], scores[system, clip])


@pytest.mark.parametrize("measure", [stoi, estoi, si_sdr, pesq])
def test_silence_is_undefined(speech, noise, measure):
    estimates = torch.stack([speech + noise, 0 * speech, speech, 0 * speech])
    clean = torch.stack([speech, speech, 0 * speech, 0 * speech])
    assert measure(estimates, clean).isnan().tolist() == [False, True, True, True]
    with pytest.raises(EarmaskError, match="47776 samples"):
        measure(speech[1:], speech)


@pytest.mark.parametrize("samples", [0, 1, 300, 3000])
@pytest.mark.parametrize("measure", [stoi, estoi, pesq])
def test_too_short_is_undefined(noise, measure, samples):
    assert measure(noise[:samples], noise[:samples]).isnan()


def test_stoi_starts_at_the_length_where_pystoi_does(noise, speech):
    assert stoi(noise[:6553], noise[:6553]).isnan()
    with pytest.warns(RuntimeWarning, match="Not enough"):
        pystoi.stoi(noise[:6553].numpy(), noise[:6553].numpy(), 16000)
    pair = (speech + noise)[:6554], noise[:6554]
    assert_agrees_with_pystoi(*pair, stoi_and_estoi(*pair))


def test_si_sdr_is_the_ratio_to_an_orthogonal_error_at_any_scale_and_offset():
    phase = 2 * torch.pi * torch.arange(1600) / 16
    estimate = 3 * (phase.sin() + 0.1 * phase.cos()) + 0.5
    assert float(si_sdr(estimate, phase.sin())) == pytest.approx(20, abs=1e-3)


def test_pesq_is_the_wide_band_score_up_to_its_limit(speech, noise):
    noisy = speech + noise / 30
    assert float(pesq(noisy, speech)) == itu.pesq(16000, speech.numpy(), noisy.numpy(), "wb")
    assert pesq(noisy.repeat(11), speech.repeat(11)).isnan()


def test_missing_pesq_says_what_to_install(speech, monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    with pytest.raises(EarmaskError, match="needs the pesq extra: pip install"):
        pesq(speech, speech)


@pytest.mark.gpu
@pytest.mark.parametrize("measure", [stoi, estoi, si_sdr])
def test_gpu_agrees_with_cpu(speech, noise, measure):
    on_gpu = measure((speech + noise).cuda(), speech.cuda())
    assert float(on_gpu) == pytest.approx(float(measure(speech + noise, speech)), abs=1e-3)
