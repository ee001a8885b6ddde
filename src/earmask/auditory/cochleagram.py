"""The exact cochleagram, without forming the band signals.

A gammatone's ringing lies in a space of eight dimensions, spanned by mʲ·exp(pole·m) for j < 4. In
an orthonormal basis of that space, a filter's state s holds the energy |s|² that it would still
give out. A hop x that meets state s and leaves state s′ therefore gives out

    |g ∗ x|² + 2·⟨g ∗ x, ringing of s⟩ + |s|² − |s′|²

The first term is a weighted power spectrum, and the rest are small matrix products.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import BANDS, FRAME_SAMPLES, HIGH_HZ, HOP_SAMPLES, LOW_HZ
from earmask._core.tensors import as_rows, as_signal, constant, without_autocast
from earmask.auditory.gammatone import ORDER, RESPONSE_SAMPLES, Filterbank

_STATES = 2 * ORDER
_DOUBLINGS = 4  # ringing is followed for 2⁴ hops, past the end of the impulse responses
_RINGING_HOPS = 2**_DOUBLINGS
_CPU_BLOCK_HOPS = 400  # keeps the states in cache


class _System(NamedTuple):
    spectrum_weights: np.ndarray  # (bands, bins): a hop's power spectrum -> |g ∗ x|²
    drive: np.ndarray  # (bands · 8, 160): a hop -> the state it leaves
    overlap: np.ndarray  # (bands · 8, 160): a hop -> twice the projection of g ∗ x on the basis
    decay: np.ndarray  # (doublings, bands, 8, 8): a state -> itself 1, 2, 4 and 8 hops later


@cache
def _system(filterbank: Filterbank) -> _System:
    hop, size = HOP_SAMPLES, 2 * RESPONSE_SAMPLES
    m = np.arange(1.0, RESPONSE_SAMPLES + 1)[:, None]
    modes = m ** np.arange(ORDER) * np.exp(filterbank.poles()[:, None, None] * m)
    basis = np.linalg.qr(np.concatenate([modes.real, modes.imag], axis=2)).Q.mT
    response = np.fft.rfft(filterbank.impulse_responses(), size)

    # At lag k, the basis times the response advanced by k samples.
    lags = np.fft.irfft(np.fft.rfft(basis, size).conj() * response[:, None]).reshape(-1, size)
    autocorrelation = np.fft.irfft(np.abs(response) ** 2)
    weights = np.fft.hfft(autocorrelation[:, : hop + 1])[:, : hop + 1] / FRAME_SAMPLES
    weights[:, 1:-1] *= 2
    one_hop = basis[..., :-hop] @ basis[..., hop:].mT
    return _System(
        spectrum_weights=weights,
        drive=lags[:, hop - np.arange(hop)],
        overlap=2 * lags[:, -np.arange(hop)],
        decay=np.stack([np.linalg.matrix_power(one_hop, 2**k) for k in range(_DOUBLINGS)]),
    )


_table = constant(lambda filterbank, name: getattr(_system(filterbank), name))


def _hop_energies(hops: Tensor, filterbank: Filterbank) -> Tensor:
    """(n, 160) consecutive hops, met by filters at rest -> (n, bands) energies."""
    spectrum = torch.fft.rfft(hops, FRAME_SAMPLES)
    energy = _table(hops, filterbank, "spectrum_weights") @ (spectrum.real**2 + spectrum.imag**2).T

    state = (_table(hops, filterbank, "drive") @ hops.T).view(filterbank.bands, _STATES, -1)
    for doubling, decay in enumerate(_table(hops, filterbank, "decay")):
        state[..., 2**doubling :] += (decay @ state)[..., : -(2**doubling)]
    overlap = (_table(hops, filterbank, "overlap") @ hops.T).view_as(state)
    stored = (state * state).sum(1)
    energy -= stored
    energy[:, 1:] += stored[:, :-1] + (overlap[..., 1:] * state[..., :-1]).sum(1)
    return energy.T


def cochleagram(
    signal: Tensor, *, bands: int = BANDS, low_hz: float = LOW_HZ, high_hz: float = HIGH_HZ
) -> Tensor:
    """Compute the energy of each gammatone band in 20 ms frames, one every 10 ms.

    With g_c the impulse response of band c, E[t, c] is the sum of (g_c ∗ x)[n]² over frame t. The
    default filterbank is that of Healy et al. (2014).

    Args:
        signal: (..., samples) at 16 kHz.
        bands: The number of filters.
        low_hz: The centre frequency of the lowest filter.
        high_hz: The centre frequency of the highest filter.

    Returns:
        (..., samples // 160, bands), lowest band first.

    Example:
        >>> cochleagram(torch.randn(16000), bands=32, low_hz=80, high_hz=5000).shape
        torch.Size([100, 32])
    """
    return band_energies(signal, Filterbank(bands, low_hz, high_hz))


@without_autocast
def band_energies(signal: Tensor, filterbank: Filterbank) -> Tensor:
    """The cochleagram of (..., samples) on a given filterbank."""
    bands = filterbank.bands
    signal = as_signal(signal)
    frames = signal.shape[-1] // HOP_SAMPLES
    if frames == 0 or signal.numel() == 0:
        return signal.new_zeros(*signal.shape[:-1], frames, bands)
    # Clips are laid end to end, with enough silence between them for the filters to come to rest.
    rows = pad(as_rows(signal)[:, : frames * HOP_SAMPLES], (_RINGING_HOPS * HOP_SAMPLES, 0))
    hops = rows.reshape(-1, HOP_SAMPLES)
    block = _CPU_BLOCK_HOPS if signal.is_cpu else len(hops)
    energy = hops.new_zeros(len(hops), bands)
    for start in range(_RINGING_HOPS, len(hops), block):
        with_past = hops[start - _RINGING_HOPS : start + block]
        energy[start : start + block] = _hop_energies(with_past, filterbank)[_RINGING_HOPS:]
    # Rounding can leave a band that is nearly silent just below zero.
    energy = energy.view(len(rows), -1, bands)[:, _RINGING_HOPS:].clamp_min(0)
    return (energy + pad(energy[:, :-1], (0, 0, 1, 0))).view(*signal.shape[:-1], frames, bands)
