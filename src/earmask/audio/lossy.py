"""The channel order and quality settings for libsndfile's Vorbis and MP3 encoders."""

import io
import struct
from typing import Any

import numpy as np
import soundfile

from earmask.audio.formats import AudioInfo

# For each of Vorbis's channels, its place in the order of WAV and FFmpeg.
_ORDERS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}


def vorbis_order(channels: int) -> list[int]:
    return _ORDERS.get(channels, list(range(channels)))


def quality(info: AudioInfo) -> dict[str, Any]:
    """The arguments of `soundfile.SoundFile` that give about `info.bit_rate`."""
    rate, channels = info.sample_rate, info.channels
    if info.container == "MP3":
        # The level runs evenly over the bit rates that MPEG allows at this sample rate.
        most, least = (320, 32) if rate >= 32_000 else (160, 8) if rate >= 16_000 else (64, 8)
        level = np.clip((most - info.bit_rate / 1000) / (most - least), 0, 0.99)
        # At a low constant rate, no frame has room for the tag that states the encoder's delay.
        return {"compression_level": float(level), "bitrate_mode": "AVERAGE"}

    def nominal_bit_rate(level: float) -> int:
        file = io.BytesIO()
        soundfile.write(file, np.zeros((1, channels)), rate, format="OGG", compression_level=level)
        return struct.unpack_from("<i", file.getbuffer(), 48)[0]

    levels = np.array([1, 0.7, 0.4, 0.1, 0])
    bit_rates = [nominal_bit_rate(level) for level in levels]
    level = float(np.interp(info.bit_rate, bit_rates, levels))
    return {"compression_level": level} if min(bit_rates) > 0 else {}
