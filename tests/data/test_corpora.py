import os
import shutil
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

from earmask import EarmaskError
from earmask.audio import read_mono
from earmask.data import cache
from earmask.data.corpus import Corpus, split
from earmask.data.sources import list_recordings


def clips_of(source, tmp_path):
    return cache.load_clips(list_recordings(str(source), tmp_path), str(source), tmp_path / "cache")


def whole(clip):
    return clip.read(0, clip.samples) * clip.rms


def test_formats_rates_and_channels_are_mixed(tmp_path, speech, snr_db):
    speech = soxr.resample(soxr.resample(speech.numpy(), 16e3, 12e3), 12e3, 16e3)
    (tmp_path / "set/a/deep").mkdir(parents=True)
    (tmp_path / "set/b").mkdir()
    wide = soxr.resample(speech, 16_000, 44_100)
    soundfile.write(tmp_path / "set/a/deep/ONE.FLAC", np.stack([wide, wide], 1), 44_100)
    soundfile.write(tmp_path / "set/b/two é.wav", 1e-3 * speech, 16_000, "FLOAT")
    (first, second), faults = clips_of(tmp_path / "set", tmp_path)
    assert (first.recording.group, second.recording.group, faults) == ("a", "b", [])
    assert snr_db(speech[:47_000], whole(first)[:47_000]) > 55
    assert snr_db(speech, 1e3 * whole(second)) > 70


def test_only_changed_files_are_decoded_again(corpus, tmp_path, monkeypatch, snr_db):
    decoded = []
    monkeypatch.setattr(cache, "read_mono", lambda path: decoded.append(path) or read_mono(path))
    before, _ = clips_of(corpus / "noise", tmp_path)
    changed = before[0].recording.path
    old, status = read_mono(changed), changed.stat()
    shutil.copyfile(before[1].recording.path, changed)
    os.utime(changed, ns=(status.st_atime_ns, status.st_mtime_ns))  # same size, same date
    after, _ = clips_of(corpus / "noise", tmp_path)
    assert decoded[len(before) :] == [changed]
    assert snr_db(read_mono(changed), whole(after[0])) > 70
    assert snr_db(old, whole(before[0])) > 70  # a job that is still running keeps its samples


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.int16", lambda data: data[:150_001]),
        ("*.int16", lambda data: bytes(len(data))),
        ("*.int16", lambda data: data[2:] + data[:2]),
        ("*.json", lambda data: data[:50]),
        ("*.json", lambda data: b"[1, 2]"),
        ("*.json", lambda data: data.replace(b"64000", b"null")),
    ],
)
def test_a_damaged_cache_is_rebuilt(corpus, tmp_path, snr_db, pattern, damage):
    (first, *_), _ = clips_of(corpus / "noise", tmp_path)
    (path,) = first.store[0].parent.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        for clip in clips_of(corpus / "noise", tmp_path)[0]:
            assert snr_db(read_mono(clip.recording.path), whole(clip)) > 70


def test_the_cache_is_bounded(corpus, material, tmp_path):
    def stored_bytes():
        return sum(path.stat().st_size for path in tmp_path.glob("own/**/*.int16"))

    material(f"data.cache_dir={tmp_path}/own")
    whole = stored_bytes()
    for _ in range(4):
        for path in corpus.glob("noise/fan/*"):
            path.touch()
        material(f"data.cache_dir={tmp_path}/own")
    assert stored_bytes() < 1.3 * whole
    kept = material(f"data.cache_dir={tmp_path}/own", "data.cache_gb=0", "data.noise=null")
    assert stored_bytes() == 15 * 48_000 * 2
    assert kept.train.draw(0, 0, 0).speech.samples.any()


def test_bad_files_are_named_and_left_out(corpus, material, caplog):
    (corpus / "speech/june/text.wav").write_text("not audio")
    soundfile.write(corpus / "speech/june/hush.wav", np.zeros(8000), 16_000)
    summary = material().summary
    assert summary["speech"]["files"] + summary["valid_speech"]["files"] == 15
    assert "text.wav" in caplog.text
    assert "hush.wav: is silent" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "path,talker\nspeech/june/0.wav,J\nspeech/nsh/1.wav,N\n",
        "\ufeffCorpus\r\n\r\nTalker;File\r\nn;speech\\nsh\\1.wav\r\n;\r\nj;speech/june/0.wav\r\n",
    ],
)
def test_tables(corpus, text):
    (corpus / "list.csv").write_text(text, newline="")
    found = [(r.path, r.group) for r in list_recordings(str(corpus / "list.csv"), corpus)]
    assert found == [(corpus / "speech/june/0.wav", "j"), (corpus / "speech/nsh/1.wav", "n")]


def test_librispeech_by_name(corpus, tmp_path):
    with tarfile.open(tmp_path / "dev-clean.tar.gz", "w:gz") as archive:
        for number, talker in ("19", "june"), ("26", "nsh"):
            soundfile.write(
                tmp_path / "x.flac", read_mono(corpus / f"speech/{talker}/0.wav"), 16_000
            )
            archive.add(
                tmp_path / "x.flac", f"LibriSpeech/dev-clean/{number}/7/{number}-7-0000.flac"
            )
    assert [r.group for r in list_recordings("librispeech:dev-clean", tmp_path)] == ["19", "26"]
    shutil.rmtree(tmp_path / "LibriSpeech/dev-clean/26")  # as if the extraction had stopped here
    (tmp_path / "dev-clean.extracted").unlink()
    assert len(list_recordings("librispeech:dev-clean", tmp_path)) == 2
    with pytest.raises(EarmaskError, match="librispeech:dev-dirty"):
        list_recordings("librispeech:dev-dirty", tmp_path)


def test_talkers_are_kept_apart(corpus, tmp_path):
    train, valid = split(clips_of(corpus / "speech", tmp_path)[0], 0.2, by_group=True)
    assert (len(train), len(valid)) == (12, 3)
    assert {c.recording.group for c in train}.isdisjoint(c.recording.group for c in valid)


def test_a_flat_folder_is_split_by_file_and_one_file_by_time(corpus, tmp_path):
    clips, _ = clips_of(corpus / "speech/june", tmp_path)
    assert [len(part) for part in split(clips, 0.1, by_group=True)] == [2, 1]
    (head,), (tail,) = split(clips[:1], 0.25, by_group=True)
    assert 0.15 < tail.samples / clips[0].samples < 0.45
    np.testing.assert_array_equal(np.concatenate([whole(head), whole(tail)]), whole(clips[0]))


def test_the_bulk_of_a_lopsided_corpus_is_trained_on(corpus, tmp_path):
    clips, _ = clips_of(corpus / "speech", tmp_path)
    for big, small in ("ab", "ba"):
        names = [small, *[big] * 14]
        regrouped = [
            replace(c, recording=replace(c.recording, group=n))
            for c, n in zip(clips, names, strict=True)
        ]
        assert [len(part) for part in split(regrouped, 0.1, by_group=True)] == [14, 1]


def test_trailing_silence_is_not_all_that_is_held_out(tmp_path, noise):
    soundfile.write(tmp_path / "fan.wav", np.pad(noise, (0, 32_000)), 16_000)
    _, (tail,) = split(clips_of(tmp_path / "fan.wav", tmp_path)[0], 0.1, by_group=False)
    assert np.count_nonzero(whole(tail)) > 4000


def test_weights_steer_the_draw(corpus, tmp_path):
    noises, rng = (
        Corpus(clips_of(corpus / "noise", tmp_path)[0], 0, {"Fan": 3}),
        np.random.default_rng(0),
    )
    share = np.mean([noises.clip(rng).recording.group == "fan" for _ in range(2000)])
    assert share == pytest.approx(0.75, abs=0.03)


def test_silent_stretches_are_drawn_again(tmp_path, noise):
    soundfile.write(tmp_path / "gappy.wav", np.pad(noise[:16_000], (0, 160_000)), 16_000)
    gappy, rng = Corpus(clips_of(tmp_path / "gappy.wav", tmp_path)[0]), np.random.default_rng(0)
    assert all(draw(8000, rng).any() for draw in [gappy.speech, gappy.noise] * 20)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("data.valid_speech={corpus}/speech/june", "both the training and the validation"),
        ("data.noisy={corpus}/pairs/noisy", "has a partner"),
        ("data.talkers=19", "'19'"),
        ("data.looped_noise=babble", "data.noise would go unused"),
        ("data.talkers=[nobody]", "'nobody'"),
        ("+mixing.class_weights.rain=2", "'rain'"),
        ("data.noise={corpus}/missing", "missing: no such folder"),
        ("mixing.snr_db=loud", "SNRs must be numbers"),
        ("mixing.babble_talkers=8", "not a list"),
    ],
)
def test_mistakes_are_named(corpus, material, override, cause):
    with pytest.raises(EarmaskError, match=cause):
        material(override.format(corpus=corpus))
