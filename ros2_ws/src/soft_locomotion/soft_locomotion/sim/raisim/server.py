"""RaisimServer, which shows one world in RaiSim's own viewer."""

import contextlib
import os
import sys
import weakref
from collections.abc import Iterator
from typing import Any

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.sim.raisim.world import RobotWorld

PORT_VARIABLE = "SOFT_LOCOMOTION_RAISIM_PORT"


def requested_port() -> int | None:
    """Return the port that the user has asked for a server on, if any."""
    text = os.environ.get(PORT_VARIABLE, "").strip()
    if not text:
        return None
    if not (text.isdecimal() and len(text) <= 5 and 0 < int(text) < 65536):
        raise SoftLocomotionError(f"{PORT_VARIABLE} should be from 1 to 65535, not '{text:.20}'")
    if os.environ.get("SOFT_LOCOMOTION_LOOPBACK_ONLY"):
        raise SoftLocomotionError(
            f"RaisimServer cannot be bound to loopback; unset {PORT_VARIABLE}, "
            "or SOFT_LOCOMOTION_LOOPBACK_ONLY"
        )
    return int(text)


class Server:
    """Serves a world until `close`, or until it is dropped."""

    def __init__(self, raisimpy: Any, shown: RobotWorld, port: int) -> None:
        self._server = raisimpy.RaisimServer(shown.world)
        self._server.launchServer(port)
        self._server.focusOn(shown.robot)
        # The server's thread reads the world, so the world has to outlive it.
        self.close = weakref.finalize(self, _stop, self._server, shown)
        print(f"RaisimServer listens on port {port} of every interface.", file=sys.stderr)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Keep the server's thread from reading the world while it changes."""
        self._server.lockVisualizationServerMutex()
        try:
            yield
        finally:
            self._server.unlockVisualizationServerMutex()


def _stop(server: Any, shown: RobotWorld) -> None:
    server.killServer()
