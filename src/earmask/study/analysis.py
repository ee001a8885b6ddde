"""Analyse closed-set answers as Healy et al. (2014) do: scores, transfer and SINFA."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from earmask._core.errors import EarmaskError
from earmask.study.consonants import CONSONANTS, FeatureTable
from earmask.study.information import sinfa, transfer
from earmask.study.percent_correct import count_correct, listener_scores, reading_order
from earmask.study.responses import UNPROCESSED, Cell, Responses

MAX_CELLS = 200


@dataclass(frozen=True)
class Analysis:
    """Confusions pooled over listeners, and three tables in which an undefined value is NaN."""

    features: FeatureTable
    confusions: dict[Cell, np.ndarray]
    listeners: list[dict[str, Any]]
    summary: list[dict[str, Any]]
    sinfa: list[dict[str, Any]]


def analyse_responses(responses: Responses, features: FeatureTable = CONSONANTS) -> Analysis:
    """Score a closed-set test, and find how much of each phonetic feature reached the listeners.

    Per cent correct and proportion benefit are means over listeners. Information transfer and
    SINFA come from their pooled confusions, as in Healy et al. (2014).

    Args:
        responses: The answers, from `read_responses`.
        features: The sounds and their features. The default is the paper's 16 consonants.

    Returns:
        An object with three lists of rows: `listeners`, `summary` and `sinfa`. They are the tables
        that `earmask study confusions` writes.

    Example:
        >>> _ = Path("simulated.csv").write_text("spoken,p,b\\np,9,1\\nb,1,9")
        >>> responses = earmask.study.read_responses(["simulated.csv"])
        >>> (row,) = analyse_responses(responses).summary
        >>> row["percent_correct"], round(row["voicing_transfer"], 3)
        (90.0, 0.531)
    """
    if not 1 <= len(responses) <= MAX_CELLS:
        raise EarmaskError(f"expected 1 to {MAX_CELLS} conditions, not {len(responses)}")
    cells = sorted(responses, key=reading_order)
    confusions = {cell: np.zeros((len(features.sounds),) * 2, dtype=int) for cell in cells}
    for cell, listeners in responses.items():
        for counts in listeners.values():
            for pair, count in counts.items():
                confusions[cell][pair] += count
    kept = ("listener", *Cell._fields, "trials", "percent_correct", "proportion_benefit")
    rows = ({**row, "trials": row["total"]} for row in listener_scores(count_correct(responses)))
    analysis = Analysis(features, confusions, [{k: row[k] for k in kept} for row in rows], [], [])
    for cell in cells:
        scores = [row for row in analysis.listeners if row.items() >= cell._asdict().items()]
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
