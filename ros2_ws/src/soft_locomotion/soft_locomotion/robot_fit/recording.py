"""What a fit needs of a run, and which parts of it are fitted to and tested on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import GRAVITY, Robot
from soft_locomotion.robot.kinematics import foot_jacobians
from soft_locomotion.util.arrays import Array

WINDOW = 0.3  # s that are replayed at a time
BEFORE, AFTER = 0.145, 0.075  # s around a window that have to be recorded too
ADVICE = "record `identify` with the robot hanging, or 20 s of walking"
_LONGEST_GAP = 0.032  # s between two samples or commands
_MOST_MISSED = 6.5  # usual intervals between two samples
_MOVING = 0.01  # rad that some joint and some target cover in a window
_HANGING, _STANDING = 0.25, 0.5  # shares of the weight on the feet: at the most, and at the least
_HELD_OUT = 0.2
_FEWEST = 10  # windows


@dataclass(frozen=True)
class Recording:
    """One run. Times are s, and rise."""

    name: str
    time: Array  # (n,)
    angle: Array  # (n, 12) rad
    speed: Array | None  # (n, 12) rad/s, as the motors report it
    up: Array  # (n, 3) the vertical, in the trunk's frame
    angular_velocity: Array  # (n, 3) rad/s in the trunk's frame
    specific_force: Array  # (n, 3) m/s2 in the trunk's frame
    usable: Array  # (n,) whether the commands are known, and only the feet can touch anything
    command_time: Array  # (m,)
    target: Array  # (m, 12) rad
    kp: Array  # (m, 12) N m/rad
    kd: Array  # (m, 12) N m s/rad
    has_accelerometer: bool = True  # or else `specific_force` is gravity alone
    response: float = 0.0  # s from a sample to the `command_time` of the policy's answer
    lead: float = 0.0  # s by which a simulator's angles are ahead of its speeds and its clock
    notes: tuple[str, ...] = ()

    def whole_windows(self) -> Array:
        """Return the s at which windows begin that are usable, and have no gap."""
        time, sent = self.time, self.command_time
        if len(time) < 2:
            return np.zeros(0)
        rows = np.searchsorted(sent, time, side="right") - 1
        good = self.usable & (rows >= 0) & (time - sent[rows] <= _LONGEST_GAP)
        intervals = np.diff(time)
        longest = min(_MOST_MISSED * np.median(intervals), _LONGEST_GAP)
        joined = good[1:] & good[:-1] & (intervals <= longest)
        edges = np.flatnonzero(np.diff(np.r_[False, joined, False])).reshape(-1, 2)
        stretches = (np.arange(a + BEFORE, b - WINDOW - AFTER, WINDOW) for a, b in time[edges])
        return np.concatenate([np.zeros(0), *stretches])

    def moves(self, starts: Array) -> Array:
        """Return whether both the targets and the joints move in each of those windows."""
        moves = np.ones(len(starts), bool)
        for times, angles in ((self.time, self.angle), (self.command_time, self.target)):
            spans = np.searchsorted(times, starts[:, None] + [0.0, WINDOW])
            moves &= np.array([np.ptp(angles[a:b], axis=0).max() > _MOVING for a, b in spans], bool)
        return moves

    def share_on_feet(self, starts: Array, robot: Robot) -> Array:
        """Return roughly the share of the robot's weight that its feet bear in each window."""
        rows = np.searchsorted(self.time, starts[:, None] + np.linspace(0.0, WINDOW, 31)).ravel()
        sent = np.searchsorted(self.command_time, self.time[rows], side="right") - 1
        torque = self.kp[sent] * (self.target[sent] - self.angle[rows])
        # Each joint's lever, m, under a vertical force.
        levers = (foot_jacobians(self.angle[rows], robot) * self.up[rows, None, None]).sum(axis=-1)
        loads = (torque.reshape(-1, 4, 3) * levers).sum(axis=-1) / (levers**2 + 1e-4).sum(axis=-1)
        share: Array = -loads.sum(axis=1).reshape(-1, 31).mean(axis=1) / (robot.mass * GRAVITY)
        return share


Place = tuple[int, float, bool]  # of a window: its recording, its start, s, and whether it hangs


def split(
    recordings: Sequence[Recording], fitted: int, robot: Robot
) -> tuple[list[Place], list[Place]]:
    """Return the windows to fit to and to test on, or refuse a recording that has too few.

    The first `fitted` recordings are fitted to, and the others tested on. If there are no others,
    the last fifth of each one's hanging and of its walking is held out.
    """
    seen, unseen = list[Place](), list[Place]()
    for source, recording in enumerate(recordings):
        for hangs, starts in _useful_windows(recording, robot).items():
            count = round(len(starts) * (1.0 - _HELD_OUT * (fitted == len(recordings))))
            places = [(source, start, hangs) for start in starts.tolist()]
            seen += places[: count * (source < fitted)]
            unseen += places[count * (source < fitted) :]
    return seen, unseen


def thinned(places: Sequence[Place], hanging: int, walking: int) -> list[Place]:
    """Return at most so many windows of each kind, evenly spread."""
    kept = []
    for hangs, most in ((True, hanging), (False, walking)):
        kind = [place for place in places if place[2] == hangs]
        kept += [
            kind[row] for row in np.linspace(0, len(kind) - 1, min(most, len(kind)), dtype=int)
        ]
    return kept


def _useful_windows(recording: Recording, robot: Robot) -> dict[bool, Array]:
    def refuse_few(count: int, fault: str, advice: str = ADVICE) -> None:
        if count < _FEWEST:
            fault = fault.format(f"{count * WINDOW:.1f} s")
            raise SoftLocomotionError(
                f"{recording.name} {fault}, and a fit needs {_FEWEST * WINDOW:g} s; {advice}"
            )

    if len(recording.time) > 1 and (period := np.median(np.diff(recording.time))) > _LONGEST_GAP:
        fault = f"has only {1 / period:.3g} joint states a second"
        raise SoftLocomotionError(f"{recording.name} {fault}; record at least 50")
    starts = recording.whole_windows()
    refuse_few(len(starts), "is too short: it has {} of walking or hanging without a gap")
    starts = starts[recording.moves(starts)]
    refuse_few(len(starts), "shows a robot that hardly moved: its joints followed targets for {}")
    share = recording.share_on_feet(starts, robot)
    hanging, standing = starts[share < _HANGING], starts[share > _STANDING]
    refuse_few(len(hanging) + len(standing), "has {} in which the feet bear all the weight or none")
    if not recording.has_accelerometer:
        advice = "record the IMU too, or `identify` with the robot hanging"
        refuse_few(len(hanging), "has no accelerometer, which leaves {} of hanging", advice)
    # A few stray windows of the other kind are more likely a jump or a stumble.
    kinds = {True: hanging, False: standing[: len(standing) * recording.has_accelerometer]}
    return {hangs: starts for hangs, starts in kinds.items() if 2 * len(starts) >= _FEWEST}
