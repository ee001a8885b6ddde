import pytest

from earmask.models import checkpoint
from earmask.training.compose import configure
from earmask.training.job import train

SMALL = [
    "data.clip_s=1",
    "data.batch_size=2",
    "data.shuffle_steps=3",
    "data.valid_mixtures=5",
    "trainer.steps_per_epoch=4",
    "trainer.accelerator=cpu",
    "trainer.log_every_n_steps=1",
]


@pytest.fixture(scope="session")
def small():
    """Overrides that make a step take milliseconds."""
    return [*SMALL, "network.hidden_units=32"]


@pytest.fixture
def run(tmp_path, small):
    def start(name, *overrides, base=small):
        return train(configure([*base, *overrides, f"run_dir={tmp_path / name}"]))

    return start


@pytest.fixture(scope="session")
def last():
    return lambda run_dir: checkpoint.read(run_dir / "last.ckpt")
