"""The options for speech, noise and listeners, which the commands that make stimuli share."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from earmask._core.errors import EarmaskError
from earmask.cli import options, outputs
from earmask.resources import SAMPLE_DIR
from earmask.tables import first_few

if TYPE_CHECKING:
    from earmask.hearing.audiograms import Audiogram, Ears
    from earmask.study.presentation import Stimulus

    Listeners = Mapping[str, Audiogram | Ears | None]

MAX_LISTENERS = 1000
_STIMULUS_FILES = ("manifest.csv", "calibration.wav", "gains.csv", "orders", "unaided", "nal-r-*")


def add_speech(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--speech",
        type=_speech_folder,
        default=SAMPLE_DIR / "speech",
        metavar="DIR",
        help="one word or sentence a file, or rhymes for nine bundled words "
        "(default: the bundled sentences)",
    )
    options.add_seed(parser)


def _speech_folder(name: str) -> Path:
    return SAMPLE_DIR / name if name == "rhymes" and not Path(name).exists() else Path(name)


def add_one_noise(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--noise", default="babble", help="babble (default), speech-shaped or an audio file"
    )


def add_listeners(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--audiograms", type=Path, metavar="TABLE", help="listeners to amplify for, by NAL-R")
    add("--listeners", type=int, metavar="N", help="unaided ones (default: 1; 0 with --audiograms)")
    add("--each-once", action="store_true", help="deal the items out, so that none is heard twice")
    add(
        "--practice",
        type=options.positive_int,
        default=0,
        metavar="N",
        help="keep N items out of the test, to practise with",
    )


def listeners_of(args: Namespace) -> "Listeners":
    from earmask.study import read_listeners

    aided = read_listeners(args.audiograms) if args.audiograms else {}
    count = int(not aided) if args.listeners is None else args.listeners
    if count < 0 or not 1 <= count + len(aided) <= MAX_LISTENERS:
        raise EarmaskError(f"--listeners and --audiograms must give 1 to {MAX_LISTENERS} listeners")
    unaided = dict.fromkeys(f"unaided-{number:02}" for number in range(1, count + 1))
    if clashes := aided.keys() & unaided.keys():
        raise EarmaskError(f"{args.audiograms}: {min(clashes)} names an unaided listener")
    return {**aided, **unaided}


def refuse_inside_speech(folder: Path, speech: Path) -> None:
    if folder.resolve().is_relative_to(speech.resolve()):
        raise EarmaskError(f"{folder}: stimuli inside {speech} would later count as speech")


def claim_stimuli(args: Namespace, sources: Iterable[str | Path]) -> None:
    refuse_inside_speech(args.out, args.speech)
    inputs = [args.speech, args.audiograms, *sources]
    outputs.claim(args.out, _STIMULUS_FILES, args.overwrite, inputs)


def present_stimuli(
    made: "Iterable[Stimulus]", items: Iterable[str], listeners: "Listeners", args: Namespace
) -> None:
    from earmask._core.progress import Progress
    from earmask.audio import read_mono
    from earmask.study.presentation import write_stimuli
    from earmask.study.transcripts import read_transcripts

    manifest = write_stimuli(
        Progress("stimuli made:", None, made),
        args.out,
        listeners,
        seed=args.seed,
        each_once=args.each_once,
        practice_items=args.practice,
        transcripts=read_transcripts(args.speech, items),
    )
    print(f"{len(manifest)} stimuli, and an order for {', '.join(first_few(list(listeners), 10))}")
    tone_dbfs = 20 * math.log10(read_mono(args.out / "calibration.wav").std())
    peak_dbfs = max(row["peak_dbfs"] or -math.inf for row in manifest)
    print(
        f"calibration.wav is at {tone_dbfs:.1f} dBFS. If you play it at 65 dB SPL, "
        f"the highest peak of any stimulus is {65 + peak_dbfs - tone_dbfs:.0f} dB SPL."
    )
    if silent := [row["file"] for row in manifest if row["rms_dbfs"] is None]:
        outputs.say(f"warning: {len(silent)} masks kept nothing, as in {silent[0]}")
