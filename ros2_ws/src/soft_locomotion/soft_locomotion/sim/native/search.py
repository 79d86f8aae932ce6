"""The search for contacts: the places that touch, or may touch before the step ends.

Most shapes are far from everything. So each test begins with a cheap bound, and the kernel skips
the rest unless a robot of the batch is within it.
"""

import math

import numpy as np

from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.motion import Motion
from soft_locomotion.sim.native.table import DEPTH, FIRST_SLOTS, FOUND_ROWS, KEY, SLOTS, Batch
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.flow import Memory
from soft_locomotion.util.lanes import Traced

# A blow can speed a point up within the step. One that gains more than this is found a step late.
_SPEED_MARGIN = 2.0  # m/s


class Search:
    """The spheres through one step, and the contacts that have been found.

    Attributes:
        offsets: (spheres, 3) m from the trunk's origin to their centres, in the ground's axes.
        margins: (limbs,) m that any point of each may move in this step.
        found: (slots, FOUND_ROWS). Each robot's contacts of a group are sorted, the deepest first.
        slots_used: (groups,) by the robot that has the most.
    """

    def __init__(self, batch: Batch, now: Motion, leg_speeds: Array, time_step: Traced) -> None:
        """`leg_speeds` are the (4,) m/s of each leg's fastest sphere."""
        self.batch, self.now, self.flow = batch, now, batch.flow
        self.found = self.flow.memory((sum(SLOTS), FOUND_ROWS))
        self.slots_used = self.flow.memory((len(SLOTS),), 0.0)
        self.found[list(FIRST_SLOTS), KEY] = 0.0
        self.offsets, rotation = self.flow.memory((table.SPHERES, 3)), now.rotation
        for index, sphere in enumerate(now.robot.spheres):
            centre = sphere.centre if sphere.leg is None else now.centres[index]
            self.offsets[index] = rotation @ centre
        arm = max(float(np.linalg.norm(s.centre)) for s in now.robot.spheres if s.leg is None)
        velocity, turning = now.velocity, now.trunk[:3]
        trunk_speed = np.sqrt(velocity @ velocity) + np.sqrt(turning @ turning) * arm
        margins = (np.array([*leg_speeds, trunk_speed]) + _SPEED_MARGIN) * time_step
        self.margins = self.flow.memory((table.LIMBS,), margins)

    def add(self, group: Traced, near: Traced, contact: Array) -> None:
        """Give the robots that are `near` this contact, which is FOUND_ROWS long."""
        flow, used = self.flow, self.slots_used[group]
        with flow.when(near):
            first, contact = flow.pick(FIRST_SLOTS, group), contact.copy()
            contact[KEY] = np.where(near, contact[KEY], 0.0)
            contact[DEPTH] = np.where(near, contact[DEPTH], -math.inf)
            taken = self.found[first, KEY] > 0.0
            with flow.unless(near & taken):
                self.found[first] = np.where(taken, self.found.afresh(first), contact)
                self.slots_used[group] = np.maximum(used, 1.0)
            with flow.when(near & taken):
                self._insert(group, first, used, flow.memory((FOUND_ROWS,), contact))

    def _insert(self, group: Traced, first: Traced, used: Traced, carried: Memory) -> None:
        flow = self.flow
        with flow.loop(first + used, first) as slot:
            deeper = carried[DEPTH] > self.found[slot, DEPTH]
            for row in range(FOUND_ROWS):
                new, held = carried[row], self.found[slot, row]
                self.found[slot, row] = np.where(deeper, new, held)
                carried[row] = np.where(deeper, held, new)
        with flow.when((carried[KEY] > 0.0) & (used < flow.pick(SLOTS, group))):
            self.found[first + used], self.slots_used[group] = carried[...], used + 1.0


def contact_rows(key: Traced, depth: Traced, place: Array, normal: Array) -> Array:
    """Return a contact with the plane's rows for all else; see `table` for their meaning."""
    rows = np.zeros(FOUND_ROWS).astype(object)
    rows[KEY], rows[DEPTH], rows[table.PLACE], rows[table.NORMAL] = key, depth, place, normal
    rows[table.OTHER_SHAPE], rows[table.CRUSH_DEPTH], rows[table.SUNK] = -1.0, math.inf, -math.inf
    return rows


def bounding_radii(robot: Robot) -> list[float]:
    """Return for each sphere its radius, m, or that of a thicker capsule that ends at it."""
    return [
        max([sphere.radius, *(shape.radius for shape in robot.capsules if index in shape.ends)])
        for index, sphere in enumerate(robot.spheres)
    ]


def limb_of(leg: int | None) -> int:
    """Return the limb of a sphere or a shape, given its leg."""
    return table.TRUNK if leg is None else leg


def link_of(link: int | None) -> int:
    """Return the last joint that moves a sphere or a shape, given its link; -1 on the trunk."""
    return -1 if link is None else link
