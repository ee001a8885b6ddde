"""Singing, held vowels, laughter, whispers, shouts, cries and sighs, made from ordinary speech.

Corpora hold little but read sentences, and a model erases what it has never heard. So a small
vocoder takes the spectral envelopes of real speech, and plays them with another timing, pitch and
breathiness. Every function returns float32 at about unit RMS, and depends only on its arguments.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from earmask._core.grid import HIGH_HZ, SAMPLE_RATE
from earmask.data.noises import log_uniform, unit_rms

_SIZE, _HOP = 512, 256
_FRAME_RATE = SAMPLE_RATE / _HOP
_WINDOW = np.sin(np.pi * np.arange(_SIZE) / _SIZE).astype(np.float32)
_BIN_HZ = fft.rfftfreq(_SIZE, 1 / SAMPLE_RATE).astype(np.float32)
_QUEFRENCIES = 40


class _Score(NamedTuple):
    """What the vocoder plays. Each array has a value for every frame of the result."""

    source_frame: np.ndarray  # whose envelope is used
    pitch_hz: np.ndarray
    level: np.ndarray | None  # of each frame's amplitude; None keeps the source's
    breath: np.ndarray | float  # the share of noise in the excitation at low frequencies
    tilt_db: float = 0  # an octave
    lowest_hz: float = 50


def _spectra(signal: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, (_HOP, _SIZE)), _SIZE)
    return fft.rfft(frames[::_HOP] * _WINDOW)


def _wander(count: int, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """A random curve of about unit size for `count` frames, turning `rate_hz` times a second."""
    knots = rng.standard_normal(2 + int(count / _FRAME_RATE * rate_hz))
    return np.interp(np.linspace(0, len(knots) - 1, count), np.arange(len(knots)), knots)


def _notes(count: int, typical_s: float, rng: np.random.Generator) -> np.ndarray:
    """The number of the note that each frame belongs to."""
    lengths = 1 + (typical_s * _FRAME_RATE * rng.lognormal(0, 0.4, count)).astype(int)
    return np.searchsorted(np.cumsum(lengths), np.arange(count), "right")


def _sung(vowels: np.ndarray, count: int, rng: np.random.Generator) -> _Score:
    """Notes of any length, up to one vowel held throughout."""
    note = _notes(count, log_uniform(0.25, 8, rng), rng)
    semitones = rng.integers(-4, 5, count)[note].astype(float)
    semitones = ndimage.gaussian_filter1d(semitones, log_uniform(0.7, 6, rng))
    time_s = np.arange(count) / _FRAME_RATE
    vibrato = rng.choice([0, 1]) * rng.random() * np.sin(2 * np.pi * rng.uniform(4.5, 7) * time_s)
    semitones += vibrato + log_uniform(0.03, 0.5, rng) * _wander(count, 3, rng)
    level = 10 ** (rng.uniform(0.3, 3) * _wander(count, 2, rng) / 20)
    # A singer draws breath before some notes.
    starts = np.flatnonzero(np.diff(note) * (rng.random(count - 1) < 0.3))
    for start in starts:
        level[start : start + rng.integers(3, 20)] = 0
    return _Score(
        rng.choice(vowels, count)[note],
        log_uniform(90, 700, rng) * 2 ** (semitones / 12),
        ndimage.gaussian_filter1d(level, 1.2),
        log_uniform(0.0005, 0.1, rng),
        rng.uniform(-4, 2),
    )


def _laughed(vowels: np.ndarray, count: int, rng: np.random.Generator) -> _Score:
    """Bouts of short calls that fall in pitch, with breath between them."""
    bout = _notes(count, 1.3, rng)
    age_s = (np.arange(count) - np.searchsorted(bout, bout)) / _FRAME_RATE
    calls = np.cumsum(rng.uniform(3.5, 9) * (1 + 0.12 * _wander(count, 3, rng))) / _FRAME_RATE
    call, voiced = calls.astype(int), np.sin(np.pi * calls) ** 2
    voiced **= log_uniform(0.6, 4, rng)
    octaves = rng.normal(0, 0.15, count)[call] - rng.uniform(0, 0.5) * (age_s + calls % 1)
    level = (voiced + log_uniform(0.01, 0.4, rng)) * np.exp(-rng.uniform(0, 1) * age_s)
    breath = log_uniform(0.02, 1, rng)
    return _Score(
        np.clip(rng.choice(vowels, count)[bout] + rng.integers(-1, 2, count)[call], 0, count - 1),
        log_uniform(170, 1100, rng) * 2**octaves,
        level * rng.uniform(0.5, 1, count)[call] * (age_s > 0.15),
        breath + (1 - breath) * (1 - voiced) ** 3,
        rng.uniform(-2, 4),
        200,
    )


def _whispered(vowels: np.ndarray, count: int, rng: np.random.Generator) -> _Score:
    """The same words with no voicing, and so with little below the first formant."""
    steady = np.full(count, 100.0)
    return _Score(np.arange(count), steady, None, 1, rng.uniform(1, 6), rng.uniform(250, 700))


def _shouted(vowels: np.ndarray, count: int, rng: np.random.Generator) -> _Score:
    """The same words, drawn out, at a high pitch and with strong upper harmonics."""
    source_frame = (np.arange(count) / rng.uniform(1, 3)).astype(int)
    octaves = rng.uniform(0.05, 0.3) * _wander(count, 3, rng)
    breath = np.where(np.isin(source_frame, vowels), log_uniform(0.005, 0.4, rng), 0.6)
    pitch_hz = log_uniform(200, 900, rng) * 2**octaves
    return _Score(source_frame, pitch_hz, None, breath, rng.uniform(0, 5), 200)


def _exclaimed(vowels: np.ndarray, count: int, rng: np.random.Generator) -> _Score:
    """Single calls with silence between them, each a slow vowel whose pitch rises and falls."""
    call = _notes(count, 0.9, rng)
    first, last = (np.searchsorted(call, call, side) for side in ("left", "right"))
    age = np.arange(count) - first
    position = np.minimum(age / ((last - first) * rng.uniform(0.5, 0.95, count)[call]), 1)
    swell = np.sin(np.pi * position ** rng.uniform(0.4, 1.3, count)[call]).clip(0)
    octaves = rng.uniform(0, 0.7, count)[call] * swell + rng.normal(0, 0.4, count)[call] * position
    return _Score(
        np.minimum(rng.choice(vowels, count)[call] + age // rng.integers(3, 30), count - 1),
        log_uniform(110, 800, rng) * 2**octaves,
        swell ** log_uniform(0.3, 3, rng) * rng.uniform(0.5, 1, count)[call],
        log_uniform(0.002, 0.3, rng),
        rng.uniform(-4, 4),
        log_uniform(50, 400, rng),
    )


def _sighed(vowels: np.ndarray, count: int, rng: np.random.Generator) -> _Score:
    """Sighs, gasps and panting: such calls with little or no voicing."""
    return _exclaimed(vowels, count, rng)._replace(
        pitch_hz=log_uniform(90, 400, rng) * 2 ** (0.3 * _wander(count, 3, rng)),
        breath=min(log_uniform(0.1, 2, rng), 1),
        lowest_hz=rng.uniform(150, 550),
    )


STYLES: dict[str, Callable[[np.ndarray, int, np.random.Generator], _Score]] = {
    "singing": _sung,
    "laughter": _laughed,
    "whisper": _whispered,
    "shout": _shouted,
    "exclamation": _exclaimed,
    "sigh": _sighed,
}


def revoiced(
    speech: np.ndarray, style: str, rng: np.random.Generator, people: int = 1
) -> np.ndarray:
    """Turn (samples,) of speech into as much of one of the `STYLES`, in a similar voice.

    Several `people` make the sound together, as a choir or an audience does.
    """
    power = np.square(np.abs(_spectra(speech)))
    vowel_power = power[:, (_BIN_HZ > 150) & (_BIN_HZ < 2500)].sum(1)
    vowels = np.flatnonzero(vowel_power >= np.quantile(vowel_power, 0.6))
    score = STYLES[style](vowels, len(power), rng)
    total = _played(score, power, len(speech), rng)
    for _ in range(people - 1):
        octaves = rng.uniform(-0.6, 0.6) + log_uniform(0.02, 0.3, rng) * _wander(len(power), 2, rng)
        own = score._replace(
            source_frame=(score.source_frame + rng.integers(4)) % len(power),
            pitch_hz=score.pitch_hz * 2**octaves,
        )
        late = rng.integers(SAMPLE_RATE // 6)
        total[late:] += _played(own, power, len(speech), rng)[: len(total[late:])]
    return unit_rms(total)


def _played(score: _Score, power: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """One voice, from a score and the (frames, bins) power spectra of the source."""
    # Averaging over a harmonic's spacing keeps the old pitch out of the envelope.
    smooth = ndimage.uniform_filter1d(power[score.source_frame], 7, axis=1)
    # A raised larynx, or a child's short vocal tract, moves every formant up.
    bins = np.arange(len(_BIN_HZ)) / log_uniform(0.9, 1.4, rng)
    smooth = smooth[:, np.minimum(bins.round().astype(int), len(bins) - 1)]
    envelope = np.log(np.maximum(smooth, 1e-7 * smooth.mean() + 1e-20)) / 2
    envelope = ndimage.gaussian_filter1d(envelope, 1 if score.level is not None else 0.3, axis=0)
    envelope += np.float32(score.tilt_db / 8.686) * np.log2(np.maximum(_BIN_HZ, 300) / 1000)
    # Breathy and distant voices have weaker formants than speech has, except perhaps the first.
    broad = ndimage.gaussian_filter1d(envelope, 16, axis=1)
    envelope = broad + np.float32(min(rng.uniform(0.1, 1.6), 1)) * (envelope - broad)
    formant = np.exp(-np.square((_BIN_HZ - rng.uniform(350, 1100)) / rng.uniform(100, 350)))
    envelope += np.float32(rng.uniform(0, 3) * rng.integers(2)) * formant
    steepness = rng.choice([4, 4, 8, 14])
    envelope -= np.log1p((score.lowest_hz / (_BIN_HZ + 50.0)) ** steepness) / 2
    cepstra = fft.irfft(envelope)[:, :_QUEFRENCIES]
    cepstra[:, 1:] *= 2  # folding gives the minimum phase, as a vocal tract has
    tract = np.exp(fft.rfft(cepstra, _SIZE))

    noisy = np.reshape(score.breath, (-1, 1)) * (1 + (_BIN_HZ / log_uniform(600, 3000, rng)) ** 2)
    noisy = np.minimum(noisy, 1).astype(np.float32)
    hiss = _spectra(rng.standard_normal(samples, np.float32))
    pulses = _spectra(_pulses(score.pitch_hz, samples, rng))
    spectra = tract * (np.sqrt(1 - noisy) * pulses + np.sqrt(noisy) * hiss)
    if score.level is not None:
        norms = ndimage.uniform_filter1d(np.linalg.norm(spectra, axis=1), 3) + 1e-20
        spectra *= (score.level / norms).astype(np.float32)[:, None]
    frames = fft.irfft(spectra) * _WINDOW
    return unit_rms((frames[1:, :_HOP] + frames[:-1, _HOP:]).ravel()[:samples])


def _pulses(pitch_hz: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Equal harmonics up to 8 kHz, at unit RMS, with the jitter and shimmer of vocal folds."""
    frame = np.arange(samples) / _HOP
    fine = np.linspace(0, frame[-1], 2 + samples // 80)

    def tremor(size: float) -> np.ndarray:
        return 1 + size * np.interp(frame, fine, rng.standard_normal(len(fine)))

    pitch_hz = np.interp(frame, np.arange(len(pitch_hz)), pitch_hz.clip(60, 2000))
    cycles = np.cumsum(pitch_hz * tremor(log_uniform(0.001, 0.02, rng))) / SAMPLE_RATE
    half_angle = (np.pi * (cycles - np.round(cycles))).astype(np.float32) + np.float32(1e-6)
    harmonics = np.floor(0.98 * HIGH_HZ / pitch_hz).astype(np.float32)
    # The Dirichlet kernel is the sum of that many cosines.
    kernel = np.sinc((2 * harmonics + 1) * half_angle / np.pi) / np.sinc(half_angle / np.pi)
    summed = (harmonics + 0.5) * kernel - 0.5
    shimmer = tremor(log_uniform(0.01, 0.15, rng))
    return (summed * np.sqrt(2 / harmonics) * shimmer).astype(np.float32)
