"""Every answer here is made up for the test."""

import math

import numpy as np
import pytest

from earmask import EarmaskError
from earmask.cli.main import main
from earmask.study import CONSONANTS, analyse_responses, read_features, read_responses
from earmask.tables import read_table, write_table

P, SH, B = (CONSONANTS.sounds.index(sound) for sound in ("p", "sh", "b"))


@pytest.fixture
def save(tmp_path):
    def write(text, name="answers.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def trials(tmp_path):
    """Two listeners who confuse p with b in so many of 100 trials."""
    errors = {
        "A": {"UNP": 40, "algorithm": 20, "Quiet": 0},
        "B": {"UNP": 20, "algorithm": 0, "Quiet": 0},
    }
    rows = [
        {"listener": listener, "condition": condition, "spoken": spoken, "heard": heard}
        | ({} if condition == "Quiet" else {"noise": "babble", "SNR": -5})
        | {"count": 100 - wrong if spoken == heard else wrong}
        for listener, conditions in errors.items()
        for condition, wrong in conditions.items()
        for spoken in "pb"
        for heard in "pb"
    ]
    write_table(tmp_path / "trials.csv", rows)
    return tmp_path / "trials.csv"


@pytest.mark.parametrize(
    "text",
    [
        "spoken,heard\np,p\np,p\np,b\nsh,sh\n",
        "Pilot\nStimulus;Response\napa;/p/\nP;p\np;B\nasha;ʃ\n",
        "spoken,heard,count\np,p,2\np,b,1\nsh,sh,1\n",
        "spoken,heard,n\np,p,2\np,b,1\nsh,sh,1\n",
        "spoken,p,sh,b\np,2,0,1\nsh,0,1,0\n",
        "p,sh,b,Spoken,Notes\n2.0,0,1,p,checked\n0,1,0,sh,\n",
        "Pilot,,,,\n,b,ʃ,p,Total\nʃ,,1,,1\np,1,,2,3\nTotal,1,1,2,4\n",
    ],
)
def test_trials_and_matrices_give_the_same_confusions(save, text):
    expected = np.zeros((16, 16))
    expected[P, P], expected[P, B], expected[SH, SH] = 2, 1, 1
    (counts,) = analyse_responses(read_responses([save(text)])).confusions.values()
    assert np.array_equal(counts, expected)


def test_benefit_is_a_mean_over_listeners_and_transfer_is_pooled(trials):
    unprocessed, algorithm, quiet = analyse_responses(read_responses([trials])).summary
    assert [row["percent_correct"] for row in (unprocessed, algorithm, quiet)] == [70, 90, 100]
    assert algorithm["proportion_benefit"] == pytest.approx((0.5 + 1) / 2)
    # 1 − H(0.1) and 1 − H(0.3)
    assert algorithm["voicing_transfer"] == pytest.approx(0.531004, abs=1e-6)
    assert algorithm["voicing_ratio"] == pytest.approx(0.531004 / 0.118709, rel=1e-5)
    assert math.isnan(algorithm["place_transfer"])


def test_matrices_take_their_conditions_from_their_names(save):
    texts = {"unprocessed": "p,6,4\nb,4,6", "ibm": "p,9,1\nb,1,9", "quiet": "p,10,0\nb,0,10"}
    paths = [save(f",p,b\n{text}", f"{name}.csv") for name, text in texts.items()]
    assert analyse_responses(read_responses(paths)).summary[1]["proportion_benefit"] == 0.75


def test_a_column_that_is_not_used_is_named(save, caplog):
    read_responses([save("trial,spoken,heard,Times,notes\n1,p,p,3,tired\n")])
    assert caplog.text.strip().endswith("answers.csv: these columns are not used: 'Times'")


def test_a_stray_full_stop_does_not_hide_the_unprocessed_condition(save):
    (cell,) = read_responses([save("condition,spoken,heard\nUnprocessed.,p,p\nunprocessed,b,b\n")])
    assert cell.condition == "unprocessed"


def test_a_file_named_twice_counts_once(trials):
    assert read_responses([trials, str(trials)]) == read_responses([trials])


def test_another_feature_table_may_tell_sounds_apart_by_case(save):
    features = read_features(save("vowel,Tense\ni,yes\nI,no\nu,YES\n", "features.csv"))
    responses = read_responses([save("spoken,heard\ni,u\nI,I\nu,i\nI,I\n")], features)
    (row,) = analyse_responses(responses, features).summary
    assert (row["percent_correct"], row["tense_transfer"]) == (50, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("spoken,heard\np,p\np,ch\n", "row 3, column 'heard': 'ch' is not in the feature table"),
        ("spoken,heard\np,p\nb,\n", "row 3, column 'heard': the cell is empty"),
        ("listener,spoken,heard\nA,p,p\n,b,b\n", "row 3, column 'listener'"),
        ("spoken,heard\ns,s\nS,S\n", "row 3, column 'spoken': S could be s or sh"),
        (",p,b\np,0.9,0.1\n", "row 2, column 'p': '0.9' is not a count"),
        (",p,b\np,1,2\nP,1,2\n", "row 3, column 1: 'P' has a row already"),
        ("Response \\ Stimulus,p,b\np,1,2\n", "transpose"),
        ("n,spoken,heard\n" + "".join(f"{n},p,p\n" for n in "12345"), "number or count trials"),
        ("said,typed\np,p\n", "needs the columns spoken and heard"),
    ],
)
def test_what_cannot_be_read_is_named(save, text, message):
    with pytest.raises(EarmaskError, match=message):
        read_responses([save(text)])


def test_the_command_writes_results_and_replaces_nothing_unasked(trials, tmp_path, capsys):
    command = ["study", "confusions", str(trials), "-o", str(tmp_path)]
    assert main(command) == 0
    assert "babble, -5 dB, algorithm" in capsys.readouterr().out
    assert [row["feature"] for row in read_table(tmp_path / "sinfa.csv")] == ["voicing"] * 3
    assert (tmp_path / "cues.png").read_bytes().startswith(b"\x89PNG")
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err

    before = trials.replace(tmp_path / "listeners.csv").read_bytes()
    command[2] = str(tmp_path / "listeners.csv")
    assert main([*command, "--overwrite"]) == 1
    assert (tmp_path / "listeners.csv").read_bytes() == before
