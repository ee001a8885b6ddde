"""The functions of signals take NumPy's arrays, and refuse samples-first stereo."""

import numpy as np
import pytest
import torch

import earmask
from earmask import EarmaskError, metrics
from earmask.metrics.loss import LwhfLoss

# Of speech, noise and a mask.
FUNCTIONS = {
    "cochleagram": lambda s, n, m: earmask.cochleagram(s),
    "ibm": lambda s, n, m: earmask.ideal_binary_mask(s, n, relative=True),
    "irm": lambda s, n, m: earmask.ideal_ratio_mask(s, n),
    "resynthesise": lambda s, n, m: earmask.resynthesise(s, m),
    "ams": lambda s, n, m: earmask.features.ams(s),
    "rasta_plp": lambda s, n, m: earmask.features.rasta_plp(s),
    "mfcc": lambda s, n, m: earmask.features.mfcc(s),
    "lwhf": lambda s, n, m: earmask.lwhf(m, s, n),
    "loss": lambda s, n, m: LwhfLoss()(m, s, n),
    "stoi": lambda s, n, m: metrics.stoi(s + n, s),
    "si_sdr": lambda s, n, m: metrics.si_sdr(s + n, s),
    "ibm_snr": lambda s, n, m: metrics.ibm_modulated_snr(m, m > 0.5, s),
    "stft_power": lambda s, n, m: metrics.stft_power(s),
}


@pytest.fixture(scope="module")
def inputs(speech, noise):
    return speech, noise, earmask.ideal_ratio_mask(speech, noise)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_arrays_give_what_tensors_give(inputs, name):
    from_arrays = FUNCTIONS[name](*(x.numpy() for x in inputs))
    torch.testing.assert_close(from_arrays, FUNCTIONS[name](*inputs))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_samples_first_is_refused(inputs, name):
    speech, noise = (torch.stack([x, x], dim=1) for x in inputs[:2])
    with pytest.raises(EarmaskError, match="transposed"):
        FUNCTIONS[name](speech, noise, inputs[2])


@pytest.mark.parametrize("name", ["deltas", "arma", "splice"])
def test_context_steps_take_arrays_of_few_columns(inputs, name):
    step, values = getattr(earmask.features, name), inputs[2][:, :2]
    torch.testing.assert_close(step(values.numpy()), step(values))


def test_integer_samples_count_at_their_own_level(speech):
    samples = (30_000 * speech).numpy().astype(np.int16)
    torch.testing.assert_close(
        earmask.cochleagram(samples), earmask.cochleagram(samples + np.float32(0))
    )
