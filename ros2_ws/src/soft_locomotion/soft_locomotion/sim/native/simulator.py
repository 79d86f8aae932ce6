"""The native engine behind the `Simulator` interface."""

import dataclasses
import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.tracing import equations
from soft_locomotion.lattice.tables import aligned_zeros
from soft_locomotion.robot.actuator import Motors
from soft_locomotion.robot.description import Robot, go1
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.sim.delay import DelayLine
from soft_locomotion.sim.interface import Build, Scene, Simulator, Snapshot, Start, steps_in
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.kernel import compile_kernel
from soft_locomotion.sim.native.scenery import Scenery
from soft_locomotion.sim.native.table import LATTICE_READOUT, READOUT, Model, rows_of
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import native_width

MIN_TIME_STEP = 0.0002  # s
MAX_TIME_STEP = 0.0025  # the motors are explicit, and at this step can go unstable from a kd of 6

_SENSED = ("quaternion", "angular_velocity", "reported_angle", "reported_speed")
_READOUT = READOUT | LATTICE_READOUT
_READOUT_ROWS = rows_of(_READOUT)
_FLOATS_PER_CACHE_LINE = 16
_BATCH_STEPS_PER_THREAD = 400  # below this, waking a thread costs more than it saves


class NativeSimulator(Simulator):
    """Robots in SIMD lanes. The first `place` compiles the kernel, or loads it from the disk."""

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
        """See `make_simulator`. `width` is robots in a batch; by default the processor's."""
        if not MIN_TIME_STEP <= time_step <= MAX_TIME_STEP:
            raise SoftLocomotionError(
                f"the time step should be {MIN_TIME_STEP} to {MAX_TIME_STEP} s, not {time_step}"
            )
        self.robot, self.count, self.period = robot or go1(), count, period
        self._steps = steps_in(period, time_step)
        self._model = model = Model(self.robot, width or native_width())
        self._kernel_laws = 0
        batches, rows = math.ceil(count / model.width), rows_of(model.table)
        self._tables = aligned_zeros(batches, max(r.stop for r in rows.values()), model.width)
        shapes = {name: (12,) if shape == (4, 3) else shape for name, shape in model.table.items()}
        self._layout = {name: (rows[name], shape) for name, shape in shapes.items()}
        self._view("position")[:] = np.nan  # a lane without a robot touches nothing
        self._scenery = Scenery(self.robot, count, body_contact)
        self._delay = DelayLine(self.robot, count, period)
        self._threads = max(1, min(threads, batches * self._steps // _BATCH_STEPS_PER_THREAD))
        self._pool = ThreadPoolExecutor(self._threads)
        self._all_batches = np.arange(batches)
        self._readout = np.empty((0, 0), np.float32)  # (rows, robots)
        self._stale = np.ones(batches, bool)  # whether a batch has changed since its readout

    def place(self, scene: Scene, start: Start, robots: Array | None = None) -> None:
        robots = np.arange(self.count) if robots is None else robots
        position = start.trunk_position(self.robot, scene.terrain, len(robots))
        self._forget_contacts(robots)
        build = self._set_scene(scene, robots)
        self._write(
            robots,
            robot=robots,
            position=position,
            quaternion=start.quaternion,
            velocity=start.linear_velocity,
            trunk_angular_velocity=start.angular_velocity,
            joint_position=start.joint_position,
            joint_velocity=start.joint_velocity,
            reported_speed=start.joint_velocity,
            encoder_error=Motors(*build.motors.swapaxes(0, 1)).encoder_offset,
            **dict.fromkeys(("joint_torque", "specific_force", "actuator_state"), 0.0),
            listed_around=0.0,
        )
        if self._scenery.mattresses:
            self._scenery.mattresses.smooth(robots)

    def change(self, scene: Scene) -> None:
        self._set_scene(scene, np.arange(self.count))

    def step(self, command: JointCommand) -> None:
        self._delay.send(command)
        if not (mattresses := self._scenery.mattresses):
            self._run_kernel(self._all_batches, 0, self._steps)
            return
        mattresses.follow(self._view("position").reshape(-1, 3)[: self.count, :2])
        for step in range(self._steps):
            self._refresh()
            position, velocity = np.moveaxis(self._read("touch"), 0, -1)
            self._scenery.press_mattresses(position, velocity, self.period / self._steps)
            self._run_kernel(self._all_batches, step, step + 1)

    def push(self, robots: Array, velocity_change: Array) -> None:
        self._view("velocity")[self._lanes(robots)] += velocity_change
        self._stale[self._lanes(robots)[0]] = True

    def read(self) -> Snapshot:
        self._refresh()
        truth = {name: self._read(name) for name in READOUT}
        state = RobotState(self._delay.periods * self.period, *map(truth.pop, _SENSED))
        if mattresses := self._scenery.mattresses:
            truth.update(foot_slip=mattresses.slip[:, :4].copy(), lattice_top=mattresses.top())
        return Snapshot(state, **truth)

    def _set_scene(self, scene: Scene, robots: Array) -> Build:
        if not self._scenery.holds(scene):
            self._forget_contacts(np.arange(self.count))
            self._stale[:] = True
            self._view("listed_around")[:] = self._view("slot_laws")[..., -1] = 0.0
        self._scenery.assign(robots, scene)
        self._view("slot_laws")[..., -1][self._lanes(robots)] = 0.0
        self._delay.restart(robots, scene.delay)
        self._write(robots, switch_time=self._delay.switch_time[robots], held=np.array(scene.held))
        build = scene.variation.applied_to(self.robot, len(robots))
        self._write(robots, slope_angle=np.arctan(scene.slope), **build._asdict())
        if self._kernel_laws != len(laws := tuple(self._scenery.laws.kinds)):
            model = dataclasses.replace(
                self._model, laws=laws, equations=tuple(map(equations, laws))
            )
            self._kernel, self._kernel_laws = compile_kernel(model), len(laws)
        self._stale[self._lanes(robots)[0]] = True
        return build

    def _view(self, name: str) -> Array:
        """Return a quantity as a (batches, width, ...) view of the tables."""
        rows, shape = self._layout[name]
        batches, _, width = self._tables.shape
        return self._tables[:, rows].swapaxes(1, 2).reshape(batches, width, *shape)

    def _forget_contacts(self, robots: Array) -> None:
        self._view("slots")[..., table.KEY][self._lanes(robots)] = 0.0

    def _write(self, robots: Array, **values: ArrayLike) -> None:
        lanes = self._lanes(robots)
        for name, value in values.items():
            self._view(name)[lanes] = value

    def _lanes(self, robots: Array) -> tuple[Array, Array]:
        """Return each robot's batch and lane."""
        return np.divmod(robots, self._model.width)

    def _read(self, name: str) -> Array:
        """Return a quantity of the readout, (robots, ...)."""
        rows = self._readout[_READOUT_ROWS[name], : self.count]
        return rows.T.reshape(self.count, *_READOUT[name])

    def _refresh(self) -> None:
        if self._stale.any():
            self._run_kernel(np.flatnonzero(self._stale), 0, 0)

    def _run_kernel(self, batches: Array, first_step: int, end_step: int) -> None:
        """Each run writes a new readout, so a snapshot needs no copy."""
        if len(batches) < len(self._tables):
            self._readout = self._readout.copy()
        else:
            # Rows are an odd number of cache lines apart, so that they spread over the cache.
            lines = math.ceil(len(batches) * self._model.width / _FLOATS_PER_CACHE_LINE) | 1
            lattice = _READOUT_ROWS["touch"]
            rows = lattice.stop if self._scenery.mattresses else lattice.start
            self._readout = np.empty((rows, lines * _FLOATS_PER_CACHE_LINE), np.float32)
        delay = self._delay
        commands = delay.sent, delay.per_robot, delay.due, 1 if delay.gains_are_steady else 3
        arrays = self._tables, self._readout, self._scenery.inputs, *commands
        threads = self._threads if end_step else 1
        edges = [len(batches) * thread // threads for thread in range(threads + 1)]
        own, *others = [
            (*arrays, batches[first:end], first_step, end_step, self.period / self._steps)
            for first, end in itertools.pairwise(edges)
        ]
        pending = [self._pool.submit(self._kernel, *arguments) for arguments in others]
        self._kernel(*own)
        for work in pending:
            work.result()
        self._stale[:] = False
