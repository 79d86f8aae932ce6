"""Where a robot's links and spheres are, and how they move."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import merge_parts
from soft_locomotion.robot.rotations import cross
from soft_locomotion.sim.native.spatial import Frame, Inertia, axis_rotation, point_acceleration
from soft_locomotion.sim.native.table import SPHERES, Batch
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Traced


@dataclass(frozen=True)
class LinkMotion:
    """Where a link is and how it moves, in its hip's frame.

    There, each joint turns about x or y, so most products with its axis are zero. A link's origin
    is the point of its joint's axis with y = 0. For the hip and the thigh, that is the frame's own.
    """

    inertia: Inertia  # about its origin
    origin: Array  # (3,) m
    tip: Array  # (3,) m, the centre of its sphere
    axis: Array  # (6,) spatial velocity per rad/s of its joint
    velocity: Array  # (6,)
    # If neither the trunk nor any joint accelerates:
    angular_acceleration: Array  # (3,) rad/s2
    acceleration: Array  # (3,) m/s2 of its origin


class Motion:
    """The batch's state, and what follows from it.

    Attributes:
        centres: (spheres, 3) m in the trunk's frame. `each_leg` fills in those of the legs.
    """

    def __init__(self, batch: Batch) -> None:
        self._batch, self.robot = batch, batch.model.robot
        self._rotation = batch.flow.memory((3, 3), rotations.matrix(batch["quaternion"][...]))
        self.centres = batch.flow.memory((SPHERES, 3))
        for index, sphere in enumerate(self.robot.spheres):
            if sphere.leg is None:
                self.centres[index] = sphere.centre

    @property
    def position(self) -> Traced:
        """(3,) m of the trunk's origin, in the ground's frame."""
        return self._batch["position"].afresh()

    @property
    def velocity(self) -> Traced:
        """(3,) m/s, likewise."""
        return self._batch["velocity"].afresh()

    @property
    def rotation(self) -> Traced:
        """(3, 3) from the trunk's frame to the ground's."""
        return self._rotation.afresh()

    @property
    def trunk(self) -> Array:
        """(6,) the trunk's spatial velocity, to an observer who moves with its origin."""
        return np.concatenate([self._batch["trunk_angular_velocity"].afresh(), np.zeros(3)])

    @contextlib.contextmanager
    def each_leg(self) -> Iterator[tuple[Traced, Frame, list[LinkMotion]]]:
        """Loop over the legs, giving each one's index, hip frame and links from the hip outward."""
        batch, robot = self._batch, self.robot
        with batch.flow.loop(len(robot.legs)) as leg:
            roll, thigh, knee = batch["joint_position"][leg]
            angles = batch.flow.interleaved([(0, roll), (1, thigh), (1, thigh + knee)])
            turns = list(itertools.starmap(axis_rotation, angles))
            hip = Frame(batch.flow.pick([links[0].origin for links in robot.legs], leg), turns[0])
            origin, motions, turns[0] = np.zeros(3), [], np.eye(3)
            velocity, spin_up = hip.inner_motion(self.trunk), np.zeros(3)
            acceleration = cross(velocity[:3], velocity[3:])
            for joint, rotation in enumerate(turns):
                inertia, tip = self._link(leg, joint)
                direction, arm = np.eye(3)[robot.legs[0][joint].axis], rotation @ tip
                axis = np.concatenate([direction, cross(origin, direction)])
                turning = axis * batch["joint_velocity"][leg, joint]
                velocity, spin_up = velocity + turning, spin_up + cross(velocity[:3], turning[:3])
                inertia, tip = Frame(np.zeros(3), rotation).outer_inertia(inertia), origin + arm
                motions.append(
                    LinkMotion(inertia, origin, tip, axis, velocity, spin_up, acceleration)
                )
                self.centres[self.sphere(leg, joint)], arm[1] = hip.outer_point(tip), 0.0
                origin = origin + arm
                acceleration = acceleration + point_acceleration(velocity[:3], spin_up, arm)
            yield leg, hip, motions

    def sphere(self, leg: Traced, link: int) -> Traced:
        """Return the index of the sphere at the tip of a link of that leg."""
        spheres = enumerate(self.robot.spheres)
        return self._batch.flow.pick([index for index, s in spheres if s.link == link], leg)

    def _link(self, leg: Traced, joint: int) -> tuple[Inertia, Array]:
        """Return a link's inertia and its (3,) tip, m, from its origin and in its own axes."""
        choices = []
        for links in self.robot.legs:
            part, aside = merge_parts(links[joint].parts), links[0].tip * (joint > 0)
            body = Inertia.of_body(part.mass, part.centre + aside, part.inertia)
            choices.append((*vars(body).values(), links[joint].tip + aside))
        *fields, tip = (self._batch.flow.pick(each, leg) for each in zip(*choices, strict=True))
        return Inertia(*fields), tip


def ground_to_world(batch: Batch) -> Array:
    """Return the (3, 3) rotation from the ground's frame."""
    return axis_rotation(1, -batch["slope_angle"][...])
