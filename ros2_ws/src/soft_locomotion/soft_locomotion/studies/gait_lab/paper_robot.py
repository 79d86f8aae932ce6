"""The paper's robot as a MuJoCo model: a block in segments, on four legs of two joints each."""

import itertools
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from soft_locomotion.robot.description import GRAVITY, LEG_NAMES
from soft_locomotion.robot.mjcf import numbers
from soft_locomotion.studies.gait_lab.config import Leg, PaperRobot
from soft_locomotion.util.arrays import Array

_SIDEWAYS = "0 1 0"


def paper_robot_mjcf(robot: PaperRobot, time_step: float) -> str:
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


def _add_body(world: Element, robot: PaperRobot) -> list[Element]:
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
