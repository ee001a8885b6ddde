"""A benchmark as terminal lines, JSON and a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from earmask._core.atomic import write_figure, write_json
from earmask.bench.suite import Measurement

_LAYOUT = "{:<14}{:<12}{:<9}{:>13}{:>10}{:>8}{:>9}{:>12}{:>9}{:>9}{:>9}"
HEADER = _LAYOUT.format(
    *("stage", "model", "format", "clips", "ms a call", "p99", "ms/s", "× real time"),
    *("peak MB", "ceiling", "SNR dB"),
)


def _clips(row: Measurement) -> str:
    return f"{row.batch} × {row.audio_s / row.batch:g} s"


def line(row: Measurement) -> str:
    numbers = (
        (row.median_ms, ".2f"),
        (row.p99_ms, ".2f"),
        (row.median_ms / row.audio_s, ".3g"),
        (row.times_real_time, ",.0f"),
        (row.peak_mb, ".1f"),
        (row.ceiling_share, ".0%"),
        (row.snr_to_float32_db, ".0f"),
    )
    cells = ("" if value is None else format(value, style) for value, style in numbers)
    model = Path(row.model or "").name[:11]
    return _LAYOUT.format(row.stage, model, row.precision, _clips(row), *cells).rstrip()


def write_measurements(
    path: Path, rows: Sequence[Measurement], conditions: Mapping[str, Any]
) -> None:
    results = [asdict(row) | {"real_time_factor": 1 / row.times_real_time} for row in rows]
    write_json(path, {**conditions, "results": results})


def write_plot(path: Path, rows: Sequence[Measurement], conditions: Mapping[str, Any]) -> None:
    """A line for each stage, model and precision, with a dot for each size of input."""
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    labels = [" ".join(filter(None, (row.stage, row.model, row.precision))) for row in rows]
    names = sorted(set(labels), key=labels.index)
    sizes = [
        _clips(row) if row.p99_ms is None and row.stage != "training" else row.stage for row in rows
    ]
    for size in dict.fromkeys(sizes):
        dots = [i for i in range(len(rows)) if sizes[i] == size]
        speeds = [rows[i].times_real_time for i in dots]
        axes.plot(speeds, [names.index(labels[i]) for i in dots], "o", label=size, alpha=0.8)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xscale="log", xlabel="Times real time", ylim=(len(names), -1))
    axes.set_title(conditions["gpu"] or f"{conditions['cpu']}, threads: {conditions['threads']}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.set_size_inches(9, 1.5 + 0.22 * len(names))
    write_figure(path, figure)
