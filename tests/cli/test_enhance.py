import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
from hypothesis import given
from hypothesis import strategies as st

import earmask
from earmask._core.atomic import atomic_path
from earmask.audio import AudioInfo, read_audio, write_audio
from earmask.cli.main import main
from earmask.files import enhancing as files
from earmask.files.jobs import Job
from earmask.files.overview import CochleagramColumns
from earmask.files.scheduling import in_batches

COMMAND = [sys.executable, "-c", "import sys; from earmask.cli.main import main; sys.exit(main())"]
OPTIONS = ["--model", "live", "--precision", "float32", "--threads", "1"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def model():
    return earmask.load("live", precision="float32")


@pytest.fixture(scope="module")
def noisy(speech, noise):
    return (speech + 0.5 * noise).numpy()


@pytest.fixture
def save(noisy):
    def save(*names, samples=4000):
        for index, name in enumerate(names):
            write_audio(name, noisy[8000 : 8000 + samples + index], 16_000, "PCM_16")

    return save


@pytest.fixture
def enhance(capfd):
    def enhance(line, status=0):
        assert main(["enhance", *OPTIONS, *line.split()]) == status
        return capfd.readouterr().err

    return enhance


def tree(folder="."):
    paths = sorted(
        path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".earmask.jsonl"
    )
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    ("name", "container", "encoding", "rate", "channels"),
    [
        ("a.wav", "WAV", "PCM_16", 16_000, 1),
        ("a.WAV", "WAV", "PCM_U8", 11_025, 1),
        ("a.wav", "WAV", "ULAW", 8000, 1),
        ("a.wav", "WAVEX", "PCM_24", 48_000, 6),
        ("a.wav", "WAV", "PCM_32", 96_000, 1),
        ("a.wav", "WAV", "FLOAT", 192_000, 2),
        ("a.wav", "RF64", "DOUBLE", 32_000, 1),
        ("a.flac", "FLAC", "PCM_24", 44_100, 2),
        ("a.aiff", "AIFF", "PCM_16", 22_050, 2),
        ("a.sph", "NIST", "PCM_16", 16_000, 1),
        ("a.mp3", "MP3", "MPEG_LAYER_III", 44_100, 2),
        ("a.ogg", "OGG", "VORBIS", 22_050, 1),
        ("a.ogg", "OGG", "OPUS", 16_000, 1),
        ("a.opus", "OGG", "OPUS", 48_000, 2),
    ],
)
def test_output_keeps_the_form_of_the_input(
    enhance, model, noisy, snr_db, name, container, encoding, rate, channels
):
    audio = np.stack([2 * noisy[8000 + 999 * n :][:9001] for n in range(channels)], axis=1)
    soundfile.write(name, soxr.resample(audio, 16_000, rate), rate, encoding, format=container)
    enhance(f"{name} -o out/")
    for field in ("format", "subtype", "samplerate", "channels", "frames"):
        assert getattr(soundfile.info(f"out/{name}"), field) == getattr(soundfile.info(name), field)
    coarse = container in ("MP3", "OGG") or encoding in ("PCM_U8", "ULAW")
    expected = model.enhance(*read_audio(name), link_channels=True)
    assert snr_db(expected, read_audio(f"out/{name}")[0]) > (10 if coarse else 55)


def test_phone_recording(enhance, model, noisy, snr_db):
    write_audio("memo.m4a", soxr.resample(noisy[:16_001], 16_000, 44_100), 44_100)
    enhance("memo.m4a -o out")
    assert snr_db(model.enhance(*read_audio("memo.m4a")), read_audio("out/memo.m4a")[0]) > 15


@pytest.mark.parametrize("encoding", ["IMA_ADPCM", "MS_ADPCM", "GSM610"])
def test_block_codecs_become_16_bit(enhance, noisy, encoding):
    soundfile.write("a.wav", noisy[:4000], 8000, encoding)
    enhance("a.wav -o b.wav")
    info = soundfile.info("b.wav")
    assert (info.subtype, info.frames) == ("PCM_16", soundfile.info("a.wav").frames)


@pytest.mark.parametrize("samples", [0, 1, 159, 161])
def test_any_length_is_kept(enhance, noisy, samples):
    write_audio("a.wav", np.stack([noisy[:samples]] * 2), 44_100)
    enhance("a.wav -o b.wav --save-mask" + " --picture" * (samples == 0))
    assert read_audio("b.wav")[0].shape == (2, samples)
    assert np.load("b.wav.mask.npy").shape == (2, 0, 64)


def test_many_channels_of_few_samples(enhance, noisy, snr_db):
    write_audio("a.wav", noisy[:57].reshape(19, 3), 16_000)
    enhance("a.wav -o b.wav --attenuation-limit 0")
    assert snr_db(noisy[:57].reshape(19, 3), read_audio("b.wav")[0]) > 45


def test_silence_gives_silence(enhance):
    write_audio("a.wav", np.zeros(4000), 8000, "PCM_16")
    enhance("a.wav -o b.wav")
    assert tree()["b.wav"] == tree()["a.wav"]


def test_level_is_kept(enhance, noisy, snr_db):
    write_audio("in/quiet.wav", noisy[:16_000] / 100, 16_000)
    write_audio("in/loud.wav", noisy[:16_000] * 100, 16_000)
    enhance("in -o out")
    assert snr_db(read_audio("out/loud.wav")[0], 1e4 * read_audio("out/quiet.wav")[0]) > 40


def test_no_attenuation_returns_the_input_even_above_8_khz(enhance, snr_db):
    audio = np.random.default_rng(0).normal(0, 0.1, (2, 24_000))
    write_audio("a.wav", audio, 48_000)
    enhance("a.wav -o b.wav --attenuation-limit 0")
    assert snr_db(audio, read_audio("b.wav")[0]) > 45


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("channels", [1, 3])
def test_blocks_and_threads_do_not_change_audio_or_mask(
    enhance, model, noisy, snr_db, monkeypatch, threads, channels
):
    monkeypatch.setattr(files, "_MOST_BLOCK_S", 1)
    monkeypatch.setattr("earmask.files.mask_file._COPY_FRAMES", 70)
    audio = np.stack([np.roll(noisy, 9000 * n) for n in range(channels)])
    write_audio("a.wav", audio, 22_050)
    enhance(
        f"a.wav -o b.wav --save-mask --separate-channels --attenuation-limit 20 --threads {threads}"
    )
    expected = model.enhance(audio, 22_050, attenuation_limit_db=20)
    assert snr_db(expected, read_audio("b.wav")[0]) > 80
    enhance(f"a.wav -o c.wav --save-mask --separate-channels --threads {threads}")
    mask = model.estimate_mask(audio, 22_050)
    np.testing.assert_allclose(np.load("c.wav.mask.npy"), mask, atol=1e-3)


@pytest.mark.parametrize("options", ["--downmix", "--separate-channels --threads 2"])
def test_short_files_share_a_pass_and_each_gets_its_own_result(
    enhance, model, noisy, snr_db, monkeypatch, options
):
    shapes = [(1, 9000), (2, 8001), (3, 500), (1, 3), (2, 12_345)]
    for rate in (16_000, 44_100):
        for number, (channels, samples) in enumerate(shapes):
            audio = noisy[8000 + number :][: channels * samples].reshape(channels, samples)
            write_audio(f"in/{rate}-{number}.wav", audio * 10.0**-number, rate)
    passes, together = [], files.enhance_together
    monkeypatch.setattr(files, "enhance_together", lambda *a: passes.append(a[1]) or together(*a))
    enhance(f"in -o out --save-mask {options}")
    assert list(map(len, passes)) == [5, 5]
    for path in Path("in").iterdir():
        audio, rate = read_audio(path)
        audio = audio.mean(axis=0, keepdims=True) if options == "--downmix" else audio
        assert snr_db(model.enhance(audio, rate), read_audio(f"out/{path.name}")[0]) > 80
        mask = np.load(f"out/{path.name}.mask.npy")
        np.testing.assert_allclose(mask, model.estimate_mask(audio, rate), atol=1e-3)


@pytest.mark.parametrize("options", ["--precision bfloat16", "--model healy2014 --precision int8"])
def test_a_files_result_does_not_depend_on_its_neighbours(enhance, save, options):
    save("in/a.wav", "in/b.wav", "in/c.wav", samples=20_000)
    enhance(f"in -o together {options}")
    enhance(f"in/b.wav -o alone.wav {options}")
    together, alone = (read_audio(name)[0] for name in ("together/b.wav", "alone.wav"))
    assert np.abs(together - alone).max() <= (0 if "bfloat16" in options else 2**-13)


def test_a_bad_file_does_not_spoil_its_batch(enhance, save, noisy):
    save("in/a.wav", "in/c.wav")
    write_audio("in/b.wav", 1e20 * noisy[:4000], 16_000)
    assert "in/b.wav: the audio holds" in enhance("in -o out", status=1)
    assert tree("out").keys() == {"a.wav", "c.wav"}


@given(
    st.lists(st.tuples(st.sampled_from([8000, 48_000]), st.integers(1, 3), st.integers(0, 10**5)))
)
def test_batches_hold_each_job_once_and_stay_within_their_size(shapes):
    headers = {Job(Path(str(n)), None): AudioInfo(*s, "WAV", "FLOAT") for n, s in enumerate(shapes)}
    jobs = [*headers, Job(Path("unreadable"), None)]
    batches = in_batches(jobs, headers, most_s=10)
    assert Counter(job for batch in batches for job in batch) == Counter(jobs)
    for infos in ([headers[job] for job in batch] for batch in batches if len(batch) > 1):
        assert len({info.sample_rate for info in infos}) == 1
        assert min(info.samples for info in infos) > 0
        assert sum(info.channels for info in infos) * max(info.seconds for info in infos) <= 10


def test_binary_mask_and_downmix(enhance, model, noisy, snr_db):
    audio = np.stack([noisy[:16_000], noisy[16_000:32_000]])
    write_audio("a.wav", audio, 16_000)
    enhance("a.wav -o b.wav --downmix --mask binary --save-mask")
    expected = model.enhance(audio.mean(axis=0, keepdims=True), 16_000, mask="binary")
    assert snr_db(expected, read_audio("b.wav")[0]) > 40
    assert set(np.unique(np.load("b.wav.mask.npy"))) == {0, 1}


PEAK_MEMORY = """
import resource, sys
from earmask.cli.main import main
for name in sys.argv[1:]:
    assert main(["enhance", name, "-o", "b.wav", "--save-mask", "--overwrite"]) == 0
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the unit of ru_maxrss differs elsewhere")
def test_memory_does_not_grow_with_length(enhance, noisy):
    """The process's own peak counts tensors too. Keeping the long file once would take 92 MB."""
    write_audio("short.wav", np.tile(noisy, 60), 48_000)
    write_audio("long.wav", np.tile(noisy, 480), 48_000)
    command = [sys.executable, "-c", PEAK_MEMORY, "short.wav", "long.wav"]
    short_kb, long_kb = map(int, subprocess.check_output(command).split())
    assert long_kb - short_kb < 45_000


def test_picture_columns_are_means_of_the_whole_cochleagram(noisy, monkeypatch, snr_db):
    monkeypatch.setattr("earmask.files.overview._MOST_COLUMNS", 100)
    columns = CochleagramColumns(16_000)
    for block in np.split(noisy, [3, 1000, 30_001]):
        columns.listen(block, last=False)
    columns.listen(noisy[:0], last=True)
    runs = earmask.cochleagram(torch.from_numpy(noisy)).split(4)
    assert columns.rate_hz == 25
    assert snr_db(torch.stack([run.mean(0) for run in runs]), columns.means()) > 80


@pytest.mark.parametrize("rate", [16_000, 22_050])
def test_only_moments_that_would_clip_are_turned_down(enhance, noisy, monkeypatch, rate):
    write_audio("a.wav", 1.6 * noisy / np.abs(noisy).max(), rate)
    enhance("a.wav -o float.wav --attenuation-limit 3")
    enhance("a.wav -o b.flac --attenuation-limit 3")
    (free,), (limited,) = (read_audio(name)[0] for name in ("float.wav", "b.flac"))
    assert np.abs(free).max() > 1.1 > 1 > np.abs(limited).max() > 0.95
    assert np.mean(np.abs(limited - free) < 1e-6) > 0.8
    monkeypatch.setattr(files, "_MOST_BLOCK_S", 0.037)
    enhance("a.wav -o c.flac --attenuation-limit 3")
    np.testing.assert_allclose(read_audio("c.flac")[0][0], limited, atol=1e-4)


@pytest.mark.parametrize("polarity", [1, -1])
def test_a_stereo_image_stays_still(enhance, speech, noise, snr_db, polarity):
    speech, noise = speech.numpy(), 0.3 * noise.numpy()
    write_audio("a.wav", [speech + noise, polarity * 0.316 * speech + noise[::-1]], 16_000)

    def difference_db(options):
        enhance(f"a.wav -o b.wav --overwrite {options}")
        left, right = np.abs(read_audio("b.wav")[0] @ speech / (speech @ speech))
        assert left > 0.6
        return 20 * np.log10(left / right)

    assert abs(difference_db("") - 10) < 0.5 < abs(difference_db("--separate-channels") - 10)


@pytest.mark.parametrize(
    "change", ["--model healy2014", "--attenuation-limit 6", "--downmix", "--precision bfloat16"]
)
def test_another_settings_output_does_not_count_as_done(enhance, save, change):
    save("in/a.wav", "in/b.wav")
    enhance("in -o out")
    assert "another model or with other settings" in enhance(f"in -o out {change}", status=1)
    enhance(f"in/a.wav -o out/a.wav --overwrite {change}")
    assert "1 failed, 1 already there" in enhance("in -o out", status=1)


def test_a_copy_of_both_folders_is_done_but_another_mp3_is_not(enhance, save, noisy):
    save("in/a.mp3", "in/b.mp3")
    enhance("in -o out")
    for name in ("out", "in"):
        shutil.copytree(name, f"copy/{name}", copy_function=shutil.copyfile)
    assert "2 already there" in enhance("copy/in -o copy/out")
    write_audio("in/a.mp3", noisy[:4000], 16_000)
    os.utime("in/a.mp3", (0, 0))
    assert "out/a.mp3: was not made from" in enhance("in -o out", status=1)


def test_a_killed_runs_partial_files_go_and_a_running_ones_stay(enhance, save):
    save("in/a.wav", "out/.earmask-0123456789ab.wav", "out/.earmask-notes.wav")
    with atomic_path("out/other.wav") as running:
        enhance("in -o out")
        assert tree("out").keys() == {"a.wav", running.name, ".earmask-notes.wav"}


def test_media_of_an_unknown_suffix_is_counted(enhance, save):
    save("in/a.wav", "in/b.flac")
    Path("in/b.flac").rename("in/b.recording")
    Path("in/notes.txt").write_text("not media")
    assert "1 skipped for an unknown suffix (in/b.recording)" in enhance("in -o out")


@pytest.mark.parametrize(("cut_s", "status", "kind"), [(0.1, 0, "warning"), (1, 1, "error")])
def test_damage_is_named_with_its_time_and_the_rest_is_written(enhance, save, cut_s, status, kind):
    save("a.wav", samples=32_000)
    os.truncate("a.wav", 44 + round(32_000 * (2 - cut_s)))
    message = enhance("a.wav -o b.wav", status)
    assert f"{kind}: a.wav: truncated or damaged: {cut_s:.2f} s" in message
    assert f"from {2 - cut_s:.2f} to 2.00 s" in message
    assert soundfile.info("b.wav").duration == pytest.approx(2 - cut_s)


def test_an_absurd_number_of_channels_is_refused(enhance):
    soundfile.write("a.wav", np.zeros((100, 1024)), 16_000)
    assert "channels" in enhance("a.wav -o b.wav", status=1)


@pytest.mark.parametrize("threads", [1, 2])
def test_bad_files_are_named_and_the_rest_are_done(enhance, save, noisy, threads):
    save("in/a.wav", "in/sub/é b.FLAC", "in/cut.wav", "in/cut.flac", samples=16_000)
    for name in ("in/cut.wav", "in/cut.flac"):
        os.truncate(name, Path(name).stat().st_size * 3 // 4 - 3000)
    Path("in/empty.wav").touch()
    Path("in/text.mp3").write_text("not audio")
    Path("in/notes.txt").write_text("not audio, and not named as if it were")
    Path("in/dangling.wav").symlink_to("gone.wav")
    soundfile.write("in/nan.wav", np.append(noisy, np.nan), 16_000, "FLOAT")
    soundfile.write("in/slow.wav", noisy, 100)
    lines = enhance(f"in -o out --save-mask --threads {threads}", status=1).splitlines()
    bad = ["cut.flac", "cut.wav", "dangling.wav", "empty.wav", "nan.wav", "slow.wav", "text.mp3"]
    assert sorted(line.split(": ")[2] for line in lines[:-1]) == [f"in/{name}" for name in bad]
    assert lines[-1] == "out: 2 enhanced, 7 failed"
    done = {"a.wav", "sub/é b.FLAC", "cut.wav", "cut.flac"}
    assert tree("out").keys() == done | {f"{name}.mask.npy" for name in done}


def test_rerun_continues_and_overwrite_replaces(enhance, save):
    save("in/a.wav", "in/b.wav")
    os.utime("in/a.wav", (2**32, 2**32))  # from a recorder whose clock is wrong
    enhance("in -o out")
    first = tree("out")
    Path("out/a.wav").write_bytes(b"edited")
    Path("out/b.wav").unlink()
    assert "1 enhanced, 0 failed, 1 already there" in enhance("in -o out")
    summary = enhance("in -o out --picture --threads 2")
    assert "0 enhanced" in summary
    assert "only the mask or picture of 2" in summary
    assert (tree("out")["a.wav"], tree("out")["b.wav"]) == (b"edited", first["b.wav"])
    assert tree("out")["a.wav.png"].startswith(b"\x89PNG")
    enhance("in -o out --overwrite")
    assert tree("out")["a.wav"] == first["a.wav"]


@pytest.mark.parametrize("arrival", ["recorded again", "moved in", "takes another's name"])
def test_another_recordings_output_does_not_count_as_done(enhance, save, arrival):
    first = "in/a.flac" if arrival == "takes another's name" else "in/a.wav"
    save(first, "in/b.wav")
    save("elsewhere.wav", samples=9000)
    enhance("in -o out --format wav")
    before = tree("out")
    Path("in/b.wav").chmod(0o600)
    if arrival == "moved in":
        Path("elsewhere.wav").replace("in/a.wav")
        os.utime("out/a.wav")
    else:
        write_audio("in/a.wav", -read_audio(first)[0], 16_000, "PCM_16")
    lines = enhance("in -o out --format wav", status=1).splitlines()
    assert "out/a.wav: was not made from in/a.wav" in lines[0]
    assert "1 failed, 1 already there" in lines[1]
    assert tree("out").items() >= before.items()


def test_a_failed_file_leaves_no_mask(enhance):
    write_audio("a.wav", np.zeros(0), 16_000)
    enhance("a.wav -o b.flac --save-mask --picture", status=1)
    assert tree().keys() == {"a.wav"}


def test_output_folder_inside_the_input_is_not_input(enhance, save):
    save("a.wav")
    enhance(". -o out")
    enhance(". -o out")
    assert tree().keys() == {"a.wav", "out/a.wav"}


@pytest.mark.parametrize(
    ("line", "sources"),
    [
        ("a/x.wav b/y.wav", {"x.wav": 0, "y.wav": 3}),
        ("a/x.wav a/../a/x.wav", {"x.wav": 0}),
        ("a/x.wav b/x.wav", {"a/x.wav": 0, "b/x.wav": 2}),
        ("a b", {"a/x.wav": 0, "a/x.flac": 1, "b/x.wav": 2, "b/y.wav": 3}),
        ("a --format wav", {"x.wav": 0, "x.flac.wav": 1}),
        ("a --format aiff", {"x.wav.aiff": 0, "x.flac.aiff": 1}),
    ],
)
def test_outputs_never_collide(enhance, save, line, sources):
    save("a/x.wav", "a/x.flac", "b/x.wav", "b/y.wav")
    enhance(f"{line} -o out")
    assert {name: soundfile.info(f"out/{name}").frames - 4000 for name in tree("out")} == sources


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in/a.wav -o in/a.wav --overwrite", "overwrite the input"),
        ("in/a.wav -o in --overwrite", "overwrite the input"),
        ("in -o in", "overwrite the input"),
        ("in -o alias --overwrite", "overwrite the input"),
        ("in/a.wav -o soft.wav --overwrite", "overwrite the input"),
        ("soft.wav -o in/a.wav --overwrite", "overwrite the input"),
        ("in/a.wav -o hard.wav --overwrite", "overwrite the input"),
        ("in -o in/sub --overwrite", "never overwritten"),
        ("in/a.wav -o in/sub/a.wav", "--overwrite"),
        ("gone.wav -o b.wav", "no such file"),
        ("nothing -o out", "no audio"),
        ("in -o out.wav", "need an output folder"),
        ("in -o -", "need an output folder"),
        ("in/a.wav -o b.xyz", "must end in"),
        ("in/a.wav -o b.wav --format flac", "disagrees"),
        ("in/a.wav -o b.flac --encoding float", "cannot hold"),
        ("in/a.wav -o hard.wav/b.wav", "hard.wav"),
        ("in/a.wav -o - --picture", "must be a file"),
        ("in/a.wav -o b.wav --rate 8000", "standard input"),
        ("in/a.wav -o b.wav --channels 1", "needs --rate"),
        ("in/a.wav -o b.wav --model gone", "gone"),
        ("in -o out --attenuation-limit -6", "0 dB or more"),
        ("in -o out --format raw", "standard output"),
        ("- in/a.wav -o out", "only input"),
    ],
)
def test_refusal_is_one_line_and_changes_nothing(enhance, save, line, cause):
    save("in/a.wav", "in/sub/a.wav")
    Path("nothing").mkdir()
    Path("alias").symlink_to("in")
    Path("soft.wav").symlink_to("in/a.wav")
    Path("hard.wav").hardlink_to("in/a.wav")
    before = tree()
    (message,) = enhance(line, status=1).splitlines()
    assert message.startswith("earmask: error: ")
    assert cause in message
    assert tree() == before


def test_interrupted_folder_leaves_only_whole_files(enhance, save, monkeypatch):
    save("in/a.wav", "in/b.wav", "in/c.wav", samples=39_000)
    monkeypatch.setattr(files, "_MOST_BLOCK_S", 1)
    write, blocks = files.AudioWriter.write, iter(range(99))

    def write_until_killed(writer, block):
        write(writer, block)
        if next(blocks) == 4:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.3)  # for the main thread to take the signal

    monkeypatch.setattr(files.AudioWriter, "write", write_until_killed)
    enhance("in -o out", status=130)
    assert 0 < len(tree("out")) < 3
    for name in tree("out"):
        assert read_audio(f"out/{name}")[0].shape == read_audio(f"in/{name}")[0].shape


def test_raw_pipe_answers_within_its_latency(model, noisy, snr_db):
    audio = noisy[:8000]
    owed = round(model.stream(16_000).latency_ms * 16)
    line = ["enhance", "-", "-o", "-", "--rate", "16000", "--input-encoding", "float", *OPTIONS]
    received = b""
    # `timeout` turns a pipe that waits for more input into a failure rather than a hang.
    with subprocess.Popen(
        ["timeout", "120", *COMMAND, *line], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        for end in range(160, len(audio) + 1, 160):
            process.stdin.write(audio[end - 160 : end].tobytes())
            process.stdin.flush()
            received += process.stdout.read(max(4 * (end - owed) - len(received), 0))
        process.stdin.close()
        received += process.stdout.read()
    assert process.returncode == 0
    assert snr_db(model.enhance(audio, 16_000), np.frombuffer(received, np.float32).copy()) > 80


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_live_recording_keeps_it(ctrl_c_works, model, noisy, snr_db, number):
    line = ["enhance", "-", "-o", "a.wav", "--rate", "16000", "--input-encoding", "float", *OPTIONS]
    with subprocess.Popen([*COMMAND, *line], stdin=subprocess.PIPE) as process:
        process.stdin.write(noisy.tobytes() + b"\0")  # stopped within a sample
        process.stdin.flush()
        while not any(path.stat().st_size > noisy.nbytes - 2000 for path in Path().glob(".ear*")):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(number)
        assert process.wait(60) == 130
    kept = read_audio("a.wav")[0][0]
    assert len(kept) > len(noisy) - 500
    assert snr_db(model.enhance(noisy[: len(kept)], 16_000), kept) > 80


def test_wav_pipe_equals_files_and_imports_nothing_heavy(enhance, noisy):
    write_audio("a.wav", noisy[:16_000].reshape(2, -1), 44_100, "PCM_24")
    enhance("a.wav -o b.wav")
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "enhance", "-", "-o", "-"]
    done = subprocess.run([*command, *OPTIONS], input=tree()["a.wav"], capture_output=True)
    assert done.returncode == 0
    Path("c.wav").write_bytes(done.stdout)
    assert soundfile.info("c.wav").subtype == "PCM_24"
    np.testing.assert_allclose(read_audio("c.wav")[0], read_audio("b.wav")[0], atol=1e-5)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    heavy = {"av", "hydra", "librosa", "lightning", "matplotlib", "scipy", "torchaudio"}
    assert imported & (heavy | {"torch"}) == {"torch"}
