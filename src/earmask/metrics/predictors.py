"""HASPI, HASQI and DNSMOS, computed by their makers' packages."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from earmask._core.errors import require
from earmask._core.grid import SAMPLE_RATE
from earmask.hearing import nal_r_filter

SPEECH_LEVEL_DB_SPL = 65
_AUDIOMETRIC_HZ = np.array([250, 500, 1000, 2000, 4000, 6000])


def haspi(estimate: ArrayLike, clean: ArrayLike, audiogram: Mapping[float, float]) -> float:
    """Predict intelligibility for an aided listener, by HASPI v2 (Kates and Arehart 2021).

    The clean speech is set to 65 dB SPL. The estimate gets the same gain, and then NAL-R. This
    needs the `hearing` extra.

    Args:
        estimate: The processed or noisy speech, (samples,) at 16 kHz, half a second or longer.
        clean: The clean speech, (samples,).
        audiogram: Thresholds in dB HL, by frequency in hertz.

    Returns:
        A score from 0 to 1. The ear model's internal noise is seeded, so the score repeats.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> haspi(speech[8000:24000], speech[8000:24000], {250: 20, 8000: 40}) > 0.9
        True
    """
    require("HASPI", "hearing", "clarity")
    from clarity.evaluator.haspi import haspi_v2

    return _predicted(haspi_v2, estimate, clean, audiogram)


def hasqi(estimate: ArrayLike, clean: ArrayLike, audiogram: Mapping[float, float]) -> float:
    """Predict sound quality for an aided listener, by HASQI v2. It needs the `hearing` extra.

    The levels and the amplification are those of `haspi`.

    Args:
        estimate: The processed or noisy speech, (samples,) at 16 kHz, half a second or longer.
        clean: The clean speech, (samples,).
        audiogram: Thresholds in dB HL, by frequency in hertz.

    Returns:
        A score from 0 to 1.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> hasqi((speech + noise)[8000:24000], speech[8000:24000], {250: 20, 8000: 40}) < 0.5
        True
    """
    require("HASQI", "hearing", "clarity")
    from clarity.evaluator.hasqi import hasqi_v2

    return _predicted(hasqi_v2, estimate, clean, audiogram)


def _predicted(
    model: Any, estimate: ArrayLike, clean: ArrayLike, audiogram: Mapping[float, float]
) -> float:
    from clarity.utils.audiogram import Audiogram
    from scipy.signal import oaconvolve

    estimate, clean = np.asarray(estimate, float), np.asarray(clean, float)
    rms = np.sqrt(np.mean(clean**2))
    aided = oaconvolve(estimate / rms, nal_r_filter(audiogram), "same")
    hz, levels = np.array(sorted(audiogram.items())).T
    loss = Audiogram(np.interp(np.log(_AUDIOMETRIC_HZ), np.log(hz), levels), _AUDIOMETRIC_HZ)
    callers = np.random.get_state()  # noqa: NPY002 - the package draws from the global generator
    np.random.seed(0)  # noqa: NPY002
    try:
        signals = clean / rms, SAMPLE_RATE, aided, SAMPLE_RATE
        return float(model(*signals, loss, level1=SPEECH_LEVEL_DB_SPL)[0])
    finally:
        np.random.set_state(callers)  # noqa: NPY002


def dnsmos(audio: ArrayLike) -> dict[str, float]:
    """Predict listeners' opinion scores without the clean speech, by DNSMOS (Reddy et al. 2022).

    It needs the `dnsmos` extra.

    Args:
        audio: (samples,) at 16 kHz. It is turned down if it passes full scale.

    Returns:
        Scores from 1 to 5: "ovrl_mos" overall, "sig_mos" for the speech, and "bak_mos" for the
        background.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> dnsmos(speech + noise)["bak_mos"] < 3
        True
    """
    require("DNSMOS", "dnsmos", "speechmos", "onnxruntime")
    from speechmos import dnsmos as model

    audio = np.asarray(audio, np.float32)
    keys = "ovrl_mos", "sig_mos", "bak_mos"
    if not audio.any():
        return dict.fromkeys(keys, np.nan)
    scores = model.run(audio / max(np.abs(audio).max(), 1), SAMPLE_RATE)
    return {key: float(scores[key]) for key in keys}
