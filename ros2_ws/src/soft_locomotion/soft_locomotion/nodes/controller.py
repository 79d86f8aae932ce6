"""The `controller` node: answers each `joint_states` and `imu/data` pair with `joint_targets`."""

import contextlib
import math
import os
import sys
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float32MultiArray, Float64MultiArray, String

from soft_locomotion.control import step_record
from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1 import priority
from soft_locomotion.graph.claims import HARDWARE_NODE
from soft_locomotion.graph.parameters import ControllerParameters
from soft_locomotion.nodes import diagnostics, messages, packed
from soft_locomotion.nodes.lean_executor import LeanExecutor
from soft_locomotion.nodes.replies import Replies
from soft_locomotion.nodes.runtime import LATCHED, NEWEST_INPUT, OUTPUT, Runtime, run_node
from soft_locomotion.nodes.separation import look_for_hardware
from soft_locomotion.nodes.velocity_inputs import VelocityInputs
from soft_locomotion.robot import rotations
from soft_locomotion.robot.state import RobotState
from soft_locomotion.robot.urdf import BASE_FRAME
from soft_locomotion.safety.modes import Mode
from soft_locomotion.safety.policy_check import require_checked
from soft_locomotion.safety.switch import PolicySwitch, load_get_up
from soft_locomotion.util.arrays import Array

_CLOCK_RESTART = 0.5  # s; a sample this much older than the last is not merely late
_SILENCE = 0.3  # s; longer than any stall that the driver forgives
_LAST_STEPS = 0.7  # s
_NO_TORQUE = np.zeros(12)
_MODES = {mode.value: mode for mode in Mode}


class ControllerNode:
    """Steps on state, not on a timer, and takes its time from the samples' stamps."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        parameters, node = runtime.parameters(ControllerParameters), runtime.node
        self._policy = Policy(parameters.policy)
        if parameters.simulated:
            look_for_hardware(runtime)
        self._controller = Controller(self._policy)
        get_up = load_get_up(parameters.get_up_policy)
        self._switch = PolicySwitch(self._controller, get_up)
        self._get_up_frame = packed.get_up_frame(get_up.sha256) if get_up else ""
        self._is_robot = not parameters.simulated
        # `go1_hardware` refuses a policy that has not passed, and a simulator takes any.
        limit = self._policy.metadata.contract.command_limit
        if self._is_robot:
            with contextlib.suppress(SoftLocomotionError):
                limit = require_checked(self._policy).command_limit
        self._source = VelocityInputs(node, parameters, limit, self._report_fault)
        self._mode = Mode.PASSIVE
        self._joints: packed.JointSample | None = None
        self._imu: packed.ImuSample | None = None
        self._time: float | None = None
        self._began, self._steps = 0.0, 0
        self._last_target = self._controller.stand_pose
        self._position = np.zeros(3)
        self._step_seconds: list[float] = []
        self._fault: str | None = None
        self._sampled = math.inf  # monotonic s of the last sample, until its silence is reported

        self._targets = node.create_publisher(JointState, "joint_targets", OUTPUT)
        self._odometry = node.create_publisher(Odometry, "odom", OUTPUT)
        self._commands = node.create_publisher(TwistStamped, "controller/command", OUTPUT)
        self._observations = node.create_publisher(
            Float32MultiArray, "controller/observation", OUTPUT
        )
        self._records = node.create_publisher(Float64MultiArray, "controller/step", OUTPUT)
        # Making a message takes longer than filling and sending it, so these are used again.
        self._command_message, self._record_message = TwistStamped(), Float64MultiArray()
        self._odometry_message = Odometry(child_frame_id=BASE_FRAME)
        self._odometry_message.header.frame_id = "odom"
        self._command_message.header.frame_id = BASE_FRAME
        self._identity = node.create_publisher(String, "controller/policy", LATCHED)
        self._identity.publish(String(data=self._policy.sha256))
        self._diagnostics = diagnostics.Diagnostics(node)
        node.create_subscription(String, "mode", self._on_mode, LATCHED)
        node.create_subscription(
            JointState, "joint_states", self._on_joints, NEWEST_INPUT, raw=True
        )
        node.create_subscription(Imu, "imu/data", self._on_imu, NEWEST_INPUT, raw=True)
        self._replies = Replies(node)
        if self._is_robot:
            priority.ask_for_real_time(priority.NODE)

    def run(self) -> None:
        """Serve until asked to stop, and a robot that is up until its stop has been told."""
        reported, end = time.monotonic(), math.inf
        now = reported
        while now < end:
            self._runtime.spin_once(0.1)
            self._replies.send_due()
            before, now = now, time.monotonic()
            if now - before > 0.5 * _SILENCE:  # it is this node that was held up
                self._sampled = max(self._sampled, now)
            is_up = self._is_robot and not self._mode.is_limp and self._sampled < math.inf
            if is_up and now - self._sampled > _SILENCE:
                self._report_silence()
            if self._runtime.stop.is_set():
                end = min(end, now + _LAST_STEPS * is_up)
            if now - reported >= diagnostics.PERIOD:
                reported = now
                self._source.follow_type()
                self._report()

    def _on_mode(self, message: Any) -> None:
        self._mode = _MODES.get(message.data, Mode.PASSIVE)

    def _on_joints(self, raw: bytes) -> None:
        try:
            self._joints = packed.unpack_joints(raw)
        except SoftLocomotionError as error:
            self._report_fault(f"ignoring a sample: {error}")
        self._answer_pair()

    def _on_imu(self, raw: bytes) -> None:
        try:
            self._imu = packed.unpack_imu(raw)
        except SoftLocomotionError as error:
            self._report_fault(f"ignoring a sample: {error}")
        self._answer_pair()

    def _answer_pair(self) -> None:
        joints, imu = self._joints, self._imu
        if joints is None or imu is None or joints.stamp != imu.stamp:
            return
        self._joints = self._imu = None
        self._sampled = time.monotonic()
        began, sampled = time.perf_counter(), messages.join_time(joints.stamp)
        state = RobotState(
            sampled, imu.quaternion, imu.angular_velocity, joints.position, joints.velocity
        )
        try:
            self._answer(state, joints)
        except SoftLocomotionError as error:
            self._report_fault(f"ignoring a sample: {error}")
        else:
            self._step_seconds.append(time.perf_counter() - began)

    def _answer(self, state: RobotState, joints: packed.JointSample) -> None:
        controller = self._controller
        if self._time is not None and state.time < self._time - _CLOCK_RESTART:
            controller.reset()
            self._time = None
        if self._time is not None and state.time <= self._time:
            return
        wanted = self._source.velocity(state.time, self._mode is Mode.WALKING)
        torque = _NO_TORQUE if self._mode.runs_policy else joints.effort
        target = self._switch.answer(self._mode, state, wanted, torque)
        frame = self._get_up_frame if target.gets_up else ""
        self._targets.publish(packed.pack_targets(joints.stamp, target.position, frame))

        os.sched_yield()  # the rest can wait for whoever that has woken on this core
        stamp = messages.to_stamp(joints.stamp)
        velocity = controller.clamp_velocity(wanted) if self._mode.runs_policy else None
        if velocity is not None and self._commands.get_subscription_count():
            self._publish_command(stamp, *velocity)
        self._publish_record(state, velocity, torque)
        self._publish_odometry(stamp, state)
        if self._observations.get_subscription_count():
            self._observations.publish(Float32MultiArray(data=controller.observation.tolist()))
        self._time, self._last_target = state.time, self._switch.walking_target

    def _publish_record(self, state: RobotState, velocity: Array | None, torque: Array) -> None:
        if self._time is None:
            self._began, self._steps = state.time, 0
            self._last_target = self._controller.stand_pose
        if self._records.get_subscription_count():
            self._record_message.data = step_record.pack(
                state, self._began, self._steps, velocity, torque, self._last_target
            )
            self._records.publish(self._record_message)
        self._steps += 1

    def _publish_command(self, stamp: Any, vx: float, vy: float, wz: float) -> None:
        message = self._command_message
        message.header.stamp = stamp
        messages.set_vector(message.twist.linear, (vx, vy, 0.0))
        messages.set_vector(message.twist.angular, (0.0, 0.0, wz))
        self._commands.publish(message)

    def _publish_odometry(self, stamp: Any, state: RobotState) -> None:
        # The estimator has never seen a robot that lies or gets up, and such a robot goes nowhere.
        upright = self._mode in (Mode.STANDING, Mode.WALKING)
        velocity = self._controller.estimated_velocity * upright
        elapsed = 0.0 if self._time is None else min(state.time - self._time, _CLOCK_RESTART)
        self._position += rotations.matrix(state.quaternion) @ velocity * elapsed
        if not self._odometry.get_subscription_count():
            return
        message = self._odometry_message
        message.header.stamp = stamp
        messages.set_vector(message.pose.pose.position, self._position)
        messages.set_quaternion(message.pose.pose.orientation, state.quaternion)
        messages.set_vector(message.twist.twist.linear, velocity)
        messages.set_vector(message.twist.twist.angular, state.angular_velocity)
        self._odometry.publish(message)

    def _report_fault(self, fault: str) -> None:
        self._fault = fault
        self._runtime.warn(fault)

    def _report_silence(self) -> None:
        """A node that has died cannot put its stop into the bag. Its driver has damped by now."""
        self._sampled, cause = math.inf, f"the {HARDWARE_NODE} node has died, or has no samples"
        self._runtime.log.error(f"emergency stop: {cause}")
        values = {"mode": Mode.EMERGENCY_STOP.value}
        self._diagnostics.publish(self._time or time.time(), diagnostics.ERROR, cause, values)

    def _report(self) -> None:
        fault = self._fault or (None if self._step_seconds else "no joint_states and imu/data pair")
        values = {
            "policy": self._policy.path,
            "policy_sha256": self._policy.sha256,
            "steps": len(self._step_seconds),
            "slowest_step_ms": f"{1000 * max(self._step_seconds, default=0.0):.2f}",
        }
        level = diagnostics.WARN if fault else diagnostics.OK
        self._diagnostics.publish(self._time or 0.0, level, fault or "running", values)
        self._step_seconds, self._fault = [], None


def main() -> int:
    """Run the node."""
    return run_node("controller", lambda runtime: ControllerNode(runtime).run(), LeanExecutor())


if __name__ == "__main__":
    sys.exit(main())
