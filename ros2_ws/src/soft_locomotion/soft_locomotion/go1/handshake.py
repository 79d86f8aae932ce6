"""What comes before driving a Go1: seeing that it is limp, and that its motors answer.

The driver listens for 0.2 s, sends one packet of damping, and watches the states for 0.2 s more.
Only then do commands stream. While the robot lies still, the round trip is measured every 2 s.
"""

import math

import numpy as np

from soft_locomotion.go1.reading import Reading
from soft_locomotion.robot.description import JOINT_NAMES
from soft_locomotion.safety.limits import SafetyLimits

LOW_LEVEL_MODE = (
    "do not lift it; with the robot on the floor press L2+A, L2+A, L2+B, then L1+L2+Start, "
    "and see the legs go limp"
)
NO_ECHO = (
    "the motors do not follow the mode that is sent to them: the factory controller "
    "(Legged_sport) still runs, the robot is not an Edu model, or commands do not reach it"
)
_LISTENING = 0.2  # s, before the first packet and again after the first state
_CALL_PERIOD = 0.5  # s between packets to a robot that has not answered
_ECHO_TIMEOUT = 0.5  # s
_ROUNDS = 3
_REPEAT = 2.0  # s between measurements


class FirstContact:
    """Looks at a robot before commands stream to it, as they drop one that stands by itself.

    A Go1 is silent until it has had a packet. So it gets one, of damping, and the states that
    follow still show the torque that its legs held.

    Attributes:
        refusal: why this robot has to be left alone, or None.
    """

    def __init__(self, limits: SafetyLimits, now: float, stiff_at: int | None = None) -> None:
        """`stiff_at` is the tick at which contact was lost, if our commands were stiff then."""
        self._limits, self._stiff_at = limits, stiff_at
        self._next_call = now + _LISTENING * (stiff_at is None)
        self._first_heard = self._last_heard = math.inf
        self._is_ours = False
        self.refusal: str | None = None

    @property
    def allows_commands(self) -> bool:
        """Whether the robot has been watched for long enough, and held no torque of its own."""
        watched = self._last_heard - self._first_heard >= _LISTENING
        return self._is_ours or (watched and self.refusal is None)

    def hear(self, reading: Reading) -> None:
        """Take a state."""
        # Unless it has restarted, it may still hold our last command, and needs damping at once.
        if self._stiff_at is not None and reading.tick >= self._stiff_at:
            self._is_ours = True
            return
        self._stiff_at = None
        time, torque = reading.state.time, reading.health.joint_torque
        self._first_heard, self._last_heard = min(self._first_heard, time), time
        self._next_call = time + _CALL_PERIOD
        braking = -self._limits.damping * reading.state.joint_velocity
        held = np.minimum(np.abs(torque), np.abs(torque - braking))
        if self.refusal is None and held.max() > self._limits.quiet_torque:
            self.refusal = (
                f"the legs hold torque ({held.max():.1f} N m at {JOINT_NAMES[held.argmax()]}), "
                "so the robot is under its own control, and commands would drop it"
            )

    def should_call(self, now: float) -> bool:
        """Return whether to send one packet of damping now."""
        if self.refusal or now < self._next_call:
            return False
        self._next_call = now + _CALL_PERIOD
        return True


class RoundTrip:
    """Times a command's way to the motors and back, from the mode that they report.

    It switches a lying robot between the firmware's damping mode and servo mode, in which it is
    sent damping too.

    Attributes:
        seconds: the last measurement; None before the first, and infinite if no answer came.
        servo: the mode that the next command has to carry.
    """

    def __init__(self) -> None:
        self.seconds: float | None = None
        self.servo = True
        self._due = -math.inf
        self._asked: float | None = None  # when the present mode was first sent
        self._switched = False
        self._times: list[float] = []

    def update(self, reading: Reading, now: float) -> bool:
        """Take the newest state just before a send. Return whether a measurement has ended."""
        if now < self._due:
            return False
        if self._asked is None:
            self._asked = now
        if reading.servo_motors != 12 * self.servo:
            return now - self._asked > _ECHO_TIMEOUT and self._finish(math.inf, now)
        if self.servo and self._switched:
            self._times.append(reading.state.time - self._asked)
        if len(self._times) == _ROUNDS:
            # A lost packet or a busy moment makes a round longer, and nothing makes one shorter.
            return self._finish(min(self._times), now)
        self.servo, self._asked, self._switched = not self.servo, now, True
        return False

    def pause(self, now: float) -> None:
        """Give up a measurement that has begun, and go back to servo mode."""
        if self._asked is not None:
            self.servo, self._asked, self._switched, self._times = True, None, False, []
            self._due = now + _ECHO_TIMEOUT  # so that no old echo is taken for a new one

    def _finish(self, seconds: float, now: float) -> bool:
        self.pause(now)
        self.seconds, self._due = seconds, now + _REPEAT
        return True
