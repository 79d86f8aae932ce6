"""The mode machine's ROS face: its services, `mode`, `joint_targets` and diagnostics."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.nodes import diagnostics, messages
from soft_locomotion.nodes.runtime import LATCHED, NEWEST_INPUT, Runtime
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.safety.guards import Target
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.mode_machine import ModeMachine, Reply
from soft_locomotion.safety.modes import Mode


class ModeServer:
    """Owns a mode machine on behalf of the node that drives the motors.

    Attributes:
        machine: the mode machine.
        operated: whether anyone has called a service.
    """

    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._runtime, self._policy = runtime, policy
        self.machine = machine = ModeMachine(policy.metadata.contract, load_safety_limits())
        self.operated = False
        self._controller_sha256: str | None = None
        self._announced: Mode | None = None
        self._reported = -math.inf

        node = runtime.node
        self._mode = node.create_publisher(String, "mode", LATCHED)
        self._diagnostics = diagnostics.Diagnostics(node)
        node.create_subscription(JointState, "joint_targets", self._on_targets, NEWEST_INPUT)
        node.create_subscription(String, "controller/policy", self._on_policy, LATCHED)
        for request in (
            self.stand,
            machine.walk,
            machine.lie_down,
            machine.estop,
            machine.clear_estop,
        ):
            node.create_service(Trigger, request.__name__, functools.partial(self._serve, request))
        self._announce()

    def stand(self) -> Reply:
        """Stand, provided that the controller runs the policy whose gains this node would use."""
        if self.machine.mode is Mode.PASSIVE and (mismatch := self._policy_mismatch()):
            return Reply(False, f"cannot stand: {mismatch}")
        return self.machine.stand()

    def update(self, state: RobotState, status: Mapping[str, object]) -> JointCommand:
        """Return the command for this sample; `status` goes into the diagnostics."""
        machine = self.machine
        if not machine.mode.is_limp and (mismatch := self._policy_mismatch()):
            machine.estop(mismatch)
        command = machine.update(state)
        self._announce()
        if state.time - self._reported >= diagnostics.PERIOD:
            self._reported = state.time
            self._diagnostics.publish(
                state.time,
                diagnostics.ERROR if machine.stop_cause else diagnostics.OK,
                machine.stop_cause or machine.mode.value,
                {"mode": machine.mode.value, **status},
            )
        return command

    def _policy_mismatch(self) -> str | None:
        if self._controller_sha256 is None:
            return "no controller has been heard from"
        if self._controller_sha256 != self._policy.sha256:
            return f"the controller runs another policy than {self._policy.path}"
        return None

    def _serve(self, action: Callable[[], Reply], _request: Any, response: Any) -> Any:
        self.operated = True
        reply = action()
        self._announce()
        response.success, response.message = reply.accepted, reply.message
        return response

    def _announce(self) -> None:
        mode, log = self.machine.mode, self._runtime.node.get_logger()
        if mode is self._announced:
            return
        self._announced, self._reported = mode, -math.inf
        self._mode.publish(String(data=mode.value))
        if mode is Mode.EMERGENCY_STOP:
            log.error(f"emergency stop: {self.machine.stop_cause}")
        else:
            log.info(f"mode: {mode.value}")

    def _on_policy(self, message: Any) -> None:
        self._controller_sha256 = message.data

    def _on_targets(self, message: Any) -> None:
        try:
            position = messages.joint_values(message, "position")
        except SoftLocomotionError as error:
            self._runtime.warn(f"ignoring joint_targets: {error}")
        else:
            self.machine.target = Target(messages.to_seconds(message.header.stamp), position)
