"""MuJoCo as the engine of an explicit simulator."""

from xml.etree.ElementTree import SubElement, fromstring, tostring

import mujoco
import numpy as np
from mujoco import batch

from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.robot.rotations import cross
from soft_locomotion.sim.explicit.engine import Engine
from soft_locomotion.sim.interface import Variation
from soft_locomotion.util.arrays import Array

_FEET = tuple(f"{leg}_foot" for leg in LEG_NAMES)
_FLOOR_READINGS = 3 * len(_FEET)  # which come first among the sensors'
_TRUNK = 1  # the first body after the world
_EVERY_SHAPE = 2**31 - 1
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

    takes_height_fields = True

    def __init__(
        self, mjcf: str, count: int, threads: int = 1, senses_self_contact: bool = False
    ) -> None:
        """Compile `mjcf`: a floating robot whose sites are its spheres, and named feet."""
        self._model = model = mujoco.MjModel.from_xml_string(_with_floor(mjcf, senses_self_contact))
        threads = max(1, min(threads, count // _ROBOTS_PER_THREAD))
        kept = count <= _MOST_KEPT_WORKSPACES * threads
        self._batch = robots = batch.Batch(model, count, threads, persistent=kept)
        feet = [model.site(name).id for name in _FEET]
        self._sites = np.array(feet + [site for site in range(model.nsite) if site not in feet])
        self.radii: Array = model.site_size[self._sites, 0]
        self.position: Array = robots.bind("qpos")
        self.velocity: Array = robots.bind("qvel")
        self._joint_torque = robots.bind("qfrc_applied")[:, 6:]
        self._wrenches = robots.bind("xfrc_applied")
        self._site_positions = robots.bind("site_xpos")
        self._body_centres = robots.bind("xipos").reshape(-1, 3)
        self._body_motions = robots.bind("cvel").reshape(-1, 6)
        self._subtree_centres = robots.bind("subtree_com").reshape(-1, 3)
        self._sensors = robots.bind("sensordata")
        self._senses_self_contact = senses_self_contact
        self.peak_self_contact = np.zeros(count)
        self.watch(np.zeros(0, int), np.zeros(0, int))

    def joint_index(self, name: str) -> int:
        """Return a joint's place among the joints, which leave out the trunk's free one."""
        return int(self._model.joint(name).id) - 1

    def sphere_index(self, name: str) -> int:
        """Return a site's place among the spheres."""
        return int(np.flatnonzero(self._sites == self._model.site(name).id)[0])

    def configure(
        self, robots: Array, variation: Variation, gravity: Array, floor_friction: Array
    ) -> None:
        """A payload is spread as the trunk's own mass is."""
        model, expand = self._model, self._batch.expand
        scale = np.repeat(np.c_[variation.leg_mass_scale], model.nbody, axis=1)
        scale[:, _TRUNK] = 1.0 + variation.payload / model.body_mass[_TRUNK]
        expand("body_mass")[robots] = model.body_mass * scale
        expand("body_inertia")[robots] = model.body_inertia * scale[..., None]
        expand("body_ipos")[robots, _TRUNK] = model.body_ipos[_TRUNK] + variation.trunk_shift
        expand("dof_armature")[robots] = model.dof_armature * np.c_[variation.rotor_inertia_scale]
        expand("opt.gravity")[robots] = gravity
        floor, touched = model.geom("floor").id, np.where(np.isnan(floor_friction), 0, _EVERY_SHAPE)
        expand("geom_conaffinity")[robots, floor] = touched
        expand("body_conaffinity")[robots, 0] = touched
        expand("geom_friction")[robots, floor, 0] = np.nan_to_num(floor_friction)
        self._batch.set_const(robots)
        self._batch.forward(robots, _KINEMATICS)

    def set_state(self, robots: Array, position: Array, velocity: Array) -> None:
        self.position[robots], self.velocity[robots] = position, velocity
        self._batch.bind("qacc_warmstart")[robots] = 0.0
        self._batch.forward(robots, _KINEMATICS)

    def centres(self) -> Array:
        centres: Array = self._site_positions[:, self._sites]
        return centres

    def foot_velocities(self, soles: Array) -> Array:
        first = np.arange(len(soles))[:, None] * self._model.nbody
        calves = self._model.site_bodyid[self._sites[: len(_FEET)]]
        return self._velocities(first + calves, first + _TRUNK, soles)

    def watch(self, robots: Array, spheres: Array) -> None:
        model, sites = self._model, self._sites[spheres]
        self._site_rows = robots * model.nsite + sites
        self._body_rows = robots * model.nbody + model.site_bodyid[sites]
        self._root_rows = robots * model.nbody + _TRUNK
        loaded, self._body_of_sphere = np.unique(self._body_rows, return_inverse=True)
        self._shared = len(loaded) < len(sites)  # as the trunk is by its corners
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
            normal_force = np.abs(self._sensors[:, _FLOOR_READINGS])
            np.maximum(self.peak_self_contact, normal_force, out=self.peak_self_contact)

    def floor_forces(self) -> Array:
        forces: Array = self._sensors[:, :_FLOOR_READINGS].reshape(-1, len(_FEET), 3).copy()
        return forces

    def _velocities(self, body_rows: Array, root_rows: Array, points: Array) -> Array:
        """MuJoCo gives a body's motion about the whole robot's centre of mass."""
        motion = self._body_motions.take(body_rows, 0)
        arm = points - self._subtree_centres.take(root_rows, 0)
        velocities: Array = motion[..., 3:] + cross(motion[..., :3], arm)
        return velocities


def _with_floor(mjcf: str, senses_self_contact: bool) -> str:
    """Add a plane that touches nothing until it is told to, and make constraints nearly rigid."""
    model = fromstring(mjcf)
    SubElement(model, "size", memory="256K")
    option = SubElement(model, "option", cone="elliptic", impratio="100")
    # A run that diverges has to show, and not start over. One or two shapes need no hierarchy.
    SubElement(option, "flag", autoreset="disable", midphase="disable", island="disable")
    default = SubElement(model, "default")
    SubElement(default, "geom", solref="0.002 1")
    SubElement(default, "joint", solreflimit="0.004 1")
    floor = {"type": "plane", "size": "0 0 1", "contype": "0", "conaffinity": "0", "priority": "1"}
    SubElement(SubElement(model, "worldbody"), "geom", floor, name="floor")
    sensors = SubElement(model, "sensor")
    for foot in _FEET:
        SubElement(sensors, "contact", geom1="floor", geom2=foot, data="force", reduce="netforce")
    if senses_self_contact:
        within = {"subtree1": "trunk", "subtree2": "trunk"}
        SubElement(sensors, "contact", within, data="force", reduce="maxforce")
    return tostring(model, encoding="unicode")
