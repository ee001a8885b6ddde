import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import fftconvolve

import earmask
from earmask.auditory import PAPER_FILTERBANK, Filterbank, paper_criterion_db


def by_definition(signal, filterbank=PAPER_FILTERBANK):
    signal = signal.double().numpy()
    frames = len(signal) // 160
    bands = fftconvolve(filterbank.impulse_responses(), signal[None], axes=1)[:, : frames * 160]
    hops = (bands**2).reshape(-1, frames, 160).sum(2).T
    return hops + np.pad(hops[:-1], ((1, 0), (0, 0)))


def test_centres():
    centres = PAPER_FILTERBANK.centre_frequencies_hz()[[0, 1, 63]].tolist()
    assert centres == pytest.approx([50, 65.3905342326345, 8000], rel=1e-12)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-6)])
def test_matches_the_reference_up_to_the_middle_ear_gain(golden, speech, noise, dtype, tolerance):
    reference = golden["masking"]
    gain = reference["cochleagram_noise"].sum(0) / earmask.cochleagram(noise.double()).sum(0)
    assert float(gain[0].sqrt()) == pytest.approx(0.04832135)
    expected = reference["cochleagram_speech"]
    error = earmask.cochleagram(speech.to(dtype)) * gain - expected
    assert error.abs().max() < tolerance * expected.max()


def test_quiet_units_are_accurate_across_blocks_and_rows(speech, noise):
    rows = torch.stack([speech.repeat(3), 1e-4 * noise.repeat(3)])
    for row, energy in zip(rows, earmask.cochleagram(rows), strict=True):
        np.testing.assert_allclose(energy, by_definition(row), rtol=0.02)


def test_autocast_changes_nothing(speech):
    with torch.autocast("cpu"):
        inside = earmask.cochleagram(speech)
    assert torch.equal(inside, earmask.cochleagram(speech))


@given(st.integers(0, 700))
def test_any_length_of_silence(samples):
    silence = torch.zeros(2, 3, samples)
    expected = torch.zeros(2, 3, samples // 160, 64)
    assert torch.equal(earmask.ideal_binary_mask(silence, silence), expected)
    assert torch.equal(earmask.ideal_ratio_mask(silence, silence), expected)


def test_ideal_masks(golden, speech, noise):
    reference = golden["masking"]
    assert torch.equal(earmask.ideal_binary_mask(speech, noise).bool(), reference["ibm"].bool())
    energies = reference["cochleagram_speech"], reference["cochleagram_noise"]
    expected = (energies[0] / sum(energies)).sqrt()
    assert (earmask.ideal_ratio_mask(speech, noise) - expected).abs().max() < 1e-3


def test_relative_criterion_follows_the_snr(golden, speech, noise):
    mask = earmask.ideal_binary_mask(speech, 10 * noise, lc_db=-5, relative=True)
    assert (mask == golden["masking"]["ibm"]).float().mean() > 0.999


def test_paper_criteria():
    assert [paper_criterion_db(snr) for snr in (-3, -5, -8, -12, 0)] == [-8, -10, -12, -16, -5]


def test_unequal_lengths_are_refused(speech):
    with pytest.raises(earmask.EarmaskError, match="47777 samples, but noise 100"):
        earmask.ideal_binary_mask(speech, speech[:100])


@pytest.mark.parametrize("grid", [{}, {"bands": 32, "low_hz": 80, "high_hz": 5000}, {"low_hz": 20}])
def test_any_filterbank_gives_the_energy_of_its_subbands(speech, noise, grid):
    signal = speech[:47_680].double()
    energy = earmask.cochleagram(signal, **grid)
    np.testing.assert_allclose(energy, by_definition(signal, Filterbank(**grid)), rtol=1e-3)
    hops = earmask.subbands(signal, **grid).square().unflatten(1, (-1, 160)).sum(2).T
    np.testing.assert_allclose(hops[1:] + hops[:-1], energy[1:], rtol=1e-3)
    for ideal in (earmask.ideal_binary_mask, earmask.ideal_ratio_mask):
        assert ideal(speech, noise, **grid).shape == energy.shape


@pytest.mark.parametrize("grid", [{"bands": 0}, {"high_hz": 9000}, {"low_hz": 900, "high_hz": 800}])
def test_an_impossible_filterbank_is_refused(speech, grid):
    with pytest.raises(earmask.EarmaskError, match=next(iter(grid))):
        earmask.cochleagram(speech, **grid)
