import numpy as np
import pytest

from earmask.study.presentation import Stimulus, write_stimuli
from earmask.study.responses import Cell


@pytest.fixture
def make_stimuli(tmp_path):
    """Write short tones as the stimuli of `items`, and return their folder."""

    def make(items, snrs_db=(-5,), conditions=("unprocessed",), noises=("babble",), **options):
        cells = [Cell("", n, snr, c) for n in noises for snr in snrs_db for c in conditions]
        design = [(item, cell) for item in items for cell in [Cell(condition="quiet"), *cells]]
        stimuli = [
            Stimulus(item, cell, np.sin((0.1 + 0.001 * number) * np.arange(800)), {})
            for number, (item, cell) in enumerate(design)
        ]
        write_stimuli(stimuli, tmp_path / "stimuli", {"simulated": None}, **options)
        return tmp_path / "stimuli"

    return make
