"""Create and lock a job's run folder, and write its settings and its log there."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from logging.handlers import MemoryHandler
from pathlib import Path

from filelock import FileLock, Timeout

from earmask._core.atomic import remove_abandoned, write_text
from earmask._core.errors import EarmaskError
from earmask.training.config import JobConfig
from earmask.training.resuming import CONFIG_FILE, as_yaml

log = logging.getLogger("earmask")


class RunFolder:
    """A run folder, which only the first rank makes. Nothing is written before `claim`."""

    def __init__(self, config: JobConfig, cleanup: ExitStack, quiet: bool) -> None:
        self._config, self._cleanup, self._path = config, cleanup, Path(str(config.run_dir))
        self._check_unused()
        # Holds messages until it has a file to pass them to.
        self._messages = MemoryHandler(capacity=1)
        for handler in (
            [self._messages] if quiet else [self._messages, logging.StreamHandler(sys.stderr)]
        ):
            cleanup.enter_context(logging_to(handler))

    def _check_unused(self) -> None:
        names = {path.name for path in self._path.glob("[!.]*")}
        # A job that failed before its first checkpoint left nothing to lose.
        has_only_failed = names - {"logs", "noise.wav"} == {CONFIG_FILE, "train.log"}
        if names and not (self._config.resume or has_only_failed):
            raise EarmaskError(f"{self._path}: is not empty; choose another run_dir, or resume= it")

    def claim(self, looped_noise: Path | None) -> None:
        self._path.mkdir(parents=True, exist_ok=True)
        try:
            self._cleanup.enter_context(FileLock(self._path / ".lock").acquire(blocking=False))
        except Timeout:
            raise EarmaskError(f"{self._path}: another job is running in this folder") from None
        self._check_unused()
        remove_abandoned(self._path)
        write_text(self._path / CONFIG_FILE, as_yaml(self._config))
        if looped_noise:
            (self._path / "noise.wav").write_bytes(looped_noise.read_bytes())
        file = logging.FileHandler(
            self._path / "train.log", "a", "utf-8", errors="backslashreplace"
        )
        self._messages.setTarget(self._cleanup.enter_context(closing(file)))


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
