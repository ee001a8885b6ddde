"""Wall time and peak memory of each command, start-up included. Needs 2 GB of disk."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
import soxr

from earmask.audio import example_audio, find_audio, read_mono
from earmask.resources import SAMPLE_DIR
from earmask.study import CONSONANTS
from earmask.tables import write_table


def report(label: str, *arguments: object, repeats: int = 1, channel_s: float = 0) -> None:
    """Run Python with `arguments`, and print the median time."""
    times_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(child.pid, 0)
        times_s.append(time.perf_counter() - start_s)
        if status:
            raise SystemExit(f"{label}: failed")
    wall_s = float(np.median(times_s))
    cost = f"{1000 * wall_s / channel_s:6.2f} ms a channel-second" if channel_s else ""
    print(f"{label:28}{wall_s:7.2f} s {usage.ru_maxrss / 1e3:6.0f} MB {cost}", flush=True)


def write_loop(path: Path, loop: np.ndarray, rate: int, channels: int, seconds: int) -> None:
    second = np.arange(rate)[:, None] + 7 * rate * np.arange(channels)
    with soundfile.SoundFile(path, "w", rate, channels, "PCM_16") as file:
        for start in range(0, seconds * rate, rate):
            file.write(loop.take(start + second, mode="wrap"))


def time_enhance(model: str, folder: Path) -> None:
    speech = np.concatenate([read_mono(path) for path in find_audio(SAMPLE_DIR / "speech")[::4]])
    noisy = 0.5 * (speech + np.resize(example_audio()[1], len(speech)))

    def enhance(label: str, source: str, *flags: str, **options: float) -> None:
        target = folder / f"out{Path(source).suffix}"
        command = "-m", "earmask", "enhance", folder / source, "-o", target, "--overwrite"
        report(label, *command, "--model", model, *flags, **options)

    (folder / "many").mkdir()
    lengths = np.random.default_rng(0).integers(2 * 16_000, 6 * 16_000, 500)
    for number, length in enumerate(lengths):
        soundfile.write(folder / f"many/{number}.wav", noisy[1000 * number :][:length], 16_000)
    report("--help", "-m", "earmask", "--help", repeats=5)
    report("import torch", "-c", "import torch", repeats=5)
    enhance("one short file", "many/0.wav", repeats=5)
    enhance("500 files of 2 to 6 s", "many", channel_s=lengths.sum() / 16_000)
    enhance("  with one core", "many", "--threads=1", channel_s=lengths.sum() / 16_000)
    for label, rate, channels, seconds in (
        ("1 h, 48 kHz stereo", 48_000, 2, 3600),
        ("6 min, 16 kHz mono", 16_000, 1, 360),
        ("1 h, 16 kHz mono", 16_000, 1, 3600),
    ):
        write_loop(folder / "long.wav", soxr.resample(noisy, 16_000, rate), rate, channels, seconds)
        enhance(label, "long.wav", channel_s=channels * seconds)
    enhance("  with one core", "long.wav", "--threads=1", channel_s=3600)

    (folder / "speech").mkdir()
    write_loop(folder / "speech/long.wav", speech, 16_000, 1, 600)
    options = "--speech", folder / "speech", "--noise=speech-shaped", "--snr=0", "--model", model
    report(
        "evaluate, one 10 min clip", "-m", "earmask", "evaluate", *options, "-o", folder / "scores"
    )


def write_answers(path: Path, listeners: int) -> None:
    """Simulated answers: 160 consonants in each of four conditions for each listener."""
    rng, conditions = np.random.default_rng(0), ("unprocessed", "algorithm", "ibm", "quiet")
    design = product(range(listeners), conditions, 10 * CONSONANTS.sounds)
    rows = (
        {"listener": listener, "condition": condition, "spoken": spoken}
        | {"heard": spoken if rng.random() < 0.7 else CONSONANTS.sounds[rng.integers(16)]}
        for listener, condition, spoken in design
    )
    write_table(path, rows)


def time_other_commands(model: str, folder: Path) -> None:
    """On one bundled sentence, on all 71, and on ten copies of them."""
    sentences = find_audio(SAMPLE_DIR / "speech")
    for count in (1, 71, 710):
        speech = folder / f"speech{count}"
        speech.mkdir()
        for number in range(count):
            shutil.copy(sentences[number % len(sentences)], speech / f"{number}.opus")
        for command in (
            f"evaluate --noise babble --model {model}",
            f"study stimuli --model {model}",
            "study mask-errors",
            "study fit",
        ):
            options = *command.split(), "--speech", speech, "-o", folder / "results"
            report(f"{command.split(' --')[0]}, {count}", "-m", "earmask", *options)
            shutil.rmtree(folder / "results")
    report("demo", "-m", "earmask", "demo", "--model", model, "-o", folder / "demo")
    for listeners in (2, 20, 200):
        write_answers(folder / "simulated.csv", listeners)
        for task in ("results", "confusions"):
            options = task, folder / "simulated.csv", "-o", folder / task, "--overwrite"
            report(f"study {task}, {listeners}", "-m", "earmask", "study", *options)
    graph = folder / "live.onnx"
    report("export", "-m", "earmask", "export", "--model=live", "--rate=48000", "-o", graph)
    soundfile.write(folder / "short.wav", sum(example_audio(48_000)), 48_000)
    example = Path(__file__).parents[1] / "examples/clean_file.py"
    report(
        "the ONNX example, 3 s", example, graph, folder / "short.wav", folder / "out.wav", repeats=5
    )
    report(
        "train, one step", "-m", "earmask", "train", "trainer.max_steps=1", f"run_dir={folder}/run"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    for part in (time_enhance, time_other_commands):
        with tempfile.TemporaryDirectory() as scratch:
            part(parser.parse_args().model, Path(scratch))
