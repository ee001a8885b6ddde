"""Train a model. With no settings: the paper's system, on a small bundled corpus.

common settings:
  data.speech= data.noise=      folders, files or lists
  run_dir=                      where the job is kept (default: runs/<date and time>)
  experiment=                   default, live, healy2014 or matched
  init= resume=                 a model to fine-tune; a run folder to continue
  trainer.max_time= trainer.max_steps= trainer.devices= data.batch_size= loss= seed=

examples:
  earmask train data.speech=speech/ data.noise=noise/ run_dir=runs/mine
  earmask train experiment=default data.speech=speech/ data.noise=noise/ trainer.max_time=08:00:00
  earmask train init=default data.speech=me/ data.noise=my_car/ trainer.max_time=05:00
  earmask train resume=runs/mine
  earmask train --multirun loss=squared_error,lwhf seed=0,1,2 run_dir=runs/sweep
"""

import argparse

from earmask._core.errors import EarmaskError
from earmask.cli import outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="run each combination of comma-listed values"
    )
    parser.add_argument("--show", action="store_true", help="print every setting, and stop")


def run(args: argparse.Namespace) -> int:
    from earmask.training.compose import configure
    from earmask.training.resuming import as_yaml

    if args.multirun:
        return _sweep(args.overrides, args.plugin, args.show)
    config = configure(args.overrides)
    if args.show:
        print(as_yaml(config), end="")
        return 0
    from earmask.training.job import train

    train(config)
    return 0


def _sweep(overrides: list[str], plugins: list[str], show: bool) -> int:
    from earmask.training.sweep import Sweep

    sweep, results, failed = Sweep(overrides, plugins), [], []
    for number, command in enumerate(sweep.commands):
        print(f"job {number}: {' '.join(command)}", flush=True)
        if show:
            continue
        if sweep.run(number):
            results.append(sweep.result(number))
        else:
            failed.append(str(number))
    if results:
        print("\nEach job's best validation:")
        outputs.show(results)
    if failed:
        raise EarmaskError(f"{sweep.root}: these jobs failed: {', '.join(failed)}")
    return 0
