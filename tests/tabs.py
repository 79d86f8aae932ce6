"""A stand-in for a browser's tab, which speaks viser's protocol and draws nothing."""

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


class Tab:
    def __init__(self, url, **options):
        self.socket = connect(
            url.replace("http", "ws"),
            subprotocols=[f"viser-v{viser.__version__}"],
            max_size=None,
            proxy=None,
            close_timeout=0.1,
            **{"origin": url, "max_queue": None, **options},
        )
        self.elements = {}
        self.send("ViewerCameraMessage", **_CAMERA)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, kind, **fields):
        self.socket.send(msgspec.msgpack.encode({"type": kind, **fields}))

    def read(self):
        """Take in all that has come, and return the elements of the panels by their ids."""
        while True:
            try:
                data = self.socket.recv(timeout=0)
            except TimeoutError:
                return self.elements
            size, packed = (int.from_bytes(data[at : at + 8], "little") for at in (0, 8))
            batch = msgspec.msgpack.decode(zstandard.decompress(data[16 : 16 + packed], size))
            for message in batch["messages"]:
                if message["type"] == "GuiUpdateMessage":
                    self.elements[message["uuid"]].update(message["updates"])
                elif message["type"].startswith("Gui") and "props" in message:
                    self.elements[message["uuid"]] = {**message, **message["props"]}

    def controls(self):
        return {e["label"]: e for e in self.read().values() if "label" in e and "value" in e}

    def set(self, label, value=True):
        """Move a control; without a value, press a button."""
        control = wait_until(lambda: self.controls().get(label))
        control["value"] = value
        self.send("GuiUpdateMessage", uuid=control["uuid"], updates={"value": value})

    def html(self):
        return "".join(element.get("content", "") for element in self.read().values())

    def shows(self, name):
        """Return the text of the readout with that id, or None."""
        found = re.search(f'id="{name}"[^>]*>([^<]*)<', self.html())
        return found and found[1]
