import librosa
import numpy as np
import pytest
import torch

from earmask.data.mixing import draw_batch, mix
from earmask.data.voices import STYLES, revoiced

BOTH = ["mixing.clean_share=0", "mixing.noise_only_share=0", "data.clip_s=3"]


def levels_db(signals):
    """Of each 200 ms."""
    return 10 * (signals.unflatten(1, (-1, 3200)).square().mean(2) + 1e-30).log10()


def scenes(material, kind):
    return mix(draw_batch(material(*BOTH, f"mixing.{kind}_share=1").train, 0, 0, range(24)))


def periodicity(signal):
    """The highest autocorrelation at a voice's lags, in the loudest frames."""
    frames = librosa.util.frame(signal, frame_length=640, hop_length=320, axis=0)
    lags = librosa.autocorrelate(frames[np.argsort(frames.var(1))[-30:]], max_size=260)
    return np.median((lags[:, 24:] / lags[:, :1]).max(1))


@pytest.mark.parametrize("style", STYLES)
def test_only_whispers_and_sighs_have_no_clear_pitch(speech, style):
    voices = [revoiced(speech.numpy(), style, np.random.default_rng(seed)) for seed in range(8)]
    assert all(voice.shape == speech.shape and voice.dtype == np.float32 for voice in voices)
    assert [voice.std() for voice in voices] == pytest.approx([1] * 8, abs=0.01)
    assert (np.median(list(map(periodicity, voices))) < 0.5) == (style in ("whisper", "sigh"))


def test_a_choir_has_no_single_pitch(speech):
    alone, together = (
        [
            periodicity(revoiced(speech.numpy(), "singing", np.random.default_rng(s), n))
            for s in range(4)
        ]
        for n in (1, 6)
    )
    assert np.mean(together) < np.mean(alone) - 0.2


def test_some_vowels_are_held_for_seconds(speech):
    sung = [revoiced(speech.numpy(), "singing", np.random.default_rng(seed)) for seed in range(12)]
    assert min(np.ptp(levels_db(torch.from_numpy(x[None, :44_800])).numpy()) for x in sung) < 6


@pytest.mark.parametrize(("kind", "least_db"), [("turn", 28), ("bang", 35)])
def test_the_emphasis_undoes_large_changes_of_level(material, kind, least_db):
    speech, noise, emphasis = scenes(material, kind)
    assert (emphasis.amax(1) / emphasis.amin(1)).max() > 10 ** (least_db / 20)
    plain, levelled = (levels_db(x * (speech + noise)) for x in (1, emphasis))
    jumps = [(x.amax(1) - x.quantile(0.3, dim=1)).mean() for x in (plain, levelled)]
    assert jumps[1] < jumps[0] - 8


def test_pauses_are_long_and_keep_their_noise(material):
    speech, noise, _ = scenes(material, "pause")
    assert ((levels_db(speech) < -150).sum(1) >= 2).all()
    assert (levels_db(noise).median(1).values > -80).all()


def test_rumble_lies_below_the_voice_and_leaves_the_snr_above_it_alone(material):
    steady = ["mixing.noise_kinds.recorded=0", "mixing.noise_kinds.babble=0", "mixing.snr_db=10"]

    def snrs_db(share):
        """Of the speech to the noise below 100 Hz, and to the noise above it."""
        sampler = material(*BOTH, *steady, f"mixing.rumble_share={share}").train
        speech, noise, _ = mix(draw_batch(sampler, 0, 0, range(24)))
        level, parts = (
            torch.fft.rfft(speech).norm(dim=1),
            torch.fft.rfft(noise).tensor_split([300], 1),
        )
        return [20 * (level / part.norm(dim=1)).log10() for part in parts]

    (below, above), (plain_below, plain_above) = snrs_db(1), snrs_db(0)
    assert (above - plain_above).abs().max() < 0.5
    assert -5.5 < below.min() < 0 < 15 < plain_below.min()


def test_recorded_voices_are_speech_not_noise(material, corpus):
    settings = [*BOTH, f"data.voices={corpus}/noise/engine", "mixing.voice_share=1"]
    with_voices, without = (
        mix(draw_batch(material(*chosen).train, 0, 0, range(12)))
        for chosen in (settings, [*BOTH, settings[-1]])
    )
    assert not torch.allclose(with_voices.speech, without.speech)
    similarity = torch.cosine_similarity(with_voices.noise, without.noise)
    assert similarity.min() > 0.999
