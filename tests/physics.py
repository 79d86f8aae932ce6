"""MuJoCo as the independent judge of the native engine."""

import mujoco
import numpy as np

from soft_locomotion.robot.description import go1, symmetric_pose
from soft_locomotion.robot.mjcf import feet_only_mjcf
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import Variation

STAND = symmetric_pose((0.0, 0.8, -1.5))
LIMP = JointCommand(STAND, np.zeros(12), np.zeros(12))
IDEAL = go1().motors.ideal()
FRICTIONLESS = Variation(motors=IDEAL, joint_friction_scale=0.0, joint_damping_scale=0.0)
WEIGHT = 13.0994 * 9.81


def hold(pose=STAND, kp=60.0, kd=2.0):
    return JointCommand(pose, np.full(12, kp), np.full(12, kd))


def run(simulator, command, seconds):
    snapshots = []
    for _ in range(round(seconds / simulator.period)):
        simulator.step(command)
        snapshots.append(simulator.read())
    return snapshots


def plain_force(law, depth, velocity):
    """Eq. 1 and 5 of the soft law at the present (3, ...) velocity, as the paper applies them."""
    load, speed = law.normal_force(depth, velocity[2]), np.maximum(np.hypot(*velocity[:2]), 1e-12)
    return np.array([*(velocity[:2] * (-load * law.friction_coefficient(speed) / speed)), load])


class Judge:
    """A MuJoCo Go1 without contact or joint friction, which can be set to an engine's state."""

    def __init__(self, time_step=0.0002):
        self.model = mujoco.MjModel.from_xml_string(feet_only_mjcf(go1(), time_step))
        self.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        self.model.opt.enableflags |= mujoco.mjtEnableBit.mjENBL_ENERGY
        self.model.dof_damping[:] = 0.0
        self.data = mujoco.MjData(self.model)
        self._feet = [self.model.geom(f"{leg}_foot").id for leg in ("FR", "FL", "RR", "RL")]

    def adopt(self, snapshot, robot=0):
        state = snapshot.state.of_robot(robot)
        velocity = np.zeros(3)
        mujoco.mju_rotVecQuat(
            velocity, snapshot.linear_velocity[robot].astype(float), state.quaternion.astype(float)
        )
        self.data.qpos[:] = [
            *snapshot.position[robot],
            *state.quaternion,
            *snapshot.joint_position[robot],
        ]
        self.data.qvel[:] = [*velocity, *state.angular_velocity, *snapshot.joint_velocity[robot]]
        mujoco.mj_forward(self.model, self.data)
        mujoco.mj_subtreeVel(self.model, self.data)
        return self.data

    def energy(self, snapshot, robot=0):
        return self.adopt(snapshot, robot).energy.sum()

    def apply_law(self, law):
        """Put the law's forces on the soles explicitly, as the paper does."""
        soles, jacobians = self.data.geom_xpos[self._feet], np.zeros((4, 3, self.model.nv))
        soles[:, 2] -= self.model.geom_size[self._feet, 0]
        for sole, jacobian, foot in zip(soles, jacobians, self._feet, strict=True):
            mujoco.mj_jac(self.model, self.data, jacobian, None, sole, self.model.geom_bodyid[foot])
        forces = plain_force(law, -soles[:, 2], (jacobians @ self.data.qvel).T)
        self.data.qfrc_applied[:] = np.einsum("fij,if->j", jacobians, forces)
