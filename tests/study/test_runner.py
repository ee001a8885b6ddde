"""The listening test without a browser. Every listener here is simulated."""

import math
from itertools import groupby

import numpy as np
import openpyxl
import pytest

from earmask import EarmaskError
from earmask.cli.main import main
from earmask.study import score_answers
from earmask.study.adaptive import Track, reception_threshold_db
from earmask.study.presentation import Stimulus, write_stimuli
from earmask.study.responses import Cell
from earmask.study.runner import ListeningTest
from earmask.study.server import make_app, open_server
from earmask.tables import read_table

SYLLABLES = ["aba", "apa", "asha"]
LADDER_DB = range(-18, 1, 2)


def take(test, listener=lambda trial: trial.spoken, trials=math.inf):
    heard = []
    while test.trial and len(heard) < trials:
        heard.append(test.trial)
        test.answer(listener(test.trial), 0.5)
    return heard


@pytest.mark.parametrize("threshold_db", [-13, -9.5, -6])
@pytest.mark.parametrize("guess_rate", [0, 1 / 9])
def test_the_track_finds_a_known_threshold(threshold_db, guess_rate):
    rng, estimates_db = np.random.default_rng(0), []
    # A logistic listener, who lapses on 1 % of trials and scores 50 % at the threshold.
    shift = math.log((0.5 - guess_rate) / 0.49)
    for _ in range(200):
        track, snrs_db = Track(LADDER_DB), []
        for _ in range(30):
            snrs_db.append(track.snr_db)
            heard = 1 / (1 + math.exp(-0.5 * (track.snr_db - threshold_db) - shift))
            track.step(rng.random() < guess_rate + (0.99 - guess_rate) * heard)
        estimates_db.append(reception_threshold_db(snrs_db))
    assert np.mean(np.abs(np.subtract(estimates_db, threshold_db))) < 1


def test_a_track_that_never_turns_has_no_threshold():
    assert math.isnan(reception_threshold_db([0, -4, -8, -8, -8, -8]))


def test_sentences_are_tracked_without_repeats_across_a_restart(make_stimuli):
    texts = {f"s{n}": f"sentence number {n}" for n in range(12)}
    folder = make_stimuli(texts, range(-8, 1, 2), transcripts=texts)

    def listener(trial):
        return trial.spoken if trial.cell.snr_db > -5 else "sentence"

    trials = take(ListeningTest(folder, adaptive=True), listener, 5)
    trials += take(ListeningTest(folder), listener)
    assert sorted(trial.item for trial in trials) == sorted(texts)
    (row,) = score_answers([folder / "answers/simulated.csv"]).thresholds
    assert row["srt_db"] == pytest.approx(-5, abs=0.2)


def test_healys_order_keeps_conditions_together_and_quiet_last(make_stimuli):
    folder = make_stimuli(["a"], (-5, -8), "xyz", ("babble", "fan"))
    *noisy, last = take(ListeningTest(folder, order="healy", practice_trials=0))
    assert last.cell.condition == "quiet"
    assert [len(list(run)) for _, run in groupby(t.cell[:3] for t in noisy)] == [3] * 4
    assert len(list(groupby(trial.cell.noise for trial in noisy))) == 2


def test_practice_never_gives_a_test_sentence_away(make_stimuli):
    assert not ListeningTest(make_stimuli("abcd", each_once=True)).plan.practice
    test = ListeningTest(make_stimuli("abcd", each_once=True, practice_items=1))
    practice, *trials = take(test)
    assert practice.cell.condition == "quiet"
    assert sorted(trial.item for trial in [practice, *trials]) == list("abcd")
    assert len(read_table(test.answers_path)) == 3


def test_a_test_that_has_begun_is_protected(make_stimuli):
    folder = make_stimuli(SYLLABLES)
    first = ListeningTest(folder, "Zoë", practice_trials=0)
    second = ListeningTest(folder, "Zoë")
    take(first, trials=2)
    before = first.answers_path.read_bytes()
    for attempt, message in [
        (lambda: take(second), "another program"),
        (lambda: ListeningTest(folder, "Zoë", task="typed"), "began with another --task"),
        (lambda: ListeningTest(folder, "Ann"), "no unaided order is free"),
        (lambda: make_stimuli(SYLLABLES), "holds a listener's answers"),
    ]:
        with pytest.raises(EarmaskError, match=message):
            attempt()
    assert first.answers_path.read_bytes() == before
    first.answers_path.write_bytes(before[:-20])
    with pytest.raises(EarmaskError, match="cut short"):
        ListeningTest(folder, "Zoë")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adaptive": True}, "5 or more SNRs"),
        ({"choices": ["p", "b"]}, "lacks sh"),
        ({"conditions": ["ibm"]}, "ibm is not one of"),
    ],
)
def test_an_impossible_protocol_is_named(make_stimuli, options, message):
    folder = make_stimuli(SYLLABLES)
    with pytest.raises(EarmaskError, match=message):
        ListeningTest(folder, **options)
    assert not (folder / "answers").exists()


def test_the_server_is_blind_and_takes_each_answer_once_from_its_own_page(make_stimuli):
    texts = {"item1": "secret words"}
    test = ListeningTest(make_stimuli(texts, transcripts=texts), practice_trials=0)
    client = make_app(test).test_client()
    state = client.get("/state")
    audio = client.get(f"/audio/{state.json['token']}")
    assert audio.data == (test.folder / test.trial.file).read_bytes()
    for path in "/manifest.csv", f"/{test.trial.file}", f"/audio/{test.trial.file}", "/audio/0":
        assert client.get(path).status_code == 404

    body = {"token": state.json["token"], "heard": '=1+1,\n"x";', "response_time_s": 1.25}
    refusals = [
        client.post("/answer", json=body, headers={"Origin": "http://other.invalid"}),
        client.post("/answer", json=body, headers={"Host": "other.invalid"}),
        client.post("/answer", data=body),
        client.post("/answer", json=body | {"response_time_s": -1}),
        client.post("/answer", json=[]),
    ]
    assert [reply.status_code for reply in refusals] == [403, 400, 415, 400, 400]
    assert not test.answers_path.exists()

    saved, again = (client.post("/answer", json=body) for _ in range(2))
    assert (saved.status_code, again.status_code) == (200, 409)
    (row,) = read_table(test.answers_path)
    assert (row["heard"], row["response_time_s"]) == ('=1+1, "x";', "1.25")
    assert "'=1+1" in test.answers_path.read_text()
    shown = b"".join(r.data + str(r.headers).encode() for r in (state, audio, saved))
    assert not any(word in shown for word in (b"secret", b"item1", b"unprocessed", b"quiet"))


def test_a_port_in_use_is_named(make_stimuli):
    test = ListeningTest(make_stimuli(SYLLABLES))
    with open_server(test, 0) as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"
        with pytest.raises(EarmaskError, match="another --port"):
            open_server(test, server.port)


@pytest.mark.parametrize("typed", ["HI02", "hi-2", "H I 002"])
def test_a_slip_in_a_name_does_not_take_away_the_amplification(tmp_path, typed):
    stimuli = [Stimulus("aba", Cell(condition="quiet"), np.ones(800), {})]
    write_stimuli(stimuli, tmp_path, {"HI 02": {250: 60, 8000: 60}, "unaided-01": None})
    with pytest.raises(EarmaskError, match="did you mean HI_02"):
        ListeningTest(tmp_path, typed)
    assert ListeningTest(tmp_path, "HI 20").plan.group == "unaided"


def test_an_order_filled_in_with_excel_is_scored_and_never_orphaned(make_stimuli, tmp_path, capsys):
    folder = make_stimuli(SYLLABLES)
    order, book = read_table(folder / "orders/simulated.csv"), openpyxl.Workbook()
    book.active.append(order.headings)
    for row in order:
        book.active.append([*row.cells, "aba"])
    book.save(folder / "orders/simulated.xlsx")

    command = ["study", "results", str(folder), "-o", str(tmp_path / "results"), "--overwrite"]
    assert main(command) == 0
    assert [row["correct"] for row in read_table(tmp_path / "results/scores.csv")] == ["1", "1"]
    with pytest.raises(EarmaskError, match="holds a listener's answers"):
        make_stimuli(SYLLABLES)
    take(ListeningTest(folder))
    assert main(command) == 1
    assert "both hold answers" in capsys.readouterr().err
