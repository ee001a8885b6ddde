"""A bundled sentence and a noise, for trying things out."""

import numpy as np
from numpy.typing import NDArray

from earmask._core.grid import SAMPLE_RATE
from earmask.audio.reading import read_mono
from earmask.resources import SAMPLE_DIR


def example_audio(sample_rate: int = SAMPLE_RATE) -> tuple[NDArray[np.float32], ...]:
    """Load a sentence from a LibriVox reading, and a speech-shaped noise that is just as loud.

    Both are in the public domain, and no shipped model was trained on them.

    Args:
        sample_rate: The rate to resample them to, in hertz. They were saved at 16 kHz.

    Returns:
        The speech and the noise, each (samples,). Their sum is a mixture at 0 dB SNR.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> round(float(speech.std() / noise.std()), 1)
        1.0
    """
    paths = (SAMPLE_DIR / "demo" / f"{name}.flac" for name in ("speech", "noise"))
    return tuple(read_mono(path, sample_rate) for path in paths)
