"""What a rigid-body engine has to offer. In its frame the ground is level and gravity tilts."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from soft_locomotion.ground.blocks import Block
from soft_locomotion.sim.interface import Build
from soft_locomotion.util.arrays import Array

TIME_STEP = 0.0002  # s
MAX_TIME_STEP = 0.001  # s; at this step, ground over 80,000 N/m is taken as that stiff
HOLDING_INERTIA = 1e10  # kg and kg m2 of a held trunk


class Touches(NamedTuple):
    """Where robots were pushed in a step. Two shapes of a robot that meet make two touches."""

    robots: Array  # (k,) indices
    places: Array  # (k, 3) m
    forces: Array  # (k, 3) N on the robot
    normals: Array  # (k, 3) into the shape that is pushed
    with_itself: Array  # (k,) whether another shape of the robot pushes

    @classmethod
    def none(cls) -> "Touches":
        """Return those of robots in the air."""
        nowhere = np.zeros((0, 3))
        return cls(np.zeros(0, int), nowhere, nowhere, nowhere, np.zeros(0, bool))

    def only(self, chosen: Array) -> "Touches":
        """Return those for which the (k,) `chosen` is true."""
        return Touches(*(values[chosen] for values in self))

    def joined(self, other: "Touches") -> "Touches":
        """Return these and the others."""
        return Touches(*map(np.concatenate, zip(self, other, strict=True)))


class Engine(Protocol):
    """Independent robots, each with the same list of spheres that the law may act on.

    Attributes:
        radii: (spheres,) m; the four feet come first.
        position: (n, 7 + joints) the trunk's origin and quaternion, then the joint angles.
        velocity: (n, 6 + joints) the origin's velocity, the angular velocity in the trunk's
            frame, then the joint speeds.
    """

    radii: Array
    position: Array
    velocity: Array

    def configure(
        self, robots: Array, build: Build, held: Array, gravity: Array, floor_friction: Array
    ) -> None:
        """Change these robots' bodies and surroundings, and keep their motion.

        Args:
            robots: (m,) indices, ascending.
            build: their masses and rotors.
            held: (m,) whether the trunk is to keep its velocity, whatever pushes it.
            gravity: (m, 3) m/s2.
            floor_friction: (m,) of the rigid plane that the engine's own contact is to supply;
                NaN where the ground is left to the law.
        """

    def take_blocks(self, blocks: Sequence[Block]) -> Array:
        """Return which of these blocks the engine's own contact is to supply. `configure` next."""

    def set_state(self, robots: Array, position: Array, velocity: Array) -> None:
        """Overwrite the rows of the robots with these ascending indices."""

    def centres(self) -> Array:
        """Return (n, spheres, 3) m."""

    def foot_velocities(self, soles: Array) -> Array:
        """Return (n, 4, 3) m/s of the feet's material at `soles`, (n, 4, 3) m."""

    def watch(self, robots: Array, spheres: Array) -> None:
        """Choose, as (m,) pairs that may repeat, the spheres that the next three calls mean.

        Those calls are made in this order.
        """

    def watched_centres(self) -> Array:
        """Return (m, 3) m."""

    def velocities(self, points: Array) -> Array:
        """Return (m, 3) m/s of the watched spheres' links at `points`, (m, 3) m."""

    def step(self, joint_torque: Array, points: Array, forces: Array) -> None:
        """Take one time step under (n, joints) N m, and (m, 3) N at those points."""

    def touches(self) -> Touches:
        """Return those of the engine's own contact in the last step."""
