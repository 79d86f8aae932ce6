"""One contact, integrated implicitly: its force is the law's at the end of the step.

Vectors here are in the frame of the surface: two tangents, then the normal.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from soft_locomotion.ground.laws import Tangential
from soft_locomotion.ground.step import Step, length
from soft_locomotion.robot.rotations import cross
from soft_locomotion.sim.native.dynamics import VelocityChange
from soft_locomotion.sim.native.motion import Motion
from soft_locomotion.sim.native.spatial import point_velocity
from soft_locomotion.sim.native.table import Batch
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.lanes import Traced


class Side(NamedTuple):
    """The part of the robot on one side of a contact."""

    leg: Traced  # uniform; any leg for the trunk
    link: Traced  # the last joint that moves it; -1 for the trunk


def surface_frame(normal: Array) -> Array:
    """Return the (3, 3) rotation from the ground's frame to that of a surface with this normal.

    The tangents turn smoothly with the normal (Duff et al., 2017), except where it points down.
    """
    x, y, z = normal
    sign = np.where(z > -0.9, 1.0, -1.0)
    scale = -1.0 / (sign + z)
    mixed = x * y * scale
    return np.array(
        [
            [1.0 + sign * x * x * scale, sign * mixed, -sign * x],
            [mixed, sign + y * y * scale, -y],
            [x, y, z],
        ]
    )


class Contact:
    """How a contact answers a force that acts for one step.

    Attributes:
        rising: m/s along the normal, before the step.
    """

    def __init__(
        self,
        batch: Batch,
        now: Motion,
        change: VelocityChange,
        sides: Sequence[Side],
        place: Array,
        normal: Array,
        gravity: Array,
        time_step: Numeric,
    ) -> None:
        """Work out the contact's mobility.

        Args:
            batch: the robots.
            now: their motion.
            change: the step's velocity change, which forces will be added to.
            sides: one for a contact with the ground. A second one is pushed the opposite way.
            place: (3,) m from the trunk's origin, in the ground's axes.
            normal: (3,) in the ground's frame.
            gravity: (3,) m/s2 in the ground's frame.
            time_step: s.
        """
        self._flow, self._time_step = batch.flow, time_step
        self._trunk, self._legs = change.trunk, change.legs
        frame = surface_frame(normal)
        rotation, point = frame @ now.rotation, place @ now.rotation
        if len(sides) == 1:
            on_trunk = np.array([[*cross(point, row), *row] for row in rotation]).T
            velocity, fall = frame @ now.velocity + now.trunk @ on_trunk, frame @ gravity
        else:
            on_trunk, velocity, fall = np.zeros((6, 3)), np.zeros(3), np.zeros(3)
        self._of_legs = []
        for sign, (leg, link) in zip((1.0, -1.0), sides, strict=False):
            factor = change.factors[leg]
            on_joints = np.array(
                [
                    rotation @ point_velocity(axis, point) * np.where(link >= joint, sign, 0.0)
                    for joint, axis in enumerate(factor.axes)
                ]
            )
            velocity = velocity + batch["joint_velocity"][leg] @ on_joints
            of_leg = factor.joints.solve_lower(on_joints)
            on_trunk = on_trunk - factor.coupling.T @ of_leg
            self._of_legs.append((leg, of_leg))
        self._of_trunk = change.trunk_factor.solve_lower(on_trunk)
        self.rising, self._coasting = velocity[2], velocity + fall * time_step
        responses = np.vstack([self._of_trunk, *(of_leg for _, of_leg in self._of_legs)])
        self._mobility = np.empty((3, 3), object)  # m/s per N
        for row, column in zip(*np.triu_indices(3), strict=True):
            entry = responses[:, row] @ responses[:, column] * time_step
            self._mobility[row, column] = self._mobility[column, row] = entry

    def apply(self, force: Array) -> None:
        """Add a (3,) force, N."""
        impulse = force * self._time_step
        self._trunk[...] += self._of_trunk @ impulse
        for leg, of_leg in self._of_legs:
            self._legs[leg] += of_leg @ impulse

    def velocity(self) -> Array:
        """Return the (3,) m/s at the end of the step, under the forces so far."""
        of_legs = sum(self._legs[leg] @ of_leg for leg, of_leg in self._of_legs)
        velocity: Array = self._coasting + of_legs + self._trunk[...] @ self._of_trunk
        return velocity

    def speed_change(self, force: Array) -> Array:
        """Return the (3,) m/s that a (3,) force, N, adds."""
        change: Array = self._mobility @ force
        return change

    def relaxed(self, step: Step, force: Array, velocity: Array) -> Array:
        """Return the law's answer to all other contacts. `force` has led to `velocity`."""
        mobility = self._mobility
        free, coupling = velocity - mobility @ force, mobility[2, :2]
        lift = coupling @ force[:2]
        rising = step.sprung(free[2] + lift, mobility[2, 2])
        frictionless, slope = step.load_line(free[2], mobility[2, 2], rising)
        line = frictionless - slope * lift
        load = step.limited(line)

        # Friction is solved with the load eliminated, as a leg couples the two strongly.
        slip = velocity[:2] + coupling * (load - force[2])
        tangential = step.tangential(load, slip)
        # A load that is at zero or at its limit, as it mostly is in sand, does not answer friction.
        base, give = np.where(load == line, frictionless, load), np.where(load == line, slope, 0.0)
        reduced = mobility[:2, :2] - np.outer(coupling * give, coupling)
        friction = self._friction(tangential, slip, free[:2] + coupling * base, reduced)
        per_size = 1.0 / length(friction)
        share = np.minimum(tangential.limit * per_size, 1.0)
        load = step.limited(frictionless - slope * share * (coupling @ friction))
        share = np.minimum(step.tangential(load, slip).limit * per_size, share)
        return np.array([*(friction * share), load])

    def _friction(self, tangential: Tangential, slip: Array, free: Array, mobility: Array) -> Array:
        """Like `Step.friction` before its limit, for a (2, 2) mobility and the latest `slip`."""
        damping, limit, stiffness, stretch = tangential
        pull = stretch * stiffness

        def force(share: Numeric) -> Array:
            (along, mixed), (_, across) = np.eye(2) + mobility * (damping * share)
            adjugate = np.array([[across, -mixed], [-mixed, along]])
            scale = -share / (along * across - mixed * mixed)
            result: Array = adjugate @ (free * damping + pull) * scale
            return result

        stuck = force(1.0)
        friction = self._flow.memory((2,), stuck)
        # A spring that gives way is weakened until it pulls against the slip with its limit.
        giving_way = np.where(stuck @ stuck < limit * limit, 0.0, stiffness) > 0.0
        with self._flow.when(giving_way):
            sliding = force(np.minimum(limit / length(slip * damping + pull), 1.0))
            friction[...] = np.where(giving_way, sliding, stuck)
        result: Array = friction[...]
        return result
