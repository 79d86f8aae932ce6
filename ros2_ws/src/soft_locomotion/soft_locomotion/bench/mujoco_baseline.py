"""MuJoCo at its fastest: its own contacts and servos, and a whole batch inside one C call."""

import mujoco
import numpy as np
from mujoco import rollout

from soft_locomotion.bench.measuring import Workload
from soft_locomotion.bench.motions import FRICTION, KD, KP, PERIOD, POSE, check_upright
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.kinematics import resting_height
from soft_locomotion.robot.mjcf import feet_only_mjcf
from soft_locomotion.util.arrays import Array

VERSION: str = mujoco.__version__
INTEGRATORS = ("Euler", "implicitfast", "RK4")

_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS
_POSE_IN_STATE = slice(1, 20)  # after the time


class MujocoBatch:
    """Feet-only Go1s, one for each of some motions, (motions, periods, 12) rad."""

    def __init__(
        self,
        motions: Array,
        time_step: float,
        integrator: str = "Euler",
        threads: int = 1,
        joint_friction: bool = True,
    ) -> None:
        model = mujoco.MjModel.from_xml_string(feet_only_mjcf(go1(), time_step, FRICTION))
        model.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
        model.dof_frictionloss[:] *= joint_friction
        model.actuator_biastype[:] = mujoco.mjtBias.mjBIAS_AFFINE
        model.actuator_gainprm[:, 0] = KP
        model.actuator_biasprm[:, 1:3] = -KP, -KD
        self._model, self._data = model, [mujoco.MjData(model) for _ in range(threads)]
        data = self._data[0]
        data.qpos[2], data.qpos[7:] = resting_height(POSE, go1()), POSE
        self._start = np.zeros(mujoco.mj_stateSize(model, _STATE))
        mujoco.mj_getState(model, data, self._start, _STATE)
        self._steps = round(PERIOD / time_step)
        self._controls = np.repeat(motions, self._steps, axis=1)
        self._states = np.zeros((*self._controls.shape[:2], len(self._start)))
        self._pool = rollout.Rollout(nthread=threads if threads > 1 else 0)
        self._seconds = motions.shape[0] * motions.shape[1] * PERIOD

    def poses(self) -> Array:
        """Run them from the start; see `motions.native_poses` for the result."""
        self._pool.rollout(self._model, self._data, self._start, self._controls, state=self._states)
        return self._states[:, self._steps - 1 :: self._steps, _POSE_IN_STATE]

    def workload(self) -> Workload:
        """Return that run, in units of one robot's simulated second."""
        return Workload(lambda: check_upright(self.poses()[:, -1, 2], "MuJoCo"), self._seconds)
