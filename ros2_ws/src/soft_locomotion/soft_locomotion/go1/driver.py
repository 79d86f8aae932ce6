"""What the 500 Hz loop does, apart from waiting: link in, mode machine, link out."""

import collections
import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from soft_locomotion.control.contract import Contract
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1.handshake import NO_ECHO, FirstContact, RoundTrip
from soft_locomotion.go1.links import Link
from soft_locomotion.go1.reading import Reading
from soft_locomotion.go1.receiver import Receiver
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.safety.gamepad import Buttons
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.safety.mode_machine import ModeMachine
from soft_locomotion.safety.modes import Mode, Reply
from soft_locomotion.safety.moves import damping_command

SEND_PERIOD = 0.002  # s
_LONGEST_POLICY_PERIOD = 0.02  # s; a slower policy would trip the guard on stale targets
_STALL = 0.01  # s between sends from which this computer counts as having stalled
_LONGEST_STALL = 0.25  # s, or as many ms of the robot's tick, after which nobody knows its state
_CONTACT_LOST = 2.0  # s of damping without a state, after which the first contact begins again
_GUARD_PERIOD = 0.008  # s at least; running the guards in every cycle would double its cost
_SETTLING = 0.3  # s for which a robot has to lie limp and still before a round trip
_DELAY_CHECK_PERIOD = 0.25  # s
_LONGEST_ECHO = 0.1  # s for which the motors may still show the mode of a round trip
_NOT_MEASURED = "the delay to the motors has not been measured yet"
_BIN, _BINS = 5e-5, 400  # s, and their number, in a histogram of durations


def check_period(contract: Contract) -> None:
    """Refuse a policy that the loop cannot serve on time."""
    sends = contract.period / SEND_PERIOD
    if not math.isclose(sends, round(sends)) or contract.period > _LONGEST_POLICY_PERIOD:
        raise SoftLocomotionError(
            f"the policy's period of {contract.period} s does not fit the Go1's link; it should be "
            f"a multiple of {SEND_PERIOD} s, and at most {_LONGEST_POLICY_PERIOD} s"
        )


class CheckedGetUp(NamedTuple):
    """A get-up policy that has passed its check."""

    contract: Contract
    max_delay: float  # s from a sample to its torque


class Driver:
    """Drives one robot. Every method takes the time, s, and none of them waits.

    Attributes:
        machine: the mode machine.
        remote_reply: the answer to the remote's latest request, until someone takes it.
    """

    def __init__(
        self,
        link: Link,
        contract: Contract,
        robot: Robot,
        limits: SafetyLimits,
        gain_scale: float = 1.0,
        max_delay: float = math.inf,
        get_up: CheckedGetUp | None = None,
    ) -> None:
        """The robot stays down if over `max_delay` s pass from a sample to its torque."""
        check_period(contract)
        self._link, self._limits, self._period = link, limits, contract.period
        self._max_delay, self._damping = max_delay, damping_command(robot, limits)
        self._receiver, self._buttons, self._round_trip = Receiver(), Buttons(), RoundTrip()
        self._first_contact: FirstContact | None = None
        get_up_contract, self._max_get_up_delay = get_up or (None, math.inf)
        self.machine = ModeMachine(contract, robot, limits, gain_scale, get_up_contract)
        self.machine.not_ready = _NOT_MEASURED
        self.remote_reply: Reply | None = None
        self._reading: Reading | None = None
        # The times, s, at which each of these last happened, or is due.
        self._sampled = self._sample_due = self._answered = self._guarded = -math.inf
        self._switched_off = self._delay_checked = self._had_torque = self._moved = -math.inf
        self._sent: float | None = None
        self._silence, self._out_of_servo, self._is_late = math.inf, 0.0, False
        self._send_period, self._latency = _Durations(), _Durations()
        self._latencies: collections.deque[float] = collections.deque(maxlen=51)

    @property
    def is_driving(self) -> bool:
        """Whether commands stream to the robot, which they do once it has been seen limp."""
        return self._first_contact is not None and self._first_contact.allows_commands

    @property
    def refusal(self) -> str | None:
        """Why this robot is sent nothing more, or None."""
        return self._first_contact.refusal if self._first_contact else None

    def receive(self, now: float, steady: float | None = None) -> None:
        """Take in the robot's newest state, and obey its remote.

        Args:
            now: what samples are stamped with.
            steady: the same moment on a clock that NTP does not slew, if `now` is on another.
        """
        # A robot that has long been out of reach may have restarted, and stood up by itself.
        slept = self._sent is not None and now - self._sent > _CONTACT_LOST
        if self._first_contact is None or (
            self.is_driving and (slept or self._silence > _CONTACT_LOST)
        ):
            self._first_contact = self._new_contact(now)
        arrival = self._link.receive(now)
        if arrival is None or not (reading := self._receiver.accept(arrival, steady)):
            return
        elapsed = self._receiver.ticks / 1000.0
        if not self.is_driving:
            self._first_contact.hear(reading)
        if elapsed > _LONGEST_STALL:
            self._trip("the robot's clock jumped: it restarted, or this computer was suspended")
        self._watch_servo(reading, elapsed)
        self._is_late = self._receiver.lateness.now > self._limits.max_state_delay
        # A limp robot's late states are used all the same, to measure the delay that it now has.
        if not self._is_late or self.machine.mode.is_limp:
            self._reading, self._silence = reading, 0.0
        request = self._buttons.update(reading.buttons, now)
        if request == "estop" or (request and not self._is_late):
            self.remote_reply = self.machine.request(request, "the remote")

    def take_sample(self, now: float) -> Reading | None:
        """Return a fresh reading once in each of the policy's periods."""
        reading = self._reading
        if reading is None or reading.state.time <= self._sampled:
            return None
        if reading.state.time < self._sample_due - 0.5 * SEND_PERIOD:
            return None
        self._sampled = reading.state.time
        on_schedule = now - self._sample_due < 0.5 * self._period
        self._sample_due = (self._sample_due if on_schedule else now) + self._period
        return reading

    def send(self, now: float, clock: Callable[[], float] | None = None) -> None:
        """Send the motors their command; `clock` lets the figures count the time that takes."""
        machine, reading = self.machine, self._reading
        if self._sent is not None:
            self._watch_stalls(now - self._sent)
        self._sent = now
        stale = self._silence > self._limits.max_state_age
        machine.set_fault("link", self.refusal or (self._silence_cause() if stale else None))
        if not self.is_driving:
            if self._first_contact and self._first_contact.should_call(now):
                self._link.send(self._damping)
            if reading and not stale:
                self._command(reading)
            return
        if reading is None or stale:
            self._round_trip.pause(now)
            self._link.send(self._damping)
            return
        self._watch_delay(reading, now)
        self._link.send(self._command(reading), self._round_trip.servo)
        if not machine.mode.is_limp:
            self._had_torque = now
        if not self._round_trip.servo:
            self._switched_off = now
        if machine.target is not None and machine.target.time > self._answered:
            self._answered = machine.target.time
            self._latencies.append((clock() if clock else now) - self._answered)
            self._latency.add(self._latencies[-1])

    def next_cycle(self, now: float) -> float:
        """Return when to receive and send again, which is also on time for the next sample."""
        is_next = 0.5 * SEND_PERIOD <= self._sample_due - now < SEND_PERIOD
        return self._sample_due if is_next else now + SEND_PERIOD

    def figures(self) -> dict[str, object]:
        """Return counts and timings since the start, for the diagnostics."""
        round_trip = self._round_trip.seconds
        return {
            "link": self._link.name,
            "states_accepted": self._receiver.accepted,
            **{
                f"rejected for {reason}": count for reason, count in self._receiver.rejected.items()
            },
            **({} if round_trip is None else {"round_trip_ms": round(1000 * round_trip, 1)}),
            **self._send_period.figures("send_period"),
            **self._latency.figures("state_to_command"),
        }

    def _new_contact(self, now: float) -> FirstContact:
        last = self._reading
        was_stiff = last is not None and last.state.time - self._had_torque < _CONTACT_LOST
        self._receiver.forget()
        self._round_trip, self.machine.not_ready = RoundTrip(), _NOT_MEASURED
        return FirstContact(self._limits, now, last.tick if last and was_stiff else None)

    def _command(self, reading: Reading) -> JointCommand:
        if reading.state.time - self._guarded < _GUARD_PERIOD:
            return self.machine.command(reading.state)
        self._guarded = reading.state.time
        return self.machine.update(reading.state, reading.health)

    def _watch_servo(self, reading: Reading, elapsed: float) -> None:
        """Motors that have timed out let the robot sink, and the next command would yank it up."""
        if self.machine.mode.is_limp or reading.state.time - self._switched_off < _LONGEST_ECHO:
            self._out_of_servo = 0.0
        elif reading.servo_motors == 12:
            self._out_of_servo = max(0.0, self._out_of_servo - 0.1 * elapsed)
        else:
            self._out_of_servo += elapsed
            if self._out_of_servo > self._limits.max_time_out_of_servo:
                self._trip(
                    f"{12 - reading.servo_motors} motors have left servo mode: commands did not "
                    "reach the robot in time, or it has stopped obeying them"
                )

    def _watch_delay(self, reading: Reading, now: float) -> None:
        round_trip, lateness = self._round_trip, self._receiver.lateness
        if not self.machine.mode.is_limp or self._is_moving(reading):
            self._moved = now
        if now - self._moved < _SETTLING:
            round_trip.pause(now)
        elif lateness.knows_tick and round_trip.update(reading, now):
            lateness.restart()
            self._delay_checked = -math.inf
        if round_trip.seconds is None or now - self._delay_checked < _DELAY_CHECK_PERIOD:
            return
        self._delay_checked = now
        ours = statistics.median(self._latencies or [0.0])
        link = round_trip.seconds + lateness.lasting
        machine, reason = self.machine, _check_delay(link, ours, "policy", self._max_delay)
        machine.cannot_get_up = _check_delay(link, ours, "get-up policy", self._max_get_up_delay)
        if machine.mode is Mode.GETTING_UP:
            reason = reason or machine.cannot_get_up
        machine.set_reason_to_lie_down("delay", reason)
        machine.not_ready = None

    def _is_moving(self, reading: Reading) -> bool:
        speeds = reading.state.joint_velocity.tolist()
        return bool(max(map(abs, speeds)) > self._limits.quiet_joint_speed)

    def _watch_stalls(self, elapsed: float) -> None:
        """A short stall of the whole computer is not held against the link or the controller."""
        self._send_period.add(elapsed)
        self._silence += min(elapsed, _STALL)
        if elapsed > _LONGEST_STALL:
            self._trip(f"this computer stalled for {elapsed:.2f} s")
        elif elapsed > _STALL:
            self.machine.extend_target_deadline(elapsed - _STALL)

    def _trip(self, cause: str) -> None:
        if not self.machine.mode.is_limp:
            self.machine.estop(cause)

    def _silence_cause(self) -> str:
        rejection = self._receiver.last_rejection
        if self._is_late and not rejection:
            rejection = f"states that come over {1000 * self._limits.max_state_delay:.0f} ms late"
        if rejection:
            return f"no valid state from the robot: it sends {rejection}"
        return "no state from the robot; check the cable, and run 'soft-locomotion go1 check'"


def _check_delay(link: float, ours: float, policy: str, checked: float) -> str | None:
    """The s to the motors and back, and those in this computer, have to be within `checked`."""
    if math.isinf(link):
        return NO_ECHO
    if link + ours > checked:
        return (
            f"the delay is {1000 * (link + ours):.0f} ms ({1000 * link:.0f} to the motors and "
            f"back, {1000 * ours:.0f} in this computer), and the {policy} is checked up to "
            f"{1000 * checked:.0f}; use a direct cable and close other programs"
        )
    return None


class _Durations:
    """A histogram of durations. Percentiles are rounded up to 0.05 ms, and top out at 20 ms."""

    def __init__(self) -> None:
        self._counts = [0] * _BINS
        self._worst = 0.0

    def add(self, seconds: float) -> None:
        """Count one duration."""
        self._counts[min(max(int(seconds / _BIN), 0), _BINS - 1)] += 1
        self._worst = max(self._worst, seconds)

    def figures(self, name: str) -> dict[str, float]:
        """Return the median, the 99th percentile and the worst, in ms, under that name."""
        totals = np.cumsum(self._counts)
        median, p99 = (np.searchsorted(totals, np.array([0.5, 0.99]) * totals[-1]) + 1) * _BIN
        seconds = {"p50": median, "p99": p99, "max": self._worst} if totals[-1] else {}
        return {f"{name}_{key}_ms": round(1000 * float(value), 2) for key, value in seconds.items()}
