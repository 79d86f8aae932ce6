"""The robot's equations of motion, by the composite-body and Newton-Euler algorithms.

Everything is in the trunk's axes, seen by an observer who moves with the trunk's origin at this
instant and falls freely. Gravity and the trunk's linear velocity then drop out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.description import Link, Part, Robot, merge_parts
from soft_locomotion.robot.rotations import cross
from soft_locomotion.sim.interface import Variation
from soft_locomotion.sim.native import spatial
from soft_locomotion.sim.native.spatial import Cholesky, Inertia, cross_force, cross_motion
from soft_locomotion.util.arrays import Array, Numeric


@dataclass(frozen=True)
class LinkMotion:
    """Where a link is and how it moves."""

    origin: Array  # (3,) m
    rotation: Array  # (3, 3)
    tip: Array  # (3,) m
    axis: Array  # (6,) spatial velocity per rad/s of its joint
    velocity: Array  # (6,)
    bias_acceleration: Array  # (6,) if neither the trunk nor any joint accelerates


def leg_motion(
    links: Sequence[Link], angles: Array, speeds: Array, trunk_velocity: Array
) -> list[LinkMotion]:
    """Return the motion of a leg's links, from the hip outward."""
    motions = []
    origin, rotation = np.zeros(3), np.eye(3)
    velocity, acceleration = trunk_velocity, np.zeros(6)
    for link, angle, speed in zip(links, angles, speeds, strict=True):
        origin = origin + rotation @ link.origin
        direction = rotation[:, link.axis]
        axis = np.concatenate([direction, cross(origin, direction)])
        rotation = rotation @ spatial.axis_rotation(link.axis, angle)
        acceleration = acceleration + cross_motion(velocity, axis * speed)
        velocity = velocity + axis * speed
        tip = origin + rotation @ link.tip
        motions.append(LinkMotion(origin, rotation, tip, axis, velocity, acceleration))
    return motions


@dataclass(frozen=True)
class _LegFactor:
    joints: Cholesky  # of the leg's (3, 3) block of the mass matrix
    coupling: Array  # (3, 6): its block with the trunk, with that factor divided out


class VelocityChange:
    """The change of all 18 velocities over one step, to which impulses can still be added.

    With the mass matrix factored as L L^T, it is kept as L^T times the change. An impulse then
    touches six numbers for the trunk and three for one leg, since legs meet only at the trunk.
    """

    def __init__(
        self,
        robot: Robot,
        legs: Sequence[Sequence[LinkMotion]],
        trunk_velocity: Array,
        variation: Variation,
        joint_torque: Array,
        joint_inertia: Array,
        time_step: Numeric,
    ) -> None:
        """Start from the change without contact.

        Args:
            robot: the bodies.
            legs: the motion of every link.
            trunk_velocity: (6,) spatial.
            variation: the robots' masses.
            joint_torque: (4, 3) N m.
            joint_inertia: (4, 3) kg m2 added to the mass matrix's diagonal.
            time_step: s.
        """
        trunk = _trunk_inertia(robot, variation)
        impulse = -cross_force(trunk_velocity, trunk @ trunk_velocity) * time_step
        matrix = trunk.matrix()
        self._factors = []
        self.legs = np.empty((len(legs), 3), object)
        for leg, motions in enumerate(legs):
            inertias, forces = _subtree_sums(robot.legs[leg], motions, variation.leg_mass_scale)
            axes = np.array([motion.axis for motion in motions])
            momenta = np.array(
                [inertia @ axis for inertia, axis in zip(inertias, axes, strict=True)]
            )
            joints = Cholesky(axes @ momenta.T + np.diag(joint_inertia[leg]))
            coupling = joints.solve_lower(momenta)
            bias = np.array([axis @ force for axis, force in zip(axes, forces, strict=True)])
            self.legs[leg] = joints.solve_lower((joint_torque[leg] - bias) * time_step)
            self._factors.append(_LegFactor(joints, coupling))
            matrix = matrix + inertias[0].matrix() - coupling.T @ coupling
            impulse = impulse - forces[0] * time_step - coupling.T @ self.legs[leg]
        self._trunk_factor = Cholesky(matrix)
        self.trunk = self._trunk_factor.solve_lower(impulse)

    def response(self, leg: int, on_trunk: Array, on_joints: Array) -> tuple[Array, Array]:
        """Return what impulses, (6, k) and (3, k), would add to `trunk` and to `legs[leg]`."""
        factor = self._factors[leg]
        of_leg = factor.joints.solve_lower(on_joints)
        return self._trunk_factor.solve_lower(on_trunk - factor.coupling.T @ of_leg), of_leg

    def resolve(self) -> tuple[Array, Array]:
        """Return the change of the trunk's spatial velocity (6,) and of the joint speeds (12,)."""
        trunk = self._trunk_factor.solve_upper(self.trunk)
        joints = [
            factor.joints.solve_upper(leg - factor.coupling @ trunk)
            for factor, leg in zip(self._factors, self.legs, strict=True)
        ]
        return trunk, np.concatenate(joints)


def _trunk_inertia(robot: Robot, variation: Variation) -> Inertia:
    """A payload is spread as the trunk's own mass is."""
    trunk = merge_parts(robot.trunk_parts)
    mass = trunk.mass + variation.payload
    centre = trunk.centre + variation.trunk_shift
    return Inertia.of_body(mass, centre, trunk.inertia / trunk.mass * mass)


def _link_inertia(part: Part, motion: LinkMotion, mass_scale: Numeric) -> Inertia:
    centre = motion.origin + motion.rotation @ part.centre
    about_centre = motion.rotation @ (part.inertia * mass_scale) @ motion.rotation.T
    return Inertia.of_body(part.mass * mass_scale, centre, about_centre)


def _subtree_sums(
    links: Sequence[Link], motions: Sequence[LinkMotion], mass_scale: Numeric
) -> tuple[list[Inertia], list[Array]]:
    """Return, for each joint, the inertia of the links beyond it and their bias force."""
    inertias: list[Inertia] = []
    forces: list[Array] = []
    for link, motion in zip(reversed(links), reversed(motions), strict=True):
        inertia = _link_inertia(merge_parts(link.parts), motion, mass_scale)
        momentum = inertia @ motion.velocity
        force = inertia @ motion.bias_acceleration + cross_force(motion.velocity, momentum)
        inertias.insert(0, inertia + inertias[0] if inertias else inertia)
        forces.insert(0, force + forces[0] if forces else force)
    return inertias, forces
