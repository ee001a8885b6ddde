"""The 64 fourth-order gammatone filters of Healy et al. (2014), as float64 tables.

The middle-ear gain is left out: it cancels in every mask and in resynthesis.
"""

import numpy as np
import torch
from torch import Tensor

from earmask.grid import BANDS, HIGH_HZ, LOW_HZ, SAMPLE_RATE

ORDER = 4
RESPONSE_SAMPLES = 2048
_ERB_SLOPE_PER_HZ = 0.00437  # Glasberg and Moore (1990)


def centre_frequencies_hz() -> Tensor:
    """(64,) centres from 50 to 8000 Hz, equally spaced in ERB rate."""
    scale = np.geomspace(1 + _ERB_SLOPE_PER_HZ * LOW_HZ, 1 + _ERB_SLOPE_PER_HZ * HIGH_HZ, BANDS)
    return torch.from_numpy((scale - 1) / _ERB_SLOPE_PER_HZ)


def poles() -> np.ndarray:
    """(64,) values of −β + iω, a band's decay and frequency in radians a sample."""
    centre_hz = centre_frequencies_hz().numpy()
    bandwidth_hz = 1.019 * 24.7 * (1 + _ERB_SLOPE_PER_HZ * centre_hz)
    return 2 * np.pi * (-bandwidth_hz + 1j * centre_hz) / SAMPLE_RATE


def impulse_responses() -> Tensor:
    """(64, 2048) responses g[k] = (β⁴/3)·m³·exp(−βm)·cos(ωm), with m = k + 1."""
    pole = poles()[:, None]
    m = np.arange(1.0, RESPONSE_SAMPLES + 1)
    return torch.from_numpy(pole.real**4 / 3 * m**3 * np.exp(pole * m).real)


def power_responses(fft_size: int) -> np.ndarray:
    """(64, fft_size / 2 + 1) values of |G(f)|². `fft_size` must divide 2048."""
    spectra = np.fft.rfft(impulse_responses().numpy())
    return np.abs(spectra[:, :: RESPONSE_SAMPLES // fft_size]) ** 2
