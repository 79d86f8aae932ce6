"""Start the graph of a launch file, without the ros2 command."""

import argparse
import importlib.util
import json
import tempfile
from pathlib import Path

from soft_locomotion.cli.common import Report
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.graph.definition import default_text, sim_graph
from soft_locomotion.graph.parameters import SimArguments
from soft_locomotion.graph.processes import run_graph

EXAMPLE = "sim ground:=foam slope:=20 duration:=30"
_STDOUT, _STDERR = 1, 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.add_argument("graph", choices=["sim"], help="the launch file, less .launch.py")
    parser.add_argument("values", nargs="*", default=[], metavar="name:=value", help="see below")
    lines = [
        f"  {f'{name}:={default_text(field.default)}':24}{field.description}"
        for name, field in SimArguments.model_fields.items()
    ]
    parser.epilog = "\n".join(
        ["launch arguments and their defaults:", *lines, "", parser.epilog or ""]
    )


def run(arguments: argparse.Namespace) -> Report:
    """Run the graph until its duration is over, a node ends, or Ctrl-C."""
    graph = sim_graph(dict(map(_name_and_value, arguments.values)))
    if importlib.util.find_spec("rclpy") is None:
        raise SoftLocomotionError(
            "rclpy is not installed; source a ROS 2 installation, or in the checkout run: "
            "pip install '.[ros]'"
        )
    with tempfile.TemporaryDirectory() as folder:
        summary = Path(folder) / "summary.json"
        graph.nodes["sim_bridge"]["summary_file"] = str(summary)
        status = run_graph(graph, _STDERR if arguments.json else _STDOUT)
        values = json.loads(summary.read_text()) if summary.exists() else {}
    return Report(values, "", status)


def _name_and_value(argument: str) -> tuple[str, str]:
    name, separator, value = argument.partition(":=")
    if not separator:
        raise SoftLocomotionError(f"'{argument}' should have the form name:=value")
    return name, value
