"""The robot's equations of motion, by the composite-body and Newton-Euler algorithms.

The results are in the trunk's axes, seen by an observer who moves with the trunk's origin at this
instant and falls freely. Gravity and the trunk's linear velocity then drop out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.description import GRAVITY
from soft_locomotion.sim.native.motion import LinkMotion, Motion, ground_to_world
from soft_locomotion.sim.native.spatial import Cholesky, Frame, Inertia, point_velocity
from soft_locomotion.sim.native.table import Batch
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.flow import Memory, Records
from soft_locomotion.util.lanes import Traced, greatest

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

    Attributes:
        tip_speeds: (4,) m/s of the fastest sphere of each leg, before the step.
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
        self.flow = batch.flow
        trunk = Inertia.of_body(*(batch[f"trunk_{n}"][...] for n in ("mass", "centre", "inertia")))
        holding, stopping = _hold(batch, now, time_step)
        turning = trunk.force(now.trunk[:3], np.zeros(3), np.zeros(3)) * time_step
        impulse = self.flow.memory((6,), stopping - turning)
        matrix = self.flow.memory((6, 6), trunk.matrix() + holding)
        self.factors = Records[LegFactor](self.flow, 4)
        self.legs = self.flow.memory((4, 3))
        self.tip_speeds = self.flow.memory((4,))
        sliding = self.flow.memory((3,), now.velocity @ now.rotation)
        with now.each_leg() as (leg, hip, motions):
            along, scale = sliding.afresh() @ hip.rotation, batch["leg_mass_scale"].afresh()
            tips = (along + point_velocity(motion.velocity, motion.tip) for motion in motions)
            self.tip_speeds[leg] = np.sqrt(greatest(tip @ tip for tip in tips))
            whole, force, momenta, bias = _subtree_sums(motions)
            axes = np.array([motion.axis for motion in motions])
            # While the factor's divisions take their time, other work goes on.
            joints = Cholesky(axes @ momenta.T * scale + np.diag(added_inertia[leg]))
            impulse[...] -= hip.outer_force(force) * (scale * time_step)
            matrix[...] += hip.outer_inertia(whole).matrix() * scale
            coupling = np.array(list(map(hip.outer_force, joints.solve_lower(momenta * scale))))
            axes = np.array(list(map(hip.outer_motion, axes)))
            self.factors[leg] = LegFactor(axes, joints, coupling)
            self.legs[leg] = own = joints.solve_lower((torque[leg] - bias * scale) * time_step)
            coupling = self.factors[leg].coupling
            for row in range(6):
                for share, speed, column in zip(coupling[:, row], own, coupling, strict=True):
                    matrix[row, row:] -= column[row:] * share
                    impulse[row] -= speed * share
        self._trunk_factor = Records[Cholesky](self.flow, 1)
        self._trunk_factor[0] = factor = Cholesky(matrix[...])
        self.trunk = self.flow.memory((6,), factor.solve_lower(impulse[...]))

    @property
    def trunk_factor(self) -> Cholesky:
        """The factor of the trunk's block, with the legs eliminated."""
        return self._trunk_factor[0]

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


def _subtree_sums(
    motions: Sequence[LinkMotion],
) -> tuple[Inertia, Array, Array, Array]:
    """Return a leg's inertia and (6,) bias force, and two sums over the links beyond each joint.

    These are their (3, 6) momentum per rad/s of that joint, and their (3,) bias torque on it.
    """
    whole, force = Inertia(0.0, np.zeros(3), np.zeros((3, 3))), np.zeros(6)
    momenta, torques = [], []
    for motion in reversed(motions):
        link, body = Frame(motion.origin, np.eye(3)), motion.inertia
        own = body.force(motion.velocity[:3], motion.angular_acceleration, motion.acceleration)
        force, whole = force + link.outer_force(own), whole + link.outer_inertia(body)
        momenta.append(whole @ motion.axis)
        torques.append(motion.axis @ force)
    return whole, force, np.array(momenta[::-1]), np.array(torques[::-1])
