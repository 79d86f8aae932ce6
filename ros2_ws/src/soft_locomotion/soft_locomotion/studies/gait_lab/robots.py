"""The two robots of the laboratory, in the one form that a trial needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.actuator import Joint
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.mjcf import full_mjcf
from soft_locomotion.sim.explicit.simulator import foot_mobility
from soft_locomotion.studies.gait_lab.config import LabConfig, PaperRobot
from soft_locomotion.studies.gait_lab.paper_robot import paper_robot_mjcf
from soft_locomotion.util.arrays import Array, Numeric


@dataclass(frozen=True)
class LabRobot:
    """A model with the Go1's names. A motor other than at a hip or a knee is held at zero.

    Attributes:
        title: what a report calls it.
        mjcf: the model, given the time step.
        mass: kg.
        mobility: 1/kg, a bound on a foot's acceleration per unit of force.
        motors: the last words of a leg's driven joints; hip and knee come last.
        lowest: (2,) rad that a hip and a knee may be sent to.
        highest: likewise.
        limit: the torque that the motors give, from that which is asked and their speed.
        drag: the torque that opposes that speed.
    """

    title: str
    mjcf: Callable[[float], str]
    mass: float
    mobility: float
    motors: tuple[str, ...]
    lowest: Array
    highest: Array
    limit: Callable[[Array, Array], Array]
    drag: Callable[[Array], Numeric]


def lab_robot(config: LabConfig) -> LabRobot:
    """Return the configuration's robot."""
    if config.robot == "paper":
        return paper_robot(config.paper)
    robot = go1()
    return LabRobot(
        title="Go1",
        mjcf=lambda time_step: full_mjcf(robot, time_step),
        mass=robot.mass,
        mobility=foot_mobility(robot),
        motors=("hip", "thigh", "calf"),
        lowest=robot.lowest_target[1:3],
        highest=robot.highest_target[1:3],
        limit=lambda torque, speed: robot.actuator.limit(Joint(robot, 0.0, speed), torque),
        drag=lambda speed: robot.actuator.drag(Joint(robot, 0.0, speed)) * speed,
    )


def paper_robot(robot: PaperRobot) -> LabRobot:
    """Return the paper's robot, whose joints have neither friction nor stops."""
    return LabRobot(
        title="paper's robot",
        mjcf=lambda time_step: paper_robot_mjcf(robot, time_step),
        mass=robot.mass,
        mobility=1.0 / robot.leg.foot_mass,
        motors=("thigh", "calf"),
        lowest=np.radians([-90.0, -170.0]),
        highest=np.radians([170.0, 0.0]),
        limit=lambda torque, _: np.clip(torque, -robot.leg.max_torque, robot.leg.max_torque),
        drag=lambda _: 0.0,
    )
