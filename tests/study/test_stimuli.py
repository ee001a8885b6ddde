from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import earmask
from earmask import EarmaskError
from earmask.audio import write_audio
from earmask.cli.main import main
from earmask.study import nal_r
from earmask.study.material import Masker, read_material, rms
from earmask.study.presentation import Stimulus, write_stimuli
from earmask.study.responses import Cell
from earmask.study.stimuli import healy_stimuli
from earmask.tables import read_table, write_table

SEVERE = {250: 70, 500: 80, 1000: 90, 2000: 100, 4000: 110, 6000: 110}
TONE = np.sin(2 * np.pi * 2000 / 16000 * np.arange(16000))


def tones(items="abcdef", conditions="xyz"):
    return [
        Stimulus(item, Cell(condition=condition), (1 + number) * TONE, {})
        for number, item in enumerate(items)
        for condition in conditions
    ]


def level_db(path):
    return 20 * np.log10(rms(soundfile.read(path)[0]))


@pytest.mark.parametrize(("snr", "lc_db"), [(-3, -8), (-5, -10), (-8, -12), (-12, -16)])
def test_conditions_share_a_mixture_made_as_in_the_paper(speech, noise, snr_db, snr, lc_db):
    # The loop is shorter than the item.
    item, loop, model = speech[8000:24000], noise[:9000].numpy(), earmask.load("healy2014")
    made = list(healy_stimuli({"a": item.numpy()}, [Masker("n", loop)], [snr], model))
    assert [s.cell.condition for s in made] == ["quiet", "unprocessed", "algorithm", "ibm"]
    quiet, mixture, algorithm, ibm = (torch.from_numpy(s.audio) for s in made)
    assert torch.equal(quiet, torch.cat([torch.zeros(800), item, torch.zeros(1600)]))
    assert snr_db(item, mixture[800:-1600]) == pytest.approx(snr, abs=1e-3)
    looped = np.resize(np.roll(loop, -made[1].details["noise_start"]), len(quiet))
    assert np.corrcoef(looped, mixture - quiet)[0, 1] > 0.99999
    mask = earmask.ideal_binary_mask(quiet, mixture - quiet, lc_db)
    assert snr_db(earmask.resynthesise(mixture, mask), ibm) > 60
    assert snr_db(model.enhance(mixture, 16000, mask="binary"), algorithm) > 60


def test_one_headroom_keeps_levels_equal_and_gains_as_prescribed(tmp_path):
    manifest = write_stimuli(tones(), tmp_path, {"A": SEVERE, "B": None})
    reference_db = level_db(tmp_path / "calibration.wav")
    assert reference_db < -40
    assert max(row["peak_dbfs"] for row in manifest) == -1
    for row in manifest:
        gain_db = nal_r(SEVERE)[2000] if row["file"].startswith("nal-r-A/") else 0
        assert level_db(tmp_path / row["file"]) - reference_db == pytest.approx(gain_db, abs=0.1)


def test_orders_are_blocked_complete_and_seeded(tmp_path):
    def order(listener, listeners, **options):
        write_stimuli(tones(), tmp_path, dict.fromkeys(listeners), **options)
        rows = read_table(tmp_path / "orders" / f"{listener}.csv")
        assert all((tmp_path / row["file"]).is_file() for row in rows)
        return [(row["condition"], row["spoken"]) for row in rows]

    first = order("A", "AB")
    assert len(set(first)) == len(first) == 18
    assert len(list(groupby(first, key=lambda trial: trial[0]))) == 3
    assert order("A", "CA") == first
    assert order("B", "AB") != first != order("A", "AB", seed=1)
    conditions, items = zip(*order("A", "A", each_once=True), strict=True)
    assert ("".join(sorted(conditions)), "".join(sorted(items))) == ("xxyyzz", "abcdef")


def test_new_stimuli_leave_none_of_the_old_and_keep_other_files(tmp_path):
    def files(name):
        return {p.relative_to(tmp_path / name) for p in (tmp_path / name).rglob("*.*")}

    write_stimuli(tones(), tmp_path / "used", {"A": SEVERE, "B": None})
    for name in ("used", "fresh"):
        write_audio(tmp_path / name / "unaided/x/mine.wav", TONE, 16000)
        write_table(tmp_path / name / "orders/plan.csv", [{"listener": "A", "block": 1}])
        write_stimuli(tones("ab", "x"), tmp_path / name, {"C": None})
    assert files("used") == files("fresh") >= {Path("orders/plan.csv"), Path("unaided/x/mine.wav")}


@pytest.mark.parametrize("column", ["heard", "words correct"])
def test_answers_are_never_replaced(tmp_path, column):
    write_stimuli(tones("a", "x"), tmp_path, {"A": None})
    order = tmp_path / "orders/A.csv"
    table = read_table(order)
    write_table(
        order, [dict(zip(table.columns, table.rows[0].cells, strict=False)) | {column: "1"}]
    )
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(EarmaskError, match=r"A\.csv: holds a listener's answers"):
        write_stimuli(tones(), tmp_path, {"B": None})
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_listeners_name_stays_inside_the_folder(tmp_path):
    write_stimuli(tones("a", "x"), tmp_path / "out", {"../../=A": SEVERE})
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    (order,) = (tmp_path / "out" / "orders").iterdir()
    assert read_table(order).rows[0]["listener"] == "../../=A"


@pytest.mark.parametrize(
    ("items", "listeners", "each_once"), [("aA", "A", False), ("a", "Aa", False), ("a", "A", True)]
)
def test_an_impossible_design_writes_nothing(tmp_path, items, listeners, each_once):
    with pytest.raises(EarmaskError):
        write_stimuli(tones(items), tmp_path, dict.fromkeys(listeners), each_once=each_once)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("audio", "message"),
    [(0 * TONE, "is silent"), (TONE[:100], "under 0.1 s"), (np.tile(TONE, 61), "over 60 s")],
)
def test_an_unusable_item_is_named(tmp_path, audio, message):
    soundfile.write(tmp_path / "a.wav", audio, 16000)
    (tmp_path / "b.wav").touch()
    with pytest.raises(EarmaskError, match=rf"a\.wav.*{message}.*b\.wav.*empty"):
        read_material(tmp_path)


def test_the_command_repeats_itself_and_guards_its_input(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "speech").mkdir()
    soundfile.write("speech/aba.wav", speech[8000:24000], 16000)
    (tmp_path / "ears.csv").write_text("listener,250,8000\nA,20,70\n")
    command = ["study", "stimuli", "--speech", "speech", "--snr", "-5", "--audiograms", "ears.csv"]
    assert [main([*command, "-o", out]) for out in ("a", "b", "a", "speech/a")] == [0, 0, 1, 1]
    manifest = read_table("a/manifest.csv")
    assert len(manifest) == 1 + 2 * 3
    for file in ["orders/A.csv", *(row["file"] for row in manifest)]:
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()
