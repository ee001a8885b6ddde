from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import settings

GOLDEN_DIR = Path(__file__).parent / "golden"

settings.register_profile("quick", max_examples=15, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


def read_golden(name):
    return torch.from_numpy(soundfile.read(GOLDEN_DIR / name, dtype="float32")[0])


@pytest.fixture(scope="session")
def speech():
    """Three seconds of read speech at 16 kHz."""
    return read_golden("speech.wav")


@pytest.fixture(scope="session")
def noise():
    """Speech-shaped noise, 5 dB above `speech`."""
    return read_golden("noise.wav")


@pytest.fixture(scope="session")
def golden():
    """The reference programs' arrays, as `golden["masking"]["ibm"]`."""
    return {
        path.stem: {name: torch.from_numpy(array) for name, array in np.load(path).items()}
        for path in GOLDEN_DIR.glob("*.npz")
    }


@pytest.fixture(scope="session")
def snr_db():
    """How far the error of `actual` lies below `expected`."""

    def measure(expected, actual):
        expected, actual = (torch.as_tensor(x).double().cpu() for x in (expected, actual))
        assert expected.shape == actual.shape
        return float(10 * torch.log10(expected.square().sum() / (expected - actual).square().sum()))

    return measure
