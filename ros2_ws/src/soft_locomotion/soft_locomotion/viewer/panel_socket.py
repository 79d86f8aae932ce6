"""Putting the panel on viser's page, and the socket through which a tab works it."""

import asyncio
import contextlib
import importlib.resources
import json
import time

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Response

from soft_locomotion.viewer.frame import FRAME_PERIOD
from soft_locomotion.viewer.panel import Panel, Tab

PATH = "/panel"
_HEARTBEAT = 0.5  # s; a page that hears nothing for long says that it has no connection


def add_panel(page: Response) -> None:
    """Add the panel's markup and script to an uncompressed `page`, and replace viser's title."""
    start, body_end, end = page.body.rpartition(b"</body>")
    if body_end:
        folder = importlib.resources.files(__package__)
        markup, script = ((folder / name).read_bytes() for name in ("panel.html", "panel.js"))
        start = start.replace(b"<title>Viser</title>", b"<title>soft_locomotion</title>", 1)
        page.body = start + markup + b'<script type="module">%b</script>' % script + body_end + end
        del page.headers["Content-Length"]
        page.headers["Content-Length"] = str(len(page.body))


async def converse(panel: Panel, connection: ServerConnection) -> None:
    """Take a tab's requests, and keep it up to date, until either side ends."""
    tab = Tab()
    panel.tabs.add(tab)
    telling = asyncio.create_task(_tell(panel, connection, tab))
    try:
        with contextlib.suppress(ConnectionClosed):
            async for message in connection:
                if message == "drawn":
                    tab.is_drawn = True
                else:
                    name, value = json.loads(message)
                    panel.ask(tab, str(name), value)
    finally:
        telling.cancel()
        panel.tabs.remove(tab)


async def _tell(panel: Panel, connection: ServerConnection, tab: Tab) -> None:
    told, told_at, ended = "", 0.0, False
    with contextlib.suppress(ConnectionClosed):
        while not ended:
            state = panel.for_page(tab)
            text, ended = json.dumps(state), state["ended"]
            if text != told or time.monotonic() - told_at > _HEARTBEAT:
                told, told_at = text, time.monotonic()
                await connection.send(text)
            await asyncio.sleep(FRAME_PERIOD)
        await connection.close()
