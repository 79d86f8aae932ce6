"""Opening the view, or saying what to install for it."""

import argparse
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import Robot
from soft_locomotion.util.extras import needs_extra

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

DEFAULT_PORT = 8080


def add_port_flag(parser: argparse.ArgumentParser) -> None:
    """Declare `--port`."""
    summary = "the browser view's port; if it is taken, the next free one is used"
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="N", help=summary)


def check_port(port: int) -> None:
    """Refuse a bad port or a missing viser. A command can call this before its long work."""
    if not 0 <= port < 1 << 16:
        raise SoftLocomotionError(f"the viewer's port should be from 0 to 65535, not {port}")
    with needs_extra("view"):
        import soft_locomotion.viewer.server  # noqa: F401


@contextlib.contextmanager
def open_view(port: int, title: str, robot: Robot) -> Iterator["View"]:
    """Serve the robot's page on `port`, or on the next that is free, and print its address."""
    check_port(port)
    from soft_locomotion.viewer.server import serving
    from soft_locomotion.viewer.view import View

    with serving(port) as server:
        yield View(server, title, robot)
