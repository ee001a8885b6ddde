"""File suffixes, containers and sample encodings, under libsndfile's names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmask._core.errors import EarmaskError

Audio = NDArray[np.float32]  # (channels, samples), with full scale at ±1
Blocks = Iterator[Audio]

CONTAINERS = {
    ".wav": "WAV",
    ".wave": "WAV",
    ".bwf": "WAV",
    ".rf64": "RF64",
    ".w64": "W64",
    ".flac": "FLAC",
    ".aif": "AIFF",
    ".aiff": "AIFF",
    ".aifc": "AIFF",
    ".au": "AU",
    ".caf": "CAF",
    ".sph": "NIST",
    ".nist": "NIST",
    ".mp3": "MP3",
    ".ogg": "OGG",
    ".oga": "OGG",
    ".opus": "OGG",
    ".m4a": "M4A",
    ".m4b": "M4A",
}
VIDEO_CONTAINERS = {".mp4": "MP4", ".m4v": "MP4", ".mov": "MOV", ".mkv": "MKV", ".webm": "WEBM"}
# What a folder is searched for. A file that is named may have any suffix.
VIDEO_SUFFIXES, AUDIO_SUFFIXES = (
    {*written, *(f".{suffix}" for suffix in only_read.split())}
    for written, only_read in (
        (VIDEO_CONTAINERS, "3g2 3gp 3gpp asf avi dv flv m2ts mpeg mpg mts mxf ogv ts vob wmv"),
        (CONTAINERS, "aac ac3 amr ape dss dts eac3 m4r mka mp2 mpga qta spx tta weba wma wv"),
    )
)
LOSSY_ENCODINGS = {"MPEG_LAYER_III", "VORBIS", "OPUS", "AAC", "AC3", "EAC3"}

PCM_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
FLOAT_ENCODINGS = {"FLOAT", "DOUBLE"}
SAMPLE_BYTES = {name: bits // 8 for name, bits in PCM_BITS.items()} | {
    "FLOAT": 4,
    "DOUBLE": 8,
    "ULAW": 1,
    "ALAW": 1,
}
MOST_CHANNELS = 256
MIN_RATE, MAX_RATE = 8_000, 192_000
_PCM_16_PEAK = 1 - 2.0**-15


@dataclass(frozen=True)
class AudioInfo:
    """What a file's header says about its audio.

    Attributes:
        sample_rate: The rate in hertz.
        channels: The number of channels.
        samples: The length of each channel. It is 0 if the file does not state it.
        container: libsndfile's name for the kind of file, such as "WAV".
        encoding: libsndfile's name for the samples' format, such as "PCM_16".
        is_estimate: Whether `samples` may differ a little from what is decoded.
        layout: FFmpeg's name for the loudspeakers, whose order the channels are in.
        bit_rate: In bits a second, or 0 if it is unknown.
        tags: The title, the artist and the like.
        language: The language of a video's audio track.

    Example:
        >>> AudioInfo(48000, 2, 96000, "WAV", "PCM_16").seconds
        2.0
    """

    sample_rate: int
    channels: int
    samples: int
    container: str
    encoding: str
    is_estimate: bool = False
    layout: str | None = field(default=None, compare=False)
    bit_rate: int = field(default=0, compare=False)
    tags: Mapping[str, str] = field(default_factory=dict, compare=False)
    language: str | None = field(default=None, compare=False)

    @property
    def seconds(self) -> float:
        return self.samples / self.sample_rate


class Damage(NamedTuple):
    """A stretch of a recording that could not be decoded."""

    start_s: float
    end_s: float


def checked_rate(sample_rate: float) -> int:
    if np.ndim(sample_rate) or isinstance(sample_rate, str | None):
        raise EarmaskError(f"the sample rate is a {type(sample_rate).__name__}, not a number")
    if not MIN_RATE <= sample_rate <= MAX_RATE or sample_rate != int(sample_rate):
        raise EarmaskError(
            f"the sample rate is {sample_rate} Hz, not a whole number from {MIN_RATE} to {MAX_RATE}"
        )
    return int(sample_rate)


def quantise(audio: Audio, encoding: str) -> tuple[np.ndarray, int]:
    """(samples, channels) in the steps and range of `encoding`, and the count of samples over ±1.

    PCM comes as int16 or int32 at full scale: libsndfile converts floats slowly, and rounds down.
    """
    samples = np.ascontiguousarray(audio.T)
    if encoding in FLOAT_ENCODINGS:
        return samples, 0
    overs = int(np.count_nonzero(np.abs(samples) > 1))
    if encoding not in PCM_BITS:
        # libsndfile wraps round at full scale in µ-law and ADPCM.
        return samples.clip(-_PCM_16_PEAK, _PCM_16_PEAK), overs
    bits = PCM_BITS[encoding]
    steps, width = 2 ** (bits - 1), 16 if bits <= 16 else 32
    scaled = samples * (np.float64(steps) if bits > 24 else np.float32(steps))
    return np.rint(scaled).clip(-steps, steps - 1).astype(f"int{width}") << (width - bits), overs
