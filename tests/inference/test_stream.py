import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from earmask import EarmaskError

rates = st.sampled_from([16_000, 16_000, 8_000, 22_050, 44_100, 48_000])
sizes = st.lists(st.sampled_from([0, 1, 160, 320]) | st.integers(0, 9000), min_size=1, max_size=10)


@pytest.mark.parametrize(("precision", "agreement_db"), [("float32", 80), ("auto", 40)])
@settings(max_examples=8)
@given(rate=rates, sizes=sizes)
def test_any_split_equals_the_whole(
    load, name, noisy, snr_db, precision, agreement_db, rate, sizes
):
    model = load(name, precision)
    stream = model.stream(rate)
    parts = [*map(stream.push, np.split(noisy, np.cumsum(sizes))), stream.flush()]
    assert snr_db(model.enhance(noisy, rate), np.concatenate(parts)) > agreement_db


def test_a_long_clip_has_no_seams(load, name, noisy, snr_db):
    model, long = load(name, "float32"), np.tile(noisy, 5)
    stream = model.stream(16_000)
    parts = [*map(stream.push, np.array_split(long, 7)), stream.flush()]
    assert snr_db(model.enhance(long, 16_000), np.concatenate(parts)) > 80


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_latency_is_the_longest_wait(load, name, noisy, rate):
    stream, block = load(name).stream(rate), rate // 2000
    first = round(stream.latency_ms / 1000 * rate)
    held, waits_ms = first - len(stream.push(noisy[:first])), []
    for start in range(first, first + rate // 10, block):
        held += block - len(stream.push(noisy[start : start + block]))
        waits_ms.append(1000 * held / rate)
    assert stream.latency_ms - 1 < max(waits_ms) <= stream.latency_ms


def test_stated_latencies(load):
    assert load("live").stream(16_000).latency_ms == 10
    assert load("live").stream(48_000).latency_ms < 14
    assert load("healy2014").stream(16_000).latency_ms == 150


@settings(max_examples=5)
@given(rate=rates, change=st.integers(25_000, 45_000))
def test_later_input_never_changes_older_output(load, name, noisy, rate, change):
    model = load(name, "float32")
    altered = np.concatenate([noisy[:change], 30 * noisy[change:][::-1]])
    settled = change - math.ceil(model.stream(rate).latency_ms / 1000 * rate)
    before, after = model.enhance(noisy, rate), model.enhance(altered, rate)
    np.testing.assert_allclose(after[:settled], before[:settled], atol=1e-6)
    assert np.abs(after - before)[settled:].max() > 1e-3


def test_streams_are_independent(load, name, noisy, speech, snr_db):
    model, signals = load(name, "float32"), [noisy, speech.numpy()]
    streams, outputs = [model.stream(16_000) for _ in signals], [[], []]
    for start in range(0, len(noisy), 8000):
        for stream, signal, output in zip(streams, signals, outputs, strict=True):
            output.append(stream.push(signal[start : start + 8000]))
    for stream, signal, output in zip(streams, signals, outputs, strict=True):
        assert snr_db(model.enhance(signal, 16_000), np.concatenate([*output, stream.flush()])) > 80


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_the_caller_may_reuse_its_buffer(load, noisy, snr_db, rate):
    stream, buffer, parts = load("live", "float32").stream(rate), torch.empty(100), []
    for block in torch.from_numpy(noisy[:5000]).split(100):
        parts.append(stream.push(buffer.copy_(block)))
    expected = load("live", "float32").enhance(noisy[:5000], rate)
    assert snr_db(expected, torch.cat([*parts, stream.flush()])) > 80


def test_a_refused_block_leaves_the_stream_usable(load, noisy, snr_db):
    model = load("live", "float32")
    stream = model.stream(16_000)
    first = stream.push(noisy[:1000])
    with pytest.raises(EarmaskError, match="NaN"):
        stream.push(np.full(10, np.nan))
    with pytest.raises(EarmaskError, match="channels of those before"):
        stream.push(np.zeros((2, 100)))
    output = np.concatenate([first, stream.flush(noisy[1000:])])
    assert snr_db(model.enhance(noisy, 16_000), output) > 80
    with pytest.raises(EarmaskError, match="flushed"):
        stream.push(noisy)


def test_many_channels_may_end_on_a_short_block(load):
    stream = load("live").stream(16_000)
    parts = stream.push(np.zeros((16, 400))), stream.push(np.zeros((16, 3))), stream.flush()
    assert np.concatenate(parts, axis=1).shape == (16, 403)


def test_an_unused_stream_flushes_to_nothing(load):
    assert load("live").stream(44_100).flush().shape == (0,)
