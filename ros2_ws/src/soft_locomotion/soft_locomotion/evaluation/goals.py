"""What a policy should reach, and whether it does."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from soft_locomotion.control.contract import Contract
from soft_locomotion.evaluation.metrics import ERROR_UNIT, WORKING_ERROR, WORKING_FALL_RATE
from soft_locomotion.evaluation.protocol import PAPER_TRACKING_ERROR
from soft_locomotion.evaluation.statistics import Cell
from soft_locomotion.reports.text import show

GRID_ERROR = 0.075
SPEED_FALL_RATE = 0.05  # a speed counts as held while at most this share of the robots falls

Cells = Sequence[tuple[str, Cell]]  # each with its condition's name

# Where a measure's name in the JSON does not explain itself.
_PLAIN_NAMES = {
    "tracking error": f"tracking error, {ERROR_UNIT}",
    "fall rate": "share of robots that fall",
    "guard trips": "robots that would trip a guard",
    "guard trip rate": "share of robots that would trip a guard",
    "not crossed": "robots that do not get across",
    "share crossed": "share of robots that get across",
    "speed, m/s": "fastest speed that is held, m/s",
    "time to rest, s": "time until the legs are at rest, s",
    "share followed": "share of the command that is followed",
    "second difference, rad": "roughness of the joint targets, rad",
    "kp": "joint stiffness kp, N m/rad",
    "kd": "joint damping kd, N m s/rad",
}


@dataclass(frozen=True)
class GoalResult:
    """A goal, and the figure of the condition that does worst by it. The fields are JSON keys."""

    part: str
    measure: str
    goal: str
    value: float
    worst: str
    met: bool

    @property
    def plain_measure(self) -> str:
        """The measure in plain words, with its unit."""
        return _PLAIN_NAMES.get(self.measure, self.measure)

    @property
    def figure(self) -> str:
        """The value, as it is shown."""
        return "all fell" if math.isnan(self.value) else show(self.value)

    @property
    def is_about_falls(self) -> bool:
        """Whether the goal limits falls, or the emergency stops that end in one."""
        return self.measure in ("falls", "fall rate", "guard trips", "guard trip rate")

    def __str__(self) -> str:
        where = f" on {self.worst}" if self.worst else ""
        return f"{self.part}: {self.plain_measure}: {self.figure}{where} (goal: {self.goal})"


class _Goal(NamedTuple):
    measure: str
    attribute: str  # of a cell, or of the policy's contract
    highest: float = math.inf
    lowest: float = -math.inf
    on: str = "*"  # the pattern of the names of the part's conditions to which it applies

    def judge(self, part: str, cells: Sequence[tuple[str, Cell | Contract]]) -> GoalResult:
        values = [
            (n, getattr(cell, self.attribute)) for n, cell in cells if fnmatchcase(n, self.on)
        ]
        values = [(name, max(v) if isinstance(v, tuple) else v) for name, v in values]  # by joint
        name, value = max(values, key=lambda item: self._excess(item[1]))
        tied = self.on == "*" and len(values) > 1 and all(other == value for _, other in values)
        met = self._excess(value) <= 0.0
        return GoalResult(part, self.measure, str(self), value, "" if tied else name, met)

    def _excess(self, value: float) -> float:
        """A figure that is missing because every robot fell is the worst of all."""
        return math.inf if math.isnan(value) else max(self.lowest - value, value - self.highest)

    def __str__(self) -> str:
        if math.isinf(self.highest):
            return f"at least {self.lowest:g}"
        if math.isinf(self.lowest):
            return f"at most {self.highest:g}" if self.highest else "none"
        return f"{self.lowest:g} to {self.highest:g}"


_error = functools.partial(_Goal, "tracking error", "tracking_error")
_followed = functools.partial(_Goal, "share followed", "followed")
_crossed = functools.partial(_Goal, "share crossed", "share_crossed")
_speed = functools.partial(_Goal, "speed, m/s", "forward_speed_m_s")
_NO_FALL, _ALL_CROSS = _Goal("falls", "falls", 0), _Goal("not crossed", "not_crossed", 0)
# A tripped guard is an emergency stop, after which a walking robot falls.
_NO_TRIP = _Goal("guard trips", "guard_trips", 0)
_FEW_TRIPS = _Goal("guard trip rate", "guard_trip_rate", WORKING_FALL_RATE)
_GOALS = {
    "grid": (_error(GRID_ERROR), _NO_FALL, _NO_TRIP),
    "slope": (_error(0.20), _NO_FALL, _NO_TRIP),
    "unseen": (_error(0.13), _NO_FALL, _NO_TRIP),
    "stand": (
        _Goal("episodes with a step", "episodes_with_a_step", 0),
        _Goal("drift, m", "drift_m", 0.02),
        _NO_FALL,
    ),
    "slow": (
        _followed(lowest=0.9, highest=1.1, on="* m/s"),
        _followed(lowest=0.7, highest=1.3, on="* rad/s"),
        _NO_FALL,
    ),
    "gait": (
        _Goal("foot lift, m", "foot_lift_m", lowest=0.04),
        _Goal("mean power, W", "mean_power_w", 100.0),
        _Goal("second difference, rad", "target_second_difference_rad", 0.04),
        _NO_FALL,
    ),
    "calm": (_NO_FALL,),
    "soils": (_error(PAPER_TRACKING_ERROR), _NO_FALL),
    "sand": (_error(0.10, on="sand"), _error(0.16, on="sand_loose"), _NO_FALL, _NO_TRIP),
    "climb": (
        *(_crossed(lowest=0.98, on=f"mattress {cm} cm, *") for cm in (15, 20, 25)),
        _crossed(lowest=0.9, on="mattress 30 cm, *"),
        _crossed(lowest=0.9, on="sofa"),
        _crossed(lowest=0.98, on="rigid box *"),
        _FEW_TRIPS,
    ),
    "speed": (
        _speed(lowest=3.3, on="rigid, *"),
        _speed(lowest=2.5, on="mattress, *"),
        _speed(lowest=2.5, on="sand, *"),
    ),
    "shove": (_Goal("fall rate", "fall_rate", 0.02), _FEW_TRIPS),
    "motors": (_error(0.08, on="*worn motors"), _error(0.15, on="*weak knee"), _NO_FALL, _NO_TRIP),
    "lifted": (_Goal("time to rest, s", "rest_time_s", 1.0),),
}
_GAINS = (_Goal("kp", "kp", 40.0), _Goal("kd", "kd", 1.0))


def judge(parts: Mapping[str, Cells], contract: Contract) -> Iterator[GoalResult]:
    """Yield a result for each goal of the parts that were run."""
    for part, cells in parts.items():
        if part in ("grounds", "terrain"):
            yield from (result for named in cells for result in judge_ground(part, *named))
        elif part == "gait":  # the grid holds the gait's own grounds, and more
            yield from (goal.judge(part, parts.get("grid", cells)) for goal in _GOALS[part])
            yield from (goal.judge(part, [("", contract)]) for goal in _GAINS)
        elif part == "speed":
            yield from (goal.judge(part, [_fastest(cells, goal.on)]) for goal in _GOALS[part])
        else:
            yield from (goal.judge(part, cells) for goal in _GOALS.get(part, ()))


def _fastest(cells: Cells, pattern: str) -> tuple[str, Cell]:
    """Return the cell in which robots went fastest and stayed up; if none, the first at 0 m/s."""
    own = [(name, cell) for name, cell in cells if fnmatchcase(name, pattern)]
    held = [(name, cell) for name, cell in own if cell.downs / cell.episodes <= SPEED_FALL_RATE]
    none = own[0][0], replace(own[0][1], forward_speed_m_s=0.0)
    return max(held, key=lambda named: named[1].forward_speed_m_s or 0.0, default=none)


def judge_ground(part: str, name: str, cell: Cell) -> Iterator[GoalResult]:
    """Yield the results on one ground, or on one route over it."""
    own = _error(PAPER_TRACKING_ERROR) if cell.crossed is None else _ALL_CROSS
    for goal in (_NO_FALL, own, _NO_TRIP):
        yield goal.judge(part, [(name, cell)])


def works(cell: Cell) -> bool:
    """Whether a step of a sweep still counts as walking."""
    return cell.tracking_error <= WORKING_ERROR and cell.downs <= WORKING_FALL_RATE * cell.episodes
