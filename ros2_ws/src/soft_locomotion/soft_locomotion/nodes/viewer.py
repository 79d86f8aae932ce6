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
from soft_locomotion.nodes.runtime import LATCHED, OUTPUT, Runtime, run_node
from soft_locomotion.nodes.sim_controls import PAGE_TOPIC, PHASE_TOPIC, SCENE_TOPIC
from soft_locomotion.nodes.velocity_inputs import SIM_VELOCITY_TOPIC
from soft_locomotion.nodes.viewer_inputs import Samples, StatusListener
from soft_locomotion.robot.description import go1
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


class _StopClient:
    """Repeats a call to the emergency stop until it is answered, even before it is discovered.

    Attributes:
        presses: how often a stop has been asked for.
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
        self.repeat()

    def repeat(self) -> None:
        """Call again if that is due, and say on the page whether the stop has arrived."""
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
    """The controls of the `sim_bridge` node's simulation. No real robot serves these names."""

    def __init__(self, node: Any, view: "View", stop: _StopClient, policy: Policy) -> None:
        self._view, self._stop = view, stop
        names = {*REQUESTS, "reset"} - {"estop"}
        self._clients = {name: node.create_client(Trigger, f"sim/{name}") for name in names}
        self._parameters = node.create_client(SetParameters, "sim_bridge/set_parameters")
        self._pushes = node.create_publisher(Vector3, "sim/push", OUTPUT)
        self._velocities = node.create_publisher(Twist, SIM_VELOCITY_TOPIC, OUTPUT)
        self._page = node.create_publisher(Bool, PAGE_TOPIC, OUTPUT)
        self._controls = SimulationControls(view, self, policy.metadata.contract)
        self._sent: list[float] | None = None

    def serve(self) -> None:
        """Pass on what the tabs ask for, and tell `PageWatcher` that one is open."""
        self._controls.serve()
        velocity = self._controls.velocity.tolist()
        # A tab's velocity is repeated. Zero is sent once, so that others can then drive.
        if any(velocity) or (velocity != self._sent and (self._controls.is_driving or self._sent)):
            self._sent = velocity
            self._velocities.publish(messages.twist_message(velocity))
        if self._view.is_watched:
            self._page.publish(Bool(data=self._view.is_drawn))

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
        x, y, z = map(float, velocity_change)
        self._pushes.publish(Vector3(x=x, y=y, z=z))

    def reset(self) -> None:
        self._call(START_AGAIN, self._clients["reset"], Trigger.Request())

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
            self._controls.refuse(control, reply.message)
        for result in getattr(reply, "results", ()):
            if not result.successful:
                self._controls.refuse(control, result.reason)


class ViewerNode:
    """While no tab is open, it subscribes to no sensor and draws nothing."""

    def __init__(self, runtime: Runtime, parameters: ViewerParameters, view: "View") -> None:
        self._runtime, self._view, node = runtime, view, runtime.node
        view.status.show(None, "")
        self._simulated, self._listener = parameters.subject == "sim", StatusListener(node)
        self._samples: Samples | None = None
        self._phase = ""
        self._tasks: list[Callable[[], None]] = [view.panel.serve]  # done before each frame
        if self._simulated:
            stop = _StopClient(node.create_client(Trigger, "sim/estop"), view.status)
            simulation = _RemoteSimulation(node, view, stop, Policy(parameters.policy))
            self._tasks = [simulation.serve, stop.repeat]
            node.create_subscription(String, PHASE_TOPIC, self._on_phase, LATCHED)
        elif parameters.subject == "robot":
            # This is the node's only client, and it has no publisher that a robot listens to.
            stop = _StopClient(node.create_client(Trigger, "estop"), view.status)
            add_stop(view.panel, stop.press)
            self._tasks.append(stop.repeat)
        node.create_subscription(String, SCENE_TOPIC, self._on_scene, LATCHED)

    def run(self) -> None:
        """Serve until asked to stop."""
        while not self._runtime.stop.is_set():
            watched = self._view.is_watched
            due = time.monotonic() + (FRAME_PERIOD if watched else _IDLE_PERIOD)
            for task in self._tasks:
                task()
            if watched:
                self._draw()
            elif self._samples:
                self._samples.close()
                self._samples = None
                self._view.status.show(None, "")  # so that the next tab sees no old mode
            # However long the drawing took, the callbacks get their turn.
            due = max(due, time.monotonic() + 0.25 * FRAME_PERIOD)
            while (left := due - time.monotonic()) > 0.0:
                self._runtime.spin_once(left)

    def _draw(self) -> None:
        samples = self._samples = self._samples or Samples(self._runtime.node, self._simulated)
        view, frame = self._view, samples.frame(self._view.robot)
        pace = self._listener.figures.get("real_time_factor")
        if self._phase == "compiling":
            view.status.show_compiling()
        elif self._phase == "ended":
            view.status.show_ended()
        elif samples.age > _SILENCE:
            view.status.show(None, f"no data for {samples.age:.0f} s")
        elif frame:
            view.show(frame, self._listener.status, f"{pace}x real time" if pace else "")

    def _on_phase(self, message: Any) -> None:
        self._phase = message.data

    def _on_scene(self, message: Any) -> None:
        try:
            self._view.ground.change(GroundSetting.from_json(message.data))
        except SoftLocomotionError as error:
            self._runtime.warn(f"not drawing the ground: {error}")


def _serve(runtime: Runtime) -> None:
    parameters = runtime.parameters(ViewerParameters)
    namespace = runtime.node.get_namespace()
    title = _TITLES[parameters.subject] + ("" if namespace == "/" else f" in {namespace}")
    with open_view(parameters.viewer_port, title, go1()) as view:
        ViewerNode(runtime, parameters, view).run()


def main() -> int:
    """Run the node at a low priority, so that the control loop gets the processor first."""
    os.nice(10)
    return run_node("viewer", _serve)


if __name__ == "__main__":
    sys.exit(main())
