"""Laws that every combination of parts obeys, whatever its weights."""

import numpy as np
import pytest
import torch

from earmask.inference import Enhancer
from earmask.models import MaskModel, MaskOptions, State
from earmask.models.block import Block, without_dc
from earmask.training import configure

SMALL_BAND = ["features=spectral", "network=band", "network.width=8", "network.mixer_units=8"]
DESIGNS = {
    "paper": ["network.hidden_units=16"],
    "ablated": [
        "network.hidden_units=16",
        "features.sets=[rasta_plp,mfcc]",
        "features.arma_order=0",
        "features.splice_frames=1",
        "filterbank={bands:20,low_hz:80,high_hz:5000}",
    ],
    "phase": [*SMALL_BAND, "resynthesis=phase_aware", "filterbank.bands=32"],
    "phase, no look-ahead": [*SMALL_BAND, "resynthesis=phase_aware", "network.lookahead_steps=[0]"],
    "low delay": ["experiment=live", *SMALL_BAND[2:]],
    "low delay, late mask": ["network.hidden_units=16", "resynthesis=low_delay"],
}


@pytest.fixture(params=DESIGNS, scope="module")
def model(request):
    torch.manual_seed(0)
    model = MaskModel(configure(DESIGNS[request.param]).model).eval().requires_grad_(False)
    for weight in model.filter.parameters():  # a new filter starts at zero, which would hide it
        weight.normal_(0, 0.04)
    return model


@pytest.fixture(scope="module")
def clip(speech, noise):
    return (speech + 0.5 * noise)[None, :32_000]


def test_blocks_equal_the_whole(model, clip, snr_db):
    state, sizes = State(), [model.step_samples * n for n in (1, 2, 30)]
    parts = [model(block, state) for block in clip.split([*sizes, 32_000 - sum(sizes)], dim=1)]
    for pieces, whole in zip(zip(*parts, strict=True), model(clip), strict=True):
        assert snr_db(whole, torch.cat(pieces, dim=1)) > 80


def test_the_stated_delay_is_the_real_one(model, clip):
    output = model(clip).audio[0]
    lags = torch.fft.irfft(torch.fft.rfft(output) * torch.fft.rfft(clip[0]).conj())
    assert lags.argmax() == model.delay_samples


def test_a_full_limit_returns_the_input_with_its_offset(model, clip, snr_db):
    assert snr_db(clip + 1, model.forward_clips(clip + 1, MaskOptions(floor=1)).audio) > 100


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_a_stream_gives_a_row_for_every_frame(model, clip, rate):
    mask = Enhancer(model, "", {}, precision="float32").estimate_mask(clip[0, :31_999], rate)
    assert mask.shape == (31_999 * 100 // rate, model.filterbank.bands)


def test_an_offset_is_removed_from_the_first_sample_to_the_last(speech, snr_db):
    padded = torch.nn.functional.pad(torch.stack([speech, speech + 0.5]), (0, 48_160 - len(speech)))
    plain, shifted = without_dc(padded, State())
    assert snr_db(plain, shifted) > 80
    assert not shifted[len(speech) :].any()
    hum = torch.sin(torch.arange(16_000) * (2 * torch.pi * 60 / 16_000))[None]
    assert snr_db(hum[:, 2000:], without_dc(hum, State())[:, 2000:]) > 55


def test_the_forecast_continues_a_vowel(snr_db):
    time_s = torch.arange(3200) / 16_000
    vowel = sum(torch.sin(2 * np.pi * 170 * k * time_s) / k for k in range(1, 12))[None]
    forecast = Block(vowel, State()).with_forecast[0, 10, 512:]
    assert snr_db(vowel[0, 1760:1840], forecast[:80]) > 8
