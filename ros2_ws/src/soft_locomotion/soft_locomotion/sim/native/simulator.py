"""The native engine behind the `Simulator` interface."""

import dataclasses
import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.mixed_law import Kinds
from soft_locomotion.ground.tracing import equations
from soft_locomotion.lattice.tables import aligned_zeros
from soft_locomotion.robot.description import Robot, go1
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.sim.interface import Scene, Snapshot, Start
from soft_locomotion.sim.native.block import (
    OBSERVABLE_ROW_COUNT,
    ROWS,
    Model,
)
from soft_locomotion.sim.native.commands import CommandFeed
from soft_locomotion.sim.native.kernel import compile_kernel
from soft_locomotion.sim.native.surfaces import Surfaces
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.lanes import native_width

MIN_TIME_STEP = 0.0002  # s
MAX_TIME_STEP = 0.0025

_FLOATS_PER_CACHE_LINE = 16
_BLOCK_STEPS_PER_THREAD = 400  # below this, waking a thread costs more than it saves


class NativeSimulator:
    """Any number of robots, each on its own ground. `place` them before the first `step`."""

    def __init__(
        self,
        count: int = 1,
        period: float = 0.01,
        *,
        robot: Robot | None = None,
        time_step: float = MAX_TIME_STEP,
        body_contact: bool = True,
        threads: int = 1,
        width: int | None = None,
    ) -> None:
        """Make the engine. The first `place` on each kind of ground compiles a kernel.

        Args:
            count: robots.
            period: s that one `step` lasts.
            robot: what to simulate; by default the Go1.
            time_step: s; shortened if need be to divide the period evenly.
            body_contact: whether knees, hips and trunk touch the ground, or only the feet.
            threads: most threads to spread the robots over.
            width: robots in a SIMD block; by default what the processor holds.
        """
        if not MIN_TIME_STEP <= time_step <= MAX_TIME_STEP:
            raise SoftLocomotionError(
                f"the time step should be {MIN_TIME_STEP} to {MAX_TIME_STEP} s, not {time_step}"
            )
        self.robot, self.count, self.period = robot or go1(), count, period
        self._steps = math.ceil(period / time_step - 1e-6)
        self._periods_done = 0
        self._model = model = Model(self.robot, width or native_width(), body_contact)
        self._kernel_serves: tuple[int, Kinds] | None = None
        self._blocks = math.ceil(count / model.width)
        self._table = _allocate_table(model.row_count, self._blocks * model.width)
        self._surfaces = Surfaces(self._table, count, body_contact)
        self._commands = CommandFeed(self.robot, count, period)
        self._threads = max(1, min(threads, self._blocks * self._steps // _BLOCK_STEPS_PER_THREAD))
        self._pool = ThreadPoolExecutor(self._threads)
        self._readout_is_stale = True

    def place(self, scene: Scene, start: Start, robots: Array | None = None) -> None:
        """See `Simulator.place`."""
        robots = np.arange(self.count) if robots is None else robots
        values = {
            "position": start.trunk_position(self.robot, scene.terrain, len(robots)),
            "quaternion": start.quaternion,
            "velocity": start.linear_velocity,
            "trunk_angular_velocity": start.angular_velocity,
            "joint_position": start.joint_position,
            "joint_velocity": start.joint_velocity,
        }
        self._table[:, robots] = 0.0
        self._write(values, robots)
        self._set_scene(scene, robots)
        if self._surfaces.mattresses:
            self._surfaces.mattresses.smooth(robots)

    def change(self, scene: Scene) -> None:
        """See `Simulator.change`."""
        self._set_scene(scene, np.arange(self.count))

    def step(self, command: JointCommand) -> None:
        """See `Simulator.step`."""
        self._commands.send(command)
        self.integrate(self._steps)
        self._periods_done += 1

    def integrate(self, steps: int) -> None:
        """Run the kernel alone for that many time steps, under the commands that it last had."""
        if self._surfaces.mattresses:
            if self._readout_is_stale:
                self._run_kernel(0, 0)
            self._surfaces.mattresses.follow(self._view("position")[:, :2])
            for step in range(steps):
                self._surfaces.press_mattresses(self.period / self._steps)
                self._run_kernel(step, step + 1)
        elif self._surfaces.terrain is None:
            self._run_kernel(0, steps)
        else:
            bounds = [0] * self._readout_is_stale + list(range(steps + 1))
            for first, end in itertools.pairwise(bounds):
                self._run_kernel(first, end)
                self._surfaces.look_up()
        self._readout_is_stale = False

    def push(self, robots: Array, velocity_change: Array) -> None:
        """See `Simulator.push`."""
        self._view("velocity")[robots] += velocity_change
        self._readout_is_stale = True

    def read(self) -> Snapshot:
        """See `Simulator.read`."""
        if self._readout_is_stale:
            self.integrate(0)
        rows = self._table[:OBSERVABLE_ROW_COUNT, : self.count].copy()
        height, trunk = _quantity(rows, "position")[:, 2], _quantity(rows, "trunk_clearance")
        soles = _quantity(rows, "foot_clearance")
        if self._surfaces.terrain is not None:
            under_feet, trunk, soles = self._surfaces.clearances(trunk)
            height = height - under_feet
        mattresses = self._surfaces.mattresses
        return Snapshot(
            state=RobotState(
                self._periods_done * self.period,
                _quantity(rows, "world_quaternion"),
                _quantity(rows, "trunk_angular_velocity"),
                _quantity(rows, "joint_position"),
                _quantity(rows, "joint_velocity"),
            ),
            joint_torque=_quantity(rows, "joint_torque"),
            specific_force=_quantity(rows, "trunk_specific_force"),
            position=_quantity(rows, "world_position"),
            linear_velocity=_quantity(rows, "trunk_velocity"),
            ground_normal=_quantity(rows, "trunk_ground_normal"),
            height=height,
            trunk_clearance=trunk,
            foot_clearance=soles,
            foot_load=_quantity(rows, "foot_load"),
            foot_slip=mattresses.slip[:, :4].copy() if mattresses else _quantity(rows, "foot_slip"),
            foot_force=_quantity(rows, "foot_force").reshape(-1, 4, 3),
            lattice_top=mattresses.top() if mattresses else None,
        )

    def _set_scene(self, scene: Scene, robots: Array) -> None:
        self._surfaces.lay_mattresses(scene.lattice)
        self._commands.delay.restart(robots, scene.delay)
        values = {
            **_fields(scene.variation),
            "switch_time": self._commands.delay.switch_time[robots],
            "slope_angle": np.arctan(scene.slope),
        }
        self._write(values, robots)
        self._surfaces.assign(scene.law, scene.terrain, robots)
        ground, laws = self._surfaces.kernel_needs()
        if self._kernel_serves != (ground, laws):
            code = tuple(map(equations, laws))
            model = dataclasses.replace(self._model, ground=ground, laws=laws, equations=code)
            self._kernel, self._kernel_serves = compile_kernel(model), (ground, laws)
        self._readout_is_stale = True

    def _write(self, values: dict[str, Numeric], robots: Array) -> None:
        for name, value in values.items():
            self._view(name)[robots] = value

    def _run_kernel(self, first_step: int, end_step: int) -> None:
        edges = [self._blocks * thread // self._threads for thread in range(self._threads + 1)]
        arrays = self._table, self._commands.sent, self._commands.each_own, self._commands.due
        own, *others = [
            (*arrays, first, end, first_step, end_step, self.period / self._steps)
            for first, end in itertools.pairwise(edges)
        ]
        pending = [self._pool.submit(self._kernel, *arguments) for arguments in others]
        self._kernel(*own)
        for work in pending:
            work.result()

    def _view(self, name: str) -> Array:
        return _quantity(self._table[:, : self.count], name)


def _quantity(table: Array, name: str) -> Array:
    """Return a view of a quantity's rows: (robots,) for one row, else (robots, rows)."""
    rows = table[ROWS[name]]
    return rows[0] if len(rows) == 1 else rows.T


def _fields(instance: Numeric) -> dict[str, Numeric]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _allocate_table(rows: int, columns: int) -> Array:
    """Return rows that start on cache lines, an odd number apart so as to spread over the cache."""
    lines = math.ceil(columns / _FLOATS_PER_CACHE_LINE) | 1
    return aligned_zeros(rows, lines * _FLOATS_PER_CACHE_LINE)
