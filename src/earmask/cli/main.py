"""Dispatch to a subcommand, and turn bad input into one line and a non-zero exit."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from earmask import EarmaskError, __version__
from earmask.cli import INTERRUPTED_STATUS

# Each is a module here with `add_arguments(parser)` and `run(args) -> int`. Its docstring is its
# help, and it imports nothing heavy outside `run`.
COMMANDS = {
    "demo": "clean a bundled noisy sentence, with a picture and scores",
    "enhance": "clean audio files, folders or a pipe",
    "train": "train a model on speech and noise",
    "evaluate": "score models and write a report",
    "bench": "measure speed on this CPU or GPU",
    "export": "write a model as ONNX",
    "study": "make stimuli and analyse listeners' answers",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="earmask",
        description="Pull speech out of noise.",
        epilog="example: earmask enhance noisy.wav -o clean.wav",
    )
    parser.add_argument("--version", action="version", version=f"earmask {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name in argv[:1]:
            command = import_module(f"earmask.cli.{name}")
            subparser.description = command.__doc__
            command.add_arguments(subparser)
    args = parser.parse_args(argv)
    try:
        return command.run(args)
    except (EarmaskError, OSError) as error:
        print(f"earmask: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED_STATUS
