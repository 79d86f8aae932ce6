"""The laboratory's two robots: the Go1, and the paper's block in segments on two-joint legs."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from soft_locomotion.robot.actuator import Joint
from soft_locomotion.robot.description import GRAVITY, LEG_NAMES, Robot
from soft_locomotion.robot.mjcf import full_mjcf, numbers
from soft_locomotion.sim.explicit.simulator import foot_mobility
from soft_locomotion.studies.gait_lab.config import LabConfig, Leg, PaperRobotConfig
from soft_locomotion.util.arrays import Array, Numeric

_SIDEWAYS = "0 1 0"


@dataclass(frozen=True)
class LabRobot:
    """A model with the Go1's names. A motor other than at a hip or a knee is held at zero."""

    title: str  # what a report calls it
    mjcf: Callable[[float], str]  # the model, given the time step
    mass: float  # kg
    leg_lengths: tuple[float, float]  # m, above and below the knee
    mobility: float  # 1/kg, a bound on a foot's acceleration per unit of force
    motors: tuple[str, ...]  # the last words of a leg's driven joints; hip and knee come last
    lowest: Array  # (2,) rad that a hip and a knee may be sent to
    highest: Array
    limit: Callable[[Array, Array], Array]  # the motors' torque, from that asked for and the speed
    drag: Callable[[Array], Numeric]  # the torque that opposes a speed


def lab_robot(config: LabConfig, robot: Robot) -> LabRobot:
    """Return the paper's robot if the configuration chooses it, or else `robot`, the Go1."""
    if config.robot == "paper":
        return paper_robot(config.paper)

    def joint(speed: Array) -> Joint:
        return Joint(robot, robot.motors, 0.0, speed)

    return LabRobot(
        title="Go1",
        mjcf=lambda time_step: full_mjcf(robot, time_step),
        mass=robot.mass,
        mobility=foot_mobility(robot),
        leg_lengths=robot.leg_lengths,
        motors=("hip", "thigh", "calf"),
        lowest=robot.lowest_target[1:3],
        highest=robot.highest_target[1:3],
        limit=lambda torque, speed: np.asarray(robot.actuator.limit(joint(speed), torque)),
        drag=lambda speed: robot.actuator.drag(joint(speed), 0.0) * speed,
    )


def paper_robot(robot: PaperRobotConfig) -> LabRobot:
    """Return the paper's robot, whose joints have neither friction nor stops."""
    return LabRobot(
        title="paper's robot",
        mjcf=lambda time_step: paper_robot_mjcf(robot, time_step),
        mass=robot.mass,
        leg_lengths=robot.leg.lengths,
        mobility=1.0 / robot.leg.foot_mass,
        motors=("thigh", "calf"),
        lowest=np.radians([-90.0, -170.0]),
        highest=np.radians([170.0, 0.0]),
        limit=lambda torque, _: np.clip(torque, -robot.leg.max_torque, robot.leg.max_torque),
        drag=lambda _: 0.0,
    )


def paper_robot_mjcf(robot: PaperRobotConfig, time_step: float) -> str:
    """Return MJCF with the Go1's names for joints and sites. Its shapes only give the masses."""
    model = Element("mujoco", model="paper_robot")
    SubElement(model, "option", timestep=repr(time_step), gravity=f"0 0 {-GRAVITY}")
    segments = _add_body(SubElement(model, "worldbody"), robot)
    length, width, height = robot.body.size
    for name in LEG_NAMES:
        ahead, left = (1 if name[0] == "F" else -1), (1 if name[1] == "L" else -1)
        # The hips are at the block's lower corners, wherever it is cut.
        hip = 0.5 * np.array([ahead * length / len(segments), left * width, -height])
        _add_leg(segments[0 if ahead > 0 else -1], name, hip, robot.leg)
    for shape in model.iter("geom"):
        shape.attrib |= {"contype": "0", "conaffinity": "0"}
    return tostring(model, encoding="unicode")


def _add_body(world: Element, robot: PaperRobotConfig) -> list[Element]:
    """Return the segments from front to rear. The middle one floats, and carries the others."""
    body, count = robot.body, robot.body.segments
    half = 0.5 * np.array(body.size) / (count, 1, 1)
    middle = SubElement(world, "body", name="trunk")
    SubElement(middle, "freejoint")
    spring = {"stiffness": repr(body.stiffness), "damping": repr(body.damping), "axis": _SIDEWAYS}
    chains = []
    for direction, links in ((1, (count - 1) // 2), (-1, count // 2)):
        chain = [middle]
        for _ in range(links):
            chain.append(
                SubElement(chain[-1], "body", pos=numbers([2 * direction * half[0], 0, 0]))
            )
            SubElement(chain[-1], "joint", spring, pos=numbers([-direction * half[0], 0, 0]))
        chains.append(chain)
    segments = [*reversed(chains[0]), *chains[1][1:]]
    mass = repr(robot.body_mass / count)
    for segment in segments:
        SubElement(segment, "geom", type="box", size=numbers(half), mass=mass)
        for signs in itertools.product((-1, 1), repeat=3):
            SubElement(segment, "site", pos=numbers(signs * half), size="1e-9")
    return segments


def _add_leg(parent: Element, name: str, at: Array, leg: Leg) -> None:
    links = zip(("thigh", "calf"), ("hip", "knee"), leg.lengths, leg.rod_masses, strict=True)
    for link, joint, length, mass in links:
        parent = SubElement(parent, "body", pos=numbers(at))
        hinge = {"axis": _SIDEWAYS, "armature": repr(leg.rotor_inertia)}
        SubElement(parent, "joint", hinge, name=f"{name}_{link}_joint")
        SubElement(parent, "site", name=f"{name}_{joint}", size=repr(leg.radius))
        at = np.array([0.0, 0.0, -length])
        rod = {"type": "cylinder", "fromto": numbers([0, 0, 0, *at]), "size": repr(leg.radius)}
        SubElement(parent, "geom", rod, mass=repr(mass))
    foot = {"name": f"{name}_foot", "pos": numbers(at), "size": repr(leg.foot_radius)}
    SubElement(parent, "geom", foot, mass=repr(leg.foot_mass))
    SubElement(parent, "site", foot)
