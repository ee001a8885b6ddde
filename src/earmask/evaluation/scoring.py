"""Score every system's output for one mixture, and say why a score is undefined."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

import torch
from torch import Tensor

from earmask import metrics
from earmask._core.grid import SAMPLE_RATE
from earmask.auditory import Filterbank
from earmask.evaluation.measures import MASK_MEASURES, POOLED_MEASURES, SIGNAL_MEASURES
from earmask.evaluation.mixtures import Mixture
from earmask.evaluation.systems import IDEAL_BINARY, Ideal, Output
from earmask.metrics.signals import PESQ_LIMIT_S

SHORTEST_CLIP_S = 0.41  # one segment of STOI


@dataclass(frozen=True, slots=True)
class Result:
    """One system on one mixture. A measure that does not apply is in neither of the mappings."""

    mixture: str
    utterance: str
    noise: str
    snr_db: float
    system: str
    scores: dict[str, float]
    undefined: dict[str, str]  # each measure's reason
    counts: dict[str, int]  # the fields of MaskCounts


def score_mixture(
    name: str,
    mixture: Mixture,
    outputs: Mapping[str, Output],
    ideals: Mapping[Filterbank, Ideal],
    pesq_processes: Executor | None,
) -> list[Result]:
    """One result for each of `outputs`. PESQ is scored only if there are processes for it."""
    unscorable = _unscorable(mixture.clean)
    estimates = torch.stack([output.audio for output in outputs.values()])
    signal_scores = _signal_scores(estimates, mixture.clean, pesq_processes)
    results = []
    for index, (system, output) in enumerate(outputs.items()):
        values = {key: float(scores[index]) for key, scores in signal_scores.items()}
        counts: dict[str, int] = {}
        if output.mask is not None:
            values |= dict.fromkeys(MASK_MEASURES, math.nan)
            if ideals and not unscorable:
                mask_scores, counts = _mask_scores(
                    output.mask, output.filterbank, ideals[output.filterbank], mixture.noisy.audio
                )
                values |= mask_scores
            if system == IDEAL_BINARY:
                del values["ibm_snr_db"]  # infinite by definition
        undefined = {
            key: unscorable or _reason(key, value, mixture, output)
            for key, value in values.items()
            if unscorable or not math.isfinite(value)
        }
        scores = {key: value for key, value in values.items() if key not in undefined}
        about = (name, mixture.utterance, mixture.noise_name, mixture.snr_db)
        results.append(Result(*about, system, scores, undefined, counts))
    return results


def delay_samples(estimate: Tensor, clean: Tensor) -> int:
    """How far `estimate` lags `clean`, from the peak of their cross-correlation."""
    points = 1 << (2 * len(clean) + 1).bit_length()
    cross = torch.fft.rfft(estimate, points) * torch.fft.rfft(clean, points).conj()
    peak = int(torch.fft.irfft(cross).abs().argmax())
    return peak if peak < points // 2 else peak - points


def _signal_scores(
    estimates: Tensor, clean: Tensor, processes: Executor | None
) -> dict[str, Tensor]:
    stoi, estoi = metrics.stoi_and_estoi(estimates, clean)
    scores = {"stoi": stoi, "estoi": estoi, "si_sdr_db": metrics.si_sdr(estimates, clean)}
    return (scores | {"pesq": metrics.pesq(estimates, clean, processes)}) if processes else scores


def _mask_scores(
    mask: Tensor, filterbank: Filterbank, ideal: Ideal, noisy: Tensor
) -> tuple[dict[str, float], dict[str, int]]:
    counts = metrics.count_units(mask, ideal.binary)
    terms = metrics.lwhf_of(mask, ideal.binary, ideal.weights)
    scores = {"lwhf": terms.score, "r1": terms.r1, "r2": terms.r2}
    scores |= {key: getattr(counts, key) for key in POOLED_MEASURES}
    if mask is not ideal.binary:
        scores["ibm_snr_db"] = metrics.ibm_modulated_snr(mask, ideal.binary, noisy, filterbank)
    return (
        {key: float(score) for key, score in scores.items()},
        {key: int(count) for key, count in counts._asdict().items()},
    )


def _unscorable(clean: Tensor) -> str:
    if len(clean) < SHORTEST_CLIP_S * SAMPLE_RATE:
        return f"too short: under {SHORTEST_CLIP_S} s"
    return "" if clean.any() else "the clean speech is silent"


def _reason(key: str, value: float, mixture: Mixture, output: Output) -> str:
    if math.isinf(value):
        return "infinite: the output is " + ("exact" if value > 0 else "unrelated to the speech")
    if key not in SIGNAL_MEASURES:
        if mixture.noise is None:
            return (
                "the noisy file is not the clean one plus noise: it is rescaled, delayed or swapped"
            )
        return "the ideal mask is all zeros or all ones"
    if not output.audio.any():
        return "the output is silent"
    if key == "pesq":
        too_long = len(mixture.clean) > PESQ_LIMIT_S * SAMPLE_RATE
        return f"too long for PESQ: over {PESQ_LIMIT_S} s" if too_long else "PESQ found no speech"
    if key == "si_sdr_db":
        return "the clean speech or the output is a constant"
    return f"too short: under {SHORTEST_CLIP_S} s once silence is removed"
