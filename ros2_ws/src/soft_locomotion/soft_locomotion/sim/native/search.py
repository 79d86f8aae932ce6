"""The search for contacts: the places that touch, or may touch before the step ends.

Most shapes are far from everything. So each test begins with a cheap bound, and the kernel skips
the rest unless a robot of the batch is within it.
"""

import functools
import math

import numpy as np

from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.motion import Motion
from soft_locomotion.sim.native.spatial import point_velocity
from soft_locomotion.sim.native.table import DEPTH, FIRST_SLOTS, FOUND_ROWS, KEY, SLOTS, Batch
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Traced

# A blow can speed a point up within the step. One that gains more than this is found a step late.
_SPEED_MARGIN = 2.0  # m/s


class Search:
    """The spheres through one step, and the contacts that have been found.

    Attributes:
        offsets: (spheres, 3) m from the trunk's origin to their centres, in the ground's axes.
        margins: (spheres,) m that each may move in this step.
        found: (slots, FOUND_ROWS). Each robot's contacts of a group are sorted, the deepest first.
        slots_used: (groups,) by the robot that has the most.
    """

    def __init__(self, batch: Batch, now: Motion, time_step: Traced) -> None:
        self.batch, self.now, self.flow = batch, now, batch.flow
        self.found = self.flow.memory((sum(SLOTS), FOUND_ROWS))
        self.slots_used = self.flow.memory((len(SLOTS),), 0.0)
        self.offsets = self.flow.memory((table.SPHERES, 3))
        self.margins = self.flow.memory((table.SPHERES,))
        trunk_velocity = now.velocity @ now.rotation
        with self.flow.loop(table.SPHERES) as sphere:
            centre = now.centres[sphere]
            velocity = trunk_velocity + point_velocity(now.carriers[sphere], centre)
            self.offsets[sphere] = now.rotation @ centre
            self.margins[sphere] = (np.sqrt(velocity @ velocity) + _SPEED_MARGIN) * time_step

    def add(self, group: Traced, near: Traced, contact: Array) -> None:
        """Give the robots that are `near` this contact, which is FOUND_ROWS long."""
        flow, used = self.flow, self.slots_used[group]
        with flow.when(near):
            first, carried = flow.pick(FIRST_SLOTS, group), flow.memory((FOUND_ROWS,), contact)
            carried[KEY] = np.where(near, contact[KEY], 0.0)
            carried[DEPTH] = np.where(near, contact[DEPTH], -math.inf)
            with flow.loop(first + used, first) as slot:
                new, held = carried[...], self.found[slot]
                deeper = new[DEPTH] > held[DEPTH]
                self.found[slot] = np.where(deeper, new, held)
                carried[...] = np.where(deeper, held, new)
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


def greatest(values: Traced) -> Traced:
    """Return each robot's greatest of some lanes."""
    return functools.reduce(np.maximum, values)
