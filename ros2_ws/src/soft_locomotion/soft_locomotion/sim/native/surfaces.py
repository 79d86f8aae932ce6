"""Which ground lies under each touch point, written into the kernel's table."""

from typing import TYPE_CHECKING

import numpy as np

from soft_locomotion.ground.files import LatticeGround
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.mixed_law import Kinds, LawTable, kinds_in
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.sim.native.block import ANY_GROUND, CONTACT_POINTS, GIVEN_FORCES, PLANE, ROWS
from soft_locomotion.util.arrays import Array

if TYPE_CHECKING:
    from soft_locomotion.lattice.mattress import Mattresses

_FEET = slice(0, 4)
_TRUNK_CORNERS = slice(-8, None)


class Surfaces:
    """Writes the table's rows for each point's law, and for the height and normal under it.

    Attributes:
        terrain: what the robots are on, or None for the plane.
        mattresses: one for each robot, while they are on a lattice.
    """

    def __init__(self, table: Array, count: int, body_contact: bool) -> None:
        points = CONTACT_POINTS if body_contact else _FEET.stop

        def rows(name: str) -> Array:
            """Return a (points, size, robots) view."""
            return table[ROWS[name]].reshape(CONTACT_POINTS, -1, table.shape[1])[:points, :, :count]

        self._position, self._law = rows("touch_position"), rows("point_law")
        self._height, self._normal = rows("surface_height")[:, 0], rows("surface_normal")
        self._velocity, self._force = rows("touch_velocity"), rows("contact_force")
        self._state = rows("law_state")
        # Starting with the presets' laws lets one kernel serve all their terrains and mixtures.
        self._laws = LawTable(table[ROWS["law"], :count], [SoftLaw, SoilLaw])
        self._in_use: set[type[ContactLaw]] = set()
        self._patch = np.zeros((points, count), np.int32)
        self._body_contact = body_contact
        self.terrain: Terrain | None = None
        self.mattresses: Mattresses | None = None

    def assign(self, law: ContactLaw, terrain: Terrain | None, robots: Array) -> None:
        """Give these robots their law, and all robots the terrain."""
        everyone = np.arange(self._patch.shape[1])
        self._in_use = kinds_in(law) | (self._in_use if len(robots) < len(everyone) else set())
        self._laws.assign(robots, law, terrain)
        if terrain is not self.terrain:
            self.terrain, robots = terrain, everyone
        if terrain is None:
            self._set_laws(slice(None), robots, 0 * robots)
        self._normal[:, :, robots] = np.array([[0.0], [0.0], [1.0]])
        self._height[:, robots], self._patch[:, robots] = 0.0, -1

    def kernel_needs(self) -> tuple[int, Kinds]:
        """Return the simplest kind of kernel that serves the robots, and the laws that it needs."""
        if self.mattresses:
            return GIVEN_FORCES, ()
        kind, *others = self._in_use
        if self.terrain is None and not others and not kind.STATE_SIZE:
            return PLANE, (kind,)
        return ANY_GROUND, tuple(self._laws.kinds)

    def lay_mattresses(self, ground: LatticeGround | None) -> None:
        """Put all robots on that lattice, or on none. The one that they are on keeps its dents."""
        if ground is None:
            self.mattresses = None
        elif self.mattresses is None or self.mattresses.ground != ground:
            from soft_locomotion.lattice.mattress import Mattresses

            points, _, count = self._force.shape
            self.mattresses = Mattresses(ground, count, points)

    def press_mattresses(self, seconds: float) -> None:
        """Move the lattices through the coming step, and give the kernel their mean forces."""
        assert self.mattresses is not None
        self.mattresses.press(self._position, self._velocity, self._force, seconds)

    def look_up(self) -> None:
        """Follow the points to where the kernel last left them."""
        if self.terrain is None:
            return
        x, y = self._position[:, 0], self._position[:, 1]
        self._height[:], normal = self.terrain.surface(x, y)
        self._normal[:] = normal.swapaxes(0, 1)
        patch = self.terrain.patch_at(x, y)
        # A point keeps the ground that it is in until it comes out. Sunk into a mattress, it would
        # otherwise slide under the surface of a floor and be shot out of it.
        free = (self._patch < 0) | (
            (self._force[:, 2] <= 0.0) & (self._position[:, 2] >= self._height)
        )
        points, robots = np.nonzero((patch != self._patch) & free)
        if len(points):
            self._patch[points, robots] = patch[points, robots]
            self._set_laws(points, robots, patch[points, robots])

    def clearances(self, trunk_over_plane: Array) -> tuple[Array, Array, Array]:
        """Return in m the mean height under the feet, and the trunk's and the soles' clearance."""
        clearance = self._position[:, 2] - self._height
        under_feet = self._height[_FEET].mean(axis=0)
        corners = (
            clearance[_TRUNK_CORNERS] if self._body_contact else [trunk_over_plane - under_feet]
        )
        return under_feet, np.min(corners, axis=0), clearance[_FEET].T

    def _set_laws(self, points: Array | slice, robots: Array, patches: Array) -> None:
        """One law cannot read the state of another, so a point whose law changes forgets."""
        columns = self._laws.at(robots, patches)
        same = self._law[points, 0, robots] == columns[0]
        self._state.swapaxes(0, 1)[:, points, robots] *= same
        self._law.transpose(0, 2, 1)[points, robots] = columns.T
