"""Run every system over a set of mixtures."""

import statistics
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask._core.progress import Progress
from earmask._core.threads import map_on_cores
from earmask.audio import write_audio
from earmask.data.pairing import printable
from earmask.evaluation.comparisons import Comparison
from earmask.evaluation.mixtures import MIXTURE_NAME, Mixture, MixtureSet
from earmask.evaluation.scoring import MixtureScores, Scorer, delay_samples
from earmask.evaluation.summary import Summary, summarise
from earmask.evaluation.systems import System, run_systems
from earmask.metrics.table import Measure

DELAY_PROBES = 15

_Scored = tuple[list[MixtureScores], dict[str, int]]  # with each system's delay, if it was probed


@dataclass(frozen=True)
class Evaluation:
    mixtures: MixtureSet  # those that were scored
    systems: Mapping[str, System]
    measures: Mapping[str, Measure]
    lc_db: float
    results: list[MixtureScores]
    summary: Summary
    problems: list[str]  # files that were left out
    warnings: list[str]
    comparisons: list[Comparison] = field(default_factory=list)

    def undefined(self) -> dict[str, dict[str, list[str]]]:
        """The mixtures that lack a score, by reason, each with the systems concerned."""
        reasons: dict[str, dict[str, list[str]]] = {}
        for result in self.results:
            for reason in dict.fromkeys(result.undefined.values()):
                reasons.setdefault(reason, {}).setdefault(result.mixture, []).append(result.system)
        return reasons


def evaluate(
    mixtures: MixtureSet,
    systems: Mapping[str, System],
    problems: list[str],
    *,
    lc_db: float,
    scorer: Scorer,
) -> Evaluation:
    """Score the systems and the baselines, showing progress.

    A mixture for which any file is unusable is left out for all, so that the rows stay comparable.
    """
    results: list[MixtureScores] = []
    delays: dict[str, list[int]] = {label: [] for label in systems}

    def score(made: tuple[str, Mixture]) -> _Scored | EarmaskError:
        name, mixture = made
        try:
            outputs, ideals = run_systems(name, mixture, systems, lc_db)
        except EarmaskError as error:
            return error
        # Threads run ahead, so a few more are probed than the warning uses.
        found = {
            label: delay_samples(outputs[label].audio, mixture.clean)
            for label, probes in delays.items()
            if len(probes) < DELAY_PROBES and mixture.clean is not None and mixture.clean.any()
        }
        return scorer.score(name, mixture, outputs, ideals), found

    with (
        closing(map_on_cores(score, _made(mixtures, "scoring", problems))) as outcomes,
    ):
        for outcome in outcomes:
            if isinstance(outcome, EarmaskError):
                problems.append(str(outcome))
                continue
            results += outcome[0]
            for label, delay in outcome[1].items():
                delays[label].append(delay)
    if not results:
        raise EarmaskError(f"no mixture could be scored; {problems[-1]}")

    results.sort(key=lambda result: (result.utterance, result.snr_db if result.noise else 0))
    warnings = [
        f"{label} is {abs(delay)} samples ({1000 * abs(delay) / SAMPLE_RATE:g} ms) "
        f"{'behind' if delay > 0 else 'ahead of'} the clean speech, which lowers its scores"
        for label, probes in delays.items()
        if probes and (delay := statistics.median_low(probes[:DELAY_PROBES]))
    ]
    scored = {result.mixture: mixtures[result.mixture] for result in results}
    summary = summarise(results, measured_snr=not results[0].noise, measures=scorer.measures)
    problems = sorted(set(problems))  # a bad utterance fails at every SNR
    return Evaluation(scored, systems, scorer.measures, lc_db, results, summary, problems, warnings)


def save_mixtures(mixtures: MixtureSet, folder: Path, problems: list[str]) -> int:
    """Write each mixture under `folder`/clean and `folder`/noisy as float WAV, and count them.

    Mixtures of an earlier set are removed, as they would be scored with these.
    """
    written = set()
    for name, mixture in _made(mixtures, "writing", problems):
        assert mixture.clean is not None
        write_audio(folder / "clean" / f"{name}.wav", mixture.clean, SAMPLE_RATE)
        write_audio(folder / "noisy" / f"{name}.wav", mixture.noisy.audio, SAMPLE_RATE)
        written.add(name)
    for part in ("clean", "noisy") if written else ():
        for path in list(folder.glob(f"{part}/*.wav")):
            if MIXTURE_NAME.fullmatch(path.stem) and printable(path.stem) not in written:
                path.unlink()
    return len(written)


def _made(mixtures: MixtureSet, doing: str, problems: list[str]) -> Iterator[tuple[str, Mixture]]:
    for name, make in Progress(doing, len(mixtures), mixtures.items()):
        try:
            yield name, make()
        except EarmaskError as error:
            problems.append(str(error))
