"""Charts of scores by SNR and by noise, with their confidence intervals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from earmask.evaluation.summary import ScoreTable
from earmask.evaluation.systems import IDEAL_BINARY, IDEAL_RATIO, UNPROCESSED
from earmask.metrics.table import MEASURES

CHARTED = ("stoi", "si_sdr_db", "hit_fa", "lwhf")
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
BASELINE_STYLES = {
    UNPROCESSED: ("#30343b", "x"),
    IDEAL_BINARY: ("#9aa0a6", "s"),
    IDEAL_RATIO: ("#9aa0a6", "^"),
}


def snr_chart(tables: Mapping[float, ScoreTable], systems: Sequence[str]) -> Figure:
    """A line for each system, in a panel for each main measure."""
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(CHARTED)), CHARTED, strict=True):
        for colour, marker, values, margins in _series(list(tables.values()), systems, key):
            axes.errorbar(list(tables), values, margins, color=colour, marker=marker, ms=4, lw=1)
        axes.set_ylim(_limits(axes.get_ylim(), tables.values(), key))
        axes.set_xlabel("SNR (dB)")
        _decorate(axes, key)
    _legend(figure, systems)
    return figure


def noise_chart(tables: Mapping[str, ScoreTable], systems: Sequence[str]) -> Figure:
    """A row for each noise, in a panel for each main measure."""
    height = 1.2 + len(tables) * min(0.15 + 0.07 * len(systems), 1)
    figure = Figure(figsize=(10, height), layout="constrained")
    rows = np.arange(len(tables))
    panels = figure.subplots(1, len(CHARTED), sharey=True)
    for axes, key in zip(panels, CHARTED, strict=True):
        series = _series(list(tables.values()), systems, key)
        offsets = np.linspace(-0.3, 0.3, len(systems))
        for offset, (colour, marker, values, margins) in zip(offsets, series, strict=True):
            axes.errorbar(values, rows + offset, None, margins, marker, color=colour, ms=4, lw=1)
        axes.set_xlim(_limits(axes.get_xlim(), tables.values(), key))
        for row in rows[::2]:
            axes.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", zorder=0)
        _decorate(axes, key)
    panels[0].set_yticks(rows, [name[:30] for name in tables], parse_math=False)
    panels[0].set_ylim(len(tables) - 0.5, -0.5)
    _legend(figure, systems)
    return figure


def _styles(systems: Sequence[str]) -> list[tuple[str, str]]:
    others = cycle((colour, marker) for marker in "oDv" for colour in COLOURS)
    return [BASELINE_STYLES.get(system) or next(others) for system in systems]


def _series(
    tables: list[ScoreTable], systems: Sequence[str], key: str
) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    for system, style in zip(systems, _styles(systems), strict=True):
        points = [table.get(system, {}).get(key, (np.nan, np.nan))[:2] for table in tables]
        values, margins = MEASURES[key].scale * np.array(points).T
        yield *style, values, margins


def _limits(
    drawn: tuple[float, float], tables: Iterable[ScoreTable], key: str
) -> tuple[float, float]:
    """Cut off intervals that would crush the values, as those from two utterances do."""
    values = [row[key].value for table in tables for row in table.values() if key in row]
    values = [MEASURES[key].scale * value for value in values if np.isfinite(value)]
    if len(set(values)) < 2:
        return drawn
    room = 0.3 * np.ptp(values)
    return max(drawn[0], min(values) - room), min(drawn[1], max(values) + room)


def _decorate(axes: Axes, key: str) -> None:
    axes.set_title(MEASURES[key].label, loc="left")
    axes.spines[["top", "right"]].set_visible(False)


def _legend(figure: Figure, systems: Sequence[str]) -> None:
    keys = [Line2D([], [], color=colour, marker=marker) for colour, marker in _styles(systems)]
    legend = figure.legend(keys, systems, loc="outside lower center", ncols=5, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
