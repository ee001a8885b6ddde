import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import earmask
from earmask.auditory import Resynthesis

METHODS = [Resynthesis(), Resynthesis(512, True, 3), Resynthesis(320, True, 3)]


def test_ibm_matches_the_reference(golden, speech, noise, snr_db):
    def in_band(signal):
        inner = signal[2000:-2000].double()
        hz = torch.fft.rfftfreq(len(inner), 1 / 16_000)
        spectrum = torch.fft.rfft(inner * torch.hann_window(len(inner)))
        return torch.view_as_real(spectrum[(hz > 120) & (hz < 6000)])

    reference = golden["masking"]
    ours = earmask.resynthesise(speech + noise, reference["ibm"])
    assert snr_db(in_band(reference["resynth_ibm"]), 2.0172 * in_band(ours)) > 80


@pytest.mark.parametrize("method", METHODS)
@given(samples=st.integers(1, 5000), gain=st.sampled_from([1.0, 0.25]))
def test_a_flat_mask_only_scales(noise, snr_db, method, samples, gain):
    clip, gain = noise[:samples], gain if samples >= 160 else 1.0
    mask = torch.full((samples // 160, 64), gain)
    assert snr_db(gain * clip, earmask.resynthesise(clip, mask, method)) > 100


@pytest.mark.parametrize("method", METHODS)
def test_a_row_gates_its_own_frame(noise, method):
    mask = torch.zeros(20, 64)
    mask[10] = 1
    output = earmask.resynthesise(noise[:3200], mask, method)
    expected = torch.zeros(3200)
    expected[1440:1760] = noise[1440:1760] * torch.hann_window(320)
    torch.testing.assert_close(output, expected, atol=1e-6, rtol=0)


def test_a_mask_of_another_shape_is_refused(speech):
    with pytest.raises(earmask.EarmaskError, match=r"need a \(298, 64\) mask"):
        earmask.resynthesise(speech, torch.ones(64, 298))


def test_sparse_bands_leave_no_dips_between_them():
    mask = torch.ones(100, 16)
    mask[:, 0] = 0
    for hz in range(900, 1500, 100):
        tone = torch.sin(torch.arange(16_000) * (2 * torch.pi * hz / 16_000))
        output = earmask.resynthesise(tone, mask, bands=16, low_hz=80, high_hz=5000)
        assert float(output.norm() / tone.norm()) == pytest.approx(1, abs=0.01)
