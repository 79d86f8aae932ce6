"""One time step of a block of robots, and the readout after the last."""

import functools

import numpy as np

from soft_locomotion.ground.mixed_law import law_from_rows
from soft_locomotion.ground.step import Step
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY
from soft_locomotion.sim.native import contact, joints
from soft_locomotion.sim.native.block import ANY_GROUND, GIVEN_FORCES, PLANE, Block
from soft_locomotion.sim.native.dynamics import LinkMotion, VelocityChange, leg_motion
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
        points = contact.touch_points(self.robot, self.legs, self.trunk, self.normal)
        self.points = points if block.model.body_contact else points[:4]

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
    now = _Motion(block)
    torque, inertia = joints.joint_terms(block, time_step, elapsed)
    change = VelocityChange(
        now.robot, now.legs, now.trunk, block.variation(), torque, inertia, time_step
    )
    gravity = _ground_to_world(block)[2] * -GRAVITY
    falling = now.velocity + gravity * time_step
    _solve_contacts(block, now, change, falling, time_step)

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
    block.store("specific_force", trunk_change[3:] * (1.0 / time_step))


def read_out(block: Block) -> None:
    """Write the rows that a `Snapshot` is made of."""
    now, to_world = _Motion(block), _ground_to_world(block)
    half_slope = 0.5 * block.load("slope_angle")
    pitch = np.array([np.cos(half_slope), 0.0, -np.sin(half_slope), 0.0])
    feet, frames = now.points[:4], [_surface(block, foot)[1] for foot in range(4)]
    slips = [frame[:2] @ now.velocity_of(foot) for frame, foot in zip(frames, feet, strict=True)]
    forces = [block.load_point("contact_force", foot) for foot in range(4)]
    lowest_corner = functools.reduce(np.minimum, now.robot.trunk_corners @ now.normal)
    block.store("world_quaternion", rotations.multiply(pitch, now.quaternion))
    block.store("world_position", to_world @ now.position)
    block.store("linear_velocity", now.rotation.T @ now.velocity)
    block.store("ground_normal", now.normal)
    block.store("trunk_clearance", now.position[2] + lowest_corner)
    block.store("foot_clearance", [now.position[2] + now.normal @ foot.position for foot in feet])
    block.store("foot_load", [force[2] for force in forces])
    block.store("foot_slip", [np.sqrt(slip @ slip) for slip in slips])
    block.store(
        "foot_force", [to_world @ (f @ frame) for f, frame in zip(forces, frames, strict=True)]
    )
    if block.model.ground != PLANE:
        block.store("touch_position", list(map(now.place_of, now.points)))
    if block.model.ground == GIVEN_FORCES:
        block.store("touch_velocity", list(map(now.velocity_of, now.points)))


def _ground_to_world(block: Block) -> Array:
    return axis_rotation(1, -block.load("slope_angle"))


def _surface(block: Block, point: int) -> tuple[Numeric, Array]:
    """Return the height under a touch point, m, and the (3, 3) rotation to the surface's frame."""
    if block.model.ground != ANY_GROUND:
        return 0.0, np.eye(3)
    normal = block.load_point("surface_normal", point)
    return block.load_point("surface_height", point), contact.surface_frame(normal)


def _solve_contacts(
    block: Block, now: _Motion, change: VelocityChange, falling: Array, time_step: Numeric
) -> None:
    """Add the ground's forces to `change`. `falling` is the trunk's (3,) m/s in free fall."""
    model = block.model
    forces = block.load("contact_force").reshape(-1, 3)[: len(now.points)]
    contacts, steps = [], []
    for index, point in enumerate(now.points):
        height, frame = _surface(block, index)
        touch = contact.Contact(point, change, frame @ now.rotation, frame @ falling, time_step)
        touch.apply(forces[index])
        contacts.append(touch)
        if model.ground != GIVEN_FORCES:
            rows = (
                block.load("law") if model.ground == PLANE else block.load_point("point_law", index)
            )
            law = law_from_rows(model.laws, rows[0], rows[1:])
            state = block.load_point("law_state", index)[: law.STATE_SIZE]
            depth = (height - now.place_of(point)[2]) * frame[2, 2]
            steps.append(Step(law, state, depth, frame[2] @ now.velocity_of(point), time_step))
    if not steps:
        return
    sweeps = _SWEEPS_FOR_BODY if model.body_contact else _SWEEPS_FOR_FEET
    with block.repeat(sweeps, forces, change.trunk, change.legs):
        for touch, step, force in zip(contacts, steps, forces, strict=True):
            force[:] = touch.relax(step, force)
    block.store("contact_force", forces)
    for index, (touch, step) in enumerate(zip(contacts, steps, strict=True)):
        block.store_point("law_state", index, step.next_state(touch.velocity(), forces[index, 2]))
