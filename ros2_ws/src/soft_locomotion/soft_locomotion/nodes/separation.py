"""Keeping a simulation out of a real robot's namespace."""

import time

from soft_locomotion.graph import claims
from soft_locomotion.nodes.runtime import Runtime

# For a robot on another computer. One that is found later stops by itself.
_DISCOVERY_SECONDS = 1.0


def refuse_beside_hardware(
    runtime: Runtime, namespace: str | None = None, advice: str = claims.ADVICE_FOR_A_SIMULATION
) -> None:
    """Raise if a hardware node is known to run in a namespace, by default this node's."""
    namespace = namespace or runtime.node.get_namespace()
    claims.refuse_if_claimed(namespace, advice)
    if (claims.HARDWARE_NODE, namespace) in runtime.node.get_node_names_and_namespaces():
        raise claims.NamespaceTakenError(namespace, advice)


def look_for_hardware(runtime: Runtime) -> None:
    """Give discovery time before a simulated node creates publishers that a robot could hear."""
    while time.monotonic() < runtime.began + _DISCOVERY_SECONDS:
        runtime.spin_once(0.05)
    refuse_beside_hardware(runtime)
