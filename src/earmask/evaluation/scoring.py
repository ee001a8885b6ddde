"""Score every system's output for one mixture, and say why a score is undefined."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from earmask._core.grid import SAMPLE_RATE
from earmask._core.isolation import run_isolated
from earmask.auditory import Filterbank
from earmask.evaluation.mixtures import Mixture
from earmask.evaluation.systems import IDEAL_BINARY, Ideal, Output
from earmask.hearing.audiograms import Audiogram
from earmask.metrics import stoi_and_estoi
from earmask.metrics.signals import PESQ_LIMIT_S
from earmask.metrics.table import MEASURES, Case, Measure, intelligibility
from earmask.metrics.words import Recogniser, transcript_of

_LONG_CLIP_SAMPLES = 60 * SAMPLE_RATE


@dataclass(frozen=True, slots=True)
class MixtureScores:
    """One system on one mixture. A measure that does not apply is in neither of the mappings."""

    mixture: str
    utterance: str
    noise: str
    snr_db: float
    system: str
    scores: dict[str, float]
    undefined: dict[str, str]  # each measure's reason
    counts: dict[str, int]  # those of the pooled measures


class Scorer:
    """The measures whose needs an evaluation can meet. Those for listeners come once for each.

    Args:
        options: The optional measures that were asked for, such as "pesq".
    """

    def __init__(
        self,
        has_clean: bool,
        options: Collection[str] = (),
        listeners: Mapping[str, Audiogram] | None = None,
        recogniser: Recogniser | None = None,
    ) -> None:
        met = {"clean": has_clean, "mask": has_clean, "listener": listeners, "words": recogniser}
        self.measures: dict[str, Measure] = {}
        self._audiograms: dict[str, Audiogram] = {}
        self._recogniser = recogniser
        self._spoken: dict[str, list[str] | None] = {}
        for key, measure in MEASURES.items():
            if measure.option not in (None, *options) or not all(map(met.get, measure.needs)):
                continue
            if "listener" not in measure.needs:
                self.measures[key] = measure
                continue
            for name, audiogram in (listeners or {}).items():
                self.measures[f"{key} {name}"] = measure._replace(label=f"{measure.label} {name}")
                self._audiograms[f"{key} {name}"] = audiogram

    def score(
        self,
        name: str,
        mixture: Mixture,
        outputs: Mapping[str, Output],
        ideals: Mapping[Filterbank, Ideal],
    ) -> list[MixtureScores]:
        """One result for each of `outputs`."""
        clean, spoken, failure = mixture.clean, None, None
        try:
            spoken = self._words_spoken(mixture)
        except Exception as error:  # a bad transcript may not cost the other results
            failure = _cause(error)
        cases = [
            Case(one.audio, mixture.noisy.audio, clean, one.mask, filterbank=one.filterbank)
            for one in outputs.values()
        ]
        # The work on the clean speech is shared, unless all outputs at once would fill the memory.
        if clean is not None and len(clean) < _LONG_CLIP_SAMPLES:
            together = stoi_and_estoi(torch.stack([case.audio for case in cases]), clean)
            for case, scores in zip(cases, zip(*together, strict=True), strict=True):
                case.results[intelligibility] = scores
        results = []
        for system, case in zip(outputs, cases, strict=True):
            if ideal := ideals.get(case.filterbank):
                case.ideal_mask, case.loudness_weights = ideal.binary, ideal.weights
            case.spoken = spoken
            result = MixtureScores(
                name, mixture.utterance, mixture.noise_name, mixture.snr_db, system, {}, {}, {}
            )
            for key, measure in self.measures.items():
                is_infinite = (system, key) == (IDEAL_BINARY, "ibm_snr_db")  # by definition
                if failure and "words" in measure.needs:
                    result.undefined[key] = f"{measure.label} failed: {failure}"
                elif not is_infinite and (case.mask is not None or "mask" not in measure.needs):
                    self._add(result, key, case)
            results.append(result)
        return results

    def _add(self, result: MixtureScores, key: str, case: Case) -> None:
        measure = self.measures[key]
        if reason := _unscorable(measure, case):
            result.undefined[key] = reason
            return
        try:
            if "words" in measure.needs and case.heard is None and self._recogniser:
                case.heard = self._recogniser.words_in(case.audio)
            case.audiogram = self._audiograms.get(key)
            if measure.is_isolated:
                value = float(run_isolated(measure.score, replace(case, results={})))
            else:
                value = float(measure.score(case))
            if measure.pooled_from:
                result.counts.update(case.once(measure.pooled_from))
        except Exception as error:  # no measure's failure may cost the other results
            result.undefined[key] = f"{measure.label} failed: {_cause(error)}"
            return
        if math.isfinite(value):
            result.scores[key] = value
        else:
            result.undefined[key] = _reason(key, measure, value, case)

    def _words_spoken(self, mixture: Mixture) -> list[str] | None:
        """From the utterance's transcript or, if it has none, as recognised in the clean speech."""
        if not (recogniser := self._recogniser):
            return None
        if mixture.utterance not in self._spoken:
            words = None
            if (text := transcript_of(mixture.path)) is not None:
                words = recogniser.words_of(text)
            elif mixture.clean is not None and len(mixture.clean) > SAMPLE_RATE // 10:
                words = recogniser.words_in(mixture.clean)
            self._spoken[mixture.utterance] = words
        return self._spoken[mixture.utterance]


def delay_samples(estimate: Tensor, clean: Tensor) -> int:
    """How far `estimate` lags `clean`, from the peak of their cross-correlation."""
    estimate, clean = estimate[:_LONG_CLIP_SAMPLES], clean[:_LONG_CLIP_SAMPLES]
    points = 1 << (2 * len(clean) + 1).bit_length()
    cross = torch.fft.rfft(estimate, points) * torch.fft.rfft(clean, points).conj()
    peak = int(torch.fft.irfft(cross).abs().argmax())
    return peak if peak < points // 2 else peak - points


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__


def _unscorable(measure: Measure, case: Case) -> str | None:
    if len(case.audio) < measure.shortest_s * SAMPLE_RATE:
        return f"too short: under {measure.shortest_s} s"
    if case.clean is not None and not case.clean.any():
        return "the clean speech is silent"
    if "mask" in measure.needs and case.ideal_mask is None:
        return "the noisy file is not the clean one plus noise: it is rescaled, delayed or swapped"
    if "words" in measure.needs and not case.spoken:
        return "there is no transcript, or it has no words"
    return None


def _reason(key: str, measure: Measure, value: float, case: Case) -> str:
    if math.isinf(value):
        return "infinite: the output is " + ("exact" if value > 0 else "unrelated to the speech")
    if "mask" in measure.needs:
        return "the ideal mask is all zeros or all ones"
    if not case.audio.any():
        return "the output is silent"
    if key == "pesq":
        if len(case.audio) > PESQ_LIMIT_S * SAMPLE_RATE:
            return f"too long for PESQ: over {PESQ_LIMIT_S} s"
        return "PESQ found no speech, or more than its 50 utterances"
    if key == "si_sdr_db":
        return "the clean speech or the output is a constant"
    if key in ("stoi", "estoi"):
        return f"too short: under {measure.shortest_s} s once silence is removed"
    return f"{measure.label} has no value"
