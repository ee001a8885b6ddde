import math

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import welch

from earmask.data import noises
from earmask.data.config import NOISE_KINDS
from earmask.data.mixing import draw_batch, mix

ALWAYS_BOTH = ["mixing.clean_share=0", "mixing.noise_only_share=0"]


def mixtures(sampler, indices=range(8), seed=0, epoch=0):
    return mix(draw_batch(sampler, seed, epoch, indices))[:2]


def snrs_db(speech, noise):
    return 20 * (speech.norm(dim=1) / noise.norm(dim=1)).log10()


def peaks_hz(signals):
    return torch.fft.rfft(signals).abs().argmax(1)  # of one-second clips


def test_a_mixture_depends_on_seed_epoch_and_index_alone(material):
    sampler = material("mixing=scenes").train
    batch = torch.add(*mixtures(sampler, range(24)))
    for index in range(24):
        alone = torch.add(*mixtures(sampler, [index]))[0]
        torch.testing.assert_close(alone, batch[index], atol=1e-5, rtol=0)
    for other in ({"seed": 1}, {"epoch": 1}):
        assert (torch.add(*mixtures(sampler, range(24), **other)) != batch).any(1).all()


@pytest.mark.parametrize("kind", NOISE_KINDS)
def test_every_noise_comes_at_the_asked_snr_and_level(material, kind):
    weights = [f"mixing.noise_kinds.{other}={int(other == kind)}" for other in NOISE_KINDS]
    settings = ["mixing=varied", "mixing.snr_db=[-7]", "mixing.level_dbfs=[-20,-20]", *ALWAYS_BOTH]
    speech, noise = mixtures(material(*settings, *weights).train)
    assert speech.dtype == noise.dtype == torch.float32
    assert snrs_db(speech, noise).tolist() == pytest.approx([-7] * 8, abs=1e-3)
    assert (speech + noise).square().mean(1).tolist() == pytest.approx([0.01] * 8, rel=1e-3)


def test_snr_lists_and_ranges(material):
    sampler = material("mixing.snr_db=[-5,[10,20]]", *ALWAYS_BOTH).train
    drawn = snrs_db(*mixtures(sampler, range(40))).round(decimals=2)
    assert 10 < (drawn == -5).sum() < 30
    assert ((drawn == -5) | ((drawn >= 10) & (drawn <= 20))).all()


def test_either_source_may_be_alone(material):
    speech, noise = mixtures(
        material("mixing.clean_share=0.5", "mixing.noise_only_share=0.5").train
    )
    assert set(snrs_db(speech, noise).tolist()) == {math.inf, -math.inf}


def test_speed_moves_pitch(material, tmp_path):
    soundfile.write(tmp_path / "tone.wav", 0.5 * np.sin(np.arange(160_000) * np.pi / 8), 16_000)
    only_tone = [
        f"data.noise={tmp_path}/tone.wav",
        "mixing.noise_kinds.babble=0",
        "mixing.noise_kinds.speech_shaped=0",
    ]
    _, noise = mixtures(
        material(*only_tone, "mixing.noise.speed=0.1", *ALWAYS_BOTH).train, range(40)
    )
    assert set(peaks_hz(noise).tolist()) == {900, 950, 1000, 1050, 1100}


def test_band_limits_apply_to_both_sources(material):
    sampler = material("mixing.band_limited_share=1", *ALWAYS_BOTH).train
    telephone = [i for i in range(20) if sampler.draw(0, 0, i).passband_hz[1] == 3400]
    for source in mixtures(sampler, telephone):
        power = torch.fft.rfft(source).abs().square()
        assert (power[:, 4200:].sum(1) < 1e-6 * power.sum(1)).all()


def test_a_measured_room_adds_its_echo_and_no_delay(material, tmp_path, snr_db):
    response = np.zeros(4000)
    response[[300, 1300]] = 0.8, 0.4
    soundfile.write(tmp_path / "room.wav", response, 16_000, "FLOAT")
    sampler = material(
        f"data.rooms={tmp_path}/room.wav", "mixing.speech.room_share=1", *ALWAYS_BOTH
    ).train
    dry = torch.from_numpy(sampler.draw(0, 0, 0).speech.samples)
    expected, (wet,) = dry + 0.5 * dry.roll(1000), mixtures(sampler, [0])[0]
    assert snr_db(expected / expected.norm(), wet / wet.norm()) > 70


def test_pairs_keep_their_own_noise_and_snr(material, corpus):
    pairs = [
        f"data.speech={corpus}/pairs/clean",
        f"data.noisy={corpus}/pairs/noisy",
        "data.noise=null",
    ]
    sampler = material(*pairs, "data.clip_s=3", "mixing.paired_share=1", *ALWAYS_BOTH).train
    recorded = np.stack([soundfile.read(path)[0] for path in (corpus / "pairs/noisy").iterdir()])
    recorded /= np.linalg.norm(recorded, axis=1, keepdims=True)
    for mixture in torch.add(*mixtures(sampler)):
        assert (recorded @ (mixture / mixture.norm()).numpy()).max() > 0.99999


def test_the_matched_setting_has_one_noise_and_the_papers_criterion(material, snr_db):
    matched = material("experiment=matched", "snr_db=-8", "data.noise=null")
    loop = torch.from_numpy(soundfile.read(matched.looped_noise, dtype="float32")[0])
    assert len(loop) == 160_000
    for sampler in (matched.train, matched.valid):
        speech, noise = mixtures(sampler, range(3))
        assert snrs_db(speech, noise).tolist() == pytest.approx([-8] * 3, abs=1e-3)
        fit = torch.fft.irfft(torch.fft.rfft(loop) * torch.fft.rfft(noise, len(loop)).conj())
        for row, start in zip(noise, fit.argmax(1), strict=True):
            stretch = loop.roll(-int(start))[: len(row)]
            assert snr_db(stretch / stretch.norm(), row / row.norm()) > 60


def test_speech_shaped_noise_has_the_speechs_spectrum(speech):
    noise = noises.speech_shaped_noise(speech.numpy(), 320_000, np.random.default_rng(0))
    expected, actual = (
        welch(x, nperseg=128)[1][1:56] for x in (noises.unit_rms(speech.numpy()), noise)
    )
    assert np.abs(10 * np.log10(actual / expected)).max() < 1.5


def test_sixteen_bits_carry_a_batch_faithfully(material, snr_db):
    sampler = material(*ALWAYS_BOTH).train
    for index, pair in enumerate(zip(*mixtures(sampler), strict=True)):
        for mixed, source in zip(pair, sampler.draw(0, 0, index)[:2], strict=True):
            drawn = torch.from_numpy(source.samples)
            assert snr_db(drawn / drawn.norm(), mixed / mixed.norm()) > 70
