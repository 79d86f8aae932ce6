"""The driver's process. It imports no ROS, writes no file, and waits only for its sockets."""

import gc
import select
import socket
import sys
import time

from soft_locomotion.errors import BAD_INPUT, SoftLocomotionError
from soft_locomotion.go1 import priority
from soft_locomotion.go1.channel import Answer, Ask, Channel, Fault, Setup, Update
from soft_locomotion.go1.driver import SEND_PERIOD, Driver
from soft_locomotion.go1.handshake import LOW_LEVEL_MODE
from soft_locomotion.go1.links import encode_command, open_link
from soft_locomotion.go1.packet_log import LoggedLink, open_spool
from soft_locomotion.go1.watchdog import Watchdog
from soft_locomotion.robot.description import go1
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.modes import Target
from soft_locomotion.safety.moves import damping_command
from soft_locomotion.util.interrupts import StopFlag, stop_requests

_IDLE_UPDATE_PERIOD = 0.05  # s between updates while the robot is silent
_FIGURES_PERIOD = 0.5  # s
_WAKE_UP = 0.00015  # s by which a timed wait usually overruns
_LAST_PACKETS = 25
_MOST_MESSAGES_A_CYCLE = 16
_EPOCH = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)


def _now() -> float:
    """Stamps read as wall-clock time, but never jump with it. They count a suspend too."""
    return _EPOCH + time.clock_gettime(time.CLOCK_BOOTTIME)


class _Loop:
    def __init__(
        self, node: Channel, driver: Driver, watchdog: Watchdog, log: LoggedLink | None
    ) -> None:
        self._node, self._driver, self._watchdog, self._log = node, driver, watchdog, log
        self._updated = self._figured = 0.0

    def run(self, stop: StopFlag) -> None:
        """Send every period, and at once when a target comes, until the node goes or `stop`."""
        driver, due, read = self._driver, _now(), 0.0
        # States come twice as often as commands go, and do not wake the loop.
        node = [self._node.socket]
        while not stop.is_set():
            told = select.select(node, [], [], max(due - _now(), 0))[0]
            has_target = bool(told) and self._serve_node()
            if not has_target and _now() < due:
                continue
            now = _now()
            # A target goes out at once, on the state that the last cycle has just read.
            if not has_target or now - read > SEND_PERIOD:
                read = now
                # This is the one clock of Linux whose rate NTP leaves alone.
                driver.receive(now, time.clock_gettime(time.CLOCK_MONOTONIC_RAW))
                self._update_node(now)
            alive = self._watchdog.beat(driver.is_driving)
            driver.machine.set_fault("watchdog", None if alive else "the watchdog is not answering")
            driver.send(now, _now)
            if self._log:
                self._log.flush()
            if driver.refusal:
                raise SoftLocomotionError(f"{driver.refusal}; {LOW_LEVEL_MODE}")
            due = driver.next_cycle(now) - _WAKE_UP

    def _serve_node(self) -> bool:
        """Carry out the node's messages, and return whether there was a target among them."""
        machine, answered = self._driver.machine, False
        for _ in range(_MOST_MESSAGES_A_CYCLE):
            match self._node.receive():
                case Target() as target:
                    machine.offer(target)
                    answered = True
                case Ask(number, request, source):
                    if request == "clear_estop":  # the stop may be too new to have been told
                        self._node.send(Update(machine.status(), None))
                    self._node.send(Answer(number, machine.request(request, source)))
                case Fault(source, cause):
                    machine.set_fault(source, cause)
                case None:
                    break
        return answered

    def _update_node(self, now: float) -> None:
        driver = self._driver
        reading = driver.take_sample(now)
        if reading is None and now - self._updated < _IDLE_UPDATE_PERIOD:
            return
        figures = {}
        if now - self._figured >= _FIGURES_PERIOD:
            figures, self._figured = driver.figures(), now
        self._node.send(Update(driver.machine.status(), reading, driver.remote_reply, figures))
        driver.remote_reply, self._updated = None, now


def _drive(node: Channel, setup: Setup, stop: StopFlag) -> None:
    robot, limits, link = go1(), load_safety_limits(), open_link(setup.address)
    spool = open_spool(setup.spools) if setup.spools else None
    log = LoggedLink(link, spool, _now) if spool else None
    link = log or link
    driver = Driver(
        link, setup.contract, robot, limits, setup.gain_scale, setup.max_delay, setup.get_up
    )
    damping = damping_command(robot, limits)
    watchdog = Watchdog(link.socket, encode_command(damping))
    granted = priority.ask_for_real_time(priority.WATCHDOG, watchdog.pid)
    granted = granted and priority.ask_for_real_time(priority.DRIVER)
    driver.machine.set_reason_to_lie_down("priority", priority.refusal(setup.address, granted))
    gc.freeze()  # a full collection of all that was imported would take several periods
    try:
        _Loop(node, driver, watchdog, log).run(stop)
    finally:
        for _ in range(_LAST_PACKETS if driver.is_driving else 0):
            link.send(damping)
            watchdog.beat(True)
            time.sleep(SEND_PERIOD)
        if log:
            log.flush()


def main() -> int:
    """Serve the node whose socket is the first argument."""
    node = Channel(socket.socket(fileno=int(sys.argv[1])))
    with stop_requests() as stop:
        try:
            setup = node.receive()
            assert isinstance(setup, Setup)
            _drive(node, setup, stop)
        except SoftLocomotionError as error:
            node.send(SoftLocomotionError(str(error)))
            return BAD_INPUT
        except EOFError:
            pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
