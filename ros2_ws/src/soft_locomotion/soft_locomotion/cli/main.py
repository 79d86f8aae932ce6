"""Choosing a subcommand, printing its report, and turning errors into one line."""

import contextlib
import importlib
import json
import pkgutil
import sys
from collections.abc import Sequence

from soft_locomotion import cli
from soft_locomotion.cli.common import INTERRUPTED, Parser, Report, add_json_flag
from soft_locomotion.errors import BAD_INPUT, SoftLocomotionError

_COMMANDS = {
    module.name: importlib.import_module(f"{cli.__name__}.{module.name}")
    for module in pkgutil.iter_modules(cli.__path__)
    if module.name not in ("main", "common")
}


def _parser() -> Parser:
    parser = Parser(
        prog="soft-locomotion",
        description="Train and run a Unitree Go1 on soft ground.",
        epilog="example:\n  soft-locomotion walk --ground foam",
    )
    subcommands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        subcommand = subcommands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"example:\n  soft-locomotion {name} {module.EXAMPLE}",
        )
        module.add_arguments(subcommand)
        add_json_flag(subcommand)
        subcommand.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    try:
        arguments = _parser().parse_args(argv)
        with contextlib.redirect_stdout(sys.stderr):
            report: Report = arguments.run(arguments)
    except SoftLocomotionError as error:
        print(f"soft-locomotion: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("soft-locomotion: interrupted", file=sys.stderr)
        return INTERRUPTED
    if arguments.json or report.text:
        print(json.dumps(report.values) if arguments.json else report.text)
    return report.status
