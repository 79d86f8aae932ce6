"""What only a simulator offers: another ground, a push, a new start.

Its mode services are repeated under `sim/`. The viewer of a simulation calls only those, so it
cannot reach a real robot, whatever namespace the two come to share.
"""

import functools
import math
import time
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from geometry_msgs.msg import Vector3
from rcl_interfaces.msg import SetParametersResult
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.live.simulation import Simulation
from soft_locomotion.nodes.messages import vector_values
from soft_locomotion.nodes.runtime import EVERY_INPUT, LATCHED, Runtime
from soft_locomotion.safety.modes import REQUESTS, Mode

SETTABLE = ("ground", "slope", "stiffness")
SCENE_TOPIC = "ground_truth/scene"
PHASE_TOPIC = "sim/phase"
PAGE_TOPIC = "sim/page"
# s without a message from the viewer, which leaves time to reload the page. They are simulated
# seconds, because a simulator that is compiling receives nothing.
_PAGE_LIFETIME = 5.0


class PhasePublisher:
    """Tells the viewer whether the simulator is compiling, running or has ended."""

    def __init__(self, node: Any) -> None:
        self._publisher = node.create_publisher(String, PHASE_TOPIC, LATCHED)
        self._last = ""
        self.publish("compiling")

    def publish(self, phase: Literal["compiling", "running", "ended"]) -> None:
        """Publish it, if it is new."""
        if phase != self._last:
            self._last = phase
            self._publisher.publish(String(data=phase))


class PageWatcher:
    """Lets the demo wait for the viewer's page, and the run go on while that is open.

    The viewer repeats its message while a tab is open, so one that hangs or dies holds up nothing.
    The message is true once the tab shows the scene.
    """

    def __init__(self, node: Any, simulation: Simulation, timeout: float) -> None:
        """`timeout` is the longest wait, s. With 0, a page changes nothing."""
        self._simulation, self._heard, self._has_drawn = simulation, -math.inf, False
        self._deadline = time.monotonic() + timeout
        if timeout:
            node.create_subscription(Bool, PAGE_TOPIC, self._on_page, EVERY_INPUT)
            print(f"Open the viewer to start the demo, or wait {timeout:g} s.", flush=True)

    @property
    def is_awaited(self) -> bool:
        """Whether the robot should stay down for now."""
        may_come = not self._has_drawn and time.monotonic() < self._deadline
        return self._simulation.auto_start and may_come

    @property
    def is_open(self) -> bool:
        """Whether a page is open."""
        return self._simulation.snapshot.state.time - self._heard < _PAGE_LIFETIME

    def _on_page(self, message: Any) -> None:
        self._heard, simulation = self._simulation.snapshot.state.time, self._simulation
        if message.data and not self._has_drawn:
            self._has_drawn = True
            # A page that opens late also sees the robot stand up, unless an operator took over.
            if simulation.auto_start and simulation.machine.mode in (Mode.STANDING, Mode.WALKING):
                simulation.reset()


class SimControls:
    """Serves the parameters, the topic and the services that change a simulation."""

    def __init__(self, runtime: Runtime, simulation: Simulation, phase: PhasePublisher) -> None:
        self._runtime, self._simulation, self._phase = runtime, simulation, phase
        node = runtime.node
        self._scene = node.create_publisher(String, SCENE_TOPIC, LATCHED)
        self._scene.publish(String(data=simulation.setting.to_json()))
        node.add_on_set_parameters_callback(self._on_parameters)
        node.create_subscription(Vector3, "sim/push", self._on_push, EVERY_INPUT)
        actions: dict[str, Callable[[], None]] = {
            "reset": simulation.reset,
            **{request: functools.partial(simulation.request, request) for request in REQUESTS},
        }
        for name, action in actions.items():
            node.create_service(Trigger, f"sim/{name}", functools.partial(self._on_call, action))

    def _on_parameters(self, parameters: list[Any]) -> Any:
        values = {item.name: item.value for item in parameters if item.name in SETTABLE}
        if "ground" in values:
            self._phase.publish("compiling")  # until the next step has been taken
        try:
            self._simulation.change(**values)
        except SoftLocomotionError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._scene.publish(String(data=self._simulation.setting.to_json()))
        return SetParametersResult(successful=True)

    def _on_push(self, message: Any) -> None:
        try:
            self._simulation.push(np.array(vector_values(message)))
        except SoftLocomotionError as error:
            self._runtime.warn(f"ignoring sim/push: {error}")

    def _on_call(self, action: Callable[[], None], _call: Any, response: Any) -> Any:
        try:
            action()
        except SoftLocomotionError as error:
            response.success, response.message = False, str(error)
        else:
            response.success, response.message = True, self._simulation.machine.mode.value
        return response
