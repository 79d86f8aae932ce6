"""The robot as a MuJoCo model."""

from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.robot.description import GRAVITY, JOINT_NAMES, Part, Robot


def feet_only_mjcf(robot: Robot, time_step: float, friction: float = 0.7) -> str:
    """Return MJCF with one torque motor a joint, in which only the feet collide, with a plane."""
    model, bodies = _skeleton(robot, time_step)
    for index, joint in enumerate(model.iter("joint")):
        joint.set("damping", numbers(np.take(robot.motors.damping, index)))
        joint.set("frictionloss", numbers(np.take(robot.motors.friction, index)))
    surface = {"friction": repr(friction), "contype": "0", "conaffinity": "1"}
    SubElement(bodies["world"], "geom", surface, name="ground", type="plane", size="0 0 1")
    for foot in robot.spheres[:4]:
        ball = {"pos": numbers(foot.centre), "size": repr(foot.radius), "name": foot.name}
        SubElement(
            bodies[robot.link_name(foot)], "geom", surface | ball, contype="1", conaffinity="0"
        )
    motors = SubElement(model, "actuator")
    for name, limit in zip(JOINT_NAMES, robot.max_torque, strict=True):
        SubElement(motors, "motor", joint=name, forcerange=numbers([-limit, limit]))
    return tostring(model, encoding="unicode")


def full_mjcf(robot: Robot, time_step: float) -> str:
    """Return MJCF with a shape on every link, one body a link, and neither motors nor ground.

    Each leg collides with the trunk and the other legs. Geoms are named as `Robot.shapes` are, and
    sites as `Robot.spheres` are.
    """
    model, bodies = _skeleton(robot, time_step, fusestatic="true")
    trunk_bit = 1 << len(robot.legs)
    for shape in robot.shapes:
        start, end = robot.ends_in_link(shape)
        form = {"type": "capsule", "fromto": numbers([start, end])}
        bit = trunk_bit if shape.leg is None else 1 << shape.leg
        SubElement(
            bodies[robot.link_name(shape)],
            "geom",
            form if shape in robot.capsules else {"pos": numbers(end)},
            name=shape.name,
            size=repr(shape.radius),
            contype=str(bit),
            conaffinity=str((2 * trunk_bit - 1) ^ bit),
        )
    for sphere in robot.spheres:
        place = {"pos": numbers(sphere.centre), "size": repr(sphere.radius)}
        SubElement(bodies[robot.link_name(sphere)], "site", place, name=sphere.name)
    return tostring(model, encoding="unicode")


def numbers(values: ArrayLike) -> str:
    """Return one or more numbers as the text of an XML attribute, without rounding."""
    return " ".join(repr(float(value)) for value in np.ravel(values))


def _skeleton(
    robot: Robot, time_step: float, **compiler: str
) -> tuple[Element, dict[str, Element]]:
    """Return the masses and joints, and each body by name. MuJoCo merges the parts of a link."""
    model = Element("mujoco", model="go1")
    SubElement(model, "compiler", compiler, angle="radian")
    SubElement(model, "option", timestep=repr(time_step), gravity=f"0 0 {-GRAVITY}")
    world = SubElement(model, "worldbody")
    trunk = SubElement(world, "body", name="trunk")
    SubElement(trunk, "freejoint")
    _add_parts(trunk, robot.trunk_parts)
    bodies = {"world": world, "trunk": trunk}
    for leg in robot.legs:
        body = trunk
        for link in leg:
            joint = JOINT_NAMES.index(f"{link.name}_joint")
            body = SubElement(body, "body", name=link.name, pos=numbers(link.origin))
            SubElement(
                body,
                "joint",
                name=JOINT_NAMES[joint],
                axis=numbers(np.eye(3)[link.axis]),
                range=numbers([robot.lower_stop[joint], robot.upper_stop[joint]]),
                armature=numbers(np.take(robot.motors.armature, joint)),
            )
            _add_parts(body, link.parts)
            bodies[link.name] = body
    return model, bodies


def _add_parts(body: Element, parts: tuple[Part, ...]) -> None:
    for index, part in enumerate(parts):
        SubElement(
            body if index == 0 else SubElement(body, "body"),
            "inertial",
            mass=repr(part.mass),
            pos=numbers(part.centre),
            fullinertia=numbers(part.inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]),
        )
