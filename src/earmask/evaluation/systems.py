"""Run the systems that are scored: models, folders of enhanced files, and the baselines."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from earmask._core.errors import EarmaskError
from earmask._core.grid import BANDS, HOP_SAMPLES, SAMPLE_RATE
from earmask.auditory import (
    PAPER_FILTERBANK,
    Filterbank,
    band_energies,
    binary_mask_of,
    ratio_mask_of,
    resynthesise,
)
from earmask.data.pairing import printable
from earmask.evaluation.clips import read_clip
from earmask.evaluation.mixtures import Mixture
from earmask.inference import Enhancer, Stream
from earmask.metrics import LwhfWeights, cochleagram_weights

UNPROCESSED = "unprocessed"
IDEAL_BINARY = "ideal binary mask"
IDEAL_RATIO = "ideal ratio mask"
BASELINES = (UNPROCESSED, IDEAL_BINARY, IDEAL_RATIO)
_ANONYMOUS = re.compile(r"\d+|best\.ckpt|last\.ckpt")  # a job of a sweep, or a run's checkpoint


@dataclass(frozen=True)
class Output:
    """A system's audio (samples,), and its binary mask (frames, bands) if it has one."""

    audio: Tensor
    mask: Tensor | None = None
    filterbank: Filterbank = PAPER_FILTERBANK


@dataclass(frozen=True)
class Ideal:
    """A mixture's ideal masks and LWHF weights, each (frames, bands)."""

    binary: Tensor
    ratio: Tensor
    weights: LwhfWeights


# Called with the name of a mixture, and the mixture.
System = Callable[[str, Mixture], Output]


def model_system(model: Enhancer, mask: str) -> System:
    """A model's audio through its `mask`. Its mask measures are always those of the binary one."""

    def run(_name: str, mixture: Mixture) -> Output:
        gains: list[Tensor] = []  # one pass gives both the audio and the mask
        stream = Stream(model.module, model.device, SAMPLE_RATE, mask, on_mask=gains.append)
        audio = stream.flush(mixture.noisy.audio)
        binary = torch.cat(gains, dim=1)[0] > model.module.config.target.threshold
        return Output(audio, binary.float().cpu(), model.filterbank)

    return run


def folder_system(paths: Mapping[str, Path]) -> System:
    """Files that another tool enhanced, by mixture name, each perhaps with a mask beside it."""

    def run(name: str, mixture: Mixture) -> Output:
        path = paths[name]
        audio = read_clip(path, like=mixture.noisy).audio
        places = Path(f"{path}.mask.npy"), path.with_suffix(".mask.npy"), path.with_suffix(".npy")
        found = next((place for place in places if place.is_file()), None)
        return Output(audio, _read_mask(found, len(audio) // HOP_SAMPLES) if found else None)

    return run


def _read_mask(path: Path, frames: int) -> Tensor:
    try:
        mask = np.load(path, mmap_mode="r", allow_pickle=False)
        is_right_shape = mask.shape[-2:] == (frames, BANDS) and mask.ndim <= 3 and mask.size > 0
        mask = np.array(mask, np.float32) if is_right_shape else mask
    except (AttributeError, EOFError, OSError, TypeError, ValueError) as error:
        raise EarmaskError(f"{path}: is not a NumPy array of numbers") from error
    if not is_right_shape:
        raise EarmaskError(f"{path}: has the shape {mask.shape}, not ({frames}, {BANDS})")
    if not ((mask >= 0) & (mask <= 1)).all():
        raise EarmaskError(f"{path}: a mask's values must lie from 0 to 1")
    # The channels are averaged, as the audio's are.
    return torch.from_numpy(mask.reshape(-1, frames, BANDS).mean(0) > 0.5).float()


def run_systems(
    name: str, mixture: Mixture, systems: Mapping[str, System], lc_db: float
) -> tuple[dict[str, Output], dict[Filterbank, Ideal]]:
    """The output of every system and baseline, and the ideal masks on each one's filterbank.

    There are no ideal masks unless the noise is known.
    """
    noisy = mixture.noisy.audio
    outputs = {UNPROCESSED: Output(noisy, torch.ones(len(noisy) // HOP_SAMPLES, BANDS))}
    outputs |= {label: system(name, mixture) for label, system in systems.items()}
    if mixture.clean is None or mixture.noise is None:
        return outputs, {}
    ideals = {}
    for filterbank in {output.filterbank for output in outputs.values()}:
        speech, noise = (band_energies(x, filterbank) for x in (mixture.clean, mixture.noise))
        speech_rms = mixture.clean.square().mean().sqrt()
        weights = cochleagram_weights(speech, noise, speech_rms, filterbank=filterbank)
        masks = binary_mask_of(speech, noise, lc_db), ratio_mask_of(speech, noise)
        ideals[filterbank] = Ideal(*masks, weights)
    ideal = ideals[PAPER_FILTERBANK]
    outputs[IDEAL_BINARY] = Output(resynthesise(noisy, ideal.binary), ideal.binary)
    outputs[IDEAL_RATIO] = Output(resynthesise(noisy, ideal.ratio))
    return outputs, ideals


def unique_labels(paths: Sequence[str]) -> list[str]:
    """The end of each system's path that tells what it is, or the whole where another shares it."""
    short = [
        str(Path(*Path(path).parts[-2:]))
        if _ANONYMOUS.fullmatch(Path(path).name)
        else Path(path).name
        for path in paths
    ]
    labels: list[str] = []
    for name, path in zip(short, paths, strict=True):
        label = printable(name if name and short.count(name) == 1 else path)
        while label in (*BASELINES, *labels):
            label += "′"
        labels.append(label)
    return labels
