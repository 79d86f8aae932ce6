"""When the robot fell, by every source that can tell."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.bags.analysis import attitude, poses, tracking
from soft_locomotion.bags.analysis.run import Run, latest
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array

_BELLY_DOWN = 0.01  # m of trunk above the lowest sole; a folded robot's feet barely reach past it
_ONE_FALL = 1.0  # s that the robot has to be up for another fall to count
_GLITCH = 0.05  # s; no robot falls and is up again so soon


@dataclass(frozen=True)
class Falls:
    """The falls of a run, and why there may have been more or fewer."""

    times: Array  # (m,) s
    doubts: list[str]


def find_falls(run: Run) -> Falls | None:
    """Return the falls, or None if the bag has no attitude.

    As in the simulator, a fall is a tilt over `FALL_TILT` or the trunk on the ground. A bag does
    not know the ground, so tilt is from the vertical and the lowest sole stands for the surface.
    The trunk counts only where the modes tell a collapse from lying down.
    """
    if not (tilts := attitude.tilts(run)):
        return None
    toppled = [_toppled(run, tilt) for tilt in tilts]
    times = np.sort(np.concatenate([*toppled, _collapsed(run)]))
    doubts = [
        f"{tilt.topic} shows a fall at {down[0]:.1f} s, and {other.topic} does not"
        for tilt, down in zip(tilts, toppled, strict=True)
        for other in tilts
        if len(down) and other.changes and (other.at(down)[:, 2] > attitude.ALIGNED).all()
    ]
    if "attitude" in run.lacks and not any(tilt.changes for tilt in tilts):
        doubts.append(f"{tilts[0].topic} never tilts at all, so it may be unable to show a fall")
    seen = np.sort(np.concatenate([[0.0, run.duration], *(tilt.time for tilt in tilts)]))
    if blind := (gaps := np.diff(seen))[gaps > tracking.LONGEST_INTERVAL].sum():
        doubts.append(
            f"the bag has no orientation for {blind:.1f} s, in which a fall would not show"
        )
    return Falls(times[np.diff(times, prepend=-np.inf) > _ONE_FALL], doubts)


def _toppled(run: Run, tilt: attitude.Tilt) -> Array:
    down = ~poses.is_upright(tilt.up)
    starts, ends = np.flatnonzero(np.diff(np.r_[False, down, False])).reshape(-1, 2).T
    lasting = np.r_[tilt.time, np.inf][ends] - tilt.time[starts] > _GLITCH
    down[down] = np.repeat(lasting, ends - starts)
    if run.modes:  # a robot that is switched off may be carried about at any angle
        down &= run.modes.held(tilt.time) != Mode.PASSIVE.value
    times: Array = tilt.time[down]
    return times


def _collapsed(run: Run) -> Array:
    if not (run.modes and run.joints and run.joints.has_our_signs):
        return np.zeros(0)
    names, time = run.modes.values, run.joints.time
    upright = np.isin(names, [Mode.STANDING.value, Mode.WALKING.value])
    collapsing = (names == Mode.EMERGENCY_STOP.value) & np.r_[False, upright[:-1]]
    watched = (upright | collapsing)[np.maximum(latest(run.modes.time, time), 0)]
    times: Array = time[watched & (_belly_height(run.joints.position) < _BELLY_DOWN)]
    return times


def _belly_height(joint_position: Array) -> Array:
    """Return how far the lowest sole reaches below the trunk's underside, m, on any slope."""
    robot = go1()
    sole = foot_positions(joint_position)[:, 2::3].min(axis=1) - robot.foot_radius
    height: Array = -sole - 0.5 * robot.trunk_size[2]
    return height
