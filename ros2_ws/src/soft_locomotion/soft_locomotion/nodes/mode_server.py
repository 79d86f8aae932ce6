"""A mode machine's ROS interface: its services, `joy`, `joint_targets`, `mode` and diagnostics."""

import functools
import math
import time
from collections.abc import Mapping
from typing import Any

from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import String
from std_srvs.srv import Trigger

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.nodes import diagnostics, messages, packed
from soft_locomotion.nodes.runtime import EVERY_INPUT, LATCHED, NEWEST_INPUT, Runtime
from soft_locomotion.safety import gamepad
from soft_locomotion.safety.gamepad import Buttons
from soft_locomotion.safety.guards import LateRequestGuard
from soft_locomotion.safety.modes import REQUESTS, Reply, Request, Status, Supervisor, Target


class ModeServer:
    """Serves the mode machine of the node that drives the motors.

    Attributes:
        operated: whether an operator has asked for anything.
        answered: the monotonic time, s, at which the controller's last targets came.
    """

    def __init__(
        self, runtime: Runtime, policy: Policy, machine: Supervisor, get_up: Policy | None
    ) -> None:
        self._get_up_frame = packed.get_up_frame(get_up.sha256) if get_up else ""
        self._runtime, self._policy, self._machine = runtime, policy, machine
        self.operated, self.answered = False, -math.inf
        self._late_requests: LateRequestGuard | None = None
        self._buttons = Buttons()
        self._controller_sha256: str | None = None
        self._status: Status | None = None
        self._logged: str | None = None
        self._reported = -math.inf

        node = runtime.node
        self._mode = node.create_publisher(String, "mode", LATCHED)
        self._diagnostics = diagnostics.Diagnostics(node)
        self._topics = {
            name: node.resolve_topic_name(name) for name in ("joint_states", "joint_targets")
        }
        self._check_graph()
        node.create_subscription(
            JointState, "joint_targets", self._on_targets, NEWEST_INPUT, raw=True
        )
        node.create_subscription(String, "controller/policy", self._on_policy, LATCHED)
        node.create_subscription(Joy, "joy", self._on_joy, EVERY_INPUT)
        self._services = {
            name: node.create_service(Trigger, name, functools.partial(self._on_service, name, 0.0))
            for name in REQUESTS
        }

    def check_age_of_calls(self) -> None:
        """From now on, refuse all but a stop if it comes late. `note_alive` has to be called."""
        self._late_requests = LateRequestGuard(_boot_time())
        for request, service in self._services.items():
            if request != "estop":
                # rclpy shows a call's stamp only to the method that replies, so that does the work.
                service.callback = lambda _call, response: response
                service.send_response = functools.partial(
                    self._on_stamped_call, request, service.send_response
                )

    def note_alive(self) -> None:
        """See `LateRequestGuard.note_alive`."""
        if self._late_requests:
            self._late_requests.note_alive(_boot_time())

    def report(self, now: float, status: Status, values: Mapping[str, object]) -> None:
        """Publish and log what has changed, and the diagnostics when they are due."""
        previous, self._status = self._status, status
        if status == previous and now - self._reported < diagnostics.PERIOD:
            return
        self._reported = now
        if previous is None or status.mode is not previous.mode:
            self._announce(status)
        # A lying robot's warning has to last before it is told; at start-up some come and go.
        if status.warning != self._logged and (status == previous or not status.mode.is_limp):
            self._logged = status.warning
            if status.warning:
                self._runtime.log.warning(status.warning)
        warning = status.warning if status.warning == self._logged else None
        level = diagnostics.WARN if warning else diagnostics.OK
        self._diagnostics.publish(
            now,
            diagnostics.ERROR if status.stop_cause else level,
            status.stop_cause or warning or status.mode.value,
            {"mode": status.mode.value, **values},
        )

    def log_refusal(self, reply: Reply) -> None:
        """Log why a button's request was refused, as a button gets no reply."""
        if not reply.accepted:
            self._runtime.log.warning(reply.message)

    def _announce(self, status: Status) -> None:
        self._mode.publish(String(data=status.mode.value))
        if status.stop_cause:
            self._runtime.log.error(f"emergency stop: {status.stop_cause}")
        else:
            self._runtime.log.info(f"mode: {status.mode.value}")

    def _graph_fault(self) -> str | None:
        for name, topic in self._topics.items():
            if self._runtime.node.count_publishers(topic) > 1:
                return f"a second publisher of {name}; is a simulator running in this namespace?"
        if self._controller_sha256 is None:
            return "no controller has been heard from"
        if self._controller_sha256 != self._policy.sha256:
            return f"the controller runs another policy than {self._policy.path}"
        return None

    def _check_graph(self) -> None:
        # Repeated every time, since a message to a driver process may be dropped.
        self._machine.set_fault("graph", self._graph_fault())

    def _ask(self, request: Request, source: str, age: float = 0.0) -> Reply:
        self.operated = True
        if request != "estop":
            if self._late_requests and (late := self._late_requests.refusal(_boot_time(), age)):
                return Reply(False, f"cannot {request}: {late}")
            self._check_graph()
        return self._machine.request(request, source)

    def _on_service(self, request: Request, age: float, _call: Any, response: Any) -> Any:
        reply = self._ask(request, "a service call", age)
        response.success, response.message = reply.accepted, reply.message
        return response

    def _on_stamped_call(self, request: Request, reply: Any, response: Any, header: Any) -> None:
        sent = header.source_timestamp / 1e9  # zero where the middleware does not stamp
        reply(self._on_service(request, sent and time.time() - sent, None, response), header)

    def _on_joy(self, message: Any) -> None:
        layout = gamepad.layout_of(message.buttons, message.axes)
        if layout is gamepad.UNKNOWN and any(message.buttons):
            self._runtime.warn(gamepad.unknown_pad(message.buttons, message.axes))
        if request := self._buttons.update(
            layout.held(message.buttons, message.axes), time.monotonic()
        ):
            self.log_refusal(self._ask(request, "the gamepad"))

    def _on_policy(self, message: Any) -> None:
        self._controller_sha256 = message.data
        self._check_graph()

    def _on_targets(self, raw: bytes) -> None:
        # A publisher is discovered before it is heard, so no stranger's target gets past this.
        self._check_graph()
        try:
            stamp, position, frame = packed.unpack_targets(raw, self._get_up_frame)
            gets_up = frame.startswith(packed.GET_UP_MARK)
            if gets_up and frame != self._get_up_frame:
                raise SoftLocomotionError("they come from another get-up policy than this node's")
        except SoftLocomotionError as error:
            self._runtime.warn(f"ignoring joint_targets: {error}")
        else:
            self._machine.offer(Target(messages.join_time(stamp), position, gets_up))
            self.answered = time.monotonic()


def _boot_time() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)
