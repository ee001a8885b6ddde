"""Inspect headers for what decoders do not report: truncation, or audio past the stated end."""

import mmap
import os
import re
import struct
from pathlib import Path
from typing import BinaryIO

_MP3_STARTS = (b"ID3", b"\xff")
_ID3V1_BYTES = 128
_LONGEST_OGG_PAGE_BYTES = 65_307
_MOST_CHUNKS = 1000
_LEAST_AUDIO_BYTES = 256
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_PLAIN_CHUNKS = (b"fmt ", b"fact", b"PEAK", b"PAD ", b"JUNK")


def missing_bytes(path: Path) -> int:
    """By how much a file ends before it says it does. Other formats show that when decoded."""
    with path.open("rb") as file:
        file_bytes = path.stat().st_size
        try:
            return max(_declared_bytes(file, file.read(1024), file_bytes) - file_bytes, 0)
        except struct.error:
            return 1


def is_plain_wav(path: Path) -> bool:
    """Whether a WAV file has at most two channels, no tags, and just the samples it declares."""
    with path.open("rb") as file:
        header = file.read(4096)
    position = 12
    while header[:4] == b"RIFF" and position + 12 <= len(header):
        name, size, _, channels = struct.unpack_from("<4sIHH", header, position)
        position += 8 + size + size % 2
        if name == b"data":
            return position - path.stat().st_size in (0, size % 2)
        if name not in _PLAIN_CHUNKS or (name == b"fmt " and channels > 2):
            break
    return False


def wav_kind(path: Path) -> str:
    """libsndfile's name for the variety of a WAV file."""
    with path.open("rb") as file:
        header = file.read(4096)
    if header.startswith(b"RF64"):
        return "RF64"
    return "WAVEX" if re.search(rb"fmt .{4}\xfe\xff", header, re.S) else "WAV"


def next_audio(path: Path, position: int) -> tuple[int | None, bool]:
    """Where more audio lies after a PCM file's samples, and whether it has a header of its own."""
    file_bytes = path.stat().st_size
    with path.open("rb") as file:
        for _ in range(_MOST_CHUNKS):
            if file_bytes - position < _LEAST_AUDIO_BYTES:
                break
            file.seek(position)
            start = file.read(32)
            padding = len(start) - len(start.lstrip(b"\0"))
            name, size = start[padding:][:4], start[padding:][4:12]
            if name in (b"RIFF", b"RF64", b"FORM"):
                return position + padding, True
            if name.startswith((b"ID3", b"TAG", b"APET")):
                break
            # A chunk has a name in ASCII, and a size that fits: as in WAV, AIFF or CAF.
            sizes = (
                int.from_bytes(size[:4], "little"),
                int.from_bytes(size[:4]),
                int.from_bytes(size),
            )
            ends = [position + padding + 8 + one for one in sizes[:2]]
            ends = [end for end in (*ends, position + 12 + sizes[2]) if end <= file_bytes + 1]
            if padding > 7 or not (re.fullmatch(rb"[\w ]{4}|\(c\) ", name) and ends):
                return position, False
            position = max(ends)
    return None, False


def ogg_link_offsets(path: Path) -> list[int]:
    """Where further Ogg files were joined on to the first."""
    with path.open("rb") as file:
        if file.read(18)[14:] == _last_page(file)[14:18]:  # the streams' serial numbers
            return []
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return [found.start() for found in re.finditer(rb"OggS\0\x02", data)][1:]


def has_length_tag(path: Path) -> bool:
    with path.open("rb") as file:
        return _mp3_end(file, file.read(10), -1) > 0


def ends_in_zeros(path: Path) -> bool:
    """Whether a file's end was never written, as after a crash or a download that stopped."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 8 * _ID3V1_BYTES, 0))
        return not any(file.read(7 * _ID3V1_BYTES))


def is_placeholder(size: int) -> bool:
    """Whether a 32-bit size is one that a program writing to a pipe puts for "unknown"."""
    # Programs subtract their header, or round to whole samples: SoX, arecord, FFmpeg.
    return any(abs(size - mark) < 1 << 17 for mark in (0x7F00_0000, 1 << 31, 1 << 32))


def _declared_bytes(file: BinaryIO, header: bytes, file_bytes: int) -> int:
    match header[:4]:
        case b"RIFF" if header[8:12] == b"AVI ":
            (size,) = struct.unpack_from("<I", header, 4)
            return 0 if is_placeholder(size) else 8 + size
        case b"0&\xb2u" if _ASF_PROPERTIES in header:  # WMA and WMV
            size, is_live = struct.unpack_from("<q40xI", header, header.find(_ASF_PROPERTIES) + 40)
            return 0 if is_live & 1 else size
        case b"RIFF":
            return _chunk_end(file, b"data", first=12, layout="<4sI")
        case b"RIFX":
            return _chunk_end(file, b"data", first=12, layout=">4sI")
        case b"FORM":
            return _chunk_end(file, b"SSND", first=12, layout=">4sI")
        case b"caff":
            return _chunk_end(file, b"data", first=8, layout=">4sq", alignment=1)
        case b"RF64":
            return max(struct.unpack_from("<q", header, 20)[0], 0)
        case b"riff":
            return max(struct.unpack_from("<q", header, 16)[0], 0)
        case b".snd":
            offset, size = struct.unpack_from(">II", header, 4)
            return 0 if is_placeholder(size) else offset + size
        case b"NIST" if b"embedded" not in header:
            fields = dict(re.findall(rb"(\w+) -(?:i|s\d+) (\d+)\s", header))
            samples = int(fields.get(b"sample_count", 0)) * int(fields.get(b"channel_count", 1))
            return len(header) + samples * int(fields.get(b"sample_n_bytes", 1))
        case b"OggS":
            # The end-of-stream flag would not do: captures of live streams are whole without it.
            page = _last_page(file)
            (segments,) = struct.unpack_from("B", page, 26)
            return file_bytes - len(page) + 27 + segments + sum(page[27 : 27 + segments])
        case start if start.startswith(_MP3_STARTS):
            return _mp3_end(file, header, file_bytes)
    return 0


def _chunk_end(file: BinaryIO, name: bytes, first: int, layout: str, alignment: int = 2) -> int:
    position = first
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        found, size = struct.unpack(layout, file.read(struct.calcsize(layout)))
        if size < 0 or is_placeholder(size):
            break
        if found == name:
            return file.tell() + size
        position = file.tell() + size + size % alignment
    return 0


def id3_bytes(header: bytes) -> int:
    """The size of the tag that an MP3 file starts with, if it does."""
    if not header.startswith(b"ID3"):
        return 0
    return 10 + sum(byte << 7 * place for place, byte in enumerate(header[9:5:-1]))


def _mp3_end(file: BinaryIO, header: bytes, file_bytes: int) -> int:
    start = id3_bytes(header)
    file.seek(start)
    # The length tag, with flags that promise a count of frames and one of bytes.
    tag = re.search(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", file.read(64), re.S)
    size = int.from_bytes(tag[1]) if tag else 0
    # Some encoders count the ID3 tags too.
    return 0 if size in (0, file_bytes) else start + size - _ID3V1_BYTES


def _last_page(file: BinaryIO) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - _LONGEST_OGG_PAGE_BYTES, 0))
    tail = file.read()
    return tail[tail.rfind(b"OggS\0") :]
