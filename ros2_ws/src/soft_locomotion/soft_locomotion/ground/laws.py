"""What a contact law is: its parameters, a state for each touch point, and its springs.

A law only says what the ground is like. `step.Step` turns that into forces, for every backend.

The native engine compiles the very lines of a law, so they are plain NumPy arithmetic, with
`np.where` in place of `if`. Vectors have their components along the first axis, in the frame of the
surface: two tangents, then the normal.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from soft_locomotion.util.arrays import Array, Numeric

# The engines set aside this many numbers for each touch point.
MAX_PARAMETERS, MAX_STATE_SIZE = 15, 6

CREEP_SPEED = 0.002  # m/s
_DEEPEST = 100.0  # m


class Normal(NamedTuple):
    """A spring and a damper along the normal. They act only while compressed, and never pull."""

    compression: Numeric  # m
    stiffness: Numeric  # N/m
    sinking_damping: Numeric  # N s/m
    rising_damping: Numeric  # N s/m
    limit: Numeric = math.inf  # N


class Tangential(NamedTuple):
    """A damper along the surface, and perhaps a spring. Without one, the damper is the friction."""

    damping: Numeric  # N s/m
    limit: Numeric  # N
    stiffness: Numeric = 0.0  # N/m
    stretch: Numeric = 0.0  # (2, ...) m from the spring's anchor to the point


@dataclass(frozen=True)
class ContactLaw:
    """A law is a frozen dataclass. Its fields are its parameters: one number, or one per robot.

    Attributes:
        STIFFNESSES: the names of the parameters that make the ground stiffer, the main one first.
        DAMPINGS: likewise, of those that damp it.
        FRICTIONS: likewise, of its friction coefficients; the first is that of sliding.
        STATE_SIZE: how many numbers each touch point remembers. They start at zero.
    """

    STIFFNESSES: ClassVar[tuple[str, ...]] = ()
    DAMPINGS: ClassVar[tuple[str, ...]] = ()
    FRICTIONS: ClassVar[tuple[str, ...]] = ()
    STATE_SIZE: ClassVar[int] = 0

    # A law defines `normal`, and may override the four methods after it.

    def normal(self, depth: Numeric, velocity: Numeric, state: Array) -> Normal:
        """Return what bears a point `depth` m below the undisturbed surface, rising at m/s."""
        raise NotImplementedError("a contact law has to define normal()")

    def friction_coefficient(self, slip_speed: Numeric) -> Numeric:
        """Return the friction per unit of load, in steady sliding at `slip_speed`, m/s."""
        return self.nominal()[2]

    def tangential(self, load: Numeric, slip_speed: Numeric, state: Array) -> Tangential:
        """Return what resists slip under `load`, N: by default Coulomb friction that can creep."""
        friction = load * self.friction_coefficient(slip_speed)
        return Tangential(friction / np.maximum(slip_speed, CREEP_SPEED), friction)

    def next_state(
        self, state: Array, depth: Numeric, velocity: Array, load: Numeric, time_step: Numeric
    ) -> Array:
        """Return the state once a step at the (3, ...) `velocity` has led to `depth`."""
        return state

    def for_radius(self, radius: Numeric) -> "ContactLaw":
        """Return the law that a sphere or a capsule of that radius, m, feels: by default this."""
        return self

    # The rest follows from the above.

    @property
    def kind(self) -> "type[ContactLaw]":
        """The class that holds this law's equations."""
        return type(self)

    @property
    def is_rigid(self) -> Numeric:
        """Whether it stands for rigid ground, for which a backend may use its own contact."""
        return False

    def nominal(self) -> tuple[Numeric, ...]:
        """Return the main stiffness, damping and friction coefficient."""
        groups = self.STIFFNESSES, self.DAMPINGS, self.FRICTIONS
        return tuple(getattr(self, names[0]) for names in groups)

    def normal_force(self, depth: Numeric, velocity: Numeric) -> Numeric:
        """Return the N with which fresh ground pushes; see `normal` for the arguments."""
        spring = self.normal(depth, velocity, np.zeros(self.STATE_SIZE))
        damping = np.where(velocity < 0.0, spring.sinking_damping, spring.rising_damping)
        force = np.maximum(spring.stiffness * spring.compression - damping * velocity, 0.0)
        return np.where(spring.compression > 0.0, np.minimum(force, spring.limit), 0.0)

    def resting_depth(self, load: float) -> float:
        """Return the depth, m, at which fresh ground bears `load`, N; infinite if it never does."""
        low, high = 0.0, _DEEPEST
        if self.normal_force(high, 0.0) < load:
            return math.inf
        for _ in range(60):
            middle = 0.5 * (low + high)
            low, high = (middle, high) if self.normal_force(middle, 0.0) < load else (low, middle)
        return high

    def scaled(
        self, stiffness: Numeric = 1.0, damping: Numeric = 1.0, friction: Numeric = 1.0
    ) -> "ContactLaw":
        """Return this law with each group of its parameters multiplied by a factor."""
        groups = (
            (self.STIFFNESSES, stiffness),
            (self.DAMPINGS, damping),
            (self.FRICTIONS, friction),
        )
        return self._with({n: getattr(self, n) * factor for names, factor in groups for n in names})

    def with_friction(self, friction: float) -> "ContactLaw":
        """Return this law with that sliding friction, and its other frictions in the same ratio."""
        old = self.nominal()[2]
        ratios = {name: getattr(self, name) / old if old else 1.0 for name in self.FRICTIONS}
        return self._with({name: friction * ratio for name, ratio in ratios.items()})

    def capped(self, stiffness: Numeric = math.inf) -> "ContactLaw":
        """Return this law with no spring over `stiffness`, N/m."""
        return self._with({n: np.minimum(getattr(self, n), stiffness) for n in self.STIFFNESSES})

    def _with(self, changes: dict[str, Numeric]) -> "ContactLaw":
        return self.kind(**vars(self) | changes)
