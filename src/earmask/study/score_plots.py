"""Figures of listeners' scores and adaptive tracks. None needs a display."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from earmask.study.plots import MAX_PANELS
from earmask.study.responses import QUIET, UNPROCESSED, Cell
from earmask.study.significance import Values, mean_interval

_MOST_LISTENERS = 16


def listener_figure(percent: Values, label: str) -> Figure:
    """Bars for each listener and for their mean, with a panel for each group, noise and SNR."""
    panels = defaultdict(list)
    for cell in percent:
        panels[cell if cell.condition == QUIET else cell._replace(condition="")].append(cell)
    figure, all_axes = _panels(list(panels), label)
    colours = _colours(list(percent))
    for axes, cells in zip(all_axes, panels.values(), strict=False):
        listeners = sorted({name for cell in cells for name in percent[cell]})
        listeners = listeners if len(listeners) <= _MOST_LISTENERS else []
        width = 0.8 / len(cells)
        for number, cell in enumerate(cells):
            mean, low, _ = mean_interval(percent[cell].values())
            places = np.arange(len(listeners) + 1) - 0.4 + (number + 0.5) * width
            heights = [*(percent[cell].get(name, math.nan) for name in listeners), mean]
            axes.bar(places, heights, width, color=colours[cell.condition])
            axes.errorbar(places[-1], mean, mean - low, color="black", linewidth=1, capsize=2)
        names = [*listeners, "Mean"]
        axes.set_xticks(range(len(names)), names, parse_math=False, size=8, rotation=45, ha="right")
        axes.set_ylim(0, 104)
    return _with_legend(figure, colours)


def snr_figure(percent: Values, label: str) -> Figure | None:
    """Each condition's mean score against SNR, or None if no noise has two SNRs."""
    panels: dict[Cell, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in percent:
        if cell.snr_db is not None:
            panels[Cell(cell.group, cell.noise)][cell.condition].append(cell)
    if not any(len(cells) > 1 for lines in panels.values() for cells in lines.values()):
        return None
    figure, all_axes = _panels(list(panels), label)
    colours = _colours(list(percent))
    for axes, lines in zip(all_axes, panels.values(), strict=False):
        for condition, cells in lines.items():
            mean, low, _ = np.transpose([mean_interval(percent[cell].values()) for cell in cells])
            snrs_db = np.array([cell.snr_db for cell in cells])
            axes.errorbar(snrs_db, mean, mean - low, fmt="o-", color=colours[condition], capsize=3)
        axes.set(xlabel="SNR (dB)", ylim=(0, 104))
    return _with_legend(figure, {name: c for name, c in colours.items() if name != QUIET})


def track_figure(tracks: Mapping[tuple[Cell, str], Sequence[float]]) -> Figure:
    """Every listener's adaptive tracks, with a panel for each group and noise."""
    panels = defaultdict(list)
    for (cell, _), snrs_db in tracks.items():
        panels[Cell(cell.group, cell.noise)].append((cell.condition, snrs_db))
    figure, all_axes = _panels(list(panels), "SNR (dB)")
    colours = _colours([cell for cell, _ in tracks])
    for axes, lines in zip(all_axes, panels.values(), strict=False):
        for condition, snrs_db in lines:
            axes.plot(
                range(1, len(snrs_db) + 1), snrs_db, ".-", color=colours[condition], alpha=0.7
            )
        axes.set_xlabel("Trial")
    return _with_legend(figure, colours)


def _panels(titles: Sequence[Cell], label: str) -> tuple[Figure, list[Axes]]:
    titles = titles[:MAX_PANELS]
    columns = min(len(titles), 2)
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(10, 0.6 + 3 * rows), layout="constrained")
    for number, title in enumerate(titles, start=1):
        axes = figure.add_subplot(rows, columns, number, ylabel=label)
        axes.set_title(str(title), loc="left", size=10, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def _colours(cells: Sequence[Cell]) -> dict[str, Any]:
    greys: dict[str, Any] = {UNPROCESSED: "#555555", QUIET: "#bbbbbb"}
    conditions = list(dict.fromkeys(cell.condition for cell in cells))
    others = [name for name in conditions if name not in greys]
    palette = colormaps["tab10" if len(others) <= 7 else "tab20"]
    return {name: greys.get(name) or palette(others.index(name) % 20) for name in conditions}


def _with_legend(figure: Figure, colours: Mapping[str, Any]) -> Figure:
    keys = [Patch(color=colour) for colour in colours.values()]
    legend = figure.legend(keys, colours, loc="outside upper right", ncols=6, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
