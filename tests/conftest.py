import signal
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import settings

import earmask
from earmask.audio import find_audio, read_mono, write_audio
from earmask.data import noises
from earmask.resources import SAMPLE_DIR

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


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Decoded corpora go to a folder of the tests' own, in subprocesses too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def lay_out_corpus():
    """Write speech/<talker>/, noise/<class>/ and pairs/{clean,noisy}/ into a folder."""
    talkers = {
        folder.name: [read_mono(path)[:48_000] for path in find_audio(folder)[:3]]
        for folder in sorted((SAMPLE_DIR / "speech").iterdir())
    }

    def lay_out(root):
        rng = np.random.default_rng(0)
        for talker, utterances in talkers.items():
            for number, utterance in enumerate(utterances):
                write_audio(root / f"speech/{talker}/{number}.wav", utterance, 16_000)
            noisy = utterance + 0.03 * noises.coloured_noise(len(utterance), rng)
            write_audio(root / f"pairs/clean/{talker}.wav", utterance, 16_000)
            write_audio(root / f"pairs/noisy/{talker}.wav", noisy, 16_000)
        for name, generate in ("fan", noises.coloured_noise), ("engine", noises.engine_noise):
            for number in range(2):
                write_audio(
                    root / f"noise/{name}/{number}.wav", 0.05 * generate(64_000, rng), 16_000
                )
        return root

    return lay_out


@pytest.fixture
def ctrl_c_works():
    """Even where the tests run as a background job, which ignores it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def corpus(tmp_path, lay_out_corpus):
    return lay_out_corpus(tmp_path / "corpus")


@pytest.fixture(scope="session")
def load():
    return cache(lambda name, precision="auto": earmask.load(name, precision=precision))


@pytest.fixture(params=["default", "healy2014", "live"], scope="session")
def name(request):
    return request.param


@pytest.fixture(scope="session")
def noisy(speech, noise):
    """At 0 dB SNR."""
    return (speech + 0.562 * noise).numpy()
