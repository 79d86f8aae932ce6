"""A condition's episodes, summed up with 95% confidence intervals."""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.crossing import STAGES
from soft_locomotion.evaluation.episodes import Episodes
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.extras import needs_extra

with needs_extra("report"):
    from scipy import special

_TAIL = 0.025


@dataclass(frozen=True)
class Cell:
    """One condition's figures, under their JSON keys. Means leave out falls; NaN if all fell."""

    tracking_error: float
    tracking_error_ci95: tuple[float, float]
    falls: int
    episodes: int
    fall_rate_ci95: tuple[float, float]
    mean_sinkage_m: float
    mean_power_w: float
    foot_lift_m: float  # of the foot that lifts least
    least_foot_lift_m: float  # the same in the worst episode
    target_second_difference_rad: float
    drift_m: float | None  # at zero command, in the worst episode
    episodes_with_a_step: int | None  # at zero command
    followed: float | None  # at another fixed command, the share of it that is reached
    crossed: int | None  # episodes that got on, across and off, and stayed up
    got_on: int | None  # None for those that start on top
    reached_far_edge: int | None
    crossing_time_s: float | None  # from the command until off, of those that crossed
    forward_speed_m_s: float | None  # after a run-up
    swing_height_m: float  # the mean peak of a swing, of the foot that lifts most
    peak_joint_speed_rad_s: float  # the mean of each episode's greatest
    rest_time_s: float | None  # until the legs of a lifted robot stay at rest, in the worst episode
    guard_trips: int  # episodes without a fall in which the power or the torque guard would trip
    guard_load: float  # the highest share of either's limit in those without a fall

    @property
    def fall_rate(self) -> float:
        """The share of episodes with a fall."""
        return self.falls / self.episodes

    @property
    def downs(self) -> int:
        """The episodes that would leave a robot on the ground: by a fall, or by a guard's stop."""
        return self.falls + self.guard_trips

    @property
    def guard_trip_rate(self) -> float:
        """The share of episodes that stayed up here, but would end in an emergency stop."""
        return self.guard_trips / self.episodes

    @property
    def not_crossed(self) -> int | None:
        """The episodes on a route that fell, got stuck or strayed from it."""
        return None if self.crossed is None else self.episodes - self.crossed

    @property
    def share_crossed(self) -> float:
        """The share of episodes that got on, across and off, and stayed up."""
        return (self.crossed or 0) / self.episodes

    @property
    def failed_stages(self) -> dict[str, int]:
        """The stages of a route at which episodes failed, each with their number."""
        on = self.episodes if self.got_on is None else self.got_on
        left = (self.episodes, on, self.reached_far_edge or 0, self.crossed or 0)
        lost = {stage: left[index] - left[index + 1] for index, stage in enumerate(STAGES)}
        return {stage: count for stage, count in lost.items() if count and self.crossed is not None}


def summarise_cell(condition: Condition, episodes: Episodes) -> Cell:
    """Return the figures of one condition."""
    up, count, command = episodes[~episodes.fell], len(episodes.fell), condition.fixed_command
    falls = count - len(up.fell)
    standing = command is not None and not command.any() and not condition.lifted
    followed, route = None, condition.route
    crossed = up[up.stages == len(STAGES)]
    if command is not None and command.any():
        followed = _mean(up.velocity @ command / (command @ command))
    return Cell(
        tracking_error=_mean(up.tracking_error),
        tracking_error_ci95=mean_interval(up.tracking_error),
        falls=falls,
        episodes=count,
        fall_rate_ci95=rate_interval(falls, count),
        mean_sinkage_m=_mean(up.sinkage),
        mean_power_w=_mean(up.power),
        foot_lift_m=min(map(_mean, up.foot_lift.T)),
        least_foot_lift_m=float(min(up.foot_lift.ravel(), default=math.nan)),
        target_second_difference_rad=math.sqrt(_mean(np.square(up.roughness))),
        drift_m=float(episodes.displacement.max()) if standing else None,
        episodes_with_a_step=int(episodes.lifted_a_foot.sum()) if standing else None,
        followed=followed,
        crossed=len(crossed.fell) if route else None,
        got_on=int((episodes.stages >= 1).sum()) if route and not route.from_top else None,
        reached_far_edge=int((episodes.stages >= 2).sum()) if route else None,
        crossing_time_s=_mean(crossed.crossing_time) if route else None,
        forward_speed_m_s=_mean(up.velocity[:, 0]) if condition.run_up else None,
        swing_height_m=max(map(_mean, up.foot_lift.T)),
        peak_joint_speed_rad_s=_mean(up.peak_joint_speed),
        rest_time_s=float(episodes.rest_time.max()) if condition.lifted else None,
        guard_trips=int((up.guard_load > 1.0).sum()),
        guard_load=float(max(up.guard_load, default=math.nan)),
    )


def paired_difference(one: Episodes, other: Episodes) -> tuple[float, tuple[float, float]]:
    """Return one's tracking error less the other's, with its interval, where both stayed up."""
    differences = (one.tracking_error - other.tracking_error)[~(one.fell | other.fell)]
    return _mean(differences), mean_interval(differences)


def mean_interval(values: Array) -> tuple[float, float]:
    """Return Student's interval for the mean; NaN for fewer than two values."""
    if len(values) < 2:
        return math.nan, math.nan
    standard_error = values.std(ddof=1) / math.sqrt(len(values))
    half = float(special.stdtrit(len(values) - 1, 1.0 - _TAIL) * standard_error)
    return _mean(values) - half, _mean(values) + half


def rate_interval(events: int, trials: int) -> tuple[float, float]:
    """Return the Clopper-Pearson interval for a rate, which holds at zero events too."""
    rest = trials - events
    low = special.betaincinv(events, rest + 1, _TAIL) if events else 0.0
    high = special.betaincinv(events + 1, rest, 1.0 - _TAIL) if rest else 1.0
    return float(low), float(high)


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else math.nan
