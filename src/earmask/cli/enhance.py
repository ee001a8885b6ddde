"""Clean audio files, folders or a pipe.

The output keeps the input's rate, channels, timing, level and tags. Files that are already
there are kept, so the same command continues an interrupted folder.

examples:
  earmask enhance noisy.wav -o clean.wav
  earmask enhance recordings/ -o cleaned/ --attenuation-limit 12
  earmask enhance clip.mp4 -o clean.mp4
  arecord -t raw -f S16_LE -r 16000 | earmask enhance - -o - --rate 16000 --model live | ...
"""

import math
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
from earmask._core.atomic import remove_abandoned, write_figure
from earmask.cli import options, outputs
from earmask.tables import first_few

if TYPE_CHECKING:
    from earmask.files.enhancing import FileEnhancer
    from earmask.files.jobs import Job
    from earmask.files.overview import Overview

_ENCODINGS = {"pcm16": "PCM_16", "pcm24": "PCM_24", "pcm32": "PCM_32", "float": "FLOAT"}
_FORMATS = ("wav", "flac", "aiff", "sph", "mp3", "ogg", "opus", "m4a", "raw")
_VIDEO_FORMATS = ("mp4", "mov", "mkv", "webm", "same")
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
    add(
        "--format",
        type=str.lower,
        choices=_FORMATS + _VIDEO_FORMATS,
        help="default: the input's, or wav for a video; same keeps videos too; raw needs -o -",
    )
    add("--encoding", choices=_ENCODINGS, help="default: the input's; float is never limited")
    add("--downmix", action="store_true", help="average the channels into one")
    add(
        "--separate-channels",
        action="store_true",
        help="clean each on its own, as for two microphones",
    )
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
    from earmask.files.provenance import Provenance, checksum
    from earmask.inference.stream import mask_options
    from earmask.models.checkpoint import locate

    mask_options(args.mask, args.attenuation_limit)  # refused once, rather than for every file
    skipped: list[Path] = []
    jobs = plan(
        args.inputs,
        args.out,
        suffix=args.format and f".{args.format}",
        mask=args.save_mask,
        picture=args.picture,
        overwrite=args.overwrite,
        skipped=skipped,
    )
    raw_input = None
    if args.rate is not None:
        encoding = _ENCODINGS[args.input_encoding or "pcm16"]
        raw_input = AudioInfo(args.rate, args.channels or 1, 0, "RAW", encoding)
    model = options.load_enhancer(args.model, args)
    stream_options = {
        "mask": args.mask,
        "attenuation_limit_db": args.attenuation_limit,
        "link_channels": not args.separate_channels,
    }
    settings = {
        "model": checksum(locate(args.model)),
        "precision": args.precision,
        "encoding": args.encoding,
        "downmix": args.downmix,
    }
    is_one_file = len(args.inputs) == 1 and not args.inputs[0].is_dir()
    enhancer = FileEnhancer(
        model,
        stream_options,
        _draw,
        Provenance(settings | stream_options, starts_records=not is_one_file),
        encoding=_ENCODINGS.get(args.encoding),
        downmix=args.downmix,
        raw_input=raw_input,
        raw_output=args.format == "raw" if args.format else raw_input is not None,
    )
    # `kill` then unwinds like Ctrl-C, which removes half-written files.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _work(enhancer, jobs, skipped, args)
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


def _work(
    enhancer: "FileEnhancer", jobs: Sequence["Job"], skipped: list[Path], args: Namespace
) -> int:
    from earmask.audio.formats import VIDEO_SUFFIXES

    for folder in {job.outputs[0].parent for job in jobs} if args.out != "-" else ():
        remove_abandoned(folder)
    stale = set()
    for job in () if args.overwrite else jobs:
        if objection := enhancer.provenance.objection(job):
            outputs.say(f"error: {objection}; to redo it, delete it or add --overwrite")
            stale.add(job)
    if not args.overwrite:
        jobs = [job.unfinished() for job in jobs if job not in stale]
    done, failed = _enhance(enhancer, [job for job in jobs if job.outputs])
    failed += stale
    if len(jobs) + len(stale) + len(skipped) == 1 and (done or failed):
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
        videos = sum(job.source.suffix.lower() in VIDEO_SUFFIXES for job in done if job.audio)
        if videos and not args.format:
            summary += (
                f"; {videos} video(s) written as sound only (--format same keeps the picture)"
            )
        if skipped:
            names = ", ".join(first_few(list(map(str, skipped)), 3))
            summary += f"; {len(skipped)} skipped for an unknown suffix ({names})"
        print(summary, file=sys.stderr)
    return 1 if failed else 0


def _enhance(enhancer: "FileEnhancer", jobs: Sequence["Job"]) -> tuple[list["Job"], list["Job"]]:
    """Do the jobs, naming each problem as it comes. Returns those done and those that failed."""
    from earmask._core.progress import Progress
    from earmask.files.scheduling import in_batches, read_headers, run_batches

    headers = read_headers(jobs)
    batches = in_batches(
        jobs, headers, enhancer.batch_s, 1 if enhancer.links_channels else math.inf
    )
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
            elif result.warning:
                progress.clear()
                outputs.say(f"warning: {result.warning}")
            if result.was_stopped:
                raise KeyboardInterrupt("stopped; the output holds what had been read until then")
    return done, failed


def _draw(overview: "Overview", path: Path) -> None:
    with _DRAWING:
        from earmask.evaluation.plots import enhancement_figure

        panels = (overview.noisy.means(), overview.mask.means(), overview.enhanced.means())
        rate_hz, filterbank = overview.noisy.rate_hz, overview.filterbank
        write_figure(path, enhancement_figure(*panels, frame_rate=rate_hz, filterbank=filterbank))
