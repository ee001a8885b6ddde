"""Decode whatever FFmpeg can play, through the libraries inside PyAV, on the file's timeline."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np

from earmask._core.errors import EarmaskError
from earmask.audio import headers
from earmask.audio.formats import MOST_CHANNELS, Audio, AudioInfo, Blocks, Damage
from earmask.audio.timeline import Piece, Timeline

# Before version 19, PyAV refuses a file whose tags are not UTF-8.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_CONTAINERS = {"mov": "M4A", "nistsphere": "NIST"}
_ENCODINGS = {"pcm_mulaw": "ULAW", "pcm_alaw": "ALAW", "pcm_u8": "PCM_U8", "mp3": "MPEG_LAYER_III"}
_PCM_FILES = ("wav", "w64", "aiff", "au", "caf")
_UNTIMED = ("mp3", "aac")  # bare frames, whose times FFmpeg merely counts
_JOINABLE = (*_UNTIMED, "mpegts", "ogg")  # made to be joined, and so the format may change
_STATES_LENGTH = ("mov", "matroska", "flac", "avi", "flv")
# These describe the file, not the recording.
_STALE_TAGS = {
    "encoder",
    "major_brand",
    "minor_version",
    "compatible_brands",
    "itunsmpb",
    "duration",
}
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
_PADDING_SAMPLES = 3072  # the most that a codec's delay and padding add to the stated length
_SYNC_SLACK_S = 0.05  # a track that starts this little before the picture only primes its codec
_LONGEST_FRAME_S = 0.2  # bytes worth less than this may all be one frame of MP3 or AAC
_MOST_FRAMING_BYTES = 300  # of the container's own, between two packets
_LONGEST_MPEG_GAP_S = 10  # as FFmpeg's own program has it
_MOST_PROBES = 20
_BIT_RATE_PACKETS = 500  # about ten seconds
_MOST_TRAILER_BYTES = 1 << 16  # a last page or picture, and an index
_RAW_PACKET_SAMPLES = 1 << 14


@contextmanager
def open_media(path: Path, offset: int = 0, format: str | None = None) -> Iterator[Any]:
    """Open a file with FFmpeg, which may then open nothing else, as a playlist would ask it to."""
    options = {"protocol_whitelist": "none", "skip_initial_bytes": str(offset)}
    # An open file rather than a name, which FFmpeg might take for an address.
    with path.open("rb") as file, av.open(file, "r", format, options, **_LENIENT_TAGS) as media:
        yield media


def pictures_of(media: Any) -> list[Any]:
    """A file's video streams, without its cover art."""
    cover = av.stream.Disposition.attached_pic
    return [stream for stream in media.streams.video if not stream.disposition & cover]


def origin_s(media: Any) -> float:
    """The timestamp at which the file begins to play."""
    sound_s, *pictures_s = (
        float((stream.start_time or 0) * stream.time_base)
        for stream in (_sound_of(media), *pictures_of(media))
    )
    if not pictures_s:
        return sound_s if media.format.name in ("mpegts", "mpeg", "ogg", "flv") else max(sound_s, 0)
    return sound_s if sound_s < min(pictures_s) - _SYNC_SLACK_S else min(pictures_s)


def is_whole_ogg(path: Path) -> bool:
    """Whether an Ogg file is one stream whose packets follow each other from start to end."""
    if headers.missing_bytes(path) or headers.ogg_link_offsets(path) or headers.ends_in_zeros(path):
        return False
    with open_media(path) as media:
        times = [(packet.pts, packet.duration) for packet in packets_of(media) if packet.size]
        # FFmpeg's times for Vorbis are rough where the size of its blocks changes.
        slack = 2048 * (_sound_of(media).codec_context.name == "vorbis")
    gaps = [after[0] - sum(one) for one, after in pairwise(times)]
    return times[0][0] <= slack and all(abs(gap) <= slack for gap in gaps)


def _sound_of(media: Any) -> Any:
    return next(stream for stream in media.streams.audio if stream.codec_context)


class FfmpegDecoder:
    """The first audio stream of a file. What could not be decoded is listed in `damage`."""

    def __init__(self, path: Path) -> None:
        self._path, self._file_bytes, self._frame_start = path, path.stat().st_size, b"\xff"
        with ExitStack() as stack:
            try:
                self._media = media = stack.enter_context(open_media(path))
                if not media.streams.audio and pictures_of(media):
                    raise EarmaskError(f"{path}: has a picture, but no sound")
                self._stream, self._format = _sound_of(media), media.format.name.split(",")[0]
                if self._stream.codec_context.layout.nb_channels > MOST_CHANNELS:
                    raise EarmaskError(f"{path}: has more than {MOST_CHANNELS} channels")
                frames = self._frames(media)
                first = next(frames)
            except (av.FFmpegError, OSError, StopIteration) as error:
                raise EarmaskError(f"{path}: not an audio file, or a damaged one") from error
            self.close = stack.pop_all().close
        self._all_frames = chain([first], frames)
        self.info = self._describe(first[0])
        self._timeline = Timeline(self.info.sample_rate, self.info.channels, origin_s(media))
        self.damage: list[Damage] = self._timeline.damage

    def _describe(self, first: Any) -> AudioInfo:
        media, stream, codec = self._media, self._stream, self._stream.codec_context
        forms = [
            self._form(first, codec),
            *(self._later_forms() if self._format in _JOINABLE else ()),
        ]
        rate = max(rate for rate, _ in forms)
        self._layout = max((layout for _, layout in forms), key=lambda one: one.nb_channels)
        name, extradata = codec.codec.canonical_name, codec.extradata or b""
        if stream.duration:
            end_s = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        else:
            end_s = (media.duration or 0) / av.time_base
        seconds = max(end_s - origin_s(media), 0)
        bit_rate = codec.bit_rate
        if not (bit_rate and self._format != "ogg") and seconds and not media.streams.video:
            bit_rate = round(8 * self._file_bytes / seconds)
        bit_rate = bit_rate or self._opening_bit_rate()
        container = _CONTAINERS.get(self._format, self._format.upper())
        tags = {**(stream.metadata if self._format == "ogg" else {}), **media.metadata}
        is_named = not self._layout.name.endswith("channels")
        return AudioInfo(
            rate,
            self._layout.nb_channels,
            round(seconds * rate),
            headers.wav_kind(self._path) if container == "WAV" else container,
            _encoding_of(name, extradata),
            is_estimate=True,
            layout=self._layout.name if is_named else None,
            bit_rate=bit_rate or 0,
            tags={key: value for key, value in tags.items() if key.lower() not in _STALE_TAGS},
            language=stream.language,
        )

    def _opening_bit_rate(self) -> int:
        """Measure the sound's bit rate from its first packets, since Matroska does not state it."""
        with open_media(self._path) as media:
            sound = _sound_of(media)
            timed = (
                one for one in packets_of(media) if one.stream is sound and one.pts is not None
            )
            packets = [(one.pts, one.size) for one in islice(timed, _BIT_RATE_PACKETS)]
            seconds = float((packets[-1][0] - packets[0][0]) * sound.time_base) if packets else 0
        return round(8 * sum(size for _, size in packets[:-1]) / seconds) if seconds > 0 else 0

    def _form(self, frame: Any, codec: Any) -> tuple[int, Any]:
        """A frame's rate and layout. Opus decodes at 48 kHz, whatever it was made from."""
        rate = frame.sample_rate
        if codec.codec.canonical_name == "opus" and self._format == "ogg":
            made_from = int.from_bytes(codec.extradata[12:16], "little") or rate
            rate = next((one for one in _OPUS_RATES if one >= made_from), rate)
        return rate, frame.layout

    def _later_forms(self) -> Iterator[tuple[int, Any]]:
        """The form at a few other places, so that a joined file gets the best of its parts'."""
        if self._format == "ogg":
            offsets = headers.ogg_link_offsets(self._path)[:_MOST_PROBES]
        else:
            offsets = [int(share * self._file_bytes) for share in (0.3, 0.6, 0.9)]
        for offset in offsets:
            with (
                suppress(av.FFmpegError, StopIteration),
                open_media(self._path, offset, self._format) as media,
            ):
                # A false start may decode, but not three frames in a row.
                frames = media.decode(_sound_of(media))
                yield self._form(
                    [next(frames) for _ in range(3)][-1], _sound_of(media).codec_context
                )

    def _frames(self, media: Any) -> Iterator[tuple[Any, int, bool]]:
        """Each frame, the bytes lost just before it, and whether that is surely damage."""
        stream = _sound_of(media)
        lost = accounted = slack = 0
        self._decoded_bytes = self._good_end = self._last_position = 0
        self._last_end_s, self._has_bad_packet = 0.0, False
        for packet in packets_of(media):
            if packet.pts is not None:
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self._last_end_s = max(self._last_end_s, end_s)
            if packet.pos is not None:
                # FFmpeg passes over what it cannot parse, which shows as bytes in no packet.
                passed_over = packet.pos - accounted - slack if accounted else 0
                lost += passed_over if passed_over > _MOST_FRAMING_BYTES else 0
                slack = max(slack, packet.pos - accounted)
                self._last_position = packet.pos
            accounted += packet.size
            if packet.stream is not stream:
                continue
            junk = self._junk_bytes(packet)
            try:
                frames = _without_junk(packet, junk).decode()
            except av.FFmpegError:
                if not bytes(packet).startswith(_TAGS):
                    lost, self._has_bad_packet = lost + packet.size, True
                continue
            if frames:
                self._decoded_bytes += packet.size - junk
                self._good_end = (packet.pos or accounted + slack - packet.size) + packet.size
            for frame in frames:
                yield frame, lost + junk, self._has_bad_packet or junk > 0
                lost, junk, self._has_bad_packet = 0, 0, False
        self._lost_at_end = lost

    def _junk_bytes(self, packet: Any) -> int:
        """Count the damaged bytes that FFmpeg leaves at the start of an MP3 or AAC packet."""
        data = bytes(packet) if self._format in _UNTIMED else b""
        if data.startswith(b"\xff"):
            self._frame_start = data[:2]
        return 0 if data.startswith(_TAGS) else max(data.find(self._frame_start), 0)

    def blocks(self, block_samples: int) -> Blocks:
        pending: list[Audio] = []
        given = decoded = 0
        for piece in self._timeline.placed(self._pieces(), block_samples):
            # The newest piece is held back, as it may end in padding.
            if decoded - given >= block_samples:
                yield np.concatenate(pending, axis=1)
                pending, given = [], decoded
            pending.append(piece)
            decoded += piece.shape[1]
        if self.info.container == "M4A" and 0 < decoded - self.info.samples <= _PADDING_SAMPLES:
            decoded = self.info.samples
        self._timeline.add_loss(self._missing_s(decoded / self.info.sample_rate))
        if pending:
            yield np.concatenate(pending, axis=1)[:, : max(decoded - given, 0)]

    def _pieces(self) -> Iterator[Piece]:
        info, seconds = self.info, 0.0
        resampler: Any = None
        form = None
        for frame, lost_bytes, is_damaged in chain(self._all_frames, self._frames_past_the_end()):
            if form != (form := (frame.sample_rate, frame.layout.name, frame.format.name)):
                yield from (Piece(_samples(last)) for last in _flushed(resampler))
                # FFmpeg would spread one channel over two at half its power.
                layout = frame.layout if frame.layout.nb_channels == 1 else self._layout
                is_same = frame.sample_rate == info.sample_rate and (
                    layout.nb_channels == frame.layout.nb_channels
                )
                resampler = not is_same and av.AudioResampler("flt", layout, info.sample_rate)
            seconds += frame.samples / frame.sample_rate
            time_s, lost_s = None, 0.0
            if self._format not in (*_UNTIMED, *_PCM_FILES) and frame.pts is not None:
                time_s = frame.time
            if lost_bytes and time_s is not None:
                lost_s = lost_bytes * info.seconds / self._file_bytes
            elif lost_bytes and is_damaged:
                lost_s = lost_bytes * seconds / self._decoded_bytes
            frame.pts = None
            for part in resampler.resample(frame) if resampler else [frame]:
                # FLAC has no gaps of its own, and FFmpeg hides a wiped stretch in a packet's end.
                yield Piece(_samples(part), time_s, lost_s, is_damaged or self._format == "flac")
                time_s, lost_s, is_damaged = None, 0, False
        yield from (Piece(_samples(last)) for last in _flushed(resampler))

    def _frames_past_the_end(self) -> Iterator[tuple[Any, int, bool]]:
        """The samples behind a header that a crash left stale, or those of a file joined on."""
        codec, rest = self._stream.codec_context, self._good_end
        # FFmpeg gives up at a link of an Ogg file that has other channels than the one before.
        offset: int | None
        for offset in headers.ogg_link_offsets(self._path) if self._format == "ogg" else ():
            if offset >= self._last_position:
                with (
                    suppress(av.FFmpegError, StopIteration),
                    open_media(self._path, offset) as part,
                ):
                    yield from self._frames(part)
        while self._format in _PCM_FILES:
            offset, has_header = headers.next_audio(self._path, rest)
            if offset and has_header:
                with (
                    suppress(av.FFmpegError, StopIteration),
                    open_media(self._path, offset) as part,
                ):
                    yield from self._frames(part)
                rest = max(self._good_end, offset + 4)
                continue
            if offset is not None and codec.name.startswith("pcm_"):
                raw: Any = av.CodecContext.create(codec.name, "r")
                raw.sample_rate, raw.layout = codec.sample_rate, codec.layout
                bits = re.search(r"\d+", codec.name)
                stride = codec.layout.nb_channels * (int(bits[0]) // 8 if bits else 1)
                with self._path.open("rb") as file:
                    file.seek(offset)
                    while len(data := file.read(stride * _RAW_PACKET_SAMPLES)) >= stride:
                        packet = av.Packet(data[: len(data) // stride * stride])
                        yield from ((frame, 0, False) for frame in raw.decode(packet))
            return

    def _missing_s(self, decoded_s: float) -> float:
        """How much audio the file should have had after the last that was decoded."""
        seconds_a_byte = decoded_s / max(self._good_end, 1)
        missing_bytes = headers.missing_bytes(self._path)
        unread = self._file_bytes - self._good_end
        if self._format in _STATES_LENGTH and not missing_bytes:
            # Cutting a FLAC file without encoding it again leaves its old length in the header.
            if self._format == "flac" and not self._has_bad_packet and unread < 16:
                return 0
            stated_s = self.info.seconds
            if self._format != "mov":  # the length may be the picture's
                stated_s = decoded_s + (self._media.duration or 0) / av.time_base - self._last_end_s
            is_cut = self._has_bad_packet or stated_s - decoded_s > _LONGEST_FRAME_S
            return max(stated_s - decoded_s, 0) if is_cut else 0
        is_counted = self._format == "mp3" and headers.has_length_tag(self._path)
        if is_counted and (missing_bytes or self.info.seconds - decoded_s < 0.01):
            return self.info.seconds - decoded_s
        # ASF pads its last packet with zeros.
        is_wiped = self._format not in (*_PCM_FILES, "asf") and headers.ends_in_zeros(self._path)
        if self._format not in (*_PCM_FILES, *_UNTIMED):  # FFmpeg gave up, or found only rubbish
            is_wiped |= self._file_bytes - self._last_position > _MOST_TRAILER_BYTES + unread // 2
        lost_bytes = (
            unread if is_wiped or missing_bytes else self._has_bad_packet * self._lost_at_end
        )
        return (missing_bytes + lost_bytes) * seconds_a_byte


def packets_of(media: Any) -> Iterator[Any]:
    """Every stream's packets, up to the end or to where FFmpeg gives up.

    An MPEG stream's clock may jump, as where clips were joined. All streams then go on together.
    """
    parts: dict[int, int] = {}  # how many jumps each stream has passed
    latest_s: dict[int, float] = {}
    shifts_s, end_s = [0.0], 0.0
    with suppress(av.FFmpegError, IndexError):  # a stream may appear that no header announced
        for packet in media.demux():
            is_timed = packet.dts is not None and packet.stream.type in ("audio", "video")
            if media.format.name in ("mpegts", "mpeg") and is_timed:
                index, time_s = packet.stream.index, float(packet.dts * packet.time_base)
                has_jumped = not -0.5 < time_s - latest_s.get(index, time_s) < _LONGEST_MPEG_GAP_S
                parts[index], latest_s[index] = parts.get(index, 0) + has_jumped, time_s
                if parts[index] == len(shifts_s):
                    shifts_s.append(end_s - time_s)
                shift = round(shifts_s[parts[index]] / packet.time_base)
                packet.dts, packet.pts = packet.dts + shift, packet.pts and packet.pts + shift
                end_s = max(end_s, float((packet.dts + (packet.duration or 1)) * packet.time_base))
            yield packet


def _without_junk(packet: Any, junk_bytes: int) -> Any:
    if not junk_bytes:
        return packet
    rest = av.Packet(bytes(packet)[junk_bytes:])
    rest.stream = packet.stream
    return rest


def _flushed(resampler: Any) -> list[Any]:
    return resampler.resample(None) if resampler else []


def _samples(frame: Any) -> Audio:
    values = frame.to_ndarray()
    if not frame.format.is_planar:
        values = values.reshape(-1, frame.layout.nb_channels).T
    if values.dtype.kind == "f":
        return values.astype(np.float32, copy=False)
    scaled = values.astype(np.float32) * np.float32(2.0 ** (1 - 8 * values.itemsize))
    return scaled - np.float32(1) if values.dtype.kind == "u" else scaled


def _encoding_of(codec: str, extradata: bytes) -> str:
    if codec in _ENCODINGS:
        return _ENCODINGS[codec]
    if codec == "flac" and len(extradata) >= 14:
        bits = 1 + (int.from_bytes(extradata[12:14]) >> 4 & 31)
    elif codec == "alac" and len(extradata) >= 18:
        bits = extradata[17]
    elif pcm := re.match(r"pcm_([sf])(\d+)", codec):
        if pcm[1] == "f":
            return "DOUBLE" if pcm[2] == "64" else "FLOAT"
        bits = int(pcm[2])
    elif codec in ("wavpack", "ape", "tta", "truehd", "wmalossless", "pcm_bluray", "pcm_dvd"):
        bits = 24
    else:
        return codec.upper()
    return "PCM_S8" if bits <= 8 else f"PCM_{min(-(-bits // 8) * 8, 32)}"
