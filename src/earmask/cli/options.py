"""Options that mean the same in every command."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from earmask.inference import Enhancer


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def add_list(parser: argparse._ActionsContainer, option: str, **settings: Any) -> None:
    """An option that takes several values, and may be repeated."""
    parser.add_argument(option, nargs="+", action="extend", **settings)


def add_model(parser: argparse.ArgumentParser, several: bool = False) -> None:
    choices = "default, healy2014, live, a checkpoint or a run folder"
    if several:
        add_list(parser, "--model", help=f"one or more of {choices}")
    else:
        parser.add_argument("--model", default="default", help=f"{choices} (default: default)")


def add_enhanced(parser: argparse.ArgumentParser, help: str) -> None:
    add_list(parser, "--enhanced", type=Path, default=[], metavar="DIR", help=help)


def add_snrs(parser: argparse._ActionsContainer, help: str) -> None:
    add_list(parser, "--snr", type=float, metavar="DB", help=help)


def add_seed(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of all draws (default: 0)"
    )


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


def add_compute(
    parser: argparse.ArgumentParser,
    usual_threads: str = "one a core",
    usual_precision: str = "auto, the fastest that the device has",
) -> None:
    parser.add_argument("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    parser.add_argument(
        "--threads", type=positive_int, metavar="N", help=f"on the CPU (default: {usual_threads})"
    )
    parser.add_argument(
        "--precision",
        choices=("auto", "float32", "bfloat16", "int8"),
        default="auto",
        help=f"the network's number format (default: {usual_precision})",
    )


def load_enhancer(name: str, args: argparse.Namespace) -> "Enhancer":
    """Load a model as the options of `add_compute` ask."""
    import torch

    from earmask.inference import load

    if args.threads:
        torch.set_num_threads(args.threads)
    return load(name, args.device, args.precision)
