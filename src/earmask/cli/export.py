"""Write a model as ONNX, for programs without torch, or as a compact checkpoint to share.

examples:
  earmask export --model live --rate 48000 -o live.onnx
  earmask export --model runs/mine -o mine.ckpt
"""

import argparse
import glob
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.cli import options, outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "-o", "--out", type=Path, required=True, metavar="FILE", help="ending in .onnx or .ckpt"
    )
    parser.add_argument(
        "--rate", type=int, metavar="HZ", help="of the graph's input and output (default: 16000)"
    )
    options.add_mask(parser)
    options.add_attenuation_limit(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def run(args: argparse.Namespace) -> int:
    from earmask._core.grid import SAMPLE_RATE
    from earmask.inference.export import export_onnx
    from earmask.models import checkpoint

    suffix = args.out.suffix.lower()
    if suffix not in (".onnx", ".ckpt"):
        raise EarmaskError(f"{args.out}: the output must end in .onnx or .ckpt")
    if suffix == ".ckpt" and (args.mask, args.attenuation_limit, args.rate) != ("soft", None, None):
        raise EarmaskError("--rate, --mask and --attenuation-limit are stored only in ONNX files")
    model = checkpoint.locate(args.model)
    outputs.claim(args.out.parent, [glob.escape(args.out.name)], args.overwrite, [model])
    module, record = checkpoint.load_model(args.model)
    if suffix == ".onnx":
        rate = SAMPLE_RATE if args.rate is None else args.rate
        report = export_onnx(module, args.out, rate, args.mask, args.attenuation_limit)
        print(
            f"agreement with the package: {report.agreement_db:.0f} dB\n"
            f"latency: {report.latency_ms:.1f} ms, with the wait for a step\n"
            f"a step of {report.step_ms:g} ms takes {report.median_ms:.2f} ms on one thread "
            f"({report.p99_ms:.2f} ms at the 99th percentile)"
        )
    else:
        checkpoint.save(args.out, module, record, compact=True)
    print(f"wrote {args.out} ({args.out.stat().st_size / 1e6:.1f} MB)")
    return 0
