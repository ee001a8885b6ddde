"""Read and write raw PCM and WAV streams on pipes, without buffering."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedIOBase, BufferedReader, BytesIO, FileIO

import numpy as np
import soundfile

from earmask._core.errors import EarmaskError
from earmask._core.interrupts import stopping_gently
from earmask.audio.formats import (
    MOST_CHANNELS,
    SAMPLE_BYTES,
    Audio,
    AudioInfo,
    Blocks,
    quantise,
)
from earmask.audio.headers import is_placeholder

STDIN, STDOUT = 0, 1

_WAV_TAGS = {
    "PCM_U8": 1,
    "PCM_16": 1,
    "PCM_24": 1,
    "PCM_32": 1,
    "FLOAT": 3,
    "DOUBLE": 3,
    "ALAW": 6,
    "ULAW": 7,
}
_WAV_ENCODINGS = {(tag, 8 * SAMPLE_BYTES[name]): name for name, tag in _WAV_TAGS.items()}
_EXTENSIBLE_TAG = 0xFFFE
_FORMAT_CHUNK = struct.Struct("<HHIIHH")  # tag, channels, rate, bytes a second and an instant, bits
_UNKNOWN_SIZE = b"\xff" * 4
_LONGEST_HEADER_BYTES = 1 << 26


class PipeReader:
    """A WAV stream or, given `raw`, interleaved little-endian samples as `raw` describes them."""

    path = "standard input"

    def __init__(self, pipe: BufferedReader, raw: AudioInfo | None = None) -> None:
        self._pipe, self.was_stopped = pipe, False
        self.info = raw or self._read_header()
        if raw and pipe.peek(12)[8:12] == b"WAVE":
            raise EarmaskError(f"{self.path}: a WAV stream, not raw PCM; leave out the rate")
        if not 0 < self.info.channels <= MOST_CHANNELS:
            raise EarmaskError(f"{self.path}: cannot have {self.info.channels} channels")

    def blocks(self, block_samples: int) -> Blocks:
        """Yield whatever has arrived, up to `block_samples`, without waiting for more."""
        info = self.info
        stride = info.channels * SAMPLE_BYTES[info.encoding]
        left, rest = info.samples or None, b""
        while left != 0 and (data := self._pipe.read1(block_samples * stride)):
            data = rest + data
            samples = len(data) // stride
            if left is not None:
                samples = min(samples, left)
                left -= samples
            data, rest = data[: samples * stride], data[samples * stride :]
            block, _ = soundfile.read(
                BytesIO(data), dtype="float32", always_2d=True, samplerate=info.sample_rate,
                channels=info.channels, format="RAW", subtype=info.encoding, endian="LITTLE",
            )  # fmt: skip
            if not np.isfinite(block).all():
                raise EarmaskError(f"{self.path}: holds NaN or infinite samples")
            yield np.ascontiguousarray(block.T)
        # A WAV stream of an odd number of bytes ends in one byte of padding.
        padding = info.container == "WAV" and len(rest) == 1
        if left or (left is None and rest and not padding and not self.was_stopped):
            raise EarmaskError(f"{self.path}: the stream is truncated")

    def stop(self) -> None:
        """End the stream here, even from a signal handler while a read is waiting."""
        self.was_stopped = True
        with FileIO(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self._pipe.fileno())

    def _read_header(self) -> AudioInfo:
        start = self._pipe.read(12)
        if start[:4] not in (b"RIFF", b"RF64") or start[8:] != b"WAVE":
            cause = "not a WAV stream; for raw PCM, give its rate" if start else "it is empty"
            raise EarmaskError(f"{self.path}: {cause}")
        description, room = b"", _LONGEST_HEADER_BYTES
        try:
            while (chunk := struct.unpack("<4sI", self._pipe.read(8)))[0] != b"data":
                if (room := room - chunk[1] - 8) < 0:
                    raise EarmaskError(f"{self.path}: the WAV header is damaged")
                content = self._pipe.read(chunk[1] + chunk[1] % 2)
                if chunk[0] == b"fmt ":
                    description = content
            tag, channels, rate, _, stride, bits = _FORMAT_CHUNK.unpack_from(description)
            if tag == _EXTENSIBLE_TAG:
                (tag,) = struct.unpack_from("<H", description, 24)
        except struct.error as error:
            raise EarmaskError(f"{self.path}: the WAV header is truncated or damaged") from error
        if (tag, bits) not in _WAV_ENCODINGS or not stride:
            raise EarmaskError(f"{self.path}: a WAV stream must hold integer or float samples")
        samples = 0 if is_placeholder(chunk[1]) else chunk[1] // stride
        return AudioInfo(rate, channels, samples, "WAV", _WAV_ENCODINGS[tag, bits])


@contextmanager
def standard_input(raw: AudioInfo | None) -> Iterator[PipeReader]:
    """Ctrl-C or `kill` ends a pipe that states no length: a live recording ends that way."""
    with os.fdopen(os.dup(STDIN), "rb") as pipe:
        reader = PipeReader(pipe, raw)
        is_live = not reader.info.samples and not pipe.seekable()
        with stopping_gently(lambda _: reader.stop()) if is_live else nullcontext():
            yield reader


class PipeWriter:
    """Writes like AudioWriter: raw PCM if `info.container` is "RAW", and otherwise a WAV stream."""

    def __init__(self, pipe: BufferedIOBase, info: AudioInfo) -> None:
        self.encoding = info.encoding if info.encoding in _WAV_TAGS else "PCM_16"
        self._pipe = pipe
        self._sample_rate = rate = info.sample_rate
        if info.container != "RAW":
            width = SAMPLE_BYTES[self.encoding]
            stride = width * info.channels
            description = _FORMAT_CHUNK.pack(
                _WAV_TAGS[self.encoding], info.channels, rate, rate * stride, stride, 8 * width
            )
            pipe.write(b"RIFF" + _UNKNOWN_SIZE + b"WAVEfmt " + struct.pack("<I", len(description)))
            pipe.write(description + b"data" + _UNKNOWN_SIZE)

    def write(self, block: Audio) -> None:
        samples, _ = quantise(block, self.encoding)
        data = BytesIO()
        soundfile.write(data, samples, self._sample_rate, self.encoding, "LITTLE", "RAW")
        self._pipe.write(data.getbuffer())
        self._pipe.flush()
