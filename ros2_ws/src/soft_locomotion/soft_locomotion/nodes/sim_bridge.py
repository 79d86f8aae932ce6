"""The `sim_bridge` node: a simulated Go1 behind the robot's topics and services.

It runs in lockstep with the controller: no step is taken until the last sample has its answer.
A slow machine therefore slows simulated time, and the only delay is the one that was asked for.
"""

import collections
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped, Wrench
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState, MultiDOFJointState, PointCloud2

from soft_locomotion.control.policy import Policy
from soft_locomotion.graph.parameters import SimBridgeParameters
from soft_locomotion.live.simulation import Simulation
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.lattice_cloud import LATTICE_TOPIC, cloud_message
from soft_locomotion.nodes.mode_server import ModeServer
from soft_locomotion.nodes.runtime import EVERY_INPUT, OUTPUT, Runtime, run_node
from soft_locomotion.nodes.sensors import SensorPublisher
from soft_locomotion.nodes.separation import look_for_hardware, refuse_beside_hardware
from soft_locomotion.nodes.sim_controls import SETTABLE, PageWatcher, PhasePublisher, SimControls
from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.safety.modes import Mode
from soft_locomotion.safety.switch import load_get_up
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.pacing import Pacer

_ANSWER_TIMEOUT = 2.0  # wall s without an answer, after which the controller counts as gone
_STATUS_PERIOD = 1.0  # simulated s
_START_SPEEDUP = 3.0  # times real time, at most, until the demo first walks


class SimBridge:
    """Steps the simulator, and serves its mode machine."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._parameters = parameters = runtime.parameters(SimBridgeParameters, SETTABLE)
        setting, policy, node = parameters.setting(), Policy(parameters.policy), runtime.node
        backend, contract = parameters.chosen_backend(), policy.metadata.contract
        self._phase = PhasePublisher(node)
        get_up = load_get_up(parameters.get_up_policy)
        robot, delay, hang = parameters.chosen_robot(), parameters.chosen_delay(), parameters.hang
        self._simulation = Simulation(backend, contract, setting, delay, robot, get_up, hang)
        self._period = contract.period
        self._simulation.auto_start = parameters.demo and not hang
        look_for_hardware(runtime)
        node.get_logger().info(
            f"{backend} simulator, robot {robot.name}, ground {parameters.ground}, "
            f"slope {parameters.slope:g}%, delay {1000 * delay:g} ms"
        )
        self._machine = self._simulation.machine
        self._modes = ModeServer(runtime, policy, self._machine, get_up)
        self._controls = SimControls(runtime, self._simulation, self._phase)
        self._page = PageWatcher(node, self._simulation, parameters.page_wait)
        self._commands = collections.deque([(-np.inf, np.zeros(3))], maxlen=4)
        self._abandoned_at = -np.inf
        self._clock = node.create_publisher(Clock, "/clock", OUTPUT)
        self._sensors = SensorPublisher(node, robot)
        self._truth = node.create_publisher(Odometry, "ground_truth/odom", OUTPUT)
        self._forces = node.create_publisher(MultiDOFJointState, "ground_truth/foot_forces", OUTPUT)
        self._loads = node.create_publisher(JointState, "ground_truth/shape_loads", OUTPUT)
        self._loads_message = JointState(name=[shape.name for shape in robot.shapes])
        self._lattice = node.create_publisher(PointCloud2, LATTICE_TOPIC, OUTPUT)
        self._forces_message = MultiDOFJointState(
            joint_names=[f"{leg}_foot" for leg in LEG_NAMES], wrench=[Wrench() for _ in LEG_NAMES]
        )
        self._forces_message.header.frame_id = "world"
        node.create_subscription(TwistStamped, "controller/command", self._on_command, EVERY_INPUT)
        self._first_start, self._speed = parameters.demo, 1.0
        self._pacer = Pacer(runtime.spin_once, self._period)

    def run(self) -> None:
        """Simulate until asked to stop, or for `duration` from the controller's first answer.

        With `page_wait`, that time counts from the demo's start, and an open page extends it.
        """
        simulation, machine, duration = self._simulation, self._machine, self._parameters.duration
        steps = 0
        last_step = max(1, round(duration / self._period))
        while not self._runtime.stop.is_set():
            if duration and steps >= last_step and not self._page.is_open:
                break
            sample_time = simulation.snapshot.state.time
            self._publish()
            self._await_answer(sample_time)
            # A step's command is published after its targets, so it is scored one step late.
            simulation.score(self._last_command())
            simulation.step()
            self._phase.publish("running")
            figures = {"real_time_factor": f"{self._real_time_factor():.2f}"}
            self._modes.report(sample_time, machine.status(), figures)
            if self._modes.operated:
                simulation.auto_start = self._modes.operated = False
            begun = not self._page.is_awaited
            if begun:
                simulation.advance_start()
            if begun and machine.target is not None:
                steps += 1
                if steps % round(_STATUS_PERIOD / self._period) == 0:
                    refuse_beside_hardware(self._runtime)
                    self._print_status(steps * self._period, self._real_time_factor())
            self._keep_pace()
        simulation.score(self._last_command())
        self._phase.publish("ended")
        self._summarise()

    def _keep_pace(self) -> None:
        """Run faster until the demo first walks, unless a page is watching or awaited."""
        self._first_start &= self._simulation.is_starting
        unseen = not (self._page.is_awaited or self._page.is_open)
        speed = _START_SPEEDUP if self._first_start and unseen and self._machine.target else 1.0
        if speed != self._speed:
            self._speed, self._pacer = speed, Pacer(self._runtime.spin_once, self._period / speed)
        self._pacer.wait()

    def _real_time_factor(self) -> float:
        return self._speed * self._pacer.real_time_factor

    def _publish(self) -> None:
        snapshot = self._simulation.snapshot
        state = snapshot.state.of_robot(0)
        stamp = messages.to_stamp(state.time)
        self._clock.publish(Clock(clock=stamp))
        self._sensors.publish(*self._simulation.sensed, snapshot.specific_force[0])
        position, velocity = snapshot.position[0], snapshot.linear_velocity[0]
        self._truth.publish(messages.odometry_message(stamp, "world", state, position, velocity))
        if self._forces.get_subscription_count():
            message = self._forces_message
            message.header.stamp = stamp
            for wrench, force in zip(message.wrench, snapshot.foot_force[0], strict=True):
                messages.set_vector(wrench.force, force)
            self._forces.publish(message)
        if self._loads.get_subscription_count():
            self._loads_message.header.stamp = stamp
            self._loads_message.effort = snapshot.shape_load[0].tolist()
            self._loads.publish(self._loads_message)
        if snapshot.lattice_top is not None and self._lattice.get_subscription_count():
            self._lattice.publish(cloud_message(stamp, snapshot.lattice_top[0]))

    def _await_answer(self, sample_time: float) -> None:
        """Wait for a controller that has been answering; without one, the guards take over."""
        machine, deadline = self._machine, time.monotonic() + _ANSWER_TIMEOUT
        answered_from = sample_time - 0.5 * self._period
        while machine.target and self._abandoned_at < machine.target.time < answered_from:
            if time.monotonic() > deadline or self._runtime.stop.is_set():
                self._abandoned_at = answered_from
            self._runtime.spin_once(0.05)

    def _on_command(self, message: Any) -> None:
        velocity = np.array(messages.planar_velocity(message.twist))
        self._commands.append((messages.to_seconds(message.header.stamp), velocity))

    def _last_command(self) -> Array:
        """Return the command that led to the present state."""
        before = self._simulation.snapshot.state.time - 0.5 * self._period
        earlier = [velocity for stamp, velocity in self._commands if stamp < before]
        return earlier[-1] if earlier else self._commands[0][1]

    def _print_status(self, seconds: float, real_time_factor: float) -> None:
        mode, snapshot = self._machine.mode, self._simulation.snapshot
        wanted = self._last_command() * (mode is Mode.WALKING)
        command, actual = (
            " ".join(f"{value:+.2f}" for value in velocity)
            for velocity in (wanted, snapshot.planar_velocity[0])
        )
        sinkage = max(0.0, -1000.0 * float(snapshot.foot_clearance.min()))
        print(
            f"{seconds:4.0f} s  {mode.value:14} command {command}  actual {actual}  "
            f"sunk {sinkage:2.0f} mm  {real_time_factor:.2f}x real time",
            flush=True,
        )

    def _summarise(self) -> None:
        values, text = self._simulation.summary()
        print(text, flush=True)
        if self._parameters.summary_file:
            Path(self._parameters.summary_file).write_text(json.dumps(values))


def main() -> int:
    """Run the node."""
    return run_node("sim_bridge", lambda runtime: SimBridge(runtime).run())


if __name__ == "__main__":
    sys.exit(main())
