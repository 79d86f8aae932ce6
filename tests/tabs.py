"""A stand-in for a browser's tab, which speaks to viser and to the panel, and draws nothing."""

import contextlib
import json
import re

import msgspec
import viser
import zstandard
from websockets.sync.client import connect

from support import wait_until

_CAMERA = {
    "wxyz": (1, 0, 0, 0),
    "position": (1, 1, 1),
    "look_at": (0, 0, 0),
    "up_direction": (0, 0, 1),
    **{"fov": 1.0, "near": 0.1, "far": 10.0, "image_height": 100, "image_width": 100},
}


def viewer_url(output):
    found = re.search(r"Viewer: (http://127\.0\.0\.1:\d+)\n", output)
    return found and found[1]


def open_socket(url, path="", **options):
    options = {"origin": url, "max_queue": None, **options}
    address = url.replace("http", "ws") + path
    return connect(address, max_size=None, proxy=None, close_timeout=0.1, **options)


def _waiting(socket):
    with contextlib.suppress(TimeoutError):
        while True:
            yield socket.recv(timeout=0)


class Tab:
    def __init__(self, url, drawn=True, **options):
        self.panel = open_socket(url, "/panel", **options)
        self.scene = open_socket(url, subprotocols=[f"viser-v{viser.__version__}"], **options)
        self.scene.send(msgspec.msgpack.encode({"type": "ViewerCameraMessage", **_CAMERA}))
        if drawn:
            self.panel.send("drawn")
        self._lines = set()
        self.elements, self._state = {}, {"controls": [], "lines": []}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.scene.close()
        self.panel.close()

    def state(self):
        """Return the newest that the panel has been told."""
        for text in _waiting(self.panel):
            self._state = json.loads(text)
            self._lines.update(self._state["lines"])
        return self._state

    def has_shown(self, text):
        """Return whether any line so far held `text`. A refusal, for one, goes away by itself."""
        self.state()
        return any(text in line for line in self._lines)

    def controls(self):
        return {control["name"]: control for control in self.state()["controls"]}

    def set(self, name, value=True):
        """Move a control; without a value, press a button."""
        wait_until(lambda: name in self.controls())
        self.panel.send(json.dumps([name, value]))

    def html(self):
        """Return viser's readouts, and the panel's lines of text."""
        for data in _waiting(self.scene):
            size, packed = (int.from_bytes(data[at : at + 8], "little") for at in (0, 8))
            batch = msgspec.msgpack.decode(zstandard.decompress(data[16 : 16 + packed], size))
            for message in batch["messages"]:
                if message["type"] == "GuiUpdateMessage":
                    self.elements[message["uuid"]].update(message["updates"])
                elif message["type"].startswith("Gui") and "props" in message:
                    self.elements[message["uuid"]] = {**message, **message["props"]}
        state, readouts = self.state(), (e.get("content", "") for e in self.elements.values())
        return "\n".join([*readouts, state.get("remark", ""), *state["lines"]])

    def shows(self, name):
        """Return the text of the readout with that id, or None."""
        found = re.search(f'id="{name}"[^>]*>([^<]*)<', self.html())
        return found[1] if found else self.state().get(name)
