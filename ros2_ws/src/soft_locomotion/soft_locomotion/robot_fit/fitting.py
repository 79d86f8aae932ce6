"""From recordings to fitted values, their uncertainty, and a test on data that was held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.description import Robot
from soft_locomotion.robot_fit.dynamics import Dynamics
from soft_locomotion.robot_fit.recording import Recording, split, thinned
from soft_locomotion.robot_fit.replay import Replay
from soft_locomotion.robot_fit.solver import Evidence, Solver
from soft_locomotion.robot_fit.unknowns import OF_THE_RECORDING, Unknowns
from soft_locomotion.robot_fit.windows import Windows, cut
from soft_locomotion.util.arrays import Array

# Windows of hanging and of walking, at the most.
_ROUGH, _FINE, _TESTED = (24, 16), (96, 64), (40, 40)
_BETTER = 0.75  # of the error
_NEGLIGIBLE = 0.002  # rad
_DETERMINED = 0.5  # of its prior spread, which the data has to bring a value's uncertainty under
_CLEAR = 3.0  # standard deviations from its default, at which a value is kept even so


@dataclass(frozen=True)
class Trial:
    """Windows that the fit did not see. Errors are rad, as `Replay.errors` gives them."""

    windows: Windows
    before: Array  # (windows, 12, times)
    after: Array

    def rms(self, rows: Array | slice = slice(None)) -> tuple[float, float]:
        """Return the root mean square error, rad, before and after, in some of the windows."""
        before, after = (np.square(each[rows]).mean() for each in (self.before, self.after))
        return math.sqrt(before), math.sqrt(after)

    @property
    def gains_much(self) -> bool:
        """Whether the fitted robot is clearly the better one."""
        before, after = self.rms()
        return after < min(_BETTER * before, before - _NEGLIGIBLE)


@dataclass(frozen=True)
class Fit:
    """The values are in the order of `unknowns`."""

    recordings: Sequence[Recording]
    unknowns: Unknowns
    values: Array
    determined: Array  # the others keep their default
    covariance: Array  # as if all were free, so a default that is kept widens what depends on it
    floor: Array  # the standard deviations that come on top of it; see `Unknowns.floor`
    seen: Windows
    trial: Trial


def fit_robot(
    recordings: Sequence[Recording], robot: Robot, tests: Sequence[Recording] = ()
) -> Fit:
    """Fit to `recordings`, starting from `robot`. Test on `tests`, or else on held-out parts."""
    everything = [*recordings, *tests]
    seen, unseen = split(everything, len(recordings), robot)
    unknowns = Unknowns(robot, [each.name for each in everything])
    values = _rough_fit(cut(everything, thinned(seen, *_ROUGH)), robot, unknowns, steps=6)

    windows, free = cut(everything, thinned(seen, *_FINE)), np.ones(len(values), bool)
    solver = Solver(Dynamics(windows, robot, values[unknowns.rows["encoder_offset"]]), unknowns)
    values, evidence = solver.improve(values, free, steps=6)
    covariance = evidence.covariance(unknowns.prior(values), free)
    determined = _determined(values, evidence, unknowns)
    if determined.any() and not determined.all():
        values = np.where(determined, values, unknowns.default)
        values, _ = solver.improve(values, determined, steps=3)

    covariance = covariance * np.outer(unknowns.spread, unknowns.spread)
    floor = evidence.floor * unknowns.spread
    trial = _trial(cut(everything, thinned(unseen, *_TESTED)), robot, unknowns, values)
    return Fit(everything, unknowns, values, determined, covariance, floor, windows, trial)


def quick_trial(recording: Recording, robot: Robot) -> Trial:
    """Return how far `robot` is from a recording, and how near a rough fit would come."""
    seen, unseen = (
        cut([recording], thinned(places, 12, 12)) for places in split([recording], 1, robot)
    )
    unknowns = Unknowns(robot, [recording.name])
    return _trial(unseen, robot, unknowns, _rough_fit(seen, robot, unknowns, steps=3))


def _rough_fit(windows: Windows, robot: Robot, unknowns: Unknowns, steps: int) -> Array:
    offsets = unknowns.default[unknowns.rows["encoder_offset"]]
    solver = Solver(Dynamics(windows, robot, offsets), unknowns)
    values = solver.with_best_delays(unknowns.default)
    return solver.improve(values, np.ones(len(values), bool), steps, expect_alike=False)[0]


def _determined(values: Array, evidence: Evidence, unknowns: Unknowns) -> Array:
    """Give up the least known value, until the rest are known. They then stand in for it."""
    prior, free = unknowns.prior(values), np.ones(len(values), bool)
    change = np.abs(values - unknowns.default) / unknowns.spread
    while free.any():
        deviation = np.sqrt(np.diag(evidence.covariance(prior, free)) + evidence.floor**2) * free
        deviation[change > _CLEAR * deviation] = 0.0
        if deviation.max() < _DETERMINED:
            break
        free[deviation.argmax()] = False
    return free


def _trial(windows: Windows, robot: Robot, unknowns: Unknowns, values: Array) -> Trial:
    before, rows, errors = unknowns.default.copy(), unknowns.rows, []
    for name in OF_THE_RECORDING:
        before[rows[name]] = values[rows[name]]
    dynamics = None
    for candidate in map(unknowns.candidate, (before, values)):
        offset = np.asarray(candidate.motors.encoder_offset)
        if dynamics is None or not np.allclose(offset, dynamics.encoder_offset):
            dynamics = Dynamics(windows, robot, offset)
        errors.append(Replay(dynamics, candidate).errors([candidate])[..., 0])
    return Trial(windows, *errors)
