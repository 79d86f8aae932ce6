"""Fallen robots, for training and judging a policy that gets up."""

import numpy as np

from soft_locomotion.robot import collision, rotations
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import Scene, Simulator, Start
from soft_locomotion.util.arrays import Array

_DROP = (0.01, 0.1)  # m under the robot's lowest point
_LIMP_SECONDS = 1.5
_DAMPING = 3.0  # N m s/rad, as after an emergency stop
_FULLY_RANDOM = 1 / 3  # of the robots, whose joints are anywhere between their stops


def dropped(random: np.random.Generator, count: int, robot: Robot, stand_pose: Array) -> Start:
    """Return robots just above the ground, in any attitude, with no part inside another.

    Their legs range from the (12,) `stand_pose`, as after a shove, to wholly random.
    """
    turn = random.normal(size=(count, 4))
    turn /= np.linalg.norm(turn, axis=1, keepdims=True)
    share = np.minimum(random.random((count, 1)) / (1.0 - _FULLY_RANDOM), 1.0)
    pairs = np.array(collision.pairs_that_can_meet(robot))
    pose, tangled = np.empty((count, 12)), np.arange(count)
    while len(tangled):
        anywhere = random.uniform(robot.lower_stop, robot.upper_stop, (len(tangled), 12))
        pose[tangled] = stand_pose + share[tangled] * (anywhere - stand_pose)
        tangled = tangled[collision.gaps(pose[tangled], robot, pairs).min(axis=1) < 0.0]
    return Start(touching_height(turn, pose, robot) + random.uniform(*_DROP, count), turn, pose)


def touching_height(quaternion: Array, joint_position: Array, robot: Robot) -> Array:
    """Return the (n,) m at which a trunk's origin is when the robot just touches a plane."""
    up = rotations.up_in_body(quaternion)[:, None]
    levels = (collision.sphere_centres(joint_position, robot) * up).sum(axis=-1)
    height: Array = ([sphere.radius for sphere in robot.spheres] - levels).max(axis=1)
    return height


def let_fall(simulator: Simulator, scene: Scene, start: Start) -> None:
    """Place the robots, and let them come to rest with limp legs."""
    simulator.place(scene, start)
    limp = JointCommand(simulator.robot.folded_pose, np.zeros(12), np.full(12, _DAMPING))
    for _ in range(round(_LIMP_SECONDS / simulator.period)):
        simulator.step(limp)
