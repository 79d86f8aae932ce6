"""What the 500 Hz loop does, apart from waiting: link in, mode machine, link out."""

import collections
import math
import statistics
from collections.abc import Callable

from soft_locomotion.control.contract import Contract
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1.handshake import NO_ECHO, FirstContact, RoundTrip
from soft_locomotion.go1.links import Link
from soft_locomotion.go1.reading import Reading
from soft_locomotion.go1.receiver import Receiver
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
_LOST = 2.0  # s of damping without a state, after which the robot is met anew
_GUARD_PERIOD = 0.008  # s at least; running the guards in every cycle would double its cost
_SETTLING = 0.3  # s for which a robot has to lie limp and still before a round trip
_JUDGING_PERIOD = 0.25  # s
_LONGEST_ECHO = 0.1  # s for which the motors may still show the mode of a round trip
_NOT_MEASURED = "the delay to the motors has not been measured yet"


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
        self,
        link: Link,
        contract: Contract,
        limits: SafetyLimits,
        gain_scale: float = 1.0,
        max_delay: float = math.inf,
    ) -> None:
        """The robot stays down if over `max_delay` s pass from a sample to its torque."""
        check_period(contract)
        self._link, self._limits, self._period = link, limits, contract.period
        self._max_delay, self._damping = max_delay, damping_command(limits)
        self._receiver, self._buttons, self._round_trip = Receiver(), Buttons(), RoundTrip()
        self._first_contact: FirstContact | None = None
        self.machine = ModeMachine(contract, limits, gain_scale)
        self.machine.not_ready = _NOT_MEASURED
        self.remote_reply: Reply | None = None
        self._reading: Reading | None = None
        self._sampled = self._sample_due = self._answered = self._guarded = -math.inf
        self._switched_off = self._judged = self._stiff = self._moved = -math.inf
        self._sent: float | None = None
        self._silence, self._out_of_servo, self._is_late = math.inf, 0.0, False
        self._send_period, self._latency = Timing(), Timing()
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
        slept = self._sent is not None and now - self._sent > _LOST
        if self._first_contact is None or (self.is_driving and (slept or self._silence > _LOST)):
            self._first_contact = self._meet(now)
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
            self._account_for(now - self._sent)
        self._sent = now
        stale = self._silence > self._limits.max_state_age
        machine.set_obstacle("link", self.refusal or (self._silence_cause() if stale else None))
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
            self._stiff = now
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

    def _meet(self, now: float) -> FirstContact:
        last = self._reading
        was_stiff = last is not None and last.state.time - self._stiff < _LOST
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
            self._judged = -math.inf
        if round_trip.seconds is None or now - self._judged < _JUDGING_PERIOD:
            return
        self._judged = now
        ours = statistics.median(self._latencies or [0.0])
        link = round_trip.seconds + lateness.lasting
        reason = NO_ECHO if math.isinf(link) else None
        if not reason and link + ours > self._max_delay:
            reason = (
                f"the delay is {1000 * (link + ours):.0f} ms ({1000 * link:.0f} to the motors and "
                f"back, {1000 * ours:.0f} in this computer), and the policy is checked up to "
                f"{1000 * self._max_delay:.0f}; use a direct cable and close other programs"
            )
        self.machine.set_reason_to_rest("delay", reason)
        self.machine.not_ready = None

    def _is_moving(self, reading: Reading) -> bool:
        speeds = reading.state.joint_velocity.tolist()
        return bool(max(map(abs, speeds)) > self._limits.quiet_joint_speed)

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
        rejection = self._receiver.last_rejection
        if self._is_late and not rejection:
            rejection = f"states that come over {1000 * self._limits.max_state_delay:.0f} ms late"
        if rejection:
            return f"no valid state from the robot: it sends {rejection}"
        return "no state from the robot; check the cable, and run 'soft-locomotion go1 check'"
