"""The robot as a MuJoCo model."""

from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.robot.description import GRAVITY, JOINT_NAMES, LEG_NAMES, Link, Part, Robot

_SHIN_RADIUS = 0.008  # m, half the side of the calf's box in Unitree's URDF


def feet_only_mjcf(robot: Robot, time_step: float, friction: float = 0.7) -> str:
    """Return MJCF with one torque motor a joint, in which only the feet collide, with a plane."""
    model, bodies = _skeleton(robot, time_step)
    for joint in model.iter("joint"):
        joint.set("damping", repr(robot.joint_damping))
        joint.set("frictionloss", repr(robot.joint_friction))
    surface = {"friction": repr(friction), "contype": "0", "conaffinity": "1"}
    SubElement(bodies["world"], "geom", surface, name="ground", type="plane", size="0 0 1")
    for *_, calf in robot.legs:
        _add_foot(bodies[calf.name], calf, {**surface, "contype": "1", "conaffinity": "0"})
    motors = SubElement(model, "actuator")
    for name, limit in zip(JOINT_NAMES, robot.max_torque, strict=True):
        SubElement(motors, "motor", joint=name, forcerange=numbers([-limit, limit]))
    return tostring(model, encoding="unicode")


def full_mjcf(robot: Robot, time_step: float) -> str:
    """Return MJCF with a shape on every link, one body a link, and neither motors nor ground.

    Each leg collides with the trunk and the other legs. Sites mark the spheres and corners that
    are the first to meet a plane; the spheres are named FR_hip, FR_knee, FR_foot and so on.
    """
    model, bodies = _skeleton(robot, time_step, fusestatic="true")
    trunk_bit = 1 << len(robot.legs)
    every_bit = 2 * trunk_bit - 1
    box = {"type": "box", "size": numbers(0.5 * robot.trunk_size)}
    SubElement(bodies["trunk"], "geom", box, contype=str(trunk_bit), conaffinity="0")
    for corner in robot.trunk_corners:
        SubElement(bodies["trunk"], "site", pos=numbers(corner), size="1e-9")
    for index, (hip, thigh, calf) in enumerate(robot.legs):
        others = {"contype": str(1 << index), "conaffinity": str(every_bit ^ (1 << index))}
        SubElement(bodies[hip.name], "geom", {**others, **_tip(hip)})
        for link, radius in ((thigh, thigh.tip_radius), (calf, _SHIN_RADIUS)):
            rod = {"type": "capsule", "fromto": numbers([0, 0, 0, *link.tip]), "size": repr(radius)}
            SubElement(bodies[link.name], "geom", {**others, **rod})
        _add_foot(bodies[calf.name], calf, others)
        for link, tip in ((hip, "hip"), (thigh, "knee"), (calf, "foot")):
            SubElement(bodies[link.name], "site", _tip(link), name=f"{LEG_NAMES[index]}_{tip}")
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
                armature=numbers(robot.rotor_inertia[joint]),
            )
            _add_parts(body, link.parts)
            bodies[link.name] = body
    return model, bodies


def _tip(link: Link) -> dict[str, str]:
    return {"pos": numbers(link.tip), "size": repr(link.tip_radius)}


def _add_foot(body: Element, calf: Link, surface: dict[str, str]) -> None:
    name = calf.name.replace("calf", "foot")
    SubElement(body, "geom", {**surface, **_tip(calf)}, name=name)


def _add_parts(body: Element, parts: tuple[Part, ...]) -> None:
    for index, part in enumerate(parts):
        SubElement(
            body if index == 0 else SubElement(body, "body"),
            "inertial",
            mass=repr(part.mass),
            pos=numbers(part.centre),
            fullinertia=numbers(part.inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]),
        )
