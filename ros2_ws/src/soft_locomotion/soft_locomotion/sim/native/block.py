"""The engine's memory: a table with one row a quantity and one column a robot."""

import contextlib
import dataclasses
from collections.abc import Iterator

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from soft_locomotion.ground.laws import MAX_STATE_SIZE
from soft_locomotion.ground.mixed_law import LAW_ROWS, Kinds
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.interface import Variation
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Columns, Lanes, Traced

CONTACT_POINTS = 20  # four each of feet, knees and hips, and the trunk's eight corners
# What a kernel is compiled for: a plane of one law without a state, which is fastest; any laws
# and terrain; or contact forces that are given, as by a lattice.
PLANE, ANY_GROUND, GIVEN_FORCES = range(3)

# The fields of a `Snapshot`, which gives their units and frames.
READOUT = {
    "world_quaternion": 4,
    "world_position": 3,
    "linear_velocity": 3,
    "specific_force": 3,
    "ground_normal": 3,
    "trunk_clearance": 1,
    "foot_clearance": 4,
    "foot_load": 4,
    "foot_slip": 4,
    "foot_force": 12,
    "joint_torque": 12,
}
# From here on, vectors are in the ground's frame unless their name says otherwise.
_STATE = {
    "position": 3,
    "quaternion": 4,
    "velocity": 3,
    "trunk_angular_velocity": 3,
    "joint_position": 12,
    "joint_velocity": 12,
}
_INPUTS = {
    "earlier_command": 36,  # position, kp and kd of each joint
    "later_command": 36,
    "switch_time": 1,
    "slope_angle": 1,
    "law": LAW_ROWS,  # the robot's own; see `LawTable`
    **{name: np.size(default) for name, default in vars(Variation()).items()},
}
# All but the first are used only where each point has its own ground or state.
_PER_POINT = {
    "contact_force": 3,  # N: two tangents, then the normal
    "touch_position": 3,  # m
    "touch_velocity": 3,  # m/s; on a lattice only
    "surface_height": 1,  # m, under the point
    "surface_normal": 3,
    "law_state": MAX_STATE_SIZE,
    "point_law": LAW_ROWS,
}
_SIZES = {
    **READOUT,
    **_STATE,
    **_INPUTS,
    **{name: size * CONTACT_POINTS for name, size in _PER_POINT.items()},
}
_STARTS = dict(zip(_SIZES, np.cumsum([0, *_SIZES.values()]).tolist(), strict=False))

ROWS = {name: slice(start, start + _SIZES[name]) for name, start in _STARTS.items()}
ROW_COUNT = sum(_SIZES.values())  # after these come the actuators' states, joint by joint
OBSERVABLE_ROW_COUNT = sum(READOUT.values()) + sum(_STATE.values())
USUAL_ROW_COUNT = ROWS["contact_force"].start + 4 * 3  # all that feet on a plane need


@dataclasses.dataclass(frozen=True)
class Model:
    """All that a kernel is compiled for."""

    robot: Robot
    width: int  # robots in a SIMD register
    body_contact: bool  # whether more than the feet touch the ground
    ground: int = PLANE
    laws: Kinds = (SoftLaw,)
    equations: tuple[str, ...] = ("SoftLaw",)  # of the laws; see `tracing.equations`


class Block(Columns):
    """The table's quantities by name, for one register's worth of robots."""

    def __init__(
        self, builder: ir.IRBuilder, first: ir.Value, stride: ir.Value, model: Model
    ) -> None:
        super().__init__(builder, first, stride, model.width)
        self.model = model
        self._vector = ir.VectorType(ir.FloatType(), model.width)

    def load(self, name: str) -> Traced:
        """Return a quantity: `Lanes` if it has one row, else an array of them."""
        return self._load_rows(ROWS[name].start, ROWS[name].stop)

    def load_point(self, name: str, point: int) -> Traced:
        """Return one touch point's share of a quantity, likewise."""
        first = ROWS[name].start + point * _PER_POINT[name]
        return self._load_rows(first, first + _PER_POINT[name])

    def variation(self) -> Variation:
        """Return how the robots differ from the model's."""
        return Variation(*map(self.load, vars(Variation())))

    def store(self, name: str, values: Traced) -> None:
        """Write a quantity, or its first rows."""
        self.write(ROWS[name].start, values)

    def store_point(self, name: str, point: int, values: Traced) -> None:
        """Write one touch point's share of a quantity, or its first rows."""
        self.write(ROWS[name].start + point * _PER_POINT[name], values)

    def broadcast(self, scalar: ir.Value) -> Traced:
        """Return a float32 of the kernel in every lane."""
        return Lanes.broadcast(self._builder, scalar, self._vector.count)

    @contextlib.contextmanager
    def repeat(self, times: int, *carried: Array) -> Iterator[None]:
        """Make the `with` body a loop of the kernel, where a Python loop would be unrolled.

        The body may assign to the elements of the `carried` arrays, and to nothing else that
        outlives it.
        """
        builder = self._builder
        slots = [
            (array, index, cgutils.alloca_once(builder, self._vector))
            for array in carried
            for index in np.ndindex(array.shape)
        ]

        def spill() -> None:
            for array, index, slot in slots:
                builder.store(self._zero.widen(array[index]), slot)

        def reload() -> None:
            for array, index, slot in slots:
                array[index] = Lanes(builder, builder.load(slot))

        spill()
        with cgutils.for_range(builder, cgutils.intp_t(times)):
            reload()
            yield
            spill()
        reload()

    def _load_rows(self, first: int, end: int) -> Traced:
        values = self.read(first, end - first)
        return values[0] if len(values) == 1 else values
