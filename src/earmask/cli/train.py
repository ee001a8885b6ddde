"""Train a model. With no settings: the paper's system, on a small bundled corpus.

examples:
  earmask train data.speech=speech/ data.noise=noise/ run_dir=runs/mine
  earmask train experiment=default data.speech=speech/ data.noise=noise/ trainer.max_time=08:00:00
  earmask train init=default data.speech=me/ data.noise=my_car/ trainer.max_time=05:00
  earmask train resume=runs/mine
  earmask train --multirun loss=squared_error,lwhf seed=0,1,2 run_dir=runs/sweep
"""

import argparse
import subprocess
import sys
from pathlib import Path

from earmask.errors import EarmaskError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="run each combination of comma-listed values"
    )
    parser.add_argument("--show", action="store_true", help="print every setting, and stop")


def run(args: argparse.Namespace) -> int:
    from earmask.training.config import as_yaml, configure

    if args.multirun:
        return _sweep(args.overrides, args.show)
    config = configure(args.overrides)
    if args.show:
        print(as_yaml(config), end="")
        return 0
    from earmask.training.job import train

    train(config)
    return 0


def _sweep(overrides: list[str], show: bool) -> int:
    """Each job gets a process, since one with several devices starts its own command again."""
    from earmask.training.config import configure, new_run_dir, sweep

    given = dict(override.partition("=")[::2] for override in overrides)
    root = Path(given.get("resume") or given.get("run_dir") or new_run_dir())
    jobs = sweep([o for o in overrides if not o.startswith(("run_dir=", "resume="))])
    keys = ("run_dir", "resume") if "resume" in given else ("run_dir",)
    commands = [[*job, *(f"{key}={root / str(n)}" for key in keys)] for n, job in enumerate(jobs)]
    for command in commands:
        configure(command)  # a mistake in the last job should not wait for the first to end
    failed = []
    for number, command in enumerate(commands):
        print(f"job {number}: {' '.join(command)}", flush=True)
        if not show and subprocess.call([sys.executable, "-m", "earmask", "train", *command]):
            failed.append(str(number))
    if failed:
        raise EarmaskError(f"{root}: these jobs failed: {', '.join(failed)}")
    return 0
