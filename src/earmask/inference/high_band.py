"""Remove steady noise above 8 kHz, which the model does not hear.

The mask says when the voice is absent from the top bands. The level of each high band at those
times is its noise, and a band is removed unless it stands well above that. The band's lowest recent
level bounds the estimate: it finds a whine under unbroken speech, and keeps a click from counting.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import HIGH_HZ
from earmask._core.state import State
from earmask._core.tensors import constant
from earmask.inference.hops import Hops, hop_phases

_SPACING = 0.035  # between band centres, as a share of their frequency
_OVER_SUBTRACTION = 2.8  # noise fluctuates, and a mean of logarithms lies below its mean power
_LEARNING_RATE = 0.02  # in a frame without a voice
_TRUSTED_WEIGHT = 0.1
_LOWEST_DOUBLINGS = 8  # the lowest level is that of the last 2⁸ frames
_MOST_ABOVE_LOWEST = 4
_PIECE_FRAMES = 2048  # exp(rate · frames) must fit in float32
_SILENT_POWER = 1e-24


@constant
def _windows(rate: int, fade: int) -> np.ndarray:
    """(period, longest + fade): flat, with fades whose squares add up to 1 where frames overlap."""
    lengths = np.array([length for _, length in hop_phases(rate)])[:, None]
    n = np.arange(lengths.max() + fade) + 0.5
    position = (np.minimum(n, lengths + fade - n) / fade).clip(0, 1)
    return np.sin(np.pi / 2 * np.sin(np.pi / 2 * position) ** 2)


@constant
def _band_shares(rate: int, fft_size: int) -> np.ndarray:
    """(bands, bins from 8 kHz up): triangles that add up to 1."""
    bins_hz = np.fft.rfftfreq(fft_size, 1 / rate)
    bands = 2 + int(np.log(rate / 2 / HIGH_HZ) / _SPACING)
    centres_hz = np.geomspace(HIGH_HZ, rate / 2, bands)
    return np.stack([np.interp(bins_hz[bins_hz >= HIGH_HZ], centres_hz, x) for x in np.eye(bands)])


def high_band(
    wide: Tensor, absence: Tensor, hops: Hops, fade: int, state: State, linked: bool
) -> tuple[Tensor, Tensor]:
    """What a signal holds above 8 kHz, and the same without its steady noise.

    Args:
        wide: (channels, fade + hops.samples), the hops and the `fade` samples before them.
        absence: (channels or 1, hops), from 0 where a voice is surely there to 1 where none is.
        linked: Whether all channels get one filter.

    Returns:
        Two of (channels, hops.samples), which start where `wide` does.
    """
    window = hops.by_phase(_windows(wide, hops.rate, fade))
    size = 1 << (window.shape[1] - 1).bit_length()
    shares = _band_shares(wide, hops.rate, size)
    spectra = torch.view_as_real(torch.fft.rfft(hops.cut(wide, fade) * window, size))
    high = spectra[:, :, -shares.shape[1] :]
    power = (high[..., 0].square() + high[..., 1].square()) @ shares.T
    power = state.with_past("high.power", power.mean(0, keepdim=True) if linked else power, 1)
    loudest = power.amax(2, keepdim=True)
    sounding = loudest[:, 1:].minimum(loudest[:, :-1]) > _SILENT_POWER
    power = (power[:, 1:] + power[:, :-1]).clamp_min(_SILENT_POWER)
    rates = _LEARNING_RATE * absence[..., None] * sounding
    pieces = zip(power.split(_PIECE_FRAMES, 1), rates.split(_PIECE_FRAMES, 1), strict=True)
    noise = torch.cat([_noise_power(*piece, state) for piece in pieces], dim=1)
    lowest = _lowest_recent(power, sounding, state)
    noise = noise.minimum(_MOST_ABOVE_LOWEST * lowest).maximum(lowest)
    kept = high * ((1 - _OVER_SUBTRACTION * noise / power).relu() @ shares)[..., None]
    both = pad(torch.cat([high, kept]), (0, 0, spectra.shape[2] - high.shape[2], 0))
    frames = torch.fft.irfft(torch.view_as_complex(both), size)[..., : window.shape[1]] * window
    overlap = state.delayed("high.overlap", hops.beyond(frames, fade), 1)
    joined = hops.join(frames[..., : hops.longest] + pad(overlap, (0, hops.longest - fade)))
    return joined[: len(wide)], joined[len(wide) :]


def _lowest_recent(power: Tensor, sounding: Tensor, state: State) -> Tensor:
    """Each band's minimum over the recent frames that were not silent; 0 if there were none."""
    inverse = state.with_past("high.lowest", sounding / power, 2**_LOWEST_DOUBLINGS - 1)
    if power.shape[1] == 1:  # a stream's usual step
        inverse = inverse.amax(1, keepdim=True)
    else:
        for doubling in range(_LOWEST_DOUBLINGS):
            inverse = inverse[:, 2**doubling :].maximum(inverse[:, : -(2**doubling)])
    return inverse.sign() / inverse.clamp_min(1e-36)


def _noise_power(power: Tensor, rates: Tensor, state: State) -> Tensor:
    """A running geometric mean, which learns, and forgets, at each frame's own rate."""
    values = rates * pad(power.log(), (0, 1), value=1.0)
    growth = rates.cumsum(1).exp()
    earlier = state.get("high.sums", torch.zeros_like(values[:, :1]))
    sums = (earlier + (values * growth).cumsum(1)) / growth
    state["high.sums"] = sums[:, -1:]
    weight = sums[..., -1:]
    return (sums[..., :-1] / weight.clamp_min(1e-12)).exp() * (weight / _TRUSTED_WEIGHT).clamp_max(
        1
    )
