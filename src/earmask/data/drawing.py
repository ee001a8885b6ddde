"""The random half of a mixture: what to read and how to alter it. `mixing` does the arithmetic.

A draw depends on its seed, epoch and index alone, whatever the batch, worker or rank.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from earmask.data import noises
from earmask.data.cache import Clip
from earmask.data.corpus import Corpus, is_audible, looped, pick
from earmask.errors import EarmaskError, check_range
from earmask.grid import HIGH_HZ, SAMPLE_RATE

SPEED_STEPS = 20  # speeds are multiples of 1/20, so that a batch needs few transform sizes
EQUALISER_KNOTS = 9
DRIFT_KNOTS = 12
ROOM_SAMPLES = 3 * SAMPLE_RATE // 4
_GENERATED = {
    "coloured": noises.coloured_noise,
    "engine": noises.engine_noise,
    "music": noises.music,
    "clatter": noises.clatter,
}
NOISE_KINDS = ("recorded", "babble", "speech_shaped", *_GENERATED)


@dataclass(frozen=True)
class Alteration:
    """How far one source may be changed. docs/training.md describes each setting."""

    share: float = 1
    speed: float = 0
    equaliser_db: float = 0
    drift_db: float = 0
    room_share: float = 0

    def __post_init__(self) -> None:
        for name, high in (
            ("share", 1),
            ("room_share", 1),
            ("speed", 0.5),
            ("equaliser_db", 60),
            ("drift_db", 60),
        ):
            check_range(f"mixing: {name}", getattr(self, name), 0.0, high)


@dataclass(frozen=True)
class Recipe:
    """The `mixing` section of a configuration, which docs/training.md describes."""

    snr_db: Any
    noise_kinds: Mapping[str, float]
    babble_talkers: tuple[int, int] = (8, 8)
    babble_spread_db: float = 0
    second_noise_share: float = 0
    clean_share: float = 0
    noise_only_share: float = 0
    paired_share: float = 1
    band_limited_share: float = 0
    level_dbfs: tuple[float, float] = (-26, -26)
    balance: float = 1
    talker_weights: Mapping[str, float] = field(default_factory=dict)
    class_weights: Mapping[str, float] = field(default_factory=dict)
    speech: Alteration = Alteration()
    noise: Alteration = Alteration()

    def __post_init__(self) -> None:
        if unknown := self.noise_kinds.keys() - set(NOISE_KINDS):
            raise EarmaskError(
                f"noise kind {min(unknown)!r} is not one of {', '.join(NOISE_KINDS)}"
            )
        for name, value in vars(self).items():
            if name.endswith(("_share", "balance")):
                check_range(f"mixing.{name}", value, 0.0, 1)
            for key, weight in value.items() if isinstance(value, Mapping) else ():
                check_range(f"mixing.{name}.{key}", weight, 0.0, 1e6)
        for name, low, high in ("babble_talkers", 1, 200), ("level_dbfs", -100.0, 20):
            if np.shape(ends := getattr(self, name)) != (2,):
                raise EarmaskError(f"mixing.{name} is {ends}, not [low, high]")
            for end in ends:
                check_range(f"mixing.{name}", end, low, high)
        try:
            is_valid = len(self.snr_ranges_db) > 0 and np.isfinite(self.snr_ranges_db).all()
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise EarmaskError(f"SNRs must be numbers or [low, high] ranges, not {self.snr_db}")

    @property
    def snr_ranges_db(self) -> np.ndarray:
        choices = self.snr_db if isinstance(self.snr_db, list | tuple) else [self.snr_db]
        return np.array([np.broadcast_to(choice, 2) for choice in choices], float)


class Source(NamedTuple):
    """Speech or noise as it was read, and what is to be done to it."""

    samples: np.ndarray  # longer or shorter than the mixture, by the change of speed
    equaliser_db: np.ndarray
    drift_db: np.ndarray
    room: np.ndarray | None


class Draw(NamedTuple):
    speech: Source
    noise: Source
    snr_db: float  # infinite for one source alone; NaN for a pair's own
    level_dbfs: float
    passband_hz: tuple[float, float]


class Drawer:
    """Draws mixtures of `samples` from corpora. `twins` maps a clean clip to its recorded noise."""

    def __init__(
        self,
        recipe: Recipe,
        samples: int,
        speech: Sequence[Clip],
        noise: Sequence[Clip] = (),
        rooms: Sequence[Clip] = (),
        twins: Mapping[Clip, Clip] | None = None,
    ) -> None:
        self.recipe, self.samples, self._rooms, self._twins = recipe, samples, rooms, twins
        self._speech = Corpus(speech, recipe.balance, recipe.talker_weights)
        self._noise = Corpus(noise, recipe.balance, recipe.class_weights) if noise else None
        self._snr_ranges_db = recipe.snr_ranges_db
        weights = dict(recipe.noise_kinds) | ({} if noise else {"recorded": 0})
        self._kind_ends = np.cumsum([weights.get(kind, 0) for kind in NOISE_KINDS])
        if not self._kind_ends[-1] > 0:
            raise EarmaskError(
                "there is no noise: give data.noise, or a weight in mixing.noise_kinds"
            )

    def draw(self, seed: int, epoch: int, index: int) -> Draw:
        rng, recipe = np.random.default_rng([seed, epoch, index]), self.recipe
        speech_samples, noise_samples = (
            self._length(a, rng) for a in (recipe.speech, recipe.noise)
        )
        pair = self._pair(speech_samples, rng) if rng.random() < recipe.paired_share else None
        if pair:
            (speech, noise), snr_db = pair, math.nan
        else:
            speech = self._speech.speech(speech_samples, rng)
            noise = self.noise(noise_samples, rng)
            if rng.random() < recipe.second_noise_share:
                second = self.noise(noise_samples, rng) * 10 ** (rng.uniform(-15, 0) / 20)
                noise = noise + second
            low_db, high_db = self._snr_ranges_db[rng.integers(len(self._snr_ranges_db))]
            snr_db = low_db + (high_db - low_db) * rng.random()
        if (chance := rng.random()) < recipe.clean_share + recipe.noise_only_share:
            snr_db = math.inf if chance < recipe.clean_share else -math.inf
        passband_hz = (0.0, math.inf)
        if rng.random() < recipe.band_limited_share:
            top_hz = rng.choice([3400, 3900, rng.uniform(4000, HIGH_HZ)])
            passband_hz = (rng.choice([0, rng.uniform(100, 350)]), top_hz)
        return Draw(
            self._source(speech, recipe.speech, rng),
            self._source(noise, recipe.noise, rng),
            snr_db,
            rng.uniform(*recipe.level_dbfs),
            passband_hz,
        )

    def noise(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """Noise of one of the recipe's kinds, at about unit RMS."""
        kind = NOISE_KINDS[pick(self._kind_ends, rng)]
        if kind == "recorded" and self._noise:
            return self._noise.noise(samples, rng)
        if kind == "speech_shaped":
            speech = [self._speech.speech(samples // 4, rng, pauses=False) for _ in range(8)]
            return noises.speech_shaped_noise(np.concatenate(speech), samples, rng)
        if kind == "babble":
            fewest, most = self.recipe.babble_talkers
            talkers = round(fewest * (most / fewest) ** rng.random())
            gains = 10 ** (rng.normal(0, self.recipe.babble_spread_db * rng.random(), talkers) / 20)
            streams = (float(g) * self._speech.speech(samples, rng, pauses=False) for g in gains)
            return noises.unit_rms(sum(streams, np.zeros(samples, np.float32)))
        return _GENERATED[kind](samples, rng)

    def _pair(self, samples: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
        if not self._twins or not (twin := self._twins.get(clean := self._speech.clip(rng))):
            return None
        start = int(rng.integers(max(clean.samples - samples, 0) + 1))
        speech, noise = (looped(clip, start, samples) for clip in (clean, twin))
        return (speech, noise * (twin.rms / clean.rms)) if is_audible(speech) else None

    def _length(self, alteration: Alteration, rng: np.random.Generator) -> int:
        reach = round(alteration.speed * SPEED_STEPS) * (rng.random() < alteration.share)
        return self.samples // SPEED_STEPS * (SPEED_STEPS + int(rng.integers(-reach, reach + 1)))

    def _source(self, samples: np.ndarray, limits: Alteration, rng: np.random.Generator) -> Source:
        strength = rng.random(2) * (rng.random() < limits.share)
        room = None
        if rng.random() < limits.room_share:
            room = self._room(rng) if self._rooms else noises.simulated_room(ROOM_SAMPLES, rng)
        return Source(
            samples,
            strength[0] * limits.equaliser_db * rng.uniform(-1, 1, EQUALISER_KNOTS),
            strength[1] ** 2 * limits.drift_db * rng.uniform(-1, 1, DRIFT_KNOTS),
            room,
        )

    def _room(self, rng: np.random.Generator) -> np.ndarray:
        """A measured response from its direct sound on, so that the speech is not delayed."""
        response = self._rooms[int(rng.integers(len(self._rooms)))].read(0, 2 * SAMPLE_RATE)
        response = response[np.abs(response).argmax() :][:ROOM_SAMPLES]
        return np.pad(response / np.linalg.norm(response), (0, ROOM_SAMPLES - len(response)))
