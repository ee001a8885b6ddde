import numpy as np

from earmask.audio import find_audio, read_audio, read_mono
from earmask.resources import SAMPLE_DIR


def test_every_bundled_talker_is_credited_and_readable():
    credits = (SAMPLE_DIR / "CREDITS.md").read_text(encoding="utf-8")
    paths = find_audio(SAMPLE_DIR / "speech")
    talkers = {path.parent.name for path in paths}
    assert len(talkers) >= 5
    assert all(f"| `{talker}` |" in credits for talker in talkers)
    for path in paths:
        audio, rate = read_audio(path)
        assert (len(audio), rate) == (1, 16_000)
        assert 0.02 < audio.std() < 0.06


def test_demo_mixes_the_golden_speech_at_0_db(speech):
    np.testing.assert_array_equal(read_mono(SAMPLE_DIR / "demo/speech.flac"), speech)
    noise = read_mono(SAMPLE_DIR / "demo/noise.flac")
    np.testing.assert_allclose(np.linalg.norm(noise), speech.norm(), rtol=1e-3)


def test_the_rhyme_words_are_credited_and_equally_loud():
    assert "## `rhymes/`" in (SAMPLE_DIR / "CREDITS.md").read_text(encoding="utf-8")
    levels = [read_mono(path).std() for path in find_audio(SAMPLE_DIR / "rhymes")]
    np.testing.assert_allclose(levels, [10 ** (-26 / 20)] * 9, rtol=0.01)
