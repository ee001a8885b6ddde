"""The figures of a study. Each is a Matplotlib figure that needs no display."""

import math
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from earmask.study.analysis import Analysis

if TYPE_CHECKING:
    from earmask.study.mask_errors import Condition

MEASURE_LABELS = {
    "listeners": "Words correct in Yu et al.",
    "lwhf": "LWHF",
    "hit_fa": "HIT−FA",
    "ibmr": "IBMR",
    "stoi": "STOI",
    "modulated_snr_db": "IBM-modulated SNR (dB)",
}
MAX_PANELS = 48

# Misses are orange and false alarms blue, as in the pictures of masks.
_COLOURS = {"L": "#d55e00", "miss": "#d55e00", "T": "#0072b2", "fa": "#0072b2"}


def confusion_figure(analysis: Analysis) -> Figure:
    """For each of the first 48 conditions, the percentage of each sound heard as each other."""
    cells, total = (
        list(analysis.confusions)[:MAX_PANELS],
        np.sum([*analysis.confusions.values()], 0),
    )
    used = np.flatnonzero(total.sum(0) + total.sum(1))
    sounds = [analysis.features.sounds[index] for index in used]
    columns = min(len(cells), 3)
    rows, side = math.ceil(len(cells) / columns), min(max(1 + 0.2 * len(sounds), 3), 8)
    figure = Figure(figsize=(side * columns + 1, side * rows), layout="constrained")
    for number, cell in enumerate(cells, start=1):
        counts = analysis.confusions[cell][np.ix_(used, used)]
        axes = figure.add_subplot(rows, columns, number)
        image = axes.imshow(100 * counts / counts.sum(1, keepdims=True).clip(1), "Blues")
        image.set_clim(0, 100)
        angle = 90 if max(map(len, sounds)) > 2 else 0
        axes.set_xticks(range(len(sounds)), sounds, size=8, rotation=angle, parse_math=False)
        axes.set_yticks(range(len(sounds)), sounds, size=8, parse_math=False)
        axes.set(xlabel="Heard", ylabel="Spoken")
        title = textwrap.fill(str(cell), round(9 * side), max_lines=3)
        axes.set_title(title, loc="left", size=9, parse_math=False)
    figure.colorbar(image, ax=figure.axes, label="% of the row", shrink=0.8 / rows, pad=0.02)
    return figure


def cue_figure(analysis: Analysis) -> Figure:
    """Each feature's relative transfer in each condition, alone and at its step of SINFA."""
    cells, names = list(analysis.confusions)[:MAX_PANELS], list(analysis.features.features)
    chosen = {
        (tuple(row[field] for field in cells[0]._fields), row["feature"]): row["transfer"]
        for row in analysis.sinfa
        if row["chosen"]
    }
    height = min(1.4 + len(cells) * (0.1 + 0.13 * len(names)), 60)
    figure = Figure(figsize=(10, height), layout="constrained")
    alone, sequential = figure.subplots(1, 2, sharex=True, sharey=True)
    thickness = 0.8 / len(names)
    for number, name in enumerate(names):
        places = np.arange(len(cells)) - 0.4 + (number + 0.5) * thickness
        transfers = [row[f"{name}_transfer"] for row in analysis.summary[: len(cells)]]
        colour = colormaps["tab10" if len(names) <= 10 else "tab20"](number % 20)
        alone.barh(places, 100 * np.array(transfers), thickness, color=colour, label=name)
        partial = [100 * chosen.get((cell, name), math.nan) for cell in cells]
        sequential.barh(places, partial, thickness, color=colour)
    alone.set_yticks(range(len(cells)), map(str, cells), parse_math=False)
    alone.set(xlim=(0, 100), ylim=(len(cells) - 0.5, -0.5))
    for axes, title in ((alone, "Each feature alone"), (sequential, "SINFA: given those chosen")):
        axes.set_title(title, loc="left")
        axes.set_xlabel("Information transferred (%)")
    figure.legend(loc="outside lower center", ncols=min(len(names), 6), frameon=False)
    return figure


def mask_error_figure(
    measures: Mapping["Condition", Mapping[str, float]],
    listeners: Mapping["Condition", float],
) -> Figure:
    """Every measure over the loudness groups (above) and over random errors by SNR (below)."""
    curves: list[dict[str, dict[float, Mapping[str, float]]]] = [{}, {}]
    for condition, values in measures.items():
        mask, snr_db = condition
        values = {**values, "listeners": listeners.get(condition, math.nan)}
        if mask[0] in "LT":
            curves[0].setdefault(mask[0], {})[int(mask[1])] = values
        else:
            curves[1].setdefault(mask, {})[snr_db] = values
    figure = Figure(figsize=(14, 6.4), layout="constrained")
    titles = (
        ("Experiment 1: equally many errors, in quiet or in loud units", "Loudness group"),
        ("Experiment 2: random errors", "SNR (dB)"),
    )
    legends = {"L": "L: misses", "T": "T: false alarms"}
    halves = figure.subfigures(2, squeeze=False).flat
    for half, lines, (title, across) in zip(halves, curves, titles, strict=True):
        half.suptitle(title, x=0.005, ha="left", weight="bold")
        panels = half.subplots(1, len(MEASURE_LABELS), sharex=True)
        for axes, (measure, heading) in zip(panels, MEASURE_LABELS.items(), strict=True):
            for name, points in lines.items():
                kind, _, rate = name.partition("-")
                siblings = [other for other in lines if other.partition("-")[0] == kind]
                axes.plot(
                    sorted(points),
                    [points[x][measure] for x in sorted(points)],
                    color=_COLOURS.get(kind, "#222222" if rate else "#999999"),
                    marker="osD^v"[siblings.index(name) % 5],
                    linestyle=("-", "--", ":", "-.")[siblings.index(name) % 4],
                    # Misses are drawn first and wider, to show where false alarms lie over them.
                    linewidth=3.5 if kind in ("L", "miss") else 1.5,
                    markersize=7 if kind in ("L", "miss") else 4,
                    label=legends.get(name, name),
                )
            axes.set_title(heading, size=10)
            axes.set_xlabel(across)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
            axes.spines[["top", "right"]].set_visible(False)
            if not measure.endswith("_db"):
                axes.set_ylim(min(axes.get_ylim()[0], -0.05), 1.05)
        keys = panels[0].get_legend_handles_labels()
        half.legend(*keys, loc="upper right", ncols=len(lines), frameon=False, borderaxespad=0)
    return figure
