"""Write a model as ONNX, for programs without torch, or as a compact checkpoint to share.

examples:
  earmask export --model live -o live.onnx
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
    options.add_mask(parser)
    options.add_attenuation_limit(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def run(args: argparse.Namespace) -> int:
    from earmask.inference.export import export_onnx
    from earmask.models import checkpoint

    suffix = args.out.suffix.lower()
    if suffix not in (".onnx", ".ckpt"):
        raise EarmaskError(f"{args.out}: the output must end in .onnx or .ckpt")
    if suffix == ".ckpt" and (args.mask != "soft" or args.attenuation_limit is not None):
        raise EarmaskError("--mask and --attenuation-limit are stored only in ONNX files")
    model = checkpoint.locate(args.model)
    outputs.claim(args.out.parent, [glob.escape(args.out.name)], args.overwrite, [model])
    module, record = checkpoint.load_model(args.model)
    if suffix == ".onnx":
        export_onnx(module, args.out, args.mask, args.attenuation_limit)
    else:
        checkpoint.save(args.out, module, record, compact=True)
    print(f"wrote {args.out} ({args.out.stat().st_size / 1e6:.1f} MB)")
    return 0
