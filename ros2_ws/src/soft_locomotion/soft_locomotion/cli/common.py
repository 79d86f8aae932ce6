"""What the subcommands share."""

import argparse
import contextlib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from soft_locomotion.errors import SoftLocomotionError

INTERRUPTED = 130


@dataclass(frozen=True)
class Report:
    """A command's result: `values` for `--json`, `text` otherwise, and the exit status."""

    values: dict[str, Any]
    text: str
    status: int = 0


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the usage."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        # Otherwise -1e-3 and -inf would be taken for flags.
        self._negative_number_matcher = re.compile(r"^-(\.?\d|inf$|nan$)")

    def error(self, message: str) -> NoReturn:
        """Raise instead of exiting."""
        raise SoftLocomotionError(f"{message} (see '{self.prog} --help')")


def add_json_flag(parser: argparse.ArgumentParser, default: object = False) -> None:
    """Declare `--json`."""
    parser.add_argument(
        "--json", action="store_true", default=default, help="print one JSON object"
    )


def action_adder(
    parser: argparse.ArgumentParser,
) -> Callable[[str, str, str], argparse.ArgumentParser]:
    """Return what adds an action to a command, from its name, summary and example arguments."""
    actions = parser.add_subparsers(dest="action", required=True)

    def add(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        epilog = f"example:\n  {parser.prog} {name} {example}".rstrip()
        action = actions.add_parser(name, help=summary, description=summary, epilog=epilog)
        add_json_flag(action, default=argparse.SUPPRESS)  # a default would undo an earlier --json
        return action

    return add


def finite_number(text: str) -> float:
    """Parse an argument that has to be a finite number."""
    with contextlib.suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a finite number")
