"""`earmask evaluate`, through its command line."""

import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pystoi
import pytest
import soundfile
import soxr
import torch

import earmask
from earmask.audio import read_mono, write_audio
from earmask.cli.main import main
from earmask.evaluation import clips, report
from earmask.evaluation.systems import unique_labels
from earmask.metrics import count_units, si_sdr

MIXED = "--speech speech --noise noise"
PAIRED = "--clean clean --noisy noisy"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch, speech, noise):
    """speech/ and noise/ to mix, and the golden clip as clean/, noisy/ and a better tool/."""
    monkeypatch.chdir(tmp_path)
    write_audio("speech/ann/first.wav", speech[:24000], 16000)
    write_audio("speech/bob/second.flac", speech[24000:], 16000)
    write_audio("noise/hiss/long.wav", noise, 16000)
    write_audio("noise/short.wav", noise[:4000], 16000)
    add_pair("golden", speech, noise)


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(report, "figure_url", lambda figure: "")


def add_pair(name, speech, noise, rate=16000):
    versions = {"clean": speech, "noisy": speech + noise, "tool": speech + noise / 4}
    for folder, audio in versions.items():
        write_audio(f"{folder}/{name}.wav", audio, rate)


def evaluate(arguments):
    return main(["evaluate", *arguments.split()])


def summary(folder="evaluation"):
    return json.loads(Path(folder, "summary.json").read_text())


def rows(system):
    with Path("evaluation/scores.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["system"] == system]


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(Path("evaluation/report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_scores_are_those_of_the_measures(speech, noise, capsys):
    assert evaluate(f"{PAIRED} --model live --enhanced tool --lc -10 --pesq") == 0
    overall = summary()["overall"]
    value = {s: {key: cell["value"] for key, cell in row.items()} for s, row in overall.items()}
    assert list(value) == ["unprocessed", "live", "tool", "ideal binary mask", "ideal ratio mask"]
    noisy = speech + noise
    expected_stoi = pystoi.stoi(speech.numpy(), noisy.numpy(), 16000)
    assert value["unprocessed"]["stoi"] == pytest.approx(expected_stoi, abs=1e-4)
    assert value["unprocessed"]["lwhf"] == pytest.approx(0.93033, abs=1e-4)
    assert value["ideal binary mask"]["hit_fa"] == 1
    assert value["tool"].keys() == {"stoi", "estoi", "si_sdr_db", "pesq"}
    assert value["tool"]["si_sdr_db"] == pytest.approx(-5 + 12, abs=0.2)

    model = earmask.load("live")
    mask = model.estimate_mask(noisy, 16000, mask="binary")
    expected = {
        "si_sdr_db": si_sdr(model.enhance(noisy, 16000), speech),
        "hit_fa": count_units(mask, earmask.ideal_binary_mask(speech, noise)).hit_fa,
        "lwhf": earmask.lwhf(mask, speech, noise),
    }
    for key, score in expected.items():
        assert value["live"][key] == pytest.approx(float(score), abs=1e-3)
        assert float(rows("live")[0][key]) == value["live"][key]

    out, err = capsys.readouterr()
    assert out.splitlines()[1].split()[:2] == ["unprocessed", f"{expected_stoi:.3f}"]
    assert not err
    assert Page().tags.count("audio") == 6


def test_saved_mixtures_are_the_ones_that_are_scored(no_pictures, capsys):
    assert evaluate(f"{MIXED} --snr -5 10 --save-mixtures set") == 0
    assert not Path("evaluation").exists()
    measured = []
    for path in Path("set/noisy").iterdir():
        clean, noisy = read_mono(f"set/clean/{path.name}"), read_mono(path)
        measured.append(10 * np.log10(np.sum(clean**2) / np.sum((noisy - clean) ** 2)))
        assert abs(noisy).max() < 1
    assert sorted(measured) == pytest.approx([-5, -5, 10, 10], abs=1e-3)

    assert evaluate(f"{MIXED} --snr -5 10 --enhanced set/noisy") == 0
    scores = summary()
    assert list(scores["by_snr"]) == ["-5", "10"]
    assert list(scores["by_noise"]) == ["hiss", "short"]
    assert scores["change"]["noisy"]["si_sdr_db"] == {"value": 0, "margin": 0, "scored": 4}

    assert evaluate(f"{MIXED} --snr -5 10 --enhanced set/noisy --seed 1 -o other") == 1
    assert "no file has a partner" in capsys.readouterr().err


def test_undefined_scores_are_counted_apart(speech, noise, no_pictures, capsys):
    add_pair("empty", speech[:0], noise[:0])
    add_pair("short", speech[8000:11000], noise[:3000])
    add_pair("silent", 0 * speech, noise)
    add_pair("blip", torch.cat([speech[8000:10000], 0 * speech[2000:]]), noise)
    add_pair("muted", speech, noise)
    write_audio("tool/muted.wav", 0 * speech, 16000)
    assert evaluate(f"{PAIRED} --enhanced tool") == 0
    scores = summary()
    assert {reason: list(names) for reason, names in scores["undefined"].items()} == {
        "too short: under 0.41 s": ["empty", "short"],
        "too short: under 0.41 s once silence is removed": ["blip"],
        "the clean speech is silent": ["silent"],
        "the output is silent": ["muted"],
    }
    (golden,) = (row for row in rows("tool") if row["stoi"])
    expected = {"value": float(golden["stoi"]), "margin": None, "scored": 1}
    assert scores["overall"]["tool"]["stoi"] == expected
    assert "1 of 6, the output is silent (muted)" in capsys.readouterr().out


def test_a_set_with_nothing_scorable_still_reports(speech):
    write_audio("quiet/silent.wav", 0 * speech, 16000)
    write_audio("quiet/tick.wav", speech[:100], 16000)
    assert evaluate("--speech quiet --noise noise --snr 0 --model live") == 0
    assert summary()["overall"]["live"]["lwhf"] == {"value": None, "margin": None, "scored": 0}


def test_bad_files_are_named_and_the_rest_scored(speech, noise, no_pictures, capsys, monkeypatch):
    monkeypatch.setattr(clips, "LONGEST_CLIP_S", 4)
    for name in ("lonely", "cut", "fast", "junk", "nan", "twin", "skipped"):
        add_pair(name, speech, noise)
    add_pair("endless", speech.repeat(2), noise.repeat(2))
    Path("noisy/lonely.wav").rename("noisy/stray.wav")
    write_audio("noisy/cut.wav", speech[:-1], 16000)
    write_audio("noisy/fast.wav", speech, 48000)
    Path("clean/junk.wav").write_text("not audio")
    soundfile.write("tool/nan.wav", speech * np.nan, 16000, "FLOAT")
    write_audio("clean/twin.flac", speech, 16000)
    Path("tool/skipped.wav").unlink()

    assert evaluate(f"{PAIRED} --enhanced tool") == 1
    assert [row["mixture"] for row in rows("unprocessed")] == ["golden"]
    err = capsys.readouterr().err
    for message in (
        "noisy: has no file for lonely",
        "stray.wav: has no partner",
        "cut.wav: has 47776 samples, but its partner 47777",
        "fast.wav: is at 48000 Hz, but its partner at 16000 Hz",
        "junk.wav: not an audio file",
        "nan.wav: holds NaN",
        "twin.flac: has the same name as",
        "tool: has no file for skipped",
        "endless.wav: lasts over 4 s",
    ):
        assert message in err
        assert message in Page().text


def test_pairs_as_people_save_them_score_the_same(speech, noise, no_pictures):
    stereo = [np.stack([soxr.resample(x.numpy(), 16000, 44100)] * 2) for x in (speech, noise)]
    add_pair("talker/Other", *stereo, rate=44100)
    write_audio("tool/TALKER__other.FLAC", stereo[0] + stereo[1] / 4, 44100)
    Path("tool/talker/Other.wav").unlink()
    assert evaluate(f"{PAIRED} --enhanced tool") == 0
    golden, other = (float(row["stoi"]) for row in rows("tool"))
    assert other == pytest.approx(golden, abs=0.001)


def test_a_new_set_of_mixtures_replaces_the_old_and_nothing_else():
    assert evaluate(f"{MIXED} --snr -5 5 --save-mixtures set") == 0
    theirs = "a__hiss__+5dB__seed0_enhanced.wav"
    shutil.copy("clean/golden.wav", f"set/noisy/{theirs}")
    assert evaluate(f"{MIXED} --snr 0 --save-mixtures set --overwrite") == 0
    assert evaluate(f"{MIXED} --snr 0 --save-mixtures fresh") == 0
    kept, fresh = ({p.parts[1:] for p in Path(name).rglob("*.wav")} for name in ("set", "fresh"))
    assert kept == {("noisy", theirs), *fresh}


@pytest.mark.parametrize("kind", ["babble", "speech-shaped"])
def test_noise_can_be_made_from_the_speech(no_pictures, kind):
    assert evaluate(f"--speech speech --noise {kind} --snr 3 --model live healy2014") == 0
    assert list(summary()["by_noise"]) == [kind]
    overall = summary()["overall"]
    assert overall["unprocessed"]["si_sdr_db"]["value"] == pytest.approx(3, abs=1)
    assert {"live", "healy2014"} < overall.keys()


def test_threads_change_no_score(no_pictures):
    for threads in (2, 1):
        assert evaluate(f"{MIXED} --threads {threads} -o {threads}") == 0
    assert Path("1/scores.csv").read_bytes() == Path("2/scores.csv").read_bytes()


def test_labels_tell_systems_apart():
    paths = ["runs/sweep/0", "runs/a/last.ckpt", "live", "x/out", "y/out"]
    assert unique_labels(paths) == ["sweep/0", "a/last.ckpt", "live", "x/out", "y/out"]


def test_silent_mixtures_do_not_use_up_the_probes_for_a_delay(
    speech, no_pictures, capsys, monkeypatch
):
    monkeypatch.setattr("earmask.evaluation.evaluate.DELAY_PROBES", 1)
    add_pair("first", 0 * speech, speech)
    write_audio("tool/golden.wav", speech.roll(320), 16000)
    assert evaluate(f"{PAIRED} --enhanced tool") == 0
    assert "tool is 320 samples (20 ms) behind" in capsys.readouterr().err


def test_a_delay_and_a_rescaled_mixture_are_pointed_out(speech, noise, no_pictures, capsys):
    write_audio("tool/golden.wav", speech.roll(320), 16000)
    write_audio("noisy/golden.wav", (speech + noise) / 2, 16000)
    assert evaluate(f"{PAIRED} --enhanced tool") == 0
    out, err = capsys.readouterr()
    assert "tool is 320 samples (20 ms) behind" in err
    assert "not the clean one plus noise" in out
    assert list(summary()["overall"]) == ["unprocessed", "tool"]


def test_names_stay_text_and_the_report_stands_alone(speech, noise):
    name = "=<script>$\\oops$&"
    shutil.move("noise/hiss", f"noise/{name}")
    shutil.move("speech/ann", f"speech/{name}")
    assert evaluate(f"{MIXED} --snr 0 --save-mixtures set") == 0
    shutil.copytree("set/noisy", f"_{name}")
    shutil.copytree("set/noisy", "unprocessed")
    assert evaluate(f"{MIXED} --snr 0 --enhanced _{name} --enhanced unprocessed") == 0
    page = Page()
    assert "script" not in page.tags
    assert f"{name}__first" in page.text
    assert {source.split("/")[0] for source in page.sources} == {"data:image", "data:audio"}
    assert [row["utterance"] for row in rows("unprocessed")] == [f"'{name}__first", "bob__second"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--speech speech", "give either"),
        (f"{MIXED} --clean clean", "give either"),
        (f"{PAIRED} --snr 0", "need --speech and --noise"),
        (f"{MIXED} --snr nan", "an SNR must lie"),
        (f"{MIXED} --lc inf", "--lc must lie"),
        (f"{MIXED} --seed -1", "the seed must be"),
        (f"{MIXED} -o clean/golden.wav", "is a file"),
        (f"{MIXED} -o earlier", "report.html: already exists"),
        (f"{MIXED} --save-mixtures .", "clean: already exists"),
        ("--speech clean --noise noise --save-mixtures . --overwrite", "lies in the input"),
        ("--speech missing --noise noise", "missing: no such folder"),
        ("--speech speech --noise hush", "zeros.wav: is silent"),
        ("--clean clean --noisy speech", "no file has a partner"),
    ],
)
def test_bad_arguments_get_one_line_and_write_nothing(arguments, message, capsys):
    write_audio("hush/zeros.wav", np.zeros(1000), 16000)
    Path("earlier").mkdir()
    Path("earlier/report.html").write_text("kept")
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    assert evaluate(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before
