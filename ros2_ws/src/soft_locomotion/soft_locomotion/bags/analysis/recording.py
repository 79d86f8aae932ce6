"""From a run to what `robot fit` replays: its full-rate log, or else the controller's topics."""

from typing import Any

import numpy as np

from soft_locomotion.bags.analysis import poses, tracking
from soft_locomotion.bags.analysis.run import Joints, Run, interpolated, latest
from soft_locomotion.bags.storage.full_rate import Commands, States, read_full_rate
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY, Robot, go1
from soft_locomotion.robot.files import robot_from
from soft_locomotion.robot_fit.recording import ADVICE, Recording
from soft_locomotion.safety.modes import Mode
from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.util.arrays import Array

Gains = tuple[Array, Array]  # kp, N m/rad, and kd, N m s/rad, each (12,)

_POLICY_MODES = (Mode.STANDING.value, Mode.WALKING.value)
_SERVO = 10  # a motor's mode
_HANDOVER = 1.0  # s after standing up, in which the targets and gains are not yet the policy's
_ENGINE_STEP, _VIRTUAL_GO1_STEP = 0.0025, 0.002  # s
_CLOCK_SPAN = 2.0  # s, over which the robot's clock is matched to ours
_EXPLAINED = 0.9  # of the efforts' spread, by gains that are to be believed


def recorded_robot(run: Run) -> Robot:
    """Return the robot that the run was launched with; the Go1 if the bag names none."""
    file = run.setup.configuration.get("robot") if run.setup else None
    try:
        return robot_from(file if isinstance(file, dict) else None, "the bag's robot")
    except SoftLocomotionError as error:  # it may name an actuator from the user's own code
        run.notes.append(f"the Go1 stands in for {error}")
        return go1()


def launch_arguments(run: Run) -> dict[str, Any]:
    """Return the arguments that the run was launched with; none if the bag does not say."""
    arguments = run.setup.configuration.get("arguments") if run.setup else None
    return arguments if isinstance(arguments, dict) else {}


def full_rate_log(run: Run) -> tuple[States, Commands] | None:
    """Return the log of the run's robot, if its bag has one."""
    return read_full_rate(Bag(run.path).messages(), run.namespace)


def recording_of(
    run: Run, log: tuple[States, Commands] | None = None, gains: Gains | None = None
) -> Recording:
    """Return a run's recording, or refuse the run. `gains` are for a bag that does not say them."""
    if log and len(log[0].time) > 1 and len(log[1].time):
        return _from_log(run, *log)
    joints, targets = run.joints, run.targets
    if joints is None or targets is None:
        lack = run.why_no("joint_targets" if joints else "joint_states")
        raise SoftLocomotionError(
            f"{run.name} cannot be replayed, since {lack}; record joint_states, joint_targets and "
            f"imu/data, as go1_real does, and {ADVICE}"
        )
    if not joints.has_our_signs:
        raise SoftLocomotionError(f"{run.name} cannot be replayed, since {run.why_no('gait')}")
    time, notes = joints.time, []
    if gains is None and run.setup:
        scale, contract = launch_arguments(run).get("gain_scale"), run.setup.contract
        scale = scale if isinstance(scale, float) and 0.0 < scale < 1.0 else 1.0
        gains = scale * np.full(12, contract.kp), scale * np.full(12, contract.kd)
    elif gains is None:
        gains = _gains_by_efforts(run.name, joints, targets)
        told = "kp {:.3g} and kd {:.2g}".format(*map(np.median, gains))
        notes.append(f"it names no gains, and its efforts show about {told}; see --gains")

    imu, attitude = run.imu, tracking.attitude(run)
    up = np.tile([0.0, 0.0, 1.0], (len(time), 1))
    if attitude:
        up = rotations.up_in_body(poses.attitude_at(*attitude, time))
    turning, force = 0.0 * up, GRAVITY * up
    if imu and imu.angular_velocity is not None:
        turning = interpolated(imu.time, imu.angular_velocity, time)
    has_force = False
    if imu and imu.specific_force is not None and (has_force := bool(imu.specific_force.any())):
        force = interpolated(imu.time, imu.specific_force, time)
        up = up if attitude else poses.unit(force.mean(axis=0, keepdims=True)) + 0.0 * up
    else:
        notes.append("it has no accelerometer, so the trunk is taken not to swing")
    usable = _in_modes(run, time, _POLICY_MODES) & _in_modes(run, time - _HANDOVER, _POLICY_MODES)
    kp, kd = (np.broadcast_to(gain, targets.position.shape) for gain in gains)
    return Recording(
        *(run.name, time, joints.position, joints.velocity, up, turning, force, usable),
        *(targets.time, targets.position, kp, kd),
        has_accelerometer=has_force,
        lead=_lead(run),
        notes=tuple(notes),
    )


def _from_log(run: Run, states: States, commands: Commands) -> Recording:
    fields = (states.position, states.velocity, states.angular_velocity, states.specific_force)
    sound = (np.abs(np.hstack(fields)) < 1e3).all(axis=1)
    sound &= np.abs(np.linalg.norm(states.quaternion, axis=1) - 1.0) < 0.1
    rows, time = _sample_times(states.time[sound] - run.start, states.tick[sound])
    rows = np.flatnonzero(sound)[rows]
    kp, kd = commands.kp, commands.kd
    feed = commands.torque + kd * commands.velocity
    target = commands.position + np.divide(feed, kp, out=np.zeros_like(kp), where=kp > 0.0)
    servoed = ((commands.motor_mode == _SERVO) & (kp > 0.0) & (np.abs(target) < 1e3)).all(axis=1)
    sent = commands.time - run.start
    usable = servoed[latest(sent, time)] & (states.motor_mode[rows] == _SERVO).all(axis=1)
    usable &= _in_modes(run, time, (*_POLICY_MODES, "identifying"))
    angle, speed, turning, force = (field[rows] for field in fields)
    up = rotations.up_in_body(states.quaternion[rows])
    return Recording(
        *(run.name, time, angle, speed, up, turning, force, usable),
        *(sent, np.where(servoed[:, None], target, 0.0), kp, kd),
        response=_response(run, sent, target),
        lead=_lead(run),
    )


def _sample_times(read: Array, tick: Array) -> tuple[Array, Array]:
    """Return the rows whose tick advances, and their s: by the ticks, and never after `read`."""
    if not len(tick):
        return np.zeros(0, int), read
    ticked = 1e-3 * np.cumsum((np.diff(tick, prepend=tick[0]) + 2**31) % 2**32 - 2**31)
    rows = np.flatnonzero(np.diff(np.maximum.accumulate(ticked), prepend=-1.0) > 0.0)
    ticked, read = ticked[rows], read[rows]
    if (half := len(rows) // 2) > 0:  # the robot's clock has a pace of its own
        ticked *= np.median((read[-half:] - read[:half]) / (ticked[-half:] - ticked[:half]))
    waited = read - ticked
    spans = np.array_split(
        np.arange(len(rows)), min(1 + int(np.ptp(read) / _CLOCK_SPAN), len(rows))
    )
    promptest = [span[waited[span].argmin()] for span in spans]
    return rows, ticked + np.interp(ticked, ticked[promptest], waited[promptest])


def _response(run: Run, sent: Array, target: Array) -> float:
    """Return the usual s from a sample to the first command that holds the policy's answer."""
    if (answers := run.targets) is None:
        return 0.0
    rows = np.flatnonzero(tracking.is_walking(run, answers.time))
    rows = rows[:: max(len(rows) // 500, 1)]
    after = np.minimum(
        np.searchsorted(sent, answers.time[rows])[:, None] + range(64), len(sent) - 1
    )
    same = np.abs(target[after] - answers.position[rows, None]).max(axis=-1) < 1e-5
    waits = sent[after[range(len(rows)), same.argmax(axis=1)]] - answers.time[rows]
    return float(np.median(waits[same.any(axis=1)])) if same.any() else 0.0


def _in_modes(run: Run, time: Array, modes: tuple[str, ...]) -> Array:
    if run.modes is None:
        return np.ones(len(time), bool)
    return np.append(np.isin(run.modes.values, modes), False)[latest(run.modes.time, time)]


def _lead(run: Run) -> float:
    """Return half a step, s, if the native engine made the run. Its angles are so far ahead."""
    arguments = launch_arguments(run)
    if str(arguments.get("robot_ip")).startswith("127."):
        return 0.5 * _VIRTUAL_GO1_STEP
    return 0.5 * _ENGINE_STEP * (run.graph == "sim" and arguments.get("backend") == "native")


def _gains_by_efforts(name: str, joints: Joints, targets: Joints) -> Gains:
    """Return the gains of hips, thighs and calves that explain the efforts best, at any delay."""
    rows, best = slice(None, None, max(len(joints.time) // 2000, 1)), (0.0, np.zeros((2, 12)))
    if joints.torque is not None and joints.velocity is not None:
        torque = joints.torque[rows].T[..., None]
        for delay in np.arange(0.0, MAX_DELAY, 0.002):
            target = targets.position[
                np.maximum(latest(targets.time, joints.time[rows] - delay), 0)
            ]
            causes = np.stack([target - joints.position[rows], -joints.velocity[rows]]).T
            gains = np.linalg.pinv(causes) @ torque
            explained = 1.0 - np.square(causes @ gains - torque).sum() / np.square(torque).sum()
            if explained > best[0]:
                best = explained, gains[..., 0].T
    kp, kd = np.tile(np.median(best[1].reshape(2, 4, 3), axis=1), 4)
    if best[0] < _EXPLAINED or kp.min() < 1.0 or kd.min() < 0.0:
        raise SoftLocomotionError(f"{name} does not show the motors' gains; give --gains KP KD")
    return kp, kd
