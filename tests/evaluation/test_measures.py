"""The measures of other packages agree with direct calls, and none can spoil an evaluation."""

import json
import subprocess
import sys
from pathlib import Path

import jiwer
import numpy as np
import pystoi
import pytest
import soxr
from scipy.signal import oaconvolve

import earmask
from earmask import metrics
from earmask.audio import write_audio
from earmask.cli.main import main
from earmask.evaluation import report
from earmask.hearing import nal_r_filter
from earmask.metrics.words import transcript_of

PAIRED = "--clean clean --noisy noisy --enhanced tool"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch, speech, noise):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "figure_url", lambda figure: "")
    save("a", speech, noise)


def save(name, speech, noise):
    for folder, gain in {"clean": 0, "noisy": 0.5, "tool": 0.1}.items():
        write_audio(f"{folder}/{name}.wav", speech + gain * noise, 16_000)


def evaluate(line):
    assert main(["evaluate", *line.split(), "--overwrite"]) == 0
    return json.loads(Path("evaluation/summary.json").read_text())


def test_words_are_those_of_whisper_and_jiwer(speech, noise):
    from transformers import pipeline

    whisper = pipeline("automatic-speech-recognition", "openai/whisper-tiny")

    def heard(audio):
        text = whisper(audio.numpy(), generate_kwargs={"language": "en", "num_beams": 1})["text"]
        return whisper.tokenizer.normalize(text)

    spoken = f"{heard(speech)} and these were never said"
    Path("clean/a.txt").write_text(spoken.upper() + ".")
    overall = evaluate(f"{PAIRED} --words openai/whisper-tiny")["overall"]
    right = jiwer.process_words(spoken, heard(speech + 0.1 * noise)).hits
    assert right > 3
    assert overall["tool"]["words"]["value"] == pytest.approx(right / len(spoken.split()), abs=1e-5)


def test_a_bad_transcript_costs_only_its_own_words(speech, noise, monkeypatch):
    monkeypatch.setattr("earmask.metrics.words.Recogniser.words_in", lambda *_: ["red"])
    for name, text in {"a": b"red fox", "b": b"", "c": b"\x81\x8d\0"}.items():
        save(name, speech, noise)
        Path(f"clean/{name}.txt").write_bytes(text)
    np.save("tool/a.npy", np.ones((2, len(speech) // 160, 64)))  # a mask for each of two channels
    scores = evaluate(f"{PAIRED} --words openai/whisper-tiny")["overall"]["tool"]
    assert (scores["words"]["value"], scores["words"]["scored"]) == (0.5, 1)
    assert (scores["stoi"]["scored"], scores["hit"]["value"]) == (3, 1)


def test_librispeechs_transcripts_are_found():
    Path("clean/1-2.trans.txt").write_text("1-2-0 ONE THING\n1-2-1 ANOTHER\n")
    assert [transcript_of(Path(f"clean/1-2-{n}.flac")) for n in (1, 2)] == ["ANOTHER", None]


def test_haspi_and_hasqi_are_pyclaritys_with_nal_r(speech, noise):
    from clarity.evaluator.haspi import haspi_v2
    from clarity.evaluator.hasqi import hasqi_v2
    from clarity.utils.audiogram import Audiogram

    hz, levels = [250, 500, 1000, 2000, 4000, 6000], [20, 25, 30, 40, 50, 55]
    clean, noisy = (x[8000:20_000].double().numpy() for x in (speech, speech + 0.3 * noise))
    audiogram, rms = dict(zip(hz, levels, strict=True)), np.sqrt(np.mean(clean**2))
    aided = oaconvolve(noisy / rms, nal_r_filter(audiogram), "same")
    for ours, theirs in (metrics.haspi, haspi_v2), (metrics.hasqi, hasqi_v2):
        np.random.seed(0)  # noqa: NPY002
        direct = theirs(
            clean / rms, 16_000, aided, 16_000, Audiogram(np.array(levels), np.array(hz))
        )
        assert ours(noisy, clean, audiogram) == pytest.approx(direct[0])


def test_each_listener_has_a_column_and_short_clips_count_apart(speech, noise):
    save("a", speech[8000:15_200], noise[:7200])
    Path("ears.csv").write_text("listener,250,1000,6000\nmild,20,25,40\nmoderate,40,50,65\n")
    summary = evaluate(f"{PAIRED} --audiograms ears.csv")
    assert {"haspi mild", "haspi moderate", "hasqi mild"} < summary["overall"]["tool"].keys()
    assert list(summary["undefined"]["too short: under 0.5 s"]) == ["a"]


def test_dnsmos_scores_recordings_that_have_no_clean_version(speech, noise):
    from speechmos import dnsmos

    overall = evaluate("--noisy noisy --enhanced tool")["overall"]
    direct = dnsmos.run((speech + 0.1 * noise).numpy(), 16_000)
    assert overall["tool"]["dnsmos"]["value"] == pytest.approx(direct["ovrl_mos"], abs=1e-4)
    assert overall["tool"].keys() == {"dnsmos", "dnsmos_sig", "dnsmos_bak"}


def test_another_tool_may_bring_its_masks(speech, noise, capsys):
    np.save("tool/a.npy", 0.2 + 0.7 * earmask.ideal_binary_mask(speech, 0.5 * noise))
    assert evaluate(PAIRED)["overall"]["tool"]["hit_fa"]["value"] == pytest.approx(1, abs=1e-3)
    np.save("tool/a.npy", np.ones((64, 298)))
    assert main(["evaluate", *PAIRED.split(), "--overwrite"]) == 1
    assert "a.npy: has the shape (64, 298), not (298, 64)" in capsys.readouterr().err


def test_a_baseline_gives_comparisons_everywhere(speech, noise, capsys):
    save("b", speech.flip(0), noise)
    summary = evaluate(f"{PAIRED} --model live --baseline tool/")
    stoi = next(one for one in summary["comparisons"] if one["measure"] == "stoi")
    means = [summary["overall"][name]["stoi"]["value"] for name in ("live", "tool")]
    assert stoi["difference"] == pytest.approx(means[0] - means[1], abs=1e-5)
    assert summary["settings"]["precision"] == {"live": "float32"}
    texts = [
        Path("evaluation", name).read_text() for name in ("report.html", "tables.md", "tables.tex")
    ]
    assert all(f"{stoi['difference']:+.3f}" in text for text in [*texts, capsys.readouterr().out])


def test_pesq_survives_more_words_than_it_has_room_for(speech):
    word = np.pad(speech[9000:12_400].numpy() * np.hanning(3400) ** 0.1, (0, 3400))
    words = np.tile(word, 60)
    assert metrics.pesq(words + 1e-3 * np.sin(np.arange(len(words))), words).isnan()


@pytest.mark.parametrize("file", ["mine.py", "this.py"])  # Python has a module called `this`
def test_a_plugins_measure_is_scored_and_its_crash_loses_nothing_else(speech, noise, file):
    save("b", speech[:16_000], noise[:16_000])
    Path(file).write_text(
        "import os, earmask\n"
        "@earmask.register_measure('seconds', needs=())\n"
        "def seconds(case):\n"
        "    if len(case.audio) > 16000 and case.audio.equal(case.noisy): os.abort()\n"
        "    return len(case.audio) / 16000\n"
    )
    command = [sys.executable, "-m", "earmask", "evaluate", *PAIRED.split(), "--plugin", file]
    subprocess.run(command, check=True, capture_output=True)
    summary = json.loads(Path("evaluation/summary.json").read_text())
    assert summary["overall"]["unprocessed"]["seconds"] == {"value": 1, "margin": None, "scored": 1}
    assert summary["overall"]["unprocessed"]["stoi"]["scored"] == 2
    assert summary["undefined"]["seconds failed: its process crashed"] == {"a": ["unprocessed"]}


def test_an_unwritable_folder_is_found_before_any_scoring(monkeypatch, capsys):
    monkeypatch.setattr("earmask.evaluation.evaluate.evaluate", None)
    assert main(["evaluate", *PAIRED.split(), "-o", "/proc/sys"]) == 1
    assert "cannot be written" in capsys.readouterr().err


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_measures_take_the_rate(speech, noise, rate):
    clean, noisy = (soxr.resample(x.numpy(), 16_000, rate) for x in (speech, speech + 0.5 * noise))
    assert float(metrics.stoi(noisy, clean, rate)) == pytest.approx(
        pystoi.stoi(clean, noisy, rate), abs=0.005
    )
    if rate > 16_000:
        expected = float(metrics.pesq(speech + 0.5 * noise, speech))
        assert float(metrics.pesq(noisy, clean, rate)) == pytest.approx(expected, abs=0.02)
