"""Read audio files: by libsndfile where it can, and by FFmpeg otherwise."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask.audio.formats import Audio, AudioInfo, Blocks
from earmask.audio.headers import MP3_STARTS, is_chained_ogg, is_truncated

_BLOCK_VALUES = 1 << 20
_UNKNOWN_LENGTH = 2**63 - 1
_BARE_HEADER_BYTES = 4096


class Decoder(Protocol):
    info: AudioInfo

    def blocks(self, block_samples: int) -> Blocks: ...

    def close(self) -> None: ...


class AudioReader:
    """An open audio file, recognised by its content rather than its name.

    Raises EarmaskError, on opening or while reading, if the file is missing, empty, not audio,
    truncated or damaged, or holds NaN or infinity.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._decoder = _open_decoder(self.path)
        self.info = self._decoder.info

    def blocks(self, block_samples: int | None = None) -> Blocks:
        """Yield float32 (channels, samples) blocks of about `block_samples`, once through."""
        for block in self._decoder.blocks(block_samples or _BLOCK_VALUES // self.info.channels):
            if not np.isfinite(block).all():
                raise EarmaskError(f"{self.path}: holds NaN or infinite samples")
            yield block

    def read(self) -> Audio:
        """All the blocks as one."""
        nothing = np.empty((self.info.channels, 0), np.float32)
        return np.concatenate([nothing, *self.blocks()], axis=1)

    def read_mono(
        self, rate: int = SAMPLE_RATE, longest_s: float = math.inf
    ) -> tuple[NDArray[np.float32], int]:
        """The mean of the channels at `rate`, and the file's own length in samples.

        Only the result is ever held whole.
        """
        file_rate, parts, samples = self.info.sample_rate, [], 0
        resampler = soxr.ResampleStream(file_rate, rate, 1)
        resample = resampler.resample_chunk if file_rate != rate else lambda x, last=False: x
        for block in self.blocks():
            samples += block.shape[1]
            if max(samples, self.info.samples) > longest_s * file_rate:
                raise EarmaskError(f"{self.path}: lasts over {longest_s:g} s; split it")
            parts.append(resample(block.mean(axis=0)))
        parts.append(resample(np.empty(0, np.float32), last=True))
        return np.concatenate(parts), samples

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._decoder.close()


def read_info(path: str | Path) -> AudioInfo | None:
    """What a file's header says, or None if it cannot be read."""
    with suppress(EarmaskError), AudioReader(path) as reader:
        return reader.info
    return None


def read_audio(path: str | Path) -> tuple[Audio, int]:
    """A whole file as float32 (channels, samples), and its sample rate."""
    with AudioReader(path) as reader:
        return reader.read(), reader.info.sample_rate


def read_mono(
    path: str | Path, rate: int = SAMPLE_RATE, *, longest_s: float = math.inf
) -> NDArray[np.float32]:
    """The mean of a file's channels at `rate`, as float32 (samples,)."""
    with AudioReader(path) as reader:
        return reader.read_mono(rate, longest_s)[0]


def _open_decoder(path: Path) -> Decoder:
    if not path.is_file():
        raise EarmaskError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    suffix = path.suffix.lower()
    if suffix == ".raw":
        raise EarmaskError(f"{path}: raw samples state neither their rate nor their encoding")
    try:
        with path.open("rb") as file:
            start = file.read(3)
            if not start:
                raise EarmaskError(f"{path}: the file is empty")
            if is_truncated(file):
                raise EarmaskError(f"{path}: the file is truncated")
            # libsndfile stops after the first of several Ogg streams, and at its guess of the
            # length of an MP3 file that states none.
            is_mp3 = suffix == ".mp3" or start.startswith(MP3_STARTS)
            suits_sndfile = not is_mp3 and not is_chained_ogg(file)
    except OSError as error:
        raise EarmaskError(f"{path}: {error.strerror}") from error

    if suits_sndfile:
        with suppress(soundfile.LibsndfileError):
            decoder = _SndfileDecoder(path)
            # A recorder that was switched off leaves samples behind a header that declares none.
            unfinished = not decoder.info.samples and path.stat().st_size > _BARE_HEADER_BYTES
            if not unfinished and not decoder.info.encoding.startswith("MPEG"):
                return decoder
            decoder.close()
    from earmask.audio.ffmpeg import FfmpegDecoder

    return FfmpegDecoder(path)


class _SequentialFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which disturbs the Opus decoder.
        return False


class _SndfileDecoder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = file = _SequentialFile(os.fsencode(path.absolute()))
        samples = 0 if file.frames == _UNKNOWN_LENGTH else file.frames
        self.info = AudioInfo(file.samplerate, file.channels, samples, file.format, file.subtype)

    def blocks(self, block_samples: int) -> Blocks:
        samples, stated = 0, self._file.frames
        try:
            # Asking for more than is stated would trip over a tag at the end of a FLAC file.
            while len(
                block := self._file.read(min(block_samples, stated - samples), "float32", True)
            ):
                samples += len(block)
                yield np.ascontiguousarray(block.T)
        except soundfile.LibsndfileError as error:
            raise EarmaskError(f"{self._path}: the file is truncated or damaged") from error
        if samples < self.info.samples:
            raise EarmaskError(f"{self._path}: the file is truncated or damaged")

    def close(self) -> None:
        self._file.close()
