"""A graph as a description for `ros2 launch`."""

import contextlib
import functools
import os
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import Settings
from soft_locomotion.graph.definition import BYSTANDERS, Graph, default_text
from soft_locomotion.graph.launch_scope import command_prefix, take_arguments
from soft_locomotion.graph.outcome import has_failed
from soft_locomotion.graph.processes import GRACE

_INTERRUPT_PERIOD = 0.5  # s
_NAMESPACES = "soft_locomotion_namespaces"


class _ListedArgument(DeclareLaunchArgument):  # type: ignore[misc]
    """Appears in `--show-args`, but stores no default for the next included file to inherit."""

    def execute(self, context: Any) -> None:
        pass


def launch_description(
    arguments: type[Settings], build: Callable[[Mapping[str, str]], Graph]
) -> Any:
    """Return the `LaunchDescription` that declares `arguments` and starts what `build` returns."""
    fields, loading = arguments.model_fields, _loading_context()
    outer = dict(loading.launch_configurations)
    is_included = bool(outer) or "current_launch_file_path" in loading.get_locals_as_dict()

    def start(context: Any) -> list[Any]:
        typed = [] if is_included else context.argv
        graph = build(take_arguments(fields, typed, context.launch_configurations, outer))
        _reserve(graph.namespace, context)
        return _actions(graph, context.launch_configurations)

    declarations = [
        _ListedArgument(
            name, default_value=default_text(field.default), description=field.description
        )
        for name, field in fields.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


def _loading_context() -> Any:
    """Return the context that is loading this file; under `--show-args`, an empty one.

    An include loads its file, and then overwrites the outer arguments for good. Only now can they
    be seen, and `launch` passes no context to a file, so it is taken from the callers.
    """
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if isinstance(context := frame.f_locals.get("context"), LaunchContext):
            return context
    return LaunchContext()


def _reserve(namespace: str, context: Any) -> None:
    """Graphs that start at the same moment could not yet find each other."""
    taken = context.get_locals_as_dict().get(_NAMESPACES, ())
    if namespace in taken:
        raise SoftLocomotionError(
            f"two included launch files use the namespace {namespace}; give each its own"
        )
    context.extend_globals({_NAMESPACES: (*taken, namespace)})


def _actions(graph: Graph, configurations: Mapping[str, str]) -> list[Any]:
    failures: list[str] = []

    def on_exit(executable: str, event: Any, context: Any) -> Any:
        if has_failed(executable, event.returncode, context.is_shutdown):
            failures.append(f"{executable} ended with status {event.returncode}")
        if executable in BYSTANDERS and not context.is_shutdown:
            return None
        if failures:
            message = "; ".join(failures)
            failures.clear()
            # Only an exception makes `ros2 launch` exit with 1. It ends the other nodes first.
            raise SoftLocomotionError(message)
        return None if context.is_shutdown else Shutdown()

    nodes = [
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
            prefix=command_prefix(executable, configurations),
            additional_env=graph.environment,
            output="screen",
            sigkill_timeout=str(GRACE),
            on_exit=functools.partial(on_exit, executable),
        )
        for executable, values in graph.nodes.items()
    ]
    at_the_end = OnShutdown(on_shutdown=lambda _, context: _interrupt(nodes, context.asyncio_loop))
    return [*nodes, RegisterEventHandler(at_the_end)]


def _interrupt(nodes: list[Any], loop: Any) -> None:
    """Send SIGINT until the nodes have ended, since one that is just starting ignores it.

    `launch` alone sends none after `kill -INT`, and the robot would walk on for five seconds.
    """
    if running := [node for node in nodes if node.return_code is None]:
        for node in running:
            with contextlib.suppress(KeyError, ProcessLookupError):  # not started, or just gone
                os.kill(node.process_details["pid"], signal.SIGINT)
        loop.call_later(_INTERRUPT_PERIOD, _interrupt, running, loop)
