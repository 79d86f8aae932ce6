"""Which nodes make up each graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from soft_locomotion.control.policy import Policy
from soft_locomotion.go1.driver import check_period
from soft_locomotion.go1.links import import_sdk
from soft_locomotion.graph.discovery import discovery_environment
from soft_locomotion.graph.launcher import launcher_environment
from soft_locomotion.graph.parameters import (
    ControllerParameters,
    GraphArguments,
    HardwareParameters,
    RobotArguments,
    SimArguments,
    SimBridgeParameters,
)
from soft_locomotion.settings import Settings, parse_settings
from soft_locomotion.sim.backends import check_backend


@dataclass(frozen=True)
class Graph:
    """Nodes that live and end together."""

    nodes: dict[str, dict[str, Any]]  # the parameters of each executable
    namespace: str
    environment: dict[str, str]


def sim_graph(values: Mapping[str, str]) -> Graph:
    """Return the simulation graph. Bad arguments and files are refused before anything starts."""
    arguments = parse_settings(SimArguments, values, "launch arguments")
    arguments.scene()
    check_backend(arguments.backend)
    Policy(arguments.policy)
    graph = _graph(arguments, sim_bridge=SimBridgeParameters, controller=ControllerParameters)
    graph.nodes["controller"]["simulated"] = True
    return graph


def go1_real_graph(values: Mapping[str, str]) -> Graph:
    """Return the robot's graph, likewise checked."""
    arguments = parse_settings(RobotArguments, values, "launch arguments")
    arguments.check_allowed()
    import_sdk(arguments)
    check_period(Policy(arguments.policy).metadata.contract)
    return _graph(arguments, go1_hardware=HardwareParameters, controller=ControllerParameters)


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


def default_text(value: object) -> str:
    """Return a default as a launch argument spells it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
