"""Feeding a run's sensors through a controller again.

The recorded robot never obeyed the replayed targets. So each step is given the target that was
really sent before it, and a difference is the policy's own at that step, not one that has grown.

The controller skips a sample that comes late, and a recorder may lose any message. A step counts
as taken if any of the controller's outputs carries its stamp. `controller/step` repeats what the
step consumed and numbers it, which fills in lost sensor messages and shows where steps are lost.
"""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from soft_locomotion.bags.analysis import tracking
from soft_locomotion.bags.analysis.run import SAME_TIME, Run, matching, rows_or_nan
from soft_locomotion.control import step_record
from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.progress import progress_bar

TOLERANCE = 1e-5  # rad
_SWITCH = 0.25  # s within which the controller follows a change of mode
_FADING = 2.0  # s in which a signal that builds on its own past forgets a lost step
_CLOCK_STEPS = 5  # from which a gait clock that the bag does not give is worked out
_CLOCK_GRID = 16
_CLOCK_HALVINGS = 22
_SHIPPED = ("go1_soft", "go1_soft_v1")  # older bags hold only the hash of the second


@dataclass(frozen=True)
class Steps:
    """A row for each step whose sample is known. Values that the bag lacks are NaN."""

    time: Array  # s, the stamps
    began: Array  # s, the stamp at which the controller's gait clock was zero
    in_charge: Array  # whether it was `Controller.step`, and not `follow`
    command: Array  # (n, 3)
    sensors: Array  # (n, 31) quaternion, angular velocity, joint positions and velocities
    torque: Array  # (n, 12) N m
    last_target: Array  # (n, 12) rad
    target: Array  # (n, 12) rad, as recorded
    follows_loss: Array  # whether a step before this one is missing
    is_doubtful: Array  # whether the command or the mode had to be taken from other topics

    def state(self, row: int, time: float | None = None) -> RobotState:
        """Return the sample that a step answered, under its own stamp or under `time`."""
        values, stamp = self.sensors[row], self.time[row] if time is None else time
        return RobotState(stamp, values[:4], values[4:7], values[7:19], values[19:])


@dataclass(frozen=True)
class Replay:
    """The recorded and the replayed targets, each (n, 12) rad, at (n,) s into the run."""

    time: Array
    recorded: Array  # NaN where the bag has none
    replayed: Array
    in_charge: Array  # (n,) whether the policy gave the target
    compared: Array  # (n,) whether the bag has the target and all that went into it
    notes: list[str]

    def difference(self) -> Array:
        """Return (n, 12) rad, replayed less recorded; NaN where they are not compared."""
        return np.where(self.compared[:, None], self.replayed - self.recorded, np.nan)


def choose_policy(run: Run) -> Policy:
    """Return the policy in the bag; or else the shipped one that it names, or the default."""
    if run.policy_content:
        return Policy(f"the policy in {run.name}", run.policy_content)
    if run.policy_sha256 is None:
        return Policy()
    for shipped in map(Policy, _SHIPPED):
        if shipped.sha256 == run.policy_sha256:
            return shipped
    raise SoftLocomotionError(
        f"{run.name} was recorded with the policy {run.policy_sha256[:12]!r}, which is neither "
        "in the bag nor a shipped one; name one with --policy"
    )


def replay(run: Run, policy: Policy) -> Replay:
    """Return what `policy` makes of each of the run's samples."""
    steps = controller_steps(run)
    notes: list[str] = []
    if np.isnan(steps.began).all():
        steps, notes = _with_gait_clock(run, steps, policy)
    rows = range(len(steps.time))
    progress = progress_bar("Replaying", _targets(steps, policy, rows), total=len(rows))
    replayed = np.fromiter(progress, np.dtype((float, 12)), len(rows))
    compared = _is_complete(steps, policy) & np.isfinite(steps.target[:, 0])
    compared &= steps.in_charge | ~_is_getting_up(run, steps.time - run.start)
    if run.policy_sha256 not in (None, policy.sha256):
        compared &= steps.in_charge  # the other steps only echo the motors, through the gains
    if steps.in_charge.any() and not (compared & steps.in_charge).any():
        compared[:] = False  # those others alone would pass for a policy that was reproduced
        notes.append("the bag has lost too much for any step of the policy to be compared")
    return Replay(steps.time - run.start, steps.target, replayed, steps.in_charge, compared, notes)


def _is_getting_up(run: Run, time: Array) -> Array:
    """Return which steps may have the get-up policy's targets, which are not replayed."""
    inside = np.zeros(len(time), bool)
    if run.modes:
        ends = np.r_[run.modes.time[1:], np.inf]
        for row in np.flatnonzero(run.modes.values == Mode.GETTING_UP.value):
            inside |= (run.modes.time[row] - _SWITCH < time) & (time < ends[row] + _SWITCH)
    return inside


def _targets(steps: Steps, policy: Policy, rows: range) -> Iterator[Array]:
    controller, began = Controller(policy), None
    for row in rows:
        if steps.began[row] != began:
            began = steps.began[row]
            controller.reset(began)
        if not steps.in_charge[row]:
            yield controller.follow(steps.state(row), steps.torque[row]).position
            continue
        if np.isfinite(steps.last_target[row, 0]):
            controller.set_last_target(steps.last_target[row])
        yield controller.step(steps.state(row), steps.command[row]).position


def _history(policy: Policy) -> float:
    """Return how far back, s, the policy looks."""
    terms = policy.metadata.contract.observation
    is_fed_back = any(term.signal in ("last_action", "trunk_velocity") for term in terms)
    return max(lag for term in terms for lag in term.lags) + _FADING * is_fed_back


def _is_complete(steps: Steps, policy: Policy) -> Array:
    """Return whether each step's whole history is in the bag."""
    time, rows = steps.time, np.arange(len(steps.time))
    is_first = np.abs(time - steps.began) <= SAME_TIME
    # A row's own values are in doubt, or only those between it and the row before.
    unsure = steps.is_doubtful | (steps.in_charge & np.isnan(steps.last_target[:, 0]) & ~is_first)
    after_gap = (steps.follows_loss | (rows == 0)) & ~is_first
    oldest = np.searchsorted(time, time - _history(policy) + 0.5 * SAME_TIME, side="right") - 1
    last_unsure = np.maximum.accumulate(np.where(unsure, rows, -2))
    last_gap = np.maximum.accumulate(np.where(after_gap, rows, -2))
    return np.asarray(((last_unsure < oldest) & (last_gap <= oldest)) | ~steps.in_charge)


def _with_gait_clock(run: Run, steps: Steps, policy: Policy) -> tuple[Steps, list[str]]:
    """Without `controller/step`, nothing says when the controller began. Its targets show it."""

    def beginning(at: float) -> Steps:
        return dataclasses.replace(steps, began=np.full(len(steps.time), at))

    own, first = policy, float(steps.time[0])
    if run.policy_content and run.policy_sha256 != policy.sha256:
        own = choose_policy(run)
    gait = own.metadata.contract.gait
    walks = steps.in_charge & (np.linalg.norm(steps.command, axis=1) > gait.stand_below)
    usable = walks & _is_complete(beginning(-np.inf), own) & np.isfinite(steps.target[:, 0])
    if not len(judged := np.flatnonzero(usable)[:_CLOCK_STEPS]):
        return beginning(first), []
    oldest = np.searchsorted(steps.time, steps.time[judged[0]] - _history(own)) - 1
    rows = range(max(int(oldest), 0), judged[-1] + 1)

    def misfit(at: float) -> float:
        targets = np.array(list(_targets(beginning(at), own, rows)))
        return float(np.abs(targets[judged - rows.start] - steps.target[judged]).mean())

    if misfit(first) < 0.1 * TOLERANCE:
        return beginning(first), []
    best = _minimise(misfit, first - 2 * gait.period, gait.period)
    if misfit(best) < TOLERANCE:
        return beginning(best), ["the gait clock is not in the bag, and was fitted to its targets"]
    return beginning(first), [
        "the gait clock is not in the bag, and none explains its targets; it starts at the first "
        "step, which alone can make the targets differ"
    ]


def _minimise(function: Callable[[float], float], start: float, period: float) -> float:
    """Return where a periodic function is lowest. It must have one broad minimum."""
    spacing = period / _CLOCK_GRID
    best = min((start + index * spacing for index in range(_CLOCK_GRID)), key=function)
    for _ in range(_CLOCK_HALVINGS):
        spacing /= 2
        best = min((best, best - spacing, best + spacing), key=function)
    return best


def controller_steps(run: Run) -> Steps:
    """Return the steps; if the bag has no output of a controller, one for each sample."""
    records = step_record.unpack(run.steps)
    time = _step_times(run, records["time"] - run.start)
    recorded = matching(records["time"] - run.start, time)
    told = {name: rows_or_nan(values, recorded) for name, values in records.items()}
    names = ("quaternion", "angular_velocity", "joint_position", "joint_velocity")
    sensors, torque = _samples(run, time)
    sensors = _fill_nan(sensors, np.hstack([told[name] for name in names]))
    torque = np.nan_to_num(_fill_nan(torque, told["joint_torque"]))
    target = np.full((len(time), 12), np.nan)
    if run.targets:
        target = rows_or_nan(run.targets.position, matching(run.targets.time, time))
    in_charge, command, is_doubtful = _commands(run, time, told)

    known: Array = np.asarray(np.isfinite(sensors).all(axis=1))
    if not known.any():
        raise SoftLocomotionError(
            f"{run.name}: a replay needs joint positions and velocities, and an IMU's orientation "
            "and angular velocity under the same stamps"
        )
    lost = np.r_[False, ~known[:-1]] | _after_lost_steps(told)
    before = np.where(lost[:, None], np.nan, np.roll(target, 1, axis=0))
    before[0] = np.nan
    nearest = np.maximum(np.maximum.accumulate(recorded), 0)
    began = records["began"][nearest] if len(records["time"]) else np.full(len(time), np.nan)
    columns = (
        *(time + run.start, began, in_charge, command, sensors, torque),
        *(_fill_nan(told["last_target"], before), target, lost, is_doubtful),
    )
    return Steps(*(column[known] for column in columns))


def _step_times(run: Run, recorded: Array) -> Array:
    outputs = [recorded]
    if run.targets and run.joints and (matching(run.joints.time, run.targets.time) >= 0).any():
        outputs += [run.targets.time, *([run.command.time] if run.command else [])]
        if run.estimate and "policy_hash" in run.topics and run.topics["odom"].endswith("/odom"):
            answers = matching(run.joints.time, run.estimate.time) >= 0
            outputs.append(run.estimate.time[answers] if answers.mean() > 0.5 else np.zeros(0))
    elif run.joints and not len(recorded):
        outputs.append(run.joints.time)
    time = np.sort(np.concatenate(outputs))
    return time[np.diff(time, prepend=-np.inf) > SAME_TIME]


def _samples(run: Run, time: Array) -> tuple[Array, Array]:
    sensors, torque = np.full((len(time), 31), np.nan), np.full((len(time), 12), np.nan)
    joints, imu = run.joints, run.imu
    if imu and imu.quaternion is not None and imu.angular_velocity is not None:
        inertial = np.hstack([imu.quaternion, imu.angular_velocity])
        sensors[:, :7] = rows_or_nan(inertial, matching(imu.time, time))
    if joints and joints.velocity is not None:
        rows = matching(joints.time, time)
        sensors[:, 7:] = rows_or_nan(np.hstack([joints.position, joints.velocity]), rows)
        torque = torque if joints.torque is None else rows_or_nan(joints.torque, rows)
    return sensors, torque


def _commands(run: Run, time: Array, records: dict[str, Array]) -> tuple[Array, Array, Array]:
    """Return whether the policy was in charge, its command, and whether either is a guess."""
    has_record, told = np.isfinite(records["time"]), records["command"]
    if run.command:
        told = _fill_nan(told, rows_or_nan(run.command.values, matching(run.command.time, time)))
    is_told = np.isfinite(told[:, 0])
    policy_modes = [mode.value for mode in Mode if mode.runs_policy]
    likely = np.isin(run.modes.held(time), policy_modes) if run.modes else np.ones(len(time), bool)
    in_charge = np.where(has_record, records["in_charge"] == 1, is_told | likely)
    wanted = tracking.commands_at(run, time)
    guess = np.zeros((len(time), 3)) if wanted is None else np.nan_to_num(wanted)
    # Without either topic the guess is all there is, and the comparison shows how good it was.
    is_doubtful = ~is_told & in_charge & is_told.any()
    return in_charge, _fill_nan(told, guess), is_doubtful


def _after_lost_steps(records: dict[str, Array]) -> Array:
    """Return which rows lie in a stretch where the controller counted other steps than ours."""
    rows, lost = np.flatnonzero(np.isfinite(records["time"])), np.zeros(len(records["time"]), bool)
    number, began = records["number"][rows], records["began"][rows]
    for gap in np.flatnonzero((np.diff(number) != np.diff(rows)) | (np.diff(began) != 0)):
        lost[rows[gap] + 1 : rows[gap + 1] + 1] = True
    return lost


def _fill_nan(first: Array, second: Array) -> Array:
    return np.where(np.isnan(first), second, first)
