"""The cost of a robot-step in the native engine and in MuJoCo, one core each, in one run.

Both step the same feet-only Go1, standing on rigid ground under joint PD control, at 2.5 ms.
MuJoCo runs its own servos inside one C call, so none of its time is Python's. The engine is
timed through `step`, with its delay line and its Python.
"""

import statistics
import time
from collections.abc import Callable

import mujoco
import numpy as np
from mujoco import rollout

from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.lanes import native_width
from soft_locomotion.robot.description import symmetric_pose
from soft_locomotion.robot.mjcf import feet_only_mjcf
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.native.simulator import NativeSimulator

TIME_STEP = 0.0025
KP, KD = 40.0, 1.0
ROBOTS = 1024
POSE = symmetric_pose((0.0, 0.8, -1.5))
Workload = tuple[Callable[[], object], int]


def sway(period: int) -> np.ndarray:
    """Return targets that keep the robot moving, so that no solver can rest."""
    return POSE + 0.1 * np.sin(period * 0.01 * 2.0 * np.pi * 2.0) * np.tile([0.3, 1.0, -1.0], 4)


def mujoco_workload(joint_friction: bool) -> Workload:
    """Return a run of MuJoCo and its number of robot-steps."""
    model = mujoco.MjModel.from_xml_string(feet_only_mjcf(TIME_STEP))
    model.dof_frictionloss[:] *= joint_friction
    model.actuator_biastype[:] = mujoco.mjtBias.mjBIAS_AFFINE
    model.actuator_gainprm[:, 0] = KP
    model.actuator_biasprm[:, 1:3] = -KP, -KD
    data = mujoco.MjData(model)
    data.qpos[2], data.qpos[7:] = Start.resting(POSE).height, POSE
    targets = np.repeat([sway(period) for period in range(5000)], 4, axis=0)
    state = np.zeros(mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_FULLPHYSICS))
    mujoco.mj_getState(model, data, state, mujoco.mjtState.mjSTATE_FULLPHYSICS)

    def run() -> None:
        states, _ = rollout.rollout(model, data, state, targets)
        assert states[0, -1, 3] > 0.2, "MuJoCo's robot fell"

    return run, len(targets)


def native_workload(body_contact: bool) -> Workload:
    """Return a run of the engine and its number of robot-steps."""
    simulator = NativeSimulator(ROBOTS, time_step=TIME_STEP, body_contact=body_contact)
    simulator.place(Scene(SoftLaw.rigid(0.7), delay=0.015), Start.resting(POSE))
    commands = [
        JointCommand(sway(period), np.full(12, KP), np.full(12, KD)) for period in range(200)
    ]

    def run() -> None:
        for command in commands:
            simulator.step(command)
        assert simulator.read().height.min() > 0.2, "the engine's robot fell"

    return run, len(commands) * 4 * ROBOTS


def main() -> None:
    """Print the median of seven interleaved runs of each."""
    workloads = {
        "MuJoCo, feet only": mujoco_workload(joint_friction=True),
        "MuJoCo, no joint friction": mujoco_workload(joint_friction=False),
        "native, feet only": native_workload(body_contact=False),
        "native, body contact": native_workload(body_contact=True),
    }
    costs: dict[str, list[float]] = {name: [] for name in workloads}
    for _ in range(7):
        for name, (run, robot_steps) in workloads.items():
            start = time.perf_counter()
            run()
            costs[name].append((time.perf_counter() - start) / robot_steps)
    baseline = statistics.median(costs["MuJoCo, feet only"])
    print(f"MuJoCo {mujoco.__version__}; {native_width()} robots a SIMD block")
    for name, samples in costs.items():
        cost = statistics.median(samples)
        print(f"{name:26}{cost * 1e6:8.3f} us a robot-step {baseline / cost:6.1f} x")


if __name__ == "__main__":
    main()
