"""Drive a running simulation or robot from this terminal's keyboard."""

import argparse
import importlib
import os
import signal
import subprocess
import sys
import time

from soft_locomotion.cli.common import Report
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.graph.discovery import discovery_environment
from soft_locomotion.graph.launcher import launcher_environment
from soft_locomotion.graph.parameters import GraphArguments
from soft_locomotion.nodes.keys import HELP
from soft_locomotion.util.extras import needs_extra
from soft_locomotion.util.interrupts import stop_requests

EXAMPLE = "--namespace sim"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.epilog = f"{HELP}\n{parser.epilog}"
    parser.add_argument("--namespace", default="", help="the namespace of the launch")
    parser.add_argument(
        "--discovery", default="localhost", help="where to look: localhost or subnet"
    )


def run(arguments: argparse.Namespace) -> Report:
    """Run the `keyboard` node until Ctrl-C."""
    values = {"namespace": arguments.namespace, "discovery": arguments.discovery}
    graph = parse_settings(GraphArguments, values, "drive")
    if not sys.stdin.isatty():
        raise SoftLocomotionError("drive needs a terminal on standard input")
    with needs_extra("ros"):
        importlib.import_module("rclpy")
    node = ["-m", "soft_locomotion.nodes.keyboard", "--ros-args", "-r", f"__ns:=/{graph.namespace}"]
    environment = os.environ | discovery_environment(graph.discovery) | launcher_environment()
    with (
        stop_requests() as stop,
        subprocess.Popen(
            [sys.executable, *node],
            env=environment,
            stdout=sys.stderr,
            # Ctrl-C would print a traceback while the node imports. It is passed on below.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
        ) as process,
    ):
        while process.poll() is None and not stop.is_set():
            time.sleep(0.05)
        process.terminate()
    status = process.returncode
    if status < 0:  # a signal: ours, or a crash
        status = 0 if stop.is_set() else 128 - status
    return Report({"status": status}, "", status)
