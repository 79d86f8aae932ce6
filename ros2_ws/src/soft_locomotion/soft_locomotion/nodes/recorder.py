"""The `recorder` node: writes the graph's topics to a new rosbag2, and disturbs nothing.

It shares the processor with the robot's loop. So it never deserialises, and rather than waking
for each message it empties the middleware's queues 25 times a second, at a low priority.
"""

import contextlib
import importlib
import json
import operator
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from soft_locomotion.bags import messages, setup
from soft_locomotion.bags.folders import dated, free_folder
from soft_locomotion.bags.writer import BagWriter, qos_text
from soft_locomotion.control.policy import Policy
from soft_locomotion.graph.parameters import RecorderParameters
from soft_locomotion.ground.files import load_ground
from soft_locomotion.nodes import diagnostics
from soft_locomotion.nodes.runtime import Runtime, run_node
from soft_locomotion.safety.limits import load_safety_limits

_PERIOD = 0.04  # s between flushes, which leaves room in the 0.1 s that a kill may lose
_LAST_WORDS = 0.3  # s for which it listens on, while the other nodes end
_NICENESS = 10
_RESERVE = 64 << 20  # bytes left free, so that the bag can be closed and others can still write

# A best-effort reader hears every writer, and no writer ever waits or resends for it.
_STREAM = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_STREAMS = {
    "joint_states": messages.JOINT_STATE,
    "imu/data": messages.IMU,
    "joint_targets": messages.JOINT_STATE,
    "controller/command": messages.TWIST_STAMPED,
    "controller/step": messages.NUMBERS,
    "odom": messages.ODOMETRY,
    "ground_truth/odom": messages.ODOMETRY,
    "ground_truth/foot_forces": messages.WRENCHES,
    "battery_state": messages.BATTERY,
    "joy": "sensor_msgs/msg/Joy",
    "/diagnostics": messages.DIAGNOSTICS,
    "/clock": messages.CLOCK,
}
_LATCHED_TEXTS = ("mode", "controller/policy", "robot_description", "ground_truth/scene")


class Recorder:
    """Subscribes to our own topics before anyone publishes, so that no discovery has to be won."""

    def __init__(self, runtime: Runtime, parameters: RecorderParameters, inputs: Any) -> None:
        self._runtime, self._parameters, self._inputs = runtime, parameters, inputs
        self._diagnostics = diagnostics.Diagnostics(runtime.node)
        self._subscriptions: dict[messages.Topic, Any] = {}
        twist = messages.TWIST_STAMPED if parameters.cmd_vel_stamped else messages.TWIST
        for name, kind in {**_STREAMS, "cmd_vel": twist}.items():
            self._subscribe(name, kind, latched=False)
        for name in _LATCHED_TEXTS:
            self._subscribe(name, messages.STRING, latched=True)
        self._awaited = set(map(inputs.resolve_topic_name, parameters.extra_topics()))
        self._awaited -= {topic.name for topic in self._subscriptions}

    def run(self) -> None:
        """Record until asked to stop. If the disk fails, say so and stay out of the way."""
        runtime, parameters = self._runtime, self._parameters
        preamble = self._preamble()
        folder = free_folder(Path(parameters.folder) if parameters.folder else dated(Path()))
        try:
            writer = BagWriter(folder)
            runtime.node.get_logger().info(f"recording to {folder}")
            try:
                fault = self._record(writer, preamble)
                writer.close()
            finally:
                writer.abandon()
        except OSError as error:
            fault = error.strerror or str(error)
        if fault:
            self._give_up(f"the recording to {folder} has stopped: {fault}")

    def _preamble(self) -> list[tuple[messages.Topic, bytes]]:
        parameters = self._parameters
        policy, configuration = Policy(parameters.policy), json.loads(parameters.setup)
        configuration["safety_limits"] = load_safety_limits().model_dump()
        if parameters.ground:
            ground = load_ground(parameters.ground)
            configuration["ground"] = ground.model_dump(mode="json", exclude_none=True)
        description = setup.setup_message(policy, configuration)
        return [
            (self._topic(setup.SETUP_TOPIC, messages.STRING, True), description),
            (self._topic(setup.POLICY_TOPIC, messages.BYTES, True), setup.policy_message(policy)),
        ]

    def _record(
        self, writer: BagWriter, preamble: list[tuple[messages.Topic, bytes]]
    ) -> str | None:
        """Return why the recording had to stop early, or None."""
        runtime, now = self._runtime, time.time_ns()
        for topic, data in preamble:
            writer.write(topic, now, now, data)
        reported, end = -diagnostics.PERIOD, float("inf")
        while (began := time.monotonic()) < end:
            self._write_queued(writer)
            if began - reported >= diagnostics.PERIOD:
                reported, disk = began, shutil.disk_usage(writer.folder)
                if disk.free < min(_RESERVE, disk.total // 20):
                    return "the disk is full"
                self._subscribe_to_awaited()
                values = {"bag": writer.folder, "messages": writer.count}
                self._diagnostics.publish(time.time(), diagnostics.OK, "recording", values)
            runtime.spin_once(0.0)
            if runtime.stop.is_set():
                end = min(end, began + _LAST_WORDS)
            time.sleep(max(began + _PERIOD - time.monotonic(), 0.0))
        self._write_queued(writer)
        for name in sorted(self._awaited):
            runtime.node.get_logger().warning(f"{name} was not recorded: nothing published it")
        return None

    def _write_queued(self, writer: BagWriter) -> None:
        batch: list[messages.Message] = []
        for topic, subscription in self._subscriptions.items():
            with subscription.handle:
                while taken := subscription.handle.take_message(subscription.msg_type, True):
                    data, info = taken
                    # Not every middleware notes these times.
                    received = info["received_timestamp"] or time.time_ns()
                    batch.append((topic, received, info["source_timestamp"] or received, data))
        for message in sorted(batch, key=operator.itemgetter(1)):
            writer.write(*message)
        writer.flush()

    def _give_up(self, fault: str) -> None:
        runtime, reported = self._runtime, -diagnostics.PERIOD
        runtime.node.get_logger().warning(f"{fault}. The robot goes on.")
        for subscription in self._subscriptions.values():
            self._inputs.destroy_subscription(subscription)
        while not runtime.stop.is_set():
            if time.monotonic() - reported >= diagnostics.PERIOD:
                reported = time.monotonic()
                self._diagnostics.publish(time.time(), diagnostics.WARN, fault, {})
            runtime.spin_once(0.1)

    def _subscribe_to_awaited(self) -> None:
        """Only a publisher can tell the type of a topic that the user has named."""
        for name in sorted(self._awaited):
            if not (publishers := self._inputs.get_publishers_info_by_topic(name)):
                continue
            self._awaited.remove(name)
            latched = all(
                info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
                and info.qos_profile.reliability == ReliabilityPolicy.RELIABLE
                for info in publishers
            )
            try:
                self._subscribe(name, publishers[0].topic_type, latched)
            except (ImportError, AttributeError):
                self._runtime.node.get_logger().warning(
                    f"cannot record {name}: its type {publishers[0].topic_type} is not installed"
                )

    def _subscribe(self, name: str, kind: str, latched: bool) -> None:
        module, _, class_name = kind.replace("/", ".").rpartition(".")
        message_class = getattr(importlib.import_module(module), class_name)
        self._subscriptions[self._topic(name, kind, latched)] = self._inputs.create_subscription(
            message_class, name, lambda _: None, _LATCHED if latched else _STREAM, raw=True
        )

    def _topic(self, name: str, kind: str, latched: bool) -> messages.Topic:
        resolved = self._inputs.resolve_topic_name(name)
        return messages.standard_topic(resolved, kind, qos_text(latched))


def _serve(runtime: Runtime) -> None:
    parameters = runtime.parameters(RecorderParameters)
    # The subscriptions have a hidden node of their own, which no executor wakes up for.
    inputs = Node("_recorder_inputs", start_parameter_services=False, enable_rosout=False)
    try:
        recorder = Recorder(runtime, parameters, inputs)
        # On Linux this leaves out the middleware's threads, which share locks with the robot's.
        os.nice(_NICENESS)
        recorder.run()
    finally:
        inputs.destroy_node()


def main() -> int:
    """Run the node."""
    # Threads under this policy, which the middleware's inherit, never cut in on a running one.
    with contextlib.suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    return run_node("recorder", _serve)


if __name__ == "__main__":
    sys.exit(main())
