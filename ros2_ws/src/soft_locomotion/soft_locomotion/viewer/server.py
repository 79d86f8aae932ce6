"""A viser server that answers only its own page, on this machine.

viser lets any page open its socket, and has no setting for that. So the checks go in through
the `websockets` function that it calls to listen, and it is not allowed to run without them.
The panel of controls and its socket go in the same way.
"""

import asyncio
import contextlib
import http
import importlib.resources
import io
import json
import re
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import viser
import websockets.asyncio.server
from websockets.datastructures import Headers
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Response

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.viewer.frame import FRAME_PERIOD
from soft_locomotion.viewer.panel import Panel, Tab

_HOST = "127.0.0.1"
# Any port, so that ssh can forward another one. Any other name could be a website's.
_OWN_NAME = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
# The page unpacks its own scripts. It may fetch nothing from elsewhere, and nobody may frame it.
_CONTENT_POLICY = (
    "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
)
# A tab that goes silent, as behind a broken tunnel, is dropped after the sum of these, s.
# A shorter time would also drop a tab that is only busy.
_KEEPALIVE = {"ping_interval": 0.5, "ping_timeout": 9.0, "close_timeout": 0.5}
_HEARTBEAT = 0.5  # s; a page that hears nothing for 3 s says that it has no connection


class Server(viser.ViserServer):
    """viser's scene and figures, with a `panel` of controls beside them."""

    panel: Panel

    @property
    def url(self) -> str:
        """The page's address."""
        return f"http://{_HOST}:{self.get_port()}"

    def request_share_url(self, verbose: bool = True) -> None:
        """Do nothing. A page can ask for a public tunnel even while the button for it is hidden."""


@contextlib.contextmanager
def serving(port: int) -> Iterator[Server]:
    """Listen on `port`, or on the next that is free; with 0, on any. Print the address."""
    listen, guarded, panel = websockets.asyncio.server.serve, [], Panel()

    def listen_guarded(handler: Any, host: str, port: int, **options: Any) -> Any:
        serve_page = options["process_request"]

        def answer(connection: Any, request: Any) -> Any:
            if not _is_own_page(request.headers):
                return connection.respond(http.HTTPStatus.FORBIDDEN, "not the viewer's own page\n")
            if "Accept-Encoding" in request.headers:
                del request.headers["Accept-Encoding"]  # so that the page can be added to
            response = serve_page(connection, request)
            if response is not None:
                _add_panel(response)
                response.headers["Content-Security-Policy"] = _CONTENT_POLICY
            return response

        async def route(connection: Any) -> None:
            if connection.request.path == "/panel":
                await _serve_tab(panel, connection)
            else:
                await handler(connection)

        guarded.append(port)
        # viser counts upward from a busy port, and would wait for ever past the last one.
        usable = port if port < 1 << 16 else 0
        options.update(_KEEPALIVE, process_request=answer)
        return listen(route, host, usable, **options)

    with mock.patch.object(websockets.asyncio.server, "serve", listen_guarded), _no_banner():
        server = Server(_HOST, port, verbose=False)
    try:
        if not guarded:
            raise SoftLocomotionError(
                f"cannot keep other websites out of viser {viser.__version__}; "
                "install the version in constraints.txt"
            )
        server.panel = panel
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        server.gui.main_panel.float(x=12, y=12, width=270)
        print(f"Viewer: {server.url}", flush=True)
        yield server
    finally:
        panel.end()
        with _no_banner():
            server.stop()


def _is_own_page(headers: Headers) -> bool:
    """A browser names the page that opens a socket, and that page cannot change the name."""
    hosts = headers.get_all("Host")
    if len(hosts) != 1 or not _OWN_NAME.fullmatch(hosts[0]):
        return False
    return headers.get_all("Origin") in ([], [f"http://{hosts[0]}"])


def _no_banner() -> contextlib.AbstractContextManager[object]:
    return contextlib.redirect_stdout(io.StringIO())


def _add_panel(page: Response) -> None:
    """Add the panel's markup and script to an uncompressed `page`, and replace viser's title."""
    start, body_end, end = page.body.rpartition(b"</body>")
    if body_end:
        folder = importlib.resources.files(__package__)
        markup, script = ((folder / name).read_bytes() for name in ("panel.html", "panel.js"))
        start = start.replace(b"<title>Viser</title>", b"<title>soft_locomotion</title>", 1)
        page.body = start + markup + b'<script type="module">%b</script>' % script + body_end + end
        del page.headers["Content-Length"]
        page.headers["Content-Length"] = str(len(page.body))


async def _serve_tab(panel: Panel, connection: Any) -> None:
    """Take a tab's requests, and keep it up to date, until either side ends."""
    tab = Tab()
    panel.tabs.add(tab)
    sending = asyncio.create_task(_send_updates(panel, connection, tab))
    try:
        with contextlib.suppress(ConnectionClosed):
            async for message in connection:
                if message == "drawn":
                    tab.is_drawn = True
                else:
                    name, value = json.loads(message)
                    panel.ask(tab, str(name), value)
    finally:
        sending.cancel()
        panel.tabs.remove(tab)


async def _send_updates(panel: Panel, connection: Any, tab: Tab) -> None:
    sent, sent_at, ended = "", 0.0, False
    with contextlib.suppress(ConnectionClosed):
        while not ended:
            state = panel.for_page(tab)
            text, ended = json.dumps(state), state["ended"]
            if text != sent or time.monotonic() - sent_at > _HEARTBEAT:
                sent, sent_at = text, time.monotonic()
                await connection.send(text)
            await asyncio.sleep(FRAME_PERIOD)
        await connection.close()
