"""Choosing a subcommand, printing its report, and turning errors into one line."""

import argparse
import contextlib
import importlib
import json
import pkgutil
import sys
from collections.abc import Sequence

from soft_locomotion import cli
from soft_locomotion.cli.common import INTERRUPTED, Parser, Report, add_json_flag
from soft_locomotion.errors import BAD_INPUT, SoftLocomotionError
from soft_locomotion.reports.data import jsonable
from soft_locomotion.reports.text import printable

_COMMANDS = [
    module.name
    for module in pkgutil.iter_modules(cli.__path__)
    if module.name not in ("main", "common")
]


class _Version(argparse.Action):
    """Looks the version up only when asked, since that slows every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(parser.prog, version("soft_locomotion"))
        parser.exit()


def _parser(names: Sequence[str]) -> Parser:
    parser = Parser(
        prog="soft-locomotion",
        description="Train and run a Unitree Go1 on soft ground.",
        epilog="example:\n  soft-locomotion walk --ground foam",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    subcommands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in names:
        module = importlib.import_module(f"{cli.__name__}.{name}")
        subcommand = subcommands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"example:\n  soft-locomotion {name} {module.EXAMPLE}",
        )
        module.add_arguments(subcommand)
        add_json_flag(subcommand)
        subcommand.set_defaults(run=getattr(module, "run", None))  # or else each action has one
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    # A command starts sooner without the others' imports.
    names = argv[:1] if argv and argv[0] in _COMMANDS else _COMMANDS
    try:
        arguments = _parser(names).parse_args(argv)
        with contextlib.redirect_stdout(sys.stderr):
            report: Report = arguments.run(arguments)
    except SoftLocomotionError as error:
        print(f"soft-locomotion: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("soft-locomotion: interrupted", file=sys.stderr)
        return INTERRUPTED
    if arguments.json or report.text:
        print(json.dumps(jsonable(report.values)) if arguments.json else printable(report.text))
    return report.status
