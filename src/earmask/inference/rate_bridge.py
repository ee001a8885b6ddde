"""Resample audio of any rate for a model that works at 16 kHz, and restore its high band.

soxr's streams hold back 37 to 116 ms each way, which a live model cannot afford. So each hop is
resampled by a matrix of Kaiser-windowed sincs, which holds back 25 samples of the slower rate.
"""

import math

import numpy as np
import torch
from torch import Tensor

from earmask._core.grid import FRAME_RATE, HIGH_HZ, HOP_SAMPLES, SAMPLE_RATE
from earmask._core.state import State
from earmask._core.tensors import constant
from earmask.auditory import Filterbank
from earmask.inference.high_band import high_band
from earmask.inference.hops import Hops, hop_phases
from earmask.models import MaskOptions

_REACH = 24  # samples of the slower rate on each side of an output sample
_CUTOFF = 0.94  # of the slower rate's Nyquist frequency; the stop band starts 5 % above that
_KAISER_BETA = 8.0  # 80 dB
_ABSENCE_POWER = 4


def _sinc_weights(distance: np.ndarray, from_rate: int, to_rate: int) -> np.ndarray:
    """What an input sample adds to an output sample that lies `distance` input samples away."""
    reach = math.ceil(_REACH * max(1, from_rate / to_rate))
    bandwidth = _CUTOFF * min(1, to_rate / from_rate)
    knots = np.linspace(-reach, reach, 2**14 + 1)
    kernel = bandwidth * np.sinc(bandwidth * knots) * np.kaiser(len(knots), _KAISER_BETA)
    return np.interp(distance, knots, kernel) * (np.abs(distance) < reach)


def _lag_samples(rate: int) -> int:
    return math.ceil((_REACH + 1) * max(1, rate / SAMPLE_RATE))


@constant
def _down_matrices(rate: int) -> np.ndarray:
    """(period, longest + 2 · lag, 160), for a hop with `lag` samples on each side."""
    lag, phases = _lag_samples(rate), np.array([phase for phase, _ in hop_phases(rate)])
    inputs = np.arange(Hops(rate, 0, 0).longest + 2 * lag)[:, None] - lag
    outputs = phases[:, None, None] + np.arange(HOP_SAMPLES) * rate / SAMPLE_RATE
    return _sinc_weights(inputs - outputs, rate, SAMPLE_RATE)


@constant
def _up_matrices(rate: int, past: int) -> np.ndarray:
    """(period, past + 160, longest), whose outputs run `lag` samples behind the hop."""
    lag, phases = _lag_samples(rate), np.array([phase for phase, _ in hop_phases(rate)])
    inputs = np.arange(-past, HOP_SAMPLES)[:, None]
    outputs = np.arange(Hops(rate, 0, 0).longest) - lag - phases[:, None, None]
    return _sinc_weights(inputs - outputs * SAMPLE_RATE / rate, SAMPLE_RATE, rate)


@constant
def _fades(rate: int) -> np.ndarray:
    """(period, longest): the raised-cosine cross-fade that resynthesis makes between frames."""
    phases = np.array([phase for phase, _ in hop_phases(rate)])[:, None]
    position = (np.arange(Hops(rate, 0, 0).longest) - phases) * FRAME_RATE / rate
    return np.sin(np.pi / 2 * position.clip(0, 1)) ** 2


class RateBridge:
    """Carries hops of another rate to 16 kHz and back, without losing what 16 kHz cannot hold.

    The input itself is scaled by the top bands' gain g, and only the difference between the
    model's output and g times its input is resampled back. Above 8 kHz, the input is kept while
    the mask finds a voice, less its steady noise. Each direction adds `lag_samples` of delay.
    """

    def __init__(self, rate: int, filterbank: Filterbank, options: MaskOptions) -> None:
        self.rate, self.lag_samples, self._options = rate, _lag_samples(rate), options
        top = max(int((filterbank.centre_frequencies_hz() < 0.501 * rate).sum()), 1)
        self._top_bands = slice(max(top - max(filterbank.bands // 10, 1), 0), top)
        self._voice_bands = max(filterbank.bands * 3 // 8, 2) // 2 * 2

    def down(self, wide: Tensor, hops: Hops) -> Tensor:
        """Resample hops that come with `lag_samples` on each side: (channels, 160 · hops)."""
        spans = hops.cut(wide, 2 * self.lag_samples)
        return hops.multiply(spans, _down_matrices(wide, self.rate)).flatten(1)

    def up(
        self,
        wide: Tensor,
        narrow: Tensor,
        enhanced: Tensor,
        gains: Tensor,
        hops: Hops,
        state: State,
    ) -> Tensor:
        """The enhanced hops at the input's rate, `lag_samples` late.

        Args:
            wide: The input's hops, with `lag_samples` before them.
            narrow, enhanced: The same hops at 16 kHz, before and after the model.
            gains: (channels or 1, hops + 1, bands), at the start of each hop and at the end.
        """
        lag, floor = self.lag_samples, self._options.floor
        # Without look-ahead, the first hop fades in from the silence before the stream.
        top = gains[..., self._top_bands].mean(2, keepdim=True).clamp_min(floor)
        narrow_gain = _faded(top, Hops(SAMPLE_RATE, 0, hops.count))
        past = math.ceil(2 * (lag + 1) * SAMPLE_RATE / self.rate)
        difference = state.with_past("up.input", enhanced - narrow_gain * narrow, past)
        spans = difference.unfold(1, past + HOP_SAMPLES, HOP_SAMPLES)
        output = hops.join(hops.multiply(spans, _up_matrices(wide, self.rate, past)))

        gain = state.delayed("up.gain", _faded(top, hops), lag)
        output = output.addcmul(gain, wide[:, : hops.samples])
        if self.rate <= 2.1 * HIGH_HZ or floor == 1:
            return output

        # A model may doubt the very top of a fricative, so any upper band can vouch for the voice.
        pairs = gains[..., -self._voice_bands :].unflatten(2, (-1, 2)).mean(3)
        voice = (pairs.amax(2, keepdim=True) - floor).relu() / (1 - floor)
        voice = (voice + 2 * voice.square()).clamp_max(1)
        absence = (1 - voice[:, :-1, 0].maximum(voice[:, 1:, 0])) ** _ABSENCE_POWER
        high, cleared = high_band(wide, absence, hops, lag, state, self._options.linked)
        voice = state.delayed("up.voice", _faded(voice, hops), lag)
        return output.addcmul(floor - gain, high).addcmul(voice, cleared, value=1 - floor)


def _faded(gains: Tensor, hops: Hops) -> Tensor:
    """From (channels, hops + 1, 1) gains at the hops' edges, a gain for each sample."""
    fades = hops.by_phase(_fades(gains, hops.rate))
    return hops.join(torch.addcmul(gains[:, :-1], gains[:, 1:] - gains[:, :-1], fades))
