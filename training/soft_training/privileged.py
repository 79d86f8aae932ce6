"""The true values that only training sees: the estimator's targets and the critics' extras."""

import numpy as np

from soft_locomotion.evaluation.metrics import CONTACT_LOAD
from soft_locomotion.ground.laws import MixedLaw
from soft_locomotion.sim.interface import Scene, Snapshot
from soft_locomotion.util.arrays import Array

# The estimator's targets come first. A kind says how the quantity looks in a mirror.
KINDS = {
    "linear_velocity": "vector",
    "foot_clearance": "per_foot",
    "foot_contact": "per_foot",
    "foot_load": "per_foot",
    "ground_normal": "vector",
    "height": "scalar",
    "log_stiffness": "scalar",
    "log_damping": "scalar",
    "friction": "scalar",
    "delay": "scalar",
    "payload": "scalar",
}
SCENE_SIZE = 5
_LEAST_DAMPING = 1.0  # N s/m; a ground file may have none, which has no logarithm


def scene_values(scene: Scene) -> Array:
    """Return (SCENE_SIZE, n): the last rows of `privileged_values`, fixed for an episode."""
    law = MixedLaw.of(scene.law)
    soft, soil, is_soil = law.soft, law.soil, law.is_soil > 0.5
    stiffness = np.where(is_soil, soil.k_normal, soft.k_min)
    damping = np.maximum(np.where(is_soil, soil.b_normal, soft.c_down), _LEAST_DAMPING)
    friction = np.where(is_soil, soil.friction, soft.mu_k)
    return np.array(
        [np.log(stiffness), np.log(damping), friction, scene.delay, scene.variation.payload]
    )


def privileged_values(snapshot: Snapshot, of_scene: Array) -> Array:
    """Return (n, size) in the order of `KINDS`."""
    rows = [
        snapshot.linear_velocity.T,
        snapshot.foot_clearance.T,
        snapshot.foot_load.T > CONTACT_LOAD,
        np.minimum(snapshot.foot_load.T, 200.0),  # impacts on rigid ground would swamp the scale
        snapshot.ground_normal.T,
        snapshot.height[None],
        of_scene,
    ]
    return np.concatenate(rows, dtype=np.float32).T
