"""What a policy should reach, and whether it does."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from soft_locomotion.control.contract import Contract
from soft_locomotion.evaluation.metrics import ERROR_UNIT, WORKING_ERROR, WORKING_FALL_RATE
from soft_locomotion.evaluation.protocol import PAPER_TRACKING_ERROR
from soft_locomotion.evaluation.statistics import Cell
from soft_locomotion.reports.text import show

GRID_ERROR = 0.10

Cells = Sequence[tuple[str, Cell]]  # each with its condition's name

# Where a measure's name in the JSON does not explain itself.
_PLAIN_NAMES = {
    "tracking error": f"tracking error, {ERROR_UNIT}",
    "fall rate": "share of robots that fall",
    "not crossed": "robots that do not get across",
    "share followed": "share of the command that is followed",
    "second difference, rad": "roughness of the joint targets, rad",
    "kp": "joint stiffness kp, N m/rad",
    "kd": "joint damping kd, N m s/rad",
}


@dataclass(frozen=True)
class Verdict:
    """A goal, and the figure of the condition that does worst by it."""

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
        """Whether the goal limits falls."""
        return self.measure in (_NO_FALL.measure, _FEW_FALLS.measure)

    def __str__(self) -> str:
        where = f" on {self.worst}" if self.worst else ""
        return f"{self.part}: {self.plain_measure}: {self.figure}{where} (goal: {self.goal})"


@dataclass(frozen=True)
class _Goal:
    measure: str
    figure: Callable[[Cell], float | None]
    lowest: float = -math.inf
    highest: float = math.inf

    def judge(self, part: str, cells: Cells) -> Verdict:
        figures = [(name, self.figure(cell)) for name, cell in cells]
        values = [(name, math.nan if value is None else value) for name, value in figures]
        name, value = max(values, key=lambda item: self._excess(item[1]))
        tied = len(values) > 1 and all(other == value for _, other in values)
        met = self._excess(value) <= 0.0
        return Verdict(part, self.measure, self._text(), value, "" if tied else name, met)

    def _excess(self, value: float) -> float:
        """A figure that is missing because every robot fell is the worst of all."""
        return math.inf if math.isnan(value) else max(self.lowest - value, value - self.highest)

    def _text(self) -> str:
        if math.isinf(self.highest):
            return f"at least {self.lowest:g}"
        if math.isinf(self.lowest):
            return f"at most {self.highest:g}" if self.highest else "none"
        return f"{self.lowest:g} to {self.highest:g}"


def _error(highest: float) -> _Goal:
    return _Goal("tracking error", lambda cell: cell.tracking_error, highest=highest)


_NO_FALL = _Goal("falls", lambda cell: cell.falls, highest=0)
_FEW_FALLS = _Goal("fall rate", lambda cell: cell.falls / cell.episodes, highest=WORKING_FALL_RATE)
_ALL_CROSS = _Goal("not crossed", lambda cell: cell.not_crossed, highest=0)
_GOALS = {
    "grid": (_error(GRID_ERROR), _NO_FALL),
    "slope": (_error(WORKING_ERROR), _FEW_FALLS),
    "unseen": (_error(0.13), _NO_FALL),
    "stand": (
        _Goal("episodes with a step", lambda cell: cell.episodes_with_a_step, highest=0),
        _Goal("drift, m", lambda cell: cell.drift_m, highest=0.02),
        _NO_FALL,
    ),
    "slow": (_Goal("share followed", lambda cell: cell.followed, 0.7, 1.3), _NO_FALL),
    "gait": (
        _Goal("foot lift, m", lambda cell: cell.foot_lift_m, lowest=0.04),
        _Goal("mean power, W", lambda cell: cell.mean_power_w, highest=100.0),
        _Goal("second difference, rad", lambda c: c.target_second_difference_rad, highest=0.04),
        _NO_FALL,
    ),
    "soils": (_error(PAPER_TRACKING_ERROR), _NO_FALL),
}
_HIGHEST_GAINS = {"kp": 40.0, "kd": 1.0}


def judge(parts: Mapping[str, Cells], contract: Contract) -> Iterator[Verdict]:
    """Yield a verdict for each goal of the parts that were run."""
    for part, cells in parts.items():
        if part in ("grounds", "terrain"):
            yield from (verdict for named in cells for verdict in judge_ground(part, *named))
        if part == "gait":
            cells = parts.get("grid", cells)  # which holds the gait's own grounds
        for goal in _GOALS.get(part, ()):
            yield goal.judge(part, cells)
        if part == "gait":
            for name, highest in _HIGHEST_GAINS.items():
                gain = getattr(contract, name)
                yield Verdict(part, name, f"at most {highest:g}", gain, "", gain <= highest)


def judge_ground(part: str, name: str, cell: Cell) -> Iterator[Verdict]:
    """Yield the verdicts on one ground, or on one route over it."""
    for goal in (_NO_FALL, _error(PAPER_TRACKING_ERROR) if cell.crossed is None else _ALL_CROSS):
        yield goal.judge(part, [(name, cell)])


def works(cell: Cell) -> bool:
    """Whether a step of a sweep still counts as walking."""
    return cell.tracking_error <= WORKING_ERROR and cell.falls <= WORKING_FALL_RATE * cell.episodes
