"""What only a simulator offers: another ground, a push, a new start.

Its mode services are repeated under `sim/`. The viewer of a simulation calls only those, so it
cannot reach a real robot, whatever namespace the two come to share.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3
from rcl_interfaces.msg import SetParametersResult
from std_msgs.msg import String
from std_srvs.srv import Trigger

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.nodes.messages import vector_values
from soft_locomotion.nodes.runtime import EVERY_INPUT, LATCHED, Runtime
from soft_locomotion.safety.modes import REQUESTS
from soft_locomotion.viewer.stage import Stage

SETTABLE = ("ground", "slope", "stiffness")
SCENE_TOPIC = "ground_truth/scene"


class SimControls:
    """Serves a stage."""

    def __init__(self, runtime: Runtime, stage: Stage) -> None:
        self._runtime, self._stage, node = runtime, stage, runtime.node
        self._scene = node.create_publisher(String, SCENE_TOPIC, LATCHED)
        self._scene.publish(String(data=stage.setting.to_json()))
        node.add_on_set_parameters_callback(self._on_parameters)
        node.create_subscription(Vector3, "sim/push", self._on_push, EVERY_INPUT)
        actions: dict[str, Callable[[], None]] = {
            "reset": stage.reset,
            **{request: functools.partial(stage.request, request) for request in REQUESTS},
        }
        for name, action in actions.items():
            node.create_service(Trigger, f"sim/{name}", functools.partial(self._on_call, action))

    def _on_parameters(self, parameters: list[Any]) -> Any:
        values = {item.name: item.value for item in parameters if item.name in SETTABLE}
        try:
            self._stage.change(**values)
        except SoftLocomotionError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._scene.publish(String(data=self._stage.setting.to_json()))
        return SetParametersResult(successful=True)

    def _on_push(self, message: Any) -> None:
        try:
            self._stage.push(np.array(vector_values(message)))
        except SoftLocomotionError as error:
            self._runtime.warn(f"ignoring sim/push: {error}")

    def _on_call(self, action: Callable[[], None], _call: Any, response: Any) -> Any:
        try:
            action()
        except SoftLocomotionError as error:
            response.success, response.message = False, str(error)
        else:
            response.success, response.message = True, self._stage.machine.mode.value
        return response
