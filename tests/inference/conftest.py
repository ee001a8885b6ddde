from functools import cache

import pytest

import earmask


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
