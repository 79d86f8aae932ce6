"""The contact law, integrated implicitly: each force is the law's at the end of the step.

Contacts are solved one at a time, in sweeps that start from the last step's forces. Vectors here
are in the ground's frame: two tangents, then the normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.arrays import Array, Numeric
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.native.dynamics import LinkMotion, VelocityChange
from soft_locomotion.sim.native.spatial import cross, point_velocity

_TINY = 1e-12


@dataclass(frozen=True)
class TouchPoint:
    """The lowest point of a sphere or a corner of the robot."""

    position: Array  # (3,) m in the trunk's frame
    motion: Array  # (6,) spatial velocity of the link that it is on
    leg: int  # any leg for a point of the trunk, which has no joint axes
    joint_axes: Sequence[Array]  # (6,) for each joint between the trunk and the point


def foot_points(legs: Sequence[Sequence[LinkMotion]], normal: Array) -> list[TouchPoint]:
    """Return the four soles, given the ground's normal in the trunk's frame."""
    return _tip_points(legs, 2, normal)


def trunk_points(trunk_velocity: Array) -> list[TouchPoint]:
    """Return the trunk's eight corners."""
    return [TouchPoint(corner, trunk_velocity, 0, ()) for corner in go1().trunk_corners]


def knee_and_hip_points(legs: Sequence[Sequence[LinkMotion]], normal: Array) -> list[TouchPoint]:
    """Return the four knees and the four thigh motors."""
    return _tip_points(legs, 1, normal) + _tip_points(legs, 0, normal)


def _tip_points(legs: Sequence[Sequence[LinkMotion]], link: int, normal: Array) -> list[TouchPoint]:
    return [
        TouchPoint(
            motions[link].tip - normal * go1().legs[leg][link].tip_radius,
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
        height: Numeric,
        falling_velocity: Array,
        time_step: Numeric,
    ) -> None:
        """Work out how the point answers an impulse.

        Args:
            point: where the robot may touch.
            law: the ground.
            change: the step's velocity change, which impulses will be added to.
            rotation: (3, 3) from the trunk's frame to the ground's.
            height: m, of the trunk's origin.
            falling_velocity: (3,) m/s that the trunk's origin would reach in free fall.
            time_step: s.
        """
        self._law, self._change, self._leg, self._time_step = law, change, point.leg, time_step
        self._depth = -(height + rotation[2] @ point.position)
        self._stiffness = law.stiffness(self._depth)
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

    def relax(self, impulse: Array) -> Array:
        """Replace `impulse`, already applied, with the law's answer to all the other contacts."""
        velocity = (
            self._coasting
            + self._of_trunk.T @ self._change.trunk
            + self._of_leg.T @ self._change.legs[self._leg]
        )
        unloaded = velocity - self._mobility @ impulse
        coupling = self._mobility[2, :2]
        frictionless, firmness = self._normal_impulse(unloaded[2], coupling @ impulse[:2])
        load = np.maximum(frictionless - firmness * (coupling @ impulse[:2]), 0.0)

        # Friction is solved with the normal impulse eliminated, as a leg couples them strongly.
        friction = self._friction_impulse(
            unloaded[:2] + coupling * frictionless,
            self._mobility[:2, :2] - np.outer(coupling * firmness, coupling),
            velocity[:2] + coupling * (load - impulse[2]),
            load,
        )
        size = np.sqrt(friction @ friction + _TINY)
        share = np.minimum(self._law.mu_s * load / size, 1.0)
        load = np.maximum(frictionless - firmness * share * (coupling @ friction), 0.0)
        share = np.minimum(self._law.mu_s * load / size, share)
        relaxed = np.array([*(friction * share), load])
        self.apply(relaxed - impulse)
        return relaxed

    def _normal_impulse(self, unloaded: Numeric, from_friction: Numeric) -> tuple[Numeric, Numeric]:
        """Return the impulse without friction, and what each m/s of added lift takes off it."""
        step, mobility = self._time_step, self._mobility[2, 2]
        sunk = np.maximum(self._depth, 0.0)
        under_spring_alone = unloaded + from_friction + mobility * step * self._stiffness * sunk
        damping = self._law.damping(under_spring_alone)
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
        along, across = 1.0 + drag * mobility[0, 0], 1.0 + drag * mobility[1, 1]
        mixed = drag * mobility[0, 1]
        adjugate = np.array([[across, -mixed], [-mixed, along]])
        impulse: Array = adjugate @ unloaded * (-drag / (along * across - mixed * mixed))
        return impulse
