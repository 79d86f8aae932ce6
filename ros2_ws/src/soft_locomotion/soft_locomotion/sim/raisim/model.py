"""The robot's URDF, as one simulated robot needs it in RaiSim."""

from xml.etree.ElementTree import Element, fromstring, tostring

import numpy as np

from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.mjcf import numbers
from soft_locomotion.robot.urdf import BASE_FRAME, robot_urdf
from soft_locomotion.sim.interface import Variation


def raisim_urdf(robot: Robot, variation: Variation, feet_collide: bool) -> str:
    """Return the URDF of one robot. In this form, its changes need no call that a version may lack.

    The calves have no shapes, so without its own sphere a foot is free to sink.
    """
    model = fromstring(robot_urdf(robot, rotor_inertia=True))
    # Some releases fix a root of this name to the world.
    for root in (f"link[@name='{BASE_FRAME}']", f"joint/parent[@link='{BASE_FRAME}']/.."):
        model.remove(_only(model, root))
    for link in model.findall("link[inertial]"):
        name = link.attrib["name"]
        if name == "trunk":
            mass = float(_only(link, "inertial/mass").attrib["value"])
            _scale_mass(link, 1.0 + variation.payload / mass)
            origin = _only(link, "inertial/origin")
            centre = np.array(origin.attrib["xyz"].split(), float) + variation.trunk_shift
            origin.set("xyz", numbers(centre))
        else:
            _scale_mass(link, variation.leg_mass_scale)
        if name.endswith("_foot") and not feet_collide:
            link.remove(_only(link, "collision"))
    for dynamics in model.iter("dynamics"):
        rotor = float(dynamics.attrib["rotor_inertia"]) * variation.rotor_inertia_scale
        # The simulator adds the joints' friction to the motors' torque.
        dynamics.attrib = {"damping": "0", "friction": "0", "rotor_inertia": numbers([rotor])}
    for limit in model.iter("limit"):
        # It limits the motors too. RaiSim would clip their sum with friction a second time.
        limit.attrib |= {"effort": "1000", "velocity": "1000"}
    return tostring(model, encoding="unicode")


def _scale_mass(link: Element, scale: float) -> None:
    for element in (_only(link, "inertial/mass"), _only(link, "inertial/inertia")):
        element.attrib = {key: numbers([float(text) * scale]) for key, text in element.items()}


def _only(parent: Element, path: str) -> Element:
    (element,) = parent.findall(path)
    return element
