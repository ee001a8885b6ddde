"""A researcher's own network, loss, recipe and logger, through the commands."""

import csv
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import earmask
from earmask import EarmaskError
from earmask.audio import read_mono, write_audio
from earmask.cli.main import main
from earmask.inference import Enhancer
from earmask.inference.export import run_graph
from earmask.models import MaskModel, ModelConfig, checkpoint

GUIDE = (Path(__file__).parents[1] / "docs/extending.md").read_text()
MINE = re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1]
QUICK = "trainer.max_steps=2 data.valid_mixtures=2 data.clip_s=1 trainer.accelerator=cpu"
LOGGER = "+trainer.logger._target_=lightning.pytorch.loggers.CSVLogger +trainer.logger.save_dir=own"


def earmask_command(line):
    return main(shlex.split(line))


def in_new_process(*arguments, **options):
    command = [sys.executable, "-m", "earmask", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, lay_out_corpus, speech, noise):
    folder = lay_out_corpus(tmp_path_factory.mktemp("researcher"))
    (folder / "mine.py").write_text(MINE)
    write_audio(folder / "noisy.wav", (speech + noise).numpy(), 16_000)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        line = "train --plugin mine.py network=gru network.units=64 loss.l1=1 run_dir=runs/gru"
        assert earmask_command(f"{line} {QUICK} {LOGGER}") == 0
    return folder


@pytest.fixture
def here(trained, monkeypatch):
    monkeypatch.chdir(trained)
    return trained


def test_every_command_takes_the_plugin(here):
    model = "--plugin mine.py --model runs/gru"
    assert earmask.load("runs/gru").module.network.gru.hidden_size == 64
    assert earmask_command(f"enhance noisy.wav -o out.wav --save-mask --picture {model}") == 0
    assert len(read_mono("out.wav")) == len(read_mono("noisy.wav"))
    assert earmask_command(f"evaluate --clean pairs/clean --noisy pairs/noisy {model}") == 0
    scores = json.loads(Path("evaluation/summary.json").read_text())["overall"]["gru"]
    assert scores["hit_fa"]["scored"] == scores["lwhf"]["scored"] == 5
    assert earmask_command(f"bench --seconds 0.5 --budget 0.01 {model}") == 0
    stages = {
        row["stage"] for row in json.loads(Path("earmask-bench/bench.json").read_text())["results"]
    }
    assert {"network", "enhance", "training"} <= stages
    assert (
        earmask_command(
            f"study stimuli --speech speech/june --noise babble --snr 0 -o stimuli {model}"
        )
        == 0
    )


def test_a_network_without_state_exports_for_whole_clips(here, snr_db, monkeypatch):
    monkeypatch.setattr("earmask.inference.graph._WINDOW_S", 1)
    assert earmask_command("export -o gru.onnx --plugin mine.py --model runs/gru") == 0
    noisy = read_mono("noisy.wav")[:16_000]
    output, _ = run_graph(Path("gru.onnx"), noisy)
    assert snr_db(earmask.load("runs/gru").enhance(noisy, 16_000), output) > 60


def test_a_stream_says_what_it_needs(here):
    with pytest.raises(EarmaskError, match=r"gru cannot stream.*forward\(features, state\)"):
        earmask.load("runs/gru").stream(16_000)


@pytest.mark.parametrize("rate", [16_000, 22_050])
def test_a_long_recording_goes_through_in_windows(here, snr_db, rate):
    model, noisy = earmask.load("runs/gru"), np.tile(read_mono("noisy.wav"), 26)
    lengths = []
    model.module.network.register_forward_pre_hook(lambda _, args: lengths.append(args[0].shape[1]))
    windowed, mask = model.enhance(noisy, rate), model.estimate_mask(noisy, rate)
    assert len(mask) == len(noisy) * 100 // rate
    assert max(lengths) < 3300
    if rate == 16_000:
        whole = model.module.forward_clips(torch.from_numpy(noisy)[None]).audio[0]
        assert snr_db(whole, windowed) > 50
    assert snr_db(noisy, model.enhance(noisy, rate, attenuation_limit_db=0)) > 100


def test_a_run_folder_imports_nothing_and_names_the_missing_plugin(here):
    for command in (
        ["enhance", "noisy.wav", "-o", "x.wav", "--model", "runs/gru"],
        ["train", "resume=runs/gru"],
    ):
        result = in_new_process(*command)
        assert result.returncode == 1
        assert re.search(r"error: .*'gru'.*--plugin", result.stderr.splitlines()[-1])


def test_an_entry_point_loads_the_plugin(here, tmp_path, monkeypatch):
    (about := tmp_path / "mine-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[earmask.plugins]\nmine = installed_mine\n")
    (tmp_path / "installed_mine.py").write_text(MINE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = in_new_process("enhance", "noisy.wav", "-o", tmp_path / "x.wav", "--model", "runs/gru")
    assert result.returncode == 0, result.stderr


def test_loggers_come_from_the_command_line_and_never_from_a_file(here, tmp_path):
    with Path("own/lightning_logs/version_0/metrics.csv").open() as file:
        assert "valid/hit_fa" in next(csv.reader(file))
    assert b"_target_" not in Path("runs/gru/last.ckpt").read_bytes()
    settings = Path("runs/gru/config.yaml")
    trap = f"_target_: os.mkdir\n    path: {tmp_path}/sprung"
    settings.write_text(re.sub(r"_target_: .*\n *save_dir: own", trap, settings.read_text()))
    assert "os.mkdir" in settings.read_text()
    assert earmask_command("train resume=runs/gru trainer.max_steps=3") == 0
    assert not (tmp_path / "sprung").exists()


def test_callbacks_come_as_a_list_or_by_name(tmp_path):
    saver = f"_target_:lightning.pytorch.callbacks.ModelCheckpoint,dirpath:{tmp_path}"
    for name, setting in ("list", f"[{{{saver}/list}}]"), ("named", f"{{top:{{{saver}/named}}}}"):
        arguments = [f"+trainer.callbacks={setting}", f"run_dir={tmp_path}/{name}-run"]
        assert main(["train", "network.hidden_units=8", *QUICK.split(), *arguments]) == 0
        (path,) = (tmp_path / name).iterdir()
        assert earmask.load(path).record["steps"] == 2


def test_the_papers_choices_are_settings_all_the_way(here, tmp_path):
    ablation = "features.arma_order=0 features.splice_frames=1 filterbank.bands=32"
    line = f"train 'features.sets=[rasta_plp,mfcc]' {ablation} run_dir={tmp_path}/run {QUICK}"
    assert earmask_command(line) == 0
    assert earmask.load(tmp_path / "run").module.network.layers[0].weight.shape[0] == 132
    model = f"--model {tmp_path}/run"
    assert (
        earmask_command(f"enhance noisy.wav -o {tmp_path}/a.wav --save-mask --picture {model}") == 0
    )
    assert np.load(tmp_path / "a.wav.mask.npy").shape == (1, 298, 32)
    assert (
        earmask_command(
            f"evaluate --clean pairs/clean --noisy pairs/noisy -o {tmp_path} {model} live"
        )
        == 0
    )
    assert (
        json.loads((tmp_path / "summary.json").read_text())["overall"]["run"]["lwhf"]["scored"] == 5
    )


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (None, "bad.py: no such plug-in file"),
        ("import earmask\nimport nothing_of_the_kind", "bad.py, line 2: ModuleNotFoundError"),
        ("import earmask\nearmask.register_network('dnn')(dict)", "built-in network"),
    ],
)
def test_a_bad_plugin_is_one_line(tmp_path, capsys, code, cause):
    if code:
        (tmp_path / "bad.py").write_text(code)
    assert main(["train", "--show", "--plugin", str(tmp_path / "bad.py")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_wrong_output_shape_is_named(speech, tmp_path):
    earmask.register_network("narrow")(lambda inputs, outputs: torch.nn.Linear(inputs, 3))
    model = MaskModel(ModelConfig(network={"name": "narrow"}))
    checkpoint.save(tmp_path / "narrow.ckpt", model, {})
    with pytest.raises(EarmaskError, match="narrow must return logits of shape"):
        Enhancer(model, "", {}).enhance(speech, 16_000)


@pytest.mark.parametrize("remembers", [True, False])
def test_training_warns_of_a_network_that_forgets_between_blocks(here, capsys, remembers):
    @earmask.register_network(f"conv_{remembers}")
    class Conv(torch.nn.Conv1d):
        def __init__(self, inputs, outputs):
            super().__init__(inputs, outputs, 3)

        def forward(self, features, state):
            kept = state if remembers else type(state)()
            return super().forward(kept.with_past("conv", features, 2).mT).mT

    assert earmask_command(f"train network=conv_{remembers} run_dir=runs/{remembers} {QUICK}") == 0
    assert ("will have seams" in capsys.readouterr().err) != remembers


def test_annotations_may_name_what_only_a_type_checker_imports():
    @earmask.register_network("annotated")
    class Annotated(torch.nn.Linear):
        def __init__(self, inputs: int, outputs: int, units: int = 8, kind: Absent = None):  # noqa: F821
            super().__init__(inputs, outputs)

        def forward(self, features: Absent, state: Absent) -> Absent:  # noqa: F821
            return super().forward(features)

    assert MaskModel(ModelConfig(network={"name": "annotated", "kind": "any"})).can_stream
    with pytest.raises(EarmaskError, match=r"network\.units is 'many', not a whole number"):
        MaskModel(ModelConfig(network={"name": "annotated", "units": "many"}))
