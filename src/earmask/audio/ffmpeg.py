"""MP3, M4A and whatever else libsndfile lacks, through the FFmpeg libraries inside PyAV."""

from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, cast

import av
import numpy as np

from earmask._core.errors import EarmaskError
from earmask.audio.formats import Audio, AudioInfo, Blocks

# No playlist formats: they would open other files and addresses.
_DEMUXERS = "aac,aiff,amr,asf,au,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav"
# Before version 19, PyAV refuses a file whose tags are not UTF-8.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_CONTAINERS = {"mov": "M4A", "nistsphere": "NIST"}
_ENCODINGS = {"pcm_s24le": "PCM_24", "pcm_s32le": "PCM_32", "pcm_f32le": "FLOAT"}
# The most by which a codec's delay and padding make a decoded length differ from the stated one.
_PADDING_SAMPLES = 3072
_M4A_CODECS = {"AAC": ("aac", "fltp"), "PCM_16": ("alac", "s16p"), "PCM_24": ("alac", "s32p")}
_SAMPLE_FORMATS = {"float32": "flt", "int16": "s16", "int32": "s32"}
_AAC_BITS_PER_SAMPLE = 3


class FfmpegDecoder:
    """The first audio stream of a file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with ExitStack() as stack:
            try:
                # An open file rather than a name, which FFmpeg might take for an address.
                file = stack.enter_context(path.open("rb"))
                container = stack.enter_context(
                    av.open(file, "r", options={"format_whitelist": _DEMUXERS}, **_LENIENT_TAGS)
                )
                stream = container.streams.audio[0]
                frames = (
                    frame
                    for packet in container.demux(stream)
                    if container.format.name != "mp3" or not _is_filler(bytes(packet))
                    for frame in packet.decode()
                )
                first = next(frames)
            except (av.FFmpegError, OSError, IndexError, StopIteration) as error:
                raise EarmaskError(f"{path}: not an audio file, or a damaged one") from error
            self.close = stack.pop_all().close

        self._frames = chain([first], frames)
        name = container.format.name.split(",")[0]
        encoding = _ENCODINGS.get(stream.codec_context.name, stream.codec_context.name.upper())
        if encoding in ("ALAC", "FLAC"):
            encoding = "PCM_16" if first.format.bits == 16 else "PCM_24"
        if stream.duration and stream.time_base:
            seconds = stream.duration * stream.time_base
        else:
            seconds = Fraction(container.duration or 0, av.time_base)
        self._length_is_stated = name in ("mov", "flac")
        self.info = AudioInfo(
            first.sample_rate,
            first.layout.nb_channels,
            round(seconds * first.sample_rate),
            _CONTAINERS.get(name, name.upper()),
            encoding,
            is_estimate=True,
        )

    def blocks(self, block_samples: int) -> Blocks:
        pending: list[Audio] = []
        given = decoded = 0
        for piece in self._pieces():
            # The newest piece is held back, as it may end in padding.
            if decoded - given >= block_samples:
                yield np.concatenate(pending, axis=1)
                pending, given = [], decoded
            pending.append(piece)
            decoded += piece.shape[1]
        excess = decoded - self.info.samples if self._length_is_stated else 0
        if excess < -_PADDING_SAMPLES:
            raise EarmaskError(f"{self._path}: the file is truncated or damaged")
        if self.info.container == "M4A" and 0 < excess <= _PADDING_SAMPLES:
            decoded -= excess
        yield np.concatenate(pending, axis=1)[:, : max(decoded - given, 0)]

    def _pieces(self) -> Blocks:
        to_float = av.AudioResampler(format="flt")
        shape = (self.info.sample_rate, self.info.channels)
        try:
            for frame in self._frames:
                if (frame.sample_rate, frame.layout.nb_channels) != shape:
                    raise EarmaskError(f"{self._path}: its rate or channels change part-way")
                for packed in to_float.resample(frame):
                    yield cast(Audio, packed.to_ndarray().reshape(-1, self.info.channels).T)
        except av.FFmpegError as error:
            raise EarmaskError(f"{self._path}: the file is truncated or damaged") from error


class M4aEncoder:
    """Writes (samples, channels) blocks like soundfile.SoundFile; PCM becomes Apple Lossless."""

    def __init__(self, path: Path, sample_rate: int, channels: int, encoding: str) -> None:
        # A time scale in samples lets the edit list state the exact length.
        self._container = av.open(
            f"file:{path}", "w", format="ipod", options={"movie_timescale": str(sample_rate)}
        )
        codec, sample_format = _M4A_CODECS[encoding]
        self._stream = cast(av.AudioStream, self._container.add_stream(codec, rate=sample_rate))
        self._codec = self._stream.codec_context
        self._codec.layout, self._codec.format = f"{channels}c", sample_format
        self._codec.bit_rate = _AAC_BITS_PER_SAMPLE * min(sample_rate, 48_000) * channels
        self._samples = 0

    def write(self, block: np.ndarray) -> None:
        frame = av.AudioFrame.from_ndarray(
            block.reshape(1, -1),
            format=_SAMPLE_FORMATS[block.dtype.name],
            layout=self._codec.layout.name,
        )
        frame.sample_rate, frame.pts = self._codec.sample_rate, self._samples
        self._samples += len(block)
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


def _is_filler(packet: bytes) -> bool:
    """Whether an MP3 packet is a tag or padding, as where files were joined."""
    return packet.startswith((b"ID3", b"TAG", b"APETAGEX", b"LYRICS")) or not any(packet)
