"""One time step of a batch of robots."""

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY
from soft_locomotion.sim.native.dynamics import VelocityChange
from soft_locomotion.sim.native.ground_search import GroundSearch
from soft_locomotion.sim.native.joints import joint_terms, report_speeds
from soft_locomotion.sim.native.motion import Motion, ground_to_world
from soft_locomotion.sim.native.search import Search
from soft_locomotion.sim.native.self_search import search_self
from soft_locomotion.sim.native.solver import solve
from soft_locomotion.sim.native.table import Batch
from soft_locomotion.util.arrays import Numeric


def advance(batch: Batch, time_step: Numeric, elapsed: Numeric) -> None:
    """Take one semi-implicit Euler step, `elapsed` s into the control period."""
    torque, added_inertia = joint_terms(batch, time_step, elapsed)
    now = Motion(batch)
    change = VelocityChange(batch, now, torque, added_inertia, time_step)
    search = Search(batch, now, change.tip_speeds[...], time_step)
    GroundSearch(search).run()
    with batch.flow.when(batch.settings.body_contact > 0.0):
        search_self(search)
    gravity = ground_to_world(batch)[2] * -GRAVITY
    solve(search, change, gravity, time_step)

    of_trunk = change.of_trunk()
    with batch.flow.loop(4) as leg:
        speeds = batch["joint_velocity"][leg] + change.of_leg(leg, of_trunk)
        batch["joint_velocity"][leg] = speeds
        batch["joint_position"][leg] += speeds * time_step
    report_speeds(batch, time_step)
    free = 1.0 - batch["held"][...]  # or else rounding would let a held trunk drift
    velocity = (now.velocity + gravity * time_step + now.rotation @ of_trunk[3:]) * free
    angular_velocity = (now.trunk[:3] + of_trunk[:3]) * free
    turn = np.array([1.0, *(angular_velocity * (0.5 * time_step))])
    quaternion = rotations.multiply(batch["quaternion"][...], turn)
    batch["position"][...] = now.position + velocity * time_step
    batch["quaternion"][...] = quaternion * (1.0 / np.sqrt(quaternion @ quaternion))
    batch["velocity"][...] = velocity
    batch["trunk_angular_velocity"][...] = angular_velocity
    batch["specific_force"][...] = of_trunk[3:] * (1.0 / time_step)
