"""An evaluation as a terminal table, a CSV file of every score, a JSON summary and paper tables."""

import math
from collections.abc import Mapping
from pathlib import Path

from earmask import __version__
from earmask._core.atomic import write_json, write_text
from earmask.evaluation import layout
from earmask.evaluation.evaluate import Evaluation
from earmask.evaluation.scoring import MixtureScores
from earmask.evaluation.summary import ScoreTable
from earmask.metrics import MaskCounts
from earmask.tables import first_few, formatted, write_table

NAMES_SHOWN = 3


def terminal_table(evaluation: Evaluation) -> str:
    """The overall scores, the comparisons, and whatever was counted apart."""
    table, total, measures = (
        evaluation.summary.overall,
        len(evaluation.mixtures),
        evaluation.measures,
    )
    keys = layout.available_measures(table, layout.main_measures(evaluation))
    rows = [[layout.counted(total, "mixture"), *(measures[key].label for key in keys)]]
    for system, row in table.items():
        cells = {
            key: measures[key].format(estimate.value) + "*" * (estimate.scored < total)
            for key, estimate in row.items()
        }
        rows.append([system, *(cells.get(key, "") for key in keys)])
    lines = [formatted(rows)]
    if evaluation.comparisons:
        title = f"Difference from {evaluation.comparisons[0].baseline}:"
        lines += ["", title, formatted(layout.comparison_rows(evaluation))]
    if undefined := evaluation.undefined():
        lines += ["", "* Undefined scores are counted apart, not averaged in:"]
    for reason, mixtures in undefined.items():
        names = first_few(list(mixtures), NAMES_SHOWN)
        lines.append(f"  {len(mixtures)} of {total}, {reason} ({', '.join(names)})")
    return "\n".join(lines)


def write_paper_tables(path: Path, evaluation: Evaluation, style: str) -> None:
    """The overall scores and the comparisons, as "markdown" or "latex"."""
    keys = layout.main_measures(evaluation)
    tables = [layout.score_rows(evaluation, evaluation.summary.overall, keys, gap=" ")]
    if evaluation.comparisons:
        tables.append(layout.comparison_rows(evaluation))
        tables[1][0][2] = f"Difference from {evaluation.comparisons[0].baseline}"
    write_text(path, "\n\n".join(formatted(rows, style) for rows in tables) + "\n")


def write_scores(path: Path, evaluation: Evaluation) -> None:
    """One row for each mixture and system."""
    keys = layout.available_measures(evaluation.summary.overall, evaluation.measures)
    found = (name for result in evaluation.results for name in result.counts)
    counts = list(dict.fromkeys([*MaskCounts._fields, *found]))
    write_table(path, (_row(result, keys, counts) for result in evaluation.results))


def write_summary(path: Path, evaluation: Evaluation, settings: Mapping[str, object]) -> None:
    """The summary tables, with `settings` and all that was left out."""
    summary = evaluation.summary
    document = {
        "earmask": __version__,
        "settings": settings,
        "mixtures": len(evaluation.mixtures),
        "overall": _plain(summary.overall),
        "change": _plain(summary.change),
        "by_snr": {f"{snr_db:g}": _plain(table) for snr_db, table in summary.by_snr.items()},
        "by_noise": {noise: _plain(table) for noise, table in summary.by_noise.items()},
        "comparisons": [
            {k: None if v != v else v for k, v in one._asdict().items()}
            for one in evaluation.comparisons
        ],
        "undefined": evaluation.undefined(),
        "problems": evaluation.problems,
        "warnings": evaluation.warnings,
    }
    write_json(path, document, allow_nan=False)


def _row(result: MixtureScores, keys: list[str], counts: list[str]) -> dict[str, object]:
    return {
        "mixture": result.mixture,
        "utterance": result.utterance,
        "noise": result.noise,
        "snr_db": _number(result.snr_db),
        "system": result.system,
        **{key: _number(result.scores.get(key, math.nan)) for key in keys},
        **{key: result.counts.get(key) for key in counts},
        "undefined": "; ".join(dict.fromkeys(result.undefined.values())),
    }


def _plain(table: ScoreTable) -> dict[str, object]:
    return {
        system: {
            key: {"value": _number(value), "margin": _number(margin), "scored": scored}
            for key, (value, margin, scored) in row.items()
        }
        for system, row in table.items()
    }


def _number(value: float) -> float | None:
    return round(value, 6) if math.isfinite(value) else None
