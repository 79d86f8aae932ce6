"""The robot as a URDF, with Unitree's names for links and joints."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.robot.description import JOINT_NAMES, Link, Part, Robot, go1, merge_parts
from soft_locomotion.robot.mjcf import numbers
from soft_locomotion.util.arrays import Array

BASE_FRAME = "base_link"
IMU_FRAME = "imu_link"

_ORIGIN = np.zeros(3)
_COLOURS = {"shell": (0.72, 0.74, 0.77, 1.0), "dark": (0.12, 0.12, 0.13, 1.0)}
_INERTIA_ENTRIES = {f"i{'xyz'[i]}{'xyz'[j]}": (i, j) for i in range(3) for j in range(i, 3)}


def go1_urdf() -> str:
    """Return `robot_urdf` of the Go1."""
    return robot_urdf(go1())


def robot_urdf(robot: Robot) -> str:
    """Return the URDF's text. It needs no mesh files.

    It collides as `Robot.shapes` do. URDF has no capsule, so each is a cylinder between spheres.
    """
    model = Element("robot", name="go1")
    for name, colour in _COLOURS.items():
        SubElement(SubElement(model, "material", name=name), "color", rgba=numbers(colour))
    # KDL, and so robot_state_publisher, wants a root without mass.
    SubElement(model, "link", name=BASE_FRAME)
    trunk = _add_link(model, "trunk", robot.trunk_parts)
    _add_joint(model, "floating_base", "fixed", BASE_FRAME, "trunk", _ORIGIN)
    SubElement(model, "link", name=IMU_FRAME)
    _add_joint(model, "imu_joint", "fixed", "trunk", IMU_FRAME, _ORIGIN)
    _add_shape(trunk, "shell", "box", _ORIGIN, size=robot.trunk_size)
    for leg in robot.legs:
        _add_leg(model, robot, leg)
    _add_collisions(model, robot)
    indent(model)
    return tostring(model, encoding="unicode")


def _add_leg(model: Element, robot: Robot, leg: Sequence[Link]) -> None:
    hip, thigh, calf = leg
    calf_part, foot_part = calf.parts
    foot_name = calf.name.replace("calf", "foot")
    hip_link = _add_link(model, hip.name, hip.parts)
    thigh_link = _add_link(model, thigh.name, thigh.parts)
    calf_link = _add_link(model, calf.name, [calf_part])
    foot_link = _add_link(model, foot_name, [foot_part], calf.tip)
    for parent, link in (("trunk", hip), (hip.name, thigh), (thigh.name, calf)):
        _add_motor(model, robot, parent, link)
    _add_joint(model, f"{foot_name}_fixed", "fixed", calf.name, foot_name, calf.tip)

    housing = {"radius": hip.tip_radius, "length": abs(hip.tip[1])}
    _add_shape(hip_link, "shell", "cylinder", 0.7 * hip.tip, (math.pi / 2, 0.0, 0.0), **housing)
    depth = 2 * thigh.tip_radius
    _add_shape(thigh_link, "shell", "box", thigh.tip / 2, size=[depth, 0.7 * depth, -thigh.tip[2]])
    shin = {"radius": 0.4 * calf.tip_radius, "length": -calf.tip[2]}
    _add_shape(calf_link, "dark", "cylinder", calf.tip / 2, **shin)
    _add_shape(foot_link, "dark", "sphere", _ORIGIN, radius=calf.tip_radius)


def _add_collisions(model: Element, robot: Robot) -> None:
    links = {link.attrib["name"]: link for link in model.findall("link")}
    for sphere in robot.spheres:
        is_foot = sphere.name.endswith("_foot")
        link, at = (sphere.name, _ORIGIN) if is_foot else (robot.link_name(sphere), sphere.centre)
        _add_shape(links[link], None, "sphere", at, radius=sphere.radius)
    for capsule in robot.capsules:
        start, end = robot.ends_in_link(capsule)
        turn = (0.0, math.pi / 2 if capsule.leg is None else 0.0, 0.0)
        sizes = {"radius": capsule.radius, "length": math.dist(start, end)}
        _add_shape(
            links[robot.link_name(capsule)], None, "cylinder", (start + end) / 2, turn, **sizes
        )


def _add_link(model: Element, name: str, parts: Sequence[Part], at: Array = _ORIGIN) -> Element:
    """Add a link with the one inertia of all its parts, and its frame `at` a point of theirs."""
    whole = merge_parts(parts)
    link = SubElement(model, "link", name=name)
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "origin", xyz=numbers(whole.centre - at), rpy="0 0 0")
    SubElement(inertial, "mass", value=numbers(whole.mass))
    entries = {key: numbers(whole.inertia[entry]) for key, entry in _INERTIA_ENTRIES.items()}
    SubElement(inertial, "inertia", entries)
    return link


def _add_joint(model: Element, name: str, kind: str, parent: str, child: str, at: Array) -> Element:
    joint = SubElement(model, "joint", name=name, type=kind)
    SubElement(joint, "origin", xyz=numbers(at), rpy="0 0 0")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    return joint


def _add_motor(model: Element, robot: Robot, parent: str, link: Link) -> None:
    index = JOINT_NAMES.index(f"{link.name}_joint")
    joint = _add_joint(model, JOINT_NAMES[index], "revolute", parent, link.name, link.origin)
    SubElement(joint, "axis", xyz=numbers(np.eye(3)[link.axis]))
    limits = (robot.lower_stop, robot.upper_stop, robot.max_torque, robot.max_speed)
    lower, upper, effort, velocity = (numbers(limit[index]) for limit in limits)
    SubElement(joint, "limit", lower=lower, upper=upper, effort=effort, velocity=velocity)
    damping, friction = (
        numbers(np.take(robot.motors.damping, index)),
        numbers(np.take(robot.motors.friction, index)),
    )
    SubElement(joint, "dynamics", damping=damping, friction=friction)


def _add_shape(
    link: Element,
    material: str | None,
    kind: str,
    at: Array,
    turn: ArrayLike = _ORIGIN,
    **sizes: ArrayLike,
) -> None:
    """Add a shape to look at or, without a material, one to collide with."""
    shape = SubElement(link, "visual" if material else "collision")
    SubElement(shape, "origin", xyz=numbers(at), rpy=numbers(turn))
    SubElement(SubElement(shape, "geometry"), kind, {key: numbers(sizes[key]) for key in sizes})
    if material:
        SubElement(shape, "material", name=material)
