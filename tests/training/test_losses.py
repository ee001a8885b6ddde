import copy

import pytest
import torch

import earmask
from earmask.data.mixing import at_snr
from earmask.models import MaskModel, checkpoint
from earmask.training import configure
from earmask.training.batch import FrameBatch, TrainingBatch
from earmask.training.losses import LOSSES, loss_of

TERMS = [name for name, term in LOSSES.items() if term.function.__module__.startswith("earmask")]


@pytest.fixture(scope="module", params=["default", "healy2014", "live"])
def module(request):
    return checkpoint.load_model(request.param)[0].eval()


def test_training_sees_what_users_get(module, speech, noise, snr_db):
    model = earmask.inference.Enhancer(copy.deepcopy(module), "copy", {}, precision="float32")
    with torch.no_grad():
        batch = TrainingBatch(module, speech[None], noise[None])
        assert snr_db(model.enhance(speech + noise, 16_000), batch.enhanced[0]) > 80
    assert (
        snr_db(model.estimate_mask(speech + noise, 16_000), batch.logits[0].detach().sigmoid()) > 80
    )


def test_gradients_are_finite_with_either_source_alone_or_digital_silence(module, speech, noise):
    speech, noise, none = speech[:24_000], noise[:24_000], torch.zeros(24_000)
    gapped = speech * (torch.arange(24_000) > 16_000)
    batch = TrainingBatch(
        module, torch.stack([speech, none, gapped]), torch.stack([none, noise, none])
    )
    loss = loss_of(batch, dict.fromkeys(TERMS, 1)).sum()
    assert all(g.isfinite().all() for g in torch.autograd.grad(loss, list(module.parameters())))


@pytest.mark.parametrize("term", [term for term in TERMS if term != "flutter"])
def test_each_term_prefers_the_ideal_mask_at_any_level(speech, noise, monkeypatch, term):
    module = MaskModel(configure(["features=spectral", "resynthesis=short", "target=irm"]).model)
    ideal = torch.nn.functional.pad(earmask.ideal_ratio_mask(speech, noise), (0, 0, 0, 3))

    def loss(mask, gain=1):
        monkeypatch.setattr(module, "run_network", lambda *_: mask[None].logit(1e-4))
        return float(
            loss_of(TrainingBatch(module, gain * speech[None], gain * noise[None]), {term: 1})
        )

    assert loss(ideal) < loss(ideal.roll(8, 0))
    assert loss(ideal.roll(8, 0), gain=1e-3) == pytest.approx(loss(ideal.roll(8, 0)), rel=1e-3)


def test_erasing_a_voice_costs_more_with_every_decibel(speech, noise, monkeypatch):
    def loss(voice, lost_db, snr_db=30):
        output = voice[None] * 10 ** (-lost_db / 20)
        monkeypatch.setattr(TrainingBatch, "enhanced", output)
        batch = TrainingBatch(None, *at_snr(voice[None], noise[None], snr_db))
        return float(LOSSES["erased_voice"].function(batch))

    assert loss(speech, 2) == loss(speech, -6) == 0
    assert loss(speech, 63) == pytest.approx(3 * loss(speech, 23), rel=0.01)
    assert loss(speech, 23, snr_db=-20) < 0.05 * loss(speech, 23)  # a buried voice may go
    held = torch.sin(torch.arange(len(speech)) * 0.1)
    assert loss(held, 23) == pytest.approx(20, rel=0.05)


def test_shuffled_frames_add_up_to_the_whole(speech, noise):
    module = checkpoint.load_model("healy2014")[0].eval()
    whole = TrainingBatch(
        module, torch.stack([speech, speech.flip(0)]), torch.stack([noise, noise / 3])
    )
    order, weights = torch.randperm(298), {"squared_error": 1, "cross_entropy": 1}
    halves = [loss_of(FrameBatch(whole, frames), weights) for frames in order.chunk(2)]
    torch.testing.assert_close(sum(halves) / 2, loss_of(whole, weights))
    parts = [FrameBatch(whole, frames) for frames in order.chunk(2)]
    r2 = [batch.lwhf(batch.logits.sigmoid()).r2 for batch in (*parts, whole)]
    torch.testing.assert_close((r2[0] + r2[1]) / 2, r2[2])


def test_a_step_copies_only_its_own_frames_of_the_pool(speech, noise):
    module = checkpoint.load_model("healy2014")[0]
    pool = TrainingBatch(module, speech.expand(2, -1), noise.expand(2, -1))
    FrameBatch(pool, torch.arange(4))  # the first step computes the pool's features
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        FrameBatch(pool, torch.arange(4, 8))
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < pool.features.nbytes / 4
