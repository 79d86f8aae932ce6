"""The engine's memory, and how the kernel sees it.

Robots are stepped in batches, one in each lane of a SIMD register. A batch has a table of its own,
with one row a quantity and one column a robot.
"""

import dataclasses
import itertools
import math
from typing import Generic, NamedTuple, TypeVar

from llvmlite import ir
from numba.core import cgutils

from soft_locomotion.ground.granular_law import GranularLaw
from soft_locomotion.ground.laws import MAX_STATE_SIZE
from soft_locomotion.ground.mixed_law import LAW_ROWS, Kinds
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.robot.actuator import Motors
from soft_locomotion.robot.description import Robot
from soft_locomotion.util.flow import Flow, Lookup, Memory
from soft_locomotion.util.lanes import Traced

Value = TypeVar("Value")
SPHERES, SHAPES = 16, 18  # of a `Robot`

# A limb is a leg or the trunk. Contacts are kept in groups: of each limb with the ground, and then
# of each two limbs with each other. If a group has more contacts than slots, the deepest count.
TRUNK, LIMBS = 4, 5
GROUPS = (*((limb,) for limb in range(LIMBS)), *itertools.combinations(range(LIMBS), 2))
SLOTS = tuple(8 if group == (TRUNK,) else 6 if len(group) == 1 else 4 for group in GROUPS)
FIRST_SLOTS = tuple(itertools.accumulate(SLOTS[:-1], initial=0))

# The rows of a slot. Vectors have the ground's axes.
KEY = 0  # tells a contact from all others of its group, step after step; 0 if there is none
SHAPE, OTHER_SHAPE = 1, 2  # of `Robot.shapes`; -1 for the ground
NORMAL = slice(3, 6)  # along which the first shape is pushed
LAW = 6  # 0 for the robot's own, else a row of `Inputs.laws`
# The search for contacts also fills these, ...
PLACE = slice(7, 10)  # m from the trunk's origin
DEPTH, CRUSH_DEPTH, RADIUS = 10, 11, 12  # m
LINK, OTHER_LINK = 13, 14  # the last joint that moves it; -1 on the trunk
SUNK = 15  # m: the whole depth of a capsule between its ends; -inf for a sphere. Later `UNCOUNTED`
FOUND_ROWS = 16
# ... and in their place the solver leaves these for the next step.
KIND = 7  # of the law
FORCE = slice(8, 11)  # N along two tangents, then the normal
UNCOUNTED = 11  # m; see `geometry.uncounted_depth`
STATE = slice(12, 12 + MAX_STATE_SIZE)

LISTED_BLOCKS, BLOCK_ROWS = 6, 11  # see `lookups.each_block` and `lookups.NearBlock`
SPARE_ROOM = 0.06  # m

# From here on, vectors are in the ground's frame unless their name says otherwise.
_TABLE: dict[str, tuple[int, ...]] = {
    "position": (3,),
    "quaternion": (4,),
    "velocity": (3,),
    "trunk_angular_velocity": (3,),
    "joint_position": (4, 3),
    "joint_velocity": (4, 3),
    "joint_torque": (4, 3),
    "encoder_error": (4, 3),
    "reported_speed": (4, 3),
    "specific_force": (3,),
    "commands": (2, 3, 12),  # the earlier and the later one: position, kp and kd of each joint
    "switch_time": (),
    "slope_angle": (),
    "held": (),  # 1 if the trunk is fixed
    # The fields of a `Build`:
    "trunk_mass": (),
    "trunk_centre": (3,),
    "trunk_inertia": (3, 3),
    "leg_mass_scale": (),
    "kp_scale": (),
    "kd_scale": (),
    "motors": (len(dataclasses.fields(Motors)), 12),
    "robot": (),  # its index
    "listed_around": (3,),  # m: x, y and radius of the disc whose blocks are listed
    "blocks_listed": (),  # for the robot that has the most
    "slots_used": (len(GROUPS),),  # by any robot of the batch
    "slots": (sum(SLOTS), STATE.stop),
    "listed": (LISTED_BLOCKS, BLOCK_ROWS),
    # The row of `Inputs.laws` that each slot with the ground has last used, and then its index.
    "slot_laws": (sum(SLOTS[:LIMBS]), LAW_ROWS + 1),
}
# The fields of a `Snapshot` and of its state, which give their units and frames.
READOUT: dict[str, tuple[int, ...]] = {
    "quaternion": (4,),
    "angular_velocity": (3,),
    "reported_angle": (12,),
    "reported_speed": (12,),
    "joint_position": (12,),
    "joint_velocity": (12,),
    "joint_torque": (12,),
    "specific_force": (3,),
    "position": (3,),
    "linear_velocity": (3,),
    "ground_normal": (3,),
    "height": (),
    "trunk_clearance": (),
    "foot_clearance": (4,),
    "foot_load": (4,),
    "foot_slip": (4,),
    "foot_force": (4, 3),
    "shape_load": (SHAPES,),
    "self_load": (),
}
# On a lattice these follow: m and m/s of each sphere's lowest point.
LATTICE_READOUT: dict[str, tuple[int, ...]] = {"touch": (2, SPHERES, 3)}


def rows_of(shapes: dict[str, tuple[int, ...]]) -> dict[str, slice]:
    """Return the rows that quantities of these shapes take, one after another."""
    ends = itertools.accumulate(map(math.prod, shapes.values()), initial=0)
    return dict(zip(shapes, itertools.starmap(slice, itertools.pairwise(ends)), strict=True))


ROWS = rows_of(_TABLE)


@dataclasses.dataclass(frozen=True)
class Model:
    """All that a kernel is compiled for. One kernel serves every ground with the presets' laws."""

    robot: Robot
    width: int  # robots in a SIMD register
    laws: Kinds = (SoftLaw, SoilLaw, GranularLaw)
    equations: tuple[str, ...] = ()  # of the laws; see `tracing.equations`

    @property
    def table(self) -> dict[str, tuple[int, ...]]:
        """The shape of each quantity in a batch's table."""
        return _TABLE | {"actuator_state": (12, self.robot.actuator.state_size)}


class Grid(NamedTuple):
    """Square cells or nodes in rows along x and columns along y."""

    x: Traced  # m, of its corner
    y: Traced
    spacing: Traced  # m
    rows: Traced
    columns: Traced


class Settings(NamedTuple):
    """Numbers that all robots share. A switch is 0 or 1."""

    body_contact: Traced
    on_lattice: Traced
    has_blocks: Traced
    uneven: Traced  # whether the floor is more than a plane of each robot's own law
    first_robot_law: Traced  # the row of `Inputs.laws`
    floor: Grid  # of `Inputs.heights`
    areas: Grid  # of `Inputs.areas`
    cells: Grid  # of `Inputs.near_blocks`


@dataclasses.dataclass
class Inputs(Generic[Value]):
    """What the kernel looks up: flat float32 arrays, which it sees as `Lookup`s."""

    settings: Value
    laws: Value  # rows as in a `LawTable`: those of the terrain, and then each robot's own
    heights: Value  # m at the floor's nodes
    patches: Value  # likewise, the number of the law
    areas: Value  # rows: the `FloorArea` in reach of each cell
    near_blocks: Value  # (k, cells): the blocks in reach of each cell, and then -1
    blocks: Value  # rows: a `Box`, its crush depth and the number of its law
    lattice_forces: Value  # (robots, SPHERES, 3) N


class Batch:
    """What the kernel has at hand, while it is compiled."""

    def __init__(self, flow: Flow, model: Model, table: ir.Value, inputs: Inputs[Lookup]) -> None:
        """`table` points to the batch's first float."""
        self.flow, self.model, self.inputs = flow, model, inputs
        self._quantities = quantities(flow, model.table, table)

    @property
    def settings(self) -> Settings:
        """They are loaded here, so that no register has to hold them through the step."""
        numbers = map(self.inputs.settings.uniform, itertools.count())
        switches = list(itertools.islice(numbers, Settings._fields.index("floor")))
        grids = (Grid(*itertools.islice(numbers, len(Grid._fields))) for _ in range(3))
        return Settings(*switches, *grids)

    def __getitem__(self, name: str) -> Memory:
        return self._quantities[name]


def quantities(
    flow: Flow, shapes: dict[str, tuple[int, ...]], first: ir.Value, stride: ir.Value | None = None
) -> dict[str, Memory]:
    """Return the rows of a table by name. See `Memory` for the last two arguments."""
    builder, step = flow.builder, cgutils.intp_t(flow.width) if stride is None else stride
    starts = {name: builder.mul(step, step.type(r.start)) for name, r in rows_of(shapes).items()}
    return {
        name: Memory(flow, builder.gep(first, [start]), shapes[name], stride)
        for name, start in starts.items()
    }
