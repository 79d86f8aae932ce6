"""A graph as a description for `ros2 launch`.

ROS keeps the arguments of all launch files in one dictionary, its launch configurations. When one
of our files is included in another:

- It takes the arguments that are passed to it, and the outer file's arguments of the same names.
- What is passed holds for that include only. The outer file's arguments do not change.
- A name that is close to one of ours is refused. Other unknown names are ignored.
- `namespace` is added to a pushed namespace, unless it starts with `/`.
- When our graph ends, the whole launch ends.
"""

import contextlib
import difflib
import functools
import os
import re
import shlex
import signal
import sys
import traceback
from collections.abc import Collection, Iterable, Mapping, MutableMapping
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.graph.definition import GRAPHS, OPTIONAL_NODES, Graph, default_text
from soft_locomotion.graph.processes import GRACE, has_failed

_INTERRUPT_PERIOD = 0.5  # s
_NAMESPACES = "soft_locomotion_namespaces"
_PREFIX, _PREFIX_FILTER = "launch-prefix", "launch-prefix-filter"
# Python prints a traceback if Ctrl-C comes before the first line of a script has run.
_IGNORING_CTRL_C = shlex.join(["sh", "-c", 'trap "" INT; exec "$@"', "sh"])
_LIKENESS = 0.85  # of a misspelt name; `use_namespace`, which Nav2 passes around, has 0.82


class _ListedArgument(DeclareLaunchArgument):  # type: ignore[misc]
    """Appears in `--show-args`, but stores no default for the next included file to inherit."""

    def execute(self, context: Any) -> None:
        pass


def launch_description(graph_name: str) -> Any:
    """Return the `LaunchDescription` that declares a graph's arguments and starts its nodes."""
    arguments, build = GRAPHS[graph_name]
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


def take_arguments(
    names: Collection[str],
    typed: Iterable[str],
    configurations: MutableMapping[str, str],
    outer: Mapping[str, str],
) -> dict[str, str]:
    """Return a graph's arguments, and give the configurations of those names their outer values.

    ROS ignores a misspelt argument, which could mean full gains or the real robot. So the result
    also has the wrong names, for the graph to refuse: any that were typed, and those of an include
    that resemble one of `names`.

    Args:
        names: the arguments that the graph has.
        typed: each `name:=value` that was typed for this very file.
        configurations: as they are inside this file.
        outer: as they were before this file was included.
    """
    typed_names = {argument.partition(":=")[0] for argument in typed} - {_PREFIX, _PREFIX_FILTER}
    values = {
        name: value
        for name, value in configurations.items()
        if name in names or name in typed_names or (name not in outer and _resembles(name, names))
    }
    values["namespace"] = _namespace(
        configurations.get("ros_namespace", ""), values.get("namespace", "")
    )
    for name in names:
        configurations.pop(name, None)
        if name in outer:
            configurations[name] = outer[name]
    return values


def _resembles(name: str, names: Collection[str]) -> bool:
    return bool(difflib.get_close_matches(name.lower(), names, cutoff=_LIKENESS))


def _namespace(pushed: str, own: str) -> str:
    if own.startswith("/"):
        return own
    pushed, own = pushed.rstrip("/"), own.rstrip("/")
    # Many files push their own argument `namespace`, which then reaches this one as well.
    return pushed if not own or pushed.endswith(f"/{own}") else f"{pushed}/{own}"


def command_prefix(executable: str, configurations: Mapping[str, str]) -> str:
    """Return what goes before an executable: any `--launch-prefix` for it, then this Python."""
    applies = re.match(configurations.get(_PREFIX_FILTER, ""), executable)
    prefix = configurations.get(_PREFIX, "") if applies else ""
    # This interpreter has found the package, which the first python3 on PATH may not.
    return f"{_IGNORING_CTRL_C} {prefix} {shlex.quote(sys.executable)}"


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
        if has_failed(event.returncode, context.is_shutdown):
            failures.append(f"{executable} ended with status {event.returncode}")
        if executable in OPTIONAL_NODES and not context.is_shutdown:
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
