"""Draw the clips and the augmentation of each training mixture. `mixing` then applies them.

A draw depends on its seed, epoch and index alone, whatever the batch, worker or rank.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from earmask._core.errors import EarmaskError
from earmask._core.grid import HIGH_HZ, SAMPLE_RATE
from earmask.data import noises
from earmask.data.cache import Clip
from earmask.data.config import NOISE_KINDS, AugmentationConfig, MixingConfig, snr_ranges_db
from earmask.data.corpus import Corpus, is_audible, pick
from earmask.data.scenes import Scene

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
    gains_db: np.ndarray | None  # (2, frames) changes of level in the speech and in the noise


class MixtureSampler:
    """Draws mixtures of `samples` from corpora. `twins` maps a clean clip to its recorded noise."""

    def __init__(
        self,
        config: MixingConfig,
        samples: int,
        speech: Sequence[Clip],
        noise: Sequence[Clip] = (),
        rooms: Sequence[Clip] = (),
        twins: Mapping[Clip, Clip] | None = None,
        voices: Sequence[Clip] = (),
    ) -> None:
        self.config, self.samples, self._rooms, self._twins = config, samples, rooms, twins
        self._speech = Corpus(speech, config.balance, config.talker_weights)
        # Laughs are short, and would be lost among long songs if duration counted.
        self._voices = Corpus(voices, balance=0) if voices else None
        self._noise = Corpus(noise, config.balance, config.class_weights) if noise else None
        self._snr_ranges_db = snr_ranges_db(config.snr_db)
        weights = dict(config.noise_kinds) | ({} if noise else {"recorded": 0})
        self._kind_ends = np.cumsum([weights.get(kind, 0) for kind in NOISE_KINDS])
        if not self._kind_ends[-1] > 0:
            raise EarmaskError(
                "there is no noise: give data.noise, or a weight in mixing.noise_kinds"
            )

    def draw(self, seed: int, epoch: int, index: int) -> Draw:
        rng, config = np.random.default_rng([seed, epoch, index]), self.config
        speech_samples, noise_samples = (
            self._length(a, rng) for a in (config.speech, config.noise)
        )
        pair = self._pair(speech_samples, rng) if rng.random() < config.paired_share else None
        if pair:
            (speech, noise), snr_db, gains_db = pair, math.nan, None
        else:
            speech = self._speech.speech(speech_samples, rng)
            noise = self.noise(noise_samples, rng)
            if rng.random() < config.second_noise_share:
                second = self.noise(noise_samples, rng) * 10 ** (rng.uniform(-15, 0) / 20)
                noise = noise + second
            low_db, high_db = self._snr_ranges_db[rng.integers(len(self._snr_ranges_db))]
            scene = Scene(speech, noise, low_db + (high_db - low_db) * rng.random(), self.samples)
            scene.add_events(config, self._speech, self._voices, rng)
            snr_db, gains_db = scene.snr_db, scene.gains_db
        if (chance := rng.random()) < config.clean_share + config.noise_only_share:
            snr_db = math.inf if chance < config.clean_share else -math.inf
        passband_hz = (0.0, math.inf)
        if rng.random() < config.band_limited_share:
            top_hz = rng.choice([3400, 3900, rng.uniform(4000, HIGH_HZ)])
            passband_hz = (float(rng.choice([0, rng.uniform(100, 350)])), float(top_hz))
        return Draw(
            self._source(speech, config.speech, rng),
            self._source(noise, config.noise, rng),
            snr_db,
            rng.uniform(config.level_dbfs[0], config.level_dbfs[1]),
            passband_hz,
            gains_db,
        )

    def noise(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """Noise of one of the configured kinds, at about unit RMS."""
        kind = NOISE_KINDS[pick(self._kind_ends, rng)]
        if kind == "recorded" and self._noise:
            return self._noise.noise(samples, rng)
        if kind == "speech_shaped":
            speech = [self._speech.speech(samples // 4, rng, pauses=False) for _ in range(8)]
            return noises.speech_shaped_noise(np.concatenate(speech), samples, rng)
        if kind == "babble":
            fewest, most = self.config.babble_talkers
            talkers = round(fewest * (most / fewest) ** rng.random())
            gains = 10 ** (rng.normal(0, self.config.babble_spread_db * rng.random(), talkers) / 20)
            streams = (float(g) * self._speech.speech(samples, rng, pauses=False) for g in gains)
            return noises.babble(streams)
        return _GENERATED[kind](samples, rng)

    def _pair(self, samples: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
        if not self._twins or not (twin := self._twins.get(clean := self._speech.clip(rng))):
            return None
        start = int(rng.integers(max(clean.samples - samples, 0) + 1))
        speech, noise = (noises.looped(clip, start, samples) for clip in (clean, twin))
        return (speech, noise * (twin.rms / clean.rms)) if is_audible(speech) else None

    def _length(self, limits: AugmentationConfig, rng: np.random.Generator) -> int:
        reach = round(limits.speed * SPEED_STEPS) * (rng.random() < limits.share)
        return self.samples // SPEED_STEPS * (SPEED_STEPS + int(rng.integers(-reach, reach + 1)))

    def _source(
        self, samples: np.ndarray, limits: AugmentationConfig, rng: np.random.Generator
    ) -> Source:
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
