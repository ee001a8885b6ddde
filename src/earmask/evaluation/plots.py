"""Pictures of cochleagrams and masks. Each is a Matplotlib figure that needs no display."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from numpy.typing import ArrayLike, NDArray

from earmask._core.grid import FRAME_RATE
from earmask.auditory import PAPER_FILTERBANK, Filterbank

RANGE_DB = 60
MAX_COLUMNS = 2000
CLOCK_TICKS_FROM_S = 120  # longer recordings are marked in hours, minutes and seconds
TICKS_HZ = (100, 500, 1000, 2000, 4000, 8000)
# Indexed by ideal + 2·estimate. The colours stay apart under colour blindness.
OUTCOME_COLOURS = {
    "correct rejection": "#f2f2f2",
    "miss": "#d55e00",
    "false alarm": "#56b4e9",
    "hit": "#30343b",
}


def enhancement_figure(
    noisy: ArrayLike,
    mask: ArrayLike,
    enhanced: ArrayLike,
    *,
    frame_rate: float = FRAME_RATE,
    filterbank: Filterbank = PAPER_FILTERBANK,
) -> Figure:
    """The noisy cochleagram, the mask and the result, from (frames, bands) energies and gains.

    Any length is drawn in bounded time. Write the picture with `.savefig(path)`.
    """
    figure, (top, middle, bottom) = panels(3)
    peak = float(_narrow(noisy).max())
    level = draw_cochleagram(top, noisy, "Noisy", peak, frame_rate, filterbank)
    gain = draw_mask(middle, mask, "Mask", frame_rate, filterbank)
    draw_cochleagram(bottom, enhanced, "Enhanced", peak, frame_rate, filterbank)
    for image, axes, label in ((level, top, "dB"), (gain, middle, "gain"), (level, bottom, "dB")):
        figure.colorbar(image, cax=figure.add_axes(_beside(axes)), label=label)
    return figure


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels above one time axis."""
    height = 0.4 + 1.9 * count
    # Fixed margins, as finding them takes longer than all the rest.
    margins = {"left": 0.07, "right": 0.9, "bottom": 0.5 / height, "top": 1 - 0.35 / height}
    figure = Figure(figsize=(9, height))
    grid = figure.subplots(
        count, sharex=True, squeeze=False, gridspec_kw=margins | {"hspace": 0.27}
    )
    axes = list(grid[:, 0])
    axes[-1].set_xlabel("Time (s)")
    return figure, axes


def draw_cochleagram(
    axes: Axes,
    energy: ArrayLike,
    title: str,
    peak: float,
    frame_rate: float = FRAME_RATE,
    filterbank: Filterbank = PAPER_FILTERBANK,
) -> AxesImage:
    """Frame energies (frames, bands), in dB below the energy `peak`."""
    level_db = 10 * np.log10(np.maximum(_narrow(energy) / (peak or 1), 10 ** (-RANGE_DB / 10)))
    seconds = len(np.asarray(energy)) / frame_rate
    return _draw(axes, level_db, seconds, title, "magma", (-RANGE_DB, 0), filterbank)


def draw_mask(
    axes: Axes,
    mask: ArrayLike,
    title: str,
    frame_rate: float = FRAME_RATE,
    filterbank: Filterbank = PAPER_FILTERBANK,
) -> AxesImage:
    """Gains (frames, bands) from 0 to 1."""
    return _draw(
        axes, _narrow(mask), len(np.asarray(mask)) / frame_rate, title, "gray", (0, 1), filterbank
    )


def draw_mask_errors(
    axes: Axes,
    mask: ArrayLike,
    ideal: ArrayLike,
    title: str,
    filterbank: Filterbank = PAPER_FILTERBANK,
) -> AxesImage:
    """The hits, misses and false alarms of `mask` against `ideal`, (frames, bands), in colour."""
    outcomes = (_narrow(ideal) > 0.5) + 2 * (_narrow(mask) > 0.5)
    colours = ListedColormap(list(OUTCOME_COLOURS.values()))
    image = _draw(
        axes, outcomes, len(np.asarray(mask)) / FRAME_RATE, title, colours, (-0.5, 3.5), filterbank
    )
    keys = [
        Patch(color=OUTCOME_COLOURS[name], label=name) for name in ("hit", "miss", "false alarm")
    ]
    axes.legend(
        handles=keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0
    )
    return image


def _beside(axes: Axes) -> tuple[float, float, float, float]:
    box = axes.get_position()
    return box.x1 + 0.012, box.y0, 0.016, box.height


def _narrow(units: ArrayLike) -> NDArray[np.floating]:
    """Average neighbouring frames down to what a picture can show."""
    units = np.asarray(units, dtype=np.float32)
    if len(units) == 0:
        return np.zeros((1, units.shape[1]))
    starts = np.arange(0, len(units), math.ceil(len(units) / MAX_COLUMNS))
    return np.add.reduceat(units, starts) / np.diff(starts, append=len(units))[:, None]


def _draw(
    axes: Axes,
    units: NDArray,
    seconds: float,
    title: str,
    colours: str | ListedColormap,
    limits: tuple[float, float],
    filterbank: Filterbank,
) -> AxesImage:
    extent = (0, max(seconds, 1 / FRAME_RATE), -0.5, filterbank.bands - 0.5)
    image = axes.imshow(
        units.T, colours, origin="lower", aspect="auto", extent=extent, interpolation="nearest"
    )
    image.set_clim(*limits)
    if seconds > CLOCK_TICKS_FROM_S:
        from librosa.display import TimeFormatter

        axes.xaxis.set_major_formatter(TimeFormatter())
        axes.set_xlabel(axes.get_xlabel().removesuffix(" (s)"))
    ticks_hz = [hz for hz in TICKS_HZ if filterbank.low_hz <= hz <= filterbank.high_hz]
    bands = np.interp(ticks_hz, filterbank.centre_frequencies_hz(), np.arange(filterbank.bands))
    axes.set_yticks(bands, [f"{hz / 1000:g}" for hz in ticks_hz])
    axes.set_ylabel("kHz")
    axes.set_title(title, loc="left", y=1, parse_math=False)
    return image
