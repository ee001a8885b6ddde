import os
import struct
import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from earmask import EarmaskError
from earmask._core.atomic import atomic_path
from earmask.audio import (
    AudioInfo,
    AudioReader,
    AudioWriter,
    find_audio,
    read_audio,
    read_mono,
    write_audio,
)

LOSSLESS = [".wav", ".rf64", ".w64", ".flac", ".aiff", ".au", ".caf", ".sph"]
LOSSY = [".mp3", ".ogg", ".opus", ".m4a"]


@pytest.fixture(scope="module")
def stereo(speech):
    voice = speech.numpy()[:47_777] / float(speech.abs().max())
    return np.stack([0.5 * voice, 0.2 * voice[::-1]])


@pytest.mark.parametrize("suffix", LOSSLESS + LOSSY)
def test_round_trip_keeps_length_timing_and_channels(tmp_path, stereo, suffix, snr_db):
    path = tmp_path / f"a{suffix}"
    write_audio(path, stereo, 16_000, "PCM_24")
    audio, rate = read_audio(path)
    assert (rate, audio.dtype) == (16_000, np.float32)
    assert snr_db(stereo, audio) > (110 if suffix in LOSSLESS else 12)
    with AudioReader(path) as reader:
        blocks = list(reader.blocks(5000))
    assert len(blocks) > 5
    np.testing.assert_array_equal(np.concatenate(blocks, axis=1), audio)


@pytest.mark.parametrize("suffix", LOSSLESS + LOSSY)
@pytest.mark.parametrize("kept", [0.02, 0.7])
def test_truncated_file_is_named(tmp_path, stereo, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    write_audio(path, stereo, 16_000, "PCM_16")
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(EarmaskError, match=rf"cut\{suffix}: .*(truncated|damaged)"):
        read_audio(path)


@pytest.mark.parametrize("size", [0, 0x7FFF_F000, 0xFFFF_FFFF])
def test_wav_whose_header_was_never_finished_is_read_to_its_end(tmp_path, stereo, size):
    path = tmp_path / "piped.wav"
    write_audio(path, stereo, 16_000, "PCM_16")
    expected, _ = read_audio(path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, min(size + 36, 0xFFFF_FFFF))
    struct.pack_into("<I", content, 40, size)
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(path)[0], expected)


def test_variable_rate_mp3_without_a_length_tag_is_read_to_its_end(tmp_path, stereo):
    # Loud and then silent, so that a length guessed from the first frames is far too short.
    audio = np.concatenate([stereo, np.zeros((2, 160_000), np.float32)], axis=1)
    write_audio(tmp_path / "tagged.mp3", audio, 16_000)
    with av.open(tmp_path / "tagged.mp3") as container:
        frames = b"".join(bytes(packet) for packet in container.demux())
    (tmp_path / "bare.mp3").write_bytes(frames)
    assert 0 <= read_audio(tmp_path / "bare.mp3")[0].shape[1] - audio.shape[1] < 3000


@pytest.mark.parametrize(
    ("suffix", "extra"),
    [(".flac", b"TAG" + bytes(125)), (".mp3", b"TAG" + bytes(125)), (".mp3", bytes(3000))],
    ids=["flac tag", "mp3 tag", "mp3 padding"],
)
def test_tag_or_padding_at_the_end_changes_nothing(tmp_path, stereo, suffix, extra):
    path = tmp_path / f"a{suffix}"
    write_audio(path, stereo, 16_000)
    expected, _ = read_audio(path)
    path.write_bytes(path.read_bytes() + extra)
    np.testing.assert_array_equal(read_audio(path)[0][:, : stereo.shape[1]], expected)


@pytest.mark.parametrize("suffix", [".ogg", ".opus", ".mp3"])
def test_joined_files_are_read_to_the_end(tmp_path, stereo, suffix):
    first, second = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    for path in (first, second):
        write_audio(path, stereo, 16_000)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    audio, rate = read_audio(first)
    assert audio.shape[1] / rate == pytest.approx(2 * stereo.shape[1] / 16_000, abs=0.2)


def test_webm_is_read_unless_truncated(tmp_path, stereo):
    path = tmp_path / "call.webm"
    with av.open(path, "w") as container:
        stream = container.add_stream("libopus", rate=48_000)
        frame = av.AudioFrame.from_ndarray(stereo, format="fltp", layout="stereo")
        frame.sample_rate = 48_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert read_audio(path)[0].shape[1] == pytest.approx(stereo.shape[1], abs=960)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(EarmaskError, match="truncated"):
        read_audio(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), (b"", "empty"), (b"some notes\n" * 99, "not an audio file")],
)
@pytest.mark.parametrize("suffix", [".wav", ".mp3", ".m4a"])
def test_unusable_file_is_named(tmp_path, capfd, content, cause, suffix):
    path = tmp_path / f"bad{suffix}"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(EarmaskError, match=f"bad{suffix}: .*{cause}"):
        read_audio(path)
    assert capfd.readouterr().err == ""


def test_playlist_does_not_open_other_files(tmp_path, stereo, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio("other.wav", stereo, 16_000, "PCM_16")
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(EarmaskError, match="not an audio file"):
        read_audio("list.m4a")


def test_content_counts_rather_than_the_name(tmp_path, stereo):
    soundfile.write(tmp_path / "SA1.WAV", stereo.T, 16_000, "PCM_16", format="NIST")
    np.testing.assert_allclose(read_audio(tmp_path / "SA1.WAV")[0], stereo, atol=2**-15)


@pytest.mark.parametrize("stem", ["a: b%d?", "-é=日本", os.fsdecode(b"caf\xe9"), "n" * 250])
@pytest.mark.parametrize("suffix", [".WAV", ".mp3", ".m4a"])
def test_any_file_name(tmp_path, monkeypatch, stereo, stem, suffix):
    monkeypatch.chdir(tmp_path)
    write_audio(f"{stem[:9]}/{stem}{suffix}", stereo[:, :4000], 16_000)
    (path,) = find_audio(".")
    assert read_audio(path)[0].shape == (2, 4000)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_is_neither_read_nor_written(tmp_path, value):
    with pytest.raises(EarmaskError, match=r"out\.flac: .*NaN"):
        write_audio(tmp_path / "out.flac", [0, value], 16_000)
    assert not list(tmp_path.iterdir())
    soundfile.write(tmp_path / "in.wav", [0, value], 16_000, "FLOAT")
    with pytest.raises(EarmaskError, match=r"in\.wav: .*NaN"):
        read_audio(tmp_path / "in.wav")


def test_overs_are_kept_in_float_and_refused_otherwise(tmp_path):
    write_audio(tmp_path / "a.wav", [0, 1.5], 16_000)
    assert read_audio(tmp_path / "a.wav")[0].tolist() == [[0, 1.5]]
    with pytest.raises(EarmaskError, match="1 samples would clip"):
        write_audio(tmp_path / "a.flac", [0, 1.5], 16_000)
    assert not (tmp_path / "a.flac").exists()


@pytest.mark.parametrize("encoding", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "ULAW", "ALAW"])
def test_writer_clips_without_wrapping_and_counts(tmp_path, encoding):
    with AudioWriter(tmp_path / "a.wav", AudioInfo(8000, 1, 4, "WAV", encoding)) as writer:
        writer.write(np.float32([[1.5, -9, 1, -1]]))
    assert writer.clipped_samples == 2
    np.testing.assert_allclose(read_audio(writer.path)[0], [[1, -1, 1, -1]], atol=0.03)


@given(st.lists(st.floats(-0.99, 0.99, width=64), max_size=50), st.sampled_from([16, 24]))
def test_integers_are_rounded_to_the_nearest_step(tmp_path_factory, values, bits):
    path = tmp_path_factory.mktemp("round") / "a.wav"
    write_audio(path, values, 16_000, f"PCM_{bits}")
    assert np.all(np.abs(read_audio(path)[0] - np.float32(values)) <= 2.0**-bits)


@pytest.mark.parametrize(
    ("suffix", "channels"),
    [(".m4a", 3), (".m4a", 6), (".m4a", 8), (".opus", 6), (".ogg", 3)],
)
def test_surround_channels_keep_their_order(tmp_path, suffix, channels):
    levels = np.linspace(0.1, 0.8, channels)
    tone = np.sin(2 * np.pi * 80 * np.arange(24_000) / 48_000)
    write_audio(tmp_path / f"a{suffix}", levels[:, None] * tone, 48_000)
    audio, _ = read_audio(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(audio.std(axis=1) * 2**0.5, levels, atol=0.04)


@pytest.mark.parametrize(
    ("name", "shape", "rate", "cause"),
    [
        ("a.opus", (1, 99), 44_100, "44100 Hz"),
        ("a.mp3", (3, 99), 16_000, "3 channels"),
        ("a.flac", (1, 0), 16_000, "0 samples"),
        ("a.txt", (1, 99), 16_000, "must end in"),
        ("a.wav", (16_000, 2), 16_000, r"\(channels, samples\)"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, shape, rate, cause):
    with pytest.raises(EarmaskError, match=cause):
        write_audio(tmp_path / name, np.zeros(shape), rate)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("bits", [16, 24])
def test_lossless_m4a_stays_lossless(tmp_path, stereo, bits):
    info = AudioInfo(44_100, 2, stereo.shape[1], "M4A", f"PCM_{bits}", is_estimate=True)
    with AudioWriter(tmp_path / "a.m4a", info) as writer:
        writer.write(stereo)
    with AudioReader(writer.path) as reader:
        assert reader.info == info
        assert np.abs(next(reader.blocks()) - stereo).max() <= 2.0**-bits


def test_wav_past_4_gib_becomes_rf64(tmp_path):
    with AudioWriter(tmp_path / "a.wav", AudioInfo(48_000, 2, 2**30, "WAV", "PCM_16")) as writer:
        writer.write(np.zeros((2, 9), np.float32))
    assert soundfile.info(writer.path).format == "RF64"


def test_read_mono_averages_and_resamples(tmp_path, snr_db):
    def tone(rate):
        return np.sin(2 * np.pi * 440 * np.arange(rate) / rate) * np.hanning(rate + 1)[:-1]

    write_audio(tmp_path / "a.wav", [0.8 * tone(44_100), 0.2 * tone(44_100)], 44_100)
    assert snr_db(0.5 * tone(16_000), read_mono(tmp_path / "a.wav")) > 80


def test_find_audio(tmp_path):
    for name in ["b.WAV", "a/c.m4a", "._b.WAV", ".git/d.wav", "notes.txt", "empty/e.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_audio(tmp_path) == [tmp_path / "a/c.m4a", tmp_path / "b.WAV"]
    for name, cause in [("empty", "no audio"), ("gone", "no such folder"), ("b.WAV", "a file")]:
        with pytest.raises(EarmaskError, match=f"{name}: .*{cause}"):
            find_audio(tmp_path / name)


def test_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")

    def interrupted():
        with atomic_path(path) as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    with pytest.raises(EarmaskError, match="device"):
        write_audio(tmp_path / "a.wav", [0.0], 16_000)


def test_import_is_light():
    code = "import sys, earmask.audio; sys.exit(bool({'torch', 'av'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_tags_need_not_be_utf_8(tmp_path, speech):
    path = tmp_path / "a.mp3"
    write_audio(path, speech.numpy(), 16_000)
    untagged, _ = read_audio(path)
    path.write_bytes(path.read_bytes() + b"TAG" + "Grüße".encode("latin-1").ljust(125, b"\0"))
    np.testing.assert_array_equal(read_audio(path)[0], untagged)
