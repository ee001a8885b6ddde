"""What the tasks that make audio share: the speech, the noise and the listeners."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from earmask._core.errors import EarmaskError
from earmask.cli import options, outputs
from earmask.resources import SAMPLE_DIR

if TYPE_CHECKING:
    from earmask.study.presentation import Audiogram, Stimulus

MAX_LISTENERS = 1000
_STIMULUS_FILES = ("manifest.csv", "calibration.wav", "gains.csv", "orders", "unaided", "nal-r-*")


def add_speech(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--speech",
        type=Path,
        default=SAMPLE_DIR / "speech",
        metavar="DIR",
        help="one word or sentence a file (default: the bundled speech)",
    )
    options.add_seed(parser)


def add_one_noise(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--noise", default="babble", help="babble (default), speech-shaped or an audio file"
    )


def add_listeners(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--audiograms", type=Path, metavar="TABLE", help="listeners to amplify for, by NAL-R")
    add("--listeners", type=int, metavar="N", help="unaided ones (default: 1; 0 with --audiograms)")
    add("--each-once", action="store_true", help="deal the items out, so that none is heard twice")


def listeners_of(args: Namespace) -> "dict[str, Audiogram | None]":
    from earmask.study import read_audiograms

    aided = read_audiograms(args.audiograms) if args.audiograms else {}
    count = int(not aided) if args.listeners is None else args.listeners
    if count < 0 or not 1 <= count + len(aided) <= MAX_LISTENERS:
        raise EarmaskError(f"--listeners and --audiograms must give 1 to {MAX_LISTENERS} listeners")
    unaided = dict.fromkeys(f"unaided-{number:02}" for number in range(1, count + 1))
    if clashes := aided.keys() & unaided.keys():
        raise EarmaskError(f"{args.audiograms}: {min(clashes)} names an unaided listener")
    return {**aided, **unaided}


def claim_stimuli(args: Namespace, noises: Iterable[str]) -> None:
    if args.out.resolve().is_relative_to(args.speech.resolve()):
        raise EarmaskError(f"{args.out}: stimuli inside {args.speech} would later count as speech")
    inputs = [args.speech, args.audiograms, *noises]
    outputs.claim(args.out, _STIMULUS_FILES, args.overwrite, inputs)


def present(
    made: "Iterable[Stimulus]", listeners: "Mapping[str, Audiogram | None]", args: Namespace
) -> None:
    from earmask._core.progress import Progress
    from earmask.study.presentation import write_stimuli

    made = Progress("stimuli made:", None, made)
    manifest = write_stimuli(made, args.out, listeners, seed=args.seed, each_once=args.each_once)
    print(f"{len(manifest)} stimuli, and an order for each of {len(listeners)} listener(s)")
    if silent := [row["file"] for row in manifest if row["rms_dbfs"] is None]:
        outputs.say(f"warning: {len(silent)} masks kept nothing, as in {silent[0]}")
