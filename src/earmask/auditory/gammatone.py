"""The fourth-order gammatone filterbank of Healy et al. (2014), as float64 tables.

The middle-ear gain is left out: it cancels in every mask and in resynthesis.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from earmask._core.errors import EarmaskError, check_range
from earmask._core.grid import BANDS, HIGH_HZ, LOW_HZ, SAMPLE_RATE
from earmask._core.tensors import as_signal, constant, without_autocast

ORDER = 4
RESPONSE_SAMPLES = 2048
_ERB_SLOPE_PER_HZ = 0.00437  # Glasberg and Moore (1990)
_MAX_BANDS = 512


@dataclass(frozen=True)
class Filterbank:
    """Gammatone filters whose centres are equally spaced in ERB rate. The default is the paper's.

    Args:
        bands: The number of filters.
        low_hz: The centre frequency of the lowest filter.
        high_hz: The centre frequency of the highest filter, at most 8000 Hz.

    Example:
        >>> Filterbank(bands=3, low_hz=100, high_hz=4000).centre_frequencies_hz().round()
        array([ 100.,  950., 4000.])
    """

    bands: int = BANDS
    low_hz: float = LOW_HZ
    high_hz: float = HIGH_HZ

    def __post_init__(self) -> None:
        check_range("bands", self.bands, 2, _MAX_BANDS)
        check_range("low_hz", self.low_hz, 20.0, HIGH_HZ)
        check_range("high_hz", self.high_hz, 20.0, HIGH_HZ)
        if self.low_hz >= self.high_hz:
            raise EarmaskError(f"low_hz is {self.low_hz:g}, not below high_hz, {self.high_hz:g}")

    def centre_frequencies_hz(self) -> np.ndarray:
        """The centre of each band, lowest first: (bands,)."""
        low, high = (1 + _ERB_SLOPE_PER_HZ * hz for hz in (self.low_hz, self.high_hz))
        return (np.geomspace(low, high, self.bands) - 1) / _ERB_SLOPE_PER_HZ

    def span_erb(self) -> float:
        """The distance from the lowest centre to the highest, on the ERB-rate scale."""
        low, high = (1 + _ERB_SLOPE_PER_HZ * hz for hz in (self.low_hz, self.high_hz))
        return float(21.4 * np.log10(high / low))

    def poles(self) -> np.ndarray:
        """Each band's −β + iω, its decay and frequency in radians a sample: (bands,)."""
        centre_hz = self.centre_frequencies_hz()
        bandwidth_hz = 1.019 * 24.7 * (1 + _ERB_SLOPE_PER_HZ * centre_hz)
        return 2 * np.pi * (-bandwidth_hz + 1j * centre_hz) / SAMPLE_RATE

    def impulse_responses(self) -> np.ndarray:
        """g[k] = (β⁴/3)·m³·exp(−βm)·cos(ωm), with m = k + 1: (bands, 2048)."""
        pole = self.poles()[:, None]
        m = np.arange(1.0, RESPONSE_SAMPLES + 1)
        return pole.real**4 / 3 * m**3 * np.exp(pole * m).real

    def power_responses(self, fft_size: int) -> np.ndarray:
        """|G(f)|² as (bands, fft_size / 2 + 1). `fft_size` must divide 2048."""
        spectra = np.fft.rfft(self.impulse_responses())
        return np.abs(spectra[:, :: RESPONSE_SAMPLES // fft_size]) ** 2


PAPER_FILTERBANK = Filterbank()
_impulse_responses = constant(Filterbank.impulse_responses)


@without_autocast
def subbands(
    signal: Tensor, *, bands: int = BANDS, low_hz: float = LOW_HZ, high_hz: float = HIGH_HZ
) -> Tensor:
    """Split a signal into its gammatone bands.

    The filters are causal, so low bands come later than high ones. The cochleagram is the energy
    of these signals in each frame.

    Args:
        signal: (..., samples) at 16 kHz.
        bands: The number of filters.
        low_hz: The centre frequency of the lowest filter.
        high_hz: The centre frequency of the highest filter.

    Returns:
        (..., bands, samples), lowest band first.

    Example:
        >>> subbands(torch.randn(16000), bands=32).shape
        torch.Size([32, 16000])
    """
    signal = as_signal(signal)
    responses = _impulse_responses(signal, Filterbank(bands, low_hz, high_hz))
    output = signal.new_empty(*signal.shape[:-1], bands, signal.shape[-1])
    # Overlap-save keeps the transforms in cache, and the memory to that of the result.
    size, past = 8 * RESPONSE_SAMPLES, RESPONSE_SAMPLES
    spectra, padded = torch.fft.rfft(responses, size), torch.nn.functional.pad(signal, (past, 0))
    for start in range(0, signal.shape[-1] if signal.numel() else 0, size - past):
        piece = padded[..., None, start : start + size]
        filtered = torch.fft.irfft(torch.fft.rfft(piece, size) * spectra)
        output[..., start : start + size - past] = filtered[..., past : piece.shape[-1]]
    return output
