"""The docstrings' examples may use torch and everything that earmask exports."""

import pytest
import torch

import earmask


@pytest.fixture(autouse=True)
def names_for_examples(doctest_namespace):
    doctest_namespace.update(earmask=earmask, torch=torch)
