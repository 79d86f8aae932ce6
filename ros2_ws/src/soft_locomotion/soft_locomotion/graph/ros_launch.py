"""A graph as a description for `ros2 launch`."""

import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from soft_locomotion.graph.definition import BYSTANDERS, Graph, default_text
from soft_locomotion.settings import Settings


def launch_description(
    arguments: type[Settings], build: Callable[[Mapping[str, str]], Graph]
) -> Any:
    """Return the `LaunchDescription` that declares `arguments` and starts what `build` returns."""
    fields = arguments.model_fields

    def start(context: Any) -> list[Any]:
        # `ros2 launch` ignores a misspelt argument, which could mean full gains or the real robot.
        # But if another launch file has included this one, the typed arguments are that file's.
        file_name = Path(context.locals.current_launch_file_path).name
        included = file_name not in (Path(argument).name for argument in sys.argv)
        typed = [] if included else [argument.partition(":=")[0] for argument in context.argv]
        given = context.launch_configurations
        return _actions(build({name: given[name] for name in (*fields, *typed) if name in given}))

    declarations = [
        DeclareLaunchArgument(
            name, default_value=default_text(field.default), description=field.description
        )
        for name, field in fields.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


def _actions(graph: Graph) -> list[Any]:
    return [
        Node(
            package="soft_locomotion",
            executable=executable,
            exec_name=executable,
            namespace=graph.namespace,
            parameters=[
                {
                    name: ParameterValue(value, value_type=type(value))
                    for name, value in values.items()
                }
            ]
            if values
            else [],
            # This interpreter has found the package, which the first python3 on PATH may not.
            prefix=shlex.quote(sys.executable),
            additional_env=graph.environment,
            output="screen",
            on_exit=None if executable in BYSTANDERS else Shutdown(),
        )
        for executable, values in graph.nodes.items()
    ]
