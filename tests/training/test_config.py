from dataclasses import replace

import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra

from earmask import EarmaskError
from earmask.models import MaskModel, checkpoint
from earmask.training import configure
from earmask.training.overrides import combinations
from earmask.training.resuming import as_yaml


def test_the_default_is_the_papers_system():
    config = configure([])
    shapes = [tuple(layer.weight.shape) for layer in MaskModel(config.model).network.layers]
    assert shapes == [(1024, 885), (1024, 1024), (1024, 1024), (64, 1024)]
    assert (config.target.name, config.optimizer["name"]) == ("ibm", "adagrad_momentum")


@pytest.mark.parametrize("name", checkpoint.shipped_names())
def test_each_shipped_model_has_its_recipe(name):
    assert configure([f"experiment={name}"]).model == checkpoint.load_model(name)[0].config


@pytest.mark.parametrize(("snr_db", "lc_db"), [(-3, -8), (-5, -10), (-8, -12), (-12, -16)])
def test_the_matched_setting_takes_the_papers_criterion(snr_db, lc_db):
    assert configure(["experiment=matched", f"snr_db={snr_db}"]).target.lc_db == lc_db


def test_a_given_budget_replaces_the_recipes():
    trainer = configure(["trainer.max_time=00:08:00:00"]).trainer
    assert (trainer.max_epochs, trainer.max_s) == (None, 8 * 3600)
    assert configure(["trainer.max_time=90", "trainer.max_epochs=3"]).trainer.max_epochs == 3


def test_paths_need_no_quoting(tmp_path):
    folder = tmp_path / "Sprache (für a=b, ${c})"
    assert configure([f"data.speech={folder}"]).data.speech == str(folder)


def test_init_brings_its_model_and_a_gentler_recipe():
    model, record = checkpoint.load_model("live")
    config = configure(["init=live"])
    assert config.model == model.config
    assert config.trainer.select_by == "loss"
    assert config.mixing.snr_db == record["config"]["mixing"]["snr_db"]
    assert config.loss.items() >= record["config"]["loss"].items()
    assert config.optimizer["lr"] <= record["config"]["optimizer"]["lr"] / 2
    assert configure(["init=live", "optimizer.lr=0.1"]).optimizer["lr"] == 0.1


def test_sweeps_take_every_combination():
    assert combinations(["seed=range(2)", "mixing.snr_db=[0,5]", "data.noise=ä,b"]) == [
        [f"seed={seed}", "mixing.snr_db=[0,5]", f"data.noise={noise}"]
        for seed in (0, 1)
        for noise in "äb"
    ]
    assert combinations(["features.sets=[ams],[ams,mfcc]"])[1] == ["features.sets=[ams,mfcc]"]


@pytest.mark.parametrize(
    "text",
    [
        "# @package _global_\ndefaults: [live, _self_]\nnetwork: {width: 32}\n",
        "defaults: [live]\nsize: 32\nnetwork:\n  width: ${size}\n",
        "defaults:\n- default\n- override /resynthesis: low_delay\n"
        "features: {forecast_samples: 80}\n"
        "network: {width: 32, step_frames: 1, lookahead_steps: [0, 0, 0, 0]}\n",
    ],
)
def test_a_recipe_file_builds_on_others(tmp_path, text):
    (tmp_path / "my recipe.yaml").write_text(text)
    config, live = configure([f"experiment={tmp_path}/my recipe.yaml"]), configure(["init=live"])
    assert config.network == live.network | {"width": 32}
    assert replace(config.model, network={}, target=None) == replace(
        live.model, network={}, target=None
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("optimiser: {lr: 1}", "did you mean optimizer"),
        ("data: {batchsize: 1}", "did you mean data.batch_size"),
        ("network: {width: 3}", "network.width is not a setting of dnn"),
        ("defaults: [{override /network: unheard_of}]", "--plugin"),
        ("data: [", "cannot be read as a recipe"),
        ("seed: ${nothing}", "nothing"),
    ],
)
def test_a_recipes_mistakes_are_named_in_one_line(tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(EarmaskError, match=cause) as error:
        configure([f"experiment={tmp_path}/recipe.yaml"])
    assert "\n" not in str(error.value)


def test_choosing_a_network_drops_the_recipes_options_for_its_own():
    assert configure(["experiment=live", "network=dnn"]).network["hidden_units"] == 1024


def test_the_callers_hydra_application_is_left_alone(tmp_path):
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        theirs = GlobalHydra.instance().hydra
        assert configure(["seed=3"]).seed == 3
        assert GlobalHydra.instance().hydra is theirs


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("trainer.max_step=3", "trainer.max_step is not a setting; did you mean trainer.max_steps"),
        ("max_steps=3", "did you mean trainer.max_steps"),
        ("speech=talk", "did you mean data.speech"),
        ("zzz=1", "--show"),
        ("loss=lwfh", "lwfh.*there are: cross_entropy.* lwhf"),
        ("data.batch_size=many", "data.batch_size is 'many'"),
        ("trainer.max_time=soon", "trainer.max_time"),
        ("trainer.max_epochs=null", "never end"),
        ("trainer.select_by=pesq", "hit_fa"),
        ("loss.squared_error=0", "the loss needs weights"),
        ("seed=0,1", "--multirun"),
        ("data.speech=", "data.speech is empty"),
        ("+data.batchsize=9", "did you mean data.batch_size"),
        ("data.unseen_talkers=no", "not true or false"),
        ("network.hiden_units=9", "did you mean hidden_units"),
        ("network=gru9", "--plugin"),
        ("loss.lwfh=1", "lwhf"),
        ("filterbank.bands=1", "bands is 1"),
        ("seed=(", "cannot be read"),
        ("optimizer.momentum=high", "optimizer.momentum"),
        ("+trainer.accumulate_grad_batches=2", "raise data.batch_size"),
        ("nonsense", "KEY=VALUE"),
        ("resume=nowhere", "no such folder"),
    ],
)
def test_mistakes_are_named_in_one_line(override, cause):
    with pytest.raises(EarmaskError, match=cause) as error:
        configure([override])
    assert "\n" not in str(error.value)


def test_a_resumed_job_takes_its_logger_from_the_recipe_but_never_from_the_folder(tmp_path):
    (tmp_path / "mine.yaml").write_text("trainer: {logger: {_target_: mine.Logger}}")
    command = [f"experiment={tmp_path}/mine.yaml", f"run_dir={tmp_path}", f"resume={tmp_path}"]
    (tmp_path / "config.yaml").write_text(as_yaml(configure(command)).replace("mine.L", "other.L"))
    assert configure(command).trainer.arguments == {"logger": {"_target_": "mine.Logger"}}
    assert configure(command[1:]).trainer.arguments == {}
