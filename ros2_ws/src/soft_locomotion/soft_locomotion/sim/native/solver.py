"""Solving a step's contacts together: one at a time, in sweeps from the last step's forces.

Where only others of its batch have a contact or need another sweep, a robot's forces stay exactly
as they are. Only a neighbour on a law with a tangential spring can change how they are rounded.
"""

import math
from typing import NamedTuple

import numpy as np

from soft_locomotion.ground.geometry import uncounted_depth
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.ground.step import Step
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.branching_law import BranchingLaw
from soft_locomotion.sim.native.contact import CONTACT_ROWS, Contact
from soft_locomotion.sim.native.dynamics import VelocityChange
from soft_locomotion.sim.native.search import Search
from soft_locomotion.sim.native.table import DEPTH, FIRST_SLOTS, FORCE, GROUPS, KEY, LIMBS, STATE
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.flow import Memory, Records
from soft_locomotion.util.lanes import Traced, greatest

# A contact is relaxed again while its speed changes by much. Feet barely feel each other through
# the heavy trunk, so the first sweeps are enough for them.
_FEWEST_SWEEPS, _MOST_SWEEPS = 2, 8
_SETTLED = 1e-3  # m/s
_THINNEST = 0.002  # m
_SELF_LAW = RigidLaw(0.5)


class _Entry(NamedTuple):
    slot: Traced
    legs: Traced
    step: Step  # without its law, which is in the table
    coupled: Traced  # 0 for the first contact of a leg if that is its foot's, else 1


def solve(search: Search, change: VelocityChange, gravity: Array, time_step: Traced) -> None:
    """Add the forces of a search's contacts to `change`, and keep them for the next step."""
    flow = search.flow
    lists = [_Contacts(search, change, gravity, time_step, ground) for ground in (True, False)]
    unsettled = flow.memory((), 0.0)
    with flow.loop(_MOST_SWEEPS) as sweep:
        flow.break_unless(sweeping := (sweep < _FEWEST_SWEEPS) | (unsettled[...] > _SETTLED))
        unsettled[...] = 0.0
        for contacts in lists:
            contacts.sweep(sweep < _FEWEST_SWEEPS, sweeping, unsettled)
    for contacts in lists:
        contacts.remember()
    search.batch["slots_used"][...] = search.slots_used[...]


class _Contacts:
    """A step's contacts with the ground, or those of the robot with itself."""

    def __init__(
        self,
        search: Search,
        change: VelocityChange,
        gravity: Array,
        time_step: Traced,
        ground: bool,
    ) -> None:
        self._search, self._batch, self._flow = search, search.batch, search.flow
        self._change, self._ground, self._time_step = change, ground, time_step
        flow, groups = self._flow, slice(0, LIMBS) if ground else slice(LIMBS, len(GROUPS))
        most = sum(table.SLOTS[groups])
        self._room = flow.memory((most, CONTACT_ROWS, 3))
        self._entries = Records[_Entry](flow, most)
        self._forces = flow.memory((most, 3))
        self._velocities = flow.memory((most, 3))  # at which each was last relaxed
        self._count, used = flow.memory((), 0.0), search.slots_used[...]
        wanted = [(len(limbs) == 1) == ground and used[i] > 0.0 for i, limbs in enumerate(GROUPS)]
        with flow.each(wanted) as group:
            first = flow.pick(FIRST_SLOTS, group)
            legs = flow.pick([(limbs[0] % 4, limbs[-1] % 4) for limbs in GROUPS], group)
            legs = legs[: 1 if ground else 2]
            with flow.loop(first + search.slots_used[group], first) as slot:
                index, found = self._count[...], search.found.afresh(slot)
                contact = Contact(change, self._room, index, legs, time_step)
                links, place = found[[table.LINK, table.OTHER_LINK]], found[table.PLACE]
                normal = found[table.NORMAL]
                rising = contact.prepare(self._batch, search.now, links, place, normal, gravity)
                past = self._recall(group, found := search.found.afresh(slot))
                contact.apply(past[FORCE])
                self._forces[index], self._velocities[index] = past[FORCE], math.inf
                lone_foot = (slot == first) & (found[table.SHAPE] == group) & (group < table.TRUNK)
                step = self._step(slot, found, past, rising)
                step.law = _SELF_LAW  # which has no lanes to store; see `_listed`
                self._entries[index] = _Entry(slot, legs, step, np.where(lone_foot, 0.0, 1.0))
                self._count[...] = index + 1.0

    def sweep(self, early: Traced, sweeping: Traced, unsettled: Memory) -> None:
        """Relax the contacts of the robots that are `sweeping`, and note the largest change."""
        # A lattice has given its forces already.
        count = self._count[...] * (1.0 - self._batch.settings.on_lattice * float(self._ground))
        with self._flow.loop(count) as index:
            (contact, entry), force = self._listed(index), self._forces[index]
            velocity, depth = contact.velocity(), self._search.found[entry.slot, DEPTH]
            arriving = depth > np.minimum(velocity[2] * self._time_step, 0.0)
            moved = greatest(np.abs(velocity - self._velocities[index])) > _SETTLED
            active = sweeping & (early | moved) & (arriving | (force @ force > 0.0))
            self._flow.continue_unless(active)
            relaxed = contact.relaxed(entry.step, force, velocity)
            force = self._forces.afresh(index)
            relaxed = np.where(active, relaxed, force)
            contact.apply(added := relaxed - force)
            self._forces[index] = relaxed
            # What a coupled contact does to its own speed also counts as a change.
            own = contact.speed_change(added)
            settled = velocity + own * (1.0 - entry.coupled)
            self._velocities[index] = np.where(active, settled, self._velocities.afresh(index))
            unsettled[...] = np.maximum(unsettled[...], greatest(np.abs(own)) * entry.coupled)

    def remember(self) -> None:
        """Write the contacts into the table."""
        slots = self._batch["slots"]
        with self._flow.loop(self._count[...]) as index:
            (contact, entry), force = self._listed(index), self._forces[index]
            slots[entry.slot, : table.KIND] = self._search.found[entry.slot, : table.KIND]
            slots[entry.slot, FORCE] = force
            if self._ground:
                slots[entry.slot, table.KIND] = self._batch["slot_laws"][entry.slot, 0]
                slots[entry.slot, table.UNCOUNTED] = self._search.found[entry.slot, table.SUNK]
                slots[entry.slot, STATE] = entry.step.next_state(contact.velocity(), force[2])

    def _listed(self, index: Traced) -> tuple[Contact, _Entry]:
        entry = self._entries[index]
        entry.step.law = self._law(entry.slot)
        return Contact(self._change, self._room, index, entry.legs, self._time_step), entry

    def _law(self, slot: Traced) -> ContactLaw:
        if not self._ground:
            return _SELF_LAW
        found, rows = self._search.found.afresh(slot), self._batch["slot_laws"].afresh(slot)
        choice = np.where(found[KEY] > 0.0, rows[0], -1.0)
        return BranchingLaw(
            self._flow, self._batch.model.laws, choice, rows[1:], found[table.RADIUS]
        )

    def _recall(self, group: Traced, found: Array) -> Array:
        """Return the slot that a contact had after the last step; a new one starts from zeros.

        A point keeps the law of the patch that it is in until it comes out. Sunk into a soft one,
        it would otherwise slide under the surface of a hard one and be shot out of it.
        """
        flow, first = self._flow, self._flow.pick(FIRST_SLOTS, group)
        past = flow.memory((STATE.stop,), 0.0)
        past[table.LAW] = found[table.LAW]
        with flow.loop(first + self._batch["slots_used"][group], first) as slot:
            rows = self._batch["slots"][slot]
            past[...] = np.where((rows[KEY] == found[KEY]) & (found[KEY] > 0.0), rows, past[...])
        if self._ground:
            with flow.when(self._batch.settings.on_lattice > 0.0):
                sphere = self._batch["robot"][...] * table.SPHERES + found[KEY] - 1.0
                past[FORCE] = [
                    self._batch.inputs.lattice_forces[3.0 * sphere + i] for i in range(3)
                ]
        recalled: Array = past[...]
        return recalled

    def _step(self, slot: Traced, found: Array, past: Array, rising: Traced) -> Step:
        batch, depth = self._batch, np.where(found[KEY] > 0.0, found[DEPTH], 0.0)
        if not self._ground:
            return Step(_SELF_LAW, np.zeros(0), depth, rising, self._time_step)
        self._search.found[slot, table.LAW] = number = past[table.LAW]
        row = np.where(number > 0.0, number, batch.settings.first_robot_law + batch["robot"][...])
        with self._flow.when((found[KEY] > 0.0) & (batch["slot_laws"][slot, -1] != row)):
            batch["slot_laws"][slot] = [*batch.inputs.laws.row(row), row]
        # One law cannot read the state of another.
        state = np.where(batch["slot_laws"][slot, 0] == past[table.KIND], past[STATE], 0.0)
        sunk = found[table.SUNK]
        of_capsule = (found[KEY] > 0.0) & (sunk > 0.0)
        uncounted = np.where(of_capsule, uncounted_depth(sunk, depth, past[table.UNCOUNTED]), 0.0)
        depth = np.where(of_capsule, sunk - uncounted, depth)
        self._search.found[slot, DEPTH] = np.where(of_capsule, depth, found[DEPTH])
        self._search.found[slot, table.SUNK] = uncounted
        # A capsule bottoms out at the same place as a sphere, though less of its depth counts.
        crush_depth = np.maximum(found[table.CRUSH_DEPTH] - uncounted, _THINNEST)
        return Step(self._law(slot), state, depth, rising, self._time_step, crush_depth=crush_depth)
