import pytest

from earmask.data.assembly import assemble
from earmask.training.compose import configure


@pytest.fixture
def material(corpus):
    """The corpus, assembled under some overrides."""

    def make(*overrides):
        folders = [f"data.speech={corpus}/speech", f"data.noise={corpus}/noise", "data.clip_s=1"]
        config = configure([*folders, *overrides])
        return assemble(config.data, config.mixing)

    return make
