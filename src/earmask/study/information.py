"""Information transfer (Miller and Nicely 1955) and SINFA (Wang and Bilger 1973)."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from earmask._core.errors import EarmaskError

# Bits, or proportions, that differ by less than this differ only by rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Transfer:
    """What a feature holds and what reached the listener, in bits a trial."""

    stimulus_bits: float
    transmitted_bits: float

    @property
    def relative(self) -> float:
        """T / H, from 0 to 1; NaN if the feature did not vary."""
        if self.stimulus_bits < _ROUNDING:
            return math.nan
        return min(self.transmitted_bits / self.stimulus_bits, 1.0)


@dataclass(frozen=True)
class SinfaStep:
    """Each remaining feature's transfer, given the features of earlier steps, and the winners."""

    transfers: dict[str, Transfer]
    chosen: list[str]


def information_transfer(counts: ArrayLike, classes: Sequence[Hashable]) -> float:
    """Compute how much of one feature's information was transferred (Miller and Nicely 1955).

    With rows and columns merged by class, T = Σ p_ij·log2(p_ij / (p_i·p_j)). The result is T over
    the entropy of the spoken classes.

    Args:
        counts: A square confusion matrix, with a row for each sound spoken and a column for each
            sound heard.
        classes: Each sound's value of the feature.

    Returns:
        The relative transfer, from 0 to 1.

    Example:
        >>> round(information_transfer([[9, 1], [1, 9]], ["voiceless", "voiced"]), 3)
        0.531
    """
    relative = transfer(counts, classes).relative
    if math.isnan(relative):
        raise EarmaskError("every spoken sound is in one class, so there is nothing to transfer")
    return relative


def transfer(
    counts: ArrayLike, classes: Sequence[Hashable], given: Sequence[Hashable] | None = None
) -> Transfer:
    """A feature's entropy and transfer, within the groups of sounds that `given` marks alike.

    H weights each group by P(spoken in it), and T by P(spoken and heard in it).
    """
    joint = _probabilities(counts, len(classes))
    members = _membership(classes)
    stimulus_bits = transmitted_bits = 0.0
    for group in _membership([0] * len(classes) if given is None else given).T:
        inside = members[group].astype(float)
        merged = inside.T @ joint[np.ix_(group, group)] @ inside
        stimulus_bits += _weighted_entropy(joint[group].sum(1) @ inside)
        transmitted_bits += (
            _weighted_entropy(merged.sum(0))
            + _weighted_entropy(merged.sum(1))
            - _weighted_entropy(merged)
        )
    return Transfer(stimulus_bits, transmitted_bits if transmitted_bits > _ROUNDING else 0.0)


def sinfa(counts: ArrayLike, features: Mapping[str, Sequence[Hashable]]) -> list[SinfaStep]:
    """Run a sequential information analysis, SINFA (Wang and Bilger 1973).

    Each step takes the best-transmitted feature, and holds it fixed in the steps that follow. Tied
    features enter together, and a feature that the chosen ones already determine is dropped.

    Args:
        counts: A square confusion matrix, with a row for each sound spoken.
        features: By the name of a feature, each sound's value of it.

    Returns:
        A list of steps. Each has the `transfers` of the remaining features, and those `chosen`.

    Example:
        >>> counts = [[7, 3, 0, 0], [3, 7, 0, 0], [0, 0, 7, 3], [0, 0, 3, 7]]  # p, t, b, d
        >>> features = {"voicing": [0, 0, 1, 1], "place": [0, 1, 0, 1]}
        >>> [step.chosen for step in sinfa(counts, features)]
        [['voicing'], ['place']]
    """
    steps: list[SinfaStep] = []
    held: list[Sequence[Hashable]] = []
    while True:
        given = list(zip(*held, strict=True)) or None
        transfers = {name: transfer(counts, values, given) for name, values in features.items()}
        transfers = {name: t for name, t in transfers.items() if not math.isnan(t.relative)}
        if not transfers:
            return steps
        best = max(t.relative for t in transfers.values())
        chosen = [name for name, t in transfers.items() if t.relative > best - _ROUNDING]
        steps.append(SinfaStep(transfers, chosen))
        held += [features[name] for name in chosen]


def _probabilities(counts: ArrayLike, sounds: int) -> np.ndarray:
    matrix = np.asarray(counts, dtype=float)
    if matrix.shape != (sounds, sounds):
        raise EarmaskError(f"{sounds} sounds need {sounds} × {sounds} counts, not {matrix.shape}")
    if not np.isfinite(matrix).all() or (matrix < 0).any() or not matrix.any():
        raise EarmaskError("counts must be finite, not negative and not all zero")
    return matrix / matrix.sum()


def _membership(classes: Iterable[Hashable]) -> np.ndarray:
    """(sounds, classes), true where a sound is in a class."""
    # The elements of a tensor hash by identity, so equal ones would count as different classes.
    values = classes.tolist() if hasattr(classes, "tolist") else classes
    codes: dict[Hashable, int] = {}
    indices = [codes.setdefault(value, len(codes)) for value in values]
    return np.eye(len(codes), dtype=bool)[indices]


def _weighted_entropy(probabilities: np.ndarray) -> float:
    """Σp times the entropy of p / Σp, in bits."""
    p = probabilities[probabilities > 0]
    return float(np.sum(p * np.log2(p.sum() / p)))
