"""Opening the view, or saying what to install for it."""

import argparse
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.extras import needs_extra

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

DEFAULT_PORT = 8080
FRAME_PERIOD = 0.04  # s
PLOT_SECONDS = 8.0


def add_port_flag(parser: argparse.ArgumentParser) -> None:
    """Declare `--port`."""
    summary = "of the view, or the next that is free (default: %(default)s)"
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="N", help=summary)


@contextlib.contextmanager
def open_view(port: int, title: str) -> Iterator["View"]:
    """Serve the page on `port`, or on the next that is free, and print its address."""
    if not 0 <= port < 1 << 16:
        raise SoftLocomotionError(f"the viewer's port should be from 0 to 65535, not {port}")
    with needs_extra("view"):
        from soft_locomotion.viewer.server import serving, url
        from soft_locomotion.viewer.view import View

    with serving(port) as server:
        view = View(server, title)
        print(f"Viewer: {url(server)}", flush=True)
        yield view
