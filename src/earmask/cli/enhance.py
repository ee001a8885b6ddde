"""Clean audio files, folders or a pipe.

The output keeps the input's rate, channels, length, timing and level. Files that are already
there are kept, so the same command continues an interrupted folder.

examples:
  earmask enhance noisy.wav -o clean.wav
  earmask enhance recordings/ -o cleaned/ --attenuation-limit 12
  earmask enhance talk.mkv -o talk.flac
  arecord -t raw -f S16_LE -r 16000 | earmask enhance - -o - --rate 16000 --model live | ...
"""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from earmask import EarmaskError
from earmask._core.atomic import write_figure
from earmask.cli import options, outputs

if TYPE_CHECKING:
    from earmask.files.enhancing import FileEnhancer
    from earmask.files.jobs import Job
    from earmask.files.overview import Overview

_ENCODINGS = {"pcm16": "PCM_16", "pcm24": "PCM_24", "pcm32": "PCM_32", "float": "FLOAT"}
_FORMATS = ("wav", "flac", "aiff", "sph", "mp3", "ogg", "opus", "m4a", "raw")
# Matplotlib is not safe to use from several threads.
_DRAWING = Lock()


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="file, folder, or - for a pipe")
    add("-o", "--out", required=True, help="file, folder, or - for a pipe")
    add("--overwrite", action="store_true", help="replace existing outputs (never an input)")
    options.add_model(parser)
    options.add_mask(parser)
    options.add_attenuation_limit(parser)
    options.add_compute(parser)

    add = parser.add_argument_group("output").add_argument
    add("--format", type=str.lower, choices=_FORMATS, help="default: the input's; raw needs -o -")
    add("--encoding", choices=_ENCODINGS, help="default: the input's; float never clips")
    add("--downmix", action="store_true", help="average the channels into one")
    add("--save-mask", action="store_true", help="also write OUTPUT.mask.npy")
    add("--picture", action="store_true", help="also write OUTPUT.png: input, mask and result")

    add = parser.add_argument_group("raw PCM on standard input").add_argument
    add("--rate", type=int, metavar="HZ", help="its sample rate; without this, WAV is expected")
    add("--channels", type=options.positive_int, metavar="N", help="default: 1")
    add("--input-encoding", choices=_ENCODINGS, help="little-endian; default: pcm16")


def run(args: Namespace) -> int:
    _check(args)
    from earmask.audio import AudioInfo
    from earmask.files.enhancing import FileEnhancer
    from earmask.files.jobs import plan
    from earmask.inference.stream import mask_options

    mask_options(args.mask, args.attenuation_limit)  # refused once, rather than for every file
    jobs = plan(
        args.inputs,
        args.out,
        suffix=args.format and f".{args.format}",
        mask=args.save_mask,
        picture=args.picture,
        overwrite=args.overwrite,
    )
    raw_input = None
    if args.rate is not None:
        encoding = _ENCODINGS[args.input_encoding or "pcm16"]
        raw_input = AudioInfo(args.rate, args.channels or 1, 0, "RAW", encoding)
    enhancer = FileEnhancer(
        options.load_model(args.model, args),
        {"mask": args.mask, "attenuation_limit_db": args.attenuation_limit},
        _draw,
        encoding=_ENCODINGS.get(args.encoding),
        downmix=args.downmix,
        raw_input=raw_input,
        raw_output=args.format == "raw" if args.format else raw_input is not None,
    )
    # `kill` then unwinds like Ctrl-C, which removes half-written files.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _work(enhancer, jobs, args)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _check(args: Namespace) -> None:
    from_pipe, to_pipe = args.inputs == [Path("-")], args.out == "-"
    if not args.out:
        raise EarmaskError("-o is empty")
    if args.rate is None and (args.channels or args.input_encoding):
        raise EarmaskError("--channels and --input-encoding describe raw PCM, which needs --rate")
    if args.rate is not None and not from_pipe:
        raise EarmaskError("--rate describes raw PCM on standard input (-); files keep their rate")
    if to_pipe and args.format not in (None, "wav", "raw"):
        raise EarmaskError(f"standard output takes --format wav or raw, not {args.format}")
    if args.format == "raw" and not to_pipe:
        raise EarmaskError("--format raw is for standard output (-o -)")
    if (from_pipe and os.isatty(0)) or (to_pipe and os.isatty(1)):
        raise EarmaskError("- stands for a pipe of audio, but this is a terminal")


def _work(enhancer: "FileEnhancer", jobs: Sequence["Job"], args: Namespace) -> int:
    stale = dict.fromkeys(job for job in jobs if not args.overwrite and job.has_stale_audio())
    for job in stale:
        outputs.say(
            f"error: {job.audio}: was not made from {job.source} as it is now; delete it to redo it"
        )
    if not args.overwrite:
        jobs = [job.unfinished() for job in jobs if job not in stale]
    done, failed = _enhance(enhancer, [job for job in jobs if job.outputs])
    failed += stale
    if len(jobs) + len(stale) == 1 and (done or failed):
        if done and args.out != "-":
            print(f"wrote {', '.join(map(str, done[0].outputs))}", file=sys.stderr)
    else:
        summary = (
            f"{args.out}: {sum(bool(job.audio) for job in done)} enhanced, {len(failed)} failed"
        )
        if kept := sum(not job.audio for job in jobs):
            summary += f", {kept} already there (--overwrite replaces them)"
        if added := sum(not job.audio for job in done):
            summary += f"; added only the mask or picture of {added}"
        print(summary, file=sys.stderr)
    return 1 if failed else 0


def _enhance(enhancer: "FileEnhancer", jobs: Sequence["Job"]) -> tuple[list["Job"], list["Job"]]:
    """Do the jobs, naming each problem as it comes. Returns those done and those that failed."""
    from earmask._core.progress import Progress
    from earmask.files.scheduling import in_batches, read_headers, run_batches

    headers = read_headers(jobs)
    batches = in_batches(jobs, headers, enhancer.batch_s)
    total_s = sum(info.seconds * info.channels for info in headers.values())
    done: list[Job] = []
    failed: list[Job] = []
    with (
        Progress("enhancing", total_s, disable=not total_s) as progress,
        closing(run_batches(enhancer.enhance, batches, progress.advance)) as results,
    ):
        for result in results:
            (failed if result.error else done).append(result.job)
            if result.error:
                progress.clear()
                outputs.say(f"error: {result.error}")
            elif result.clipped_samples:
                progress.clear()
                outputs.say(
                    f"warning: {result.job.audio}: {result.clipped_samples} samples passed full "
                    "scale and were clipped; WAV with --encoding float keeps them"
                )
            if result.was_stopped:
                raise KeyboardInterrupt("stopped; the output holds what had been read until then")
    return done, failed


def _draw(overview: "Overview", path: Path) -> None:
    with _DRAWING:
        from earmask.evaluation.plots import enhancement_figure

        panels = (overview.noisy.means(), overview.mask.means(), overview.enhanced.means())
        rate_hz, filterbank = overview.noisy.rate_hz, overview.filterbank
        write_figure(path, enhancement_figure(*panels, frame_rate=rate_hz, filterbank=filterbank))
