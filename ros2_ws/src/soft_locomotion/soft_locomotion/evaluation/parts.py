"""The parts of an evaluation, and the conditions that each one runs."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.evaluation import climbing, crossing
from soft_locomotion.evaluation.conditions import Condition, Range
from soft_locomotion.evaluation.protocol import DELAY, grid_law, standard_grid
from soft_locomotion.files.resources import preset_names
from soft_locomotion.ground.files import Ground, SoilGround, load_ground
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot.files import load_robot
from soft_locomotion.sim.sensor_errors import SensorErrors

BASE = Condition("k_min 3000, c_down 100", grid_law(3000.0, 100.0))

_FIXED_COMMAND_EPISODES = 32
_START_WITHIN = 2.0  # m of a terrain's middle
_MAX_ROUTES = 16  # on one ground
_SPEEDS = (1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0)  # m/s
_SPEED_EPISODES = _LIFTED_EPISODES = 100
_RUN_UP = 2.0  # s
_SHOVE = 2.5  # m/s


class Sweep(NamedTuple):
    """One thing made harder step by step. `label` is its JSON key and `values` are in `unit`."""

    label: str
    unit: str
    values: tuple[float, ...]
    change: Callable[[Condition, float], dict[str, Any]]  # the condition's fields for a value


def _with_friction(base: Condition, friction: float) -> dict[str, Any]:
    if lattice := base.lattice:
        ratio = lattice.mu_s / lattice.mu_k if lattice.mu_k else 1.0
        return {"lattice": lattice.model_copy(update={"mu_k": friction, "mu_s": friction * ratio})}
    terrain = base.terrain
    if terrain is not None and terrain.all_laws:
        laws = tuple(law.with_friction(friction) for law in terrain.laws)
        blocks = tuple(replace(b, law=b.law.with_friction(friction)) for b in terrain.blocks)
        terrain = replace(terrain, laws=laws, blocks=blocks)
    return {"law": base.law.with_friction(friction), "terrain": terrain}


_SLOPES, _DELAYS = (0, 20, 30, 40, 50, 55, 60, 70), (0, 10, 20, 30, 40, 50, 60, 80)
SWEEPS = {
    "slope": Sweep("slope_percent", "%", _SLOPES, lambda _, percent: {"slope": percent / 100}),
    "delay": Sweep("delay_ms", "ms", _DELAYS, lambda _, ms: {"delay": (ms / 1000, ms / 1000)}),
    "friction": Sweep("friction", "", (1.0, 0.7, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05), _with_friction),
    "payload": Sweep("payload_kg", "kg", (0, 2, 4, 8, 12, 16, 20, 25), lambda _, m: {"payload": m}),
    "push": Sweep("push_m_s", "m/s", (0, 0.5, 1, 1.5, 2, 2.5, 3, 4), lambda _, v: {"push": v}),
}

_GOALS = (
    *("grid", "slope", "unseen", "stand", "slow", "gait", "calm", "soils"),
    *("sand", "climb", "speed", "shove", "motors", "lifted"),
)
_SWEEP_PARTS = tuple(f"sweep-{name}" for name in SWEEPS)
PARTS = (*_GOALS, "terrain", *_SWEEP_PARTS)
GROUPS = {"goals": _GOALS, "sweeps": _SWEEP_PARTS, "all": PARTS}

Plan = dict[str, list[Condition]]  # by part; a condition may be in several


def plan(
    names: Iterable[str], grounds: Sequence[tuple[str, Ground]] = (), delay: Range = DELAY
) -> Plan:
    """Return the conditions of those parts or groups of parts, and of the user's named grounds.

    The sweeps run on the first of those grounds, if there is one. `delay`, s, replaces the
    protocol's, in each condition that is not about a delay of its own.
    """
    own = [condition for ground in grounds for condition in _on_ground(*ground)]
    parts = {"grounds": [_grid()[0], *own]} if own else {}
    for part in expand_parts(names, PARTS, GROUPS):
        is_sweep = part in _SWEEP_PARTS
        parts[part] = _sweep(part, own[0] if own else BASE) if is_sweep else _CONDITIONS[part]()
    if "gait" in parts:
        parts["traces"] = [
            _at_command(ground, (0.5, 0.0, 0.0), 1) for ground in _rigid_and_mattress()
        ]
    if delay == DELAY:
        return parts
    moved = {
        c: replace(c, delay=delay) for each in parts.values() for c in each if c.delay == DELAY
    }
    return {part: [moved.get(c, c) for c in each] for part, each in parts.items()}


def expand_parts(
    names: Iterable[str], parts: Sequence[str], groups: Mapping[str, Sequence[str]]
) -> list[str]:
    """Return the parts that are named, or are in a named group, in the order of `parts`."""
    chosen: set[str] = set()
    for name in names:
        if name.lower() not in (*parts, *groups):
            raise SoftLocomotionError(f"unknown part '{name}'; {suggest(name, (*parts, *groups))}")
        chosen.update(groups.get(name.lower(), [name.lower()]))
    return [part for part in parts if part in chosen]


@functools.cache
def _grid() -> list[Condition]:
    keys = ("k_min", "c_down")
    return [
        Condition(name, law, {} if law.is_rigid else {key: getattr(law, key) for key in keys})
        for name, law in standard_grid().items()
    ]


def _corners() -> list[Condition]:
    rigid, *cells = _grid()
    return [rigid, cells[0], cells[4], cells[-5], cells[-1]]


def _rigid_and_mattress() -> list[Condition]:
    return [_grid()[0], _preset("mattress")]


def _preset(name: str) -> Condition:
    return Condition.on(name, load_ground(name))


def _unseen() -> list[Condition]:
    """Each lies beyond the default recipe in one respect."""
    law, tiles = grid_law(3000.0, 100.0), _tiles()
    noise = SensorErrors(
        tilt_noise=0.04, gyro_noise=0.2, joint_position_noise=0.01, joint_velocity_noise=1.0
    )
    offsets = SensorErrors(tilt_offset=0.06, gyro_bias=0.06, joint_zero_offset=0.05)
    return [
        Condition("uneven stiffness", law, terrain=tiles, start=_starts_on(tiles)),
        Condition("bouncy", replace(law, c_down=5.0, c_up=1.0)),
        Condition("slippery", law.with_friction(0.3)),
        Condition("payload", law, payload=4.0),
        Condition("long delay", law, delay=(0.04, 0.04)),
        Condition("noisy sensors", law, sensors=noise),
        Condition("miscalibrated sensors", law, sensors=offsets),
    ]


def _tiles() -> Terrain:
    """Return flat squares, narrower than the stance, each with one of the grid's stiffnesses."""
    laws = tuple(cell.law for cell in _grid() if cell.labels.get("c_down") == 100.0)
    side, count = 0.25, 81
    numbers = np.random.default_rng(0).integers(1, len(laws) + 1, (count, count), np.int32)
    corner = -0.5 * side * (count - 1)
    return Terrain((corner, corner), side, np.zeros((count, count), np.float32), numbers, laws)


def _stand() -> list[Condition]:
    grounds = [*_rigid_and_mattress(), *_corners()[1:]]
    return [replace(_at_command(g, (0.0, 0.0, 0.0)), name=g.name) for g in grounds]


def _slow() -> list[Condition]:
    commands = [(0.1, 0.0, 0.0), (-0.1, 0.0, 0.0), (0.0, 0.1, 0.0), (0.0, 0.0, 0.1)]
    return [
        _at_command(ground, command) for ground in _rigid_and_mattress() for command in commands
    ]


def _speeds() -> list[Condition]:
    return [
        replace(_at_command(ground, (speed, 0.0, 0.0), _SPEED_EPISODES), run_up=_RUN_UP)
        for ground in (*_rigid_and_mattress(), _preset("sand"))
        for speed in _SPEEDS
    ]


def _worn_motors() -> list[Condition]:
    robot = load_robot("go1_worn")
    return [
        replace(
            ground,
            name=f"{ground.name}, {name}",
            motors=robot.motors,
            sensors=robot.sensors,
            knee_strength=knee_strength,
        )
        for name, knee_strength in (("worn motors", 1.0), ("one weak knee", 1 / 3))
        for ground in _rigid_and_mattress()
    ]


def _lifted() -> list[Condition]:
    standing = _at_command(_grid()[0], (0.0, 0.0, 0.0), _LIFTED_EPISODES)
    return [replace(standing, name="lifted into the air", lifted=True)]


def _at_command(
    ground: Condition, command: tuple[float, float, float], episodes: int = _FIXED_COMMAND_EPISODES
) -> Condition:
    vx, vy, wz = ((value, value) for value in command)
    axes = zip(("vx {:g} m/s", "vy {:g} m/s", "wz {:g} rad/s"), command, strict=True)
    name = ", ".join([ground.name, *(text.format(value) for text, value in axes if value)])
    return replace(ground, name=name, command=(vx, vy, wz), max_episodes=episodes)


def _presets(wanted: Callable[[Ground], bool]) -> list[Condition]:
    grounds = [(name, load_ground(name)) for name in preset_names("grounds")]
    return [c for name, ground in grounds if wanted(ground) for c in _on_ground(name, ground)]


def _on_ground(name: str, ground: Ground) -> list[Condition]:
    """Return the protocol on that ground, and a walk along each of its routes."""
    plain = Condition.on(name, ground)
    terrain = plain.terrain
    routes = list(crossing.routes(ground, terrain).items()) if terrain else []
    left_out = "" if routes else "no crossing is tested, since the ground has no edge"
    if len(routes) > _MAX_ROUTES:
        left_out = f"only the {_MAX_ROUTES} highest of its {len(routes)} routes were walked"
    conditions = [replace(plain, crossing_left_out=left_out)]
    if terrain is None:
        return conditions
    conditions[0] = replace(conditions[0], start=_starts_on(terrain))
    for over, route in routes[:_MAX_ROUTES]:
        title = f"{name}, across {over}" if routes[1:] else f"{name}, across"
        ways = {title: route, f"{title} from the top": crossing.from_the_top(route, terrain)}
        conditions += [
            plain.along(called, way, crossing.SPEED) for called, way in ways.items() if way
        ]
    return conditions


def _starts_on(terrain: Terrain) -> tuple[tuple[float, float], tuple[float, float]]:
    low, high = terrain.extent
    (x, y), (along_x, along_y) = 0.5 * (low + high), np.minimum(0.5 * (high - low), _START_WITHIN)
    return (x - along_x, x + along_x), (y - along_y, y + along_y)


def _sweep(part: str, base: Condition) -> list[Condition]:
    name = part.removeprefix("sweep-")
    label, unit, values, change = SWEEPS[name]
    return [
        replace(base, name=f"{name} {v:g} {unit}".strip(), labels={label: v}, **change(base, v))
        for v in values
    ]


_CONDITIONS: dict[str, Callable[[], list[Condition]]] = {
    "grid": lambda: list(_grid()),
    "slope": lambda: [replace(BASE, name="51% slope", slope=0.51)],
    "unseen": _unseen,
    "stand": _stand,
    "slow": _slow,
    "gait": _corners,
    "calm": lambda: [_at_command(_grid()[0], (0.5, 0.0, 0.0))],
    "soils": lambda: _presets(lambda ground: isinstance(ground, SoilGround) and ground.is_uniform),
    "sand": lambda: [_preset("sand"), _preset("sand_loose")],
    "climb": climbing.climbs,
    "speed": _speeds,
    "shove": lambda: [replace(_preset("mattress"), name="mattress, shoved", push=_SHOVE)],
    "motors": _worn_motors,
    "lifted": _lifted,
    "terrain": lambda: _presets(lambda ground: not ground.is_uniform),
}
