"""One time step of a block of robots, and the readout after the last."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from soft_locomotion.ground.laws import MixedLaw
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY
from soft_locomotion.sim.native import contact, joints
from soft_locomotion.sim.native.block import ANY_GROUND, GIVEN_FORCES, PLANE, Block
from soft_locomotion.sim.native.dynamics import LinkMotion, VelocityChange, leg_motion
from soft_locomotion.sim.native.mixed_contact import MixedContact, surface_frame
from soft_locomotion.sim.native.spatial import axis_rotation, point_velocity
from soft_locomotion.util.arrays import Array, Numeric

# Feet barely feel each other through the heavy trunk; the points of a lying robot do.
_SWEEPS_FOR_FEET = 2
_SWEEPS_FOR_BODY = 4


class _Motion:
    """The block's state, and the links' motion that follows from it."""

    def __init__(self, block: Block) -> None:
        self.robot = block.model.robot
        self.position: Array = block.load("position")
        self.quaternion: Array = block.load("quaternion")
        self.velocity: Array = block.load("velocity")
        self.angular_velocity: Array = block.load("trunk_angular_velocity")
        self.angles: Array = block.load("joint_position")
        self.speeds: Array = block.load("joint_velocity")
        self.rotation = rotations.matrix(self.quaternion)
        self.normal: Array = self.rotation[2]
        self.trunk = np.concatenate([self.angular_velocity, np.zeros(3)])
        self.legs: list[list[LinkMotion]] = [
            leg_motion(links, angles, speeds, self.trunk)
            for links, angles, speeds in zip(
                self.robot.legs, self.angles.reshape(4, 3), self.speeds.reshape(4, 3), strict=True
            )
        ]

    def touch_points(self, body_contact: bool) -> list[contact.TouchPoint]:
        """Return the feet, and if asked the rest, in the order of the table's rows."""
        points = contact.foot_points(self.robot, self.legs, self.normal)
        if body_contact:
            points += contact.knee_and_hip_points(self.robot, self.legs, self.normal)
            points += contact.trunk_points(self.robot, self.trunk)
        return points

    def place_of(self, point: contact.TouchPoint) -> Array:
        """Return the point's (3,) m in the ground's frame."""
        place: Array = self.position + self.rotation @ point.position
        return place

    def velocity_of(self, point: contact.TouchPoint) -> Array:
        """Return the point's (3,) m/s in the ground's frame."""
        own: Array = self.rotation @ point_velocity(point.motion, point.position)
        return self.velocity + own


def advance(block: Block, time_step: Numeric, elapsed: Numeric) -> None:
    """Take one semi-implicit Euler step, `elapsed` s into the control period."""
    now, body_contact, ground = _Motion(block), block.model.body_contact, block.model.ground
    torque, inertia = joints.joint_terms(block, time_step, elapsed)
    change = VelocityChange(
        now.robot, now.legs, now.trunk, block.variation(), torque, inertia, time_step
    )
    gravity = _ground_to_world(block)[2] * -GRAVITY
    falling = now.velocity + gravity * time_step
    points, sweeps = (
        now.touch_points(body_contact),
        _SWEEPS_FOR_BODY if body_contact else _SWEEPS_FOR_FEET,
    )
    if ground == ANY_GROUND:
        mixed = _mixed_contacts(block, now, points, change, falling, time_step)
        impulses = _solve_contacts(block, mixed, change, sweeps, time_step)
        block.store("stretch", list(map(MixedContact.next_stretch, mixed, impulses)))
    else:
        plain = _plane_contacts(block, now, points, change, falling, time_step)
        _solve_contacts(block, plain, change, sweeps if ground == PLANE else 0, time_step)

    trunk_change, joint_change = change.resolve()
    velocity = falling + now.rotation @ trunk_change[3:]
    angular_velocity = now.angular_velocity + trunk_change[:3]
    speeds = now.speeds + joint_change
    turn = np.array([1.0, *(angular_velocity * (0.5 * time_step))])
    quaternion = rotations.multiply(now.quaternion, turn)
    block.store("position", now.position + velocity * time_step)
    block.store("quaternion", quaternion * (1.0 / np.sqrt(quaternion @ quaternion)))
    block.store("velocity", velocity)
    block.store("trunk_angular_velocity", angular_velocity)
    block.store("joint_position", now.angles + speeds * time_step)
    block.store("joint_velocity", speeds)
    block.store("trunk_specific_force", trunk_change[3:] * (1.0 / time_step))


def read_out(block: Block) -> None:
    """Write the rows that a `Snapshot` is made of."""
    now, body_contact, ground = _Motion(block), block.model.body_contact, block.model.ground
    half_slope = 0.5 * block.load("slope_angle")
    pitch = np.array([np.cos(half_slope), 0.0, -np.sin(half_slope), 0.0])
    feet = contact.foot_points(now.robot, now.legs, now.normal)
    frames = [
        surface_frame(block.load_point("surface_normal", foot))
        if ground == ANY_GROUND
        else np.eye(3)
        for foot in range(len(feet))
    ]
    slips = [frame[:2] @ now.velocity_of(foot) for frame, foot in zip(frames, feet, strict=True)]
    forces, to_world = (
        [block.load_point("contact_force", i) for i in range(4)],
        _ground_to_world(block),
    )
    lowest_corner = functools.reduce(np.minimum, now.robot.trunk_corners @ now.normal)
    block.store("world_quaternion", rotations.multiply(pitch, now.quaternion))
    block.store("world_position", to_world @ now.position)
    block.store("trunk_velocity", now.rotation.T @ now.velocity)
    block.store("trunk_ground_normal", now.normal)
    block.store("trunk_clearance", now.position[2] + lowest_corner)
    block.store("foot_clearance", [now.position[2] + now.normal @ foot.position for foot in feet])
    block.store("foot_load", [force[2] for force in forces])
    block.store("foot_slip", [np.sqrt(slip @ slip) for slip in slips])
    block.store(
        "foot_force", [to_world @ (f @ frame) for f, frame in zip(forces, frames, strict=True)]
    )
    if ground != PLANE:
        points = now.touch_points(body_contact)
        block.store("touch_position", list(map(now.place_of, points)))
        if ground == GIVEN_FORCES:
            block.store("touch_velocity", list(map(now.velocity_of, points)))


def _ground_to_world(block: Block) -> Array:
    return axis_rotation(1, -block.load("slope_angle"))


def _plane_contacts(
    block: Block,
    now: _Motion,
    points: Sequence[contact.TouchPoint],
    change: VelocityChange,
    falling_velocity: Array,
    time_step: Numeric,
) -> list[contact.Contact]:
    law = SoftLaw(*(block.load(field.name) for field in dataclasses.fields(SoftLaw)))
    return [
        contact.Contact(
            point,
            law,
            change,
            rotation=now.rotation,
            depth=-now.place_of(point)[2],
            falling_velocity=falling_velocity,
            time_step=time_step,
        )
        for point in points
    ]


def _mixed_contacts(
    block: Block,
    now: _Motion,
    points: Sequence[contact.TouchPoint],
    change: VelocityChange,
    falling_velocity: Array,
    time_step: Numeric,
) -> list[MixedContact]:
    contacts = []
    for index, point in enumerate(points):
        frame = surface_frame(block.load_point("surface_normal", index))
        below = block.load_point("surface_height", index) - now.place_of(point)[2]
        contacts.append(
            MixedContact(
                point,
                MixedLaw.from_parameters(block.load_point("point_law", index)),
                change,
                block.load_point("stretch", index),
                rotation=frame @ now.rotation,
                depth=below * frame[2, 2],
                falling_velocity=frame @ falling_velocity,
                time_step=time_step,
            )
        )
    return contacts


def _solve_contacts(
    block: Block,
    contacts: Sequence[contact.Contact],
    change: VelocityChange,
    sweeps: int,
    time_step: Numeric,
) -> Array:
    """Add the contacts' impulses to `change`, and return them, (len(contacts), 3) N s."""
    impulses: Array = block.load("contact_force").reshape(-1, 3)[: len(contacts)] * time_step
    for touch, impulse in zip(contacts, impulses, strict=True):
        touch.apply(impulse)
    with block.repeat(sweeps, impulses, change.trunk, change.legs):
        for index, touch in enumerate(contacts):
            impulses[index] = touch.relax(impulses[index])
    block.store("contact_force", impulses * (1.0 / time_step))
    return impulses
