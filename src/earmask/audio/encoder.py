"""Write audio with FFmpeg, with its tags and layout and the picture of the file it came from."""

import io
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np

from earmask._core.errors import EarmaskError
from earmask.audio.decoder import open_media, origin_s, packets_of, pictures_of
from earmask.audio.formats import LOSSY_ENCODINGS, PCM_BITS, VIDEO_CONTAINERS, AudioInfo
from earmask.audio.headers import id3_bytes

_MUXERS = {"M4A": "mp4", "WAVEX": "wav", "RF64": "wav", "MKV": "matroska"}
_CODECS = {
    "AAC": "aac",
    "OPUS": "libopus",
    "MPEG_LAYER_III": "libmp3lame",
    "AC3": "ac3",
    "EAC3": "eac3",
    "ULAW": "pcm_mulaw",
    "ALAW": "pcm_alaw",
    "PCM_U8": "pcm_u8",
    "PCM_S8": "pcm_s8",
}
_LOSSLESS_CODECS = {"FLAC": "flac", "M4A": "alac", "MP4": "alac"}
_SAMPLE_FORMATS = {"float32": "flt", "int16": "s16", "int32": "s32"}
# None of these has a subwoofer's channel where a voice might be, which a codec would muffle.
_USUAL_LAYOUTS = dict(enumerate(("mono", "stereo", "3.0", "4.0", "5.0", "5.1", "6.1", "7.1"), 1))
_OPUS_LAYOUTS = _USUAL_LAYOUTS | {4: "quad"}
_ALAC_LAYOUTS = _USUAL_LAYOUTS | {7: "6.1(back)", 8: "7.1(wide)"}
_USUAL_BITS_A_SAMPLE = {"aac": 3, "libmp3lame": 3, "libopus": 2, "ac3": 2, "eac3": 2}
_STREAM_TAGS = ("timecode", "language")
_FRAME_SAMPLES = 8192  # short enough for every encoder, and to lie beside its picture


class FfmpegEncoder:
    """Writes (samples, channels) blocks, as soundfile.SoundFile does."""

    def __init__(self, file: BinaryIO, info: AudioInfo, source: Path | None) -> None:
        self._rate, self._samples = info.sample_rate, 0
        with ExitStack() as self._stack:
            self._media = media = self._stack.enter_context(_create(file, info))
            self._copied: Iterator[Any] = iter(())
            if source:
                original = self._stack.enter_context(open_media(source))
                self._copied = _copied_packets(original, media, info.container)
            self._add_sound(info)
            media.start_encoding()
            self._next_copied = next(self._copied, None)
            self._stack = self._stack.pop_all()

    def _add_sound(self, info: AudioInfo) -> None:
        name = _codec_of(info)
        rates = av.Codec(name, "w").audio_rates or [self._rate]
        rate = min((one for one in rates if one >= self._rate), default=max(rates))
        self._stream = self._media.add_stream(name, rate=rate)
        codec = self._stream.codec_context
        self._layout = codec.layout = _layout_of(info, name)
        if info.language:
            self._stream.metadata["language"] = info.language
        if name in ("flac", "alac"):
            bits = PCM_BITS[info.encoding]
            codec.format = ("s16" if bits <= 16 else "s32") + "p" * (name == "alac")
            if bits == 32:
                codec.options |= {"strict": "experimental", "bits_per_raw_sample": "32"}
        elif info.encoding in LOSSY_ENCODINGS:
            usual = _USUAL_BITS_A_SAMPLE[name] * min(rate, 48_000) * info.channels
            most = info.channels * min(256_000, 6 * rate)
            codec.bit_rate = min(max(info.bit_rate, 8000), most) if info.bit_rate else usual
        if name == "libopus":
            codec.format = "flt"
            if self._layout not in _OPUS_LAYOUTS.values():
                codec.options |= {"mapping_family": "255"}

    def write(self, block: np.ndarray) -> None:
        for start in range(0, len(block), _FRAME_SAMPLES):
            self._write_frame(block[start : start + _FRAME_SAMPLES])

    def _write_frame(self, block: np.ndarray) -> None:
        frame = av.AudioFrame.from_ndarray(
            block.reshape(1, -1), format=_SAMPLE_FORMATS[block.dtype.name], layout=self._layout
        )
        frame.sample_rate, frame.pts = self._rate, self._samples
        frame.time_base = Fraction(1, self._rate)
        self._samples += len(block)
        self._copy_until(self._samples / self._rate)
        self._media.mux(self._stream.encode(frame))

    def _copy_until(self, time_s: float) -> None:
        while (packet := self._next_copied) and (packet.dts or 0) * packet.time_base <= time_s:
            self._media.mux(packet)
            self._next_copied = next(self._copied, None)

    def close(self) -> None:
        with self._stack:
            self._media.mux(self._stream.encode(None))
            self._copy_until(np.inf)


def copy_with_tags(untagged: Path, file: BinaryIO, info: AudioInfo, source: Path | None) -> None:
    """Copy an MP3 or Ogg file that libsndfile wrote, and add the tags and the cover art."""
    if info.container == "MP3":
        # Only the tag of FFmpeg's file is used, as its MP3 would not decode to the exact length.
        with closing(FfmpegEncoder(short := io.BytesIO(), info, source)) as encoder:
            encoder.write(np.zeros((1, info.channels), np.float32))
        file.write(short.getbuffer()[: id3_bytes(short.getvalue())])
        with untagged.open("rb") as frames:
            shutil.copyfileobj(frames, file)
        return
    with open_media(untagged) as original, _create(file, info) as media:
        stream = media.add_stream_from_template(original.streams.audio[0], opaque=True)
        for packet in (packet for packet in original.demux() if packet.size):
            packet.stream = stream
            media.mux(packet)


def _create(file: BinaryIO, info: AudioInfo) -> Any:
    muxer, options = _MUXERS.get(info.container, info.container.lower()), {}
    if muxer == "wav":
        options["rf64"] = "always" if info.container == "RF64" else "auto"
        options["write_bext"] = str(int("time_reference" in info.tags))
    elif muxer == "aiff":
        options["write_id3v2"] = "1"
    elif muxer in ("mp4", "mov"):
        # A time scale in samples lets the edit list state the exact length.
        options["movie_timescale"] = str(info.sample_rate)
        options |= {"brand": "M4A "} if info.container == "M4A" else {}
    media = av.open(file, "w", format=muxer, container_options=options)
    tags = dict(info.tags)
    if "time_reference" in tags:  # FFmpeg reads a broadcast header under other names than it writes
        names = {"description": "comment", "originator": "encoded_by", "origination_date": "date"}
        tags |= {new: tags[old] for new, old in names.items() if old in tags}
        if "creation_time" in tags:
            tags["origination_time"] = tags.pop("creation_time")
    for key, value in tags.items():
        media.metadata[_as_text(key)] = _as_text(value)
    return media


def _as_text(tag: str) -> str:
    """A tag that was not UTF-8 holds stand-ins for its bytes, which no file should be given."""
    return tag.encode(errors="replace").decode()


def _codec_of(info: AudioInfo) -> str:
    if info.container in _LOSSLESS_CODECS and info.encoding in PCM_BITS:
        return _LOSSLESS_CODECS[info.container]
    if info.encoding in _CODECS:
        return _CODECS[info.encoding]
    kind = {"FLOAT": "f32", "DOUBLE": "f64"}.get(info.encoding) or f"s{PCM_BITS[info.encoding]}"
    return f"pcm_{kind}{'be' if info.container in ('AIFF', 'AU') else 'le'}"


def _layout_of(info: AudioInfo, codec: str) -> str:
    """The input's layout or, where the codec lacks it, one that keeps the channels in order."""
    unnamed = f"{info.channels} channels"
    if codec in ("libopus", "alac"):
        return (_OPUS_LAYOUTS if codec == "libopus" else _ALAC_LAYOUTS).get(info.channels, unnamed)
    if info.channels <= 2 and not codec.startswith("pcm_"):  # such as one channel split off, "FL"
        return _USUAL_LAYOUTS[info.channels]
    if codec == "aac" and info.layout and info.layout.startswith(("5.0(", "5.1(")):
        return info.layout[:3]  # the usual layout of AAC, which every player knows
    if info.layout or (codec.startswith("pcm_") and info.channels > 2):
        return info.layout or unnamed
    return _USUAL_LAYOUTS.get(info.channels, unnamed)


def _copied_packets(original: Any, media: Any, container: str) -> Iterator[Any]:
    """Add the original's picture, or its cover art, to `media`. Returns the packets to write."""
    pictures, copies = pictures_of(original), {}
    if container in VIDEO_CONTAINERS.values():
        streams = [*pictures, *original.streams.subtitles]
    else:
        takes_cover = container in ("MP3", "FLAC", "M4A")
        streams = [one for one in original.streams.video if takes_cover and one not in pictures]
    for stream in streams:
        try:
            copy = media.add_stream_from_template(stream, opaque=True)
        except ValueError:
            if stream in pictures:
                raise EarmaskError(
                    f"{container} cannot hold this picture ({stream.codec_context.name}); use .mkv"
                ) from None
        else:
            copy.disposition, copy.time_base = stream.disposition, stream.time_base
            copy.metadata.update({k: v for k, v in stream.metadata.items() if k in _STREAM_TAGS})
            copies[stream.index] = copy
    return _retimed(original, copies) if copies else iter(())


def _retimed(original: Any, copies: dict[int, Any]) -> Iterator[Any]:
    """The packets on the sound's timeline, which starts at 0."""
    start_s = origin_s(original)
    for packet in packets_of(original):
        if packet.size and packet.stream.index in copies:
            shift = round(start_s / packet.time_base)
            if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                packet.pts = time - shift
            if packet.dts is not None:
                packet.dts -= shift
            packet.stream = copies[packet.stream.index]
            yield packet
