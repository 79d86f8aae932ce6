"""All that old recipe files, checkpoints and policies need, so that they keep their meaning.

A new recipe key goes into `_BEFORE_THE_KEY_EXISTED`, since checkpoints and policies hold their
whole recipe. A recipe file needs no such value: it takes missing keys from its base.
"""

from typing import Any

from soft_locomotion.files.settings import overlaid

_BEFORE_THE_KEY_EXISTED = {
    "task": "walking",
    "ground": {
        "softest_share": 0.0,
        "soil_share": 0.0,
        "young_modulus": [1e5, 1e8],
        "terrain_share": [[0.0, 0.0]],
        "terrain_seed": 0,
        "max_step": 0.0,
        "max_bump": 0.0,
        "focus": None,
        "focus_share": 0.6,
    },
    "robot": {"least_foot_gap": None},
    "standard_reward": {
        "bonuses": {},
        "penalties": {"standing_offset": 0.0, "target_jump": 0.0, "leg_crossing": 0.0},
    },
    "learner": {"critic_warmup": 0},
}
# These had the paper's names for the joints, where "hip" is the Go1's thigh.
_RENAMED_BANDS = {"roll_joint": "hip_angle", "hip_joint": "thigh_angle", "knee_joint": "calf_angle"}


def upgrade_recipe_file(values: dict[str, Any]) -> Any:
    """Return a recipe file's values under today's names."""
    section = values.get("barrier_reward")
    if not isinstance(section, dict) or not isinstance(section.get("bands"), dict):
        return values
    bands = _renamed(section["bands"], _RENAMED_BANDS)
    return values | {"barrier_reward": section | {"bands": bands}}


def upgrade_stored_recipe(values: dict[str, Any]) -> Any:
    """Return the whole recipe of a checkpoint or a policy with today's keys."""
    return upgrade_recipe_file(overlaid(_BEFORE_THE_KEY_EXISTED, values))


def upgrade_checkpoint(contents: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint of any version as today's."""
    agent = _renamed(contents["agent"], {"log_deviation": "log_std"})
    return contents | {"recipe": upgrade_stored_recipe(contents["recipe"]), "agent": agent}


def _renamed(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """An old name beside its new one stays, so that it is refused as an unknown key."""
    free = {old: new for old, new in names.items() if new not in values}
    return {free.get(key, key): value for key, value in values.items()}
