"""An evaluation as a terminal table, a CSV file of every score, and a JSON summary."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from earmask import __version__
from earmask._core.atomic import write_json
from earmask.evaluation.evaluate import Evaluation
from earmask.evaluation.measures import MEASURES, SIGNAL_MEASURES
from earmask.evaluation.scoring import Result
from earmask.evaluation.summary import ScoreTable
from earmask.metrics import MaskCounts
from earmask.tables import aligned, first_few, write_table

TERMINAL_MEASURES = (*SIGNAL_MEASURES, "hit_fa", "lwhf", "r1", "r2")
NAMES_SHOWN = 3


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def present(table: ScoreTable, keys: Iterable[str]) -> list[str]:
    """Those of the measures `keys` that some system has."""
    return [key for key in keys if any(key in row for row in table.values())]


def terminal_table(evaluation: Evaluation) -> str:
    """The overall scores, and under them whatever was counted apart."""
    table, total = evaluation.summary.overall, len(evaluation.mixtures)
    keys = present(table, TERMINAL_MEASURES)
    rows = [[counted(total, "mixture"), *(f"{MEASURES[key].label} " for key in keys)]]
    for system, row in table.items():
        cells = {
            key: MEASURES[key].format(estimate.value) + ("*" if estimate.scored < total else " ")
            for key, estimate in row.items()
        }
        rows.append([system, *(cells.get(key, "") for key in keys)])
    lines = [aligned(rows)]
    if undefined := evaluation.undefined():
        lines += ["", "* Undefined scores are counted apart, not averaged in:"]
    for reason, mixtures in undefined.items():
        names = first_few(list(mixtures), NAMES_SHOWN)
        lines.append(f"  {len(mixtures)} of {total}, {reason} ({', '.join(names)})")
    return "\n".join(lines)


def write_scores(path: Path, evaluation: Evaluation) -> None:
    """One row for each mixture and system."""
    keys = present(evaluation.summary.overall, MEASURES)
    write_table(path, (_row(result, keys) for result in evaluation.results))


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
        "undefined": evaluation.undefined(),
        "problems": evaluation.problems,
        "warnings": evaluation.warnings,
    }
    write_json(path, document, allow_nan=False)


def _row(result: Result, keys: list[str]) -> dict[str, object]:
    return {
        "mixture": result.mixture,
        "utterance": result.utterance,
        "noise": result.noise,
        "snr_db": _number(result.snr_db),
        "system": result.system,
        **{key: _number(result.scores.get(key, math.nan)) for key in keys},
        **{key: result.counts.get(key) for key in MaskCounts._fields},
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
