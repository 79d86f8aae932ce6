"""The contact law, integrated implicitly: each force is the law's at the end of the step.

Contacts are solved one at a time, in sweeps that start from the last step's forces. Vectors here
are in the frame of the surface under the point: two tangents, then the normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.laws import Tangential
from soft_locomotion.ground.step import Step, length
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.rotations import cross
from soft_locomotion.sim.native.dynamics import LinkMotion, VelocityChange
from soft_locomotion.sim.native.spatial import point_velocity
from soft_locomotion.util.arrays import Array, Numeric


@dataclass(frozen=True)
class TouchPoint:
    """The lowest point of a sphere or a corner of the robot."""

    position: Array  # (3,) m in the trunk's frame
    motion: Array  # (6,) spatial velocity of the link that it is on
    leg: int  # any leg for a point of the trunk, which has no joint axes
    joint_axes: Sequence[Array]  # (6,) for each joint between the trunk and the point


def touch_points(
    robot: Robot, legs: Sequence[Sequence[LinkMotion]], trunk_velocity: Array, normal: Array
) -> list[TouchPoint]:
    """Return the four soles, knees and thigh motors, and then the trunk's eight corners.

    `normal` is the ground's, in the trunk's frame.
    """
    spheres = [
        TouchPoint(
            motions[link].tip - normal * robot.legs[leg][link].tip_radius,
            motions[link].velocity,
            leg,
            [motion.axis for motion in motions[: link + 1]],
        )
        for link in (2, 1, 0)
        for leg, motions in enumerate(legs)
    ]
    return spheres + [TouchPoint(corner, trunk_velocity, 0, ()) for corner in robot.trunk_corners]


def surface_frame(normal: Array) -> Array:
    """Return the (3, 3) rotation from the ground's frame to that of a surface with this normal."""
    x, y, z = normal
    scale = 1.0 / np.sqrt(x * x + z * z)
    return np.array(
        [[z * scale, 0.0, -x * scale], [-x * y * scale, 1.0 / scale, -y * z * scale], [x, y, z]]
    )


class Contact:
    """How one touch point answers a force that acts for one step."""

    def __init__(
        self,
        point: TouchPoint,
        change: VelocityChange,
        rotation: Array,
        falling_velocity: Array,
        time_step: Numeric,
    ) -> None:
        """Work out the point's mobility.

        Args:
            point: where the robot may touch.
            change: the step's velocity change, which forces will be added to.
            rotation: (3, 3) from the trunk's frame to the surface's.
            falling_velocity: (3,) m/s that the trunk's origin would reach in free fall.
            time_step: s.
        """
        self._change, self._leg, self._time_step = change, point.leg, time_step
        self._coasting = falling_velocity + rotation @ point_velocity(point.motion, point.position)
        on_trunk = np.array([[*cross(point.position, row), *row] for row in rotation]).T
        on_joints = np.zeros((3, 3)).astype(object)
        for joint, axis in enumerate(point.joint_axes):
            on_joints[joint] = rotation @ point_velocity(axis, point.position)
        self._of_trunk, self._of_leg = of_trunk, of_leg = change.response(
            point.leg, on_trunk, on_joints
        )
        self._mobility = (of_trunk.T @ of_trunk + of_leg.T @ of_leg) * time_step  # m/s per N

    def apply(self, force: Array) -> None:
        """Add a (3,) force, N, at this point."""
        change, impulse = self._change, force * self._time_step
        change.trunk[:] = change.trunk + self._of_trunk @ impulse
        change.legs[self._leg] = change.legs[self._leg] + self._of_leg @ impulse

    def velocity(self) -> Array:
        """Return the point's (3,) m/s at the end of the step, under the forces so far."""
        trunk, leg = self._change.trunk, self._change.legs[self._leg]
        velocity: Array = self._coasting + self._of_trunk.T @ trunk + self._of_leg.T @ leg
        return velocity

    def relax(self, step: Step, force: Array) -> Array:
        """Replace `force`, already applied, with the law's answer to all the other contacts."""
        velocity, mobility = self.velocity(), self._mobility
        free, coupling = velocity - mobility @ force, mobility[2, :2]
        lift = coupling @ force[:2]
        rising = step.sprung(free[2] + lift, mobility[2, 2])
        frictionless, slope = step.load_line(free[2], mobility[2, 2], rising)
        load = step.limited(frictionless - slope * lift)

        # Friction is solved with the load eliminated, as a leg couples the two strongly.
        slip = velocity[:2] + coupling * (load - force[2])
        tangential = step.tangential(load, slip)
        reduced = mobility[:2, :2] - np.outer(coupling * slope, coupling)
        friction = _friction(tangential, slip, free[:2] + coupling * frictionless, reduced)
        share = np.minimum(tangential.limit / length(friction), 1.0)
        load = step.limited(frictionless - slope * share * (coupling @ friction))
        share = np.minimum(step.tangential(load, slip).limit / length(friction), share)
        relaxed = np.array([*(friction * share), load])
        self.apply(relaxed - force)
        return relaxed


def _friction(tangential: Tangential, slip: Array, free: Array, mobility: Array) -> Array:
    """Like `Step.friction` before its limit, for a (2, 2) mobility and the latest `slip`, m/s."""
    damping, limit, stiffness, stretch = tangential
    pull = stretch * stiffness

    def force(share: Numeric) -> Array:
        (along, mixed), (_, across) = np.eye(2) + mobility * (damping * share)
        adjugate = np.array([[across, -mixed], [-mixed, along]])
        scale = -share / (along * across - mixed * mixed)
        result: Array = adjugate @ (free * damping + pull) * scale
        return result

    stuck = force(1.0)
    if isinstance(stiffness, float) and not stiffness:
        return stuck
    # A spring that gives way is weakened until it pulls against the slip with its limit.
    sliding = force(np.minimum(limit / length(slip * damping + pull), 1.0))
    return np.where(stuck @ stuck < limit * limit, stuck, sliding)
