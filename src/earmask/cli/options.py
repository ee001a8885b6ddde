"""Options that mean the same in every command."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earmask.inference import Enhancer


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def add_model(parser: argparse.ArgumentParser, several: bool = False) -> None:
    choices = "default, healy2014, live, a checkpoint or a run folder"
    if several:
        parser.add_argument("--model", action="append", help=f"{choices}; may be repeated")
    else:
        parser.add_argument("--model", default="default", help=choices)


def add_mask(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mask",
        choices=("soft", "binary"),
        default="soft",
        help="soft gains (default), or the paper's estimated binary mask",
    )


def add_attenuation_limit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--attenuation-limit", type=float, metavar="DB", help="turn nothing down by more than DB"
    )


def add_compute(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    parser.add_argument("--threads", type=positive_int, metavar="N", help="CPU threads to use")
    parser.add_argument(
        "--precision",
        choices=("auto", "float32", "bfloat16", "int8"),
        default="auto",
        help="the network's number format (default: the fastest that the device has)",
    )


def load_model(name: str, args: argparse.Namespace) -> "Enhancer":
    """Load a model as the options of `add_compute` ask."""
    import torch

    from earmask.inference import load

    if args.threads:
        torch.set_num_threads(args.threads)
    return load(name, args.device, args.precision)
