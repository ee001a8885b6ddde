import io

import numpy as np
import pytest
from matplotlib.colors import to_hex

from earmask.evaluation import plots


def test_each_outcome_has_its_colour():
    mask, ideal = (np.tile(np.array(x)[:, None], 64) for x in ([1, 0, 1, 0], [1, 1, 0, 0]))
    image = plots.draw_mask_errors(plots.panels(1)[1][0], mask, ideal, "errors")
    drawn = [to_hex(colour) for colour in image.to_rgba(image.get_array())[0]]
    outcomes = ("hit", "miss", "false alarm", "correct rejection")
    assert drawn == [plots.OUTCOME_COLOURS[outcome] for outcome in outcomes]


@pytest.mark.parametrize(("frames", "energy"), [(0, 1), (300, 0), (100_001, 1e-9)])
def test_any_length_and_level_is_drawn_on_one_scale(frames, energy):
    noisy = np.full((frames, 64), energy)
    figure = plots.enhancement_figure(noisy, np.ones_like(noisy), noisy / 100)
    figure.savefig(io.BytesIO(), dpi=20)
    result = figure.axes[2].images[0]
    assert result.get_array().shape[1] <= plots.MAX_COLUMNS
    assert result.get_extent()[1] == max(frames, 1) / 100
    expected_db = -20 if frames and energy else -plots.RANGE_DB
    np.testing.assert_allclose(result.get_array(), expected_db, atol=0.01)
