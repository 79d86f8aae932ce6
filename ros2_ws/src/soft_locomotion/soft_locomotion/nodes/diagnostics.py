"""A node's status on `/diagnostics`."""

from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from soft_locomotion.nodes.messages import to_stamp
from soft_locomotion.nodes.runtime import OUTPUT

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
PERIOD = 1.0  # s, as REP-107 asks


class Diagnostics:
    """Publishes one status, named after the node."""

    def __init__(self, node: Any) -> None:
        self._name = node.get_fully_qualified_name()
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", OUTPUT)

    def publish(
        self, time: float, level: bytes, message: str, values: Mapping[str, object]
    ) -> None:
        """Publish the status as of the sample at `time`, s."""
        status = DiagnosticStatus(
            level=level,
            name=self._name,
            message=message,
            hardware_id="go1",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = to_stamp(time)
        self._publisher.publish(array)
