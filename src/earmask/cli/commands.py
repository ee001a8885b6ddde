"""Subcommands. Each is a module with `add_arguments(parser)` and `run(args) -> int`.

A module's docstring is its help, and it imports nothing heavy outside `run`.
"""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Mapping
from importlib import import_module


def add_commands(
    parser: ArgumentParser, package: str, summaries: Mapping[str, str], metavar: str
) -> None:
    """Add a subcommand for each of `package`'s modules. The chosen one's `run` is `args.run`."""
    subparsers = parser.add_subparsers(required=True, metavar=metavar)
    for name, summary in summaries.items():
        module = import_module(f"{package}.{name.replace('-', '_')}")
        subparser = subparsers.add_parser(
            name,
            help=summary,
            description=module.__doc__,
            formatter_class=RawDescriptionHelpFormatter,
        )
        subparser.set_defaults(parser=subparser, run=getattr(module, "run", None))
        module.add_arguments(subparser)
        if hasattr(module, "run"):
            subparser.add_argument(
                "--plugin",
                action="append",
                default=[],
                metavar="FILE",
                help="a Python file or module that registers your own network, loss or measure",
            )
