"""One contact, integrated implicitly: its force is the law's at the end of the step.

Vectors here are in the frame of the surface: two tangents, then the normal.
"""

import numpy as np

from soft_locomotion.ground.laws import Tangential
from soft_locomotion.ground.step import Step, length
from soft_locomotion.robot.rotations import cross
from soft_locomotion.sim.native.dynamics import VelocityChange
from soft_locomotion.sim.native.motion import Motion
from soft_locomotion.sim.native.spatial import point_velocity
from soft_locomotion.sim.native.table import Batch
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.flow import Memory
from soft_locomotion.util.lanes import Traced

# A contact's rows, each with a column for each of its axes.
_COASTING, _MOBILITY, _OF_TRUNK, _OF_LEGS, CONTACT_ROWS = 0, slice(1, 3), slice(3, 9), 9, 15
_SYMMETRIC = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])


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
    """How a contact answers a force that acts for one step."""

    def __init__(
        self, change: VelocityChange, room: Memory, index: Traced, legs: Traced, time_step: Numeric
    ) -> None:
        """Refer to a contact whose numbers are in `room[index]`, after `prepare`.

        Args:
            change: the step's velocity change, which forces will be added to.
            room: (contacts, CONTACT_ROWS, 3).
            index: uniform.
            legs: uniform, one for a contact with the ground; any leg for the trunk. A second one is
                pushed the opposite way.
            time_step: s.
        """
        self._flow, self._change, self._time_step = change.flow, change, time_step
        self._room, self._index = room, index
        self._sides = [
            (leg, slice(_OF_LEGS + 3 * i, _OF_LEGS + 3 * i + 3)) for i, leg in enumerate(legs)
        ]

    def prepare(
        self, batch: Batch, now: Motion, links: Traced, place: Array, normal: Array, gravity: Array
    ) -> Traced:
        """Work out the contact's mobility, and return its m/s along the normal before the step.

        Args:
            batch: the robots.
            now: their motion.
            links: for each of the legs, the last joint that moves the contact; -1 for the trunk.
            place: (3,) m from the trunk's origin, in the ground's axes.
            normal: (3,) in the ground's frame.
            gravity: (3,) m/s2 in the ground's frame.
        """
        flow, change, room, index = self._flow, self._change, self._room, self._index
        on_ground, point = len(self._sides) == 1, flow.memory((3,), place @ now.rotation)
        velocity = point_velocity(now.trunk, point[...]) if on_ground else np.zeros(3)
        of_joints = flow.memory((len(self._sides), 3, 3))  # in the trunk's axes
        for side, ((leg, _), link) in enumerate(zip(self._sides, links, strict=False)):
            factor, sign = change.factors[leg], (1.0, -1.0)[side]
            on_joints = np.array(
                [
                    point_velocity(axis, point[...]) * np.where(link >= joint, sign, 0.0)
                    for joint, axis in enumerate(factor.axes)
                ]
            )
            velocity = velocity + batch["joint_velocity"][leg] @ on_joints
            of_joints[side] = factor.joints.solve_lower(on_joints)
        velocity = now.rotation @ velocity + (now.velocity if on_ground else 0.0)
        frame = flow.memory((3, 3), surface_frame(normal))
        falling = velocity + gravity * (self._time_step if on_ground else 0.0)
        room[index, _COASTING], rising = frame[...] @ falling, frame[2] @ velocity

        for column in range(3):
            direction = frame.afresh(column) @ now.rotation
            on_trunk = np.concatenate([cross(point.afresh(), direction), direction]) * float(
                on_ground
            )
            for side, (leg, rows) in enumerate(self._sides):
                room[index, rows, column] = of_leg = of_joints.afresh(side) @ direction
                for share, coupling in zip(of_leg, change.factors[leg].coupling, strict=True):
                    on_trunk = on_trunk - coupling * share
            room[index, _OF_TRUNK, column] = change.trunk_factor.solve_lower(on_trunk)
        pairs, sums = np.triu_indices(3), np.zeros(6)
        for response in self._rows[_OF_TRUNK.start : self._sides[-1][1].stop]:
            sums = sums + response[pairs[0]] * response[pairs[1]]
        room[index, _MOBILITY] = np.reshape(sums * self._time_step, (2, 3))
        return rising

    @property
    def _rows(self) -> Traced:
        return self._room.afresh(self._index)

    @property
    def _mobility(self) -> Traced:
        """(3, 3) m/s per N."""
        return self._rows[_MOBILITY].ravel()[_SYMMETRIC]

    def apply(self, force: Array) -> None:
        """Add a (3,) force, N."""
        impulse, own, change = force * self._time_step, self._rows, self._change
        change.trunk[...] += own[_OF_TRUNK] @ impulse
        for leg, rows in self._sides:
            change.legs[leg] += own[rows] @ impulse

    def velocity(self) -> Array:
        """Return the (3,) m/s at the end of the step, under the forces so far."""
        own, change = self._rows, self._change
        of_legs = sum((change.legs[leg] @ own[rows] for leg, rows in self._sides), own[_COASTING])
        trunk, of_trunk = change.trunk[...], own[_OF_TRUNK]
        velocity: Array = of_legs + trunk[:3] @ of_trunk[:3] + trunk[3:] @ of_trunk[3:]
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
        tangential, mobility = step.tangential(load, slip), self._mobility
        coupling = mobility[2, :2]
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
