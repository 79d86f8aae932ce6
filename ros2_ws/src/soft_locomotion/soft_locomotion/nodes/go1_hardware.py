"""The `go1_hardware` node: the real robot behind the same topics and services as the simulator.

It only translates. The mode machine and the 500 Hz loop run in a driver process without ROS, so
the guards and the remote keep working whatever becomes of this one.
"""

import contextlib
import math
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from sensor_msgs.msg import BatteryState

from soft_locomotion.control.policy import Policy
from soft_locomotion.go1 import priority
from soft_locomotion.go1.channel import Setup
from soft_locomotion.go1.driver import check_period
from soft_locomotion.go1.driver_process import DriverProcess
from soft_locomotion.go1.reading import Reading
from soft_locomotion.graph.claims import HARDWARE_NODE, claim
from soft_locomotion.graph.parameters import HardwareParameters
from soft_locomotion.nodes import diagnostics, messages
from soft_locomotion.nodes.mode_server import ModeServer
from soft_locomotion.nodes.runtime import OUTPUT, Runtime, run_node
from soft_locomotion.nodes.sensors import SensorPublisher
from soft_locomotion.safety.modes import Mode
from soft_locomotion.safety.policy_check import policy_warning

_POLL = 0.05  # s
_LAUNCHER_PERIOD = 0.015  # s


class HardwareNode:
    """One thread relays from the driver to ROS, and the executor's from ROS to the driver."""

    def __init__(
        self,
        runtime: Runtime,
        parameters: HardwareParameters,
        policy: Policy,
        driver: DriverProcess,
    ) -> None:
        self._runtime, self._parameters, self._driver = runtime, parameters, driver
        self._sensors = SensorPublisher(runtime.node)
        self._battery = runtime.node.create_publisher(BatteryState, "battery_state", OUTPUT)
        self._modes = ModeServer(runtime, policy, driver)
        self._figures: dict[str, object] = {}
        self._battery_reported = -math.inf
        self._mode: Mode | None = None

    def run(self) -> None:
        """Serve until asked to stop; after `duration`, lie down first."""
        runtime, done = self._runtime, threading.Event()
        watched = -math.inf
        end = time.monotonic() + (self._parameters.duration or math.inf)
        self._figures["real_time_priority"] = allowed = priority.ask_for_real_time(priority.NODE)
        if not allowed:
            runtime.node.get_logger().warning(priority.ADVICE)
        with ThreadPoolExecutor(1) as pool:
            relay = pool.submit(self._relay, done)
            try:
                while not runtime.stop.is_set() and not relay.done():
                    runtime.spin_once(_LAUNCHER_PERIOD)
                    if time.monotonic() - watched >= _LAUNCHER_PERIOD:
                        watched = time.monotonic()
                        self._watch_launcher()
                    if time.monotonic() > end and self._has_lain_down():
                        break
            finally:
                self._driver.set_obstacle("node", "the node is ending")
                done.set()
        relay.result()

    def _has_lain_down(self) -> bool:
        if self._mode not in (None, Mode.LYING_DOWN):
            self._driver.request("lie_down", "the end of the run")
        return self._mode is not None and self._mode.is_limp

    def _watch_launcher(self) -> None:
        """Nobody can press Ctrl-C on a launcher that is suspended."""
        if self._mode and not self._mode.is_limp and self._runtime.launcher.is_suspended():
            self._driver.request("estop", "the suspension of the launcher")

    def _relay(self, done: threading.Event) -> None:
        while not done.is_set():
            updates = self._driver.updates(_POLL)
            # After a stall only the newest sample is worth an answer.
            if reading := next((u.reading for u in reversed(updates) if u.reading), None):
                self._sensors.publish(
                    reading.state, reading.health.joint_torque, reading.specific_force
                )
                self._publish_battery(reading)
            for update in updates:
                self._figures |= update.figures
                if update.remote_reply:
                    self._modes.log_refusal(update.remote_reply)
                self._mode = update.status.mode
                self._modes.report(time.time(), update.status, self._figures)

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
    setup = Setup(parameters.address(), policy.metadata.contract, parameters.gain_scale)
    with claim(runtime.node.get_namespace()), contextlib.closing(DriverProcess(setup)) as driver:
        # No service is offered until there is a driver to answer it.
        while not (updates := driver.updates(_POLL)):
            if runtime.stop.is_set():
                return
        runtime.node.get_logger().info(
            f"{parameters.robot_ip}:{parameters.robot_port} over the {updates[0].figures['link']} "
            f"link, gain scale {parameters.gain_scale:g}. "
            "B stops. With R1: A stands, X walks, Y lies down, start clears a stop."
        )
        if warning := policy_warning(policy.metadata):
            runtime.node.get_logger().warning(warning)
        HardwareNode(runtime, parameters, policy, driver).run()


def main() -> int:
    """Run the node."""
    return run_node(HARDWARE_NODE, _serve)


if __name__ == "__main__":
    sys.exit(main())
