import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from lightning.pytorch import Callback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import earmask
from earmask import EarmaskError
from earmask.cli.main import main
from earmask.metrics import count_units
from earmask.models import checkpoint
from earmask.training.compose import configure
from earmask.training.job import train

COMMAND = [str(Path(sys.executable).with_name("earmask")), "train"]
BAND = ["experiment=default", "network.width=32", "network.lookahead_steps=[1]"]
# Dies without warning halfway through writing its second resumable checkpoint.
KILLED_WHILE_SAVING = """
import os, signal, sys, torch
from earmask.cli.main import main
save = torch.save
def dying_save(contents, file):
    if contents.get("global_step") == 8:
        file.write(b"PK half a checkpoint"); file.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    save(contents, file)
torch.save = dying_save
main(["train", *sys.argv[1:]])
"""


def assert_same_weights(first, second):
    torch.testing.assert_close(first["state_dict"], second["state_dict"], atol=0, rtol=0)


def logged(run_dir, column):
    with (run_dir / "logs/attempt_1/metrics.csv").open() as file:
        return [float(row[column]) for row in csv.DictReader(file) if row[column]]


def test_a_job_learns_and_leaves_a_record(run, corpus, speech, noise):
    overrides = ["trainer.max_steps=160", "trainer.steps_per_epoch=80", "data.batch_size=4"]
    run_dir = run("a", *overrides, f"data.speech={corpus}/speech", "loss=lwhf")
    model = earmask.load(run_dir)
    mask = model.estimate_mask(speech + noise, 16_000, mask="binary")
    assert count_units(mask, earmask.ideal_binary_mask(speech, noise)).hit_fa > 0.1  # chance is 0
    assert model.record["valid"]["hit_fa"] == pytest.approx(max(logged(run_dir, "valid/hit_fa")))
    assert all(
        len(logged(run_dir, f"valid/{name}")) == 2 for name in ("hit", "fa", "lwhf", "r1", "r2")
    )
    assert EventAccumulator(str(run_dir / "logs/attempt_1")).Reload().Tags()["images"]
    assert str(corpus) in (run_dir / "config.yaml").read_text()
    assert "step 160" in (run_dir / "train.log").read_text()
    assert str(corpus.parent).encode() not in (run_dir / "best.ckpt").read_bytes()


def test_a_killed_job_resumes_to_the_same_weights(run, small, last, tmp_path):
    settings = ["trainer.max_steps=26", "mixing=varied"]  # past the change of momentum
    arguments = [*small, *settings, f"run_dir={tmp_path}/killed"]
    job = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_SAVING, *arguments], capture_output=True
    )
    assert job.returncode == -signal.SIGKILL, job.stderr
    assert last(tmp_path / "killed")["global_step"] == 4
    resumed = train(configure([f"resume={tmp_path}/killed"]))
    unbroken = run("unbroken", *settings)
    assert_same_weights(last(resumed), last(unbroken))
    assert_same_weights(*(checkpoint.read(folder / "best.ckpt") for folder in (resumed, unbroken)))
    assert not list(resumed.glob(".earmask-*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_job_saves_its_last_step(ctrl_c_works, run, small, last, tmp_path, number):
    class Interrupt(Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 5:
                signal.raise_signal(number)

    handler, settings = signal.getsignal(number), ["trainer.max_steps=11"]
    with pytest.raises(KeyboardInterrupt, match="resume="):
        train(configure([*small, *settings, f"run_dir={tmp_path}/cut"]), [Interrupt()])
    assert signal.getsignal(number) == handler
    assert last(tmp_path / "cut")["global_step"] == 6
    resumed = train(configure([f"resume={tmp_path}/cut"]))
    assert "from step 6" in (resumed / "train.log").read_text()
    assert_same_weights(last(resumed), last(run("unbroken", *settings)))


def test_a_scheduler_may_signal_every_process_of_a_sweep(small, last, tmp_path):
    settings = ["data.workers=1", "trainer.max_time=600", "seed=0,1", f"run_dir={tmp_path}"]
    with subprocess.Popen([*COMMAND, "-m", *small, *settings], start_new_session=True) as sweep:
        while not (tmp_path / "0/last.ckpt").exists():
            assert sweep.poll() is None
            time.sleep(0.05)
        os.killpg(sweep.pid, signal.SIGTERM)
        assert sweep.wait(120) == 130
    assert (
        f"saved step {last(tmp_path / '0')['global_step']}"
        in (tmp_path / "0/train.log").read_text()
    )
    assert not (tmp_path / "1").exists()


def test_the_band_network_resumes_exactly_too(run, small, last, tmp_path):
    class Interrupt(Callback):
        def on_train_batch_end(self, trainer, *_):
            if trainer.global_step == 6:
                raise RuntimeError("power cut")

    settings = [*small[:-1], *BAND, "trainer.max_steps=9"]
    config = [*settings, f"run_dir={tmp_path}/cut", f"resume={tmp_path}/cut"]
    with pytest.raises(RuntimeError, match="power cut"):
        train(configure(config), [Interrupt()])
    assert_same_weights(last(train(configure(config))), last(run("unbroken", base=settings)))


def test_a_job_extends_from_the_middle_of_an_epoch(run, last):
    run_dir = run("short", "trainer.max_steps=6")
    assert last(train(configure([f"resume={run_dir}"])))["global_step"] == 6
    assert "nothing to do" in (run_dir / "train.log").read_text()
    train(configure([f"resume={run_dir}/last.ckpt", "trainer.max_epochs=3"]))
    assert_same_weights(last(run_dir), last(run("long", "trainer.max_steps=12")))
    with pytest.raises(EarmaskError, match="cannot change its network"):
        configure([f"resume={run_dir}", "network.dropout=0.5"])


def test_resuming_never_spoils_the_best_checkpoint(run, corpus):
    run_dir = run(
        "a", "trainer.max_steps=8", "trainer.select_by=loss", f"data.speech={corpus}/speech"
    )
    with pytest.raises(EarmaskError, match="valid_speech has changed"):
        train(configure([f"resume={run_dir}", f"data.speech={corpus}/speech/june"]))
    (run_dir / "last.ckpt").unlink()
    checkpoint.save(run_dir / "best.ckpt", checkpoint.load_model(run_dir)[0], {"steps": 8})
    with pytest.raises(EarmaskError, match="use init="):
        train(configure([f"resume={run_dir}"]))
    assert earmask.load(run_dir).record["steps"] == 8


def test_workers_change_nothing_and_seeds_do(run, last):
    plain, loaded, reseeded = (
        last(run(name, "trainer.max_steps=3", name))
        for name in ("seed=0", "data.workers=2", "seed=1")
    )
    assert_same_weights(plain, loaded)
    with pytest.raises(AssertionError):
        assert_same_weights(plain, reseeded)


def test_a_new_job_never_overwrites_a_run(run):
    run_dir = run("a", "trainer.max_steps=1")
    before = (run_dir / "last.ckpt").read_bytes()
    with pytest.raises(EarmaskError, match="not empty"):
        run("a", "trainer.max_steps=2")
    assert (run_dir / "last.ckpt").read_bytes() == before


def test_a_job_that_failed_before_any_checkpoint_leaves_its_folder_free(run, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("earmask.training.module.loss_of", None)
        with pytest.raises(TypeError):
            run("a", "trainer.max_steps=1")
    assert (run("a", "trainer.max_steps=1") / "last.ckpt").is_file()


def test_time_and_patience_end_a_job(run, last, tmp_path):
    assert (
        0.3 <= last(run("timed", "trainer.max_time=0.3"))["callbacks"]["Budget"]["elapsed_s"] < 60
    )
    assert last(run("stuck", "optimizer.lr=0", "trainer.patience_epochs=2"))["global_step"] == 12
    assert last(train(configure([f"resume={tmp_path}/stuck"])))["global_step"] == 12


def test_lower_is_better_for_misses(run):
    run_dir = run("a", "trainer.max_epochs=4", "trainer.select_by=r1")
    assert earmask.load(run_dir).record["valid"]["r1"] == pytest.approx(
        min(logged(run_dir, "valid/r1"))
    )


@pytest.mark.parametrize("name", checkpoint.shipped_names())
def test_fine_tuning_starts_from_the_checkpoint(run, small, name):
    run_dir = run("a", f"init={name}", "optimizer.lr=0", "trainer.max_steps=1", base=small[:-1])
    tuned, shipped = (checkpoint.load_model(model)[0].state_dict() for model in (run_dir, name))
    torch.testing.assert_close(tuned, shipped, atol=0, rtol=0)


def test_fine_tuning_never_ends_on_a_worse_model(run, small):
    run_dir = run("a", "init=live", "optimizer.lr=1", "trainer.max_steps=4", base=small[:-1])
    assert earmask.load(run_dir).record["steps"] == 0
    assert "no step beat live" in (run_dir / "train.log").read_text()


@pytest.mark.parametrize(("recipe", "factor"), [([], 1), (["experiment=live"], 0.2)])
def test_the_rate_is_lowered_once_for_fine_tuning(run, small, recipe, factor):
    first = run("a", "init=live", *recipe, "trainer.max_steps=1", base=small[:-1])
    earlier = earmask.load(first).record["config"]["optimizer"]["lr"]
    assert configure([f"init={first}"]).optimizer["lr"] == pytest.approx(factor * earlier)


def test_two_processes_equal_one_with_twice_the_batch(run, small, last, tmp_path):
    """Equal weights show that the ranks saw different mixtures: the two halves of one batch."""
    settings = [
        "trainer.max_steps=4",
        "network.dropout=0",
        "trainer.precision=32",
        "optimizer=muon",
        "network.hidden_units=16",
        "data.shuffle_steps=1",
    ]
    command = [*COMMAND, *small, *settings, "trainer.devices=2", "trainer.max_time=600"]
    job = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert job.returncode == 0, job.stderr
    (run_dir,) = (tmp_path / "runs").iterdir()
    two, one = last(run_dir), last(run("one", *settings, "data.batch_size=4"))
    assert two["earmask"]["record"]["device"].startswith("2 × CPU")
    assert two["earmask"]["record"]["valid"] == pytest.approx(
        one["earmask"]["record"]["valid"], abs=1e-3
    )
    torch.testing.assert_close(two["state_dict"], one["state_dict"], atol=5e-4, rtol=0)


def test_a_sweep_runs_each_job_in_its_own_folder(small, last, tmp_path, capsys):
    sweep = ["-m", *small, "trainer.max_steps=1", "loss=cross_entropy,lwhf", f"run_dir={tmp_path}"]
    assert main(["train", *sweep]) == 0
    losses = [last(tmp_path / job)["earmask"]["record"]["config"]["loss"] for job in "01"]
    assert [bool(loss["lwhf"]) for loss in losses] == [False, True]
    table = [line.split()[:3] for line in capsys.readouterr().out.splitlines()[-2:]]
    assert table == [["0", "loss=cross_entropy", "1"], ["1", "loss=lwhf", "1"]]


@pytest.mark.parametrize("network", ["dnn", "band"])
def test_a_stored_run_folder_opens_and_resumes(network, last, tmp_path):
    """These folders stand for users' jobs from 0.1.0, on another machine. Never write them anew."""
    run_dir = shutil.copytree(Path(__file__).parent / "stored" / network, tmp_path / "moved")
    assert earmask.load(run_dir).record["steps"] == 4
    before = last(run_dir)
    train(
        configure([f"resume={run_dir}", "trainer.max_steps=7", f"data.cache_dir={tmp_path}/cache"])
    )
    after = last(run_dir)
    assert after["global_step"] == 7
    with pytest.raises(AssertionError):
        assert_same_weights(before, after)
    torch.testing.assert_close(before["state_dict"], after["state_dict"], atol=0.05, rtol=0)
    old, new = (contents["optimizer_states"][0]["state"][0] for contents in (before, after))
    assert new["step"] == 7 if network == "band" else (new["squares"] >= old["squares"]).all()
