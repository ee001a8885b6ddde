"""Add events to a training mixture: other sounds of the voice, turns, bangs, pauses and rumble.

The sources are edited in place at about unit level. Large changes of level go into `gains_db`,
which the mixer applies after it has set the SNR, so the SNR is that of the quiet part.
"""

import numpy as np
import soxr

from earmask._core.grid import FRAME_RATE, HOP_SAMPLES, SAMPLE_RATE
from earmask.data import noises
from earmask.data.config import MixingConfig
from earmask.data.corpus import Corpus
from earmask.data.voices import revoiced

SPEECH, NOISE = 0, 1  # the rows of `gains_db`
_STYLE_WEIGHTS = {
    "singing": 0.2,
    "laughter": 0.24,
    "whisper": 0.1,
    "shout": 0.1,
    "exclamation": 0.18,
    "sigh": 0.18,
}
_GROUP_STYLES = ("singing", "laughter", "exclamation", "sigh")  # many people talking is babble
_GROUP_SHARE = 0.35
_RECORDED_VOICE_SHARE = 0.35
_MOST_TURN_DB = 35
_MOST_BANG_DB = 55
_RUMBLE_DB = (-25, 5)  # relative to the speech
_SILENCE_DB = -200


class Scene:
    """One mixture's sources. `gains_db` is (2, frames), or None while no level has changed."""

    def __init__(self, speech: np.ndarray, noise: np.ndarray, snr_db: float, samples: int) -> None:
        self.speech, self.noise, self.snr_db = speech, noise, snr_db
        self.gains_db: np.ndarray | None = None
        self._frames = samples // HOP_SAMPLES

    def add_events(
        self, config: MixingConfig, talkers: Corpus, voices: Corpus | None, rng: np.random.Generator
    ) -> None:
        """Add each kind of event with the probability that `config` gives it."""
        shares = config.voice_share, config.turn_share, config.bang_share, config.pause_share
        if not any(shares) and not config.rumble_share:
            return
        has_voice, has_turn, has_bang, has_pause = rng.random(4) < shares
        if has_turn:
            self._add_turn(talkers, rng)
        if has_voice:
            self._add_voice(talkers, voices, rng)
        if has_pause:
            self._gains(SPEECH, self._stretch(0.25, 0.7, rng))[:] = _SILENCE_DB
        # What people record on purpose is seldom buried in noise.
        if (has_voice or has_turn or has_bang) and rng.random() < 0.6:
            self.snr_db += rng.uniform(0, 22)
        # Without rumble nothing is drawn, so a resumed job still gets the same mixtures.
        if config.rumble_share and rng.random() < config.rumble_share:
            self._add_rumble(rng)
        if has_bang:
            self._add_bang(rng)

    def _add_turn(self, talkers: Corpus, rng: np.random.Generator) -> None:
        split = rng.uniform(0.25, 0.65)
        loud = (0, split) if rng.random() < 0.75 else (split, 1)
        part = _part(self.speech, loud)
        _fade_in(part, talkers.speech(len(part), rng))
        self._gains(SPEECH, loud)[:] = _MOST_TURN_DB * rng.random() ** 0.6

    def _add_voice(self, talkers: Corpus, voices: Corpus | None, rng: np.random.Generator) -> None:
        part = _part(self.speech, (0, 1) if rng.random() < 0.2 else self._stretch(0.2, 0.8, rng))
        if voices and rng.random() < _RECORDED_VOICE_SHARE:
            # A few voices must stand for all, so their pitch is moved far.
            speed = noises.log_uniform(0.72, 1.6, rng)
            source = voices.speech(round(speed * len(part)) + 2, rng)
            voice = soxr.resample(source, speed, 1, "LQ")[: len(part)]
        else:
            style = str(rng.choice(list(_STYLE_WEIGHTS), p=list(_STYLE_WEIGHTS.values())))
            is_group = style in _GROUP_STYLES and rng.random() < _GROUP_SHARE
            people = int(rng.integers(2, 8)) if is_group else 1
            voice = revoiced(talkers.speech(len(part), rng, pauses=False), style, rng, people)
        _fade_in(part, voice * 10 ** (rng.uniform(-6, 6) / 20))

    def _add_rumble(self, rng: np.random.Generator) -> None:
        """Add rumble, and lower the SNR so that the other noise stays as loud as it was."""
        gain = 10 ** ((self.snr_db + rng.uniform(*_RUMBLE_DB)) / 20)
        total_rms = np.hypot(1, gain)
        self.noise[:] = noises.unit_rms(self.noise) + gain * noises.rumble(len(self.noise), rng)
        self.noise /= total_rms
        self.snr_db -= 20 * np.log10(total_rms)

    def _add_bang(self, rng: np.random.Generator) -> None:
        length = min(noises.log_uniform(0.05, 0.6, rng) * FRAME_RATE / self._frames, 0.5)
        start = 0 if rng.random() < 0.25 else rng.uniform(0, 0.5)
        if rng.random() < 0.7:  # otherwise the noise itself flares up
            part = _part(self.noise, (start, start + length))
            white = rng.standard_normal(len(part), np.float32)
            part[:] = white if rng.random() < 0.3 else noises.coloured_noise(len(part), rng)
        gains_db = self._gains(NOISE, (start, start + length))
        peak_db = self.snr_db + rng.uniform(15, _MOST_BANG_DB)
        gains_db[:] = peak_db * (1 - np.linspace(0, 1, len(gains_db)) ** rng.uniform(1, 8))

    def _stretch(self, least: float, most: float, rng: np.random.Generator) -> tuple[float, float]:
        """A random stretch, as shares of the clip. Many reach its start or its end."""
        length = rng.uniform(least, most)
        start = (1 - length) * float(np.clip(rng.uniform(-0.3, 1.6), 0, 1))
        return start, start + length

    def _gains(self, source: int, stretch: tuple[float, float]) -> np.ndarray:
        if self.gains_db is None:
            self.gains_db = np.zeros((2, self._frames), np.float32)
        return _part(self.gains_db[source], stretch)


def _part(values: np.ndarray, stretch: tuple[float, float]) -> np.ndarray:
    return values[round(stretch[0] * len(values)) : round(stretch[1] * len(values))]


def _fade_in(part: np.ndarray, replacement: np.ndarray) -> None:
    """Replace `part`, without a click at either end."""
    ramp = np.arange(len(part), dtype=np.float32) / (0.02 * SAMPLE_RATE)
    part += np.minimum(np.minimum(ramp, ramp[::-1]), 1) * (replacement - part)
