from io import BufferedReader, BytesIO

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from earmask import EarmaskError
from earmask.audio import AudioInfo
from earmask.audio.pipes import PipeReader, PipeWriter

ENCODINGS = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
AUDIO = np.random.default_rng(0).uniform(-0.9, 0.9, (3, 101)).astype(np.float32)


class Trickle(BytesIO):
    def __init__(self, content, piece_bytes):
        super().__init__(content)
        self.piece_bytes = piece_bytes

    def readinto(self, buffer):
        return super().readinto(memoryview(buffer)[: self.piece_bytes])


def wav(encoding="PCM_16", container="WAV"):
    file = BytesIO()
    soundfile.write(file, AUDIO.T, 8000, encoding, format=container)
    return file.getvalue()


def read(pipe, raw=None):
    return np.concatenate(list(PipeReader(BufferedReader(pipe), raw).blocks(50)), axis=1)


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(piece_bytes=st.integers(1, 99), container=st.sampled_from(["WAV", "WAVEX", "RF64"]))
def test_wav_stream_in_pieces_of_any_size_equals_the_file(encoding, piece_bytes, container):
    content = wav(encoding, container)
    expected, _ = soundfile.read(BytesIO(content), dtype="float32", frames=AUDIO.shape[1])
    np.testing.assert_array_equal(read(Trickle(content, piece_bytes)), expected.T)


def test_chunks_after_the_samples_are_not_played():
    assert read(BytesIO(wav() + b"LIST\x10\0\0\0" + b"\x7f" * 16)).shape == AUDIO.shape


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_written_streams_are_read_back(encoding):
    raw, with_header = BytesIO(), BytesIO()
    for pipe, container in ((raw, "RAW"), (with_header, "WAV")):
        writer = PipeWriter(pipe, AudioInfo(8000, 3, 0, container, encoding))
        for block in np.split(AUDIO, [0, 7], axis=1):
            writer.write(block)
        pipe.seek(0)
    audio = read(raw, AudioInfo(8000, 3, 0, "RAW", encoding))
    np.testing.assert_allclose(audio, AUDIO, atol=0.02)
    np.testing.assert_array_equal(soundfile.read(with_header, dtype="float32")[0].T, audio)


@pytest.mark.parametrize(
    ("content", "raw", "cause"),
    [
        (b"", None, "empty"),
        (bytes(99), None, "not a WAV stream"),
        (wav()[:30], None, "truncated"),
        (wav()[:-12], None, "truncated"),
        (wav(), AudioInfo(8000, 1, 0, "RAW", "PCM_16"), "not raw PCM"),
        (bytes(7), AudioInfo(8000, 2, 0, "RAW", "PCM_16"), "truncated"),
        (bytes(8), AudioInfo(8000, 0, 0, "RAW", "PCM_16"), "0 channels"),
        (np.float32([np.nan]).tobytes(), AudioInfo(8000, 1, 0, "RAW", "FLOAT"), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_stream_is_named(content, raw, cause):
    with pytest.raises(EarmaskError, match=f"standard input: .*{cause}"):
        read(BytesIO(content), raw)
