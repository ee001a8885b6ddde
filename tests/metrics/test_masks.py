import pytest
import torch

from earmask import ideal_binary_mask
from earmask.metrics import count_units, ibm_modulated_snr, lwhf_terms
from earmask.metrics.accumulators import HitFa, Lwhf


@pytest.fixture
def masks(golden):
    return golden["masking"]["mask_estimate"], golden["masking"]["ibm"]


@pytest.mark.parametrize("name", ["hit", "fa", "accuracy", "ibmr"])
def test_golden_rates(golden, masks, name):
    assert float(getattr(count_units(*masks), name)) == pytest.approx(
        float(golden["masking"][name])
    )


def test_golden_ibm_modulated_snr(golden, masks, speech, noise):
    expected = float(golden["masking"]["msnr_db"])
    assert float(ibm_modulated_snr(*masks, speech + noise)) == pytest.approx(expected, abs=0.005)


def test_ibm_modulated_snr_at_its_ends(masks, noise):
    ideal = masks[1]
    assert ibm_modulated_snr(ideal, ideal, noise) == torch.inf
    assert ibm_modulated_snr(ideal * 0, ideal, noise) == 0
    assert ibm_modulated_snr(ideal, ideal * 0, noise).isnan()


def test_counts_pool_over_a_padded_batch(masks):
    # Two utterances, frames 0-99 and 100-297, the first padded with frames that must not count.
    batch = [torch.stack([mask[:198], mask[100:]]) for mask in masks]
    frames = torch.tensor([100, 198])
    whole = count_units(*masks)
    assert count_units(*batch, frames).pooled() == whole

    metric = HitFa()
    for index in range(2):
        metric.update(0.2 + 0.6 * batch[0][index], batch[1][index], frames[index])
    for name, value in metric.compute().items():
        assert float(value) == pytest.approx(float(getattr(whole, name)))


def test_lwhf_metric_averages_the_utterances_that_have_a_score(masks, speech, noise):
    estimates = torch.stack([masks[0].float(), ideal_binary_mask(speech, noise), masks[0] * 0])
    metric = Lwhf()
    metric.update(estimates[:2], speech, noise)
    metric.update(estimates[2], speech, noise)
    metric.update(estimates[2], 0 * speech, noise)
    expected = [term.mean() for term in lwhf_terms(estimates, speech, noise)]
    torch.testing.assert_close(
        metric.compute(), dict(zip(("lwhf", "r1", "r2"), expected, strict=True))
    )
