"""The contact law, integrated implicitly: each force is the law's at the end of the step.

Contacts are solved one at a time, in sweeps that start from the last step's forces. Vectors here
are in the frame of the surface under the point: two tangents, then the normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.native.dynamics import LinkMotion, VelocityChange
from soft_locomotion.sim.native.spatial import cross, point_velocity
from soft_locomotion.util.arrays import Array, Numeric

_TINY = 1e-12


@dataclass(frozen=True)
class TouchPoint:
    """The lowest point of a sphere or a corner of the robot."""

    position: Array  # (3,) m in the trunk's frame
    motion: Array  # (6,) spatial velocity of the link that it is on
    leg: int  # any leg for a point of the trunk, which has no joint axes
    joint_axes: Sequence[Array]  # (6,) for each joint between the trunk and the point


def foot_points(
    robot: Robot, legs: Sequence[Sequence[LinkMotion]], normal: Array
) -> list[TouchPoint]:
    """Return the four soles, given the ground's normal in the trunk's frame."""
    return _tip_points(robot, legs, 2, normal)


def trunk_points(robot: Robot, trunk_velocity: Array) -> list[TouchPoint]:
    """Return the trunk's eight corners."""
    return [TouchPoint(corner, trunk_velocity, 0, ()) for corner in robot.trunk_corners]


def knee_and_hip_points(
    robot: Robot, legs: Sequence[Sequence[LinkMotion]], normal: Array
) -> list[TouchPoint]:
    """Return the four knees and the four thigh motors."""
    return _tip_points(robot, legs, 1, normal) + _tip_points(robot, legs, 0, normal)


def _tip_points(
    robot: Robot, legs: Sequence[Sequence[LinkMotion]], link: int, normal: Array
) -> list[TouchPoint]:
    return [
        TouchPoint(
            motions[link].tip - normal * robot.legs[leg][link].tip_radius,
            motions[link].velocity,
            leg,
            [motion.axis for motion in motions[: link + 1]],
        )
        for leg, motions in enumerate(legs)
    ]


class Contact:
    """One touch point through one step."""

    def __init__(
        self,
        point: TouchPoint,
        law: SoftLaw,
        change: VelocityChange,
        *,
        rotation: Array,
        depth: Numeric,
        falling_velocity: Array,
        time_step: Numeric,
    ) -> None:
        """Work out how the point answers an impulse.

        Args:
            point: where the robot may touch.
            law: the ground.
            change: the step's velocity change, which impulses will be added to.
            rotation: (3, 3) from the trunk's frame to the surface's.
            depth: m, of the point below the surface.
            falling_velocity: (3,) m/s that the trunk's origin would reach in free fall.
            time_step: s.
        """
        self._law, self._change, self._leg, self._time_step = law, change, point.leg, time_step
        self._depth = depth
        self._stiffness = self._stiffness_at(depth)
        self._coasting = falling_velocity + rotation @ point_velocity(point.motion, point.position)
        on_trunk = np.array([[*cross(point.position, row), *row] for row in rotation]).T
        on_joints = np.zeros((3, 3)).astype(object)
        for joint, axis in enumerate(point.joint_axes):
            on_joints[joint] = rotation @ point_velocity(axis, point.position)
        self._of_trunk, self._of_leg = change.response(point.leg, on_trunk, on_joints)
        self._mobility = self._of_trunk.T @ self._of_trunk + self._of_leg.T @ self._of_leg

    def apply(self, impulse: Array) -> None:
        """Add a (3,) impulse, N s, at this point."""
        self._change.trunk[:] = self._change.trunk + self._of_trunk @ impulse
        self._change.legs[self._leg] = self._change.legs[self._leg] + self._of_leg @ impulse

    def velocity(self) -> Array:
        """Return the point's (3,) m/s at the end of the step, under the impulses so far."""
        velocity: Array = (
            self._coasting
            + self._of_trunk.T @ self._change.trunk
            + self._of_leg.T @ self._change.legs[self._leg]
        )
        return velocity

    def relax(self, impulse: Array) -> Array:
        """Replace `impulse`, already applied, with the law's answer to all the other contacts."""
        velocity = self.velocity()
        unloaded = velocity - self._mobility @ impulse
        coupling = self._mobility[2, :2]
        frictionless, firmness = self._normal_impulse(unloaded[2], coupling @ impulse[:2])
        load = self._bounded(frictionless - firmness * (coupling @ impulse[:2]))

        # Friction is solved with the normal impulse eliminated, as a leg couples them strongly.
        friction = self._friction_impulse(
            unloaded[:2] + coupling * frictionless,
            self._mobility[:2, :2] - np.outer(coupling * firmness, coupling),
            velocity[:2] + coupling * (load - impulse[2]),
            load,
        )
        size = np.sqrt(friction @ friction + _TINY)
        share = np.minimum(self._grip(load) / size, 1.0)
        load = self._bounded(frictionless - firmness * share * (coupling @ friction))
        share = np.minimum(self._grip(load) / size, share)
        relaxed = np.array([*(friction * share), load])
        self.apply(relaxed - impulse)
        return relaxed

    def _stiffness_at(self, depth: Numeric) -> Numeric:
        return self._law.stiffness(depth)

    def _damping(self, normal_velocity: Numeric) -> Numeric:
        return self._law.damping(normal_velocity)

    def _bounded(self, normal_impulse: Numeric) -> Numeric:
        return np.maximum(normal_impulse, 0.0)

    def _grip(self, normal_impulse: Numeric) -> Numeric:
        """Return the largest friction impulse that goes with it."""
        return self._law.mu_s * normal_impulse

    def _normal_impulse(self, unloaded: Numeric, from_friction: Numeric) -> tuple[Numeric, Numeric]:
        """Return the impulse without friction, and what each m/s of added lift takes off it."""
        step, mobility = self._time_step, self._mobility[2, 2]
        sunk = np.maximum(self._depth, 0.0)
        under_spring_alone = unloaded + from_friction + mobility * step * self._stiffness * sunk
        damping = self._damping(under_spring_alone)
        # Only travel below the surface is damped, so a landing within the step counts in part.
        at_rest = step * self._stiffness * self._depth + damping * (self._depth - sunk)
        slope = step * (damping + step * self._stiffness)
        share = 1.0 / (1.0 + slope * mobility)
        return (at_rest - slope * unloaded) * share, slope * share

    def _friction_impulse(
        self, unloaded: Array, mobility: Array, slip: Array, load: Numeric
    ) -> Array:
        """Return the (2,) impulse of the damper that equals the law at the latest `slip`, m/s."""
        speed = np.maximum(np.sqrt(slip @ slip), 0.01 * self._law.v_coulomb)
        drag = load * self._law.friction_coefficient(speed) / speed
        return damper_impulse(drag, unloaded, mobility)


def damper_impulse(drag: Numeric, unloaded: Array, mobility: Array) -> Array:
    """Return the (2,) impulse that is `-drag`, kg, times the slip which it leaves of `unloaded`."""
    along, across = 1.0 + drag * mobility[0, 0], 1.0 + drag * mobility[1, 1]
    mixed = drag * mobility[0, 1]
    adjugate = np.array([[across, -mixed], [-mixed, along]])
    impulse: Array = adjugate @ unloaded * (-drag / (along * across - mixed * mixed))
    return impulse
