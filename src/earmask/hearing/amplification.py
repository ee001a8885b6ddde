"""The NAL-R hearing-aid prescription, and a filter that applies it."""

from collections.abc import Mapping

import numpy as np

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE

THRESHOLD_RANGE_DB = (-20, 130)
_CORRECTIONS_DB = {250: -17, 500: -8, 1000: 1, 2000: -1, 4000: -2, 6000: -2}
_TAPS = 501


def nal_r(audiogram: Mapping[float, float]) -> dict[int, float]:
    """Prescribe a hearing aid's gains by the NAL-R formula.

    The insertion gain is IG_f = 0.05·(H_500 + H_1000 + H_2000) + 0.31·H_f + k_f, equation 2 of
    Healy et al. (2014). As there, negative gains are kept and severe loss adds no term. 125 Hz
    copies 250 Hz, and 8000 Hz copies 6000 Hz.

    Args:
        audiogram: Thresholds in dB HL, by frequency in hertz, from 250 Hz to 6000 Hz or above.
            Missing frequencies are interpolated on a logarithmic scale.

    Returns:
        The gain in dB at eight frequencies from 125 to 8000 Hz.

    Example:
        >>> gains_db = nal_r({250: 20, 500: 30, 1000: 40, 2000: 50, 4000: 60, 6000: 70})
        >>> round(gains_db[1000], 1)
        19.4
    """
    if any(isinstance(value, str | None) for pair in audiogram.items() for value in pair):
        raise EarmaskError(f"an audiogram maps numbers to numbers, unlike {dict(audiogram)}")
    measured_hz = sorted(audiogram)
    if not measured_hz or not 0 < measured_hz[0] <= 250 or measured_hz[-1] < 6000:
        found = ", ".join(f"{hz:g}" for hz in measured_hz) or "none"
        raise EarmaskError(f"NAL-R needs thresholds from 250 Hz to at least 6000 Hz; found {found}")
    low, high = THRESHOLD_RANGE_DB
    for hz, threshold in audiogram.items():
        if not low <= threshold <= high:
            raise EarmaskError(f"{threshold} dB HL at {hz:g} Hz is outside {low} to {high} dB HL")
    thresholds = [audiogram[hz] for hz in measured_hz]
    loss = {
        hz: float(np.interp(np.log(hz), np.log(measured_hz), thresholds)) for hz in _CORRECTIONS_DB
    }
    overall = 0.05 * (loss[500] + loss[1000] + loss[2000])
    gains = {hz: overall + 0.31 * loss[hz] + k for hz, k in _CORRECTIONS_DB.items()}
    return {125: gains[250], **gains, 8000: gains[6000]}


def nal_r_filter(audiogram: Mapping[float, float]) -> np.ndarray:
    """Design a linear-phase filter whose gains are those that `nal_r` prescribes.

    The fit minimises the relative error, so a weak band beside a strong one keeps its level in dB.

    Args:
        audiogram: Thresholds in dB HL, by frequency in hertz.

    Returns:
        501 taps for 16 kHz, which delay a signal by 250 samples.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> aided = np.convolve(speech, nal_r_filter({250: 40, 8000: 40}), "same")
        >>> bool(aided.std() > speech.std())
        True
    """
    gains = nal_r(audiogram)
    hz = np.linspace(0, SAMPLE_RATE / 2, 2 * _TAPS)
    gain_db = np.interp(np.log(hz.clip(1)), np.log(list(gains)), list(gains.values()))
    cosines = np.cos(np.outer(2 * np.pi * hz / SAMPLE_RATE, np.arange(_TAPS // 2 + 1)))
    weights = np.linalg.lstsq(cosines / 10 ** (gain_db[:, None] / 20), np.ones_like(hz))[0]
    return np.concatenate([weights[:0:-1] / 2, weights[:1], weights[1:] / 2])
