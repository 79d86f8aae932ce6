"""Which of a bag's sources can tell how the trunk is tilted, and when the robot fell.

An IMU's orientation is not used if it never changes, or if it contradicts its accelerometer. If the
IMU is not level as the walk begins, another source decides whether it is mounted so.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.bags.analysis import poses, tracking
from soft_locomotion.bags.analysis.poses import dots, is_upright, unit
from soft_locomotion.bags.analysis.run import Inertial, Run, interpolated, latest, smoothed
from soft_locomotion.evaluation.metrics import FALL_TILT
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY, Robot
from soft_locomotion.robot.kinematics import resting_height
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array

_ALIGNED = 0.9  # the cosine between two verticals that agree
_START = 0.5  # s
_STRIDE = 0.5  # s over which an accelerometer reads little but gravity
_TURNING = 0.1  # rad/s, well beyond a gyroscope's bias
_CONSTANT = 1e-6
_BELLY_DOWN = 0.01  # m of trunk above the lowest sole; a folded robot's feet barely reach past it
_ONE_FALL = 1.0  # s that the robot has to be up for another fall to count
_GLITCH = 0.05  # s; no robot falls and is up again so soon


@dataclass(frozen=True)
class Tilt:
    """One source's vertical."""

    topic: str
    time: Array  # (n,) s
    up: Array  # (n, 3) unit vectors in the trunk's frame

    @property
    def changes(self) -> bool:
        """Whether it ever does. If not, the source may be unable to show a fall."""
        return bool(np.ptp(self.up, axis=0).max() > _CONSTANT)

    def at(self, time: Array) -> Array:
        """Return the (n, 3) vertical at other times."""
        return interpolated(self.time, self.up, time)

    def agrees_with(self, other: "Tilt") -> bool:
        """Return whether the two are alike for most of the time."""
        return bool(np.median(dots(self.up, other.at(self.time))) > _ALIGNED)


def _tilts(run: Run) -> list[Tilt]:
    """Return the vertical by each source that has one; failing all, by the accelerometer."""
    found = [tilt for tilt in (_of_imu(run), *_of_motions(run)) if tilt]
    felt = None if any(tilt.changes for tilt in found) else _of_accelerometer(run)
    return [*found, felt] if felt and _at_start(run, felt)[2] > _ALIGNED else found


def starts_level(run: Run) -> bool:
    """Return whether the IMU has z up as the walk begins."""
    tilt = _of_imu(run) or _of_accelerometer(run)
    return tilt is not None and bool(_at_start(run, tilt)[2] > _ALIGNED)


def truth_agrees_with_imu(run: Run) -> bool:
    """Return whether the measured pose has the trunk's axes and z up, as far as the IMU tells."""
    truth, tilt = run.truth, _of_imu(run)
    if truth is None or truth.quaternion is None or tilt is None:
        return True
    return tilt.agrees_with(Tilt("", truth.time, rotations.up_in_body(truth.quaternion)))


def check_imu(run: Run) -> None:
    """Take from the run's IMU what its own readings or the other sources refute, with a note."""
    if (imu := run.imu) is None:
        return
    tilt, felt, others = _of_imu(run), _of_accelerometer(run), _of_motions(run)
    if tilt and _is_frozen(imu, run):
        run.imu = dataclasses.replace(imu, quaternion=None)
        run.reject("attitude", f"the orientation on {tilt.topic} never changes as the robot moves")
    elif tilt and felt and not tilt.agrees_with(felt) and np.median(tilt.up[:, 2]) <= _ALIGNED:
        run.imu = dataclasses.replace(imu, quaternion=None)
        run.reject("attitude", f"the orientation on {tilt.topic} contradicts its accelerometer")
    elif tilt:
        _check_mounting(run, imu, tilt, others)
        if (since := _stuck_since(imu)) is not None and not any(o.changes for o in others):
            run.doubt(
                f"the orientation on {tilt.topic} stands still from {since:.1f} s while its "
                "gyroscope turns, so a fall may not show"
            )
    if run.imu and (force := run.imu.specific_force) is not None and (known := _tilts(run)):
        # An accelerometer with other axes or units would spoil the feet's loads.
        upward = dots(force, known[0].at(run.imu.time))
        if run.imu.quaternion is None and known[0].topic == run.topics["imu"]:
            return
        if abs(upward.mean() / GRAVITY - 1.0) > 0.5:
            run.imu = dataclasses.replace(run.imu, specific_force=None)


def _check_mounting(run: Run, imu: Inertial, tilt: Tilt, others: list[Tilt]) -> None:
    """An IMU that is not level as the walk begins is on a fallen robot, or is mounted so."""
    assert imu.quaternion is not None
    if (start := _at_start(run, tilt))[2] > _ALIGNED:
        return
    level = [other for other in others if _at_start(run, other)[2] > _ALIGNED]
    askew = f"{tilt.topic} is tilted by {math.degrees(math.acos(max(start[2], -1.0))):.0f} degrees"
    if witness := next((other for other in level if other.changes), None):
        run.imu = Inertial(imu.time, None, None, None)
        run.reject("attitude", f"{askew} where {witness.topic} is level, so it has other axes")
    elif is_upright(start) or is_upright(tilt.up).mean() > 0.9 or (others and not level):
        return
    elif level and _holds_still(tilt, start):
        turned = rotations.multiply(imu.quaternion, poses.inverse(poses.onto_z(start)))
        run.imu = Inertial(imu.time, turned, None, None)
        run.notes.append(f"{askew} where {level[0].topic} is level, and is taken to be mounted so")
    elif level or is_upright(tilt.up).mean() < 0.5:
        run.imu = Inertial(imu.time, None, None, None)
        run.reject("attitude", f"{askew} from the start: it has other axes, or the robot lay so")


def _holds_still(tilt: Tilt, start: Array) -> bool:
    """A vertical that wanders off as the robot turns is not that of a mounting."""
    cosine = tilt.up @ start
    return bool(((cosine < _ALIGNED) & (cosine > math.cos(FALL_TILT))).mean() < 0.05)


def _is_frozen(imu: Inertial, run: Run) -> bool:
    """A driver without a filter sends the same orientation all the time."""
    assert imu.quaternion is not None
    signs = [motion.quaternion for motion in (run.truth, run.estimate) if motion]
    moves = any(
        values is not None and np.ptp(values, axis=0).max() > 0.01
        for values in (*signs, imu.specific_force)
    )
    turns = imu.angular_velocity is not None and np.abs(imu.angular_velocity).max() > 0.01
    return len(imu.time) > 2 and not np.ptp(imu.quaternion, axis=0).any() and (moves or turns)


def _stuck_since(imu: Inertial) -> float | None:
    """Return the s from which the orientation first repeats itself through a clear turn."""
    if imu.quaternion is None or imu.angular_velocity is None:
        return None
    fresh = np.flatnonzero(np.r_[True, np.diff(imu.quaternion, axis=0).any(axis=1)])
    steps = imu.angular_velocity * np.diff(imu.time, append=imu.time[-1])[:, None]
    turned = np.linalg.norm(np.add.reduceat(steps, fresh), axis=1)
    lasted = np.maximum.reduceat(imu.time, fresh) - imu.time[fresh]
    stuck = fresh[(lasted > _STRIDE) & (turned > _TURNING * lasted)]
    return float(imu.time[stuck[0]]) if len(stuck) else None


def _at_start(run: Run, tilt: Tilt) -> Array:
    first = tilt.time[np.argmax(tracking.is_walking(run, tilt.time))]
    return unit(np.median(tilt.up[(tilt.time >= first) & (tilt.time < first + _START)], axis=0))


def _of_imu(run: Run) -> Tilt | None:
    if run.imu is None or run.imu.quaternion is None:
        return None
    return Tilt(run.topics.get("imu", ""), run.imu.time, rotations.up_in_body(run.imu.quaternion))


def _of_motions(run: Run) -> list[Tilt]:
    found = []
    for role, motion in (("mocap", run.truth), ("odom", run.estimate)):
        if motion and motion.quaternion is not None:
            up = rotations.up_in_body(motion.quaternion)
            tilt = Tilt(run.topics.get(role, ""), motion.time, up)
            if tilt.changes or motion.position[:, 2].any():  # or it is odometry in the plane
                found.append(tilt)
    return found


def _of_accelerometer(run: Run) -> Tilt | None:
    imu = run.imu
    if imu is None or imu.specific_force is None or not np.ptp(imu.specific_force, axis=0).any():
        return None
    force = smoothed(imu.time, imu.specific_force, _STRIDE)
    size = np.median(np.linalg.norm(force, axis=1))
    # Some drivers count in g; others take gravity out, and what is left points nowhere.
    if not any(abs(size / gravity - 1.0) < 0.2 for gravity in (GRAVITY, 1.0)):
        return None
    return Tilt(run.topics.get("imu", ""), imu.time, unit(force))


def find_falls(run: Run, robot: Robot) -> tuple[Array, list[str]] | None:
    """Return the s of each fall, and why there may be more or fewer; None without an attitude.

    As in the simulator, a fall is a tilt over `FALL_TILT`, by any source, or the trunk on the
    ground. A bag does not know the ground, so tilt is from the vertical, and the lowest sole stands
    for the surface. The trunk counts only where the modes tell a collapse from lying down.
    """
    if not (sources := _tilts(run)):
        return None
    toppled = [_toppled(run, tilt) for tilt in sources]
    times = np.sort(np.concatenate([*toppled, _collapsed(run, robot)]))
    doubts = [
        f"{tilt.topic} shows a fall at {down[0]:.1f} s, and {other.topic} does not"
        for tilt, down in zip(sources, toppled, strict=True)
        for other in sources
        if len(down) and other.changes and (other.at(down)[:, 2] > _ALIGNED).all()
    ]
    if "attitude" in run.lacks and not any(tilt.changes for tilt in sources):
        doubts.append(f"{sources[0].topic} never tilts at all, so it may be unable to show a fall")
    seen = np.sort(np.concatenate([[0.0, run.duration], *(tilt.time for tilt in sources)]))
    if blind := (gaps := np.diff(seen))[gaps > tracking.LONGEST_INTERVAL].sum():
        lack = f"the bag has no orientation for {blind:.1f} s"
        doubts.append(f"{lack}, in which a fall would not show")
    return times[np.diff(times, prepend=-np.inf) > _ONE_FALL], doubts


def _toppled(run: Run, tilt: Tilt) -> Array:
    down = ~is_upright(tilt.up)
    starts, ends = np.flatnonzero(np.diff(np.r_[False, down, False])).reshape(-1, 2).T
    lasting = np.r_[tilt.time, np.inf][ends] - tilt.time[starts] > _GLITCH
    down[down] = np.repeat(lasting, ends - starts)
    if run.modes:  # a robot that is switched off may be carried about at any angle
        excused = [Mode.PASSIVE.value, Mode.GETTING_UP.value]  # and getting up is no second fall
        down &= ~np.isin(run.modes.held(tilt.time), excused)
    return np.compress(down, tilt.time)


def _collapsed(run: Run, robot: Robot) -> Array:
    if not (run.modes and run.joints and run.joints.has_our_signs):
        return np.zeros(0)
    names, time = run.modes.values, run.joints.time
    upright = np.isin(names, [Mode.STANDING.value, Mode.WALKING.value])
    collapsing = (names == Mode.EMERGENCY_STOP.value) & np.r_[False, upright[:-1]]
    watched = (upright | collapsing)[np.maximum(latest(run.modes.time, time), 0)]
    belly = resting_height(run.joints.position, robot) - 0.5 * robot.trunk_size[2]
    return np.compress(watched & (belly < _BELLY_DOWN), time)
