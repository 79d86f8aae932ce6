"""The controller's steps in a run, pieced together from whichever topics the bag has them on.

The controller skips a sample that comes late, and a recorder may lose any message. A step counts
as taken if any of the controller's outputs carries its stamp. `controller/step` repeats what the
step consumed and numbers it, which fills in lost sensor messages and shows where steps are lost.
"""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.bags.analysis import tracking
from soft_locomotion.bags.analysis.run import SAME_TIME, Run, matching
from soft_locomotion.control import step_record
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array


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


def controller_steps(run: Run) -> Steps:
    """Return the steps; if the bag has no output of a controller, one for each sample."""
    records = _records(run)
    time = _step_times(run, records["time"] - run.start)
    recorded = _rows(records["time"] - run.start, time)
    names = ("quaternion", "angular_velocity", "joint_position", "joint_velocity")
    sensors, torque = _samples(run, time)
    sensors = _either(sensors, np.hstack([_take(records[name], recorded) for name in names]))
    torque = np.nan_to_num(_either(torque, _take(records["joint_torque"], recorded)))
    target = np.full((len(time), 12), np.nan)
    if run.targets:
        target = _take(run.targets.position, _rows(run.targets.time, time))
    in_charge, command, is_doubtful = _commands(run, time, records, recorded)

    known: Array = np.asarray(np.isfinite(sensors).all(axis=1))
    if not known.any():
        raise SoftLocomotionError(
            f"{run.name}: a replay needs joint positions and velocities, and an IMU's orientation "
            "and angular velocity under the same stamps"
        )
    lost = np.r_[False, ~known[:-1]] | _uncounted(records, recorded)
    before = np.where(lost[:, None], np.nan, np.roll(target, 1, axis=0))
    before[0] = np.nan
    nearest = np.maximum(np.maximum.accumulate(recorded), 0)
    began = records["began"][nearest] if len(records["time"]) else np.full(len(time), np.nan)
    columns = (
        *(time + run.start, began, in_charge, command, sensors, torque),
        *(_either(_take(records["last_target"], recorded), before), target, lost, is_doubtful),
    )
    return Steps(*(column[known] for column in columns))


def _records(run: Run) -> dict[str, Array]:
    records = np.zeros((0, step_record.WIDTH)) if run.steps is None else run.steps
    _, rows = np.unique(step_record.unpack(records)["time"], return_index=True)
    return step_record.unpack(records[rows])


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
        sensors[:, :7] = _take(inertial, _rows(imu.time, time))
    if joints and joints.velocity is not None:
        rows = _rows(joints.time, time)
        sensors[:, 7:] = _take(np.hstack([joints.position, joints.velocity]), rows)
        torque = torque if joints.torque is None else _take(joints.torque, rows)
    return sensors, torque


def _commands(
    run: Run, time: Array, records: dict[str, Array], recorded: Array
) -> tuple[Array, Array, Array]:
    """Return whether the policy was in charge, its command, and whether either is a guess."""
    has_record = recorded >= 0
    told = _take(records["command"], recorded)
    if run.command:
        told = _either(told, _take(run.command.values, _rows(run.command.time, time)))
    is_told = np.isfinite(told[:, 0])
    policy_modes = [mode.value for mode in Mode if mode.runs_policy]
    likely = np.isin(run.modes.held(time), policy_modes) if run.modes else np.ones(len(time), bool)
    in_charge = np.where(has_record, _take(records["in_charge"], recorded) == 1, is_told | likely)
    wanted = tracking.commands_at(run, time)
    guess = np.zeros((len(time), 3)) if wanted is None else np.nan_to_num(wanted)
    # Without either topic the guess is all there is, and the comparison shows how good it was.
    is_doubtful = ~is_told & in_charge & is_told.any()
    return in_charge, _either(told, guess), is_doubtful


def _uncounted(records: dict[str, Array], recorded: Array) -> Array:
    """Return which rows lie in a stretch where the controller counted other steps than ours."""
    rows = np.flatnonzero(recorded >= 0)
    number, began = (records[name][recorded[rows]] for name in ("number", "began"))
    lost = np.zeros(len(recorded), bool)
    for gap in np.flatnonzero((np.diff(number) != np.diff(rows)) | (np.diff(began) != 0)):
        lost[rows[gap] + 1 : rows[gap + 1] + 1] = True
    return lost


def _rows(times: Array, wanted: Array) -> Array:
    return matching(times, wanted) if len(times) else np.full(len(wanted), -1)


def _take(values: Array, rows: Array) -> Array:
    """Return those rows of `values`, and NaN for row -1."""
    taken = np.full((len(rows), *values.shape[1:]), np.nan)
    taken[rows >= 0] = values[rows[rows >= 0]]
    return taken


def _either(first: Array, second: Array) -> Array:
    return np.where(np.isnan(first), second, first)
