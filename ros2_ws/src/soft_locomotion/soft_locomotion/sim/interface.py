"""What every simulator takes and gives.

The ground is a plane through the world's origin that rises along x. Its own frame is the world's,
pitched until z is the plane's normal, and a terrain lies in that frame. Inputs are one value for
all robots, or one per robot.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground import geometry
from soft_locomotion.ground.files import Ground, LatticeGround
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.robot.actuator import Motors
from soft_locomotion.robot.collision import beads, placed_centres
from soft_locomotion.robot.description import Part, Robot, merge_parts
from soft_locomotion.robot.kinematics import resting_height
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.util.arrays import Array, Numeric

MAX_DELAY = 0.1  # s
MAX_SLOPE = 1.0  # rise over run
_SETTLING = 1.0  # s
# m from a foot's centre. A foot over a narrower gap than this is not over a drop.
_AROUND_A_FOOT = 0.04 * np.array([[0, 0], [1, 1], [1, -1], [-1, 1], [-1, -1]])
_AT_ONCE = 500  # robots, or pairs of a robot and a block; this bounds the memory
_HIGHEST_EDGE = 0.1  # m that a robot may drop at its start
# (tries, 2) m: a spiral of places to start, in groups that are tried at once
_DETOURS = np.split(
    np.array([(0.1 * n * math.cos(2.4 * n), 0.1 * n * math.sin(2.4 * n)) for n in range(100)]),
    [1, 7, 19, 43],
)


@dataclass(frozen=True)
class Variation:
    """How a simulated robot differs from the description."""

    payload: Numeric = 0.0  # kg added to the trunk
    trunk_shift: ArrayLike = (0.0, 0.0, 0.0)  # (3,) m, of the trunk's centre of mass
    leg_mass_scale: Numeric = 1.0
    motor_strength: Numeric = 1.0  # multiplies the strength of all twelve motors
    kp_scale: Numeric = 1.0
    kd_scale: Numeric = 1.0
    rotor_inertia_scale: Numeric = 1.0
    joint_friction_scale: Numeric = 1.0
    joint_damping_scale: Numeric = 1.0
    motors: Motors | None = None  # in place of the robot's own; the scales apply to these too
    # (3,) m in the trunk's frame. Without it, the payload is spread as the trunk's own mass is.
    payload_centre: ArrayLike | None = None
    payload_size: ArrayLike = (0.0, 0.0, 0.0)  # (3,) m, of a solid box at that centre

    def applied_to(self, robot: Robot, count: int) -> "Build":
        """Return that many robots, varied in this way."""
        values = vars(self.motors or robot.motors)
        motors = {name: np.broadcast_to(value, (count, 12)) for name, value in values.items()}
        for name, scale in (
            ("strength", self.motor_strength),
            ("armature", self.rotor_inertia_scale),
            ("friction", self.joint_friction_scale),
            ("friction_per_torque", self.joint_friction_scale),
            ("damping", self.joint_damping_scale),
        ):
            motors[name] = motors[name] * np.reshape(scale, (-1, 1))
        scales = (self.leg_mass_scale, self.kp_scale, self.kd_scale)
        return Build._make(
            (
                *self._trunk(merge_parts(robot.trunk_parts), count),
                *(np.broadcast_to(scale, count) for scale in scales),
                np.stack(list(motors.values()), axis=1),
            )
        )

    def _trunk(self, own: Part, count: int) -> tuple[Array, Array, Array]:
        """Return the mass, the centre and the inertia about it of each trunk with its payload."""
        added = np.broadcast_to(self.payload, count)[:, None, None]
        mass, centre = own.mass + added, np.broadcast_to(own.centre + self.trunk_shift, (count, 3))
        if self.payload_centre is None:
            return mass[:, 0, 0], centre, own.inertia * mass / own.mass
        arm = (self.payload_centre - centre)[:, None]
        box = np.eye(3) * np.square(self.payload_size)[..., None] / 12.0
        # The second moments of mass about the common centre, from which the inertia follows.
        moments = added * (box + own.mass / mass * arm * arm.swapaxes(1, 2))
        inertia = own.inertia + np.eye(3) * np.trace(moments, 0, 1, 2)[:, None, None] - moments
        return mass[:, 0, 0], centre + (arm * added / mass)[:, 0], inertia


class Build(NamedTuple):
    """The values that a simulator needs of each varied robot. The first axis is the robot."""

    trunk_mass: Array  # (n,) kg, with all that it carries
    trunk_centre: Array  # (n, 3) m
    trunk_inertia: Array  # (n, 3, 3) kg m2 about that
    leg_mass_scale: Array  # (n,)
    kp_scale: Array  # (n,)
    kd_scale: Array  # (n,)
    motors: Array  # (n, fields of `Motors`, 12)

    @property
    def each_motor(self) -> Motors:
        """The `motors` by name, each (n, 12)."""
        return Motors(*self.motors.swapaxes(0, 1))


@dataclass(frozen=True)
class Scene:
    """What stays the same through a robot's episode."""

    law: ContactLaw
    slope: Numeric = 0.0  # rise over run
    delay: Numeric = 0.0  # s from a sensor sample to the torque that answers it
    variation: Variation = field(default_factory=Variation)
    terrain: Terrain | None = None  # all robots of a simulator share the one given last
    lattice: LatticeGround | None = None  # likewise; it covers `law`, and each robot dents its own
    held: ArrayLike = False  # whether the trunk is fixed where it is, as that of a hanging robot

    @classmethod
    def on(cls, ground: Ground, slope: Numeric = 0.0, delay: Numeric = 0.0) -> "Scene":
        """Return the scene of a ground file."""
        if isinstance(ground, LatticeGround):
            return cls(ground.floor(), slope, delay, lattice=ground)
        return cls(ground.contact_law(), slope, delay, terrain=ground.terrain())

    def __post_init__(self) -> None:
        if not np.all(np.abs(self.slope) <= MAX_SLOPE):
            raise SoftLocomotionError(f"the slope should be within {MAX_SLOPE:.0%} of level")
        if not 0.0 <= np.min(self.delay) <= np.max(self.delay) <= MAX_DELAY:
            raise SoftLocomotionError(f"the delay should be from 0 to {MAX_DELAY} s")
        if self.lattice and self.terrain:
            raise SoftLocomotionError("a lattice cannot lie on terrain")


@dataclass(frozen=True)
class Start:
    """A robot's first state, in the ground's frame."""

    # m, of the trunk's origin above the highest ground under a foot; None for `resting_height`
    height: Numeric | None
    quaternion: Array  # (4,)
    joint_position: Array  # (12,) rad
    joint_velocity: Numeric = 0.0  # (12,) rad/s
    linear_velocity: Numeric = 0.0  # (3,) m/s
    angular_velocity: Numeric = 0.0  # (3,) rad/s, in the trunk's frame
    position: ArrayLike = (0.0, 0.0)  # (2,) m, x and y

    def trunk_position(self, robot: Robot, terrain: Terrain | None, count: int) -> Array:
        """Return (count, 3) m, the trunk's origin. It is lifted clear of a low block's edge."""
        trunk, *pose = self._poses(robot, count)
        if terrain is None:
            return trunk
        level, lift, drop = _settled(robot, terrain, trunk, *pose)
        trunk[:, 2] += level + lift
        stuck = np.maximum(lift, drop * (self.height is None)) > _HIGHEST_EDGE
        if stuck.any() and _has_high_edges(terrain):
            x, y, _ = trunk[stuck][0]
            raise SoftLocomotionError(
                f"the robot would start inside a block, at [{x:g}, {y:g}]; "
                "move the block clear of it, or wholly under it"
            )
        return trunk

    def moved_clear(self, robot: Robot, terrain: Terrain | None, count: int) -> "Start":
        """Return this start, with each robot in a block or astride a high edge moved aside."""
        if terrain is None or not _has_high_edges(terrain):
            return self
        trunk, *pose = self._poses(robot, count)
        stuck, places = np.arange(count), trunk[:, :2].copy()
        for detours in _DETOURS:
            robots = stuck.repeat(len(detours))
            tried = trunk[robots]
            tried[:, :2] += np.tile(detours, (len(stuck), 1))
            _, *heights = _settled(robot, terrain, tried, *(part[robots] for part in pose))
            clear = np.maximum(*heights).reshape(len(stuck), -1) <= _HIGHEST_EDGE
            places[stuck] = trunk[stuck, :2] + detours[clear.argmax(axis=1)]
            if not len(stuck := stuck[~clear.any(axis=1)]):
                break
        return replace(self, position=places)

    def _poses(self, robot: Robot, count: int) -> tuple[Array, Array, Array]:
        """Return each robot's trunk over the plane, its quaternion and its joints."""
        trunk = np.empty((count, 3))
        trunk[:, :2] = self.position
        resting = self.height is None
        trunk[:, 2] = resting_height(self.joint_position, robot) if resting else self.height
        turn = np.broadcast_to(self.quaternion, (count, 4))
        return trunk, turn, np.broadcast_to(self.joint_position, (count, 12))

    @classmethod
    def resting(cls, pose: Array, heading: Numeric = 0.0) -> "Start":
        """Return a start parallel to the ground, in `pose`, with the lowest foot just touching."""
        return cls(None, rotations.about_axis(2, heading), pose)


@dataclass(frozen=True)
class Snapshot:
    """The sensors, and the truth that only a simulator knows. The first axis is the robot."""

    state: RobotState  # with the joints as their motors report them
    joint_position: Array  # (n, 12) rad, of the links themselves
    joint_velocity: Array  # (n, 12) rad/s, likewise
    joint_torque: Array  # (n, 12) N m from the motors
    specific_force: Array  # (n, 3) m/s2 in the trunk's frame, as an accelerometer reads it
    position: Array  # (n, 3) m in the world
    linear_velocity: Array  # (n, 3) m/s in the trunk's frame
    ground_normal: Array  # (n, 3) of the plane, in the trunk's frame
    height: Array  # (n,) m from the undisturbed surface under the feet to the trunk's origin
    trunk_clearance: Array  # (n,) m from that surface to the trunk's lowest point
    foot_clearance: Array  # (n, 4) m from that surface to each sole; negative when sunk
    foot_load: Array  # (n, 4) N along the normal
    foot_slip: Array  # (n, 4) m/s of each sole along the surface
    foot_force: Array  # (n, 4, 3) N of the ground on each foot, in the world
    # (n, shapes) N: the sum of the normal loads on each of `Robot.shapes`, from ground and robot
    shape_load: Array
    self_load: Array  # (n,) N: the sum of the normal loads between its own shapes
    lattice_top: Array | None = None  # (n, nx, ny, 3) m in the ground's frame: its top masses

    @property
    def planar_velocity(self) -> Array:
        """(n, 3) vx, vy in m/s and wz in rad/s, in the trunk's frame: what a command asks for."""
        return np.array([*self.linear_velocity.T[:2], self.state.angular_velocity[:, 2]]).T


class Simulator(Protocol):
    """Independent robots that share a clock. `place` them before the first `step`."""

    robot: Robot
    count: int
    period: float  # s that one `step` lasts

    def place(self, scene: Scene, start: Start, robots: Array | None = None) -> None:
        """Begin an episode for the robots with these indices, by default for all.

        Their first command acts at once, as though it had been given all along.
        """

    def change(self, scene: Scene) -> None:
        """Give all robots another scene, and keep their motion in the ground's frame."""

    def step(self, command: JointCommand) -> None:
        """Advance one period. The command starts to act after each robot's delay."""

    def push(self, robots: Array, velocity_change: Array) -> None:
        """Add (len(robots), 3) m/s, in the ground's frame, to those robots."""

    def read(self) -> Snapshot:
        """Return the present state; later steps leave it unchanged."""


def _has_high_edges(terrain: Terrain | None) -> bool:
    return terrain is not None and terrain.tallest_block > _HIGHEST_EDGE


def _settled(robot: Robot, terrain: Terrain, trunk: Array, turn: Array, joints: Array) -> Array:
    """Return (3, n) m: the ground's level, the lift over a block, and the drop under a foot."""
    result = np.empty((3, len(trunk)))
    for first in range(0, len(trunk), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        centres = placed_centres(trunk[some], turn[some], joints[some], robot)
        under_feet, blocks = terrain.top(*(centres[:, :4, None, :2] + _AROUND_A_FOOT).T)
        level = under_feet[0].max(axis=0)
        centres[..., 2] += level[:, None]
        # A foot over a narrow gap has ground on two opposite sides. One beyond an edge has not.
        bridged = np.minimum(under_feet[1:3], under_feet[:2:-1]).max(axis=0)
        drop = level - np.maximum(under_feet[0], bridged).min(axis=0)
        lift = _height_of_obstacle(terrain, robot, centres, level)
        result[:, some] = level, lift, drop * (blocks[0].max(axis=0) >= 0)
    return result


def _height_of_obstacle(terrain: Terrain, robot: Robot, centres: Array, level: Array) -> Array:
    """Return (n,) m from `level` up to the highest block that a robot with those spheres is in."""
    grid, height = terrain.block_grid, np.zeros_like(level)
    # No part of the body is out of reach of all its feet and hips.
    near = grid.near(*centres[:, [0, 1, 2, 3, 8, 9, 10, 11]].T[:2])
    higher = grid.tops[near] > level
    if not higher.any():
        return height
    pairs = np.unique(np.nonzero(higher)[2] * len(terrain.blocks) + near[higher])
    for some in np.array_split(pairs, 1 + len(pairs) // _AT_ONCE):
        robots, blocks = np.divmod(some, len(terrain.blocks))
        points, radii = beads(centres[robots], robot)
        inside = (geometry.from_point(grid.boxes(blocks), points.T)[0] < radii[:, None]).any(axis=0)
        np.maximum.at(height, robots, inside * (grid.tops[blocks] - level[robots]))
    return height


def steps_in(period: float, time_step: float) -> int:
    """Return into how many equal steps of at most `time_step` s a period is divided."""
    return math.ceil(period / time_step - 1e-6)


def place_lying(simulator: Simulator, scene: Scene, heading: Numeric = 0.0) -> None:
    """Start the robots as a real one starts: limp, on its belly, and sunk into the ground."""
    pose = simulator.robot.folded_pose
    simulator.place(scene, Start.resting(pose, heading))
    for _ in range(round(_SETTLING / simulator.period)):
        simulator.step(JointCommand(pose, np.zeros(12), np.ones(12)))
