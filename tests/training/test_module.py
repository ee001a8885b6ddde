"""The public classes, under a trainer that earmask did not make."""

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import earmask
from earmask import EarmaskError
from earmask.metrics import si_sdr
from earmask.training import MaskEstimator, MixtureDataModule, configure

SMALL = {"clip_s": 1, "batch_size": 2, "valid_mixtures": 3, "steps_per_epoch": 4}


@pytest.fixture
def trainer(tmp_path):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    return lambda **options: lightning.Trainer(default_root_dir=tmp_path, **quiet, **options)


def test_with_no_arguments_it_is_the_papers_system(trainer, corpus, tmp_path, speech, snr_db):
    module, fitted = MaskEstimator(), trainer(max_steps=2)
    assert module.model.config == configure().model
    fitted.fit(module, MixtureDataModule(speech=corpus / "speech", noise=corpus / "noise"))
    fitted.save_checkpoint(tmp_path / "mine.ckpt")
    assert module.model.features.standardise.is_fitted
    loaded = earmask.load(tmp_path / "mine.ckpt", precision="float32")
    assert snr_db(module.eval()(speech[None])[0].detach(), loaded.enhance(speech, 16_000)) > 80
    assert configure([f"init={tmp_path}/mine.ckpt"]).model == module.model.config


def test_epochs_validation_schedules_and_resuming_are_lightnings(trainer):
    def fit(steps, **options):
        module = MaskEstimator(network={"hidden_units": 16}, optimizer={"cool_down": 0.5})
        fitted = trainer(max_steps=steps, callbacks=[ModelCheckpoint(monitor="valid/stoi")])
        fitted.fit(module, MixtureDataModule(**SMALL, shuffle_steps=3), **options)
        return fitted

    first = fit(8)
    assert first.current_epoch == 2
    assert first.optimizers[0].param_groups[0]["lr"] == pytest.approx(0.0015 / 4)
    best = first.checkpoint_callback.best_model_path
    assert 0 < earmask.load(best).record["valid"]["stoi"] < 1
    assert configure([f"init={best}"]).optimizer["cool_down"] == 0.5
    assert fit(12, ckpt_path=best).global_step == 12


def test_any_loader_of_speech_and_noise_will_do(trainer, speech, noise):
    pairs = list(zip(speech[:32_000].view(4, -1), noise[:32_000].view(4, -1), strict=True))
    loader, module = (
        torch.utils.data.DataLoader(pairs, 2),
        MaskEstimator(network={"hidden_units": 8}),
    )
    trainer(max_epochs=1).fit(module, loader, loader)
    assert module.model.features.standardise.is_fitted
    assert 0 <= module.scores["hit"] <= 1


def test_a_checkpoints_instantiator_is_never_imported(trainer, tmp_path):
    contents = torch.load(earmask.models.checkpoint.locate("live"), weights_only=True)
    contents["hyper_parameters"] = {"_instantiator": "no_such_module.trap"}
    torch.save(contents, tmp_path / "trap.ckpt")
    module = MaskEstimator.load_from_checkpoint(tmp_path / "trap.ckpt")
    assert module.model.config == earmask.load("live").module.config


def test_a_filter_that_learns_needs_a_loss_on_the_sound():
    with pytest.raises(EarmaskError, match="loss=signal"):
        MaskEstimator(resynthesis="phase_aware")


def test_a_new_filter_starts_as_the_plain_gains(speech, noise, snr_db):
    stored = earmask.resources.CONF_DIR.parent / "tests/models/format1/band.ckpt"
    plain, refined = (
        MaskEstimator.load_from_checkpoint(stored, resynthesis=choice, loss="signal").eval()
        for choice in ("short", "phase_aware")
    )
    with torch.no_grad():
        assert snr_db(plain((speech + noise)[None]), refined((speech + noise)[None])) > 80


def test_the_band_network_learns(trainer, corpus, speech, noise):
    """It must beat every constant gain, on a talker and a noise that it has not heard."""
    torch.manual_seed(0)
    settings = ["network.width=32", "network.lookahead_steps=[1]", "resynthesis.channels=8"]
    module = MaskEstimator.from_config(
        configure(["experiment=default", *settings, "optimizer.lr=0.01"])
    )
    data = MixtureDataModule(corpus / "speech", clip_s=1, batch_size=4, mixing={"snr_db": 0})
    trainer(max_steps=120, limit_val_batches=0, logger=False).fit(module, data)
    noisy = speech + 0.562 * noise
    with torch.no_grad():
        assert si_sdr(module.eval()(noisy[None])[0], speech) > si_sdr(noisy, speech) + 2
