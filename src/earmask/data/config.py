"""The `data` and `mixing` settings of a training job. docs/training.md describes each of them."""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from earmask._core.errors import EarmaskError, check_choice, check_range

NOISE_KINDS = ("recorded", "babble", "speech_shaped", "coloured", "engine", "music", "clatter")
USUAL_NOISE_KINDS: dict[str, float] = dict(zip(NOISE_KINDS, (6, 1, 1, 0, 0, 0, 0), strict=True))
# Each names a folder, a file, a CSV or TSV list, or librispeech:<subset>.
SOURCES = (
    "speech",
    "noise",
    "noisy",
    "voices",
    "rooms",
    "valid_speech",
    "valid_noise",
    "valid_noisy",
)


def _usual_cache_dir() -> str:
    return str(Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "earmask").expanduser())


@dataclass
class DataConfig:
    """Where the recordings are, what is held out, and the size of a batch."""

    speech: str | None = None  # the bundled corpus
    noise: str | None = None  # generated noises only
    noisy: str | None = None  # noisy twins of the speech files
    voices: str | None = None  # laughter, singing and other sounds of the voice
    rooms: str | None = None  # impulse responses; simulated if there are none
    valid_speech: str | None = None  # held out from the above if not given
    valid_noise: str | None = None
    valid_noisy: str | None = None
    talkers: Any = None  # a name or a list, to use only these
    unseen_talkers: bool = True  # validate on other talkers, rather than on other files
    looped_noise: str | None = None  # a noise kind: 10 s of it serve for training and validation
    valid_share: float = 0.1
    valid_snr_db: Any = field(default_factory=lambda: [-5, 0, 5])
    valid_mixtures: int = 64
    clip_s: float = 2.56
    batch_size: int = 4  # mixtures a step on each device
    shuffle_steps: int = 16  # a frame-wise network's steps share out the frames of this many
    workers: int | str = "auto"
    cache_dir: str = field(default_factory=_usual_cache_dir)
    cache_gb: float = 50  # beyond this, the corpora that were used longest ago leave the cache

    def __post_init__(self) -> None:
        check_range("data.batch_size", self.batch_size, 1, 4096)
        check_range("data.shuffle_steps", self.shuffle_steps, 1, 100)
        check_range("data.valid_mixtures", self.valid_mixtures, 1, 10**6)
        check_range("data.cache_gb", self.cache_gb, 0.0, 1e6)
        check_range("data.clip_s", self.clip_s, 1.0, 60)
        check_range("data.valid_share", self.valid_share, 0.001, 0.5)
        check_choice("data.looped_noise", self.looped_noise, (None, *NOISE_KINDS))
        if self.workers != "auto":
            check_range("data.workers", self.workers, 0, 256)
        snr_ranges_db(self.valid_snr_db)


@dataclass
class AugmentationConfig:
    """How far the speech, or the noise, may be changed."""

    share: float = 1
    speed: float = 0
    equaliser_db: float = 0
    drift_db: float = 0
    room_share: float = 0

    def __post_init__(self) -> None:
        highest = {"speed": 0.5, "equaliser_db": 60, "drift_db": 60}
        for name, value in vars(self).items():
            check_range(f"mixing: {name}", value, 0.0, highest.get(name, 1))


@dataclass
class MixingConfig:
    """How mixtures are drawn. The defaults leave speech and noise as they were recorded."""

    snr_db: Any = field(default_factory=lambda: [[-8, 5], [-8, 5], [-5, 10], [5, 30]])
    noise_kinds: dict[str, float] = field(default_factory=USUAL_NOISE_KINDS.copy)
    babble_talkers: list[int] = field(default_factory=lambda: [8, 8])
    babble_spread_db: float = 0
    second_noise_share: float = 0
    clean_share: float = 0.02
    noise_only_share: float = 0.02
    paired_share: float = 0.5
    band_limited_share: float = 0
    voice_share: float = 0
    turn_share: float = 0
    bang_share: float = 0
    pause_share: float = 0
    rumble_share: float = 0
    level_dbfs: list[float] = field(default_factory=lambda: [-36, -16])
    balance: float = 0.5
    talker_weights: dict[str, float] = field(default_factory=dict)
    class_weights: dict[str, float] = field(default_factory=dict)
    speech: AugmentationConfig = field(default_factory=AugmentationConfig)
    noise: AugmentationConfig = field(default_factory=AugmentationConfig)

    def __post_init__(self) -> None:
        for kind in self.noise_kinds:
            check_choice("a key of mixing.noise_kinds", kind, NOISE_KINDS)
        for name in (one.name for one in fields(self)):
            value = getattr(self, name)
            if name.endswith(("_share", "balance")):
                check_range(f"mixing.{name}", value, 0.0, 1)
            for key, weight in value.items() if isinstance(value, dict) else ():
                check_range(f"mixing.{name}.{key}", weight, 0.0, 1e6)
        for name, low, high in ("babble_talkers", 1, 200), ("level_dbfs", -100.0, 20):
            if len(ends := getattr(self, name)) != 2:
                raise EarmaskError(f"mixing.{name} is {ends}, not [low, high]")
            for end in ends:
                check_range(f"mixing.{name}", end, low, high)
        snr_ranges_db(self.snr_db)


def snr_ranges_db(snr_db: Any) -> np.ndarray:
    """A value, or a list of values and [low, high] ranges, as (choices, 2)."""
    choices = snr_db if isinstance(snr_db, list | tuple) else [snr_db]
    try:
        ranges = np.array([np.broadcast_to(choice, 2) for choice in choices], float)
    except (TypeError, ValueError):
        ranges = np.empty(0)
    if not (len(ranges) and np.isfinite(ranges).all()):
        raise EarmaskError(f"SNRs must be numbers or [low, high] ranges, not {snr_db}")
    return ranges
