"""All that old recipe files, checkpoints and policies need, so that they keep their meaning.

A new recipe key goes into `_BEFORE_THE_KEY_EXISTED`, since checkpoints and policies hold their
whole recipe. A recipe file needs no such value: it takes missing keys from its base.
"""

import copy
from typing import Any

from soft_locomotion.files.settings import overlaid

_BEFORE_THE_KEY_EXISTED = {
    "task": "walking",
    "ground": {
        "softest_share": 0.0,
        "soil_share": 0.0,
        "young_modulus": [1e5, 1e8],
        "sand_share": 0.0,
        "sigma_flat": [1e6, 1e7],
        "sigma_cone": [2e5, 6e5],
        "terrain_share": [[0.0, 0.0]],
        "terrain_seed": 0,
        "max_step": 0.0,
        "max_bump": 0.0,
        "focus": None,
        "focus_share": 0.6,
    },
    "commands": {"run_share": 0.0, "run_speed": [[0.0, 1.0]]},
    "climbing": {
        "share": [[0.0, 0.0]],
        "height": [0.04, 0.38],
        "first_height": 0.08,
        "last_height": 0.38,
        "success_share": 0.5,
        "soft_share": 0.75,
        "steered_share": 0.9,
        "speed": [0.3, 1.0],
        "askew": 0.45,
        "progress_share": 0.5,
        "standard_reward": 12.0,
        "barrier_reward": 0.5,
        "style_share": 0.1,
        "hint_weight": [[0.0, 0.0]],
        "discount": 0.99,
        "gae_lambda": 0.95,
        "min_deviation": 0.0,
    },
    "robot": {
        "max_knee_load": 30.0,  # a low trunk used to end the episode
        "max_self_load": None,
        "strength_spread": 0.0,
        "weak_share": 0.0,
        "weak_strength": [0.3, 0.8],
        "torque_lag": [0.0, 0.0],
        "speed_filter_scale": [1.0, 1.0],
        "backlash": [0.0, 0.0],
        "friction_per_torque": [0.0, 0.0],
        "held_share": 0.0,
        "shoves_per_second": 0.0,
        "shove_speed": [[0.0, 1.0]],
    },
    "standard_reward": {
        "bonuses": {},
        "style_scale": [[0.0, 1.0]],
        "smoothness_scale": [[0.0, 1.0]],
        "penalties": {
            "standing_offset": 0.0,
            "target_jump": 0.0,
            "leg_crossing": 0.0,
            "self_contact": 0.0,
        },
    },
    "learner": {
        "optimiser": "adam",
        "critic_warmup": 0,
        "critic_details": False,
        "velocity_weight": 0.0,
        "split_advantages": False,
        "added_observations": [],
        "anchor_weight": 0.0,
    },
}
# These had the paper's names for the joints, where "hip" is the Go1's thigh.
_RENAMED_BANDS = {"roll_joint": "hip_angle", "hip_joint": "thigh_angle", "knee_joint": "calf_angle"}
_SELF_CONTACT_WEIGHT = 5.0  # the finetune recipe's


def upgrade_recipe_file(values: dict[str, Any]) -> Any:
    """Return a recipe file's values under today's names."""
    values = copy.deepcopy(values)
    if values.get("base") in ("polish", "refine"):  # both were changes to this one
        values["base"] = "finetune"
    if bands := _section(values, "barrier_reward", "bands"):
        values["barrier_reward"]["bands"] = _renamed(bands, _RENAMED_BANDS)
    # Before legs collided, close feet could end an episode. Now their contact is charged for.
    if "least_foot_gap" in (robot := _section(values, "robot")):
        weight = 0.0 if robot.pop("least_foot_gap") is None else _SELF_CONTACT_WEIGHT
        values = overlaid({"standard_reward": {"penalties": {"self_contact": weight}}}, values)
    return values


def upgrade_stored_recipe(values: dict[str, Any]) -> Any:
    """Return the whole recipe of a checkpoint or a policy with today's keys."""
    return overlaid(_BEFORE_THE_KEY_EXISTED, upgrade_recipe_file(values))


def upgrade_checkpoint(contents: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint of any version as today's."""
    agent = _renamed(contents["agent"], {"log_deviation": "log_std"})
    return contents | {"recipe": upgrade_stored_recipe(contents["recipe"]), "agent": agent}


def _section(values: Any, *path: str) -> dict[str, Any]:
    """Return the keys at that path. What is malformed is left for the recipe to refuse."""
    for key in path:
        values = values.get(key) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}


def _renamed(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """An old name beside its new one stays, so that it is refused as an unknown key."""
    free = {old: new for old, new in names.items() if new not in values}
    return {free.get(key, key): value for key, value in values.items()}
