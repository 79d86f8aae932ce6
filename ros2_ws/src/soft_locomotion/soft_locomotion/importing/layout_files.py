"""Reading a layout: from our file, from rl_sar's YAML, or from the metadata that mjlab writes."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from soft_locomotion.control.contract import Contract
from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.files.resources import find_preset_or_file, preset_names
from soft_locomotion.files.settings import Settings, parse_settings, read_yaml
from soft_locomotion.importing.layout import BY_JOINT, Layout, joint_order
from soft_locomotion.robot.description import JOINT_NAMES

_MJLAB_TERMS = {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "joint_pos": "joint_position",
    "joint_vel": "joint_velocity",
    "actions": "last_action",
}
_MJLAB_BY_JOINT = {
    "stand_pose": "default_joint_pos",
    "kp": "joint_stiffness",
    "kd": "joint_damping",
    "action_scale": "action_scale",
}
# Each with the key of its scale.
_RL_SAR_TERMS = {
    "lin_vel": ("linear_velocity", "lin_vel_scale"),
    "ang_vel": ("angular_velocity", "ang_vel_scale"),
    "gravity_vec": ("gravity", None),
    "commands": ("command", "commands_scale"),
    "dof_pos": ("joint_position", "dof_pos_scale"),
    "dof_vel": ("joint_velocity", "dof_vel_scale"),
    "actions": ("last_action", None),
}
_RL_SAR_BOUNDS = {"lowest_action": "clip_actions_lower", "highest_action": "clip_actions_upper"}


class _OwnLayout(Settings):
    """The layout of a network that was trained on our own observations and actions."""

    contract: Contract


def load_layout(name: str | Path, metadata: Mapping[str, str]) -> Layout | Contract:
    """Return a shipped layout or a file's; a contract if the network needs no translation.

    Args:
        name: of a shipped layout, or a path.
        metadata: the ONNX file's, which holds most of mjlab's layout.
    """
    if name == "rl_sar":
        raise SoftLocomotionError("for rl_sar, give --layout the config.yaml beside the policy")
    path = find_preset_or_file(name, "layouts", "layout")
    values = read_yaml(path, "layout")
    if "contract" in values:
        return parse_settings(_OwnLayout, values, path).contract
    section = next(iter(values.values()), None)
    if len(values) == 1 and isinstance(section, dict) and "observations" in section:
        return parse_settings(Layout, _from_rl_sar(section, path), path)
    if (base := values.pop("base", None)) is not None:
        if base not in (shipped := preset_names("layouts")):
            raise SoftLocomotionError(
                f"{path}: unknown base '{base}'; {suggest(str(base), shipped)}"
            )
        return parse_settings(Layout, changed(_shipped(base, metadata), values), path)
    if str(name).lower() in preset_names("layouts"):
        return parse_settings(Layout, _shipped(path.stem, metadata), f"the layout {name}")
    return parse_settings(Layout, values, path)


def changed(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `changes`. If they reorder the joints, each keeps its pose and gains."""
    values = dict(base)
    with contextlib.suppress(ValueError, KeyError):  # validation will name a bad list
        old, new = joint_order(base["joints"]), joint_order(changes["joints"])
        for key in BY_JOINT:
            if isinstance(own := base.get(key), list | tuple) and len(own) == len(old):
                values[key] = [own[old.index(joint)] for joint in new]
    return values | dict(changes)


def _shipped(name: str, metadata: Mapping[str, str]) -> dict[str, Any]:
    values = read_yaml(find_preset_or_file(name, "layouts", "layout"), "layout")
    return values | _from_mjlab(metadata) if name == "mjlab" else values


def _from_mjlab(metadata: Mapping[str, str]) -> dict[str, Any]:
    """Lists are separated by commas, and lists within them by semicolons."""

    def by_term(key: str, default: str) -> list[list[float]]:
        entries = metadata.get(f"observation_terms_{key}", ",".join([default] * len(names)))
        return [[*map(float, entry.split(";"))] for entry in entries.split(",")]

    with _reading("the file's mjlab metadata"):
        names = metadata["observation_names"].split(",")
        columns = by_term("scale", "1"), by_term("clip", "-inf;inf"), by_term("history_length", "0")
        observation = [
            {
                "term": _MJLAB_TERMS.get(name, name),
                "scale": scale,
                "clip": [min(max(end, -1e9), 1e9) for end in clip],
                "frames": [*range(min(max(int(length), 1), 1000))][::-1],
            }
            for name, scale, clip, (length,) in zip(names, *columns, strict=True)
        ]
        by_joint = {
            ours: [*map(float, metadata[theirs].split(","))]
            for ours, theirs in _MJLAB_BY_JOINT.items()
        }
        return {
            "joints": metadata["joint_names"].split(","),
            "observation": observation,
            **by_joint,
        }


def _from_rl_sar(section: dict[str, Any], path: Path) -> dict[str, Any]:
    """rl_sar reads its robot's base.yaml first, and then the policy's config.yaml over it."""
    base_path = path.absolute().parent.parent / "base.yaml"
    base: dict[str, Any] = {}
    if base_path.exists():
        base = next(iter(read_yaml(base_path, "layout").values()), {})
    elif not {"dt", "decimation"} <= section.keys():
        raise SoftLocomotionError(
            f"{path}: rl_sar keeps the period in {base_path}, which is missing; put it there, or "
            "add its dt and decimation to this file"
        )
    with _reading(str(path)):
        values = base | section
        joints = values.get("joint_names", JOINT_NAMES)
        terms = [_RL_SAR_TERMS.get(name, (name, None)) for name in values["observations"]]
        priority = values.get("observations_history_priority", "time")
        return {
            "joints": [joints[index] for index in values["joint_mapping"]],
            "period": round(float(values["dt"]) * int(values["decimation"]), 9),
            "observation": [
                {"term": name, "scale": values[key] if key else 1} for name, key in terms
            ],
            "frames": values.get("observations_history") or [0],
            "grouped_by": "frame" if priority == "time" else priority,
            "observation_limit": values["clip_obs"],
            "stand_pose": values["default_dof_pos"],
            "kp": values["rl_kp"],
            "kd": values["rl_kd"],
            "action_scale": values["action_scale"],
            **{ours: values[key] for ours, key in _RL_SAR_BOUNDS.items() if values.get(key)},
        }


@contextlib.contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise SoftLocomotionError(f"{source}: {error} is missing") from None
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise SoftLocomotionError(f"{source}: a value is not as expected: {error}") from None
