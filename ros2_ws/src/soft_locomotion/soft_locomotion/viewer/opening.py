"""Opening the view, or saying what to install for it."""

import argparse
import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.util.extras import needs_extra

if TYPE_CHECKING:
    from soft_locomotion.viewer.server import Server
    from soft_locomotion.viewer.view import View

DEFAULT_PORT = 8080

_Page = TypeVar("_Page")


def add_port_flag(parser: argparse.ArgumentParser) -> None:
    """Declare `--port`."""
    summary = "of the view, or the next that is free (default: %(default)s)"
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="N", help=summary)


def check_port(port: int) -> None:
    """Refuse what `open_page` would, so that a command can do so before its work."""
    if not 0 <= port < 1 << 16:
        raise SoftLocomotionError(f"the viewer's port should be from 0 to 65535, not {port}")
    with needs_extra("view"):
        import soft_locomotion.viewer.server  # noqa: F401


@contextlib.contextmanager
def open_page(port: int, make: Callable[["Server"], _Page]) -> Iterator[_Page]:
    """Serve what `make` draws on `port`, or on the next that is free, and print its address."""
    check_port(port)
    from soft_locomotion.viewer.server import serving, url

    with serving(port) as server:
        page = make(server)
        print(f"Viewer: {url(server)}", flush=True)
        yield page


def open_view(port: int, title: str) -> contextlib.AbstractContextManager["View"]:
    """Likewise, for the Go1's page."""
    check_port(port)
    from soft_locomotion.viewer.view import View

    return open_page(port, lambda server: View(server, title))
