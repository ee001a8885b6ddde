"""Time each stage, whole enhancement, streaming and training on this machine.

examples:
  earmask bench
  earmask bench --device cuda --model healy2014 --batch 64 512 --seconds 4 -o h100
"""

import argparse
from pathlib import Path

from earmask.cli import options
from earmask.errors import EarmaskError

_MAX_AUDIO_S = {"cpu": 1_200, "cuda": 10_000}  # in one batch; stages hold whole clips in memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_model(parser, several=True)
    options.add_compute(parser)
    parser.set_defaults(precision=None, threads=1)
    add("--batch", nargs="+", type=options.positive_int, metavar="N", help="clips a call")
    add("--seconds", nargs="+", type=float, metavar="S", help="clip lengths")
    add("--budget", type=float, default=0.5, metavar="S", help="time for each measurement (0.5)")
    add("--no-training", action="store_true", help="leave out the training steps")
    add("-o", "--out", type=Path, help="folder for bench.json and bench.png (earmask-bench)")
    add("--overwrite", action="store_true", help="replace an earlier benchmark in --out")
    parser.epilog = (
        "By default: every shipped model in every precision that the device has, on one thread;\n"
        "one clip of 3 and of 60 s on a CPU, and 1 and 512 clips of 4 s on a GPU."
    )


def run(args: argparse.Namespace) -> int:
    import torch

    from earmask.inference.checkpoint import shipped_names
    from earmask.inference.precision import checked_device

    device = checked_device(args.device)
    on_gpu = device.type == "cuda"
    batches = args.batch or ([1, 512] if on_gpu else [1])
    lengths_s = args.seconds or ([4] if on_gpu else [3, 60])
    limit_s = _MAX_AUDIO_S[device.type]
    if not all(0.1 <= length_s <= limit_s / max(batches) for length_s in lengths_s):
        raise EarmaskError(f"clips must last 0.1 s or more, and a batch at most {limit_s} s in all")
    if not 0 < args.budget <= 60:
        raise EarmaskError(f"--budget is {args.budget}, not above 0 and up to 60 s")
    folder = args.out or Path("earmask-bench")
    json_path, plot_path = folder / "bench.json", folder / "bench.png"
    if args.out and not args.overwrite and (json_path.exists() or plot_path.exists()):
        raise EarmaskError(f"{folder}: holds a benchmark; pass --overwrite to replace it")
    folder.mkdir(parents=True, exist_ok=True)

    from earmask.evaluation.speed import output
    from earmask.evaluation.speed.suite import Row, Suite

    torch.set_num_threads(args.threads)
    suite = Suite(device, args.budget)
    rows: list[Row] = []
    names, precisions = args.model or shipped_names(), args.precision and [args.precision]
    for row in suite.rows(names, precisions, batches, lengths_s, not args.no_training):
        print(output.line(row) if rows else f"{output.HEADER}\n{output.line(row)}", flush=True)
        rows.append(row)
    conditions = suite.conditions()
    output.write_json(json_path, rows, conditions)
    output.write_plot(plot_path, rows, conditions)
    rates = ", ".join(
        f"{rate:,.0f} in {name}" for name, rate in conditions["matrix_gflops"].items()
    )
    print(f"\nceilings: {conditions['memory_gb_per_s']:,.0f} GB/s; GFLOP/s {rates}")
    print(f"wrote {json_path} and {plot_path}")
    return 0
