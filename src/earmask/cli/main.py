"""Dispatch to a subcommand, and turn bad input into one line and a non-zero exit."""

import argparse
from collections.abc import Sequence

from earmask import EarmaskError, __version__
from earmask.cli.commands import add_commands
from earmask.cli.outputs import say
from earmask.cli.plugins import load_plugin

COMMANDS = {
    "demo": "clean a bundled noisy sentence, with a picture and scores",
    "enhance": "clean audio files, folders or a pipe",
    "train": "train a model on speech and noise",
    "evaluate": "score models and write a report",
    "bench": "measure speed on this CPU or GPU",
    "export": "write a model as ONNX, or as a checkpoint to share",
    "study": "make stimuli and analyse listeners' answers",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="earmask",
        description="Pull speech out of noise.",
        epilog="example: earmask enhance noisy.wav -o clean.wav",
    )
    parser.add_argument("--version", action="version", version=f"earmask {__version__}")
    add_commands(parser, "earmask.cli", COMMANDS, "COMMAND")
    args, unknown = parser.parse_known_args(argv)
    if hasattr(args, "overrides") and not any(word.startswith("-") for word in unknown):
        args.overrides += unknown  # argparse stops collecting them at the first option
    elif unknown:  # argparse would answer with the usage of `earmask` itself
        args.parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    try:
        for plugin in args.plugin:
            load_plugin(plugin)
        return args.run(args)
    except BrokenPipeError:  # the reader has gone, as `head` does
        return 141
    except (EarmaskError, OSError) as error:
        say(f"error: {error}")
        return 1
    except (MemoryError, RuntimeError) as error:
        # torch is not imported here, and on a CPU it raises a plain RuntimeError.
        if "MemoryError" not in type(error).__name__ and "allocate memory" not in str(error):
            raise
        say("error: out of memory; use a smaller batch or shorter clips, or free the device")
        return 1
    except KeyboardInterrupt as interruption:
        if message := str(interruption):
            say(message)
        return 130
