"""Score listeners' answers: per cent correct, words right, and speech reception thresholds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from earmask._core.errors import EarmaskError
from earmask.study.adaptive import reception_threshold_db
from earmask.study.analysis import Analysis, analyse_responses
from earmask.study.consonants import CONSONANTS, MAX_SOUNDS, FeatureTable
from earmask.study.percent_correct import Counts, count_correct, listener_scores, reading_order
from earmask.study.plan import ADAPTIVE, CLOSED, TYPED
from earmask.study.responses import (
    Cell,
    has_trials,
    pool_responses,
    read_answer_tables,
    sounds_in,
    trials_of,
)
from earmask.study.transcripts import read_transcripts, score_words
from earmask.tables import Row, Table


@dataclass
class Scores:
    """What a study's answers give. Each list has a row for a listener in a condition.

    `unit` is "trials" or "words", `analysis` holds a closed set's confusions, and `tracks` holds
    the SNRs of each adaptive track.
    """

    unit: str = "trials"
    scores: list[dict[str, Any]] = field(default_factory=list)
    thresholds: list[dict[str, Any]] = field(default_factory=list)
    tracks: dict[tuple[Cell, str], list[float]] = field(default_factory=dict)
    analysis: Analysis | None = None


def score_answers(
    paths: Iterable[str | Path],
    features: FeatureTable | None = None,
    transcripts: Path | None = None,
) -> Scores:
    """Score the answers to any listening test: a closed set, typed sentences or adaptive tracks.

    Args:
        paths: The answers that `earmask study run` saved, filled-in orders, other tables of trials,
            or confusion matrices. Closed sets and typed answers cannot be scored together.
        features: The sounds of a closed set. The 16 consonants are built in.
        transcripts: The right answers to typed trials: a table with the columns `item` and
            `transcript`, or a folder of text files.

    Returns:
        An object whose `scores` and `thresholds` have a row for each listener in each condition.

    Example:
        >>> _ = Path("simulated.csv").write_text("spoken,heard,count\\np,p,3\\np,b,1")
        >>> score_answers(["simulated.csv"]).scores[0]["percent_correct"]
        75.0
    """
    kinds = defaultdict(list)
    for table in read_answer_tables(paths):
        kinds[_kind(table, CLOSED if features else TYPED if transcripts else None)].append(table)
    if CLOSED in kinds and TYPED in kinds:
        raise EarmaskError(
            f"{kinds[CLOSED][0].path} holds a closed set, and {kinds[TYPED][0].path} typed "
            "answers; score them apart"
        )
    result = Scores(tracks=_tracks(kinds[ADAPTIVE]))
    result.thresholds = [
        {"listener": listener, **cell._asdict(), "trials": len(snrs_db)}
        | {"lowest_snr_db": min(snrs_db), "srt_db": reception_threshold_db(snrs_db)}
        for (cell, listener), snrs_db in result.tracks.items()
    ]
    if kinds[TYPED]:
        result.unit, result.scores = (
            "words",
            listener_scores(_count_words(kinds[TYPED], transcripts)),
        )
    elif kinds[CLOSED]:
        features = features or _sounds_of(kinds[CLOSED])
        responses = pool_responses(kinds[CLOSED], features)
        result.analysis = analyse_responses(responses, features)
        result.scores = listener_scores(count_correct(responses))
    return result


def _kind(table: Table, expected: str | None) -> str:
    """The task that a table states, or else the `expected` one, or else the one it looks like."""
    if not has_trials(table):
        return CLOSED
    kinds = {ADAPTIVE if row.get("procedure") == ADAPTIVE else row.get("task") for row in table}
    if len(kinds & {ADAPTIVE, CLOSED, TYPED}) > 1:
        raise EarmaskError(f"{table.path}: mixes tasks; keep each in a table of its own")
    if kinds in ({ADAPTIVE}, {CLOSED}, {TYPED}):
        return kinds.pop()
    if not any(row.get("heard") for row in table):
        raise EarmaskError(f"{table.path}: holds no answers, as the column heard is empty")
    if expected:
        return expected
    if any(row.get("transcript") or " " in row.get("spoken") for row in table):
        return TYPED
    if row := next((row for row in table if " " in row.get("heard")), None):
        raise row.error("heard", "is a sentence, but spoken is a label; give --transcripts")
    return CLOSED


def _sounds_of(tables: Sequence[Table]) -> FeatureTable:
    """The consonants, if only they were spoken. Any other closed set has no features."""
    labels = [sounds_in(table) for table in tables]
    spoken = dict.fromkeys(label for some, _ in labels for label in some)
    if all(CONSONANTS.find(label) is not None for label in spoken):
        return CONSONANTS
    heard = dict.fromkeys(label for _, some in labels for label in some)
    # Letter case is ignored, unless it tells two of the sounds spoken apart.
    sounds = {label.strip("/[]") for label in spoken}
    known = {sound.casefold() for sound in sounds}
    sounds |= {label.strip("/[]").casefold() for label in heard} - known
    if len(sounds) > MAX_SOUNDS:
        raise EarmaskError(
            f"{tables[0].path}: over {MAX_SOUNDS} labels are no closed set; for typed answers, "
            f"add a column task that says {TYPED}"
        )
    return FeatureTable(sorted(sounds), {})


def _count_words(tables: Sequence[Table], transcripts: Path | None) -> Counts:
    def item(row: Row) -> str:
        return row.get("item") or row.get("spoken")

    items = {item(row) for table in tables for row in table}
    texts = read_transcripts(transcripts, items) if transcripts else {}
    counts: Counts = defaultdict(Counter)
    for table in tables:
        for row, cell, listener, count in trials_of(table):
            spoken = texts.get(item(row)) or row.get("transcript") or row.get("spoken")
            right, words = score_words(spoken, row.get("heard"))
            if not words:
                raise row.error(
                    "spoken", f"{item(row)} has no transcript; fill this in, or give --transcripts"
                )
            if count:
                counts[cell, listener].update(correct=count * right, total=count * words)
    return counts


def _tracks(tables: Sequence[Table]) -> dict[tuple[Cell, str], list[float]]:
    tracks: dict[tuple[Cell, str], list[float]] = {}
    for table in tables:
        found = defaultdict(list)
        for row, cell, listener, _ in trials_of(table):
            found[cell._replace(snr_db=None), listener].append(row.number("snr_db", "dB"))
        for cell, listener in found.keys() & tracks.keys():
            raise EarmaskError(f"{table.path}: {listener} has a track in {cell} already")
        tracks |= found
    return dict(sorted(tracks.items(), key=lambda track: reading_order(track[0][0])))
