"""What the 500 Hz loop does, apart from waiting: link in, mode machine, link out."""

import math
from collections.abc import Callable

from soft_locomotion.control.contract import Contract
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1.links import Link
from soft_locomotion.go1.reading import Reading
from soft_locomotion.go1.receiver import TICK_MODULUS, Receiver
from soft_locomotion.go1.timing import Timing
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.safety.buttons import Buttons
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.safety.mode_machine import ModeMachine
from soft_locomotion.safety.modes import Reply
from soft_locomotion.safety.moves import uniform_command

SEND_PERIOD = 0.002  # s
_LONGEST_POLICY_PERIOD = 0.02  # s; a slower policy would trip the guard on stale targets
_STALL = 0.01  # s between sends from which this computer counts as having stalled
_LONGEST_STALL = 0.25  # s, or as many ms of the robot's tick, after which nobody knows its state


def check_period(contract: Contract) -> None:
    """Refuse a policy that the loop cannot serve on time."""
    sends = contract.period / SEND_PERIOD
    if not math.isclose(sends, round(sends)) or contract.period > _LONGEST_POLICY_PERIOD:
        raise SoftLocomotionError(
            f"the policy's period of {contract.period} s does not fit the Go1's link; it should be "
            f"a multiple of {SEND_PERIOD} s, and at most {_LONGEST_POLICY_PERIOD} s"
        )


def damping_command(limits: SafetyLimits) -> JointCommand:
    """Return the command that is safe to send whatever the robot is doing."""
    return uniform_command(go1().folded_pose, 0.0, limits.damping)


class Driver:
    """Drives one robot. Every method takes the time, s, and none of them waits.

    Attributes:
        machine: the mode machine.
        remote_reply: the answer to the remote's latest request, until someone takes it.
    """

    def __init__(
        self, link: Link, contract: Contract, limits: SafetyLimits, gain_scale: float = 1.0
    ) -> None:
        check_period(contract)
        self._link, self._limits, self._period = link, limits, contract.period
        self._receiver, self._buttons = Receiver(link), Buttons()
        self.machine = ModeMachine(contract, limits, gain_scale)
        self.remote_reply: Reply | None = None
        self._reading: Reading | None = None
        self._sampled = self._sample_due = self._answered = -math.inf
        self._sent: float | None = None
        self._silence = math.inf
        self._send_period, self._latency = Timing(), Timing()

    def receive(self, now: float) -> None:
        """Take in what the robot has sent, and obey its remote."""
        for reading in self._receiver.poll(now):
            previous, self._reading, self._silence = self._reading, reading, 0.0
            jump = 0 if previous is None else (reading.tick - previous.tick) % TICK_MODULUS
            if jump > 1000 * _LONGEST_STALL:
                self._trip("the robot's clock jumped: it restarted, or this computer was suspended")
            if request := self._buttons.update(reading.buttons, now):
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
            self._account_for(now - self._sent)
        self._sent = now
        stale = self._silence > self._limits.max_state_age
        machine.set_obstacle("link", self._silence_cause() if stale else None)
        if reading is None or stale:
            self._link.send(damping_command(self._limits))
            return
        self._link.send(machine.update(reading.state, reading.health))
        if machine.target is not None and machine.target.time > self._answered:
            self._answered = machine.target.time
            self._latency.add((clock() if clock else now) - self._answered)

    def figures(self) -> dict[str, object]:
        """Return counts and timings since the start, for the diagnostics."""
        return {
            "link": self._link.name,
            "states_accepted": self._receiver.accepted,
            **{
                f"rejected for {reason}": count for reason, count in self._receiver.rejected.items()
            },
            **self._send_period.figures("send_period"),
            **self._latency.figures("state_to_command"),
        }

    def _account_for(self, elapsed: float) -> None:
        """A short stall of the whole computer is not held against the link or the controller."""
        self._send_period.add(elapsed)
        self._silence += min(elapsed, _STALL)
        if elapsed > _LONGEST_STALL:
            self._trip(f"this computer stalled for {elapsed:.2f} s")
        elif elapsed > _STALL:
            self.machine.excuse(elapsed - _STALL)

    def _trip(self, cause: str) -> None:
        if not self.machine.mode.is_limp:
            self.machine.estop(cause)

    def _silence_cause(self) -> str:
        if rejection := self._receiver.last_rejection:
            return f"no valid state from the robot: it sends {rejection}"
        return "no state from the robot; check the cable, and run 'soft-locomotion go1 check'"
