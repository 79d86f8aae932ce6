"""What a rigid-body engine has to offer. In its frame the ground is level and gravity tilts."""

from typing import Protocol

from soft_locomotion.sim.interface import Variation
from soft_locomotion.util.arrays import Array

TIME_STEP = 0.0002  # s


class Engine(Protocol):
    """Independent robots, each with the same list of spheres that the law may act on.

    Attributes:
        radii: (spheres,) m; the four feet come first.
        position: (n, 7 + joints) the trunk's origin and quaternion, then the joint angles.
        velocity: (n, 6 + joints) the origin's velocity, the angular velocity in the trunk's
            frame, then the joint speeds.
        takes_height_fields: whether the whole robot can meet ground that is not flat.
    """

    takes_height_fields: bool
    radii: Array
    position: Array
    velocity: Array

    def configure(
        self, robots: Array, variation: Variation, gravity: Array, floor_friction: Array
    ) -> None:
        """Change these robots' bodies and surroundings, and keep their motion.

        Args:
            robots: (m,) indices, ascending.
            variation: with one value for each of them in every field.
            gravity: (m, 3) m/s2.
            floor_friction: (m,) of the rigid plane that the engine's own contact is to supply;
                NaN where the ground is left to the law.
        """

    def set_state(self, robots: Array, position: Array, velocity: Array) -> None:
        """Overwrite the rows of the robots with these ascending indices."""

    def centres(self) -> Array:
        """Return (n, spheres, 3) m."""

    def foot_velocities(self, soles: Array) -> Array:
        """Return (n, 4, 3) m/s of the feet's material at `soles`, (n, 4, 3) m."""

    def watch(self, robots: Array, spheres: Array) -> None:
        """Choose, as (m,) pairs in ascending order, the spheres that the next three calls mean."""

    def watched_centres(self) -> Array:
        """Return (m, 3) m."""

    def velocities(self, points: Array) -> Array:
        """Return (m, 3) m/s of the watched spheres' material at `points`, (m, 3) m."""

    def step(self, joint_torque: Array, points: Array, forces: Array) -> None:
        """Take one time step under (n, joints) N m, and (m, 3) N at those points."""

    def floor_forces(self) -> Array:
        """Return (n, 4, 3) N that the engine's own plane put on the feet in the last step."""
