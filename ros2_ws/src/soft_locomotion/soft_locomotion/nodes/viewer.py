"""The `viewer` node: the live view of a simulation, a robot or a replay."""

import functools
import math
import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import Twist, Vector3
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.graph.parameters import ViewerParameters
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.messages import twist_message
from soft_locomotion.nodes.runtime import LATCHED, OUTPUT, Runtime, run_node
from soft_locomotion.nodes.sim_controls import PAGE_TOPIC, PHASE_TOPIC, SCENE_TOPIC
from soft_locomotion.nodes.velocity_inputs import SIM_VELOCITY_TOPIC
from soft_locomotion.nodes.viewer_inputs import Samples, StatusListener
from soft_locomotion.safety.modes import REQUESTS, Request
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.controls import START_AGAIN, SimulationControls, add_stop
from soft_locomotion.viewer.frame import FRAME_PERIOD
from soft_locomotion.viewer.opening import open_view
from soft_locomotion.viewer.status import BUTTONS, StatusLine

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

_TITLES = {"sim": "Simulated Go1", "robot": "Real Go1", "replay": "Replay"}
_IDLE_PERIOD = 0.2  # s between looks for a tab
_SILENCE = 1.0  # s without a sample, after which the picture is said to be old
_STOP_REPEAT = 0.5  # s


class _Stop:
    """Calls the emergency stop until it answers, even if it has yet to be discovered.

    Attributes:
        presses: how often it has been asked for.
    """

    def __init__(self, client: Any, status: StatusLine) -> None:
        self._client, self._status = client, status
        self.presses = self._answered = 0
        self._called = -math.inf

    @property
    def is_pending(self) -> bool:
        """Whether the last press has no answer yet."""
        return self._answered < self.presses

    def press(self) -> None:
        """Ask for a stop."""
        self.presses, self._called = self.presses + 1, -math.inf
        self.insist()

    def insist(self) -> None:
        """Call again if that is due, and keep the page informed."""
        due = self.is_pending and time.monotonic() - self._called > _STOP_REPEAT
        if due and self._client.service_is_ready():
            self._called, future = time.monotonic(), self._client.call_async(Trigger.Request())
            future.add_done_callback(functools.partial(self._on_reply, self.presses))
        waiting = "The stop has NOT reached the robot yet. The viewer keeps sending it."
        self._status.alert = waiting if self.is_pending else ""

    def _on_reply(self, presses: int, future: Any) -> None:
        if future.result().success:
            self._answered = max(self._answered, presses)


class _RemoteSimulation:
    """A proxy for the `sim_bridge` node's simulation. It uses no name that a real robot serves."""

    def __init__(self, node: Any, stop: _Stop, refuse: Callable[[str, str], None]) -> None:
        self._stop, self._refuse = stop, refuse
        self._clients = {
            name: node.create_client(Trigger, f"sim/{name}")
            for name in (*REQUESTS, "reset")
            if name != "estop"
        }
        self._parameters = node.create_client(SetParameters, "sim_bridge/set_parameters")
        self._pushes = node.create_publisher(Vector3, "sim/push", OUTPUT)
        self._velocities = node.create_publisher(Twist, SIM_VELOCITY_TOPIC, OUTPUT)
        self._page = node.create_publisher(Bool, PAGE_TOPIC, OUTPUT)
        self._sent: list[float] | None = None

    def request(self, request: Request) -> None:
        if request == "estop":
            self._stop.press()
        else:
            self._call(BUTTONS[request], self._clients[request], Trigger.Request())

    def change(self, **values: Any) -> None:
        for name, value in values.items():
            parameters = [Parameter(name, value=value).to_parameter_msg()]
            self._call(name.title(), self._parameters, SetParameters.Request(parameters=parameters))

    def push(self, velocity_change: Array) -> None:
        message = Vector3()
        messages.set_vector(message, velocity_change)
        self._pushes.publish(message)

    def reset(self) -> None:
        self._call(START_AGAIN, self._clients["reset"], Trigger.Request())

    def drive(self, controls: SimulationControls) -> None:
        """Repeat a tab's velocity. Zero is sent once, which leaves the robot to other drivers."""
        velocity = controls.velocity.tolist()
        if any(velocity) or (velocity != self._sent and (controls.is_driving or self._sent)):
            self._sent = velocity
            self._velocities.publish(twist_message(velocity))

    def report_page(self, is_drawn: bool) -> None:
        """See `Audience`."""
        self._page.publish(Bool(data=is_drawn))

    def _call(self, control: str, client: Any, request: Any) -> None:
        if self._stop.is_pending:
            raise SoftLocomotionError("the stop has to arrive first")
        if not client.service_is_ready():
            raise SoftLocomotionError("the simulator does not answer")
        on_reply = functools.partial(self._on_reply, control, self._stop.presses)
        client.call_async(request).add_done_callback(on_reply)

    def _on_reply(self, control: str, stops_before: int, future: Any) -> None:
        # Calls to different services keep no order, so this one may have undone a later stop.
        if self._stop.presses > stops_before:
            self._stop.press()
        reply = future.result()
        if not getattr(reply, "success", True):
            self._refuse(control, reply.message)
        for result in getattr(reply, "results", ()):
            if not result.successful:
                self._refuse(control, result.reason)


class ViewerNode:
    """While no tab is open it subscribes to no sensor and draws nothing."""

    def __init__(self, runtime: Runtime, parameters: ViewerParameters, view: "View") -> None:
        self._runtime, self._view, node = runtime, view, runtime.node
        self._samples = Samples(node, parameters.subject == "sim")
        self._listener = StatusListener(node)
        self._stop: _Stop | None = None
        self._simulation: _RemoteSimulation | None = None
        self._controls: SimulationControls | None = None
        self._setting: GroundSetting | None = None
        self._phase = ""
        if parameters.subject == "sim":
            limit = Policy(parameters.policy).metadata.contract.command_limit
            self._stop = _Stop(node.create_client(Trigger, "sim/estop"), view.status)
            self._simulation = _RemoteSimulation(node, self._stop, self._refuse)
            self._controls = SimulationControls(view.panel, self._simulation, limit)
            node.create_subscription(String, PHASE_TOPIC, self._on_phase, LATCHED)
        elif parameters.subject == "robot":
            # This is the node's only client, and it has no publisher that a robot listens to.
            self._stop = _Stop(node.create_client(Trigger, "estop"), view.status)
            add_stop(view.panel, self._stop.press)
        node.create_subscription(String, SCENE_TOPIC, self._on_scene, LATCHED)

    def run(self) -> None:
        """Serve until asked to stop."""
        runtime, view = self._runtime, self._view
        while not runtime.stop.is_set():
            watched = view.is_watched
            due = time.monotonic() + (FRAME_PERIOD if watched else _IDLE_PERIOD)
            (self._controls or view.panel).serve()
            if self._stop:
                self._stop.insist()
            if self._simulation and self._controls:
                self._simulation.drive(self._controls)
                if watched:
                    self._simulation.report_page(view.is_drawn)
            self._samples.listen(watched)
            if watched:
                self._draw()
            else:
                view.status.show(None, "")  # the next tab is not to see an old mode
            # However long the drawing took, the messages get their turn.
            due = max(due, time.monotonic() + 0.25 * FRAME_PERIOD)
            while (left := due - time.monotonic()) > 0.0:
                runtime.spin_once(left)

    def _draw(self) -> None:
        status, age = self._listener.status, self._samples.age
        if self._phase == "compiling":
            self._view.status.show_compiling()
        elif self._phase == "ended":
            self._view.status.show_ended()
        elif age > _SILENCE:
            self._view.status.show(None, f"no data for {age:.0f} s")
        elif frame := self._samples.frame():
            pace = self._listener.figures.get("real_time_factor")
            self._view.show(frame, status, f"{pace}x real time" if pace else "")

    def _refuse(self, control: str, reason: str) -> None:
        """The ground's controls go back to what is true."""
        self._view.status.refuse(control, reason)
        if self._controls and self._setting:
            self._controls.show_setting(self._setting)

    def _on_phase(self, message: Any) -> None:
        self._phase = message.data

    def _on_scene(self, message: Any) -> None:
        try:
            setting = GroundSetting.from_json(message.data)
        except SoftLocomotionError as error:
            self._runtime.warn(f"not drawing the ground: {error}")
            return
        self._view.ground.change(setting)
        self._setting = setting
        if self._controls:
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
