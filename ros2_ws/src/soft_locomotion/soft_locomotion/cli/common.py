"""What the commands share: their result, their parser, and the flags that several have."""

import argparse
import contextlib
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path

INTERRUPTED = 130


@dataclass(frozen=True)
class Report:
    """A command's result: `values` for `--json`, `text` otherwise, and the exit status.

    `main` converts arrays, paths and NaN for JSON, and removes control characters from the text.
    """

    values: dict[str, Any]
    text: str
    status: int = 0


Run = Callable[[argparse.Namespace], Report]


class _HelpFormatter(argparse.HelpFormatter):
    """Wraps a summary, keeps the lines of a list, and adds each flag's default if it is missing."""

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return text if "\n" in text else textwrap.fill(text, width)

    def _get_help_string(self, action: argparse.Action) -> str:
        text, default = action.help or "", action.default
        has_default = type(default) in (str, int, float) and default not in ("", argparse.SUPPRESS)
        return f"{text} (default: %(default)s)" if has_default and "default" not in text else text


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the usage."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=_HelpFormatter, **options)
        # Otherwise -1e-3 and -inf would be taken for flags.
        self._negative_number_matcher = re.compile(r"^-(\.?\d|inf$|nan$)")

    def error(self, message: str) -> NoReturn:
        """Raise instead of exiting."""
        message = re.sub(r"^argument (\S+): should", r"\1 should", message)
        raise SoftLocomotionError(f"{message} (see '{self.prog} --help')")


def action_adder(parser: argparse.ArgumentParser) -> Callable[[str, str, str, Run], Parser]:
    """Return what adds an action to a command: `add(name, summary, example arguments, run)`."""
    actions = parser.add_subparsers(dest="action", required=True, parser_class=Parser)

    def add(name: str, summary: str, example: str, run: Run) -> Parser:
        epilog = f"example:\n  {parser.prog} {name} {example}".rstrip()
        action = actions.add_parser(name, help=summary, description=summary, epilog=epilog)
        add_json_flag(action, default=argparse.SUPPRESS)  # a default would undo an earlier --json
        action.set_defaults(run=run)
        return action

    return add


def add_json_flag(parser: argparse.ArgumentParser, default: object = False) -> None:
    """Declare `--json`."""
    text = "print the result as one JSON object"
    parser.add_argument("--json", action="store_true", default=default, help=text)


def add_ground_flags(parser: argparse.ArgumentParser) -> None:
    """Declare `--ground` and `--slope`."""
    add, ground = parser.add_argument, "a preset that 'ground list' shows, or a ground file"
    add("--ground", default="mattress", metavar="NAME|FILE", help=ground)
    add("--slope", type=finite_number, default=0.0, metavar="PERCENT", help="uphill if above 0")


def add_robot_flag(parser: argparse.ArgumentParser, default: str = "") -> None:
    """Declare `--robot`. If `default` describes another robot than the Go1, its value is None."""
    text = f"go1, go1_worn or a robot file (default: {default or 'go1'})"
    parser.add_argument(
        "--robot", default=None if default else "go1", metavar="NAME|FILE", help=text
    )


def add_backend_flag(parser: argparse.ArgumentParser) -> None:
    """Declare `--backend`."""
    text = "the simulator: native, mujoco or raisim"
    parser.add_argument("--backend", default="native", metavar="NAME", help=text)


def finite_number(text: str) -> float:
    """Parse an argument that has to be a finite number."""
    with contextlib.suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a finite number")


def number_up_to(most: float) -> Callable[[str], float]:
    """Return the parser of a number above 0 and at most `most`."""

    def number(text: str) -> float:
        if not 0.0 < finite_number(text) <= most:
            raise argparse.ArgumentTypeError(f"should be above 0 and at most {most:g}")
        return float(text)

    return number


def count_up_to(most: int) -> Callable[[str], int]:
    """Return the parser of a whole number from 1 to `most`."""

    def count(text: str) -> int:
        if not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"should be from 1 to {most}")
        return int(text)

    return count


def out_file(given: str, default_name: str, suffixes: Sequence[str]) -> Path:
    """Return the file that `--out` names, or the one of that default name in its folder."""
    out = user_path(given)
    if given.endswith("/") or out.is_dir():
        return out / default_name
    if out.suffix.lower() not in suffixes:
        raise SoftLocomotionError(f"--out should be a folder, or a file that ends in {suffixes[0]}")
    return out
