"""The checkpoint format, which docs/checkpoints.md describes."""

import os
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from earmask import __version__
from earmask._core.atomic import atomic_path
from earmask._core.errors import EarmaskError
from earmask._core.registry import MissingPluginError
from earmask._core.schema import from_plain
from earmask.models.config import ModelConfig
from earmask.models.model import MaskModel
from earmask.resources import CHECKPOINT_DIR

FORMAT = 2
BEST, LAST = "best.ckpt", "last.ckpt"
_PREFIX = "model."  # where the training module keeps the model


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


def header(model: MaskModel, record: Mapping[str, Any]) -> dict[str, Any]:
    """What a checkpoint holds under "earmask". `record` says how the model was made."""
    config = asdict(model.config)
    return {"format": FORMAT, "version": __version__, "model": config, "record": record}


def save(
    path: str | Path, model: MaskModel, record: Mapping[str, Any], *, compact: bool = False
) -> None:
    """Write a checkpoint for inference. `compact` stores the learned weights as float16."""
    halved = {name for name, _ in model.named_parameters()} if compact else set()
    weights = {
        _PREFIX + name: (value.half() if name in halved else value).cpu()
        for name, value in model.state_dict().items()
    }
    write(path, {"earmask": header(model, record), "state_dict": weights})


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
    try:
        upgrade(contents)
    except (AttributeError, KeyError, TypeError) as error:
        raise EarmaskError(f"{path}: damaged, or not an earmask checkpoint") from error
    return contents


def upgrade(contents: dict[str, Any]) -> None:
    """Bring a checkpoint's contents to the present format, in place."""
    about = contents["earmask"]
    if about["format"] == 1:
        about |= {"format": 2, "model": upgrade_settings(about["model"])}
        contents["state_dict"] = {
            _PREFIX + name.removeprefix("estimator."): value
            for name, value in contents["state_dict"].items()
        }


def upgrade_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out what format 1 took for granted, in a model's or a run folder's settings."""
    return {
        **settings,
        "features": {**settings["features"], "level": "mean"},
        "resynthesis": {"name": "gains", **settings["resynthesis"]},
        "target": {**settings["target"], "limit": "floor"},
        "remove_dc": False,
    }


def load_model(source: str | Path) -> tuple[MaskModel, dict[str, Any]]:
    """Rebuild a model in float32 on the CPU, and return it with the record of its training."""
    path = locate(source)
    contents = read(path)
    try:
        weights = {
            name.removeprefix(_PREFIX): value
            for name, value in contents["state_dict"].items()
            if name.startswith(_PREFIX)
        }
        # Loading must not move the caller's random numbers on.
        with torch.random.fork_rng(devices=[]):
            model = MaskModel(from_plain(ModelConfig, contents["earmask"]["model"]))
        model.load_state_dict(weights)
    except MissingPluginError as error:
        raise EarmaskError(f"{path}: {error}") from error
    except EarmaskError as error:
        raise EarmaskError(f"{path}: its settings do not fit any model: {error}") from error
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        # PyTorch names the weights that differ on the second line of its message.
        detail = "".join(str(error).splitlines()[1:2]).strip()[:200]
        advice = f" ({detail}); has a plug-in's code changed?" if detail else ""
        raise EarmaskError(
            f"{path}: its weights do not fit the model that it describes{advice}"
        ) from error
    if not all(value.sum().isfinite() for value in model.state_dict().values()):
        raise EarmaskError(f"{path}: some weights are NaN or infinite")
    if any(value.le(0).any() for name, value in weights.items() if name.endswith(".std")):
        raise EarmaskError(f"{path}: its feature statistics have a spread of 0")
    return model, contents["earmask"].get("record", {})
