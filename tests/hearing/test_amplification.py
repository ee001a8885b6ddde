import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.signal import freqz

from earmask import EarmaskError
from earmask.hearing import Ears, read_listeners
from earmask.study import nal_r, nal_r_filter, read_audiograms

SLOPING = {250: 20, 500: 30, 1000: 40, 2000: 50, 4000: 60, 6000: 72.5}


def test_nal_r_is_healys_equation():
    expected = [-4.8, -4.8, 7.3, 19.4, 20.5, 22.6, 26.475, 26.475]
    assert nal_r(SLOPING) == pytest.approx(dict(zip([125, *SLOPING, 8000], expected, strict=True)))


def test_severe_loss_adds_no_term():
    assert nal_r(dict.fromkeys(SLOPING, 90))[1000] == pytest.approx(0.05 * 270 + 0.31 * 90 + 1)


def test_an_untested_frequency_is_interpolated_in_octaves():
    assert nal_r({250: 20, 1000: 40, 2000: 50, 4000: 60, 8000: 70}) == pytest.approx(
        nal_r({**SLOPING, 6000: 60 + 10 * np.log2(1.5)})
    )


@pytest.mark.parametrize("audiogram", [{}, {250: 0, 4000: 0}, {**SLOPING, 500: np.nan}])
def test_an_unusable_audiogram_is_refused(audiogram):
    with pytest.raises(EarmaskError):
        nal_r(audiogram)


@given(st.lists(st.floats(-10, 120), min_size=6, max_size=6))
@example([0, 10, 70, 110, 120, 120])
def test_the_filter_is_within_1_db_of_the_prescription(thresholds):
    audiogram = dict(zip(SLOPING, thresholds, strict=True))
    gains, taps, hz = nal_r(audiogram), nal_r_filter(audiogram), np.geomspace(250, 6000, 200)
    wanted = np.interp(np.log(hz), np.log(list(gains)), list(gains.values()))
    assert 20 * np.log10(abs(freqz(taps, worN=hz, fs=16000)[1])) == pytest.approx(wanted, abs=1)
    assert len(taps) == 501
    assert np.array_equal(taps, taps[::-1])


@pytest.mark.parametrize(
    "text",
    [
        "listener,age,250,500,1000,2000,4000,6000,8000\nA,70,20,30,40,50,60,72.5,\n",
        "Clinic\n\nID;250 Hz;0,5 kHz;1k;2K;4000Hz;6 kHz\nA;20 dB HL;30 dB;40;50;60;72,5\n",
        'listener,250,500,"1,000","2,000","4,000","6,000"\nA,20,30,40,50,60,72.5\n',
        "Subject,Frequency (Hz),dB HL\n" + "".join(f"A,{f},{h}\n" for f, h in SLOPING.items()),
        "Hz\tA\n" + "".join(f"{f}\t{h}\n" for f, h in SLOPING.items()),
        "frequency,threshold\n" + "".join(f"{f / 1000},{h}\n" for f, h in SLOPING.items()),
        "id,250,500,1k,2k,4k,6k\nA,20,30,40,50,60,72.5\nMean,20,30,40,50,60,72.5\nSD,0,0,0,0,0,0\n",
        "250,500,1000,2000,4000,6000\n20,30,40,50,60,72.5\n",
    ],
)
def test_every_layout_gives_the_same_audiogram(tmp_path, text):
    (tmp_path / "A.csv").write_text(text)
    assert read_audiograms(tmp_path / "A.csv") == {"A": SLOPING}


def test_a_misspelt_frequency_is_not_interpolated(tmp_path):
    (tmp_path / "a.csv").write_text("listener,250,1OOO,8000\nA,10,50,20\n")
    with pytest.raises(EarmaskError, match="column 3: '1OOO' is not a frequency"):
        read_audiograms(tmp_path / "a.csv")


def test_no_response_and_an_unused_column_are_named(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("listener,age,250,8000\nA,70,10,NR\n")
    assert read_audiograms(tmp_path / "a.csv") == {"A": {250: 10, 8000: 120}}
    assert "120 dB HL for A at 8000 Hz" in caplog.text
    assert "not used: 'age'" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "listener,ear,250,8000\nA,R,30,40\nA,Left,10,20\n",
        "listener,R 250,R8k,250 L,8000 Hz L\nA,30,40,10,20\n",
        "frequency,right,left\n250,30,10\n8000,40,20\n",
    ],
)
def test_two_ears_are_one_listener(tmp_path, text):
    (tmp_path / "A.csv").write_text(text)
    ears = Ears(left={250: 10, 8000: 20}, right={250: 30, 8000: 40})
    assert read_listeners(tmp_path / "A.csv") == {"A": ears}


@pytest.mark.parametrize(("ear", "message"), [("better", "not left, right"), ("L", "two audio")])
def test_an_unclear_ear_is_refused(tmp_path, ear, message):
    (tmp_path / "a.csv").write_text(f"listener,ear,250,8000\nA,left,10,20\nA,{ear},30,40\n")
    with pytest.raises(EarmaskError, match=message):
        read_listeners(tmp_path / "a.csv")


def test_each_ear_is_its_own_audiogram(tmp_path):
    (tmp_path / "a.csv").write_text("listener,ear,250,8000\nA,left,10,20\nA,right,30,40\n")
    assert read_audiograms(tmp_path / "a.csv") == {
        "A-left": {250: 10, 8000: 20},
        "A-right": {250: 30, 8000: 40},
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,10,DNT", "row 2, column '8000': 'DNT' is not a number"),
        ("A,10,999", "row 2, column '8000': 999 is outside"),
        ("A,10,20\nA,10,20", "row 3, column '250': A already has"),
        ("A,10,", "listener A: NAL-R needs"),
    ],
)
def test_a_bad_threshold_is_named(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(f"listener,250,8000\n{rows}\n")
    with pytest.raises(EarmaskError, match=message):
        read_audiograms(tmp_path / "a.csv")
