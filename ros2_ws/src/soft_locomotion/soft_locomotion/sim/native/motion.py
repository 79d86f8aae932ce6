"""Where a robot's links and spheres are, and how they move."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Link, Part, merge_parts
from soft_locomotion.robot.rotations import cross
from soft_locomotion.sim.native.spatial import axis_rotation, cross_motion, point_velocity
from soft_locomotion.sim.native.table import SPHERES, Batch
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Traced


@dataclass(frozen=True)
class LinkMotion:
    """Where a link is and how it moves, in the trunk's frame."""

    part: Part  # all its mass, in its own frame
    origin: Array  # (3,) m
    rotation: Array  # (3, 3)
    axis: Array  # (6,) spatial velocity per rad/s of its joint
    velocity: Array  # (6,)
    bias_acceleration: Array  # (6,) if neither the trunk nor any joint accelerates


class Motion:
    """The batch's state, and what follows from it.

    Attributes:
        rotation: (3, 3) from the trunk's frame to the ground's.
        trunk: (6,) its spatial velocity, to an observer who moves with its origin.
        centres: (spheres, 3) m in the trunk's frame. `each_leg` fills in those of the legs.
        carriers: (spheres, 6) likewise, the spatial velocity of the link that each is on.
    """

    def __init__(self, batch: Batch) -> None:
        self._batch, self.robot = batch, batch.model.robot
        self.position: Array = batch["position"][...]
        self.quaternion: Array = batch["quaternion"][...]
        self.velocity: Array = batch["velocity"][...]
        self.rotation = rotations.matrix(self.quaternion)
        self.trunk = np.concatenate([batch["trunk_angular_velocity"][...], np.zeros(3)])
        self.centres, self.carriers = (batch.flow.memory((SPHERES, size)) for size in (3, 6))
        for index, sphere in enumerate(self.robot.spheres):
            if sphere.leg is None:
                self.centres[index], self.carriers[index] = sphere.centre, self.trunk

    @contextlib.contextmanager
    def each_leg(self) -> Iterator[tuple[Traced, list[LinkMotion]]]:
        """Loop over the legs, giving each one's index and its links from the hip outward."""
        batch, robot = self._batch, self.robot
        tips = {(sphere.leg, sphere.link): index for index, sphere in enumerate(robot.spheres)}
        with batch.flow.loop(len(robot.legs)) as leg:
            motions = []
            origin, rotation, velocity, bias = np.zeros(3), np.eye(3), self.trunk, np.zeros(6)
            for joint, choices in enumerate(zip(*robot.legs, strict=True)):
                link = self._pick(choices, leg)
                origin = origin + rotation @ link.origin
                direction = rotation[:, link.axis]
                axis = np.concatenate([direction, cross(origin, direction)])
                rotation = rotation @ axis_rotation(link.axis, batch["joint_position"][leg, joint])
                turning = axis * batch["joint_velocity"][leg, joint]
                velocity, bias = velocity + turning, bias + cross_motion(velocity, turning)
                motions.append(LinkMotion(link.parts[0], origin, rotation, axis, velocity, bias))
                tip = batch.flow.pick([tips[each, joint] for each in range(len(choices))], leg)
                self.centres[tip], self.carriers[tip] = origin + rotation @ link.tip, velocity
            yield leg, motions

    def velocity_at(self, sphere: Traced, point: Array) -> Array:
        """Return (3,) m/s in the ground's frame of a sphere's `point`, m in the trunk's frame."""
        own: Array = self.rotation @ point_velocity(self.carriers[sphere], point)
        return self.velocity + own

    def _pick(self, links: Sequence[Link], leg: Traced) -> Link:
        """Return that leg's link, with its parts merged."""

        def picked(things: Sequence[object], *names: str) -> dict[str, Traced]:
            return {n: self._batch.flow.pick([getattr(t, n) for t in things], leg) for n in names}

        parts = [merge_parts(link.parts) for link in links]
        part = Part(**picked(parts, "mass", "centre", "inertia"))
        return dataclasses.replace(links[0], parts=(part,), **picked(links, "origin", "tip"))


def ground_to_world(batch: Batch) -> Array:
    """Return the (3, 3) rotation from the ground's frame."""
    return axis_rotation(1, -batch["slope_angle"][...])
