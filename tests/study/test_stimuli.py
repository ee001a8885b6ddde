from collections import Counter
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
from earmask.hearing import Ears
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
    made = list(
        healy_stimuli({"a": item.numpy()}, [Masker("n", loop)], [snr], model, mask="binary")
    )
    assert [s.cell.condition for s in made] == ["quiet", "unprocessed", "algorithm", "ibm"]
    quiet, mixture, algorithm, ibm = (torch.from_numpy(s.audio) for s in made)
    assert torch.equal(quiet, torch.cat([torch.zeros(800), item, torch.zeros(1600)]))
    assert snr_db(item, mixture[800:-1600]) == pytest.approx(snr, abs=1e-3)
    looped = np.resize(np.roll(loop, -made[1].details["noise_start"]), len(quiet))
    assert np.corrcoef(looped, mixture - quiet)[0, 1] > 0.99999
    mask = earmask.ideal_binary_mask(quiet, mixture - quiet, lc_db)
    assert snr_db(earmask.resynthesise(mixture, mask), ibm) > 60
    assert snr_db(model.enhance(mixture, 16000, mask="binary"), algorithm) > 60


def test_stimuli_come_in_order_and_leave_the_callers_threads_alone(speech, noise):
    material = {f"item{n}": speech[8000:12000].numpy() for n in range(20)}
    made = healy_stimuli(material, [Masker("n", noise.numpy())], [0], {})
    torch.set_num_threads(2)
    try:
        seen = [(stimulus.item, torch.get_num_threads()) for stimulus in made]
    finally:
        torch.set_num_threads(1)
    assert seen == [(item, 2) for item in material for _ in range(3)]


def test_one_headroom_keeps_levels_equal_and_gains_as_prescribed(tmp_path):
    manifest = write_stimuli(tones(), tmp_path, {"A": SEVERE, "B": None})
    reference_db = level_db(tmp_path / "calibration.wav")
    assert reference_db < -40
    assert max(row["peak_dbfs"] for row in manifest) == -1
    for row in manifest:
        gain_db = nal_r(SEVERE)[2000] if row["file"].startswith("nal-r-A/") else 0
        assert level_db(tmp_path / row["file"]) - reference_db == pytest.approx(gain_db, abs=0.1)


def test_two_ears_share_a_stereo_file_and_an_untested_ear_hears_nothing(tmp_path):
    mild = dict.fromkeys(SEVERE, 30)
    write_stimuli(tones("a", "x"), tmp_path, {"A": Ears(mild, SEVERE), "B": Ears(right=mild)})
    reference_db = level_db(tmp_path / "calibration.wav")
    both, one = (soundfile.read(tmp_path / f"nal-r-{name}/x/a.wav")[0].T for name in "AB")
    gains_db = [20 * np.log10(rms(channel)) - reference_db for channel in both]
    assert gains_db == pytest.approx([nal_r(mild)[2000], nal_r(SEVERE)[2000]], abs=0.1)
    assert not one[0].any()
    assert np.array_equal(one[1], both[0])


def test_items_are_counterbalanced_without_a_remainder(tmp_path):
    write_stimuli(
        tones("abcdefgh"), tmp_path, dict.fromkeys("ABC"), each_once=True, practice_items=1
    )
    orders = [read_table(path).rows for path in tmp_path.glob("orders/*.csv")]
    assert [len({row["spoken"] for row in order}) for order in orders] == [7, 7, 7]
    pairs = Counter((row["spoken"], row["condition"]) for order in orders for row in order)
    assert list(pairs.values()) == [1] * 7 * 3


def test_long_noise_names_stay_apart(tmp_path):
    cells = [Cell("", f"{'n' * 90}{k}{'n' * 90}", -5, c) for k in "12" for c in "xy"]
    manifest = write_stimuli([Stimulus("a", c, TONE, {}) for c in cells], tmp_path, {"A": None})
    assert len(list(tmp_path.glob("unaided/*/a.wav"))) == len(manifest) == 4


def test_models_and_other_tools_share_mixtures_and_one_level(
    speech, snr_db, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    write_audio("speech/t/a.wav", speech[8000:16000].numpy(), 16000)
    Path("speech/t/a.txt").write_text("He was\nnot")
    command = ["study", "stimuli", "--speech", "speech", "--noise", "speech-shaped", "--snr", "0"]
    assert main([*command, "--save-mixtures", "mixtures"]) == 0
    (saved,) = Path("mixtures").iterdir()
    mixture = soundfile.read(saved, dtype="float32")[0]
    write_audio(f"tool/{saved.stem}.flac", 0.1 * mixture, 16000)
    assert main([*command, "--model", "live", "healy2014", "--enhanced", "tool"]) == 0

    rows = {row["condition"]: row for row in read_table("stimuli/manifest.csv")}
    assert list(rows) == ["quiet", "unprocessed", "live", "healy2014", "tool", "ibm"]
    assert {(row["rms_dbfs"], row["transcript"]) for row in rows.values()} == {
        ("-26.0", "He was not")
    }
    audio = {name: soundfile.read(f"stimuli/{row['file']}")[0] for name, row in rows.items()}
    assert snr_db(audio["unprocessed"], audio["tool"]) > 60
    soft = earmask.load("live", precision="float32").enhance(mixture, 16000)
    assert snr_db(soft / rms(soft), audio["live"] / rms(audio["live"])) > 60

    assert main([*command, "-5", "--enhanced", "tool", "-o", "more"]) == 1
    assert "tool: has no file for speech-shaped_-5dB__t__a" in capsys.readouterr().err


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
