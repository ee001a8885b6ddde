"""Fit LWHF's seven parameters to listeners' scores."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from scipy.optimize import least_squares
from torch import Tensor

from earmask import metrics
from earmask._core.errors import EarmaskError
from earmask.metrics import LwhfParameters
from earmask.metrics.loudness import LOUDNESS_EXPONENT
from earmask.metrics.lwhf import PAPER, TARGET_RMS
from earmask.study.mask_errors import (
    GROUP_SNR_DB,
    GROUPS,
    IDEAL,
    Condition,
    Trial,
    mask_name,
    pearson,
)
from earmask.study.orders import seeded
from earmask.study.percent_correct import SCORE_COLUMNS
from earmask.study.responses import QUIET
from earmask.tables import read_table

CONDITION_RANGE = (5, 200)
FOLDS = 10
SEARCH_FACTOR = 3
# Draws a parameter that the scores say nothing about back to the paper's value.
PULL = 0.01
LOUDNESS_STEP, LOUDNESS_LEVELS = 0.02, 400

_ALIASES = {
    "mask": "condition",
    "snr": "snr_db",
    **dict.fromkeys(["words_correct", "percent_correct", "intelligibility"], "score"),
}


@dataclass(frozen=True)
class Fit:
    """One set of parameters, and how well its LWHF follows the scores."""

    parameters: LwhfParameters
    lwhf: np.ndarray
    r: float
    cross_validated_r: float
    # By parameter, the change in r when it alone is 10 % lower, and 10 % higher.
    sensitivity: dict[str, tuple[float, float]]


class LoudnessHistograms:
    """The hits, misses and false alarms of each condition and item, counted by loudness.

    LWHF depends on the audio only through these, so a fit tries parameters without touching it.
    """

    def __init__(self, trials: Iterable[Trial], conditions: Sequence[Condition]) -> None:
        counts = defaultdict(list)
        for trial in trials:
            present = trial.reference.bool()
            target, masker = _levels(trial.target_power), _levels(trial.masker_power)
            for condition, kept in zip(trial.conditions, trial.masks.bool(), strict=True):
                outcomes = (
                    target[kept & present],
                    target[~kept & present],
                    masker[kept & ~present],
                )
                counts[condition].append(torch.stack([_histogram(x) for x in outcomes]))
        # (conditions, items, outcomes, levels)
        self._counts = torch.stack([torch.stack(counts[c]) for c in conditions])
        # The power, at any one frequency, that has each level of loudness.
        self._hz = torch.tensor([1000.0], dtype=torch.float64)
        levels = LOUDNESS_STEP * torch.arange(LOUDNESS_LEVELS, dtype=torch.float64)[:, None]
        unit = metrics.loudness(torch.ones_like(self._hz), self._hz)
        self._power = (levels / unit) ** (1 / LOUDNESS_EXPONENT)

    def lwhf(self, parameters: LwhfParameters) -> np.ndarray:
        """Each condition's mean score."""
        rms = torch.tensor(TARGET_RMS)
        weights = metrics.unit_weights(self._power, self._power, self._hz, rms, parameters)
        # Three units then stand for a whole item: one hit, one miss and one false alarm.
        mu, nu = (self._counts @ torch.cat(weights, dim=-1))[..., None, :, :].unbind(-1)
        mask, reference = torch.tensor([[1, 0, 1]]), torch.tensor([[1, 1, 0]])
        terms = metrics.lwhf_of(mask, reference, metrics.LwhfWeights(mu, nu), parameters)
        return terms.score.nanmean(-1).numpy()


def read_scores(path: str | Path) -> dict[Condition, float]:
    """Each condition's mean score, from the columns `condition`, `score` and perhaps `snr_db`."""
    table = read_table(path, ["condition", "score"], aliases=_ALIASES)
    scores = defaultdict(list)
    for row in table:
        name = row["condition"]
        if name.casefold() == QUIET:  # which has no mask to score
            continue
        try:
            mask = mask_name(name)
        except EarmaskError as error:
            raise row.error("condition", str(error)) from None
        snr_db = row.number("snr_db", "dB") if "snr_db" in table.columns else GROUP_SNR_DB
        if row["score"].endswith("%") != table.rows[0]["score"].endswith("%"):
            raise row.error("score", "either every score or none must end in %")
        if mask not in (IDEAL, *GROUPS) and "snr_db" not in table.columns:
            raise row.error("condition", f"{name} needs an SNR; add the column snr_db")
        scores[Condition(mask, snr_db)].append(row.number("score"))
    table.name_unused(SCORE_COLUMNS)
    return {condition: fmean(values) for condition, values in scores.items()}


def fit_lwhf(
    scores: Mapping[Condition, float], trials: Iterable[Trial], seed: int = 0
) -> dict[str, Fit]:
    """The "paper" parameters and the "fitted" ones, which maximise Pearson's r with `scores`.

    Each parameter is sought within a factor of 3 of the paper's. For cross-validation, each tenth
    of the conditions is predicted by parameters and a line (LWHF to score) fitted to the rest.
    """
    fewest, most = CONDITION_RANGE
    if not fewest <= len(scores) <= most or len(set(scores.values())) < 2:
        raise EarmaskError(f"a fit needs {fewest} to {most} conditions whose scores differ")
    histograms = LoudnessHistograms(trials, list(scores))
    listeners = np.array(list(scores.values()))
    listeners = (listeners - listeners.mean()) / listeners.std()
    fold_of = seeded(seed, "folds").permutation(len(scores)) % FOLDS

    def search(used: np.ndarray) -> LwhfParameters:
        def scaled(log_factors: np.ndarray) -> LwhfParameters:
            return LwhfParameters(*(np.exp(log_factors) * astuple(PAPER)).tolist())

        def residuals(log_factors: np.ndarray) -> np.ndarray:
            errors = _predict(histograms.lwhf(scaled(log_factors)), listeners, used) - listeners
            return np.concatenate([errors[used] / math.sqrt(used.sum()), PULL * log_factors])

        limit, start = math.log(SEARCH_FACTOR), np.zeros(len(astuple(PAPER)))
        return scaled(least_squares(residuals, start, bounds=(-limit, limit), ftol=1e-5).x)

    def r_of(parameters: LwhfParameters) -> float:
        return pearson(histograms.lwhf(parameters), listeners)

    fits = {}
    for name, choose in (("paper", lambda _: PAPER), ("fitted", search)):
        held_out = np.empty(len(scores))
        for fold in np.unique(fold_of):
            used = fold_of != fold
            held_out[~used] = _predict(histograms.lwhf(choose(used)), listeners, used)[~used]
        best = choose(np.full(len(scores), True))
        r = r_of(best)
        sensitivity = {
            key: (
                r_of(replace(best, **{key: 0.9 * x})) - r,
                r_of(replace(best, **{key: 1.1 * x})) - r,
            )
            for key, x in asdict(best).items()
        }
        fits[name] = Fit(best, histograms.lwhf(best), r, pearson(held_out, listeners), sensitivity)
    return fits


def _predict(lwhf: np.ndarray, scores: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Scores from the rising straight line that best fits the conditions `used`."""
    centred = lwhf - lwhf[used].mean()
    slope = centred[used] @ scores[used] / (centred[used] @ centred[used] or 1)
    return scores[used].mean() + max(slope, 0) * centred


def _levels(power: Tensor) -> Tensor:
    loudness = metrics.loudness(power, metrics.stft_frequencies_hz())
    return (loudness / LOUDNESS_STEP).clamp_max(LOUDNESS_LEVELS - 2).double()


def _histogram(levels: Tensor) -> Tensor:
    """Each unit is shared between the levels on either side, which makes the error second-order."""
    below, share = levels.long(), levels.frac()
    counts = levels.new_zeros(LOUDNESS_LEVELS)
    return counts.index_add_(0, below, 1 - share).index_add_(0, below + 1, share)
