"""Time each stage, whole enhancement, streaming and training on this machine.

By default it times every shipped model: on one clip of 3 s and one of 60 s on a CPU, and on 1 and
on 512 clips of 4 s on a GPU. It prints a table, and writes bench.json and bench.png.

examples:
  earmask bench
  earmask bench --device cuda --model healy2014 --batch 64 512 --seconds 4 -o h100
"""

import argparse
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.cli import options, outputs

_OWN_FOLDER = Path("earmask-bench")
_FILES = ("bench.json", "bench.png")
_MAX_AUDIO_S = {"cpu": 1_200, "cuda": 10_000}  # in one batch; stages hold whole clips in memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_model(parser, several=True)
    options.add_compute(parser, "1", "each that the device has")
    parser.set_defaults(precision=None, threads=1)
    options.add_list(parser, "--batch", type=options.positive_int, metavar="N", help="clips a call")
    options.add_list(parser, "--seconds", type=float, metavar="S", help="clip lengths")
    add("--budget", type=float, default=0.5, metavar="S", help="a measurement (default: 0.5)")
    options.add_list(
        parser,
        "--onnx",
        type=int,
        metavar="HZ",
        help="also export each model at these rates, and time a step",
    )
    add("--no-training", action="store_true", help="leave out the training steps")
    outputs.add_folder(parser, _OWN_FOLDER, "replace an earlier benchmark in the -o given")


def run(args: argparse.Namespace) -> int:
    import torch

    from earmask._core.devices import checked_device
    from earmask.models.checkpoint import shipped_names

    device = checked_device(args.device)
    on_gpu = device.type == "cuda"
    batches = args.batch or ([1, 512] if on_gpu else [1])
    lengths_s = args.seconds or ([4] if on_gpu else [3, 60])
    limit_s = _MAX_AUDIO_S[device.type]
    if not all(0.1 <= length_s <= limit_s / max(batches) for length_s in lengths_s):
        raise EarmaskError(f"clips must last 0.1 s or more, and a batch at most {limit_s} s in all")
    if not 0 < args.budget <= 60:
        raise EarmaskError(f"--budget is {args.budget}, not above 0 and up to 60 s")
    outputs.claim(args.out, _FILES, args.overwrite or args.out is _OWN_FOLDER)
    outputs.prepare_folder(args.out)
    json_path, plot_path = (args.out / name for name in _FILES)

    from earmask.bench import output
    from earmask.bench.suite import Measurement, Suite

    torch.set_num_threads(args.threads)
    suite = Suite(device, args.budget)
    rows: list[Measurement] = []
    names, precisions = args.model or shipped_names(), args.precision and [args.precision]
    for row in suite.rows(
        names, precisions, batches, lengths_s, not args.no_training, args.onnx or ()
    ):
        print(output.line(row) if rows else f"{output.HEADER}\n{output.line(row)}", flush=True)
        rows.append(row)
    conditions = suite.conditions()
    output.write_measurements(json_path, rows, conditions)
    output.write_plot(plot_path, rows, conditions)
    rates = ", ".join(
        f"{rate:,.0f} in {name}" for name, rate in conditions["matrix_gflops"].items()
    )
    print(f"\nceilings: {conditions['memory_gb_per_s']:,.0f} GB/s; GFLOP/s {rates}")
    print(f"wrote {json_path} and {plot_path}")
    return 0
