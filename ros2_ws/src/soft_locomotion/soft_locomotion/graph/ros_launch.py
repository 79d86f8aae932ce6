"""A graph as a description for `ros2 launch`."""

import difflib
import shlex
import sys
from collections.abc import Callable, Mapping
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from soft_locomotion.graph.definition import Graph, default_text
from soft_locomotion.settings import Settings


def launch_description(
    arguments: type[Settings], build: Callable[[Mapping[str, str]], Graph]
) -> Any:
    """Return the `LaunchDescription` that declares `arguments` and starts what `build` returns."""
    fields = arguments.model_fields

    def start(context: Any) -> list[Any]:
        # `ros2 launch` ignores unknown arguments, and an enclosing launch file may have its own.
        # So only a typed name that is nearly one of ours is passed on, to be refused.
        typed = (argument.partition(":=")[0] for argument in context.argv)
        near = [name for name in typed if difflib.get_close_matches(name, fields, cutoff=0.8)]
        given = context.launch_configurations
        return _actions(build({name: given[name] for name in (*fields, *near) if name in given}))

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
            ],
            # This interpreter has found the package, which the first python3 on PATH may not.
            prefix=shlex.quote(sys.executable),
            additional_env=graph.environment,
            output="screen",
            on_exit=Shutdown(),
        )
        for executable, values in graph.nodes.items()
    ]
