"""Build the training and validation samplers from the `data` and `mixing` settings."""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from earmask._core.errors import EarmaskError
from earmask._core.grid import FRAME_RATE, HOP_SAMPLES, SAMPLE_RATE
from earmask.audio import write_audio
from earmask.data.cache import Clip, load_clips, trim_cache
from earmask.data.config import DataConfig, MixingConfig
from earmask.data.corpus import split
from earmask.data.noises import LOOP_SAMPLES
from earmask.data.sampler import MixtureSampler
from earmask.data.sources import Recording, list_recordings, noise_of_pairs
from earmask.resources import SAMPLE_DIR
from earmask.tables import first_few

log = logging.getLogger(__name__)
_NAMES_SHOWN = 8


@dataclass(frozen=True)
class TrainingData:
    """A job's samplers. `valid` does not augment, and `summary` has each part's size and hash."""

    train: MixtureSampler
    valid: MixtureSampler
    summary: dict[str, dict[str, Any]]
    looped_noise: Path | None
    held_out: dict[str, list[str]]  # the talkers, or else the files, of each validation part

    @property
    def validation_depends_on(self) -> tuple[str, ...]:
        """The `mixing` settings that also decide the validation mixtures."""
        return ("balance",) if self.summary["valid_noise"]["files"] else ("balance", "noise_kinds")

    def description(self) -> Iterator[str]:
        for part, size in self.summary.items():
            shown = first_few(self.held_out.get(part, []), _NAMES_SHOWN)
            listing = f" ({', '.join(shown)})" if shown else ""
            if size["files"]:
                yield f"{part}: {size['files']} files, {size['minutes']:.1f} min{listing}"


def assemble(data: DataConfig, mixing: MixingConfig) -> TrainingData:
    """Decode, check and split the corpora. Files that cannot be used are logged and left out."""
    cache_dir = Path(data.cache_dir)

    speech_source = data.speech or str(SAMPLE_DIR / "speech")
    speech, residues = _load(speech_source, cache_dir, data.noisy)
    valid_speech, valid_residues = _load(data.valid_speech, cache_dir, data.valid_noisy)
    noise, valid_noise, rooms, voices = (
        _load(source, cache_dir)[0]
        for source in (data.noise, data.valid_noise, data.rooms, data.voices)
    )
    _check_groups(mixing.talker_weights, speech, "mixing.talker_weights")
    _check_groups(mixing.class_weights, noise, "mixing.class_weights")
    _check_apart(speech + noise, valid_speech + valid_noise)

    if data.valid_noisy and not data.valid_speech:
        raise EarmaskError("data.valid_noisy needs its clean twins as data.valid_speech")
    if noise and data.looped_noise not in (None, "recorded"):
        raise EarmaskError("data.noise would go unused; to loop it, set data.looped_noise=recorded")

    bystanders = []
    if data.talkers:
        chosen = _check_groups(np.atleast_1d(data.talkers), speech, "data.talkers")
        bystanders = [clip for clip in speech if clip.recording.group.casefold() not in chosen]
        speech = [clip for clip in speech if clip.recording.group.casefold() in chosen]
    if not valid_speech:
        speech, valid_speech = split(speech, data.valid_share, data.unseen_talkers)
    loop = None
    if kind := data.looped_noise:
        talkers = bystanders if kind == "babble" and bystanders else speech
        loop = _write_loop(
            MixtureSampler(MixingConfig(0, {kind: 1}, balance=1), 0, talkers, noise), cache_dir
        )
        noise = valid_noise = _load(str(loop), cache_dir)[0]
        mixing = replace(mixing, noise_kinds={"recorded": 1})
    elif noise and not valid_noise:
        noise, valid_noise = split(noise, data.valid_share, by_group=False)

    # A pair's noise goes wherever its speech went.
    twins, valid_twins = (
        _twins(part, residues + valid_residues) for part in (speech, valid_speech)
    )
    noise, valid_noise = [*noise, *twins.values()], [*valid_noise, *valid_twins.values()]
    samples = round(data.clip_s * FRAME_RATE) * HOP_SAMPLES
    valid_kinds = {"recorded": 1.0} if valid_noise else mixing.noise_kinds
    plain = MixingConfig(
        data.valid_snr_db,
        valid_kinds,
        clean_share=0,
        noise_only_share=0,
        paired_share=1,
        level_dbfs=[-26, -26],
        balance=mixing.balance,
    )
    parts = {
        "speech": speech,
        "noise": noise,
        "valid_speech": valid_speech,
        "valid_noise": valid_noise,
        "voices": voices,
    }
    in_use = {clip.store[0] for part in (*parts.values(), rooms, bystanders) for clip in part}
    trim_cache(cache_dir / "corpora", 1e9 * data.cache_gb, in_use)
    assembled = TrainingData(
        MixtureSampler(mixing, samples, speech, noise, rooms, twins, voices),
        MixtureSampler(plain, samples, valid_speech, valid_noise, twins=valid_twins),
        {name: _size(clips) for name, clips in parts.items()},
        loop,
        {"valid_speech": _names(valid_speech, speech), "valid_noise": _names(valid_noise, noise)},
    )
    assembled.valid.draw(0, 0, 0)  # if it cannot be drawn from, say so now and not after an epoch
    return assembled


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


def _write_loop(sampler: MixtureSampler, cache_dir: Path) -> Path:
    noise = sampler.noise(LOOP_SAMPLES, np.random.default_rng(0))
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
