import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from earmask.audio.resampling import Resampler

RATES = [8_000, 11_025, 22_050, 44_100, 44_057, 48_000, 192_000]
PAIRS = [pair for rate in RATES for pair in ((rate, 16_000), (16_000, rate))]


def tone(hz, rate, samples):
    return torch.sin(2 * math.pi * hz / rate * torch.arange(samples, dtype=torch.float64))[
        None
    ].float()


@pytest.mark.parametrize(("from_rate", "to_rate"), PAIRS)
def test_a_tone_keeps_its_level_and_timing(snr_db, from_rate, to_rate):
    output = Resampler(from_rate, to_rate).push(tone(3000, from_rate, from_rate // 2))
    skip = to_rate // 100
    assert snr_db(tone(3000, to_rate, output.shape[1])[:, skip:], output[:, skip:]) > 55


@pytest.mark.parametrize("rate", [22_050, 44_100, 48_000])
def test_nothing_aliases(rate):
    assert Resampler(rate, 16_000).push(tone(9000, rate, rate // 2))[:, 100:].abs().max() < 2e-4


@given(pair=st.sampled_from(PAIRS), sizes=st.lists(st.integers(0, 3000), min_size=1, max_size=12))
def test_blocks_equal_the_whole_and_arrive_on_time(speech, pair, sizes):
    signal = speech[None, 5000:][:, : sum(sizes)]
    resampler, parts, received = Resampler(*pair), [], 0
    for block in signal.split(sizes, dim=1):
        parts.append(resampler.push(block))
        received += block.shape[1]
        sent = sum(part.shape[1] for part in parts)
        assert received / pair[0] - sent / pair[1] <= resampler.delay_s
    torch.testing.assert_close(
        torch.cat(parts, 1), Resampler(*pair).push(signal), atol=1e-6, rtol=0
    )
