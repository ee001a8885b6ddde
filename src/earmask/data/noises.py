"""Generated noises and rooms. Each is float32 at 16 kHz, and depends only on its generator."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
from scipy import fft

from earmask._core.errors import EarmaskError
from earmask._core.grid import HIGH_HZ, SAMPLE_RATE

SPEECH_NOISES = ("speech-shaped", "babble")
LOOP_SAMPLES = 10 * SAMPLE_RATE  # Healy et al. train and test on one such noise

_BABBLE_TALKERS = 20
_SPECTRUM_SAMPLES = 512
_PIECE_FRAMES = 4096  # hours of speech are not transformed at once
_WAVETABLE_SAMPLES = 2048


def unit_rms(signal: np.ndarray) -> np.ndarray:
    signal = signal.astype(np.float32, copy=False)
    return signal / np.float32(max(np.sqrt(np.square(signal).mean()), 1e-20))


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())


def _shaped(
    frequencies_hz: np.ndarray, magnitudes: np.ndarray, samples: int, rng: np.random.Generator
) -> np.ndarray:
    """Gaussian noise with the given spectrum, which loops without a seam."""
    bins_hz = fft.rfftfreq(samples, 1 / SAMPLE_RATE)
    white = rng.standard_normal(2 * len(bins_hz), np.float32).view(np.complex64)
    white *= np.interp(bins_hz, frequencies_hz, magnitudes).astype(np.float32)
    return unit_rms(fft.irfft(white, samples))


def speech_shaped_noise(speech: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Steady noise of unit RMS with the long-term spectrum of `speech`."""
    size = _SPECTRUM_SAMPLES
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(speech, size // 2), size)[:: size // 2]
    window = np.hanning(size).astype(np.float32)
    pieces = np.array_split(frames, 1 + len(frames) // _PIECE_FRAMES)
    power = np.sum([np.square(np.abs(fft.rfft(piece * window))).sum(0) for piece in pieces], 0)
    if not power.any():
        raise EarmaskError("the speech is silent, so no noise can be shaped like it")
    return _shaped(fft.rfftfreq(size, 1 / SAMPLE_RATE), np.sqrt(power), samples, rng)


def noise_of_speech(
    kind: str, utterances: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """A 10 s loop of "speech-shaped" noise or of 20-stream "babble", all utterances alike."""
    utterances = [unit_rms(utterance) for utterance in utterances]
    if kind == "babble":
        streams = (_utterances(utterances, rng) for _ in range(_BABBLE_TALKERS))
        return babble(laid_end_to_end(stream, LOOP_SAMPLES) for stream in streams)
    return speech_shaped_noise(np.concatenate(utterances), LOOP_SAMPLES, rng)


def _utterances(utterances: Sequence[np.ndarray], rng: np.random.Generator) -> Iterator[np.ndarray]:
    first = utterances[int(rng.integers(len(utterances)))]
    yield first[rng.integers(len(first)) :]
    while True:
        yield utterances[int(rng.integers(len(utterances)))]


def babble(talkers: Iterable[np.ndarray]) -> np.ndarray:
    """The sum of equally long streams of speech, at unit RMS."""
    return unit_rms(sum(talkers, np.zeros(1, np.float32)))


def laid_end_to_end(pieces: Iterator[np.ndarray], samples: int) -> np.ndarray:
    """The first `samples` of an endless series of pieces. It asks for no piece too many."""
    joined, position = np.zeros(samples, np.float32), 0
    while position < samples:
        piece = next(pieces)[: samples - position]
        joined[position : position + len(piece)] = piece
        position += len(piece)
    return joined


class Sound(Protocol):
    """An array, or a recording that is read a slice at a time."""

    def __len__(self) -> int: ...
    def __getitem__(self, stretch: slice, /) -> np.ndarray: ...


def looped(sound: Sound, start: int, samples: int) -> np.ndarray:
    """A copy of `samples` from `start`, which goes on from the beginning when the sound ends."""
    head = sound[start : start + samples]
    missing = samples - len(head)
    return np.concatenate([head, np.resize(sound[0:missing], missing)])


def coloured_noise(samples: int, rng: np.random.Generator) -> np.ndarray:
    """Noise with a random tilt and resonances, like a fan or a road; sometimes throbbing."""
    knots_hz = np.geomspace(20, HIGH_HZ, rng.integers(6, 60))
    level_db = rng.uniform(-8, 2) * np.log2(knots_hz) + rng.normal(0, 5, len(knots_hz))
    noise = _shaped(knots_hz, 10 ** (level_db / 20), samples, rng)
    if rng.random() < 0.4:
        cycles = np.arange(samples, dtype=np.float32) * (log_uniform(0.5, 60, rng) / SAMPLE_RATE)
        noise *= np.exp(rng.uniform(0.2, 1.5) * np.sin(2 * np.pi * cycles))
    return unit_rms(noise)


def rumble(samples: int, rng: np.random.Generator) -> np.ndarray:
    """Noise below any voice's pitch, as from wind, traffic or a handled microphone."""
    knots_hz = np.geomspace(1, 200, 24)
    octaves = np.log2(knots_hz / log_uniform(4, 50, rng))
    level_db = np.minimum(rng.uniform(0, 12) * octaves, -rng.uniform(18, 36) * octaves)
    noise = _shaped(np.append(knots_hz, 250), np.append(10 ** (level_db / 20), 0), samples, rng)
    gusts = rng.normal(0, rng.uniform(0, 0.8), 8)
    return unit_rms(noise * np.exp(np.interp(np.linspace(0, 7, samples), np.arange(8), gusts)))


def _wavetable(top_hz: float, rng: np.random.Generator) -> np.ndarray:
    """One period with random harmonics, none of which aliases at a pitch up to `top_hz`."""
    harmonics = np.arange(1, min(max(int(HIGH_HZ / top_hz), 1), 300) + 1)
    sizes = harmonics ** -rng.uniform(0.2, 2) * np.exp(rng.normal(0, 0.8, len(harmonics)))
    spectrum = np.pad(sizes * np.exp(2j * np.pi * rng.random(len(harmonics))), (1, 0))
    return unit_rms(fft.irfft(spectrum, _WAVETABLE_SAMPLES))


def _play(wavetable: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    return wavetable[(cycles * _WAVETABLE_SAMPLES).astype(np.int64) & (_WAVETABLE_SAMPLES - 1)]


def engine_noise(samples: int, rng: np.random.Generator) -> np.ndarray:
    """A harmonic drone whose pitch wanders, over some hiss: motors, saws, hum and sirens."""
    octaves = rng.normal(0, log_uniform(0.002, 0.4, rng), rng.integers(2, 9))
    knots_hz = log_uniform(20, 1200, rng) * 2**octaves
    pitch_hz = np.interp(np.arange(samples), np.linspace(0, samples, len(knots_hz)), knots_hz)
    drone = _play(_wavetable(knots_hz.max(), rng), np.cumsum(pitch_hz / SAMPLE_RATE))
    return unit_rms(drone + log_uniform(0.05, 1.5, rng) * coloured_noise(samples, rng))


def music(samples: int, rng: np.random.Generator) -> np.ndarray:
    """A few voices that play held or plucked notes to one beat."""
    total = np.zeros(samples, np.float32)
    beat_samples = round(rng.uniform(0.12, 0.5) * SAMPLE_RATE)
    for _ in range(rng.integers(1, 5)):
        note_samples = beat_samples * int(rng.choice([1, 1, 2, 4]))
        time_s = np.arange(note_samples, dtype=np.float32) / SAMPLE_RATE
        semitones = rng.integers(0, 13, (samples // note_samples + 1, 1))
        pitch_hz = log_uniform(55, 700, rng) * 2 ** (semitones / 12)
        edges = np.minimum(1, np.minimum(time_s, time_s[::-1]) / log_uniform(0.003, 0.05, rng))
        notes = _play(_wavetable(pitch_hz.max(), rng), pitch_hz * time_s)
        notes *= rng.uniform(0.3, 1) * edges * np.exp(-log_uniform(0.3, 12, rng) * time_s)
        total += notes.ravel()[:samples]
    return unit_rms(total)


def clatter(samples: int, rng: np.random.Generator) -> np.ndarray:
    """Knocks, steps and ringing dishes at random times, over a faint floor."""
    total = log_uniform(0.003, 0.1, rng) * coloured_noise(samples, rng)
    burst = coloured_noise(SAMPLE_RATE // 2, rng)
    for _ in range(1 + rng.poisson(log_uniform(1, 12, rng) * samples / SAMPLE_RATE)):
        decay_samples = log_uniform(0.002, 0.08, rng) * SAMPLE_RATE
        stretch = total[rng.integers(samples) :][: round(6 * decay_samples)]
        n = np.arange(len(stretch), dtype=np.float32)
        hit = np.roll(burst, rng.integers(len(burst)))[: len(n)]
        if rng.random() < 0.5:
            partials = (np.pi * rng.uniform(0.04, 0.95, (4, 1))).astype(np.float32)
            hit = 0.3 * hit + np.sin(partials * n).sum(0)
        stretch += log_uniform(0.1, 1, rng) * hit * np.exp(-n / decay_samples)
    return unit_rms(total)


def simulated_room(samples: int, rng: np.random.Generator) -> np.ndarray:
    """An impulse response: the direct sound, then a diffuse tail whose treble dies first.

    Reverberation times run from 0.15 to 0.9 s, and the direct sound is −4 to 14 dB above the tail.
    """
    time_s = np.arange(samples, dtype=np.float32) / SAMPLE_RATE
    decay = np.exp(-np.log(1000) / rng.uniform(0.15, 0.9) * time_s, dtype=np.float32)
    white = rng.standard_normal(samples, np.float32)
    bass = np.convolve(white, np.full(4, 0.25, np.float32), "same")
    tail = decay * (bass + (white - bass) * np.sqrt(decay)) * (time_s > rng.uniform(0.002, 0.015))
    response = unit_rms(tail) * np.float32(10 ** (-rng.uniform(-4, 14) / 20) / np.sqrt(samples))
    response[0] = 1
    return response
