"""The manual's bash and python blocks run, in order, in the folder that its examples assume."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from earmask.audio import write_audio

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("[en]*/README.md")),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("checkpoints/*.md")),
]


def blocks_of(page):
    return re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, corpus, speech, noise, monkeypatch):
    write_audio(corpus / "noisy.wav", (speech + 0.5 * noise).numpy(), 16_000)
    shutil.copytree(corpus / "pairs/noisy", corpus / "recordings")
    monkeypatch.chdir(corpus)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {}
    for language, code in blocks_of(page):
        if language == "python":
            exec(code, namespace)
        else:
            shell = subprocess.run(["bash", "-euo", "pipefail", "-c", code], capture_output=True)
            assert shell.returncode == 0, f"{code}\n{shell.stderr.decode()}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


def public_names():
    for kind, name in re.findall(r"auto(\w+):: ([\w.]+)", (ROOT / "docs/api.rst").read_text()):
        members = import_module(name).__all__ if kind == "module" else None
        yield from (f"{name}.{member}" for member in members) if members else [name]


@pytest.mark.parametrize("name", list(public_names()))
def test_the_reference_gives_each_argument_and_an_example(name):
    module, _, member = name.rpartition(".")
    public = getattr(import_module(module), member)
    if callable(public):
        assert ">>>" in public.__doc__
    if inspect.isfunction(public):
        described = re.findall(r"^ +(\w+): ", public.__doc__, re.MULTILINE)
        assert described == list(inspect.signature(public).parameters)
