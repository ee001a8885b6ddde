import copy

import pytest
import torch

import earmask
from earmask.inference import checkpoint
from earmask.training.losses import TERMS, loss_of
from earmask.training.outcome import FrameOutcome, Outcome


@pytest.fixture(scope="module", params=["default", "healy2014", "live"])
def estimator(request):
    return checkpoint.load_estimator(request.param)[0].eval()


def test_training_sees_what_users_get(estimator, speech, noise, snr_db):
    model = earmask.inference.Enhancer(copy.deepcopy(estimator), "copy", {}, precision="float32")
    with torch.no_grad():
        outcome = Outcome(estimator, speech[None], noise[None])
        assert snr_db(model.enhance(speech + noise, 16_000), outcome.enhanced[0]) > 80
    assert (
        snr_db(model.estimate_mask(speech + noise, 16_000), outcome.logits[0].detach().sigmoid())
        > 80
    )


def test_gradients_are_finite_with_either_source_alone_or_digital_silence(estimator, speech, noise):
    speech, noise, none = speech[:24_000], noise[:24_000], torch.zeros(24_000)
    gapped = speech * (torch.arange(24_000) > 16_000)
    outcome = Outcome(
        estimator, torch.stack([speech, none, gapped]), torch.stack([none, noise, none])
    )
    loss = loss_of(outcome, dict.fromkeys(TERMS, 1)).sum()
    assert all(g.isfinite().all() for g in torch.autograd.grad(loss, list(estimator.parameters())))


@pytest.mark.parametrize("term", TERMS)
def test_each_term_prefers_the_ideal_mask_at_any_level(speech, noise, monkeypatch, term):
    estimator = checkpoint.load_estimator("live")[0]
    ideal = torch.nn.functional.pad(earmask.ideal_ratio_mask(speech, noise), (0, 0, 0, 2))

    def loss(mask, gain=1):
        monkeypatch.setattr(estimator, "logits", lambda *_: mask[None].logit(1e-4))
        return float(
            loss_of(Outcome(estimator, gain * speech[None], gain * noise[None]), {term: 1})
        )

    assert loss(ideal) < loss(ideal.roll(8, 0))
    assert loss(ideal.roll(8, 0), gain=1e-3) == pytest.approx(loss(ideal.roll(8, 0)), rel=1e-3)


def test_shuffled_frames_add_up_to_the_whole(speech, noise):
    estimator = checkpoint.load_estimator("healy2014")[0].eval()
    whole = Outcome(
        estimator, torch.stack([speech, speech.flip(0)]), torch.stack([noise, noise / 3])
    )
    order, weights = torch.randperm(298), {"squared_error": 1, "cross_entropy": 1}
    halves = [loss_of(FrameOutcome(whole, frames), weights) for frames in order.chunk(2)]
    torch.testing.assert_close(sum(halves) / 2, loss_of(whole, weights))
    parts = [FrameOutcome(whole, frames) for frames in order.chunk(2)]
    r2 = [outcome.lwhf(outcome.logits.sigmoid()).r2 for outcome in (*parts, whole)]
    torch.testing.assert_close((r2[0] + r2[1]) / 2, r2[2])
