"""From a configuration's `data` and `mixing` to what training and validation draw on."""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from earmask.audio import write_audio
from earmask.data.cache import Clip, load_clips
from earmask.data.corpus import split
from earmask.data.drawing import Alteration, Drawer, Recipe
from earmask.data.noises import LOOP_SAMPLES
from earmask.data.sources import Recording, list_recordings, noise_of_pairs
from earmask.errors import EarmaskError
from earmask.grid import FRAME_RATE, HOP_SAMPLES, SAMPLE_RATE
from earmask.resources import SAMPLE_DIR
from earmask.tables import first_few

log = logging.getLogger(__name__)
_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Material:
    """`valid` draws unaltered mixtures. `summary` has the size and a digest of each part."""

    train: Drawer
    valid: Drawer
    summary: dict[str, dict[str, Any]]
    looped_noise: Path | None
    held_out: dict[str, list[str]]  # the talkers, or else the files, of each validation part

    def description(self) -> Iterator[str]:
        for part, size in self.summary.items():
            shown = first_few(self.held_out.get(part, []), _NAMES_SHOWN)
            listing = f" ({', '.join(shown)})" if shown else ""
            if size["files"]:
                yield f"{part}: {size['files']} files, {size['minutes']:.1f} min{listing}"


def assemble(data: Mapping[str, Any], mixing: Mapping[str, Any]) -> Material:
    """Decode, check and split the corpora. Files that cannot be used are logged and left out."""
    cache_dir = Path(data["cache_dir"])
    alterations = {source: Alteration(**mixing[source]) for source in ("speech", "noise")}
    recipe = Recipe(**{**mixing, **alterations})

    speech_source = data["speech"] or str(SAMPLE_DIR / "speech")
    speech, residues = _load(speech_source, cache_dir, data["noisy"])
    valid_speech, valid_residues = _load(data["valid_speech"], cache_dir, data["valid_noisy"])
    noise, valid_noise, rooms = (
        _load(data[key], cache_dir)[0] for key in ("noise", "valid_noise", "rooms")
    )
    _check_groups(recipe.talker_weights, speech, "mixing.talker_weights")
    _check_groups(recipe.class_weights, noise, "mixing.class_weights")
    _check_apart(speech + noise, valid_speech + valid_noise)

    if data["valid_noisy"] and not data["valid_speech"]:
        raise EarmaskError("data.valid_noisy needs its clean twins as data.valid_speech")
    if noise and data["looped_noise"] not in (None, "recorded"):
        raise EarmaskError("data.noise would go unused; to loop it, set data.looped_noise=recorded")

    bystanders = []
    if data["talkers"]:
        chosen = _check_groups(np.atleast_1d(data["talkers"]), speech, "data.talkers")
        bystanders = [clip for clip in speech if clip.recording.group.casefold() not in chosen]
        speech = [clip for clip in speech if clip.recording.group.casefold() in chosen]
    if not valid_speech:
        speech, valid_speech = split(speech, data["valid_share"], data["unseen_talkers"])
    loop = None
    if kind := data["looped_noise"]:
        voices = bystanders if kind == "babble" and bystanders else speech
        loop = _write_loop(Drawer(Recipe(0, {kind: 1}), 0, voices, noise), cache_dir)
        noise = valid_noise = _load(str(loop), cache_dir)[0]
        recipe = replace(recipe, noise_kinds={"recorded": 1})
    elif noise and not valid_noise:
        noise, valid_noise = split(noise, data["valid_share"], by_group=False)

    # A pair's noise goes wherever its speech went.
    twins, valid_twins = (
        _twins(part, residues + valid_residues) for part in (speech, valid_speech)
    )
    noise, valid_noise = [*noise, *twins.values()], [*valid_noise, *valid_twins.values()]
    samples = round(data["clip_s"] * FRAME_RATE) * HOP_SAMPLES
    valid_kinds = {"recorded": 1.0} if valid_noise else recipe.noise_kinds
    plain = Recipe(data["valid_snr_db"], valid_kinds, balance=recipe.balance)
    parts = {
        "speech": speech,
        "noise": noise,
        "valid_speech": valid_speech,
        "valid_noise": valid_noise,
    }
    material = Material(
        Drawer(recipe, samples, speech, noise, rooms, twins),
        Drawer(plain, samples, valid_speech, valid_noise, twins=valid_twins),
        {name: _size(clips) for name, clips in parts.items()},
        loop,
        {"valid_speech": _names(valid_speech, speech), "valid_noise": _names(valid_noise, noise)},
    )
    material.valid.draw(0, 0, 0)  # if it cannot be drawn from, say so now and not after an epoch
    return material


def _load(
    source: str | None, cache_dir: Path, noisy_source: str | None = None
) -> tuple[list[Clip], list[Clip]]:
    """The clips of `source`, and those of `noisy_source` with them taken away."""

    def decoded(recordings: list[Recording], name: str) -> list[Clip]:
        clips, faults = load_clips(recordings, name, cache_dir / "corpora")
        if not clips:
            raise EarmaskError(f"no file of {name} can be used; {faults[0]}")
        for fault in faults:
            log.warning("left out %s", fault)
        return clips

    if source is None:
        return [], []
    recordings = list_recordings(source, cache_dir / "downloads")
    if noisy_source is None:
        return decoded(recordings, source), []
    residues = noise_of_pairs(recordings, list_recordings(noisy_source, cache_dir / "downloads"))
    return decoded(recordings, source), decoded(residues, noisy_source)


def _twins(speech: list[Clip], residues: list[Clip]) -> dict[Clip, Clip]:
    of_file = {clip.recording.minus: clip for clip in residues}
    return {
        clip: replace(twin, first=clip.first, samples=clip.samples)
        for clip in speech
        if (twin := of_file.get(clip.recording.path))
    }


def _check_groups(names: Iterable[object], clips: list[Clip], key: str) -> set[str]:
    wanted = {str(name).casefold() for name in names}
    if unknown := wanted - {clip.recording.group.casefold() for clip in clips}:
        raise EarmaskError(f"{key} names {min(unknown)!r}, but the corpus has no such group")
    return wanted


def _check_apart(train: list[Clip], valid: list[Clip]) -> None:
    held = {clip.recording.path.resolve() for clip in valid}
    if both := held and held & {clip.recording.path.resolve() for clip in train}:
        raise EarmaskError(f"{min(both)}: is among both the training and the validation files")


def _write_loop(drawer: Drawer, cache_dir: Path) -> Path:
    noise = drawer.noise(LOOP_SAMPLES, np.random.default_rng(0))
    path = cache_dir / "loops" / f"{hashlib.sha256(noise.tobytes()).hexdigest()[:16]}.wav"
    if not path.exists():
        write_audio(path, 0.5 * noise / np.abs(noise).max(), SAMPLE_RATE)
    return path


def _names(valid: list[Clip], train: list[Clip]) -> list[str]:
    shared = {"", *(clip.recording.group for clip in train)}
    recordings = (clip.recording for clip in valid)
    return sorted({one.path.name if one.group in shared else one.group for one in recordings})


def _size(clips: list[Clip]) -> dict[str, Any]:
    contents = sorted((clip.first, clip.samples, round(math.log(clip.rms), 3)) for clip in clips)
    return {
        "digest": hashlib.sha256(repr(contents).encode()).hexdigest()[:12],
        "files": len(clips),
        "groups": len({clip.recording.group for clip in clips}),
        "minutes": round(sum(clip.samples for clip in clips) / SAMPLE_RATE / 60, 1),
    }
