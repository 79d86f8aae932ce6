"""The `keyboard` node: driving from a terminal.

A terminal does not say when a key comes up. So a key drives for as long as it repeats, and the
robot stands still once it does not: when the key is let go, or the window loses the focus. The
command ends 0.2 s after the last repeat, or 0.7 s after a single press. Pasted text is ignored.
"""

import contextlib
import math
import os
import re
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from std_msgs.msg import String
from std_srvs.srv import Trigger

from soft_locomotion.control.velocity_source import STAND_STILL, Velocity
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.nodes.keys import HELP, KEY_DIRECTIONS, KEY_REQUESTS, KEY_SPEED_STEPS
from soft_locomotion.nodes.messages import twist_message
from soft_locomotion.nodes.runtime import LATCHED, OUTPUT, Runtime, run_node
from soft_locomotion.robot.urdf import BASE_FRAME
from soft_locomotion.safety.modes import REQUESTS, Request

# Many special keys arrive as an escape sequence that ends in a capital, which is not that letter.
_KEY = re.compile(r"\x1b\[+[0-?]*[@-~]?|\x1bO?[!-~]?|.", re.DOTALL)
_PASTE_BEGINS, _PASTE_ENDS = "\x1b[200~", "\x1b[201~"
_LONGEST_PASTE = 0.5  # s; should its end be lost, the stop key works again after this
_FIRST_REPEAT = 0.7  # s; X11 waits 0.66 s before it repeats a key
_NEXT_REPEAT = 0.2  # s
_PERIOD = 0.05  # s


class KeyboardNode:
    """Publishes `cmd_vel` only while a key is held, so that other sources can take turns."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, node = runtime, runtime.node
        self._clients = {name: node.create_client(Trigger, name) for name in REQUESTS}
        self._publisher: Any = None
        self._mode = f"no robot in {node.get_namespace()} yet"
        self._speed, self._direction, self._held_until = 0.4, STAND_STILL, -math.inf
        self._line, self._pasting_until = "", -math.inf
        self._erase = "\r\x1b[K" if sys.stdout.isatty() else ""
        node.create_subscription(String, "mode", self._on_mode, LATCHED)

    def run(self, terminal: int) -> None:
        """Read keys until asked to stop, or until the terminal goes."""
        print(HELP, flush=True)
        while not self._runtime.stop.is_set():
            if select.select([terminal], [], [], _PERIOD)[0]:
                typed = os.read(terminal, 1024).decode(errors="replace")
                if not typed:
                    break
                self._on_keys([key for key in _KEY.findall(typed) if not self._is_pasted(key)])
            self._runtime.spin_once(0.001)
            self._connect()
            if self._direction != STAND_STILL:
                self._drive(self._direction if time.monotonic() < self._held_until else STAND_STILL)
            self._show()
        if self._direction != STAND_STILL:
            self._drive(STAND_STILL)
        print()

    def _is_pasted(self, key: str) -> bool:
        if key in (_PASTE_BEGINS, _PASTE_ENDS):
            self._pasting_until = time.monotonic() + _LONGEST_PASTE * (key == _PASTE_BEGINS)
            return True
        return time.monotonic() < self._pasting_until

    def _on_keys(self, keys: list[str]) -> None:
        # Nobody types several different keys in one read. It is a paste that the terminal has not
        # marked, or a backlog, and may only stop.
        if len(set(keys)) > 2:
            keys = [" "] if " " in keys else ["paste"]
        for key in keys:
            direction = KEY_DIRECTIONS.get(key.replace("\x1bO", "\x1b["))
            if direction:
                wait = _NEXT_REPEAT if direction == self._direction else _FIRST_REPEAT
                self._direction, self._held_until = direction, time.monotonic() + wait
                continue
            self._held_until = -math.inf
            if key in KEY_SPEED_STEPS:
                self._speed = min(max(self._speed + KEY_SPEED_STEPS[key], 0.1), 1.0)
            elif key in KEY_REQUESTS:
                self._ask(KEY_REQUESTS[key])

    def _connect(self) -> None:
        """Publish whichever kind of `cmd_vel` the controller turns out to take."""
        if self._publisher is not None:
            return
        node = self._runtime.node
        for reader in node.get_subscriptions_info_by_topic(node.resolve_topic_name("cmd_vel")):
            if reader.node_name == "controller":
                kind = TwistStamped if reader.topic_type.endswith("Stamped") else Twist
                self._publisher = node.create_publisher(kind, "cmd_vel", OUTPUT)
                return

    def _drive(self, direction: Velocity) -> None:
        self._direction = direction
        if self._publisher is None:
            return
        message = twist_message(self._velocity())
        if self._publisher.msg_type is TwistStamped:
            message = TwistStamped(twist=message)
            message.header.stamp = self._runtime.node.get_clock().now().to_msg()
            message.header.frame_id = BASE_FRAME
        self._publisher.publish(message)

    def _velocity(self) -> list[float]:
        return list(self._speed * np.array(self._direction))

    def _ask(self, request: Request) -> None:
        client = self._clients[request]
        if client.service_is_ready():
            client.call_async(Trigger.Request()).add_done_callback(self._on_reply)
        else:
            self._say(f"nothing answers to {client.srv_name}")

    def _on_reply(self, future: Any) -> None:
        if not future.result().success:
            self._say(future.result().message)

    def _on_mode(self, message: Any) -> None:
        self._mode = message.data

    def _say(self, text: str) -> None:
        print(f"{self._erase}{text}", flush=True)
        self._line = ""

    def _show(self) -> None:
        command = " ".join(f"{value:+.1f}" for value in self._velocity())
        hint = {"passive": "  (U stands up)", "standing": "  (G lets it walk)"}.get(self._mode, "")
        line = f"{self._mode:14} speed {self._speed:.1f}  command {command}{hint}"
        if line != self._line:
            self._line = line
            print(f"{self._erase}{line}", end="" if self._erase else "\n", flush=True)


@contextlib.contextmanager
def _single_keys() -> Iterator[int]:
    if not sys.stdin.isatty():
        raise SoftLocomotionError("driving by keyboard needs a terminal on standard input")
    terminal = sys.stdin.fileno()
    before = termios.tcgetattr(terminal)

    def take_over(*_signal: object) -> None:
        """Also drops what has been typed so far, which after a suspension would be obeyed late."""
        tty.setcbreak(terminal)
        mode = termios.tcgetattr(terminal)
        # Ctrl-S, Ctrl-Z and Ctrl-backslash would each take the stop key away.
        mode[tty.IFLAG] &= ~termios.IXON
        mode[tty.CC][termios.VSUSP] = mode[tty.CC][termios.VQUIT] = b"\0"
        termios.tcsetattr(terminal, termios.TCSAFLUSH, mode)
        with contextlib.suppress(OSError):  # it may be open for reading only
            os.write(terminal, b"\x1b[?2004h")  # asks for pastes to be marked

    take_over()
    signal.signal(signal.SIGCONT, take_over)
    try:
        yield terminal
    finally:
        signal.signal(signal.SIGCONT, signal.SIG_DFL)
        with contextlib.suppress(termios.error, OSError):
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)
            os.write(terminal, b"\x1b[?2004l")


def _serve(runtime: Runtime) -> None:
    with _single_keys() as terminal:
        KeyboardNode(runtime).run(terminal)


def main() -> int:
    """Run the node."""
    return run_node("keyboard", _serve)


if __name__ == "__main__":
    sys.exit(main())
