"""Which nodes make up each graph."""

import dataclasses
import importlib.util
import json
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from soft_locomotion.bags.storage.folders import dated, free_folder
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import Settings, parse_settings
from soft_locomotion.go1.driver import check_period
from soft_locomotion.go1.links import import_sdk
from soft_locomotion.graph import claims
from soft_locomotion.graph.discovery import discovery_environment
from soft_locomotion.graph.launcher import launcher_environment
from soft_locomotion.graph.parameters import (
    ControllerParameters,
    GraphArguments,
    HardwareParameters,
    PlayerParameters,
    RecorderParameters,
    ReplayArguments,
    RobotArguments,
    SimArguments,
    SimBridgeParameters,
    ViewerParameters,
)
from soft_locomotion.graph.recording import recording_environment
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.files import load_robot, require_go1, robot_from, robot_summary
from soft_locomotion.safety.policy_check import check_command, require_checked
from soft_locomotion.safety.switch import NO_GET_UP, load_get_up
from soft_locomotion.sim.backends import check_backend

# The graph goes on if one of these nodes dies. The launch then still ends with a failure.
OPTIONAL_NODES = frozenset({"recorder", "viewer", "transforms"})
_DEFAULT_BAGS = Path("runs")


@dataclass(frozen=True)
class Graph:
    """Nodes that live and end together, apart from the `OPTIONAL_NODES`."""

    nodes: dict[str, dict[str, Any]]  # the parameters of each executable
    namespace: str
    environment: dict[str, str]


def sim_graph(values: Mapping[str, str]) -> Graph:
    """Return the simulation graph. Bad arguments and files are refused before anything starts."""
    arguments = parse_settings(SimArguments, values, "launch arguments")
    arguments.setting()
    robot, demo = arguments.chosen_robot(), arguments.demo and not arguments.hang
    settled = {"backend": arguments.chosen_backend(), "delay": arguments.chosen_delay()}
    arguments = arguments.model_copy(update=settled | {"demo": demo})
    check_backend(arguments.backend)
    Policy(arguments.policy)
    load_get_up(arguments.get_up_policy)
    graph = _graph(arguments, sim_bridge=SimBridgeParameters, controller=ControllerParameters)
    claims.refuse_if_claimed(graph.namespace, claims.ADVICE_FOR_A_SIMULATION)
    graph.nodes["controller"]["simulated"] = True
    if not arguments.viewer:
        graph.nodes["sim_bridge"]["page_wait"] = 0.0
    _add_recorder(graph, arguments, "sim", robot)
    _add_displays(graph, arguments, "sim")
    return graph


def go1_real_graph(values: Mapping[str, str]) -> Graph:
    """Return the robot's graph, likewise checked."""
    arguments = parse_settings(RobotArguments, values, "launch arguments")
    arguments.check_allowed()
    import_sdk(arguments)
    policy = Policy(arguments.policy)
    check_period(policy.metadata.contract)
    robot = _real_robot(arguments.robot, policy, load_get_up(arguments.get_up_policy))
    graph = _graph(arguments, go1_hardware=HardwareParameters, controller=ControllerParameters)
    claims.refuse_if_claimed(graph.namespace, claims.ADVICE_FOR_A_ROBOT)
    _add_recorder(graph, arguments, "go1_real", robot)
    _add_displays(graph, arguments, "robot")
    return graph


def replay_graph(values: Mapping[str, str]) -> Graph:
    """Return the graph that plays a bag into the controller, likewise checked.

    Its topics are under `replay` inside the namespace, so not even a robot that discovery has yet
    to find can hear them.
    """
    from soft_locomotion.bags.analysis.roles import Choices  # slow to import, and only needed here
    from soft_locomotion.bags.storage.reading import Bag

    arguments = parse_settings(ReplayArguments, values, "launch arguments")
    if not arguments.bag:
        raise SoftLocomotionError("launch arguments: name the bag to play with bag:=PATH")
    Bag(arguments.bag)
    Choices.parse(arguments.choices())
    Policy(arguments.policy)
    arguments = arguments.model_copy(update={"cmd_vel_stamped": False})  # as the player sends it
    graph = _graph(arguments, player=PlayerParameters, controller=ControllerParameters)
    graph.nodes["controller"] |= {"simulated": True, "get_up_policy": NO_GET_UP}
    _add_recorder(graph, arguments, "replay")
    _add_displays(graph, arguments, "replay")
    return dataclasses.replace(graph, namespace=f"{graph.namespace.rstrip('/')}/replay")


# Each graph's launch arguments, and the function that builds it from their values.
GRAPHS: dict[str, tuple[type[GraphArguments], Callable[[Mapping[str, str]], Graph]]] = {
    "sim": (SimArguments, sim_graph),
    "go1_real": (RobotArguments, go1_real_graph),
    "replay": (ReplayArguments, replay_graph),
}


def _real_robot(name: str, walking: Policy, get_up: Policy | None) -> Robot:
    """Return what the bag is to say of the robot. No node is given it, so it moves no limit.

    Both policies must have passed. A pass says little about a robot with other masses or motors.
    """
    checked = {policy: require_checked(policy).robot for policy in (walking, get_up) if policy}
    robot = load_robot(name) if name else robot_from(checked[walking], walking.path)
    require_go1(robot, "go1_real")
    if robot.file and not name:
        print(
            f"Warning: {walking.path} was checked on the robot {robot_summary(robot.file)}. "
            "Name the robot that you run with robot:=",
            file=sys.stderr,
        )
    for policy, file in checked.items():
        if file != robot.file:
            print(
                f"Warning: {policy.path} was checked on another robot than this '{robot.name}'. "
                f"Run:\n  {check_command(policy.path)} --robot {shlex.quote(name or 'FILE')}",
                file=sys.stderr,
            )
    return robot


def _graph(arguments: GraphArguments, **nodes: type[Settings]) -> Graph:
    """Give each node those of the arguments that are also its parameters."""
    return Graph(
        {
            name: arguments.model_dump(include=set(kind.model_fields))
            for name, kind in nodes.items()
        },
        f"/{arguments.namespace}",
        discovery_environment(arguments.discovery) | launcher_environment(),
    )


def _add_recorder(
    graph: Graph, arguments: GraphArguments, name: str, robot: Robot | None = None
) -> None:
    """A folder that was asked for is checked now. If the default fails, only the recorder does."""
    choice = arguments.record.lower()
    if choice in ("false", "no", "off", "0", ""):
        return
    by_default = choice in ("true", "yes", "on", "1")
    folder = dated(_DEFAULT_BAGS).absolute() if by_default else free_folder(Path(arguments.record))
    setup = {"graph": name, "arguments": arguments.model_dump(), "robot": robot and robot.file}
    graph.nodes["recorder"] = {
        **arguments.model_dump(include=set(RecorderParameters.model_fields)),
        "folder": str(folder),
        "setup": json.dumps(setup),
        "simulated": name != "go1_real",
    }
    graph.environment.update(recording_environment(arguments.extra_topics()))


def _add_displays(graph: Graph, arguments: GraphArguments, subject: str) -> None:
    if arguments.viewer:
        shared = arguments.model_dump(include=set(ViewerParameters.model_fields))
        graph.nodes["viewer"] = {**shared, "subject": subject}
    if arguments.tf and importlib.util.find_spec("tf2_msgs"):
        graph.nodes["transforms"] = {}


def default_text(value: object) -> str:
    """Return a default as a launch argument spells it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
