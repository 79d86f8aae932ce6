"""Robots in another engine, behind the `Simulator` interface."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import collision, rotations
from soft_locomotion.robot.actuator import Joint, Motors
from soft_locomotion.robot.description import GRAVITY, Robot, merge_parts
from soft_locomotion.robot.kinematics import foot_jacobians, point_jacobians
from soft_locomotion.robot.rotations import rotate, unrotate
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.sim.delay import DelayLine
from soft_locomotion.sim.explicit.contact import FEET, GroundContact
from soft_locomotion.sim.explicit.engine import TIME_STEP, Engine, Touches
from soft_locomotion.sim.interface import (
    Build,
    Scene,
    Simulator,
    Snapshot,
    Start,
    Variation,
    steps_in,
)
from soft_locomotion.util.arrays import Array, Numeric

_UP = np.array([0.0, 0.0, 1.0])
_PLANE = Terrain.of_blocks(())


class ExplicitSimulator(Simulator):
    """Robots in an `Engine`, which is given the torques and the ground's forces at every step."""

    def __init__(
        self,
        robot: Robot,
        make_engine: Callable[[float], Engine],
        period: float,
        time_step: float = TIME_STEP,
    ) -> None:
        """Make the engine for `time_step`, s, shortened if need be to divide the period evenly."""
        self.robot, self.period = robot, period
        self._steps = steps_in(period, time_step)
        self._time_step = period / self._steps
        self._engine = make_engine(self._time_step)
        self.count = count = len(self._engine.position)
        self._ground = GroundContact(self._engine, self._time_step, robot.capsules)
        self._delay = DelayLine(robot, count, period)
        self._placed = np.zeros(count, bool)
        self._rigid_friction = np.full(count, np.nan)  # NaN where the ground is not rigid
        self._build = Build(*map(np.array, Variation().applied_to(robot, count)))
        self._held = np.zeros(count, bool)
        self._to_world = np.tile([1.0, 0.0, 0.0, 0.0], (count, 1))
        self._joint_torque, self._encoder_error, self._reported_speed = np.zeros((3, count, 12))
        self._actuator_state = np.zeros((robot.actuator.state_size, count, 12))
        self._specific_force = np.zeros((count, 3))
        self._touches = Touches.none()

    def place(self, scene: Scene, start: Start, robots: Array | None = None) -> None:
        robots = np.arange(self.count) if robots is None else np.asarray(robots)
        if not len(robots):
            return
        position, velocity = np.empty((len(robots), 19)), np.empty((len(robots), 18))
        position[:, :3] = start.trunk_position(self.robot, scene.terrain, len(robots))
        position[:, 3:7], position[:, 7:] = start.quaternion, start.joint_position
        position[:, 3:7] /= np.linalg.norm(position[:, 3:7], axis=1, keepdims=True)
        velocity[:, :3], velocity[:, 3:6] = start.linear_velocity, start.angular_velocity
        velocity[:, 6:] = start.joint_velocity
        self._set_scene(scene, robots)
        order = np.argsort(robots)
        self._set_state(robots[order], position[order], velocity[order])
        self._encoder_error[robots] = np.take(self._build.each_motor.encoder_offset, robots, 0)
        self._reported_speed[robots] = velocity[:, 6:]
        self._ground.forget(robots)
        self._actuator_state[:, robots] = 0.0
        self._joint_torque[robots] = self._specific_force[robots] = 0.0
        self._touches = self._touches.only(~np.isin(self._touches.robots, robots))

    def change(self, scene: Scene) -> None:
        self._set_scene(scene, np.arange(self.count))
        if len(held := np.flatnonzero(self._held)):
            self._set_state(held, self._engine.position[held], self._engine.velocity[held])

    def step(self, command: JointCommand) -> None:
        """A delay is rounded to the time step."""
        self._delay.send(command)
        engine, actuator = self._engine, self.robot.actuator
        motors = Motors(*(v.copy() if v.any() else 0.0 for v in self._build.motors.swapaxes(0, 1)))
        acting, later = both = self._delay.acting().astype(float)
        both[:, 1] *= self._build.kp_scale[:, None]
        both[:, 2] *= self._build.kd_scale[:, None]
        switch = np.rint(self._delay.switch_time / self._time_step).astype(int)
        switching = {step: np.flatnonzero(switch == step) for step in np.unique(switch).tolist()}
        command = JointCommand(*acting)
        state: Sequence[Numeric] = list(self._actuator_state.copy())
        torque: Numeric = self._joint_torque
        reported: Numeric = self._reported_speed
        # More than this would turn a rotor back within one step, and friction would chatter.
        most_drag = motors.armature / self._time_step
        speed = engine.velocity[:, 6:].copy()
        for step in range(self._steps):
            if step in switching:
                acting[:, switching[step]] = later[:, switching[step]]
            if step == self._steps - 1:
                velocity_before = engine.velocity[:, :3].copy()
            joint = Joint(self.robot, motors, engine.position[:, 7:].copy(), speed, state)
            request, error = actuator.ask(joint, command, reported)
            torque, state = actuator.give(joint, request, torque, self._time_step)
            self._ground.step(torque - np.minimum(actuator.drag(joint, torque), most_drag) * speed)
            speed = engine.velocity[:, 6:].copy()
            reported = actuator.reported_speed(motors, speed, reported, self._time_step)
        for row, values in zip(self._actuator_state, state, strict=True):
            row[:] = values
        acceleration = (engine.velocity[:, :3] - velocity_before) / self._time_step
        self._specific_force = unrotate(engine.position[:, 3:7], acceleration - self._gravity())
        self._joint_torque[:], self._reported_speed[:] = torque, reported
        self._encoder_error[:] = error
        self._touches = self._ground.touches().joined(engine.touches())

    def push(self, robots: Array, velocity_change: Array) -> None:
        velocity, pushed = self._engine.velocity.copy(), np.unique(robots)
        if len(pushed):
            velocity[robots, :3] += velocity_change
            self._set_state(pushed, self._engine.position[pushed], velocity[pushed])

    def read(self) -> Snapshot:
        engine = self._engine
        position, velocity = engine.position, engine.velocity
        trunk, turn = position[:, :3], position[:, 3:7]
        terrain, centres = self._ground.terrain or _PLANE, engine.centres()
        feet = np.moveaxis(centres[:, :FEET], -1, 0)
        under_feet, normals = (
            terrain.top(*feet[:2])[0],
            np.moveaxis(terrain.distance(feet)[1], 0, -1),
        )
        moving = engine.foot_velocities(centres[:, :FEET] - self.robot.foot_radius * normals)
        from_ground, from_itself, force = self._loads(centres)
        world_turn = rotations.multiply(self._to_world, turn)
        angles = position[:, 7:]
        sensors = (world_turn, velocity[:, 3:6], angles + self._encoder_error, self._reported_speed)
        truth = {
            "joint_position": angles,
            "joint_velocity": velocity[:, 6:],
            "joint_torque": self._joint_torque,
            "specific_force": self._specific_force,
            "position": rotate(self._to_world, trunk),
            "linear_velocity": unrotate(turn, velocity[:, :3]),
            "ground_normal": rotations.up_in_body(turn),
            "height": trunk[:, 2] - under_feet.mean(axis=1),
            "trunk_clearance": self._trunk_clearance(terrain, centres, from_ground),
            "foot_clearance": feet[2] - self.robot.foot_radius - under_feet,
            "foot_load": from_ground[:, :FEET],
            "foot_slip": np.linalg.norm(rotations.cross(moving, normals), axis=-1),
            "foot_force": rotate(self._to_world[:, None], force[:, :FEET]),
            "shape_load": from_ground + from_itself,
            "self_load": 0.5 * from_itself.sum(axis=1),
        }
        # Copies in single precision, as the native engine gives them and training expects them.
        return Snapshot(
            RobotState(self._delay.periods * self.period, *(a.astype(np.float32) for a in sensors)),
            **{name: values.astype(np.float32) for name, values in truth.items()},
        )

    def _loads(self, centres: Array) -> tuple[Array, Array, Array]:
        """Return each shape's (n, shapes) N from ground and robot, and the ground's whole force."""
        robots, places, forces, normals, with_itself = self._touches
        shapes = collision.shapes_at(places + 0.005 * normals, centres[robots], self.robot)
        loads = np.zeros((2, self.count, len(self.robot.shapes)))
        np.add.at(loads, (with_itself.astype(int), robots, shapes), (forces * normals).sum(axis=1))
        force = np.zeros((*loads.shape[1:], 3))
        np.add.at(force, (robots, shapes), forces * ~with_itself[:, None])
        return loads[0], loads[1], force

    def _trunk_clearance(self, terrain: Terrain, centres: Array, loads: Array) -> Array:
        """The trunk's two capsules come last. An edge can press on them between two beads."""
        points, radii = collision.beads(centres, self.robot)
        trunk = slice(-2 * collision.BEADS, None)
        clearance: Array = (terrain.distance(points[:, trunk].T)[0].T - radii[trunk]).min(axis=1)
        clearance[loads[:, -2:].any(axis=1) & (clearance > 0.0)] = 0.0
        return clearance

    def _set_scene(self, scene: Scene, robots: Array) -> None:
        if scene.lattice:
            raise SoftLocomotionError("this backend cannot simulate a lattice; choose native")
        self._delay.restart(robots, scene.delay)
        build = scene.variation.applied_to(self.robot, len(robots))
        for values, new in zip((*self._build, self._held), (*build, scene.held), strict=True):
            values[robots] = new
        self._to_world[robots] = rotations.about_axis(1, -np.arctan(scene.slope))
        self._placed[robots] = True
        # The terrain is everybody's, and decides whether the engine's own plane can serve.
        same_terrain = scene.terrain is self._ground.terrain
        changed = np.sort(robots) if same_terrain else np.flatnonzero(self._placed)
        # Lighter legs or rotors make a foot easier to move.
        rotors = np.min(build.each_motor.armature / self.robot.motors.armature, 1, initial=1.0)
        mass_scale = np.minimum(build.leg_mass_scale * np.maximum(rotors, 0.25), 1.0)
        mobility = foot_mobility(self.robot) / mass_scale
        self._ground.assign(robots, scene.law, mobility, scene.terrain)
        self._rigid_friction[robots] = np.where(scene.law.is_rigid, scene.law.nominal()[2], np.nan)
        terrain = scene.terrain or _PLANE
        is_plane = terrain.is_level and not terrain.laws
        floor_friction = np.where(is_plane, self._rigid_friction[changed], np.nan)
        blocks = self._engine.take_blocks(terrain.blocks)
        self._ground.leave_to_engine(changed, ~np.isnan(floor_friction), blocks)
        self._engine.configure(
            changed,
            Build(*(values[changed] for values in self._build)),
            self._held[changed],
            self._gravity()[changed],
            floor_friction,
        )

    def _set_state(self, robots: Array, position: Array, velocity: Array) -> None:
        velocity[self._held[robots], :6] = 0.0
        self._engine.set_state(robots, position, velocity)

    def _gravity(self) -> Array:
        return unrotate(self._to_world, -GRAVITY * _UP)


@functools.cache
def foot_mobility(robot: Robot) -> float:
    """Return a bound, 1/kg, on a foot's acceleration per unit of force, in any pose and direction.

    The foot is the lightest of the spheres. The bound is that of its centre on a fixed trunk, plus
    15% for the sole's longer lever and the trunk's motion, rounded up. For the Go1 it is 6.25.
    """
    angles = np.linspace(robot.lower_stop[:3], robot.upper_stop[:3], 9).T
    poses = np.tile(list(itertools.product(*angles)), 4)
    inertia = np.diag(np.reshape(robot.motors.armature, (4, 3)).min(axis=0))
    for link, pitch_joints in enumerate(([0, 0, 0], [0, 1, 0], [0, 1, 1])):
        part = merge_parts(robot.legs[0][link].parts)
        motion = point_jacobians(poses, robot, link, np.tile(part.centre, (4, 1)))[:, 0]
        inertia = inertia + part.mass * motion @ motion.swapaxes(1, 2)
        inertia += part.inertia[1, 1] * np.outer(pitch_joints, pitch_joints)
    foot = foot_jacobians(poses, robot)[:, 0]
    greatest = np.linalg.eigvalsh(foot.swapaxes(1, 2) @ np.linalg.solve(inertia, foot)).max()
    return math.ceil(4 * 1.15 * float(greatest)) / 4
