"""Where the files that ship with earmask are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds conf/ and checkpoints/ inside the package; a checkout, at its top.
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1]

CONF_DIR = _ROOT / "conf"
CHECKPOINT_DIR = _ROOT / "checkpoints"
SAMPLE_DIR = _PACKAGE / "samples"
