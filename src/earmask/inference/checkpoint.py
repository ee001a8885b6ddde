"""The checkpoint format, which docs/checkpoints.md describes."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from earmask import __version__
from earmask.errors import EarmaskError
from earmask.files import atomic_path
from earmask.inference.estimator import Estimator
from earmask.resources import CHECKPOINT_DIR

FORMAT = 1
BEST, LAST = "best.ckpt", "last.ckpt"
_PREFIX = "estimator."  # where the training module keeps the estimator


def shipped_names() -> list[str]:
    return sorted(path.stem for path in CHECKPOINT_DIR.glob("*.ckpt"))


def locate(model: str | Path) -> Path:
    """The file that a shipped model's name, a checkpoint's path or a run folder stands for."""
    if model in shipped_names():
        return CHECKPOINT_DIR / f"{model}.ckpt"
    path = Path(model).expanduser()
    if path.is_dir():
        for name in (BEST, LAST):
            if (path / name).is_file():
                return path / name
        raise EarmaskError(f"{path}: this folder holds neither {BEST} nor {LAST}")
    if not path.is_file():
        names = ", ".join(shipped_names())
        raise EarmaskError(f"{path}: no such checkpoint, run folder or shipped model ({names})")
    return path


def header(estimator: Estimator, record: Mapping[str, Any]) -> dict[str, Any]:
    """What a checkpoint holds under "earmask". `record` says how the model was made."""
    return {"format": FORMAT, "version": __version__, "model": estimator.config, "record": record}


def save(
    path: str | Path, estimator: Estimator, record: Mapping[str, Any], *, compact: bool = False
) -> None:
    """Write a checkpoint for inference. `compact` stores the network's weights as float16."""
    weights = {
        _PREFIX + name: (value.half() if compact and name.startswith("network.") else value).cpu()
        for name, value in estimator.state_dict().items()
    }
    write(path, {"earmask": header(estimator, record), "state_dict": weights})


def write(path: str | Path, contents: dict[str, Any]) -> None:
    """Replace `path` whole, so that a job killed while it saves keeps its previous checkpoint."""
    # Given a path, torch would name the archive's entries after the temporary file.
    with atomic_path(path) as partial, partial.open("wb") as file:
        torch.save(contents, file)
        file.flush()
        os.fsync(file.fileno())


def read(path: Path) -> dict[str, Any]:
    """A checkpoint's contents, as tensors and plain containers only."""
    if path.suffix.lower() == ".onnx":
        raise EarmaskError(f"{path}: ONNX is for other runtimes; give the model it was made from")
    try:
        with zipfile.ZipFile(path) as archive:
            intact = archive.testzip() is None  # torch.load ignores the checksums
        contents = torch.load(path, map_location="cpu", weights_only=True) if intact else {}
        version = int(contents["earmask"]["format"])
    except PermissionError:
        raise
    except Exception as error:  # a damaged archive or pickle can raise nearly anything
        raise EarmaskError(f"{path}: damaged, or not an earmask checkpoint") from error
    if version > FORMAT:
        raise EarmaskError(f"{path}: checkpoint format {version} needs a newer earmask")
    return contents


def load_estimator(model: str | Path) -> tuple[Estimator, dict[str, Any]]:
    """Rebuild a model in float32 on the CPU, and return it with the record of its training."""
    path = locate(model)
    contents = read(path)
    try:
        weights = {
            name.removeprefix(_PREFIX): value
            for name, value in contents["state_dict"].items()
            if name.startswith(_PREFIX)
        }
        # Loading must not move the caller's random numbers on.
        with torch.random.fork_rng(devices=[]):
            estimator = Estimator(contents["earmask"]["model"])
        estimator.load_state_dict(weights)
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise EarmaskError(f"{path}: its weights do not fit the model that it describes") from error
    if not all(value.sum().isfinite() for value in estimator.state_dict().values()):
        raise EarmaskError(f"{path}: some weights are NaN or infinite")
    return estimator, contents["earmask"].get("record", {})
