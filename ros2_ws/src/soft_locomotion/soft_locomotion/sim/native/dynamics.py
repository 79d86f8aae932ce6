"""The robot's equations of motion, by the composite-body and Newton-Euler algorithms.

Everything is in the trunk's axes, seen by an observer who moves with the trunk's origin at this
instant and falls freely. Gravity and the trunk's linear velocity then drop out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.description import GRAVITY
from soft_locomotion.sim.native.motion import LinkMotion, Motion, ground_to_world
from soft_locomotion.sim.native.spatial import Cholesky, Inertia, cross_force
from soft_locomotion.sim.native.table import Batch
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.flow import Memory, Records
from soft_locomotion.util.lanes import Traced

_HOLDING_INERTIA = 1e8  # kg and kg m2, beside which the legs and the ground do not count


@dataclass(frozen=True)
class LegFactor:
    """A leg's share of the mass matrix."""

    axes: Array  # (3, 6) of its joints
    joints: Cholesky  # of the leg's (3, 3) block
    coupling: Array  # (3, 6): its block with the trunk, with that factor divided out


class VelocityChange:
    """The change of all 18 velocities over one step, to which impulses can still be added.

    With the mass matrix factored as L L^T, it is kept as L^T times the change. An impulse then
    touches six numbers for the trunk and three for one leg, since legs meet only at the trunk.
    """

    def __init__(
        self, batch: Batch, now: Motion, torque: Memory, added_inertia: Memory, time_step: Numeric
    ) -> None:
        """Start from the change without contact.

        Args:
            batch: the robots.
            now: their motion.
            torque: (4, 3) N m at the joints.
            added_inertia: (4, 3) kg m2 added to the mass matrix's diagonal.
            time_step: s.
        """
        self._flow = batch.flow
        trunk = Inertia.of_body(*(batch[f"trunk_{n}"][...] for n in ("mass", "centre", "inertia")))
        holding, stopping = _hold(batch, now, time_step)
        turning = cross_force(now.trunk, trunk @ now.trunk) * time_step
        impulse = self._flow.memory((6,), stopping - turning)
        matrix = self._flow.memory((6, 6), trunk.matrix() + holding)
        self.factors = Records[LegFactor](self._flow, 4)
        self.legs = self._flow.memory((4, 3))
        with now.each_leg() as (leg, motions):
            inertias, forces = _subtree_sums(motions, batch["leg_mass_scale"][...])
            axes = np.array([motion.axis for motion in motions])
            momenta = np.array([body @ axis for body, axis in zip(inertias, axes, strict=True)])
            joints = Cholesky(axes @ momenta.T + np.diag(added_inertia[leg]))
            coupling = joints.solve_lower(momenta)
            bias = np.array([axis @ force for axis, force in zip(axes, forces, strict=True)])
            self.legs[leg] = own = joints.solve_lower((torque[leg] - bias) * time_step)
            self.factors[leg] = LegFactor(axes, joints, coupling)
            matrix[...] += inertias[0].matrix() - coupling.T @ coupling
            impulse[...] -= forces[0] * time_step + coupling.T @ own
        self.trunk_factor = Cholesky(matrix[...])
        self.trunk = self._flow.memory((6,), self.trunk_factor.solve_lower(impulse[...]))

    def of_trunk(self) -> Array:
        """Return the (6,) change of the trunk's spatial velocity."""
        return self.trunk_factor.solve_upper(self.trunk[...])

    def of_leg(self, leg: Traced, of_trunk: Array) -> Array:
        """Return the (3,) change of a leg's joint speeds, given that of the trunk."""
        factor = self.factors[leg]
        return factor.joints.solve_upper(self.legs[leg] - factor.coupling @ of_trunk)


def _hold(batch: Batch, now: Motion, time_step: Numeric) -> tuple[Array, Array]:
    """Return the (6, 6) inertia and the (6,) impulse that bring a held trunk to rest."""
    inertia = batch["held"][...] * _HOLDING_INERTIA
    falling = now.velocity - ground_to_world(batch)[2] * (GRAVITY * time_step)
    return np.eye(6) * inertia, np.concatenate([now.trunk[:3], falling @ now.rotation]) * -inertia


def _link_inertia(motion: LinkMotion, mass_scale: Numeric) -> Inertia:
    centre = motion.origin + motion.rotation @ motion.part.centre
    about_centre = motion.rotation @ (motion.part.inertia * mass_scale) @ motion.rotation.T
    return Inertia.of_body(motion.part.mass * mass_scale, centre, about_centre)


def _subtree_sums(
    motions: Sequence[LinkMotion], mass_scale: Numeric
) -> tuple[list[Inertia], list[Array]]:
    """Return, for each joint, the inertia of the links beyond it and their bias force."""
    inertias: list[Inertia] = []
    forces: list[Array] = []
    for motion in reversed(motions):
        inertia = _link_inertia(motion, mass_scale)
        momentum = inertia @ motion.velocity
        force = inertia @ motion.bias_acceleration + cross_force(motion.velocity, momentum)
        inertias.insert(0, inertia + inertias[0] if inertias else inertia)
        forces.insert(0, force + forces[0] if forces else force)
    return inertias, forces
