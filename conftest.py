"""The docstrings' examples may use `earmask`, `torch` and `Path`, and may write files."""

from pathlib import Path

import pytest
import torch

import earmask
from earmask.metrics.table import MEASURES


@pytest.fixture(autouse=True)
def setting_for_examples(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(earmask=earmask, torch=torch, Path=Path)
        monkeypatch = request.getfixturevalue("monkeypatch")
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
        # An example's measure must not turn up in other tests' evaluations.
        monkeypatch.setattr(MEASURES, "_entries", dict(MEASURES))
