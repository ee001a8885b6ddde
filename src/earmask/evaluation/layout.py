"""An evaluation's tables as rows of text, for a terminal, a page or a paper."""

from collections.abc import Iterable

from earmask.evaluation.evaluate import Evaluation
from earmask.evaluation.summary import ScoreTable
from earmask.tables import format_p

Rows = list[list[str]]  # the first is the header

_MAIN_MASK_MEASURES = ("hit_fa", "lwhf", "r1", "r2")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def audio_measures(evaluation: Evaluation) -> list[str]:
    return [key for key, measure in evaluation.measures.items() if "mask" not in measure.needs]


def main_measures(evaluation: Evaluation) -> list[str]:
    return [*audio_measures(evaluation), *_MAIN_MASK_MEASURES]


def available_measures(table: ScoreTable, keys: Iterable[str]) -> list[str]:
    """Those of the measures `keys` that some system has."""
    return [key for key in keys if any(key in row for row in table.values())]


def score_rows(
    evaluation: Evaluation, table: ScoreTable, keys: Iterable[str], gap: str = "\n", sign: str = ""
) -> Rows:
    """A row for each system. `gap` stands between a value and its margin."""
    keys, measures = available_measures(table, keys), evaluation.measures
    total = max((one.scored for row in table.values() for one in row.values()), default=0)

    def cell(system: str, key: str) -> str:
        if not (estimate := table[system].get(key)):
            return ""
        notes = [f"± {measures[key].format(estimate.margin)}"] if estimate.margin >= 0 else []
        notes += [f"n = {estimate.scored}"] if estimate.scored < total else []
        return f"{measures[key].format(estimate.value, sign)}{gap}{', '.join(notes)}".strip()

    rows = [[system, *(cell(system, key) for key in keys)] for system in table]
    return [["System", *(measures[key].label for key in keys)], *(r for r in rows if any(r[1:]))]


def comparison_rows(evaluation: Evaluation) -> Rows:
    rows = [["System", "Measure", "Difference", "95 % interval", "p (Holm)"]]
    shown = main_measures(evaluation)
    for one in (one for one in evaluation.comparisons if one.measure in shown):
        measure = evaluation.measures[one.measure]
        difference, low, high = (
            measure.format(x, "+") for x in (one.difference, one.low, one.high)
        )
        rows.append(
            [one.system, measure.label, difference, f"{low} to {high}", format_p(one.p_holm)]
        )
    return rows
