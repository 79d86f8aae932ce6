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
from soft_locomotion.sim.delay import DelayLine
from soft_locomotion.sim.interface import Scene, Simulator, Snapshot, Start, steps_in
from soft_locomotion.sim.native.block import OBSERVABLE_ROW_COUNT, READOUT, ROW_COUNT, ROWS, Model
from soft_locomotion.sim.native.kernel import compile_kernel
from soft_locomotion.sim.native.surfaces import Surfaces
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.lanes import native_width

MIN_TIME_STEP = 0.0002  # s
MAX_TIME_STEP = 0.0025  # the motors are explicit, and at this step can go unstable from a kd of 6

_SENSED = ("trunk_angular_velocity", "joint_position", "joint_velocity")
_FLOATS_PER_CACHE_LINE = 16
_BLOCK_STEPS_PER_THREAD = 400  # below this, waking a thread costs more than it saves


class NativeSimulator(Simulator):
    """Robots in SIMD lanes. The first `place` on each kind of ground compiles a kernel."""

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
        """See `make_simulator`. `width` is robots in a SIMD block; by default the processor's."""
        if not MIN_TIME_STEP <= time_step <= MAX_TIME_STEP:
            raise SoftLocomotionError(
                f"the time step should be {MIN_TIME_STEP} to {MAX_TIME_STEP} s, not {time_step}"
            )
        self.robot, self.count, self.period = robot or go1(), count, period
        self._steps = steps_in(period, time_step)
        self._model = model = Model(self.robot, width or native_width(), body_contact)
        self._kernel_serves: tuple[int, Kinds] | None = None
        self._blocks = math.ceil(count / model.width)
        # Rows start on cache lines, an odd number apart so that they spread over the cache.
        lines = math.ceil(self._blocks * model.width / _FLOATS_PER_CACHE_LINE) | 1
        rows = ROW_COUNT + 12 * self.robot.actuator.state_size
        self._table = aligned_zeros(rows, lines * _FLOATS_PER_CACHE_LINE)
        self._surfaces = Surfaces(self._table, count, body_contact)
        self._delay = DelayLine(self.robot, count, period)
        self._threads = max(1, min(threads, self._blocks * self._steps // _BLOCK_STEPS_PER_THREAD))
        self._pool = ThreadPoolExecutor(self._threads)
        self._readout_is_stale = True

    def place(self, scene: Scene, start: Start, robots: Array | None = None) -> None:
        robots = np.arange(self.count) if robots is None else robots
        position = start.trunk_position(self.robot, scene.terrain, len(robots))
        self._table[:, robots] = 0.0
        self._write(robots, position=position, quaternion=start.quaternion)
        self._write(robots, velocity=start.linear_velocity)
        self._write(robots, trunk_angular_velocity=start.angular_velocity)
        self._write(robots, joint_position=start.joint_position)
        self._write(robots, joint_velocity=start.joint_velocity)
        self._set_scene(scene, robots)
        if self._surfaces.mattresses:
            self._surfaces.mattresses.smooth(robots)

    def change(self, scene: Scene) -> None:
        self._set_scene(scene, np.arange(self.count))

    def step(self, command: JointCommand) -> None:
        self._delay.send(command)
        self._integrate(self._steps)

    def _integrate(self, steps: int) -> None:
        """Take that many time steps; with none, only refresh the readout."""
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
        self._view("velocity")[robots] += velocity_change
        self._readout_is_stale = True

    def read(self) -> Snapshot:
        if self._readout_is_stale:
            self._integrate(0)
        rows = self._table[:OBSERVABLE_ROW_COUNT, : self.count].copy()
        truth = {name: _quantity(rows, name) for name in READOUT}
        sensors = [_quantity(rows, name) for name in _SENSED]
        time, quaternion = self._delay.periods * self.period, truth.pop("world_quaternion")
        truth["position"] = truth.pop("world_position")
        truth["height"] = _quantity(rows, "position")[:, 2]
        truth["foot_force"] = truth["foot_force"].reshape(-1, 4, 3)
        if self._surfaces.terrain is not None:
            under_feet, trunk, soles = self._surfaces.clearances(truth["trunk_clearance"])
            truth["height"] -= under_feet
            truth.update(trunk_clearance=trunk, foot_clearance=soles)
        if mattresses := self._surfaces.mattresses:
            truth.update(foot_slip=mattresses.slip[:, :4].copy(), lattice_top=mattresses.top())
        return Snapshot(RobotState(time, quaternion, *sensors), **truth)

    def _set_scene(self, scene: Scene, robots: Array) -> None:
        self._surfaces.lay_mattresses(scene.lattice)
        self._delay.restart(robots, scene.delay)
        values = {"switch_time": self._delay.switch_time[robots], **vars(scene.variation)}
        self._write(robots, slope_angle=np.arctan(scene.slope), **values)
        self._surfaces.assign(scene.law, scene.terrain, robots)
        ground, laws = self._surfaces.kernel_needs()
        if self._kernel_serves != (ground, laws):
            code = tuple(map(equations, laws))
            model = dataclasses.replace(self._model, ground=ground, laws=laws, equations=code)
            self._kernel, self._kernel_serves = compile_kernel(model), (ground, laws)
        self._readout_is_stale = True

    def _write(self, robots: Array, **values: Numeric) -> None:
        for name, value in values.items():
            self._view(name)[robots] = value

    def _run_kernel(self, first_step: int, end_step: int) -> None:
        edges = [self._blocks * thread // self._threads for thread in range(self._threads + 1)]
        arrays = self._table, self._delay.sent, self._delay.per_robot, self._delay.due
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
