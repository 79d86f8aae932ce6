"""Choosing a subcommand, printing its report, and turning errors into one line."""

import contextlib
import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Sequence
from xml.etree import ElementTree

from soft_locomotion import cli
from soft_locomotion.cli.common import INTERRUPTED, Parser, Report, add_json_flag
from soft_locomotion.errors import BAD_INPUT, SoftLocomotionError
from soft_locomotion.files.resources import share_directory
from soft_locomotion.reports.data import jsonable
from soft_locomotion.reports.text import printable

_COMMANDS = sorted(
    {module.name for module in pkgutil.iter_modules(cli.__path__)} - {"main", "common"}
)


def _parser(argv: Sequence[str]) -> Parser:
    parser = Parser(
        prog="soft-locomotion",
        description="Train and run a Unitree Go1 on soft ground.",
        epilog="example:\n  soft-locomotion walk --ground foam\n  soft-locomotion walk --help",
    )
    version = ElementTree.parse(share_directory() / "package.xml").findtext("version")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    # A command starts sooner without the other commands' imports.
    for name in argv[:1] if argv and argv[0] in _COMMANDS else _COMMANDS:
        module = importlib.import_module(f"{cli.__name__}.{name}")
        epilog = f"example:\n  soft-locomotion {name} {module.EXAMPLE}"
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, epilog=epilog
        )
        module.add_arguments(command)
        add_json_flag(command)
        command.set_defaults(run=getattr(module, "run", None))  # or else each action has one
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    try:
        arguments = _parser(argv).parse_args(argv)
        with contextlib.redirect_stdout(sys.stderr):
            report: Report = arguments.run(arguments)
    except SoftLocomotionError as error:
        print(f"soft-locomotion: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("soft-locomotion: interrupted", file=sys.stderr)
        return INTERRUPTED
    if arguments.json or report.text:
        text = json.dumps(jsonable(report.values)) if arguments.json else printable(report.text)
        try:
            print(text, flush=True)
        except BrokenPipeError:  # as with `| head`; Python would try again when it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return report.status
