from functools import reduce
from itertools import product
from math import log2

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from earmask import EarmaskError
from earmask.study import CONSONANTS, information_transfer, sinfa

FIRST, SECOND, THIRD = zip(*product([0, 1], repeat=3), strict=True)


def entropy(p):
    return -p * log2(p) - (1 - p) * log2(1 - p)


def channel(*flips):
    """Independent binary symmetric channels, each of which transmits 1 − H(flip) bits."""
    return reduce(np.kron, [np.array([[1 - p, p], [p, 1 - p]]) for p in flips])


@given(st.lists(st.floats(0.01, 0.99), min_size=3, max_size=3))
def test_each_feature_of_a_product_channel_transmits_its_own_capacity(flips):
    for classes, flip in zip((FIRST, SECOND, THIRD), flips, strict=True):
        relative = information_transfer(channel(*flips), classes)
        assert relative == pytest.approx(1 - entropy(flip), abs=1e-8)


def test_rows_are_spoken_and_entropy_is_that_of_the_stimuli():
    # A Z channel: a third of the stimuli are ones, and half of these are heard as zeros.
    expected = (entropy(1 / 6) - 1 / 3) / entropy(1 / 3)
    assert information_transfer([[40, 0], [10, 10]], "ab") == pytest.approx(expected)


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
def test_classes_may_be_any_sequence(kind):
    relative = information_transfer(channel(0.1, 0.2, 0.3), kind(SECOND))
    assert relative == pytest.approx(1 - entropy(0.2))


def test_perfect_and_guessing_listeners():
    for classes in CONSONANTS.features.values():
        assert information_transfer(np.eye(16), classes) == pytest.approx(1)
        assert information_transfer(np.ones((16, 16)), classes) == 0


def test_sinfa_orders_features_and_discounts_what_they_share():
    pair = list(zip(FIRST, THIRD, strict=True))
    features = {"first": FIRST, "second": SECOND, "copy": SECOND, "pair": pair}
    steps = sinfa(channel(0.1, 0.05, 0.3), features)
    assert [step.chosen for step in steps] == [["second", "copy"], ["first"], ["pair"]]
    assert [list(step.transfers) for step in steps[1:]] == [["first", "pair"], ["pair"]]
    # Only the trials in which the features held fixed were heard rightly count.
    first, last = steps[1].transfers["first"], steps[2].transfers["pair"]
    assert first.transmitted_bits == pytest.approx(0.95 * (1 - entropy(0.1)))
    assert last.transmitted_bits == pytest.approx(0.95 * 0.9 * (1 - entropy(0.3)))
    assert (steps[0].transfers["pair"].stimulus_bits, last.stimulus_bits) == pytest.approx((2, 1))


@pytest.mark.parametrize(
    "counts",
    [np.eye(3), [[0, 0], [0, 0]], [[1, -1], [0, 1]], [[1, np.nan], [0, 1]], [[1, 1], [0, 0]]],
)
def test_counts_without_an_answer_are_refused(counts):
    with pytest.raises(EarmaskError):
        information_transfer(counts, "ab")
