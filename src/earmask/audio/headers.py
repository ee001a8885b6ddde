"""Tell from its headers that a file would be read short, which decoders pass over in silence."""

import os
import re
import struct
from typing import BinaryIO

MP3_STARTS = (b"ID3", b"\xff")
_ID3V1_BYTES = 128
_LONGEST_OGG_PAGE_BYTES = 65_307
_MOST_CHUNKS = 1000


def is_truncated(file: BinaryIO) -> bool:
    """Whether a file ends before it says it does. FLAC and M4A show it only when decoded."""
    file_bytes = file.seek(0, os.SEEK_END)
    file.seek(0)
    try:
        return _declared_bytes(file, file.read(1024), file_bytes) > file_bytes
    except struct.error:
        return True


def is_chained_ogg(file: BinaryIO) -> bool:
    """Whether an Ogg file ends in another stream than it starts with, as joined files do."""
    file.seek(0)
    first = file.read(18)
    last = _last_page(file)
    return first.startswith(b"OggS") and first[14:] != last[14:18]


def is_placeholder(size: int) -> bool:
    """Whether a 32-bit size is one that a program writing to a pipe puts for "unknown"."""
    # Programs subtract their header, or round to whole samples: SoX, arecord, FFmpeg.
    return any(abs(size - mark) < 1 << 17 for mark in (0x7F00_0000, 1 << 31, 1 << 32))


def _declared_bytes(file: BinaryIO, header: bytes, file_bytes: int) -> int:
    match header[:4]:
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
        case b"\x1aE\xdf\xa3" if segment := re.search(
            rb"\x18S\x80g\x01(?!\xff)(.{7})", header, re.S
        ):
            return segment.end() + int.from_bytes(segment[1])  # Matroska and WebM
        case start if start.startswith(MP3_STARTS):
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


def _mp3_end(file: BinaryIO, header: bytes, file_bytes: int) -> int:
    start = 0
    if header.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(header[9:5:-1]))
    file.seek(start)
    # The length tag, with flags that promise a count of frames and one of bytes.
    tag = re.search(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", file.read(64), re.S)
    size = int.from_bytes(tag[1]) if tag else 0
    # Some encoders count the ID3 tags too.
    return 0 if size == file_bytes else start + size - _ID3V1_BYTES


def _last_page(file: BinaryIO) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - _LONGEST_OGG_PAGE_BYTES, 0))
    tail = file.read()
    return tail[tail.rfind(b"OggS\0") :]
