"""Tell from its header that a file was cut short, which libsndfile passes over in silence."""

import os
import re
import struct
from typing import BinaryIO

_LONGEST_OGG_PAGE_BYTES = 65_307
_MOST_CHUNKS = 1000


def is_truncated(file: BinaryIO) -> bool:
    """Whether a WAV, RF64, Wave64, AIFF, CAF, AU, SPHERE or Ogg file ends before it says it does.

    Other formats show it while they are decoded.
    """
    file_bytes = file.seek(0, os.SEEK_END)
    file.seek(0)
    try:
        return _declared_bytes(file, file.read(1024), file_bytes) > file_bytes
    except struct.error:
        return True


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
            return _last_page_end(file, file_bytes)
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


def _last_page_end(file: BinaryIO, file_bytes: int) -> int:
    # The end-of-stream flag would not do: captures of live streams are whole without it.
    start = file.seek(max(file_bytes - _LONGEST_OGG_PAGE_BYTES, 0))
    tail = file.read()
    page = tail.rfind(b"OggS\0")
    if page < 0:
        return 0
    (segments,) = struct.unpack_from("B", tail, page + 26)
    table = page + 27
    return start + table + segments + sum(tail[table : table + segments])
