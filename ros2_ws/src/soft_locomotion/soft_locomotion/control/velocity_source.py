"""Which velocity the robot should follow: the operator's, the demo's, or none."""

import math

COMMAND_LIFETIME = 0.5  # s
Velocity = tuple[float, float, float]
STAND_STILL: Velocity = (0.0, 0.0, 0.0)

# (seconds, (vx, vy, wz)), repeated for ever. It crosses `mattress_20cm`, and turns to come back.
_DEMO_COURSE: tuple[tuple[float, Velocity], ...] = (
    (3.5, (0.6, 0.0, 0.0)),
    (0.8, (0.0, 0.3, 0.0)),
    (0.8, (0.0, -0.3, 0.0)),
    (3.0, (0.6, 0.0, 0.0)),
    (math.pi / 0.8, (0.0, 0.0, 0.8)),
    (2.0, STAND_STILL),
)


class VelocitySource:
    """Keeps the last command while it is fresh. The demo runs until the first one comes."""

    def __init__(self, demo: bool) -> None:
        self._demo = demo
        self._demo_began: float | None = None
        self._velocity = STAND_STILL
        self._received: float | None = None

    def receive(self, velocity: Velocity) -> bool:
        """Take a command and return whether it is usable; one that is not means stand still."""
        usable = all(map(math.isfinite, velocity))
        self._demo = False
        self._velocity, self._received = (velocity if usable else STAND_STILL), None
        return usable

    def velocity(self, now: float, walking: bool) -> Velocity:
        """Return the command for the sample at `now`, s. A command's age counts from its first."""
        if self._received is None:
            self._received = now
        if not 0.0 <= now - self._received <= COMMAND_LIFETIME:
            self._velocity = STAND_STILL
        if not walking:
            return STAND_STILL
        return self._demo_velocity(now) if self._demo else self._velocity

    def _demo_velocity(self, now: float) -> Velocity:
        if self._demo_began is None:
            self._demo_began = now
        elapsed = (now - self._demo_began) % sum(seconds for seconds, _ in _DEMO_COURSE)
        for seconds, velocity in _DEMO_COURSE:
            if elapsed < seconds:
                return velocity
            elapsed -= seconds
        return STAND_STILL
