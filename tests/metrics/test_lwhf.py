import dataclasses

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from earmask import EarmaskError, cochleagram, ideal_binary_mask, lwhf
from earmask.metrics import (
    LwhfParameters,
    cochleagram_weights,
    lwhf_of,
    lwhf_terms,
    resynthesise_stft,
    speech_presence_mask,
    stft_power,
)
from earmask.metrics.accumulators import Lwhf
from earmask.metrics.loss import LwhfLoss

BANDS = {"cochleagram": 64, "stft": 161}
on_both_grids = pytest.mark.parametrize("grid", BANDS)


def random_mask(*shape, dtype=torch.float32):
    return torch.rand(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


def assert_terms(terms, r1, r2, score):
    assert [float(term) for term in terms] == pytest.approx([score, r1, r2], abs=0.00005)


def test_golden_values_on_the_cochleagram(speech, noise, golden):
    ones = torch.ones(298, 64)
    assert_terms(lwhf_terms(ones, speech, noise), 0, 0.68882, 0.93033)
    assert_terms(lwhf_terms(ones / 4, speech, noise), 0.75, 0.17220, 0.83918)
    estimate = golden["masking"]["mask_estimate"]
    assert_terms(lwhf_terms(estimate, speech, noise), 0.30431, 0.29358, 0.96374)
    assert_terms(lwhf_terms(ideal_binary_mask(speech, noise), speech, noise), 0, 0, 0.99921)
    assert_terms(lwhf_terms(ones * 0, speech, noise), 1, 0, 0.5)


def test_golden_values_on_the_papers_grid(speech, noise):
    present = speech_presence_mask(stft_power(speech))
    assert present.shape == (298, 161)
    assert present.sum() == 7518
    assert speech_presence_mask(stft_power(speech), by="loudness").sum() == 39025
    ones = torch.ones_like(present)
    assert_terms(lwhf_terms(ones, speech, noise, grid="stft"), 0, 0.53610, 0.94560)
    flipped = (torch.arange(298)[:, None] + 3 * torch.arange(161)) % 4 == 0
    errors = present.bool() ^ flipped
    assert_terms(lwhf_terms(errors, speech, noise, grid="stft"), 0.24797, 0.13431, 0.98194)


def test_weights_from_cochleagrams_give_the_same_score(speech, noise):
    mask = random_mask(298, 64)
    rms = speech.square().mean().sqrt()
    weights = cochleagram_weights(cochleagram(speech), cochleagram(noise), rms)
    terms = lwhf_of(mask, ideal_binary_mask(speech, noise), weights)
    torch.testing.assert_close(terms, lwhf_terms(mask, speech, noise))


@on_both_grids
def test_level_does_not_matter(speech, noise, grid):
    gains = torch.tensor([1, 1e-6, 32768])[:, None]
    scores = lwhf(random_mask(298, BANDS[grid]), gains * speech, gains * noise, grid=grid)
    torch.testing.assert_close(scores, scores[0].expand(3))


@on_both_grids
@given(short=st.integers(4000, 12000))
def test_padding_does_not_count(speech, noise, grid, short):
    lengths = [short, 12000]
    masks = [random_mask(length // 160, BANDS[grid]) for length in lengths]
    parts = [[signal[8000 : 8000 + length] for length in lengths] for signal in (speech, noise)]
    alone = [lwhf(*utterance, grid=grid) for utterance in zip(masks, *parts, strict=True)]
    padded = (pad_sequence(part, batch_first=True, padding_value=0.7) for part in (masks, *parts))
    together = lwhf(*padded, lengths=torch.tensor(lengths), grid=grid)
    torch.testing.assert_close(together, torch.stack(alone))


@on_both_grids
def test_gradcheck(speech, noise, grid):
    speech, noise = (signal[16000:16480].double() for signal in (speech, noise))
    mask = random_mask(3, BANDS[grid], dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda mask: lwhf_terms(mask, speech, noise / 10, grid=grid), mask, fast_mode=True
    )


@on_both_grids
def test_silence_is_undefined_and_leaves_gradients_finite(speech, noise, grid):
    speeches = torch.stack([speech, speech, 0 * speech, 0 * speech])
    noises = torch.stack([noise, 0 * noise, noise, 0 * noise])
    mask = random_mask(4, 298, BANDS[grid]).requires_grad_()
    scores = lwhf(mask, speeches, noises, grid=grid)
    assert scores.isnan().tolist() == [False, False, True, True]
    scores.square().sum().backward()
    assert mask.grad.isfinite().all()
    assert mask.grad.flatten(1).any(1).tolist() == [True, True, False, False]

    loss = LwhfLoss(grid=grid)
    torch.testing.assert_close(loss(mask, speeches, noises), 1 - scores[:2].mean())
    assert loss(mask[2:], speeches[2:], noises[2:]) == 0


def test_a_diverged_network_is_not_skipped_as_silence_is(speech, noise):
    masks = torch.stack([torch.ones(298, 64), torch.full((298, 64), torch.nan)])
    assert LwhfLoss()(masks, speech, noise).isnan()
    assert Lwhf()(masks, speech, noise)["lwhf"].isnan()


@pytest.mark.parametrize("field", dataclasses.fields(LwhfParameters), ids=lambda field: field.name)
def test_every_parameter_acts(speech, noise, field):
    mask = random_mask(298, 161)
    changed = LwhfParameters(**{field.name: 1.5 * field.default})
    scores = [
        lwhf(mask, speech, noise, grid="stft", parameters=p) for p in (changed, LwhfParameters())
    ]
    assert abs(scores[0] - scores[1]) > 1e-4


def test_reduced_precision_masks_are_scored_in_float32(speech, noise):
    mask = random_mask(298, 64).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        score = lwhf(mask, speech, noise)
    torch.testing.assert_close(score, lwhf(mask.float(), speech, noise))


def test_bad_arguments_are_named(speech, noise):
    with pytest.raises(EarmaskError, match=r"must be \(\.\.\., 298, 64\)"):
        lwhf(torch.ones(64, 298), speech, noise)
    with pytest.raises(EarmaskError, match="47777 samples, but noise 47776"):
        lwhf(torch.ones(298, 64), speech, noise[1:])
    with pytest.raises(EarmaskError, match="grid must be"):
        lwhf(torch.ones(298, 64), speech, noise, grid="mel")
    with pytest.raises(EarmaskError, match="width"):
        LwhfParameters(miss_width=0)


@given(samples=st.integers(160, 2000))
def test_all_ones_on_the_papers_grid_returns_the_mixture(noise, snr_db, samples):
    output = resynthesise_stft(noise[:samples], torch.ones(samples // 160, 161))
    assert snr_db(noise[:samples], output) > 110


def test_a_mask_on_the_papers_grid_acts_at_its_own_time_and_frequency():
    time = torch.arange(8000) / 16000
    low, high = (torch.sin(2 * torch.pi * hz * time) for hz in (500, 3000))
    mask = torch.zeros(50, 161)
    mask[:25, :35] = 1
    output = resynthesise_stft(low + high, mask)
    torch.testing.assert_close(output[160:3840], low[160:3840], atol=0.005, rtol=0)
    assert not output[4000:].any()


@pytest.mark.gpu
@on_both_grids
def test_gpu_agrees_with_cpu(speech, noise, grid):
    inputs = (random_mask(298, BANDS[grid]), speech, noise)
    on_gpu = lwhf(*(tensor.cuda() for tensor in inputs), grid=grid)
    assert float(on_gpu) == pytest.approx(float(lwhf(*inputs, grid=grid)), abs=1e-4)
