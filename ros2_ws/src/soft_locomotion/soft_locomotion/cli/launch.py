"""Start the ROS nodes of a launch file, without the ros2 command."""

import argparse
import importlib.util
import json
import tempfile
from pathlib import Path
from typing import Any

from soft_locomotion.bags.storage.folders import is_bag
from soft_locomotion.cli.common import Report
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.graph.definition import GRAPHS, default_text
from soft_locomotion.graph.processes import run_graph
from soft_locomotion.graph.recording import SHARED_MEMORY
from soft_locomotion.util.extras import install_advice

EXAMPLE = "sim ground:=foam slope:=20 duration:=30"
_STDOUT, _STDERR = 1, 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.add_argument("graph", choices=GRAPHS, help="the launch file's name without .launch.py")
    parser.add_argument("values", nargs="*", default=[], metavar="name:=value", help="see below")
    lines = []
    for graph, (kind, _) in GRAPHS.items():
        lines.append(f"arguments of {graph}, with their defaults:")
        for name, field in kind.model_fields.items():
            lines.append(f"  {f'{name}:={default_text(field.default)}':26}{field.description}")
        lines.append("")
    parser.epilog = "\n".join([*lines, parser.epilog or ""])


def run(arguments: argparse.Namespace) -> Report:
    """Run the graph until its duration is over, a node ends, or Ctrl-C."""
    _, build = GRAPHS[arguments.graph]
    graph = build(dict(map(_name_and_value, arguments.values)))
    if importlib.util.find_spec("rclpy") is None:
        raise SoftLocomotionError(
            f"rclpy is not installed; source a ROS 2 installation, or {install_advice('ros')}"
        )
    values: dict[str, Any] = {}
    # In memory, since the disk may be full.
    with tempfile.TemporaryDirectory(dir=SHARED_MEMORY) as folder:
        for name in graph.nodes.keys() & {"sim_bridge", "player", "recorder"}:
            graph.nodes[name]["summary_file"] = str(Path(folder, name))
        status = run_graph(graph, _STDERR if arguments.json else _STDOUT)
        for summary in sorted(Path(folder).iterdir()):
            values |= json.loads(summary.read_text())
    if "recorder" in graph.nodes and "bag" not in values:
        bag = Path(graph.nodes["recorder"]["folder"])
        values["bag"] = str(bag) if bag.is_dir() and is_bag(bag) else None
        values["recording_error"] = "the recorder ended without closing a bag"
    return Report({**values, "status": status}, "", status)


def _name_and_value(argument: str) -> tuple[str, str]:
    name, separator, value = argument.partition(":=")
    if not separator:
        raise SoftLocomotionError(f"'{argument}' should have the form name:=value")
    return name, value
