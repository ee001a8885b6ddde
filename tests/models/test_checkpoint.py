import os
from pathlib import Path

import numpy as np
import pytest
import torch

import earmask
from earmask import EarmaskError
from earmask.cli.main import main
from earmask.models import checkpoint

SHIPPED = checkpoint.locate("live")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_loading_runs_no_code(tmp_path):
    torch.save({"earmask": Trap(tmp_path / "sprung")}, tmp_path / "trap.ckpt")
    with pytest.raises(EarmaskError, match=r"trap\.ckpt: damaged"):
        earmask.load(tmp_path / "trap.ckpt")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a checkpoint",
        lambda data: data[: len(data) // 2],
        lambda data: data[:500_000] + bytes([data[500_000] ^ 1]) + data[500_001:],
    ],
)
def test_damage_is_named(tmp_path, damage):
    (tmp_path / "bad.ckpt").write_bytes(damage(SHIPPED.read_bytes()))
    with pytest.raises(EarmaskError, match=r"bad\.ckpt: damaged"):
        earmask.load(tmp_path / "bad.ckpt")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda c: c["earmask"].update(format=3), "format 3 needs a newer earmask"),
        (lambda c: c["earmask"]["model"]["network"].update(name="os.system"), "--plugin"),
        (lambda c: c["earmask"]["model"]["network"].update(width=10**6), "do not fit"),
        (
            lambda c: c["earmask"]["model"]["network"].update(lookahead_steps=[10**9] * 4),
            "do not fit",
        ),
        (lambda c: c["earmask"]["model"]["target"].update(gain_exponent=torch.nan), "is nan"),
        (lambda c: c["state_dict"].popitem(), "do not fit.*Missing key"),
        (lambda c: c["state_dict"]["model.network.head.bias"].fill_(torch.nan), "NaN"),
    ],
)
def test_wrong_contents_are_named(tmp_path, edit, cause):
    contents = checkpoint.read(SHIPPED)
    edit(contents)
    torch.save(contents, tmp_path / "odd.ckpt")
    with pytest.raises(EarmaskError, match=cause):
        earmask.load(tmp_path / "odd.ckpt")


def test_a_run_folder_means_its_best_and_then_its_last(tmp_path):
    with pytest.raises(EarmaskError, match="holds neither"):
        checkpoint.locate(tmp_path)
    for name in ("last.ckpt", "best.ckpt"):
        (tmp_path / name).touch()
        assert checkpoint.locate(tmp_path) == tmp_path / name


def test_a_missing_model_lists_the_shipped_ones():
    with pytest.raises(EarmaskError, match=r"defualt: no such .*default, healy2014, live"):
        earmask.load("defualt")


def test_loading_leaves_random_numbers_alone():
    before = torch.get_rng_state()
    earmask.load("live")
    assert torch.equal(torch.get_rng_state(), before)


def test_a_compact_export_is_the_same_model(tmp_path, load, noisy, snr_db, capsys):
    command = ["export", "--model", "live", "-o", str(tmp_path / "copy.ckpt")]
    assert main(command) == 0
    copy = earmask.load(tmp_path / "copy.ckpt", precision="float32")
    assert snr_db(load("live", "float32").enhance(noisy, 16_000), copy.enhance(noisy, 16_000)) > 55
    assert copy.record == load("live").record
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err


@pytest.mark.parametrize("network", ["dnn", "band"])
def test_format_1_keeps_its_meaning(speech, noise, snr_db, network):
    """These files stand for users' stored models. Never write them again."""
    stem = Path(__file__).parent / "format1" / network
    model = earmask.load(stem.with_suffix(".ckpt"), precision="float32")
    output = model.enhance((speech + noise)[:16_000], 16_000)
    assert snr_db(np.load(stem.with_suffix(".npy")), output[::8]) > 80
