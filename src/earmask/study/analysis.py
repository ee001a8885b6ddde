"""From listeners' answers to the results of Healy et al. (2014)."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from earmask._core.errors import EarmaskError
from earmask.study.consonants import CONSONANTS, FeatureTable
from earmask.study.information import sinfa, transfer
from earmask.study.responses import QUIET, UNPROCESSED, Cell, Responses

MAX_CELLS = 200


@dataclass(frozen=True)
class Analysis:
    """Confusions pooled over listeners, and three tables in which an undefined value is NaN."""

    features: FeatureTable
    confusions: dict[Cell, np.ndarray]
    listeners: list[dict[str, Any]]
    summary: list[dict[str, Any]]
    sinfa: list[dict[str, Any]]


def proportion_benefit(processed: float, unprocessed: float, quiet: float) -> float:
    """(Proc − UNP) / (Q − UNP), Healy et al.'s equation 3; NaN unless the noise cost something."""
    return (processed - unprocessed) / (quiet - unprocessed) if quiet > unprocessed else math.nan


def analyse_responses(responses: Responses, features: FeatureTable = CONSONANTS) -> Analysis:
    """Score each listener, and find each feature's transfer in each cell of the design.

    Per cent correct and proportion benefit are means over listeners; transfer and SINFA come from
    their pooled confusions. A ratio compares a cell with the unprocessed one in the same noise.
    """
    if not 1 <= len(responses) <= MAX_CELLS:
        raise EarmaskError(f"expected 1 to {MAX_CELLS} conditions, not {len(responses)}")
    cells = sorted(responses, key=reading_order)
    confusions = {cell: np.zeros((len(features.sounds),) * 2, dtype=int) for cell in cells}
    for cell, listeners in responses.items():
        for counts in listeners.values():
            for pair, count in counts.items():
                confusions[cell][pair] += count
    analysis = Analysis(features, confusions, [], [], [])
    for cell in cells:
        scores = _listener_scores(responses, cell)
        analysis.listeners.extend(scores)
        analysis.summary.append(
            {
                **cell._asdict(),
                "listeners": len(scores),
                "trials": int(confusions[cell].sum()),
                "percent_correct": _mean(scores, "percent_correct"),
                "proportion_benefit": _mean(scores, "proportion_benefit"),
                **_cue_transfers(confusions, cell, features),
            }
        )
        analysis.sinfa.extend(_sinfa_rows(confusions[cell], cell, features))
    return analysis


def reading_order(cell: Cell) -> tuple[object, ...]:
    """A key that sorts cells by group, noise and SNR, with unprocessed first and quiet last."""
    rest = (cell.noise, cell.snr_db or 0, cell.condition != UNPROCESSED, cell.condition)
    return (cell.group, cell.condition == QUIET, *rest)


def _listener_scores(responses: Responses, cell: Cell) -> list[dict[str, Any]]:
    def percent_correct(where: Cell, listener: str) -> float:
        counts = responses.get(where, {}).get(listener, Counter())
        correct = sum(count for (spoken, heard), count in counts.items() if spoken == heard)
        return 100 * correct / counts.total() if counts else math.nan

    unprocessed, quiet = cell._replace(condition=UNPROCESSED), Cell(cell.group, condition=QUIET)
    return [
        {
            "listener": listener,
            **cell._asdict(),
            "trials": counts.total(),
            "percent_correct": percent_correct(cell, listener),
            "proportion_benefit": proportion_benefit(
                *(percent_correct(where, listener) for where in (cell, unprocessed, quiet))
            ),
        }
        for listener, counts in responses[cell].items()
    ]


def _cue_transfers(
    confusions: dict[Cell, np.ndarray], cell: Cell, features: FeatureTable
) -> dict[str, float]:
    counts, unprocessed = confusions[cell], confusions.get(cell._replace(condition=UNPROCESSED))
    columns = {"total_bits": transfer(counts, features.sounds).transmitted_bits}
    for name, classes in features.features.items():
        relative = transfer(counts, classes).relative
        baseline = 0 if unprocessed is None else transfer(unprocessed, classes).relative
        columns[f"{name}_transfer"] = relative
        columns[f"{name}_ratio"] = relative / baseline if baseline else math.nan
    return columns


def _sinfa_rows(counts: np.ndarray, cell: Cell, features: FeatureTable) -> list[dict[str, Any]]:
    total_bits = transfer(counts, features.sounds).transmitted_bits
    return [
        {
            **cell._asdict(),
            "step": number,
            "feature": name,
            "stimulus_bits": result.stimulus_bits,
            "transmitted_bits": result.transmitted_bits,
            "transfer": result.relative,
            "share_of_total": result.transmitted_bits / total_bits if total_bits else math.nan,
            "chosen": int(name in step.chosen),
        }
        for number, step in enumerate(sinfa(counts, features.features), start=1)
        for name, result in step.transfers.items()
    ]


def _mean(rows: list[dict[str, Any]], column: str) -> float:
    return fmean([row[column] for row in rows if not math.isnan(row[column])] or [math.nan])
