"""What a `Snapshot` is made of, worked out after the last step of a period."""

from collections.abc import Callable

import numpy as np

from soft_locomotion.ground.geometry import top_height
from soft_locomotion.robot import rotations
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.contact import surface_frame
from soft_locomotion.sim.native.lookups import each_block, floor_around, floor_under
from soft_locomotion.sim.native.motion import Motion, ground_to_world
from soft_locomotion.sim.native.spatial import point_velocity
from soft_locomotion.sim.native.table import FIRST_SLOTS, SHAPES, SPHERES, Batch
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.flow import Memory
from soft_locomotion.util.lanes import Traced, greatest, least

_UNLOADED = 1e-6  # N with which the floor's normal counts, so that a foot in the air has one


def read_out(batch: Batch, out: dict[str, Memory]) -> None:
    """Write the quantities of `READOUT`, and on a lattice those of `LATTICE_READOUT`."""
    now = Motion(batch)
    carriers = batch.flow.memory((SPHERES, 6))  # the spatial velocity of each one's link
    carriers[3 * len(now.robot.legs) :] = now.trunk
    with now.each_leg() as (leg, hip, motions):
        for link, motion in enumerate(motions):
            carriers[now.sphere(leg, link)] = hip.outer_motion(motion.velocity)

    def velocity_at(sphere: Traced, point: Array) -> Traced:
        return now.velocity + now.rotation @ point_velocity(carriers[sphere], point)

    half_slope = 0.5 * batch["slope_angle"][...]
    pitch = np.array([np.cos(half_slope), 0.0, -np.sin(half_slope), 0.0])
    out["quaternion"][...] = rotations.multiply(pitch, batch["quaternion"][...])
    out["angular_velocity"][...] = now.trunk[:3]
    for name in ("joint_position", "joint_velocity", "joint_torque", "specific_force"):
        out[name][...] = batch[name][...].ravel()
    out["reported_angle"][...] = (
        batch["joint_position"][...] + batch["encoder_error"][...]
    ).ravel()
    out["reported_speed"][...] = batch["reported_speed"][...].ravel()
    out["position"][...] = ground_to_world(batch) @ now.position
    out["linear_velocity"][...] = now.velocity @ now.rotation
    out["ground_normal"][...] = now.rotation[2]
    _read_feet(batch, now, velocity_at, _read_clearances(batch, now, out), out)
    _read_loads(batch, out)
    with batch.flow.loop(SPHERES * batch.settings.on_lattice) as sphere:
        radius = batch.flow.pick([each.radius for each in now.robot.spheres], sphere)
        lowest = now.centres[sphere] - now.rotation[2] * radius
        out["touch"][0, sphere] = now.position + now.rotation @ lowest
        out["touch"][1, sphere] = velocity_at(sphere, lowest)


def _read_clearances(batch: Batch, now: Motion, out: dict[str, Memory]) -> Memory:
    """Compare the feet and the trunk's spheres with the highest surface over them.

    Return the floor's normal under each, (8, 3).
    """
    flow, spheres = batch.flow, now.robot.spheres
    chosen = [0, 1, 2, 3, *(index for index, sphere in enumerate(spheres) if sphere.leg is None)]
    centres, normals = flow.memory((len(chosen), 3)), flow.memory((len(chosen), 3))
    tops, area = flow.memory((len(chosen),)), floor_around(batch)
    with flow.loop(len(chosen)) as index:
        centres[index] = centre = (
            now.position + now.rotation @ now.centres[flow.pick(chosen, index)]
        )
        tops[index], normals[index], _ = floor_under(batch, centre, area)
    x, y, _ = (centres[...] - now.position).T
    spread = np.sqrt(greatest(x * x + y * y))
    with flow.when(batch.settings.has_blocks > 0.0), each_block(batch, spread) as block:
        box, exists = block.box, block.exists
        for index in range(len(chosen)):
            top = top_height(box, *centres.afresh(index)[:2])
            tops[index] = np.where(exists & (top > tops[index]), top, tops[index])
    clearances = centres[:, 2] - tops[...] - [spheres[index].radius for index in chosen]
    out["height"][...] = now.position[2] - 0.25 * tops[:4].sum()
    out["foot_clearance"][...] = clearances[:4]
    out["trunk_clearance"][...] = least(clearances[4:])
    return normals


def _read_feet(
    batch: Batch,
    now: Motion,
    velocity_at: Callable[[Traced, Array], Array],
    floor_normals: Memory,
    out: dict[str, Memory],
) -> None:
    """Add up each foot's contacts with the ground. It slips across the mean of their normals."""
    flow, to_world = batch.flow, ground_to_world(batch)
    with flow.loop(4) as foot:
        force, load = flow.memory((3,), 0.0), flow.memory((), 0.0)
        pressed = flow.memory((3,), floor_normals[foot] * _UNLOADED)
        first = flow.pick(FIRST_SLOTS, foot)
        with flow.loop(first + batch["slots_used"][foot], first) as slot:
            rows = batch["slots"][slot]
            own = (rows[table.KEY] > 0.0) & (rows[table.SHAPE] == foot)
            normal, part = (np.where(own, rows[n], 0.0) for n in (table.NORMAL, table.FORCE))
            force[...] += part @ surface_frame(normal)
            load[...] += part[2]
            pressed[...] += normal * part[2]
        normal = pressed[...] * (1.0 / np.sqrt(pressed[...] @ pressed[...]))
        sole = now.centres[foot] - normal @ now.rotation * now.robot.foot_radius
        velocity = velocity_at(foot, sole)
        slip = velocity - normal * (normal @ velocity)
        out["foot_force"][foot], out["foot_load"][foot] = to_world @ force[...], load[...]
        out["foot_slip"][foot] = np.sqrt(slip @ slip)


def _read_loads(batch: Batch, out: dict[str, Memory]) -> None:
    flow = batch.flow
    loads, on_itself = flow.memory((SHAPES,), 0.0), flow.memory((), 0.0)
    with flow.each([used > 0.0 for used in batch["slots_used"][...]]) as group:
        first = flow.pick(FIRST_SLOTS, group)
        with flow.loop(first + batch["slots_used"][group], first) as slot:
            rows = batch["slots"][slot]
            load = np.where(rows[table.KEY] > 0.0, rows[table.FORCE][2], 0.0)
            on_itself[...] += np.where(group >= table.LIMBS, load, 0.0)
            for shape in range(SHAPES):
                on_it = (rows[table.SHAPE] == shape) | (rows[table.OTHER_SHAPE] == shape)
                loads[shape] += np.where(on_it, load, 0.0)
    out["shape_load"][...], out["self_load"][...] = loads[...], on_itself[...]
    # An edge can touch the trunk between its spheres, or from the side.
    shapes = enumerate(batch.model.robot.shapes)
    touching = sum(loads[index] for index, shape in shapes if shape.leg is None) > 0.0
    clearance = out["trunk_clearance"][...]
    out["trunk_clearance"][...] = np.where(touching, np.minimum(clearance, 0.0), clearance)
