"""The `sim_bridge` node: a simulated Go1 behind the robot's topics and services.

It runs in lockstep with the controller: no step is taken until the last sample has its answer.
A slow machine therefore slows simulated time, and the only delay is the one that was asked for.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock

from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.metrics import Scorer, summarise
from soft_locomotion.graph.parameters import SimBridgeParameters
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.mode_server import ModeServer
from soft_locomotion.nodes.pacing import Pacer
from soft_locomotion.nodes.runtime import NEWEST_INPUT, OUTPUT, Runtime, run_node
from soft_locomotion.nodes.sensors import SensorPublisher
from soft_locomotion.nodes.separation import look_for_hardware, refuse_beside_hardware
from soft_locomotion.safety.health import Health
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.mode_machine import ModeMachine
from soft_locomotion.safety.modes import Mode
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Snapshot
from soft_locomotion.sim.lying import place_lying

_PATIENCE = 2.0  # wall s without an answer, after which the controller counts as gone
_STATUS_PERIOD = 1.0  # simulated s


class SimBridge:
    """Steps the simulator, and owns the mode machine."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._parameters = parameters = runtime.parameters(SimBridgeParameters)
        scene, policy, node = parameters.scene(), Policy(parameters.policy), runtime.node
        self._simulator = make_simulator(parameters.backend, 1, policy.metadata.contract.period)
        place_lying(self._simulator, scene)
        look_for_hardware(runtime)
        node.get_logger().info(
            f"{parameters.backend} simulator, ground {parameters.ground}, "
            f"slope {parameters.slope:g}%, delay {1000 * parameters.delay:g} ms"
        )
        self._machine = ModeMachine(policy.metadata.contract, load_safety_limits())
        self._modes = ModeServer(runtime, policy, self._machine)
        self._scorer = Scorer(1)
        self._velocity = np.zeros(3)
        self._abandoned_at = -np.inf
        self._clock = node.create_publisher(Clock, "/clock", OUTPUT)
        self._sensors = SensorPublisher(node)
        self._truth = node.create_publisher(Odometry, "ground_truth/odom", OUTPUT)
        node.create_subscription(TwistStamped, "controller/command", self._on_command, NEWEST_INPUT)

    def run(self) -> None:
        """Simulate until asked to stop, or for `duration` from the controller's first answer."""
        simulator, machine, parameters = self._simulator, self._machine, self._parameters
        pacer, snapshot, steps = Pacer(self._runtime, simulator.period), simulator.read(), 0
        last_step = max(1, round(parameters.duration / simulator.period))
        while not self._runtime.stop.is_set() and not (parameters.duration and steps >= last_step):
            state = snapshot.state.of_robot(0)
            self._publish(snapshot)
            self._await_answer(state.time)
            simulator.step(machine.update(state, Health(snapshot.joint_torque[0])))
            figures = {"real_time_factor": f"{pacer.real_time_factor:.2f}"}
            self._modes.report(state.time, machine.status(), figures)
            if parameters.demo and not self._modes.operated:
                self._advance_demo()
            snapshot = simulator.read()
            if machine.mode is Mode.WALKING:
                self._scorer.score(snapshot, self._velocity)
            elif machine.mode in (Mode.STANDING, Mode.EMERGENCY_STOP):
                self._scorer.watch(snapshot)
            if machine.target is not None:
                steps += 1
                if steps % round(_STATUS_PERIOD / simulator.period) == 0:
                    refuse_beside_hardware(self._runtime)
                    self._print_status(steps * simulator.period, snapshot, pacer.real_time_factor)
            pacer.wait()
        self._summarise()

    def _publish(self, snapshot: Snapshot) -> None:
        state = snapshot.state.of_robot(0)
        stamp = messages.to_stamp(state.time)
        self._clock.publish(Clock(clock=stamp))
        self._sensors.publish(state, snapshot.joint_torque[0], snapshot.specific_force[0])
        position, velocity = snapshot.position[0], snapshot.linear_velocity[0]
        self._truth.publish(messages.odometry_message(stamp, "world", state, position, velocity))

    def _await_answer(self, sample_time: float) -> None:
        """Wait for a controller that has been answering; without one, the guards take over."""
        machine, deadline = self._machine, time.monotonic() + _PATIENCE
        answered_from = sample_time - 0.5 * self._simulator.period
        while machine.target and self._abandoned_at < machine.target.time < answered_from:
            if time.monotonic() > deadline or self._runtime.stop.is_set():
                self._abandoned_at = answered_from
            self._runtime.spin_once(0.05)

    def _advance_demo(self) -> None:
        """The demo works this node's own mode machine, so it can reach no other robot's."""
        machine = self._machine
        if machine.mode is Mode.PASSIVE:
            machine.request("stand")
        elif machine.mode is Mode.STANDING:
            machine.request("walk")

    def _on_command(self, message: Any) -> None:
        self._velocity = np.array(messages.planar_velocity(message.twist))

    def _print_status(self, seconds: float, snapshot: Snapshot, real_time_factor: float) -> None:
        mode = self._machine.mode
        wanted = self._velocity * (mode is Mode.WALKING)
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
        seconds, machine = self._scorer.steps * self._simulator.period, self._machine
        values, text = summarise(self._scorer.scores(), seconds)
        print(text + (f" Stopped: {machine.stop_cause}." if machine.stop_cause else ""), flush=True)
        if self._parameters.summary_file:
            summary = {**values, "mode": machine.mode.value, "stop_cause": machine.stop_cause}
            Path(self._parameters.summary_file).write_text(json.dumps(summary))


def main() -> int:
    """Run the node."""
    return run_node("sim_bridge", lambda runtime: SimBridge(runtime).run())


if __name__ == "__main__":
    sys.exit(main())
