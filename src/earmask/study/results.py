"""A study's statistics, as CSV files and as one HTML report."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from earmask._core.pages import figure_url, write_page
from earmask.study import plots, score_plots
from earmask.study.responses import Cell
from earmask.study.scores import Scores
from earmask.study.significance import anova, means, t_tests, values_of
from earmask.tables import format_p, write_table

_TABLES = (
    *("scores", "means", "thresholds", "threshold_means"),
    *("t_tests", "anova", "transfer", "sinfa"),
)
FILES = ("report.html", *(f"{name}.csv" for name in _TABLES))
_UNITS = {"rau": "RAU", "srt_db": "dB"}


class StudyResults(NamedTuple):
    """The tables by the names of their files, and notes on what could not be found."""

    tables: dict[str, list[dict[str, Any]]]
    notes: list[str]


def summarise_study(scores: Scores) -> StudyResults:
    """Find the means, and test the scores in RAU and the thresholds in dB.

    Args:
        scores: From `score_answers`.
    """
    tables: dict[str, list[dict[str, Any]]] = {name: [] for name in _TABLES}
    tables["scores"], tables["thresholds"] = scores.scores, scores.thresholds
    tables["means"] = means(scores.scores, ["percent_correct", "rau", "proportion_benefit"])
    tables["threshold_means"] = means(scores.thresholds, ["srt_db"])
    notes = [
        f"{row['listener']} has no threshold in {_cell(row)}: the track, which went down to "
        f"{row['lowest_snr_db']:g} dB, turned fewer than four times."
        for row in scores.thresholds
        if math.isnan(row["srt_db"])
    ]
    for measure, rows in ("rau", scores.scores), ("srt_db", scores.thresholds):
        values = values_of(rows, measure)
        effects, omissions = anova(values)
        tables["t_tests"] += ({"measure": measure, **row} for row in t_tests(values))
        tables["anova"] += ({"measure": measure, **row} for row in effects)
        notes += omissions
    if not tables["t_tests"]:
        notes.append("A t test needs two conditions or groups, with two listeners in each.")
    if any(math.isnan(row["t"]) for row in tables["t_tests"]):
        notes.append("A t test has no value where the listeners' scores or changes are all equal.")
    if scores.analysis and scores.analysis.features.features:
        tables["transfer"], tables["sinfa"] = scores.analysis.summary, scores.analysis.sinfa
    return StudyResults(tables, notes)


def write_results(
    folder: Path, scores: Scores, results: StudyResults, sources: Sequence[Path]
) -> None:
    """Write each table that has rows, and report.html. Earlier results in `folder` are replaced."""
    for name, rows in results.tables.items():
        if rows:
            write_table(folder / f"{name}.csv", rows)
        else:
            (folder / f"{name}.csv").unlink(missing_ok=True)
    listeners = {(row["group"], row["listener"]) for row in [*scores.scores, *scores.thresholds]}
    names = [*(name for _, name in listeners), *(path.name for path in sources)]
    write_page(
        folder / "report.html",
        "study.html",
        listeners=len(listeners),
        is_simulated=any("simulated" in name.casefold() for name in names),
        notes=results.notes,
        tables=text_tables(scores, results),
        figures=_figures(scores),
        sources=sources,
    )


def text_tables(scores: Scores, results: StudyResults) -> dict[str, list[list[str]]]:
    """The main tables as a paper would print them: each is a header and then its rows."""
    features = list(scores.analysis.features.features) if scores.analysis else []
    layouts: dict[str, Callable[[Mapping[str, Any]], dict[str, str]]] = {
        "means": lambda row: {
            "Condition": _cell(row),
            "Listeners": str(row["listeners"]),
            _score_label(scores): _mean(row, "percent_correct"),
            "RAU": _mean(row, "rau"),
            "Proportion benefit": _mean(row, "proportion_benefit", 2),
        },
        "threshold_means": lambda row: {
            "Condition": _cell(row),
            "Listeners": str(row["listeners"]),
            "SRT (dB)": _mean(row, "srt_db"),
        },
        "t_tests": lambda row: {
            "Comparison": _comparison(row),
            "Test": row["test"],
            "Difference": f"{row['difference']:+z.1f} {_UNITS[row['measure']]}",
            "t": _number(row["t"], 2),
            "df": _number(row["df"], 0),
            "p": format_p(row["p"]),
            "p (Holm)": format_p(row["p_holm"]),
        },
        "anova": lambda row: {
            "Effect": ": ".join(filter(None, (_cell(row), row["effect"]))),
            "Unit": _UNITS[row["measure"]],
            "Listeners": str(row["listeners"]),
            "F": _number(row["F"], 2),
            "df": f"{row['df']}, {row['df_error']}",
            "p": format_p(row["p"]),
        },
        "transfer": lambda row: {
            "Condition": _cell(row),
            **{f"{name} (%)": _number(100 * row[f"{name}_transfer"], 1) for name in features},
        },
    }
    tables = {}
    for name, layout in layouts.items():
        rows = list(map(layout, results.tables[name]))
        tables[name] = [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []
    return tables


def _figures(scores: Scores) -> dict[str, str]:
    figures = {}
    if percent := values_of(scores.scores, "percent_correct"):
        figures["listeners"] = score_plots.listener_figure(percent, _score_label(scores))
        if curves := score_plots.snr_figure(percent, _score_label(scores)):
            figures["snr"] = curves
    if scores.tracks:
        figures["tracks"] = score_plots.track_figure(scores.tracks)
    if scores.analysis:
        figures["confusions"] = plots.confusion_figure(scores.analysis)
        if scores.analysis.features.features:
            figures["cues"] = plots.cue_figure(scores.analysis)
    return {name: figure_url(figure) for name, figure in figures.items()}


def _score_label(scores: Scores) -> str:
    return "Words right (%)" if scores.unit == "words" else "Correct (%)"


def _cell(row: Mapping[str, Any]) -> str:
    return str(Cell(*(row.get(name, "") for name in Cell._fields)))


def _comparison(row: Mapping[str, Any]) -> str:
    a, b = (Cell(row[f"group_{side}"], condition=row[f"condition_{side}"]) for side in "ab")
    shared = Cell(a.group if a.group == b.group else "", row["noise"], row["snr_db"])
    sides = (a.condition, b.condition) if a.group == b.group else (str(a), str(b))
    return ": ".join(filter(None, (str(shared), " − ".join(sides))))


def _number(value: float, digits: int) -> str:
    return "–" if math.isnan(value) else f"{value:z.{digits}f}"


def _mean(row: Mapping[str, Any], measure: str, digits: int = 1) -> str:
    half = row[f"{measure}_high"] - row[measure]
    return _number(row[measure], digits) + ("" if math.isnan(half) else f" ± {half:.{digits}f}")
