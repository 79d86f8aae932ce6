"""Walking several copies of a robot in MuJoCo, each on its own ground and with its own gains."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation.metrics import FALL_TILT
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.sim.explicit.contact import FEET, GroundContact
from soft_locomotion.studies.gait_lab.config import Gains, LabConfig
from soft_locomotion.studies.gait_lab.fractional_pid import FractionalPid
from soft_locomotion.studies.gait_lab.gaits import JOINTS, Gait
from soft_locomotion.studies.gait_lab.robots import LabRobot
from soft_locomotion.studies.gait_lab.trace import Trace
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.extras import needs_extra

with needs_extra("mujoco"):
    from soft_locomotion.sim.mujoco_engine import MujocoEngine

_RUNAWAY_SPEED = 1e4  # m/s or rad/s; only an unstable simulation gets there


@dataclass(frozen=True)
class Case:
    """One robot's ground and controller."""

    law: ContactLaw
    gains: Gains


def run_trial(
    config: LabConfig,
    robot: LabRobot,
    gait: Gait,
    cases: Sequence[Case],
    terrain: Terrain | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> list[Trace]:
    """Return each case's trace. The robots start at rest, with their lowest foot on the ground."""
    steps = round(config.seconds / config.control_period)
    time = np.arange(1, steps + 1) * config.control_period
    targets = gait.ramped_in(time)
    batch = _Batch(config, robot, cases, terrain, gait.ramped_in(np.zeros(1))[0])
    ends, fell = np.full(len(cases), steps), np.zeros(len(cases), bool)
    log: dict[str, Array] = {}
    for step, target in enumerate(targets):
        record, fallen = batch.step(target)
        for name, values in record.items():
            if not step:
                log[name] = np.zeros((len(cases), steps, *values.shape[1:]), np.float32)
            log[name][:, step] = values
        ends[fallen & ~fell], fell = step + 1, fell | fallen
        on_step()
        if fell.all():
            break
    return [
        Trace(
            time=time[:end],
            target=targets[:end],
            fell=bool(fell[case]),
            **{name: values[case, :end] for name, values in log.items()},
        )
        for case, end in enumerate(ends)
    ]


class _Batch:
    """The engine, the ground and the controllers, one control step at a time."""

    def __init__(
        self,
        config: LabConfig,
        robot: LabRobot,
        cases: Sequence[Case],
        terrain: Terrain | None,
        pose: Array,
    ) -> None:
        self._robot, self._count, time_step = robot, len(cases), config.fitted_time_step
        self._steps = round(config.control_period / time_step)
        self._engine = engine = MujocoEngine(robot.mjcf(time_step), self._count)
        self._ground = GroundContact(engine, time_step)
        for index, case in enumerate(cases):
            self._ground.assign(np.array([index]), case.law, robot.mobility, terrain)
        names = [f"{leg}_{motor}_joint" for leg in LEG_NAMES for motor in robot.motors]
        self._motors = np.array([engine.joint_index(name) for name in names])
        self._gait_motors = np.arange(len(names)).reshape(FEET, -1)[:, -len(JOINTS) :]
        self._joint_spheres = np.array(
            [[engine.sphere_index(f"{leg}_{joint}") for joint in JOINTS] for leg in LEG_NAMES]
        )
        self._on_trunk = np.arange(len(engine.radii)) >= FEET
        self._on_trunk[self._joint_spheres] = False
        self._pid = FractionalPid([c.gains for c in cases], len(names), config.control_period)
        self._fallen = np.zeros(self._count, bool)

        everyone, position = np.arange(self._count), np.zeros_like(engine.position)
        position[:, 3], position[:, 7 + self._motors[self._gait_motors]] = 1.0, pose
        engine.set_state(everyone, position, np.zeros_like(engine.velocity))
        position[:, 2] = -self._clearances(engine.centres()).min(axis=1)
        engine.set_state(everyone, position, np.zeros_like(engine.velocity))

    def step(self, target: Array) -> tuple[dict[str, Array], Array]:
        """Follow (4, 2) rad; return the fields of a `Trace`, and who has fallen."""
        engine, robot, motors = self._engine, self._robot, self._motors
        error = -engine.position[:, 7 + motors]
        error[:, self._gait_motors] += target
        speed = engine.velocity[:, 6 + motors]
        torque = self._pid.step(error, lambda asked: robot.limit(asked, speed))
        torque[self._fallen] = 0.0
        at_joints = np.zeros_like(engine.velocity[:, 6:])
        at_joints[:, motors] = torque
        forces = np.empty((self._steps, self._count, FEET, 3))
        for force in forces:
            self._ground.step(at_joints - robot.drag(engine.velocity[:, 6:]))
            force[...] = self._ground.foot_forces()
            if not np.abs(engine.velocity).max() < _RUNAWAY_SPEED:
                raise SoftLocomotionError(
                    "the simulation blew up; shorten time_step, or choose lower gains, a softer "
                    "body or heavier legs"
                )
        centres = engine.centres()
        clearances = self._clearances(centres)
        self._fallen |= rotations.up_in_body(engine.position[:, 3:7])[:, 2] < math.cos(FALL_TILT)
        self._fallen |= clearances[:, self._on_trunk].min(axis=1) < 0.0
        sizes = np.stack([np.hypot(forces[..., 0], forces[..., 1]), forces[..., 2]], axis=-1)
        return {
            "trunk": engine.position[:, :3],
            "joint_centres": centres[:, self._joint_spheres],
            "angle": engine.position[:, 7 + motors[self._gait_motors]],
            "torque": torque[:, self._gait_motors],
            "force": forces.mean(axis=0),
            "peak": sizes.max(axis=0),
            "sinkage": -clearances[:, :FEET],
        }, self._fallen

    def _clearances(self, centres: Array) -> Array:
        clearances: Array = centres[..., 2] - self._engine.radii
        if terrain := self._ground.terrain:
            clearances -= terrain.top(centres[..., 0], centres[..., 1])[0]
        return clearances
