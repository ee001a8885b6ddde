"""Augment and mix a batch of speech and noise on the training device, with no synchronisation.

Speed, equalisation, band limits and rooms are all applied to one spectrum of the whole clip. The
result is circular: a room's tail wraps round to the start, where it stands for earlier sound.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, max_pool1d, pad

from earmask._core.grid import HIGH_HZ, HOP_SAMPLES, SAMPLE_RATE
from earmask._core.tensors import constant, without_autocast
from earmask.data.cache import FULL_SCALE
from earmask.data.sampler import EQUALISER_KNOTS, ROOM_SAMPLES, MixtureSampler, Source


class Sources(NamedTuple):
    """A batch of `Source`. Steps that no row needs are None.

    The samples travel in 16 bits, like the cache's: a GPU's batch passes through shared memory and
    is copied again in the one main process, at a cost that follows its size.
    """

    by_length: list[Tensor]  # int16 (rows, samples) for each speed
    scales: Tensor  # (batch, 1), what one of those steps stands for in each mixture
    order: Tensor  # where each mixture's row is among them
    equaliser_db: Tensor | None
    drift_db: Tensor | None
    room_rows: Tensor
    rooms: Tensor


class Draws(NamedTuple):
    """A batch of `Draw`."""

    speech: Sources
    noise: Sources
    snr_db: Tensor
    level_dbfs: Tensor
    passband_hz: Tensor | None
    gains_db: Tensor | None
    samples: int


class Mixtures(NamedTuple):
    """Speech and noise, (batch, samples) at 16 kHz, whose sum is the mixture.

    `emphasis`, if there is one, is a factor on each sample that undoes a scene's large changes of
    level. A loss applies it so that a quiet talker counts as much as a loud one.
    """

    speech: Tensor
    noise: Tensor
    emphasis: Tensor | None = None


def draw_batch(sampler: MixtureSampler, seed: int, epoch: int, indices: Iterable[int]) -> Draws:
    draws = [sampler.draw(seed, epoch, index) for index in indices]
    speech, noise, snr_db, level_dbfs, passband_hz, gains_db = zip(*draws, strict=True)
    is_limited = any(math.isfinite(high_hz) for _, high_hz in passband_hz)
    steady = np.zeros((2, sampler.samples // HOP_SAMPLES))
    has_events = any(gains is not None for gains in gains_db)
    return Draws(
        _collate_sources(speech),
        _collate_sources(noise),
        _stack(snr_db),
        _stack(level_dbfs),
        _stack(passband_hz) if is_limited else None,
        _stack([steady if gains is None else gains for gains in gains_db]) if has_events else None,
        sampler.samples,
    )


def _stack(rows: Sequence[object]) -> Tensor:
    return torch.from_numpy(np.array(rows, np.float32))


def _collate_sources(sources: Sequence[Source]) -> Sources:
    waves, equaliser_db, drift_db, rooms = zip(*sources, strict=True)
    lengths = [len(wave) for wave in waves]
    room_rows = [row for row, room in enumerate(rooms) if room is not None]
    scales = [max(wave.max(), -wave.min(), 1e-20) / FULL_SCALE for wave in waves]
    by_length = []
    for length in sorted(set(lengths)):
        rows = [row for row, own in enumerate(lengths) if own == length]
        by_length.append(torch.empty(len(rows), length, dtype=torch.int16))
        for row, target in zip(rows, by_length[-1].numpy(), strict=True):
            np.rint(waves[row] / scales[row], out=target, casting="unsafe")
    return Sources(
        by_length,
        _stack(scales)[:, None],
        torch.tensor(lengths).argsort(stable=True).argsort(),
        _stack(equaliser_db) if np.any(equaliser_db) else None,
        _stack(drift_db) if np.any(drift_db) else None,
        torch.tensor(room_rows, dtype=torch.long),
        _stack([rooms[row] for row in room_rows]).view(-1, ROOM_SAMPLES),
    )


@without_autocast
def noise_gain(speech: Tensor, noise: Tensor, snr_db: float | Tensor) -> Tensor:
    """The (..., 1) factor on (..., samples) noise that gives `snr_db`; 0 if it is silent."""
    speech_norm, noise_norm = (x.norm(dim=-1, keepdim=True) for x in (speech, noise))
    return (speech_norm / noise_norm * 10 ** (-snr_db / 20)).where(noise_norm > 0, 0)


def at_snr(
    speech: Tensor, noise: Tensor, snr_db: float | Tensor, measured: slice = slice(None)
) -> tuple[Tensor, Tensor]:
    """Speech and noise, (..., samples), with the noise scaled to `snr_db` over `measured`.

    An SNR of ∞ leaves the speech alone, −∞ the noise alone, and NaN both as they are.
    """
    snr_db = torch.as_tensor(snr_db, dtype=speech.dtype, device=speech.device)
    gain = noise_gain(speech[..., measured], noise[..., measured], snr_db)
    return speech * (snr_db != -math.inf), noise * gain.where(snr_db > -math.inf, 1)


def mix(draws: Draws) -> Mixtures:
    """Augment a batch's sources, and bring them to their SNRs and levels."""
    with torch.autocast(draws.snr_db.device.type, enabled=False):
        samples, emphasis = draws.samples, None
        passband = None if draws.passband_hz is None else _passband(draws.passband_hz, samples)
        speech, noise = (_augmented(s, samples, passband) for s in (draws.speech, draws.noise))
        speech, noise = at_snr(speech, noise, draws.snr_db[:, None])
        if draws.gains_db is not None:
            gains = _amplitude(draws.gains_db)
            # A bang's gain counts from the noise's level, which the SNR puts below the speech's.
            noise_level = (
                gains[:, 1] * _amplitude(-draws.snr_db.nan_to_num(0, 0, 0).relu())[:, None]
            )
            loudest = max_pool1d(gains[:, 0].maximum(noise_level).clamp_min(1)[:, None], 5, 1, 2)
            curves = interpolate(torch.cat([gains, loudest], dim=1), samples, mode="linear")
            speech, noise, emphasis = speech * curves[:, 0], noise * curves[:, 1], 1 / curves[:, 2]
        rms = (speech + noise).norm(dim=1, keepdim=True) / samples**0.5
        level = 10 ** (draws.level_dbfs[:, None] / 20) / rms.clamp_min(1e-10)
        return Mixtures(speech * level, noise * level, emphasis)


@constant
def _bins_hz(samples: int) -> np.ndarray:
    return np.fft.rfftfreq(samples, 1 / SAMPLE_RATE)


@constant
def _knots_to_bins(samples: int) -> np.ndarray:
    """Linear interpolation between knots spread evenly in log frequency."""
    knots = np.log(np.geomspace(60, HIGH_HZ, EQUALISER_KNOTS))
    bins = np.log(np.fft.rfftfreq(samples, 1 / SAMPLE_RATE) + 1)
    return np.stack([np.interp(bins, knots, one) for one in np.eye(EQUALISER_KNOTS)])


def _amplitude(level_db: Tensor) -> Tensor:
    return (level_db * (math.log(10) / 20)).exp_()


def _passband(edges_hz: Tensor, samples: int) -> Tensor:
    log_hz = (_bins_hz(edges_hz, samples) + 1).log()
    low, high = edges_hz.log().split(1, dim=1)
    # Butterworth-like skirts: gentle below, as a telephone's are, and steep above.
    return torch.sigmoid(6 * (log_hz - low)) * torch.sigmoid(48 * (high - log_hz))


def _augmented(sources: Sources, samples: int, passband: Tensor | None) -> Tensor:
    gains = [] if passband is None else [passband]
    if sources.equaliser_db is not None:
        knots_db = sources.equaliser_db
        gains.append(_amplitude(knots_db @ _knots_to_bins(knots_db, samples)))
    if gains or len(sources.rooms) or any(w.shape[1] != samples for w in sources.by_length):
        # Cutting or padding a spectrum resamples its signal.
        spectra = [torch.fft.rfft(waves.float(), norm="forward") for waves in sources.by_length]
        spectrum = torch.cat([pad(s, (0, samples // 2 + 1 - s.shape[1])) for s in spectra])
        spectrum = spectrum[sources.order]
        if gains:
            spectrum *= math.prod(gains)
        if len(sources.rooms):
            spectrum[sources.room_rows] *= torch.fft.rfft(sources.rooms, samples)
        signal = torch.fft.irfft(spectrum, samples, norm="forward")
    else:
        (signal,) = sources.by_length
    if sources.drift_db is None:
        return signal * sources.scales
    knots = (_amplitude(sources.drift_db) * sources.scales)[:, None]
    return signal * interpolate(knots, samples, mode="linear", align_corners=True)[:, 0]
