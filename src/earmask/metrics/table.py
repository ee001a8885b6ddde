"""The table of measures that an evaluation reports. Each entry says what it needs."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from earmask._core.errors import check_choice
from earmask._core.registry import Registry
from earmask.auditory import PAPER_FILTERBANK, Filterbank
from earmask.metrics import predictors
from earmask.metrics.intelligibility import stoi_and_estoi
from earmask.metrics.lwhf import LwhfWeights, lwhf_of
from earmask.metrics.masks import MaskCounts, count_units, ibm_modulated_snr
from earmask.metrics.signals import pesq, si_sdr
from earmask.metrics.words import count_words_right

NEEDS = ("clean", "mask", "listener", "words")


@dataclass
class Case:
    """What a measure is given: one system's output for one mixture, and what is known about it.

    Attributes:
        audio: The system's output, (samples,) at 16 kHz.
        noisy: The system's input, (samples,).
        clean: The clean speech, for a measure that needs "clean".
        mask: The system's binary mask, (frames, bands), for a measure that needs "mask".
        ideal_mask: The ideal binary mask, likewise.
        audiogram: Thresholds in dB HL by frequency in hertz, for a measure that needs "listener".
        heard: The words that the recogniser heard, for a measure that needs "words".
        spoken: The true words, likewise.

    Example:
        >>> case = Case(audio=torch.ones(160), noisy=torch.full((160,), 2.0))
        >>> case.audio.norm() / case.noisy.norm()
        tensor(0.5000)
    """

    audio: Tensor
    noisy: Tensor
    clean: Any = None
    mask: Any = None
    ideal_mask: Any = None
    audiogram: Any = None
    heard: Any = None
    spoken: Any = None
    filterbank: Filterbank = PAPER_FILTERBANK
    loudness_weights: LwhfWeights | None = None
    results: dict[object, Any] = field(default_factory=dict)

    def once(self, compute: Callable[["Case"], Any]) -> Any:
        """The result of a computation that several measures share."""
        if compute not in self.results:
            self.results[compute] = compute(self)
        return self.results[compute]


class Measure(NamedTuple):
    """One column of the results.

    Attributes:
        score: Gives a number for a case, or NaN if it is undefined.
        needs: Some of `NEEDS`. The measure is scored wherever they are met.
        option: The command-line option that asks for it, if it is not always scored.
        pooled_from: Gives a case's counts by name. A set's value is then `pool` of their sums.
        shortest_s: Shorter clips are counted apart.
        is_isolated: It runs in a process of its own, so that a crash loses only one score.
    """

    label: str
    score: Callable[[Case], Any]
    needs: tuple[str, ...] = ("clean",)
    decimals: int = 3
    scale: float = 1
    option: str | None = None
    pooled_from: Callable[[Case], Mapping[str, int]] | None = None
    pool: Callable[[Mapping[str, Any]], Any] | None = None
    shortest_s: float = 0.41  # one segment of STOI
    is_isolated: bool = False

    def format(self, value: float, sign: str = "") -> str:
        if not math.isfinite(value):
            return "–"
        return f"{value * self.scale:{sign}z.{self.decimals}f}"


def intelligibility(case: Case) -> tuple[Tensor, Tensor]:
    return stoi_and_estoi(case.audio, case.clean)


def _lwhf_terms(case: Case) -> Any:
    assert case.loudness_weights is not None
    return lwhf_of(case.mask, case.ideal_mask, case.loudness_weights)


def _unit_counts(case: Case) -> dict[str, int]:
    return {name: int(n) for name, n in count_units(case.mask, case.ideal_mask)._asdict().items()}


def _word_counts(case: Case) -> dict[str, int]:
    return {
        "words_right": count_words_right(case.spoken, case.heard),
        "words_spoken": len(case.spoken),
    }


def _dnsmos(case: Case) -> dict[str, float]:
    return predictors.dnsmos(case.audio.numpy())


def _from_counts(label: str, count: Any, pool: Any, needs: str, **settings: Any) -> Measure:
    def score(case: Case) -> Any:
        return pool({name: torch.tensor(float(n)) for name, n in case.once(count).items()})

    return Measure(label, score, (needs,), pooled_from=count, pool=pool, **settings)


def _mask_rate(label: str, name: str, **settings: Any) -> Measure:
    def pool(sums: Mapping[str, Any]) -> Any:
        return getattr(MaskCounts(*(sums[count] for count in MaskCounts._fields)), name)

    return _from_counts(label, _unit_counts, pool, "mask", **settings)


def _for_listeners(label: str, predict: Callable[..., float]) -> Measure:
    def score(case: Case) -> float:
        return predict(case.audio.numpy(), case.clean.numpy(), case.audiogram)

    return Measure(label, score, ("clean", "listener"), shortest_s=0.5, is_isolated=True)


def _opinion(label: str, key: str) -> Measure:
    return Measure(label, lambda case: case.once(_dnsmos)[key], (), 2, option="dnsmos")


_PERCENT: dict[str, Any] = {"decimals": 1, "scale": 100}
MEASURES: Registry[Measure] = Registry(
    "measure",
    {
        "stoi": Measure("STOI", lambda case: case.once(intelligibility)[0]),
        "estoi": Measure("ESTOI", lambda case: case.once(intelligibility)[1]),
        "si_sdr_db": Measure("SI-SDR dB", lambda case: si_sdr(case.audio, case.clean), decimals=1),
        "pesq": Measure(
            "PESQ",
            lambda case: pesq(case.audio, case.clean, isolated=True),
            decimals=2,
            option="pesq",
        ),
        "words": _from_counts(
            "Words %",
            _word_counts,
            lambda n: n["words_right"] / n["words_spoken"],
            "words",
            shortest_s=0.1,
            **_PERCENT,
        ),
        "haspi": _for_listeners("HASPI", predictors.haspi),
        "hasqi": _for_listeners("HASQI", predictors.hasqi),
        "dnsmos": _opinion("DNSMOS", "ovrl_mos"),
        "dnsmos_sig": _opinion("SIG", "sig_mos"),
        "dnsmos_bak": _opinion("BAK", "bak_mos"),
        "lwhf": Measure("LWHF", lambda case: case.once(_lwhf_terms).score, ("mask",)),
        "r1": Measure("R1", lambda case: case.once(_lwhf_terms).r1, ("mask",)),
        "r2": Measure("R2", lambda case: case.once(_lwhf_terms).r2, ("mask",)),
        "hit_fa": _mask_rate("HIT-FA %", "hit_fa", **_PERCENT),
        "hit": _mask_rate("HIT %", "hit", **_PERCENT),
        "fa": _mask_rate("FA %", "fa", **_PERCENT),
        "accuracy": _mask_rate("Accuracy %", "accuracy", **_PERCENT),
        "ibmr": _mask_rate("IBMR", "ibmr"),
        "ibm_snr_db": Measure(
            "IBM-SNR dB",
            lambda case: ibm_modulated_snr(case.mask, case.ideal_mask, case.noisy, case.filterbank),
            ("mask",),
            decimals=1,
        ),
    },
)


def register_measure[Function: Callable[..., Any]](
    name: str, *, label: str | None = None, needs: Collection[str] = ("clean",), decimals: int = 3
) -> Callable[[Function], Function]:
    """Add a function to the measures that `earmask evaluate` scores.

    The function takes a `Case` and returns a number, or NaN if it is undefined. It runs in a
    process of its own.

    Args:
        name: Its key in the result files.
        label: Its heading in tables; by default the name.
        needs: Some of "clean", "mask", "listener" and "words".
        decimals: How many are shown.

    Example:
        >>> @register_measure("level_db", needs=())
        ... def level_db(case):
        ...     return 10 * case.audio.square().mean().log10()
    """
    for need in needs:
        check_choice("an entry of needs", need, NEEDS)

    def register(function: Function) -> Function:
        MEASURES.add(
            name, Measure(label or name, function, tuple(needs), decimals, is_isolated=True)
        )
        return function

    return register
