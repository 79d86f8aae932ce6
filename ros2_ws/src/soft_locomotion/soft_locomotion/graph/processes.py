"""A graph as child processes, for machines without `ros2 launch`."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Collection
from typing import Any

from soft_locomotion.graph.definition import OPTIONAL_NODES, Graph
from soft_locomotion.util.interrupts import stop_requests

_POLL = 0.01  # s
GRACE = 15.0  # s for a node to end by itself, which may be in the middle of compiling


def run_graph(graph: Graph, stdout: int) -> int:
    """Run until a node ends or a signal comes, end the rest, and return the worst exit status.

    The end of an optional node is reported, and the others go on.

    Args:
        graph: what to start.
        stdout: the file descriptor that the nodes print to.
    """
    nodes: dict[str, subprocess.Popen[bytes]] = {}
    ended_unasked: set[str] = set()
    with stop_requests() as stop:
        try:
            for executable, parameters in graph.nodes.items():
                nodes[executable] = subprocess.Popen(
                    _command(executable, parameters, graph.namespace),
                    env={**os.environ, **graph.environment},
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    # Ctrl-C then comes here alone, and cannot catch a node in an import.
                    start_new_session=True,
                )
            while not stop.is_set() and ended_unasked <= OPTIONAL_NODES:
                time.sleep(_POLL)
                for name, node in nodes.items():
                    if name not in ended_unasked and node.poll() is not None:
                        ended_unasked.add(name)
                        if name in OPTIONAL_NODES:
                            _warn(f"the {name} has ended (status {node.returncode})")
        finally:
            _end(nodes.values())
    failures = [
        node.returncode
        for name, node in nodes.items()
        if has_failed(node.returncode, was_asked_to_end=name not in ended_unasked)
    ]
    return max((code if code > 0 else 128 - code for code in failures), default=0)


def has_failed(returncode: int, was_asked_to_end: bool) -> bool:
    """Return whether a node's end makes either launcher exit with a status other than 0.

    Args:
        returncode: its exit status, or minus the signal that ended it.
        was_asked_to_end: whether the graph was already being stopped.
    """
    # A node that is still starting has no handler yet, and the signal itself ends it.
    return returncode != 0 and not (
        was_asked_to_end and -returncode in (signal.SIGINT, signal.SIGTERM)
    )


def _warn(event: str) -> None:
    # Standard error may be a file on the very disk that has filled up.
    with contextlib.suppress(OSError):
        print(f"warning: {event}; the rest goes on", file=sys.stderr, flush=True)


def _command(executable: str, parameters: dict[str, Any], namespace: str) -> list[str]:
    command = [sys.executable, "-m", f"soft_locomotion.nodes.{executable}", "--ros-args"]
    for name, value in parameters.items():
        # JSON is YAML, and its quotes keep a file name such as 12 or "a: b" a string.
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return [*command, "-r", f"__ns:={namespace}"]


def _end(nodes: Collection["subprocess.Popen[bytes]"]) -> None:
    """All are told before any is waited for, since the recorder waits for the others."""
    for node in nodes:
        node.terminate()
        node.send_signal(signal.SIGCONT)  # a suspended one could not obey
    for node in nodes:
        try:
            node.wait(GRACE)
        except subprocess.TimeoutExpired:
            node.kill()
            node.wait()
