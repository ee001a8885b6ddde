"""Write audio files, whole or not at all."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from earmask._core.atomic import atomic_path
from earmask._core.errors import EarmaskError
from earmask.audio import lossy
from earmask.audio.formats import (
    CONTAINERS,
    LOSSY_ENCODINGS,
    MOST_CHANNELS,
    SAMPLE_BYTES,
    VIDEO_CONTAINERS,
    Audio,
    AudioInfo,
    quantise,
)

# libsndfile's Vorbis encoder puts a whole call's samples on the stack.
_LONGEST_WRITE_SAMPLES = 1 << 16
_LARGEST_RIFF_BYTES = 2**32 - 2**20
_PCM = ("PCM_16", "PCM_24", "PCM_32")
# The encodings of each container but PCM's. The first serves if the input's encoding is not there.
_ENCODINGS = {
    "MP3": ("MPEG_LAYER_III",),
    "FLAC": _PCM,
    "OGG": ("VORBIS", "OPUS"),
    "M4A": ("AAC", "PCM_16", "PCM_24"),
    "MP4": ("AAC", "OPUS", "AC3", "EAC3"),
    "MOV": ("AAC", "AC3", *_PCM, "FLOAT"),
    "MKV": ("AAC", "OPUS", "MPEG_LAYER_III", "AC3", "EAC3", *_PCM, "FLOAT"),
    "WEBM": ("OPUS",),
}
_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_LIMITS = {  # sample rates, most channels
    "OPUS": ((8000, 12000, 16000, 24000, 48000), 255),
    "MPEG_LAYER_III": (_MP3_RATES, 2),
    "AAC": ((*_MP3_RATES, 64000, 88200, 96000), 8),
    "VORBIS": ((), 255),
}


class _GuardedFile(io.FileIO):
    """Keeps a failed write from the encoders, which ignore one or crash on it."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return size

    def check(self, path: Path) -> None:
        if self.failure:
            raise EarmaskError(f"{path}: cannot write: {self.failure.strerror}")


class AudioWriter:
    """Write a file block by block. The file appears only when the `with` block ends without error.

    Args:
        path: The file to write. Its suffix chooses the container.
        info: The rate, the channels and the expected length. The encoding, the bit rate, the layout
            and the tags are kept too if the container can hold them.
        source: A file whose picture or cover art is copied.

    Attributes:
        clipped_samples: How many samples lay beyond ±1. Floating-point encodings never clip.

    Example:
        >>> with AudioWriter("a.flac", AudioInfo(16000, 1, 0, "FLAC", "PCM_16")) as writer:
        ...     writer.write(np.zeros((1, 1600), np.float32))  # (channels, samples)
        >>> earmask.audio.read_info("a.flac").seconds
        0.1
    """

    def __init__(self, path: str | Path, info: AudioInfo, source: Path | None = None) -> None:
        self.path, self._source = Path(path), source
        self.clipped_samples = self._samples = 0
        container, self.encoding = _choose_format(self.path, info)
        bit_rate = info.bit_rate if info.encoding not in SAMPLE_BYTES else 0
        self._info = replace(info, container=container, encoding=self.encoding, bit_rate=bit_rate)

    def write(self, block: Audio) -> None:
        if not np.isfinite(block).all():
            raise EarmaskError(f"{self.path}: cannot write NaN or infinite samples")
        self._samples += block.shape[1]
        if self.encoding == "VORBIS":
            block = block[lossy.vorbis_order(len(block))]
        for start in range(0, block.shape[1], _LONGEST_WRITE_SAMPLES):
            piece, overs = quantise(block[:, start : start + _LONGEST_WRITE_SAMPLES], self.encoding)
            self.clipped_samples += overs
            self._encoder.write(piece)
        self._file.check(self.path)

    def __enter__(self) -> Self:
        self._session = self._open()
        self._session.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._session.__exit__(*exception)

    @contextmanager
    def _open(self) -> Iterator[None]:
        info = self._info
        with atomic_path(self.path) as partial, ExitStack() as stack:
            self._file = stack.enter_context(_GuardedFile(partial, "w+"))
            try:
                self._encoder = self._start(self._file)
                with closing(self._encoder):
                    yield
                self._file.check(self.path)
                if not self._samples and (info.container in _ENCODINGS):
                    raise EarmaskError(f"{self.path}: this format cannot hold 0 samples; use .wav")
                if self._is_lossy_by_sndfile and (
                    info.tags or (self._source and info.container == "MP3")
                ):
                    self._retag(partial)
            except Exception as error:
                if not type(error).__module__.startswith(("av.", "soundfile")):
                    raise
                self._file.check(self.path)
                cause = getattr(error, "error_string", None) or getattr(error, "strerror", error)
                raise EarmaskError(f"{self.path}: cannot write: {cause}") from error
            self._file.seek(0)
            if self._file.read(4) in (b"RIFF", b"FORM") and partial.stat().st_size >= 2**32:
                raise EarmaskError(f"{self.path}: this format ends at 4 GiB; use .rf64 or .flac")

    @property
    def _is_lossy_by_sndfile(self) -> bool:
        return self.encoding == "VORBIS" or self._info.container == "MP3"

    def _start(self, file: Any) -> Any:
        info = self._info
        # libsndfile is the quicker to load, but cannot carry all tags or any layout.
        has_extras = bool(info.tags) or (info.layout is not None and info.channels > 2)
        is_for_ffmpeg = info.container in _ENCODINGS or (has_extras and info.container != "NIST")
        if is_for_ffmpeg and not self._is_lossy_by_sndfile:
            from earmask.audio.encoder import FfmpegEncoder

            return FfmpegEncoder(file, info, self._source if info.container in _ENCODINGS else None)
        settings = info.sample_rate, info.channels, self.encoding
        quality = lossy.quality(info) if self._is_lossy_by_sndfile and info.bit_rate else {}
        return soundfile.SoundFile(file, "w", *settings, format=info.container, **quality)

    def _retag(self, partial: Path) -> None:
        from earmask.audio.encoder import copy_with_tags

        with atomic_path(partial) as tagged, _GuardedFile(tagged, "w") as file:
            copy_with_tags(partial, file, self._info, self._source)
            file.check(self.path)


def write_audio(path: str | Path, audio: ArrayLike, rate: int, encoding: str = "FLOAT") -> None:
    """Write audio to a file, replacing any file that is there.

    Args:
        path: The file to write. Its suffix chooses the format, and missing folders are made.
        audio: Floats, (samples,) or (channels, samples). Audio that would clip is refused.
        rate: The sample rate in hertz.
        encoding: A libsndfile subtype, such as "PCM_16". By default a WAV file holds 32-bit floats
            and a FLAC file 24-bit integers.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> write_audio("noisy.wav", speech + noise, 16000, "PCM_16")
    """
    samples = np.atleast_2d(np.asarray(audio, dtype=np.float32))
    if samples.ndim > 2 or not 0 < len(samples) <= MOST_CHANNELS:
        raise EarmaskError(f"{path}: audio must be (channels, samples), not {samples.shape}")
    with AudioWriter(path, AudioInfo(rate, len(samples), samples.shape[1], "", encoding)) as writer:
        writer.write(samples)
        if writer.clipped_samples:
            raise EarmaskError(
                f"{path}: {writer.clipped_samples} samples would clip; lower the level or write "
                "floating-point WAV"
            )


def _choose_format(path: Path, info: AudioInfo) -> tuple[str, str]:
    suffix, known = path.suffix.lower(), CONTAINERS | VIDEO_CONTAINERS
    if suffix not in known:
        raise EarmaskError(f"{path}: the name must end in one of {' '.join(known)}")
    container = known[suffix]
    if container == "WAV" and info.container in ("WAVEX", "RF64"):
        container = info.container

    # Not ADPCM or GSM, which pad to whole blocks and so change the length.
    wishes = [info.encoding] if info.encoding in (*SAMPLE_BYTES, *LOSSY_ENCODINGS) else []
    if SAMPLE_BYTES.get(info.encoding, 2) > 2:
        wishes += ["PCM_24"] if container == "FLAC" else ["PCM_32", "PCM_24"]
    if suffix == ".opus":
        encoding = "OPUS"
    elif container == "M4A" and info.container not in ("M4A", "CAF"):
        encoding = "AAC"  # what the suffix means, unless the input was Apple Lossless
    elif container in _ENCODINGS:
        offered = _ENCODINGS[container]
        encoding = next((wish for wish in wishes if wish in offered), offered[0])
    else:
        wishes = [wish for wish in (*wishes, "PCM_16") if wish in SAMPLE_BYTES]
        encoding = next(wish for wish in wishes if soundfile.check_format(container, wish))

    most_pcm = 8 if container in ("FLAC", "M4A") else MOST_CHANNELS
    rates, most_channels = _LIMITS.get(encoding, ((), most_pcm))
    # A video's sound is resampled instead, since no other suffix would keep the picture.
    if rates and info.sample_rate not in rates and suffix not in VIDEO_CONTAINERS:
        raise EarmaskError(f"{path}: {suffix} cannot hold {info.sample_rate} Hz; use .wav or .flac")
    if info.channels > most_channels:
        raise EarmaskError(f"{path}: {suffix} cannot hold {info.channels} channels; use .wav")
    data_bytes = info.samples * info.channels * SAMPLE_BYTES.get(encoding, 1)
    if container in ("WAV", "WAVEX") and data_bytes > _LARGEST_RIFF_BYTES:
        container = "RF64"
    return container, encoding
