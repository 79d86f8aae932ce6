"""Keeping a simulation out of a real robot's namespace."""

import time

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.nodes.runtime import Runtime

HARDWARE_NODE = "go1_hardware"
# Usually enough. A hardware node that is found later stops its robot by itself.
_DISCOVERY_SECONDS = 1.0


def refuse_beside_hardware(runtime: Runtime) -> None:
    """Raise if a hardware node has been discovered in this node's namespace."""
    namespace = runtime.node.get_namespace()
    if (HARDWARE_NODE, namespace) in runtime.node.get_node_names_and_namespaces():
        raise SoftLocomotionError(
            f"a robot's {HARDWARE_NODE} node is running in the namespace {namespace}; "
            "give the simulation another, such as namespace:=sim"
        )


def look_for_hardware(runtime: Runtime) -> None:
    """Give discovery time before a simulated node creates publishers that a robot could hear."""
    while time.monotonic() < runtime.began + _DISCOVERY_SECONDS:
        runtime.spin_once(0.05)
    refuse_beside_hardware(runtime)
