"""The `player` node: gives a bag's samples to a live controller, and compares its answers.

It waits for each answer before the next sample, so a slow machine only slows the replay. It
offers and calls no service, and its graph has a namespace that no robot listens in.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.replay import TOLERANCE, controller_steps
from soft_locomotion.bags.analysis.roles import Choices
from soft_locomotion.bags.analysis.run import SAME_TIME
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.graph.parameters import PlayerParameters
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.runtime import LATCHED, NEWEST_INPUT, OUTPUT, Runtime, run_node
from soft_locomotion.nodes.sensors import SensorPublisher
from soft_locomotion.nodes.separation import look_for_hardware, refuse_beside_hardware
from soft_locomotion.reports.text import printable
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array

_REPEAT = 0.2  # s without an answer, after which a sample is sent again
_TIMEOUT = 60.0  # s, in which a controller has to start and answer
_POLL = 0.02  # s
_ACKNOWLEDGEMENT = 5.0  # s, at most
_SENT = ("joint_states", "imu/data", "cmd_vel", "mode")
_CHECK_PERIOD = 0.25  # s between looks for a robot
_NO_FORCE = np.zeros(3)


class Player:
    """Plays the samples that the recorded controller answered, with its modes and commands."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, node = runtime, runtime.node
        self._parameters = parameters = runtime.parameters(PlayerParameters)
        self._run = read_run(parameters.bag, Choices.parse(parameters.choices()), for_replay=True)
        self._steps = controller_steps(self._run)
        self._checked = -np.inf
        look_for_hardware(runtime)
        self._refuse_beside_robot()
        self._sensors = SensorPublisher(node, go1())
        self._velocity = node.create_publisher(Twist, "cmd_vel", OUTPUT)
        self._modes = node.create_publisher(String, "mode", LATCHED)
        self._has_policy = False
        self._mode: Mode | None = None
        self._answer: Any = None
        node.create_subscription(JointState, "joint_targets", self._on_targets, NEWEST_INPUT)
        node.create_subscription(String, "controller/policy", self._on_policy, LATCHED)

    def run(self) -> int:
        """Play until the bag or `duration` is over, or until asked to stop; 1 if targets differ."""
        steps, parameters, differences = self._steps, self._parameters, []
        time_in = steps.time - steps.time[0]
        due, played = 0.0, 0
        self._await_controller()
        for row in np.flatnonzero(time_in <= (parameters.duration or np.inf)).tolist():
            interval = (time_in[row] - time_in[max(row - 1, 0)]) / parameters.rate
            due = max(due + interval, time.monotonic())
            while not self._runtime.stop.is_set() and (left := due - time.monotonic()) > 0.0:
                self._runtime.spin_once(min(left, _REPEAT))
            command = steps.command[row] if steps.in_charge[row] else None
            if (target := self._play(steps.state(row), steps.torque[row], command)) is None:
                break
            played += 1
            if command is not None and np.isfinite(steps.target[row, 0]):
                differences.append(float(np.abs(target - steps.target[row]).max()))
        return self._summarise(played, float(time_in[max(played - 1, 0)]), differences)

    def _await_controller(self) -> None:
        """Return once the controller hears all that is sent to it, and is heard.

        A process learns of another's publishers and subscriptions in the order of their making.
        So the later ones vouch for the earlier: `controller/policy` for `joint_targets`, and `mode`
        for the samples and the command.
        """
        steps, deadline = self._steps, time.monotonic() + _TIMEOUT
        while not (self._has_to_stop(deadline) or (self._has_policy and self._has_listener())):
            self._runtime.spin_once(_POLL)
        self._publish_command(None)
        self._modes.wait_for_all_acked(Duration(seconds=_ACKNOWLEDGEMENT))
        # A controller's gait clock starts at its first sample, which the bag may have missed.
        if steps.began[0] < steps.time[0] - SAME_TIME:
            self._play(steps.state(0, steps.began[0]), steps.torque[0], None)

    def _has_listener(self) -> bool:
        node, resolve = self._runtime.node, self._runtime.node.resolve_topic_name
        ends = [node.get_publishers_info_by_topic(resolve("joint_targets"))]
        ends += [node.get_subscriptions_info_by_topic(resolve(name)) for name in _SENT]
        return bool(set.intersection(*({info.node_name for info in end} for end in ends)))

    def _play(self, state: RobotState, torque: Array, command: Array | None) -> Array | None:
        """Return the controller's answer to a sample, or None if asked to stop before it."""
        stamp = messages.to_stamp(state.time)
        repeat, deadline = 0.0, time.monotonic() + _TIMEOUT
        while not self._has_to_stop(deadline):
            if self._answer is not None and self._answer.header.stamp == stamp:
                return messages.joint_values(self._answer, "position")
            if time.monotonic() >= repeat:
                repeat = time.monotonic() + _REPEAT
                self._publish_command(command)
                self._sensors.publish(state, torque, _NO_FORCE)
            self._runtime.spin_once(_REPEAT)
        return None

    def _has_to_stop(self, deadline: float) -> bool:
        if time.monotonic() > deadline:
            raise SoftLocomotionError(f"no controller has answered for {_TIMEOUT:g} s")
        self._refuse_beside_robot()
        return self._runtime.stop.is_set()

    def _publish_command(self, command: Array | None) -> None:
        mode = Mode.PASSIVE if command is None else Mode.WALKING
        if mode is not self._mode:
            self._mode = mode
            self._modes.publish(String(data=mode.value))
        if command is not None:
            self._velocity.publish(messages.twist_message(command))

    def _on_targets(self, message: Any) -> None:
        self._answer = message

    def _on_policy(self, message: Any) -> None:
        self._has_policy = True
        if self._run.policy_sha256 not in (None, message.data):
            self._runtime.warn("the controller runs another policy than the bag was recorded with")

    def _refuse_beside_robot(self) -> None:
        if time.monotonic() - self._checked < _CHECK_PERIOD:
            return
        self._checked, own = time.monotonic(), self._runtime.node.get_namespace()
        advice = "give the replay another, such as namespace:=bag"
        for namespace in (own, own.rpartition("/")[0] or "/"):
            refuse_beside_hardware(self._runtime, namespace, advice)

    def _summarise(self, played: int, seconds: float, differences: list[float]) -> int:
        run, worst = self._run, max(differences, default=None)
        reproduced = None if worst is None else worst <= TOLERANCE
        verdict = {
            None: "the bag has no targets of a policy to compare with",
            True: f"the recorded targets, to {worst or 0.0:.1g} rad",
            False: f"the targets DIFFER, by at most {worst or 0.0:.2g} rad",
        }[reproduced]
        lines = [f"Played {played} samples, {seconds:.1f} s: {verdict}."]
        lines += [f"Note: {note}." for note in run.notes]
        if reproduced is False and self._steps.follows_loss.any():
            lines.append("A lost step alone makes them differ here; `bag replay` leaves those out.")
        print(printable("\n".join(lines)), flush=True)
        if self._parameters.summary_file:
            values = {"steps": played, "duration_s": seconds, "max_difference_rad": worst}
            losses = {"lost_messages": run.lost_messages, "notes": run.notes}
            text = json.dumps({**values, "reproduced": reproduced, **losses})
            Path(self._parameters.summary_file).write_text(text)
        return int(reproduced is False)


def main() -> int:
    """Run the node."""
    return run_node("player", lambda runtime: Player(runtime).run())


if __name__ == "__main__":
    sys.exit(main())
