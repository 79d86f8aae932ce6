"""The robot as a MuJoCo model in which only the feet collide, with a rigid plane."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from soft_locomotion.robot.description import GRAVITY, JOINT_NAMES, Part, go1


def feet_only_mjcf(time_step: float, friction: float = 0.7) -> str:
    """Return MJCF with one torque motor a joint. MuJoCo merges the parts of a link by itself."""
    robot = go1()
    model = Element("mujoco", model="go1")
    SubElement(model, "compiler", angle="radian")
    SubElement(model, "option", timestep=repr(time_step), gravity=f"0 0 {-GRAVITY}")
    world = SubElement(model, "worldbody")
    surface = {"friction": repr(friction), "contype": "0", "conaffinity": "1"}
    SubElement(world, "geom", surface, name="ground", type="plane", size="0 0 1")
    trunk = SubElement(world, "body", name="trunk")
    SubElement(trunk, "freejoint")
    _add_parts(trunk, robot.trunk_parts)
    for leg in robot.legs:
        body = trunk
        for link in leg:
            joint = JOINT_NAMES.index(f"{link.name}_joint")
            body = SubElement(body, "body", name=link.name, pos=_text(link.origin))
            SubElement(
                body,
                "joint",
                name=JOINT_NAMES[joint],
                axis=_text(np.eye(3)[link.axis]),
                range=_text([robot.lower_stop[joint], robot.upper_stop[joint]]),
                armature=_text([robot.rotor_inertia[joint]]),
                damping=repr(robot.joint_damping),
                frictionloss=repr(robot.joint_friction),
            )
            _add_parts(body, link.parts)
        calf = leg[-1]
        SubElement(
            body,
            "geom",
            {**surface, "contype": "1", "conaffinity": "0"},
            name=calf.name.replace("calf", "foot"),
            pos=_text(calf.tip),
            size=repr(calf.tip_radius),
        )
    motors = SubElement(model, "actuator")
    for name, limit in zip(JOINT_NAMES, robot.max_torque, strict=True):
        SubElement(motors, "motor", joint=name, forcerange=_text([-limit, limit]))
    return tostring(model, encoding="unicode")


def _add_parts(body: Element, parts: tuple[Part, ...]) -> None:
    for index, part in enumerate(parts):
        SubElement(
            body if index == 0 else SubElement(body, "body"),
            "inertial",
            mass=repr(part.mass),
            pos=_text(part.centre),
            fullinertia=_text(part.inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]),
        )


def _text(values: Iterable[float]) -> str:
    return " ".join(repr(float(value)) for value in values)
