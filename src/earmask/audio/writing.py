"""Write audio files, whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from earmask._core.atomic import atomic_path
from earmask._core.errors import EarmaskError
from earmask.audio.formats import (
    CONTAINERS,
    MOST_CHANNELS,
    SAMPLE_BYTES,
    Audio,
    AudioInfo,
    quantise,
)

# libsndfile's Vorbis encoder puts a whole call's samples on the stack.
_LONGEST_WRITE_SAMPLES = 1 << 16
_SYSTEM_ERROR = 2  # libsndfile's code
_LARGEST_RIFF_BYTES = 2**32 - 2**20
_LOSSY_ENCODINGS = {"MP3": "MPEG_LAYER_III", "OGG": "VORBIS", "M4A": "AAC"}
# Not ADPCM or GSM, which pad to whole blocks and so change the length.
_KEPT_ENCODINGS = {*SAMPLE_BYTES, "ALAC_16", "ALAC_20", "ALAC_24", "ALAC_32", "OPUS"}
_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_LIMITS = {  # sample rates, most channels
    "OPUS": ((8000, 12000, 16000, 24000, 48000), 255),
    "MPEG_LAYER_III": (_MP3_RATES, 2),
    "AAC": ((*_MP3_RATES, 64000, 88200, 96000), 8),
}


class AudioWriter:
    """Writes (channels, samples) blocks to a file that appears when the `with` block succeeds.

    The suffix chooses the container. `info` gives the rate, the channels, the expected length
    (WAV becomes RF64 past 4 GiB) and the encoding, which is kept if the container has it and is
    otherwise the nearest one. Unless that is floating point, samples beyond ±1 are clipped and
    counted in `clipped_samples`, which the caller must report.
    """

    def __init__(self, path: str | Path, info: AudioInfo) -> None:
        self.path = Path(path)
        self.clipped_samples = 0
        self._info = info
        self._samples = 0
        self._container, self.encoding = _choose_format(self.path, info)

    def write(self, block: Audio) -> None:
        if not np.isfinite(block).all():
            raise EarmaskError(f"{self.path}: cannot write NaN or infinite samples")
        self._samples += block.shape[1]
        for start in range(0, block.shape[1], _LONGEST_WRITE_SAMPLES):
            piece, overs = quantise(block[:, start : start + _LONGEST_WRITE_SAMPLES], self.encoding)
            self.clipped_samples += overs
            self._encoder.write(piece)

    def __enter__(self) -> Self:
        self._session = self._open()
        self._session.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._session.__exit__(*exception)

    @contextmanager
    def _open(self) -> Iterator[None]:
        rate, channels = self._info.sample_rate, self._info.channels
        with atomic_path(self.path) as partial:
            partial.touch()
            try:
                if self._container == "M4A":
                    from earmask.audio.ffmpeg import M4aEncoder

                    self._encoder: Any = M4aEncoder(partial, rate, channels, self.encoding)
                else:
                    self._encoder = soundfile.SoundFile(
                        os.fsencode(partial), "w", rate, channels, self.encoding,
                        format=self._container,
                    )  # fmt: skip
                with closing(self._encoder):
                    yield
            except soundfile.LibsndfileError as error:
                cause = "is the disk full?" if error.code == _SYSTEM_ERROR else error.error_string
                raise EarmaskError(f"{self.path}: cannot write: {cause}") from error
            if not self._samples and (
                self._container in ("FLAC", "M4A") or self.encoding in _LIMITS
            ):
                raise EarmaskError(f"{self.path}: this format cannot hold 0 samples; use .wav")
            if self._container in ("WAV", "WAVEX", "AIFF") and partial.stat().st_size >= 2**32:
                raise EarmaskError(f"{self.path}: this format ends at 4 GiB; use .rf64 or .flac")


def write_audio(path: str | Path, audio: ArrayLike, rate: int, encoding: str = "FLOAT") -> None:
    """Write float audio, (samples,) or (channels, samples), replacing any file at `path`.

    `encoding` is a libsndfile subtype such as "PCM_16". By default WAV is 32-bit float and FLAC is
    24-bit. Audio that would clip is refused.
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
    suffix = path.suffix.lower()
    if suffix not in CONTAINERS:
        raise EarmaskError(f"{path}: the name must end in one of {' '.join(CONTAINERS)}")
    container = CONTAINERS[suffix]
    if container == "WAV" and info.container in ("WAVEX", "RF64"):
        container = info.container

    if suffix == ".opus":
        encoding = "OPUS"
    elif container == "M4A":
        # Lossless only from a lossless M4A file: elsewhere the suffix is taken to mean AAC.
        lossless = info.container == "M4A" and info.encoding in ("PCM_16", "PCM_24")
        encoding = info.encoding if lossless else "AAC"
    else:
        wishes = [info.encoding] if info.encoding in _KEPT_ENCODINGS else []
        if SAMPLE_BYTES.get(info.encoding, 2) > 2:
            wishes += ["PCM_32", "PCM_24"]
        wishes.append(_LOSSY_ENCODINGS.get(container, "PCM_16"))
        encoding = next(wish for wish in wishes if soundfile.check_format(container, wish))

    rates, most_channels = _LIMITS.get(encoding, ((), 8 if container == "FLAC" else MOST_CHANNELS))
    if rates and info.sample_rate not in rates:
        raise EarmaskError(f"{path}: {suffix} cannot hold {info.sample_rate} Hz; use .wav or .flac")
    if info.channels > most_channels:
        raise EarmaskError(f"{path}: {suffix} cannot hold {info.channels} channels; use .wav")
    data_bytes = info.samples * info.channels * SAMPLE_BYTES.get(encoding, 1)
    if container in ("WAV", "WAVEX") and data_bytes > _LARGEST_RIFF_BYTES:
        container = "RF64"
    return container, encoding
