"""A graph as child processes, for machines without `ros2 launch`."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from typing import Any

from soft_locomotion.graph.definition import BYSTANDERS, Graph
from soft_locomotion.interrupts import stop_requests

_POLL = 0.01  # s
_GRACE = 15.0  # s for a node to end by itself, which may be in the middle of compiling


def run_graph(graph: Graph, stdout: int) -> int:
    """Run until a node ends or a signal comes, end the rest, and return the worst exit status.

    A bystander's end is reported, and changes nothing else.

    Args:
        graph: what to start.
        stdout: the file descriptor that the nodes print to.
    """
    nodes: list[subprocess.Popen[bytes]] = []
    bystanders: dict[str, subprocess.Popen[bytes]] = {}
    with stop_requests() as stop, contextlib.ExitStack() as cleanup:
        for executable, parameters in graph.nodes.items():
            node = subprocess.Popen(
                _command(executable, parameters, graph.namespace),
                env={**os.environ, **graph.environment},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                # Ctrl-C then comes here alone, and cannot catch a node half way through an import.
                start_new_session=True,
            )
            cleanup.callback(_end, node)
            if executable in BYSTANDERS:
                bystanders[executable] = node
            else:
                nodes.append(node)
        while not stop.is_set() and all(node.poll() is None for node in nodes):
            time.sleep(_POLL)
            for name in [name for name, node in bystanders.items() if node.poll() is not None]:
                _warn(f"the {name} has ended (status {bystanders.pop(name).returncode})")
        failures = [node.returncode for node in nodes if node.poll()]
        for node in (*nodes, *bystanders.values()):
            node.terminate()
    failures += [node.returncode for node in nodes if node.returncode not in (0, -signal.SIGTERM)]
    return max((code if code > 0 else 128 - code for code in failures), default=0)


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


def _end(node: "subprocess.Popen[bytes]") -> None:
    node.terminate()
    node.send_signal(signal.SIGCONT)  # a suspended one could not obey
    try:
        node.wait(_GRACE)
    except subprocess.TimeoutExpired:
        node.kill()
        node.wait()
