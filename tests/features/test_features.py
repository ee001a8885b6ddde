import librosa
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from earmask import features
from earmask.state import State

STATICS = {"ams20": features.ams, "rastaplp": features.rasta_plp, "mfcc8k": features.mfcc}
FRONT_ENDS = {
    "paper": features.PaperFeatures("training", 100),
    "paper, recent": features.PaperFeatures("recent", 100),
    "spectral": features.SpectralFeatures(100),
}


def assert_close(actual, expected, tolerance=2e-6):
    assert actual.shape == expected.shape
    assert (actual - expected).abs().max() < tolerance * expected.abs().max()


@pytest.mark.parametrize("name", STATICS)
def test_statics_match_the_reference_past_its_zero_row(golden, speech, noise, name):
    reference = golden["features"]
    values = STATICS[name]((speech + noise) * float(reference["gain"]))
    assert_close(values[1:], reference[name][1:])
    assert (values[0] - values[1]).abs().max() < 0.15 * values.abs().max()


def test_rasta_plp_has_the_reference_floor(golden, speech, noise):
    quiet = features.rasta_plp((speech + noise) / 1000)
    assert_close(quiet[1:], golden["features"]["rastaplp_quiet"][1:])


def test_context_matches_the_reference(golden):
    reference = {name: array.float() for name, array in golden["features"].items()}
    statics = torch.cat([reference[name] for name in STATICS], dim=1)
    delta = features.deltas(statics)
    delta2 = features.deltas(delta)
    smooth = features.arma(
        (torch.cat([statics, delta, delta2], 1) - reference["mean"]) / reference["std"]
    )
    assert_close(delta, reference["delta"])
    assert_close(delta2, reference["delta2"])
    assert_close(smooth, reference["arma"])
    assert_close(features.splice(smooth)[[0, 1, 2, -3, -2, -1]], reference["spliced_ends"])


def test_the_model_sees_the_same_features(speech, noise):
    """Compared on what no level changes: MFCC 1 to 30, away from the ends."""
    front_end, mixture = FRONT_ENDS["paper"], (speech + noise)[:47_680]
    seen = front_end(mixture[None], State())[0, front_end.delay_frames :]
    cepstra = features.mfcc(mixture)[:, 1:]
    delta = features.deltas(cepstra)
    expected = features.splice(
        features.arma(torch.cat([cepstra, delta, features.deltas(delta)], 1))
    )
    columns = seen.unflatten(1, (15, 59))[..., 29:].flatten(1)
    assert_close(columns[40:], expected[40 : len(seen)], tolerance=5e-3)


@pytest.mark.parametrize("feature", STATICS.values())
@given(samples=st.integers(0, 900))
def test_silence_and_short_clips_are_finite(feature, samples):
    values = feature(torch.zeros(2, 1, samples))
    assert values.shape[:-1] == (2, 1, samples // 160)
    assert values.isfinite().all()


@pytest.mark.parametrize("name", FRONT_ENDS)
class TestFrontEnds:
    @pytest.fixture
    def clip(self, speech, noise):
        return (speech + 0.1 * noise)[None, :32_000]

    @pytest.mark.parametrize("gain", [1e-5, 3e4])
    def test_level_does_not_matter(self, name, clip, gain):
        front_end = FRONT_ENDS[name]
        assert_close(front_end(gain * clip, State()), front_end(clip, State()), 1e-3)

    def test_a_loud_passage_is_forgotten(self, name, clip):
        def last_rows(gain):
            return FRONT_ENDS[name](torch.cat([gain * clip, *[clip] * 4], 1), State())[:, -100:]

        assert_close(last_rows(1e4), last_rows(1), 1e-4)

    def test_leading_silence_changes_nothing(self, name, clip):
        late = FRONT_ENDS[name](torch.cat([torch.zeros(1, 8000), clip], 1), State())
        assert_close(late[:, 50:], FRONT_ENDS[name](clip, State()), 1e-4)

    def test_a_pure_tone_is_finite(self, name):
        tone = torch.sin(torch.arange(16_000) * torch.pi / 8)[None]
        assert FRONT_ENDS[name](tone, State()).isfinite().all()


def test_mfcc_agrees_with_librosa(speech):
    emphasised = librosa.effects.preemphasis(32768 * speech.double().numpy(), zi=0)
    mel = librosa.feature.melspectrogram(
        y=emphasised,
        sr=16_000,
        n_fft=512,
        win_length=320,
        hop_length=160,
        n_mels=64,
        window=np.hanning(322)[1:-1],
    )
    cepstra = librosa.feature.mfcc(S=np.log(mel), n_mfcc=31).T * np.maximum(np.arange(31), 1) ** 0.6
    assert_close(features.mfcc(speech), torch.from_numpy(cepstra[:298]), tolerance=1e-5)
