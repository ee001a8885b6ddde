"""A job for each combination of some settings, one after another."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from earmask._core.interrupts import stopping_gently
from earmask.models import checkpoint
from earmask.training import cluster
from earmask.training.compose import configure, new_run_dir
from earmask.training.overrides import combinations


class Sweep:
    """The jobs of a sweep. `commands[n]` holds the overrides of the job in the folder `root`/n."""

    def __init__(self, overrides: Sequence[str], plugins: Sequence[str] = ()) -> None:
        self._options = [f"--plugin={plugin}" for plugin in plugins]
        given = dict(override.partition("=")[::2] for override in overrides)
        self.root = Path(
            given.get("resume") or given.get("run_dir") or new_run_dir(overrides)
        ).expanduser()
        keys = ("run_dir", "resume") if "resume" in given else ("run_dir",)
        self._jobs = combinations([o for o in overrides if o.partition("=")[0] not in keys])
        self.commands = [
            [*job, *(f"{key}={self.root / str(number)}" for key in keys)]
            for number, job in enumerate(self._jobs)
        ]
        for command in self.commands:
            configure(command)

    def run(self, number: int) -> bool:
        """Whether the job succeeded. It gets a process, which it restarts for further devices."""
        received: list[int] = []
        command = [sys.executable, "-m", "earmask", "train", *self._options, *self.commands[number]]

        def stop(number: int) -> None:
            received.append(number)
            job.terminate()

        with subprocess.Popen(command) as job, stopping_gently(stop, cluster.requeue_signals()):
            job.wait()
        if set(received) & set(cluster.requeue_signals()):
            cluster.requeue()
        if received:
            raise KeyboardInterrupt(f"stopped; to continue, repeat this with resume={self.root}")
        return job.returncode == 0

    def result(self, number: int) -> dict[str, Any]:
        """What sets a finished job apart, and its best validation."""
        own = [o for o in self._jobs[number] if any(o not in job for job in self._jobs)]
        record = checkpoint.read(checkpoint.locate(self.root / str(number)))["earmask"]["record"]
        return {"job": number, "settings": " ".join(own), "step": record["steps"]} | record["valid"]
