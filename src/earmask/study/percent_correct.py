"""Each listener's per cent correct, and the two scores that are derived from it."""

import math
from collections import Counter, defaultdict
from typing import Any

from earmask._core.errors import EarmaskError
from earmask.study.responses import QUIET, UNPROCESSED, Cell, Responses

SCORE_COLUMNS = (
    *("listener", *Cell._fields),
    *("correct", "total", "percent_correct", "rau", "proportion_benefit"),
)
# How many were "correct" of the "total", by cell and listener.
Counts = dict[tuple[Cell, str], Counter[str]]


def rau(correct: float, total: float) -> float:
    """Convert a score to rationalised arcsine units (RAU), whose variance is nearly constant.

    For X right of N, θ = asin √(X / (N + 1)) + asin √((X + 1) / (N + 1)), and RAU = 146 θ / π − 23
    (Studebaker 1985).

    Args:
        correct: The number of items or words right.
        total: The number presented.

    Example:
        >>> round(rau(25, 50), 1), round(rau(50, 50), 1)
        (50.0, 116.5)
    """
    if not 0 <= correct <= total:
        raise EarmaskError(f"{correct} of {total} is not a score")
    angle = sum(math.asin(math.sqrt(count / (total + 1))) for count in (correct, correct + 1))
    return 146 / math.pi * angle - 23


def proportion_benefit(processed: float, unprocessed: float, quiet: float) -> float:
    """Compute how much of what the noise cost a listener was won back by the processing.

    It is (Proc − UNP) / (Q − UNP), equation 3 of Healy et al. (2014).

    Args:
        processed: The score in noise after processing, in per cent or as a proportion.
        unprocessed: The score in the same noise without processing.
        quiet: The score without noise.

    Returns:
        0 for no benefit and 1 for the score in quiet. It is NaN if the noise cost nothing.

    Example:
        >>> proportion_benefit(processed=70, unprocessed=40, quiet=80)
        0.75
    """
    return (processed - unprocessed) / (quiet - unprocessed) if quiet > unprocessed else math.nan


def reading_order(cell: Cell) -> tuple[object, ...]:
    """A key that sorts cells by group, noise and SNR, with unprocessed first and quiet last."""
    rest = (cell.noise, cell.snr_db or 0, cell.condition != UNPROCESSED, cell.condition)
    return (cell.group, cell.condition == QUIET, *rest)


def count_correct(responses: Responses) -> Counts:
    """Count the right answers to a closed set."""
    counts: Counts = defaultdict(Counter)
    for cell, listeners in responses.items():
        for listener, pairs in listeners.items():
            for (spoken, heard), count in pairs.items():
                counts[cell, listener].update(correct=count * (spoken == heard), total=count)
    return counts


def listener_scores(counts: Counts) -> list[dict[str, Any]]:
    """A row of `SCORE_COLUMNS` for each listener in each cell."""
    percent = {key: 100 * count["correct"] / count["total"] for key, count in counts.items()}
    rows = []
    for cell, listener in sorted(counts, key=lambda key: (reading_order(key[0]), key[1])):
        correct, total = (counts[cell, listener][name] for name in ("correct", "total"))
        compared = cell, cell._replace(condition=UNPROCESSED), Cell(cell.group, condition=QUIET)
        benefit = proportion_benefit(*(percent.get((c, listener), math.nan) for c in compared))
        values = correct, total, percent[cell, listener], rau(correct, total), benefit
        rows.append(dict(zip(SCORE_COLUMNS, (listener, *cell, *values), strict=True)))
    return rows
