"""Plan one listener's test from a folder of stimuli: the task, the practice and the trials."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from earmask._core.errors import EarmaskError
from earmask.study.adaptive import FEWEST_SNRS, Track
from earmask.study.consonants import CONSONANTS
from earmask.study.orders import healy_order, seeded
from earmask.study.responses import QUIET, UNPROCESSED, Cell
from earmask.study.transcripts import read_transcripts, score_words
from earmask.tables import Row, first_few, read_table

CLOSED, TYPED = "closed", "typed"
FIXED, ADAPTIVE = "fixed", "adaptive"
MAX_CHOICES = 100
FEWEST_TRACK_TRIALS = 10


@dataclass(frozen=True)
class StudyProtocol:
    """The experimenter's choices, which are the options of `earmask study run`."""

    task: str | None = None
    choices: Sequence[str] = ()
    transcripts: str | None = None
    conditions: Sequence[str] = ()
    order: str = "file"
    adaptive: bool = False
    track_trials: int = 30
    practice_trials: int = 5
    break_every: int = 50


class PlannedTrial(NamedTuple):
    """A file to play. `spoken` is the right answer, and is empty if that is not known."""

    file: str
    item: str
    cell: Cell
    spoken: str


# Yields the next trial, and is sent the answer to it.
PlannedTrials = Generator[PlannedTrial, str, None]


class Plan:
    """A listener's trials, which the same folder, order and protocol always make alike."""

    def __init__(self, folder: Path, order_path: Path, protocol: StudyProtocol) -> None:
        self._folder, self._protocol, self._name = folder, protocol, order_path.stem
        order = read_table(order_path, ["file", "group"])
        self.group = order.rows[0]["group"]
        stimuli = self._read_stimuli([row["file"] for row in order])
        if stray := next((row for row in order if row["file"] not in stimuli), None):
            raise stray.error("file", "is not in manifest.csv")
        self.task, self.choices, labels = self._task(list(stimuli.values()))
        stimuli = {f: t._replace(spoken=labels.get(t.item, "")) for f, t in stimuli.items()}
        listed = [stimuli[row["file"]] for row in order]
        self._listed = self._arranged(listed)
        self._stimuli = {(trial.cell, trial.item): trial for trial in stimuli.values()}
        self._tracks = self._plan_tracks() if protocol.adaptive else {}
        self.length = sum(map(len, self._tracks.values())) or len(self._listed)
        self.practice = self._plan_practice(listed)

    def trials(self) -> PlannedTrials:
        """The practice and then the test. An adaptive track follows the answers that it is sent."""
        for trial in [*self.practice, *([] if self._tracks else self._listed)]:
            _ = yield trial
        for cell, items in self._tracks.items():
            track = Track(self._snrs_db(cell))
            for item in items:
                trial = self._stimuli[cell._replace(snr_db=track.snr_db), item]
                track.step(self._proportion_correct(trial, (yield trial)))

    def _proportion_correct(self, trial: PlannedTrial, heard: str) -> float:
        if self.task == CLOSED:
            return float(heard == trial.spoken)
        right, words = score_words(trial.spoken, heard)
        return right / max(words, 1)

    def _read_stimuli(self, ordered: Sequence[str]) -> dict[str, PlannedTrial]:
        """The files made for this listener's hearing. Each `spoken` is its transcript, if any."""
        sets = {file.partition("/")[0] for file in ordered}
        manifest = read_table(self._folder / "manifest.csv", ["file", "item", "condition"])
        rows = [row for row in manifest if row["file"].partition("/")[0] in sets]
        return {row["file"]: self._trial(row) for row in rows}

    def _trial(self, row: Row) -> PlannedTrial:
        path = (self._folder / row["file"]).resolve()
        inside = path.is_relative_to(self._folder.resolve())
        if not (inside and path.suffix == ".wav" and path.is_file()):
            raise row.error("file", f"{row['file']} is not a WAV file in {self._folder}")
        snr_db = row.number("snr_db") if row.get("snr_db") else None
        cell = Cell("", row.get("noise"), snr_db, row["condition"])
        return PlannedTrial(row["file"], row["item"], cell, row.get("transcript"))

    def _task(self, stimuli: Sequence[PlannedTrial]) -> tuple[str, list[str], dict[str, str]]:
        """The task, the choices of a closed set, and each item's right answer where it is known."""
        protocol = self._protocol
        texts = {trial.item: trial.spoken for trial in stimuli if trial.spoken}
        items = dict.fromkeys(trial.item for trial in stimuli)
        if protocol.transcripts:
            if not (given := read_transcripts(Path(protocol.transcripts), items)):
                raise EarmaskError(f"{protocol.transcripts}: has no text for {next(iter(items))}")
            texts |= given
        labels = {item: texts.get(item, PurePosixPath(item).name) for item in items}
        found = {item: CONSONANTS.find(label) for item, label in labels.items()}
        sounds = {item: CONSONANTS.sounds[i] for item, i in found.items() if i is not None}
        are_consonants = len(sounds) == len(items) and len(set(sounds.values())) > 1
        task = protocol.task or (CLOSED if protocol.choices or are_consonants else TYPED)
        if task == TYPED:
            if protocol.choices:
                raise EarmaskError("--choices makes a closed set; leave out --task typed")
            return task, [], texts
        choices = list(dict.fromkeys(protocol.choices))
        if are_consonants and not set(labels.values()) <= set(choices):
            labels = sounds
            choices = choices or [s for s in CONSONANTS.sounds if s in sounds.values()]
        choices = choices or sorted(set(labels.values()))
        if lacking := sorted(set(labels.values()) - set(choices)):
            raise EarmaskError(f"--choices lacks {', '.join(first_few(lacking, 10))}")
        if not 2 <= len(choices) <= MAX_CHOICES:
            raise EarmaskError(
                f"{self._folder}: a closed set needs 2 to {MAX_CHOICES} choices, not {len(choices)}"
            )
        return task, choices, labels

    def _arranged(self, listed: Sequence[PlannedTrial]) -> list[PlannedTrial]:
        known = dict.fromkeys(trial.cell.condition for trial in listed)
        wanted = self._protocol.conditions or known
        if unknown := [name for name in wanted if name not in known]:
            raise EarmaskError(f"--conditions {unknown[0]} is not one of {', '.join(known)}")
        trials = [trial for trial in listed if trial.cell.condition in wanted]
        if self._protocol.order == "healy":
            cells = list(dict.fromkeys(trial.cell for trial in trials))
            cells = healy_order(cells, seeded(0, self._name, "order"))
            trials.sort(key=lambda trial: cells.index(trial.cell))
        return trials

    def _snrs_db(self, track: Cell) -> set[float]:
        cells = (cell for cell, _ in self._stimuli if cell._replace(snr_db=None) == track)
        return {cell.snr_db for cell in cells if cell.snr_db is not None}

    def _plan_tracks(self) -> dict[Cell, list[str]]:
        """The items of a track for each noise and condition."""
        in_noise = (trial.cell for trial in self._listed if trial.cell.condition != QUIET)
        cells = list(dict.fromkeys(cell._replace(snr_db=None) for cell in in_noise))
        if min(map(len, map(self._snrs_db, cells)), default=0) < FEWEST_SNRS:
            raise EarmaskError(
                f"{self._folder}: --adaptive needs stimuli at {FEWEST_SNRS} or more SNRs; "
                "make them with, for example, --snr -18 -16 -14 -12 -10 -8 -6 -4 -2 0"
            )
        if unknown := next((trial for trial in self._listed if not trial.spoken), None):
            raise EarmaskError(
                f"{self._folder}: --adaptive must score each answer, but {unknown.item} has no "
                "transcript; give --transcripts or --task closed"
            )
        items, length = sorted({t.item for t in self._listed}), self._protocol.track_trials
        if self.task == TYPED:  # a sentence that was heard before is too easy
            length = min(length, len(items) // len(cells))
        if length < FEWEST_TRACK_TRIALS:
            raise EarmaskError(
                f"{self._folder}: each of {len(cells)} tracks needs {FEWEST_TRACK_TRIALS} trials "
                f"but would get {length}; give more --track-trials or items, or fewer --conditions"
            )
        rng = seeded(0, self._name, "tracks")
        if self.task == CLOSED:  # drawn afresh, so that no choice can be ruled out
            return {cell: rng.choice(items, length).tolist() for cell in cells}
        deck = iter(rng.permutation(items).tolist())
        return {cell: list(islice(deck, length)) for cell in cells}

    def _plan_practice(self, listed: Sequence[PlannedTrial]) -> list[PlannedTrial]:
        """The easiest version of items that were set aside or, if they recur anyway, of others."""
        versions = defaultdict(list)
        for trial in self._stimuli.values():
            versions[trial.item].append(trial)
        tested = {trial.item for trial in listed}
        items = sorted(versions.keys() - tested)
        recur = len(tested) < len(listed) and not self._tracks
        if not items and (self.task == CLOSED or recur):
            items = sorted(tested)
        chosen = seeded(0, self._name, "practice").permutation(items).tolist()
        return [max(versions[item], key=_ease) for item in chosen[: self._protocol.practice_trials]]


def _ease(trial: PlannedTrial) -> tuple[bool, bool, float, bool]:
    _, _, snr_db, condition = trial.cell
    return condition == QUIET, condition == "IBM-SP", snr_db or 0, condition == UNPROCESSED
