import librosa
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from earmask import features
from earmask._core.state import State
from earmask.models.block import Block
from earmask.models.features import PaperFeatures, SpectralFeatures

STATICS = {"ams20": features.ams, "rastaplp": features.rasta_plp, "mfcc8k": features.mfcc}
PARTS = {
    "paper": PaperFeatures(window_frames=100),
    "paper, recent": PaperFeatures(normalisation="recent", window_frames=100),
    "paper, bare": PaperFeatures(["mfcc", "ams"], 0, 0, 1, window_frames=100),
    "spectral": SpectralFeatures(window_frames=100),
    "spectral, mean level": SpectralFeatures(window_frames=100, level="mean"),
    "spectral, forecast": SpectralFeatures(window_frames=100, forecast_samples=80),
}
FRONT_ENDS = {
    name: lambda samples, state, part=part: part(Block(samples, state))
    for name, part in PARTS.items()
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


@pytest.mark.parametrize("name", STATICS)
def test_a_long_clip_has_no_seams_wherever_its_blocks_end(noisy, name):
    clip = torch.as_tensor(noisy).tile(4)[:140_003]  # one block alone, and several in a batch
    assert_close(STATICS[name](clip.expand(8, -1))[3], STATICS[name](clip), 1e-5)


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


@pytest.mark.parametrize(("deltas", "order", "width"), [(2, 2, 5), (0, 0, 1), (1, 3, 3)])
def test_the_model_sees_the_same_features(speech, noise, deltas, order, width):
    """Compared on what no level changes: MFCC 1 to 30, away from the ends."""
    part = PaperFeatures(deltas=deltas, arma_order=order, splice_frames=width)
    mixture = (speech + noise)[:47_680]
    seen = part(Block(mixture[None], State()))[0, part.delay_frames :]
    columns = [features.mfcc(mixture)[:, 1:]]
    for _ in range(deltas):
        columns.append(features.deltas(columns[-1]))
    expected = features.splice(features.arma(torch.cat(columns, 1), order), width)
    seen = seen.unflatten(1, (-1, 59))[..., 29:].flatten(1)
    assert_close(seen[50:], expected[50 : len(seen)], tolerance=5e-3)


@pytest.mark.parametrize("order", range(5))
def test_arma_follows_its_recursion(speech, order):
    values = features.mfcc(speech)[100:160].double()
    padded = [values[0]] * order + list(values) + [values[-1]] * order
    for t in range(order, order + len(values)):
        padded[t] = sum(padded[t - order : t + order + 1]) / (2 * order + 1)
    assert_close(features.arma(values, order), torch.stack(padded[order:][: len(values)]))


def test_a_loud_moment_does_not_hijack_the_level(speech, noise):
    quiet = (speech + 0.1 * noise)[None, :47_680]

    def shift_after_a_bang(level):
        part = SpectralFeatures(level=level)
        calm, loud = (torch.cat([quiet, gain * noise[None, :3200], quiet], 1) for gain in (1, 300))
        shifts = part(Block(loud, State())) - part(Block(calm, State()))
        return float(shifts[0, 350:550, 64:128].mean().abs()) / 0.2 * 4.343  # in dB

    assert shift_after_a_bang("robust") < 8 < 30 < shift_after_a_bang("mean")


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
