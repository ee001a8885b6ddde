import pytest

from earmask import EarmaskError
from earmask.inference import Estimator, checkpoint
from earmask.resources import CONF_DIR
from earmask.training.checks import seconds_of
from earmask.training.config import combinations, configure


def test_the_default_is_the_papers_system():
    config = configure([])
    shapes = [tuple(layer.weight.shape) for layer in Estimator(config).network.layers]
    assert shapes == [(1024, 885), (1024, 1024), (1024, 1024), (64, 1024)]
    assert (config["target"]["name"], config["optimizer"]["name"]) == ("ibm", "adagrad_momentum")


@pytest.mark.parametrize("name", checkpoint.shipped_names())
def test_each_shipped_model_has_its_recipe(name):
    assert (CONF_DIR / "experiment" / f"{name}.yaml").is_file()
    assert (
        Estimator(configure([f"experiment={name}"])).config
        == checkpoint.load_estimator(name)[0].config
    )


@pytest.mark.parametrize(("snr_db", "lc_db"), [(-3, -8), (-5, -10), (-8, -12), (-12, -16)])
def test_the_matched_setting_takes_the_papers_criterion(snr_db, lc_db):
    assert configure(["experiment=matched", f"snr_db={snr_db}"])["target"]["lc_db"] == lc_db


def test_a_given_budget_replaces_the_recipes():
    trainer = configure(["trainer.max_time=00:08:00:00"])["trainer"]
    assert (trainer["max_epochs"], seconds_of(trainer["max_time"])) == (None, 8 * 3600)
    assert configure(["trainer.max_time=90", "trainer.max_epochs=3"])["trainer"]["max_epochs"] == 3


def test_paths_need_no_quoting(tmp_path):
    folder = tmp_path / "Sprache (für a=b, ${c})"
    assert configure([f"data.speech={folder}"])["data"]["speech"] == str(folder)


def test_init_brings_its_model_and_a_gentler_recipe():
    estimator, record = checkpoint.load_estimator("live")
    config = configure(["init=live"])
    assert Estimator(config).config == estimator.config
    assert config["trainer"]["select_by"] == "loss"
    assert config["mixing"] == record["config"]["mixing"]
    assert config["loss"] == record["config"]["loss"]
    assert config["optimizer"]["lr"] <= record["config"]["optimizer"]["lr"] / 2
    assert configure(["init=live", "optimizer.lr=0.1"])["optimizer"]["lr"] == 0.1


def test_sweeps_take_every_combination():
    assert combinations(["seed=range(2)", "mixing.snr_db=[0,5]", "data.noise=ä,b"]) == [
        [f"seed={seed}", "mixing.snr_db=[0,5]", f"data.noise={noise}"]
        for seed in (0, 1)
        for noise in "äb"
    ]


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
        ("+data.batchsize=9", "batchsize: only"),
        ("data.unseen_talkers=no", "not one of True, False"),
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
