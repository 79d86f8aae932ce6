"""MuJoCo as the engine of an explicit simulator."""

from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco import batch

from soft_locomotion.ground.blocks import Block
from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.robot.rotations import cross
from soft_locomotion.sim.explicit.engine import HOLDING_INERTIA, Engine, Touches
from soft_locomotion.sim.interface import Build
from soft_locomotion.sim.mujoco_world import EVERY_SHAPE, GROUND_CONTACTS, with_world
from soft_locomotion.util.arrays import Array

_TRUNK = 1  # the first body after the world
_KINEMATICS = int(mujoco.mjtStage.mjSTAGE_VEL)
# Keeping each robot's workspace saves a second pass of kinematics, until they outgrow the cache.
_MOST_KEPT_WORKSPACES = 128
_ROBOTS_PER_THREAD = 32


class MujocoEngine(Engine):
    """Copies of one model, stepped together in C.

    Attributes:
        peak_self_contact: (n,) N, the greatest force so far with which one shape of a robot has
            pressed on another; zero unless the engine `senses_self_contact`.
    """

    def __init__(
        self, mjcf: str, count: int, threads: int = 1, senses_self_contact: bool = False
    ) -> None:
        """Compile `mjcf`: a floating robot whose sites are its spheres, named as the Go1's."""
        self._mjcf, self._count = mjcf, count
        self._threads = max(1, min(threads, count // _ROBOTS_PER_THREAD))
        self._senses_self_contact = senses_self_contact
        self.peak_self_contact = np.zeros(count)
        self._compile([])

    def _compile(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._model = model = mujoco.MjModel.from_xml_string(with_world(self._mjcf, blocks))
        # The plane touches nothing until it is told to.
        model.geom_conaffinity[model.geom("floor").id] = model.body_conaffinity[0] = 0
        kept = self._count <= _MOST_KEPT_WORKSPACES * self._threads
        self._batch = robots = batch.Batch(model, self._count, self._threads, persistent=kept)
        # The feet, knees and hips come first, and then the trunk's, as in `Robot.spheres`.
        names = [f"{leg}_{part}" for part in ("foot", "knee", "hip") for leg in LEG_NAMES]
        named = [model.site(name).id for name in names]
        self._sites = np.array(named + [site for site in range(model.nsite) if site not in named])
        self.radii: Array = model.site_size[self._sites, 0]
        self.position: Array = robots.bind("qpos")
        self.velocity: Array = robots.bind("qvel")
        self._joint_torque = robots.bind("qfrc_applied")[:, 6:]
        self._wrenches = robots.bind("xfrc_applied")
        self._site_positions = robots.bind("site_xpos")
        self._body_centres = robots.bind("xipos").reshape(-1, 3)
        self._body_motions = robots.bind("cvel").reshape(-1, 6)
        self._subtree_centres = robots.bind("subtree_com").reshape(-1, 3)
        self._sensors = robots.bind("sensordata").reshape(self._count, -1, 4, 3)
        self.watch(np.zeros(0, int), np.zeros(0, int))

    def joint_index(self, name: str) -> int:
        """Return a joint's place among the joints, which leave out the trunk's free one."""
        return int(self._model.joint(name).id) - 1

    def sphere_index(self, name: str) -> int:
        """Return a site's place among the spheres."""
        return int(np.flatnonzero(self._sites == self._model.site(name).id)[0])

    def configure(
        self, robots: Array, build: Build, held: Array, gravity: Array, floor_friction: Array
    ) -> None:
        model, expand = self._model, self._batch.expand
        scale = np.c_[build.leg_mass_scale]
        expand("body_mass")[robots] = model.body_mass * scale
        expand("body_inertia")[robots] = model.body_inertia * scale[..., None]
        expand("body_mass")[robots, _TRUNK] = build.trunk_mass
        expand("body_ipos")[robots, _TRUNK] = build.trunk_centre
        expand("body_inertia")[robots, _TRUNK], axes = np.linalg.eigh(build.trunk_inertia)
        turns = np.empty((len(robots), 4))
        for turn, matrix in zip(turns, axes * np.linalg.det(axes)[:, None, None], strict=True):
            mujoco.mju_mat2Quat(turn, matrix.ravel())
        expand("body_iquat")[robots, _TRUNK] = turns
        expand("dof_armature")[robots] = np.pad(build.each_motor.armature, ((0, 0), (6, 0)))
        expand("opt.gravity")[robots] = gravity
        floor, touched = model.geom("floor").id, np.where(np.isnan(floor_friction), 0, EVERY_SHAPE)
        expand("geom_conaffinity")[robots, floor] = touched
        expand("body_conaffinity")[robots, 0] = EVERY_SHAPE if self._blocks else touched
        expand("geom_friction")[robots, floor, 0] = np.nan_to_num(floor_friction)
        self._batch.set_const(robots)
        # Only now, since the solver's tolerance and softness come from the constants.
        expand("dof_armature")[robots, :6] = np.c_[held] * HOLDING_INERTIA
        self._batch.forward(robots, _KINEMATICS)

    def take_blocks(self, blocks: Sequence[Block]) -> Array:
        """Rigid blocks become part of the model."""
        rigid = [block for block in blocks if block.law.is_rigid]
        if rigid != self._blocks:
            position, velocity = self.position.copy(), self.velocity.copy()
            self._compile(rigid)
            self.set_state(np.arange(self._count), position, velocity)
        return np.array([block.law.is_rigid for block in blocks], bool)

    def set_state(self, robots: Array, position: Array, velocity: Array) -> None:
        self.position[robots], self.velocity[robots] = position, velocity
        self._batch.bind("qacc_warmstart")[robots] = 0.0
        self._batch.forward(robots, _KINEMATICS)

    def centres(self) -> Array:
        centres: Array = self._site_positions[:, self._sites]
        return centres

    def foot_velocities(self, soles: Array) -> Array:
        first = np.arange(len(soles))[:, None] * self._model.nbody
        calves = self._model.site_bodyid[self._sites[: len(LEG_NAMES)]]
        return self._velocities(first + calves, first + _TRUNK, soles)

    def watch(self, robots: Array, spheres: Array) -> None:
        model, sites = self._model, self._sites[spheres]
        self._site_rows = robots * model.nsite + sites
        self._body_rows = robots * model.nbody + model.site_bodyid[sites]
        self._root_rows = robots * model.nbody + _TRUNK
        loaded, self._body_of_sphere = np.unique(self._body_rows, return_inverse=True)
        self._shared = len(loaded) < len(sites)  # as the trunk is by its spheres
        self._loaded = np.divmod(loaded if self._shared else self._body_rows, model.nbody)
        self._wrenches[...] = 0.0

    def watched_centres(self) -> Array:
        centres: Array = self._site_positions.reshape(-1, 3).take(self._site_rows, 0)
        return centres

    def velocities(self, points: Array) -> Array:
        return self._velocities(self._body_rows, self._root_rows, points)

    def step(self, joint_torque: Array, points: Array, forces: Array) -> None:
        arm = points - self._body_centres.take(self._body_rows, 0)
        wrenches = np.concatenate([forces, cross(arm, forces)], axis=1)
        if self._shared:
            parts, wrenches = wrenches, np.zeros((len(self._loaded[0]), 6))
            np.add.at(wrenches, self._body_of_sphere, parts)
        self._wrenches[self._loaded] = wrenches
        self._joint_torque[...] = joint_torque
        self._batch.step(stage=_KINEMATICS)
        if self._senses_self_contact:
            normal_force = self._sensors[:, GROUND_CONTACTS, 0, 0]
            np.maximum(self.peak_self_contact, normal_force, out=self.peak_self_contact)

    def touches(self) -> Touches:
        robots, slots = np.nonzero(self._sensors[:, :, 0, 0])
        force, places, normals, tangents = self._sensors[robots, slots].swapaxes(0, 1)
        axes = np.array([normals, tangents, cross(normals, tangents)])
        forces = np.einsum("ki,ikj->kj", force, axes)
        found = Touches(robots, places, forces, normals, slots >= GROUND_CONTACTS)
        answers = found._replace(forces=-forces, normals=-normals)
        return found.joined(answers.only(found.with_itself))

    def _velocities(self, body_rows: Array, root_rows: Array, points: Array) -> Array:
        """MuJoCo gives a body's motion about the whole robot's centre of mass."""
        motion = self._body_motions.take(body_rows, 0)
        arm = points - self._subtree_centres.take(root_rows, 0)
        velocities: Array = motion[..., 3:] + cross(motion[..., :3], arm)
        return velocities
