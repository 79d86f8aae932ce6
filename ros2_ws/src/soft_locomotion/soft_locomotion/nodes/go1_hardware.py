"""The `go1_hardware` node: the real robot behind the same topics and services as the simulator.

It only translates. The mode machine and the 500 Hz loop run in a driver process without ROS, so
the guards and the remote keep working whatever becomes of this one.
"""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from sensor_msgs.msg import BatteryState, Joy

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1 import priority
from soft_locomotion.go1.channel import DriverProcess, Setup
from soft_locomotion.go1.driver import CheckedGetUp, check_period
from soft_locomotion.go1.reading import Reading
from soft_locomotion.graph.claims import HARDWARE_NODE, claim
from soft_locomotion.graph.parameters import HardwareParameters
from soft_locomotion.graph.recording import Recording
from soft_locomotion.nodes import diagnostics, messages
from soft_locomotion.nodes.lean_executor import LeanExecutor
from soft_locomotion.nodes.mode_server import ModeServer
from soft_locomotion.nodes.replies import Replies
from soft_locomotion.nodes.runtime import OUTPUT, Runtime, run_node
from soft_locomotion.nodes.sensors import SensorPublisher
from soft_locomotion.nodes.velocity_inputs import REMOTE_TOPIC
from soft_locomotion.robot.description import go1
from soft_locomotion.safety import gamepad
from soft_locomotion.safety.modes import Mode, Status
from soft_locomotion.safety.policy_check import require_checked
from soft_locomotion.safety.switch import load_get_up

_POLL = 0.05  # s
_LAUNCHER_PERIOD = 0.015  # s
_REMOTE_PERIOD = 0.045  # s
_LAST_SAMPLES = 0.15  # s for which it goes on after the stop that ends a run
_ENDING = "the run was ended while the robot was up"


class HardwareNode:
    """One thread relays from the driver to ROS, and the executor's from ROS to the driver."""

    def __init__(
        self,
        runtime: Runtime,
        parameters: HardwareParameters,
        policy: Policy,
        get_up: Policy | None,
        driver: DriverProcess,
    ) -> None:
        self._runtime, self._parameters, self._driver = runtime, parameters, driver
        self._sensors = SensorPublisher(runtime.node, go1())
        self._battery = runtime.node.create_publisher(BatteryState, "battery_state", OUTPUT)
        self._remote = runtime.node.create_publisher(Joy, REMOTE_TOPIC, OUTPUT)
        self._modes = ModeServer(runtime, policy, driver, get_up)
        self._replies = Replies(runtime.node)
        self._modes.check_age_of_calls()
        self._figures: dict[str, object] = {}
        self._battery_reported = self._remote_reported = -math.inf
        self._remote_held = False
        self._status = Status(Mode.PASSIVE)

    def run(self) -> None:
        """Serve until asked to stop; after `duration`, lie down first."""
        done, cause, failed = threading.Event(), f"the {HARDWARE_NODE} node has failed", False
        self._figures["real_time_priority"] = priority.ask_for_real_time(priority.NODE)
        try:
            with ThreadPoolExecutor(1) as pool:
                relay = pool.submit(self._relay, done)
                try:
                    self._serve(relay.done)
                    cause = self._end()
                finally:
                    self._driver.set_fault("node", _ENDING)
                    done.set()
            relay.result()
        except SoftLocomotionError as error:
            cause, failed = str(error), True
            raise
        finally:
            told = self._status.stop_cause
            if told == _ENDING or (told is None and (failed or not self._status.mode.is_limp)):
                self._modes.report(time.time(), Status(Mode.EMERGENCY_STOP, cause), self._figures)

    def _serve(self, has_failed: Callable[[], bool]) -> None:
        runtime, end = self._runtime, time.monotonic() + (self._parameters.duration or math.inf)
        while not runtime.stop.is_set() and not has_failed():
            runtime.spin_once(_LAUNCHER_PERIOD)
            self._modes.note_alive()
            self._replies.send_due()
            mode = self._status.mode
            # Nobody can press Ctrl-C on a launcher that is suspended.
            if not mode.is_limp and runtime.launcher.is_suspended():
                self._driver.request("estop", "the suspension of the launcher")
            if time.monotonic() > end:
                if mode.is_limp:
                    return
                if mode is not Mode.LYING_DOWN:
                    self._driver.request("lie_down", "the end of the run")

    def _end(self) -> str:
        """Stop the robot, and then find out why the run is ending."""
        was_up = not self._status.mode.is_limp
        self._driver.set_fault("node", _ENDING)
        # A controller that has only been told to end still answers while it thinks the robot is up.
        halfway = time.monotonic() + 0.5 * _LAST_SAMPLES
        while was_up and time.monotonic() < halfway + 0.5 * _LAST_SAMPLES:
            self._runtime.spin_once(_LAUNCHER_PERIOD)
        if self._runtime.launcher.is_gone():
            return "the launcher has died"
        return _ENDING if self._modes.answered > halfway else "the controller has died"

    def _relay(self, done: threading.Event) -> None:
        while not done.is_set():
            updates = self._driver.updates(_POLL)
            # After a stall only the newest sample is worth an answer.
            if reading := next((u.reading for u in reversed(updates) if u.reading), None):
                self._sensors.publish(
                    reading.state, reading.health.joint_torque, reading.specific_force
                )
                self._publish_remote(reading)
                self._publish_battery(reading)
            for update in updates:
                self._figures |= update.figures
                if update.remote_reply:
                    self._modes.log_refusal(update.remote_reply)
                self._status = status = update.status
                if (status.stop_cause or status.warning) != _ENDING:  # `run` has the true cause
                    self._modes.report(time.time(), status, self._figures)

    def _publish_remote(self, reading: Reading) -> None:
        """The sticks go out as a gamepad's, while L1 is held and once after."""
        held, now = "L1" in reading.buttons, reading.state.time
        if held == self._remote_held and not (
            held and now - self._remote_reported > _REMOTE_PERIOD
        ):
            return
        self._remote_held, self._remote_reported = held, now
        buttons, axes = gamepad.as_game_controller(reading.buttons, reading.sticks)
        message = Joy(buttons=buttons, axes=axes)
        message.header.stamp = messages.to_stamp(now)
        self._remote.publish(message)

    def _publish_battery(self, reading: Reading) -> None:
        if reading.state.time - self._battery_reported < diagnostics.PERIOD:
            return
        self._battery_reported, health = reading.state.time, reading.health
        unknown = dict.fromkeys(("temperature", "charge", "capacity", "design_capacity"), math.nan)
        message = BatteryState(
            voltage=reading.battery_voltage,
            current=reading.battery_current,
            percentage=math.nan if health.battery is None else health.battery / 100.0,
            present=health.battery is not None,
            **unknown,
        )
        message.header.stamp = messages.to_stamp(reading.state.time)
        self._battery.publish(message)
        if health.motor_temperature is not None:
            self._figures["hottest_motor_c"] = health.motor_temperature.max()


def _serve(runtime: Runtime) -> None:
    parameters = runtime.parameters(HardwareParameters)
    policy = Policy(parameters.policy)
    check_period(policy.metadata.contract)
    max_delay = require_checked(policy).delay[1]
    get_up, recording = load_get_up(parameters.get_up_policy), Recording.of_this_graph()
    checked = None
    if get_up:
        checked = CheckedGetUp(get_up.metadata.contract, require_checked(get_up).delay[1])
    setup = Setup(
        parameters.address(),
        policy.metadata.contract,
        parameters.gain_scale,
        max_delay,
        checked,
        recording.spools if recording else None,
    )
    with claim(runtime.node.get_namespace()), contextlib.closing(DriverProcess(setup)) as driver:
        # No service is offered until there is a driver to answer it.
        while not (updates := driver.updates(_POLL)):
            if runtime.stop.is_set():
                return
        runtime.log.info(
            f"{parameters.robot_ip}:{parameters.robot_port} over the {updates[0].figures['link']} "
            f"link, gain scale {parameters.gain_scale:g}. "
            "B stops. With R1: A stands, X walks, Y lies down, start clears a stop, "
            "up gets up after a fall, select identifies a hanging robot."
        )
        HardwareNode(runtime, parameters, policy, get_up, driver).run()


def main() -> int:
    """Run the node."""
    return run_node(HARDWARE_NODE, _serve, LeanExecutor())


if __name__ == "__main__":
    sys.exit(main())
