"""Files as cameras, crashes and careless tools leave them, built from the test speech."""

import os
import resource
import signal
import struct
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
import soxr

from earmask import EarmaskError
from earmask.audio import AudioInfo, AudioReader, AudioWriter, read_audio, read_info, write_audio
from earmask.cli.main import main

RATE = 48_000
VIDEOS = {
    ".mp4": ("mpeg4", "aac"),
    ".mov": ("mpeg4", "pcm_s24le"),
    ".mkv": ("mpeg4", "aac"),
    ".webm": ("libvpx", "libopus"),
    ".avi": ("mpeg4", "libmp3lame"),
    ".mts": ("mpeg2video", "ac3"),
}


@pytest.fixture(scope="module")
def voice(speech):
    """Three seconds at 48 kHz."""
    wide = soxr.resample(speech.numpy(), 16_000, RATE)
    return np.pad(0.5 * wide / np.abs(wide).max(), (0, 3 * RATE - len(wide)))


def film(path, clips):
    """Write a video of 5 s. `clips` maps each start, in seconds, to the sound from then on."""
    picture_codec, sound_codec = VIDEOS[path.suffix]
    with av.open(path, "w", format="mpegts" if path.suffix == ".mts" else None) as media:
        picture = media.add_stream(picture_codec, rate=25, width=32, height=32)
        if path.suffix == ".mov":
            picture.metadata["timecode"] = "01:00:00:00"
        sound = media.add_stream(sound_codec, rate=RATE, layout="mono")
        for index in range(125):
            media.mux(picture.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), index, "u1"))))
        media.mux(picture.encode(None))
        frame = av.AudioFrame.from_ndarray(np.concatenate([*clips.values()])[None], "flt", "mono")
        frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
        ends_s = np.cumsum([len(clip) / RATE for clip in clips.values()])
        for packet in [*sound.encode(frame), *sound.encode(None)]:
            clip = min(np.searchsorted(ends_s, packet.pts * packet.time_base), len(clips) - 1)
            shift = round((list(clips)[clip] - [0, *ends_s][clip]) / packet.time_base)
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
            media.mux(packet)
    return path


def salvage(path):
    with AudioReader(path) as reader:
        return np.concatenate(list(reader.blocks()), axis=1), reader


def time_of(part, audio):
    size = len(audio) + len(part)
    lags = np.fft.irfft(np.fft.rfft(audio, size) * np.fft.rfft(part, size).conj())
    return lags.argmax() / RATE


def wipe(path, start, end):
    content = bytearray(path.read_bytes())
    stretch = slice(int(start * len(content)), int(end * len(content)))
    content[stretch] = bytes(len(content[stretch]))
    path.write_bytes(content)


@pytest.mark.parametrize("suffix", VIDEOS)
def test_any_common_video_is_read(tmp_path, voice, suffix):
    audio, reader = salvage(film(tmp_path / f"a{suffix}", {0: voice}))
    assert time_of(voice[RATE:], audio[0]) == pytest.approx(1, abs=0.03)
    assert reader.describe_damage() is None


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".mts"])
def test_a_late_start_and_a_gap_become_silence(tmp_path, voice, suffix):
    path = film(tmp_path / f"a{suffix}", {1: voice[:RATE], 2.5: voice[RATE:]})
    (audio,), reader = salvage(path)
    assert time_of(voice[: RATE - 3000], audio) == pytest.approx(1, abs=0.01)
    assert time_of(voice[RATE + 3000 :], audio) == pytest.approx(2.5 + 3000 / RATE, abs=0.01)
    assert not audio[: round(0.9 * RATE)].any()
    assert not audio[round(2.1 * RATE) : round(2.4 * RATE)].any()
    assert reader.describe_damage() is None


def test_joined_camcorder_clips_keep_sound_and_picture_together(tmp_path, voice):
    """Each clip's picture outlasts its sound by 2 s."""
    path = film(tmp_path / "a.mts", {0: voice})
    path.write_bytes(path.read_bytes() + film(tmp_path / "b.mts", {0: voice[::-1]}).read_bytes())
    assert time_of(voice[::-1], salvage(path)[0][0]) == pytest.approx(5, abs=0.05)


def test_a_low_bit_rate_mp3_keeps_its_timing(tmp_path, speech):
    info = AudioInfo(16_000, 1, len(speech), "MP3", "MPEG_LAYER_III", bit_rate=24_000)
    with AudioWriter(tmp_path / "a.mp3", info) as writer:
        writer.write(speech.numpy()[None])
    assert read_audio(writer.path)[0].shape == (1, len(speech))


def test_overlapping_clips_do_not_drift(tmp_path, voice):
    starts = {0.485 * n: clip for n, clip in enumerate(np.split(voice, 6))}
    (audio,), _ = salvage(film(tmp_path / "a.mkv", starts))
    assert time_of(voice[-21_000:], audio) == pytest.approx(5 * 0.485 + 3000 / RATE, abs=0.009)


@pytest.mark.parametrize(
    ("source", "target"), [(s, s) for s in list(VIDEOS)[:4]] + [(".mts", ".mkv"), (".avi", ".mp4")]
)
def test_the_picture_is_copied_and_stays_in_step(tmp_path, voice, source, target):
    start_s = 0 if source in (".avi", ".mov") else 1
    given, out = film(tmp_path / f"a{source}", {start_s: voice}), tmp_path / f"b{target}"
    assert main(["enhance", str(given), "-o", str(out), "--model", "live"]) == 0

    def pictures(path):
        with av.open(path) as media:
            return [frame.to_ndarray().tobytes() for frame in media.decode(video=0)]

    assert pictures(out) == pictures(given)
    assert time_of(voice, read_audio(out)[0][0]) == pytest.approx(start_s, abs=0.03)


def test_format_same_keeps_videos_and_their_timecode(tmp_path, voice, capsys):
    write_audio(tmp_path / "in/a.flac", voice, RATE)
    for name in ("b.mov", "c.avi"):
        film(tmp_path / "in" / name, {0: voice})
    command = ["enhance", str(tmp_path / "in"), "--model", "live", "-o"]
    assert main([*command, str(tmp_path / "sound")]) == 0
    assert "2 video(s) written as sound only" in capsys.readouterr().err
    out = tmp_path / "same"
    assert main([*command, str(out), "--format", "same"]) == 0
    assert sorted(path.name for path in out.glob("[!.]*")) == ["a.flac", "b.mov", "c.mkv"]
    with av.open(out / "b.mov") as movie, av.open(out / "c.mkv") as other:
        assert movie.streams.video[0].metadata["timecode"] == "01:00:00:00"
        assert len(other.streams.video) == 1


def test_a_picture_that_the_container_cannot_hold_is_refused(tmp_path, voice, capsys):
    given = film(tmp_path / "a.mp4", {0: voice})
    assert main(["enhance", str(given), "-o", str(tmp_path / "b.webm"), "--model", "live"]) == 1
    assert "use .mkv" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [given]


@pytest.mark.parametrize(
    ("suffix", "chunk", "order"), [(".wav", b"data", "<"), (".aiff", b"SSND", ">")]
)
@pytest.mark.parametrize("error", [16, -200_000])
def test_a_wrong_size_in_the_header_loses_nothing(tmp_path, voice, suffix, chunk, order, error):
    write_audio(path := tmp_path / f"a{suffix}", voice, RATE, "PCM_16")
    expected, content = read_audio(path)[0], bytearray(path.read_bytes())
    for place in (4, content.index(chunk) + 4):
        (size,) = struct.unpack_from(f"{order}I", content, place)
        struct.pack_into(f"{order}I", content, place, size + error)
    path.write_bytes(content)
    audio, reader = salvage(path)
    np.testing.assert_array_equal(audio, expected)
    assert reader.describe_damage() is None


@pytest.mark.parametrize("suffix", [".wav", ".mp3", ".opus", ".ogg", ".flac"])
def test_joined_files_keep_both_parts_and_the_better_format(tmp_path, voice, suffix):
    differs = suffix in (".mp3", ".opus")
    first, second = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    write_audio(first, voice[::2] if differs else [voice, voice], RATE // (1 + differs), "PCM_24")
    write_audio(second, [voice[::-1], -voice[::-1]], RATE, "PCM_24")
    first.write_bytes(first.read_bytes() + second.read_bytes())
    audio, rate = read_audio(first)
    assert (rate, len(audio)) == (RATE, 2)
    assert time_of(-voice[::-1], audio[1]) == pytest.approx(3, abs=0.15)
    assert audio[0, : 3 * RATE].std() == pytest.approx(voice.std(), rel=0.1)


@pytest.mark.parametrize("suffix", [".mp3", ".m4a", ".flac", ".opus", ".ogg", ".webm"])
@pytest.mark.parametrize(("start", "end"), [(0.4, 0.6), (0.6, 0.95)])
def test_wiped_audio_is_named_and_the_rest_keeps_its_time(tmp_path, voice, suffix, start, end):
    hiss = np.random.default_rng(0).normal(0, 0.02, 8 * RATE).astype("f")
    write_audio(path := tmp_path / f"a{suffix}", np.concatenate([hiss, voice]), RATE, "PCM_16")
    wipe(path, start, end if end < 0.9 or suffix == ".m4a" else 1)
    (audio,), reader = salvage(path)
    assert reader.is_badly_damaged
    assert " to " in reader.describe_damage()
    if end < 0.9:
        assert time_of(voice[RATE:], audio) == pytest.approx(9, abs=0.06)
    with pytest.raises(EarmaskError, match="could not be decoded"):
        read_audio(path)


def test_text_after_an_mp3_is_no_damage(tmp_path, voice):
    write_audio(path := tmp_path / "a.mp3", voice, RATE)
    path.write_bytes(path.read_bytes() + b"Downloaded from somewhere. " * 20)
    audio, reader = salvage(path)
    assert (audio.shape[1], reader.describe_damage()) == (len(voice), None)


def converted(source, target):
    with AudioReader(source) as reader, AudioWriter(target, reader.info, source) as writer:
        writer.write(reader.read())
    return read_info(target)


def written(path, audio, encoding, **about):
    info = AudioInfo(RATE, len(audio), audio.shape[1], path.suffix[1:].upper(), encoding)
    with AudioWriter(path, replace(info, **about)) as writer:
        writer.write(audio)
    return path


@pytest.mark.parametrize(
    "suffix", [".wav", ".flac", ".mp3", ".m4a", ".ogg", ".opus", ".aiff", ".mkv"]
)
def test_tags_are_carried_over(tmp_path, voice, suffix):
    tags = {"title": "Grüße", "artist": "earmask"}
    source = written(tmp_path / "a.flac", voice[None], "PCM_16", tags=tags)
    found = converted(source, tmp_path / f"b{suffix}").tags
    assert {key.lower(): value for key, value in found.items()}.items() >= tags.items()


def test_a_broadcast_header_is_carried_over(tmp_path, voice):
    tags = {"time_reference": "171050880", "description": "scene 4, take 2"}
    source = written(tmp_path / "a.wav", voice[None], "PCM_24", tags=tags)
    converted(source, tmp_path / "b.wav")
    bext = (tmp_path / "b.wav").read_bytes().partition(b"bext")[2][4:]
    assert bext[:256].rstrip(b"\0") == b"scene 4, take 2"
    assert struct.unpack_from("<Q", bext, 338) == (171_050_880,)


@pytest.mark.parametrize(
    ("layout", "source", "target"),
    [
        ("5.1", ".opus", ".flac"),
        ("5.1", ".flac", ".ogg"),
        ("5.1(side)", ".wav", ".wav"),
        ("3.0", ".m4a", ".m4a"),
        ("2.1", ".flac", ".wav"),
        ("quad", ".wav", ".m4a"),
    ],
)
@pytest.mark.parametrize("encoding", ["PCM_16", "AAC"])
def test_each_channel_stays_on_its_loudspeaker(tmp_path, layout, source, target, encoding):
    names = [channel.name for channel in av.AudioLayout(layout).channels]
    levels, hz = np.geomspace(0.05, 0.6, len(names)), [[60 if n == "LFE" else 2000] for n in names]
    audio = levels[:, None] * np.sin(2 * np.pi / RATE * np.multiply(hz, np.arange(RATE)))
    given = written(tmp_path / f"a{source}", audio.astype("f"), encoding, layout=layout)
    out = tmp_path / f"b{target}"
    assert converted(given, out).layout == layout
    np.testing.assert_allclose(read_audio(out)[0].std(1) * 2**0.5, levels, atol=0.01, rtol=0.22)


@pytest.mark.parametrize(
    ("suffix", "encoding"),
    [(".mp3", "MPEG_LAYER_III"), (".m4a", "AAC"), (".opus", "OPUS"), (".ogg", "VORBIS")],
)
def test_a_lossy_file_keeps_about_its_bit_rate(tmp_path, voice, suffix, encoding):
    audio = voice[None] + np.random.default_rng(0).normal(0, 0.01, len(voice)).astype("f")
    for bit_rate in (48_000, 128_000):
        source = written(tmp_path / f"a{suffix}", audio, encoding, bit_rate=bit_rate)
        converted(source, out := tmp_path / f"b{suffix}")
        assert out.stat().st_size == pytest.approx(source.stat().st_size, rel=0.25)
        assert 8 * out.stat().st_size / 3 == pytest.approx(bit_rate, rel=0.4)


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.aiff", "PCM_24"), ("a.flac", "PCM_32"), ("a.mov", "PCM_24")]
)
def test_depth_is_kept(tmp_path, voice, name, encoding):
    source = written(tmp_path / name, 1e-3 * voice[None], encoding)
    assert converted(source, tmp_path / "b.wav").encoding == encoding
    error = soundfile.read(tmp_path / "b.wav")[0] - 1e-3 * voice
    assert np.abs(error).max() <= 2.0 ** -int(encoding[-2:]) * 1.5


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".mkv"])
def test_a_full_disk_is_one_error_and_no_file(tmp_path, voice, suffix):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (9000, limits[1]))
    try:
        with pytest.raises(EarmaskError, match=rf"a\{suffix}: cannot write: {os.strerror(27)}"):
            write_audio(tmp_path / f"a{suffix}", voice, RATE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".avi", ".flv", ".wmv"])
def test_a_video_cut_short_is_damaged(tmp_path, voice, suffix, monkeypatch):
    monkeypatch.setitem(VIDEOS, ".flv", ("flv", "aac"))
    monkeypatch.setitem(VIDEOS, ".wmv", ("wmv2", "libmp3lame"))
    path = film(tmp_path / f"a{suffix}", {0: np.tile(voice, 2)[: 5 * RATE]})
    assert salvage(path)[1].describe_damage() is None
    path.write_bytes(path.read_bytes()[: int(0.6 * path.stat().st_size)])
    audio, reader = salvage(path)
    assert audio.shape[1] < 4 * RATE
    assert reader.is_badly_damaged


def test_a_copyright_chunk_after_the_samples_is_not_sound(tmp_path, voice):
    write_audio(path := tmp_path / "a.aiff", voice, RATE)
    path.write_bytes(path.read_bytes() + b"(c) " + struct.pack(">I", 4000) + b"text" * 1000)
    assert read_audio(path)[0].shape == (1, len(voice))


@pytest.mark.parametrize("container", ["MP3", "M4A"])
def test_one_channel_split_off_is_mono_to_a_lossy_codec(tmp_path, voice, container):
    encoding = "AAC" if container == "M4A" else "MPEG_LAYER_III"
    path, info = (
        tmp_path / f"a.{container}",
        AudioInfo(RATE, 1, 0, container, encoding, layout="FL"),
    )
    with AudioWriter(path, info) as writer:
        writer.write(voice[None])
    assert read_audio(path)[0].shape == (1, len(voice))


def test_a_videos_bit_rate_is_that_of_its_sound(tmp_path, voice):
    path = film(tmp_path / "a.mkv", {0: voice})
    with av.open(path) as media:
        bits = 8 * sum(packet.size for packet in media.demux(audio=0))
    assert read_info(path).bit_rate == pytest.approx(bits / 3, rel=0.05)
