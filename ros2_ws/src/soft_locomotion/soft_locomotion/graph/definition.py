"""Which nodes make up each graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from soft_locomotion.control.policy import Policy
from soft_locomotion.graph.discovery import discovery_environment
from soft_locomotion.graph.parameters import ControllerParameters, SimArguments, SimBridgeParameters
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

    def parameters(kind: type[Settings]) -> dict[str, Any]:
        return arguments.model_dump(include=set(kind.model_fields))

    return Graph(
        {
            "sim_bridge": parameters(SimBridgeParameters),
            "controller": parameters(ControllerParameters),
        },
        f"/{arguments.namespace}",
        discovery_environment(arguments.discovery),
    )


def default_text(value: object) -> str:
    """Return a default as a launch argument spells it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
