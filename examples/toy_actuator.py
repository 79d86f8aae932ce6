"""A motor whose torque lags behind its command. Run this file to see its step response."""

from collections.abc import Sequence

import numpy as np

from soft_locomotion import JointCommand
from soft_locomotion.files.settings import Positive
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.actuator import ACTUATORS, Actuator, Joint
from soft_locomotion.robot.description import symmetric_pose
from soft_locomotion.robot.files import load_robot
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start, Variation
from soft_locomotion.util.arrays import Numeric


class LaggingServo(Actuator):
    """The usual PD servo, followed by a first-order lag."""

    state_size = 1  # each joint remembers its torque
    time_constant: Positive  # s

    def step(
        self, joint: Joint, request: Numeric, time_step: Numeric
    ) -> tuple[Numeric, Sequence[Numeric]]:
        """Move the torque a part of the way to what the servo would give at once."""
        share = 1.0 - np.exp(-time_step / self.time_constant)
        torque = joint.state[0] + share * (self.limit(joint, request) - joint.state[0])
        return torque, [torque]


ACTUATORS["lagging"] = LaggingServo  # a robot file can now name it


def step_response(backend: str, time_constant: float = 0.02) -> list[float]:
    """Ask for 5 N m from joints that can hardly move. Return a knee's torque every 10 ms."""
    robot = load_robot("go1", {"actuator": {"model": "lagging", "time_constant": time_constant}})
    pose = symmetric_pose((0.0, 0.8, -1.6))
    simulator = make_simulator(backend, count=1, period=0.01, robot=robot, body_contact=False)
    scene = Scene(load_ground("foam").contact_law(), variation=Variation(rotor_inertia_scale=1e4))
    simulator.place(scene, Start(height=2.0, quaternion=(1, 0, 0, 0), joint_position=pose))
    torques = []
    for _ in range(8):
        simulator.step(JointCommand(pose + 0.1, kp=np.full(12, 50.0), kd=np.zeros(12)))
        torques.append(float(simulator.read().joint_torque[0, 2]))
    return torques


if __name__ == "__main__":
    for name in ("native", "mujoco"):
        print(name, np.round(step_response(name), 2))
