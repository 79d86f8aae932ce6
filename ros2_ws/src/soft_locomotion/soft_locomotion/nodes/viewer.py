"""The `viewer` node: the live view of a simulation, a robot or a replay."""

import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import Twist, Vector3
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import String
from std_srvs.srv import Trigger

from soft_locomotion.arrays import Array
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.graph.parameters import ViewerParameters
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.messages import twist_message
from soft_locomotion.nodes.runtime import LATCHED, OUTPUT, Runtime, run_node
from soft_locomotion.nodes.sim_controls import SCENE_TOPIC
from soft_locomotion.nodes.velocity_inputs import SIM_VELOCITY_TOPIC
from soft_locomotion.nodes.viewer_inputs import Samples, StatusListener
from soft_locomotion.safety.modes import REQUESTS, Request
from soft_locomotion.viewer.controls import Controls, SimulationControls
from soft_locomotion.viewer.opening import FRAME_PERIOD, open_view
from soft_locomotion.viewer.setting import Setting

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

_TITLES = {"sim": "Simulated Go1", "robot": "Real Go1", "replay": "Replay"}
_IDLE_PERIOD = 0.2  # s between looks for a tab
_SILENCE = 1.0  # s without a sample, after which the picture is said to be old


class _Caller:
    """Calls services without waiting for them, and shows a refusal on the page."""

    def __init__(self, refuse: Callable[[str], None]) -> None:
        self._refuse = refuse

    def call(self, client: Any, request: Any) -> None:
        if not client.service_is_ready():
            raise SoftLocomotionError(f"nothing answers to {client.srv_name}")
        client.call_async(request).add_done_callback(self._on_reply)

    def _on_reply(self, future: Any) -> None:
        reply = future.result()
        if not getattr(reply, "success", True):
            self._refuse(reply.message)
        for result in getattr(reply, "results", ()):
            if not result.successful:
                self._refuse(result.reason)


class _RemoteSimulation:
    """A `Simulation` in the `sim_bridge` node. No name here is one that a robot's nodes serve."""

    def __init__(self, node: Any, caller: _Caller) -> None:
        self._caller = caller
        self._clients = {
            name: node.create_client(Trigger, f"sim/{name}") for name in (*REQUESTS, "reset")
        }
        self._parameters = node.create_client(SetParameters, "sim_bridge/set_parameters")
        self._pushes = node.create_publisher(Vector3, "sim/push", OUTPUT)
        self._velocities = node.create_publisher(Twist, SIM_VELOCITY_TOPIC, OUTPUT)
        self._sent: list[float] | None = None

    def request(self, request: Request) -> None:
        self._caller.call(self._clients[request], Trigger.Request())

    def change(self, **values: Any) -> None:
        parameters = [Parameter(name, value=values[name]).to_parameter_msg() for name in values]
        self._caller.call(self._parameters, SetParameters.Request(parameters=parameters))

    def push(self, velocity_change: Array) -> None:
        message = Vector3()
        messages.set_vector(message, velocity_change)
        self._pushes.publish(message)

    def reset(self) -> None:
        self._caller.call(self._clients["reset"], Trigger.Request())

    def drive(self, controls: SimulationControls) -> None:
        """Repeat a tab's velocity. Zero is sent once, which leaves the robot to other drivers."""
        velocity = controls.velocity.tolist()
        if any(velocity) or (velocity != self._sent and (controls.is_driving or self._sent)):
            self._sent = velocity
            self._velocities.publish(twist_message(velocity))


class ViewerNode:
    """While no tab is open it subscribes to no sensor and draws nothing."""

    def __init__(self, runtime: Runtime, parameters: ViewerParameters, view: "View") -> None:
        self._runtime, self._view, node = runtime, view, runtime.node
        self._samples = Samples(node, parameters.subject == "sim")
        self._listener = StatusListener(node)
        self._simulation: _RemoteSimulation | None = None
        self._controls = Controls(view)
        caller = _Caller(lambda reason: self._controls.refuse(reason))
        if parameters.subject == "sim":
            limit = Policy(parameters.policy).metadata.contract.command_limit
            self._simulation = _RemoteSimulation(node, caller)
            self._controls = SimulationControls(view, self._simulation, limit)
        elif parameters.subject == "robot":
            # This is the node's only client, and it has no publisher that a robot listens to.
            estop = node.create_client(Trigger, "estop")
            self._controls.add_stop(lambda: caller.call(estop, Trigger.Request()))
        node.create_subscription(String, SCENE_TOPIC, self._on_scene, LATCHED)

    def run(self) -> None:
        """Serve until asked to stop."""
        runtime, controls = self._runtime, self._controls
        while not runtime.stop.is_set():
            watched = self._view.is_watched
            due = time.monotonic() + (FRAME_PERIOD if watched else _IDLE_PERIOD)
            controls.serve()
            if self._simulation and isinstance(controls, SimulationControls):
                self._simulation.drive(controls)
            self._samples.listen(watched)
            if watched:
                self._draw()
            # However long the drawing took, the messages get their turn.
            due = max(due, time.monotonic() + 0.25 * FRAME_PERIOD)
            while (left := due - time.monotonic()) > 0.0:
                runtime.spin_once(left)

    def _draw(self) -> None:
        status, age = self._listener.status, self._samples.age
        if age > _SILENCE:
            self._view.status.show(None, f"no data for {age:.0f} s")
        elif frame := self._samples.frame():
            pace = self._listener.figures.get("real_time_factor")
            self._view.show(frame, status, f"{pace}x real time" if pace else "")

    def _on_scene(self, message: Any) -> None:
        try:
            setting = Setting.from_json(message.data)
        except SoftLocomotionError as error:
            self._runtime.warn(f"not drawing the ground: {error}")
            return
        self._view.ground.change(setting)
        if isinstance(self._controls, SimulationControls):
            self._controls.show_setting(setting)


def _serve(runtime: Runtime) -> None:
    parameters = runtime.parameters(ViewerParameters)
    namespace = runtime.node.get_namespace()
    title = _TITLES[parameters.subject] + ("" if namespace == "/" else f" in {namespace}")
    with open_view(parameters.viewer_port, title) as view:
        ViewerNode(runtime, parameters, view).run()


def main() -> int:
    """Run the node, behind the control loop in the queue for a processor."""
    os.nice(10)
    return run_node("viewer", _serve)


if __name__ == "__main__":
    sys.exit(main())
