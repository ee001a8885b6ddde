"""Jobs under Slurm, with its variables mocked, and what else can go wrong in a long job."""

import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch import Callback

from earmask import EarmaskError
from earmask._core.devices import usable_cores
from earmask.training import MaskEstimator, MixtureDataModule, configure, datamodule
from earmask.training.job import train
from earmask.training.trainer import build_trainer


@pytest.fixture
def slurm(monkeypatch, tmp_path):
    def set_variables(**variables):
        usual = {
            "JOB_ID": 77,
            "JOB_NAME": "job",
            "NTASKS": 1,
            "PROCID": 0,
            "LOCALID": 0,
            "NODEID": 0,
        }
        for name, value in (usual | variables).items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))

    monkeypatch.chdir(tmp_path)
    return set_variables


def test_another_jobs_hpc_checkpoint_is_ignored(slurm, run, last):
    shutil.copy(run("other", "trainer.max_steps=4") / "last.ckpt", "hpc_ckpt_1.ckpt")
    slurm()
    assert last(run("new", "trainer.max_steps=2"))["global_step"] == 2


def test_the_requeue_signal_saves_and_the_same_command_goes_on(
    slurm, small, last, monkeypatch, tmp_path
):
    class Warn(Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 1:
                signal.raise_signal(signal.SIGUSR1)

    commands, settings = [], [*small, "trainer.max_steps=5"]
    monkeypatch.setattr(subprocess, "run", lambda command, **_: commands.append(command))
    slurm()
    with pytest.raises(KeyboardInterrupt):
        train(configure(settings), [Warn()])
    assert commands[-1] == ["scontrol", "requeue", "77"]
    slurm(RESTART_COUNT=1)
    run_dir = train(configure(settings))
    assert "from step 2" in (run_dir / "train.log").read_text()
    assert last(run_dir)["global_step"] == 5
    assert not list(tmp_path.rglob("hpc_*"))


def test_each_command_of_a_requeued_script_has_its_own_folder(slurm):
    commands = [["mixing.snr_db=-5"], ["mixing.snr_db=-2"]]
    slurm()
    folders = [configure(command).run_dir for command in commands]
    slurm(RESTART_COUNT=1)
    assert [configure(command).run_dir for command in commands] == folders
    assert folders[0] != folders[1]


@pytest.mark.parametrize(("tasks", "devices", "is_external"), [(1, 2, False), (4, 4, True)])
def test_every_device_gets_a_process(slurm, tasks, devices, is_external):
    slurm(NTASKS=tasks)
    trainer = build_trainer(
        configure([f"trainer.devices={devices}", "trainer.accelerator=cpu"]), []
    )
    assert trainer.world_size == devices
    assert trainer.strategy.cluster_environment.creates_processes_externally == is_external


def test_tasks_without_devices_are_one_line(slurm):
    slurm(NTASKS=4)
    with pytest.raises(EarmaskError, match=r"4 task.*trainer\.devices=1"):
        build_trainer(configure(), [])


def test_only_the_granted_cores_count(slurm):
    slurm(CPUS_PER_TASK=1)
    assert usable_cores() == 1


def test_a_resumed_job_keeps_its_scores_comparable(run, corpus):
    run_dir = run("a", "trainer.max_steps=1", f"data.noise={corpus}/noise")
    for change in (
        "data.valid_snr_db=[30]",
        "loss.lwhf=1",
        "trainer.select_by=stoi",
        "mixing.balance=1",
    ):
        with pytest.raises(EarmaskError, match=f"cannot change its {change[:4]}"):
            train(configure([f"resume={run_dir}", change]))
    assert configure([f"resume={run_dir}", "data.noise=null"]).data.noise is None


def test_a_job_that_diverged_without_nan_says_so(run):
    with pytest.raises(EarmaskError, match=r"diverged by step 8; lower optimizer\.lr"):
        run("a", "optimizer.lr=5", "trainer.max_steps=8")


def test_running_out_of_memory_is_one_line_of_advice(run, monkeypatch):
    def exhaust(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(MaskEstimator, "training_step", exhaust)
    with pytest.raises(EarmaskError, match=r"lower data\.batch_size"):
        run("a")


def steps_with_workers(corpus):
    data = MixtureDataModule(corpus / "speech", clip_s=1, batch_size=1, shuffle_steps=4, workers=2)
    data.trainer = SimpleNamespace(
        lightning_module=SimpleNamespace(shuffles_frames=True),
        strategy=SimpleNamespace(root_device=torch.device("cpu")),
        global_step=0, global_rank=0, world_size=1, num_devices=1, accumulate_grad_batches=1,
    )  # fmt: skip
    return data.train_dataloader()


def test_every_worker_has_pools_in_flight(corpus, monkeypatch):
    steps, asked = steps_with_workers(corpus), []
    key = steps._key
    monkeypatch.setattr(steps, "_key", lambda step: asked.append(step) or key(step))
    next(iter(steps))
    assert asked[:4] == [0, 4, 8, 12]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems start workers afresh")
def test_workers_do_not_run_the_users_script_again(tmp_path):
    (tmp_path / "fit.py").write_text(
        "import lightning\n"
        "from earmask.training import MaskEstimator, MixtureDataModule\n"
        "print('started', flush=True)\n"
        "data = MixtureDataModule(clip_s=1, batch_size=1, shuffle_steps=1, workers=1)\n"
        "trainer = lightning.Trainer(max_steps=1, accelerator='cpu', limit_val_batches=0)\n"
        "trainer.fit(MaskEstimator(features='spectral', network={'hidden_units': 8}), data)\n"
    )
    done = subprocess.run([sys.executable, "fit.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("started")) == (0, 1), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/shm")
@pytest.mark.parametrize("free_bytes", [1e6, 1e10])
def test_batches_avoid_shared_memory_that_is_too_small(corpus, monkeypatch, free_bytes):
    monkeypatch.setattr(datamodule.shutil, "disk_usage", lambda _: SimpleNamespace(free=free_bytes))
    draws = next(iter(steps_with_workers(corpus))).draws
    assert draws.speech.by_length[0].is_shared() == (free_bytes > 1e6)
