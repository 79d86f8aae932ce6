"""What the executables that `ros2 run` and `ros2 launch` start have in common."""

import importlib
import os
import signal
import sys


def run(node: str) -> None:
    """Import the node of that name, run it, and exit with its status."""
    # Until the node takes over Ctrl-C there is nothing to clean up. A KeyboardInterrupt would
    # print a traceback, and some compiled modules would turn it into an ImportError.
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    sys.exit(importlib.import_module(f"soft_locomotion.nodes.{node}").main())
