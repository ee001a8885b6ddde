"""Read audio files: by FFmpeg, or by libsndfile where that is quicker and as good."""

import math
import os
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask.audio.formats import MOST_CHANNELS, Audio, AudioInfo, Blocks, Damage
from earmask.audio.headers import is_plain_wav, missing_bytes

_BLOCK_VALUES = 1 << 20
_UNKNOWN_LENGTH = 2**63 - 1
_SNDFILE_ONLY = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"caff", b".snd", b"NIST")
_MOST_DAMAGE_S = 0.25
_STRETCHES_NAMED = 5


class Decoder(Protocol):
    info: AudioInfo
    damage: list[Damage]

    def blocks(self, block_samples: int) -> Blocks: ...

    def close(self) -> None: ...


class AudioReader:
    """Read an audio or video file block by block, so that memory does not depend on its length.

    The format is recognised by content, not by name. The audio follows the file's timeline: a late
    start, a gap, and anything that cannot be decoded all become silence.

    Args:
        path: The file. One that is missing, empty or not audio raises `EarmaskError`.

    Attributes:
        info: The file's `AudioInfo`.

    Example:
        >>> earmask.audio.write_audio("a.wav", torch.zeros(2, 1000), 16000)
        >>> with AudioReader("a.wav") as reader:
        ...     [block.shape for block in reader.blocks(600)]
        [(2, 600), (2, 400)]
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._decoder = _open_decoder(self.path)
        self.info = self._decoder.info

    def blocks(self, block_samples: int | None = None) -> Blocks:
        """Yield float32 (channels, samples) blocks of about `block_samples`, once through.

        Afterwards, `describe_damage` says what was lost.
        """
        for block in self._decoder.blocks(block_samples or _BLOCK_VALUES // self.info.channels):
            if not np.isfinite(block).all():
                raise EarmaskError(f"{self.path}: holds NaN or infinite samples")
            yield block

    @property
    def is_badly_damaged(self) -> bool:
        """Whether more than a quarter of a second was lost."""
        return sum(end_s - start_s for start_s, end_s in self._decoder.damage) > _MOST_DAMAGE_S

    def describe_damage(self) -> str | None:
        """One line that names each stretch which could not be decoded, or None."""
        if not (damage := self._decoder.damage):
            return None
        times = [f"{start_s:.2f} to {end_s:.2f} s" for start_s, end_s in damage[:_STRETCHES_NAMED]]
        more = f" and {len(damage) - len(times)} more" if len(damage) > len(times) else ""
        lost_s = sum(end_s - start_s for start_s, end_s in damage)
        return (
            f"{self.path}: truncated or damaged: {lost_s:.2f} s could not be decoded, "
            f"from {', '.join(times)}{more}"
        )

    def _whole_blocks(self) -> Blocks:
        yield from self.blocks()
        if self.is_badly_damaged:
            raise EarmaskError(self.describe_damage())

    def read(self) -> Audio:
        """All the blocks as one. A badly damaged file is refused."""
        nothing = np.empty((self.info.channels, 0), np.float32)
        return np.concatenate([nothing, *self._whole_blocks()], axis=1)

    def read_mono(
        self, rate: int = SAMPLE_RATE, longest_s: float = math.inf
    ) -> tuple[NDArray[np.float32], int]:
        """The mean of the channels at `rate`, and the file's own length in samples.

        Only the result is ever held whole.
        """
        file_rate, parts, samples = self.info.sample_rate, [], 0
        resampler = soxr.ResampleStream(file_rate, rate, 1)
        resample = resampler.resample_chunk if file_rate != rate else lambda x, last=False: x
        for block in self._whole_blocks():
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
    """Read a file's header without decoding all of its audio.

    Args:
        path: An audio or video file.

    Returns:
        Its `AudioInfo`, or None if it cannot be read.

    Example:
        >>> earmask.audio.write_audio("a.wav", torch.zeros(8000), 16000)
        >>> read_info("a.wav").seconds
        0.5
    """
    with suppress(EarmaskError), AudioReader(path) as reader:
        return reader.info
    return None


def read_audio(path: str | Path) -> tuple[Audio, int]:
    """Read a whole audio file, or the sound of a video.

    Args:
        path: The file. If more than 0.25 s of it cannot be decoded, it raises `EarmaskError`.

    Returns:
        The audio as float32 (channels, samples) with full scale at ±1, and its rate in hertz.

    Example:
        >>> earmask.audio.write_audio("a.flac", torch.zeros(2, 441), 44100)
        >>> audio, sample_rate = read_audio("a.flac")
        >>> audio.shape, sample_rate
        ((2, 441), 44100)
    """
    with AudioReader(path) as reader:
        return reader.read(), reader.info.sample_rate


def read_mono(
    path: str | Path, rate: int = SAMPLE_RATE, *, longest_s: float = math.inf
) -> NDArray[np.float32]:
    """Read a file as one channel at a chosen rate, as the front end and the measures take it.

    Args:
        path: An audio or video file. Its channels are averaged.
        rate: The rate to resample it to, in hertz.
        longest_s: A file that lasts more seconds than this is refused.

    Returns:
        float32 (samples,).

    Example:
        >>> earmask.audio.write_audio("a.wav", torch.zeros(2, 48000), 48000)
        >>> read_mono("a.wav").shape
        (16000,)
    """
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
            start = file.read(4)
    except OSError as error:
        raise EarmaskError(f"{path}: {error.strerror}") from error
    if not start:
        raise EarmaskError(f"{path}: the file is empty")
    # A plain WAV file does not wait for FFmpeg to load.
    if is_plain_wav(path) and (plain := _SndfileDecoder.of(path)):
        return plain
    from earmask.audio.decoder import FfmpegDecoder, is_whole_ogg

    try:
        decoder = FfmpegDecoder(path)
    except EarmaskError:
        # libsndfile also has some rare formats, and files of no samples or of very many channels.
        if (
            start in _SNDFILE_ONLY
            and not missing_bytes(path)
            and (rare := _SndfileDecoder.of(path))
        ):
            return rare
        raise
    # libsndfile gives an Ogg file's exact length, and Opus at the rate that it was made from.
    is_ogg = decoder.info.container == "OGG" and decoder.info.channels <= 2
    if is_ogg and is_whole_ogg(path) and (direct := _SndfileDecoder.of(path)):
        direct.info = replace(decoder.info, samples=direct.info.samples, is_estimate=False)
        decoder.close()
        return direct
    return decoder


class _SequentialFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which disturbs the Opus decoder.
        return False


class _SndfileDecoder:
    def __init__(self, path: Path) -> None:
        self._path, self.damage = path, list[Damage]()
        # Bytes would break on Windows, and text would break where a name is not valid UTF-8.
        name = str(path.absolute()) if os.name == "nt" else os.fsencode(path.absolute())
        self._file = file = _SequentialFile(name)
        if file.channels > MOST_CHANNELS:
            file.close()
            raise EarmaskError(f"{path}: has {file.channels} channels; the most is {MOST_CHANNELS}")
        samples = 0 if file.frames == _UNKNOWN_LENGTH else file.frames
        self.info = AudioInfo(file.samplerate, file.channels, samples, file.format, file.subtype)

    @classmethod
    def of(cls, path: Path) -> Self | None:
        try:
            decoder = cls(path)
        except soundfile.LibsndfileError:
            return None
        if decoder.info.encoding.startswith("MPEG"):  # it would stop at its guess of the length
            decoder.close()
            return None
        return decoder

    def blocks(self, block_samples: int) -> Blocks:
        samples, stated = 0, self._file.frames
        with suppress(soundfile.LibsndfileError):
            while len(
                block := self._file.read(min(block_samples, stated - samples), "float32", True)
            ):
                samples += len(block)
                yield np.ascontiguousarray(block.T)
        if samples < self.info.samples:  # libsndfile stops at a fault that FFmpeg may get past
            from earmask.audio.decoder import FfmpegDecoder

            with closing(FfmpegDecoder(self._path)) as decoder:
                self.damage = decoder.damage
                for block in decoder.blocks(block_samples):
                    yield block[:, max(samples, 0) :]
                    samples -= block.shape[1]

    def close(self) -> None:
        self._file.close()
