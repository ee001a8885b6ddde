"""Sphinx's settings for `make docs`. The source folder is the top of the repository."""

from earmask import __version__

project, release = "earmask", __version__
root_doc = "docs/index"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "docs/**",
    "checkpoints/*.md",
    "notebooks/README.md",
    "examples/README.md",
    "src/earmask/samples/CREDITS.md",
]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"  # the docstrings give shapes and units, which say more
autodoc_preserve_defaults = True
napoleon_use_ivar = True
