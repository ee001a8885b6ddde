"""Find, read and write audio, whole or block by block. Arrays are float32 (channels, samples)."""

from earmask.audio.examples import example_audio
from earmask.audio.finding import find_audio
from earmask.audio.formats import AudioInfo
from earmask.audio.reading import AudioReader, read_audio, read_info, read_mono
from earmask.audio.writing import AudioWriter, write_audio

__all__ = [
    "AudioInfo",
    "AudioReader",
    "AudioWriter",
    "example_audio",
    "find_audio",
    "read_audio",
    "read_info",
    "read_mono",
    "write_audio",
]
