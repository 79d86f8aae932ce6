"""A Go1 with longer legs. Run this file to see how high it stands in two simulators."""

import numpy as np

from soft_locomotion import JointCommand
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.description import Robot, symmetric_pose
from soft_locomotion.robot.files import load_robot
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Snapshot, Start

LENGTH = 0.3  # m, of the thigh and of the calf; the Go1's are 0.213


def long_legged_go1() -> Robot:
    """Return the robot in `config/go1.yaml`, with the knee and the foot moved down."""
    below = [0.0, 0.0, -LENGTH]
    return load_robot("go1", {"calf": {"origin": below}, "foot": {"centre": below}})


def stand(robot: Robot, backend: str) -> Snapshot:
    """Return the state of the robot after it has stood on foam for a second."""
    pose = symmetric_pose((0.0, 0.8, -1.6))
    simulator = make_simulator(backend, count=1, period=0.01, robot=robot, body_contact=False)
    simulator.place(Scene.on(load_ground("foam")), Start.resting(pose))
    for _ in range(100):
        simulator.step(JointCommand(pose, kp=np.full(12, 150.0), kd=np.full(12, 4.0)))
    return simulator.read()


if __name__ == "__main__":
    for name in ("native", "mujoco"):
        print(f"{name}: the trunk is {stand(long_legged_go1(), name).height[0]:.3f} m high")
