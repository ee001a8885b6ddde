"""Make the stimuli of Healy et al. (2014), for any models or other tools."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, chain, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask._core.threads import map_on_cores
from earmask.audio import read_mono, write_audio
from earmask.auditory import ideal_binary_mask, paper_criterion_db, resynthesise
from earmask.data.pairing import partners, printable
from earmask.inference import Enhancer
from earmask.study.material import Masker, Material
from earmask.study.orders import seeded, slug
from earmask.study.presentation import Stimulus
from earmask.study.responses import QUIET, UNPROCESSED, Cell
from earmask.tables import first_few

ALGORITHM, IBM = "algorithm", "ibm"
LEAD_SAMPLES = 50 * SAMPLE_RATE // 1000
TRAIL_SAMPLES = 100 * SAMPLE_RATE // 1000
_ITEMS_A_ROUND = 16
_SAVED_PEAK = 0.9


class _Mixture(NamedTuple):
    name: str
    cell: Cell
    audio: Tensor
    noise: Tensor
    noise_start: int
    lc_db: float


def healy_stimuli(
    material: Material,
    maskers: Sequence[Masker],
    snrs_db: Sequence[float],
    model: Enhancer | Mapping[str, Enhancer | Path],
    seed: int = 0,
    *,
    mask: str = "soft",
) -> Iterator[Stimulus]:
    """Make the stimuli of a listening test like that of Healy et al. (2014).

    Each item comes in quiet and, for each noise and SNR, unprocessed, enhanced and ideally masked.
    The noise starts 50 ms before the speech and ends 100 ms after it; the SNR is that of the time
    between. The conditions share one mixture, so they differ only in their processing.

    Args:
        material: Each item's waveform at 16 kHz, by name.
        maskers: The noises, from `make_masker`.
        snrs_db: The SNRs at which each noise is added.
        model: One model, whose condition is `algorithm`; or, by condition, models and folders that
            other tools made from the files of `save_mixtures`. Load models with
            `precision="float32"` to get the same sound on every processor.
        seed: The seed of the points at which the noises start.
        mask: "soft" for the sound that `enhance` gives, or "binary" for the paper's.

    Yields:
        Stimuli for `write_stimuli`, each with its `item`, its `cell` in the design and its `audio`.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> made = healy_stimuli({"a": speech}, [Masker("hiss", noise)], [-5], earmask.load())
        >>> [stimulus.cell.condition for stimulus in made]
        ['quiet', 'unprocessed', 'algorithm', 'ibm']
    """
    systems = model if isinstance(model, Mapping) else {ALGORITHM: model}
    if taken := {name.casefold() for name in systems} & {QUIET, UNPROCESSED, IBM}:
        raise EarmaskError(f"{min(taken)}: names a condition already; rename that system")
    names = [_name(*design) for design in product(material, maskers, snrs_db)]
    files = {s: _enhanced_files(s, names) for s in systems.values() if isinstance(s, Path)}

    def enhanced(system: Enhancer | Path, mixture: _Mixture) -> tuple[np.ndarray, dict[str, Any]]:
        if isinstance(system, Path):
            path = files[system][mixture.name]
            return _read_enhanced(path, len(mixture.audio)), {"model": str(system)}
        audio = system.enhance(mixture.audio, SAMPLE_RATE, mask=mask).numpy()
        settings = {"model": system.name, "mask": mask, "precision": system.precision}
        return audio, {"lc_db": system.lc_db, **settings}

    def of_item(item: str) -> Iterator[Stimulus]:
        speech = _padded(material[item])
        yield Stimulus(item, Cell(condition=QUIET), speech.numpy(), {})
        for mixture in _mixtures(item, speech, maskers, snrs_db, seed):
            ideal = ideal_binary_mask(speech, mixture.noise, mixture.lc_db)
            conditions = {
                UNPROCESSED: (mixture.audio.numpy(), {}),
                **{name: enhanced(system, mixture) for name, system in systems.items()},
                IBM: (resynthesise(mixture.audio, ideal).numpy(), {"lc_db": mixture.lc_db}),
            }
            for condition, (audio, details) in conditions.items():
                cell = mixture.cell._replace(condition=condition)
                yield Stimulus(item, cell, audio, {"noise_start": mixture.noise_start, **details})

    # Each round ends before it yields, so the caller's torch is never left on one thread.
    for some in batched(material, _ITEMS_A_ROUND):
        yield from chain(*map_on_cores(lambda item: list(of_item(item)), some))


def save_mixtures(
    material: Material,
    maskers: Sequence[Masker],
    snrs_db: Sequence[float],
    folder: str | Path,
    seed: int = 0,
) -> int:
    """Write the mixtures that `healy_stimuli` makes from the same arguments, and count them."""
    names = [_name(*design).casefold() for design in product(material, maskers, snrs_db)]
    if len(set(names)) < len(names):
        raise EarmaskError(f"{folder}: two noises or items would share a name")
    for item, waveform in material.items():
        for mixture in _mixtures(item, _padded(waveform), maskers, snrs_db, seed):
            gain = min(1, _SAVED_PEAK / float(mixture.audio.abs().max()))
            path = Path(folder) / f"{mixture.name}.wav"
            write_audio(path, gain * mixture.audio.numpy(), SAMPLE_RATE)
    return len(names)


def _padded(waveform: np.ndarray) -> Tensor:
    return pad(torch.from_numpy(waveform), (LEAD_SAMPLES, TRAIL_SAMPLES))


def _name(item: str, masker: Masker, snr_db: float) -> str:
    return printable(f"{slug(masker.name)}_{snr_db:g}dB__{item.replace('/', '__')}")


def _mixtures(
    item: str, speech: Tensor, maskers: Sequence[Masker], snrs_db: Sequence[float], seed: int
) -> Iterator[_Mixture]:
    for masker, snr_db in product(maskers, snrs_db):
        noise, start = masker.draw(len(speech), seeded(seed, item, masker.name, float(snr_db)))
        noise = masker.at_snr(speech, noise, snr_db, slice(LEAD_SAMPLES, -TRAIL_SAMPLES))
        name, cell = _name(item, masker, snr_db), Cell("", masker.name, snr_db)
        yield _Mixture(name, cell, speech + noise, noise, start, paper_criterion_db(snr_db))


def _enhanced_files(folder: Path, names: Sequence[str]) -> dict[str, Path]:
    files = partners(names, folder, problems=[])
    if missing := [name for name in names if name not in files]:  # that would change the design
        raise EarmaskError(f"{folder}: has no file for {', '.join(first_few(missing, 5))}")
    return files


def _read_enhanced(path: Path, samples: int) -> np.ndarray:
    """Another tool's output at the mixture's length, so that its duration is no cue."""
    audio = read_mono(path)
    if abs(len(audio) - samples) > TRAIL_SAMPLES:
        lengths = (f"{count / SAMPLE_RATE:.2f} s" for count in (len(audio), samples))
        raise EarmaskError(f"{path}: lasts {', but its mixture lasts '.join(lengths)}")
    return np.pad(audio[:samples], (0, max(0, samples - len(audio))))
