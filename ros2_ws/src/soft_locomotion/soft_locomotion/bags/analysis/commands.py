"""What the commands show: two publishers on their topic, or a bare twist in the world's frame."""

import dataclasses

import numpy as np

from soft_locomotion.bags.analysis import poses, tracking
from soft_locomotion.bags.analysis.run import Motion, Run
from soft_locomotion.robot.vectors import rotate
from soft_locomotion.util.arrays import Array

_LEAP = 0.1  # m/s and rad/s
_FEWEST_LEAPS = 6
_SLOWEST_PUBLISHER, _QUICKER_THAN_A_HAND = 1.05, 0.25  # s
_STRIDE = 0.4  # s
_MOVING = 0.1  # m/s
_NOTED, _ASTRAY = 5.0, 12.0  # degrees between the travel and the commands


def check_publishers(run: Run) -> None:
    """Two publishers show as single messages that leap away from the others, again and again."""
    if run.command or (sent := run.cmd_vel) is None:
        return
    leap = np.linalg.norm(sent.values[1:-1] - sent.values[:-2], axis=1)
    back = np.linalg.norm(sent.values[2:] - sent.values[:-2], axis=1)
    brief = np.diff(sent.time)[1:] < _QUICKER_THAN_A_HAND
    times = sent.time[1:-1][(leap > _LEAP) & (back < 0.25 * leap) & brief]
    if len(times) >= _FEWEST_LEAPS and np.median(np.diff(times)) < _SLOWEST_PUBLISHER:
        run.reject(
            "cmd_vel",
            f"from {times[0]:.1f} s, {run.topics['cmd_vel']} leaps to and fro between two "
            "commands, as with two publishers; the bag does not tell which one was meant",
        )


def along_the_trunk(run: Run, role: str, motion: Motion | None) -> Motion | None:
    """Return the motion, turned by the heading if it has no poses and is along the world's axes."""
    if motion is None or (motion.quaternion is not None and np.ptp(motion.position, axis=0).any()):
        return motion
    if (commands := tracking.commands_at(run, motion.time)) is None:
        return motion
    wanted = commands[:, 0] + 1j * commands[:, 1]
    driven = (np.abs(wanted) > _MOVING) & tracking.is_walking(run, motion.time)
    if tracking.seconds(motion.time, driven) < 2 * _STRIDE:
        return motion

    def turned(heading: Array) -> Array:
        (x, y, z), cosine, sine = motion.linear_velocity.T, np.cos(heading), np.sin(heading)
        return np.column_stack([cosine * x + sine * y, cosine * y - sine * x, z])

    def misses(heading: Array) -> tuple[float, float, float]:
        """Return the m/s off the commands; the same after the best fixed turn; and its degrees."""
        x, y, _ = poses.smoothed(motion.time, turned(heading), _STRIDE)[driven].T
        travel, goal = x + 1j * y, wanted[driven]
        angle = np.angle(np.vdot(goal, travel))
        now, best = (np.abs(travel - goal * np.exp(1j * a)).mean() for a in (0.0, angle))
        return float(now), float(best), abs(float(np.degrees(angle)))

    headings, given = _headings(run, motion), misses(0.0 * motion.time)
    found = [misses(heading) for heading in headings]
    row = min(range(len(found)), key=lambda row: found[row][0] * (1.0 + 0.1 * row))
    helps = [new < min(0.6 * old, old - 0.01) for new, old in zip(found[row], given, strict=True)]
    subject = f"the twist on {run.topics[role]} has no poses, and is along the world's axes"
    if helps[0] and found[row][2] < _ASTRAY:
        note = f"{subject}; it has been turned by the robot's heading"
        if found[row][2] > _NOTED:
            run.doubt(f"{note}, whose zero may be {found[row][2]:.0f} degrees off")
        else:
            run.notes.append(note)
        return dataclasses.replace(motion, linear_velocity=turned(headings[row]))
    if helps[1]:
        run.reject(role, f"{subject}; nothing tells which way those axes point")
        return None
    return motion


def _headings(run: Run, motion: Motion) -> list[Array]:
    """Return (n,) rad by the IMU, by the IMU from the start, and by the twist's rate of turn."""
    rate = motion.angular_velocity[:, 2]
    summed = np.r_[0.0, np.cumsum(0.5 * (rate[1:] + rate[:-1]) * np.diff(motion.time))]
    if run.imu is None or run.imu.quaternion is None:
        return [summed]
    ahead = rotate(run.imu.quaternion, np.array([1.0, 0.0, 0.0]))
    yaw = np.interp(motion.time, run.imu.time, np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0])))
    return [yaw, yaw - yaw[0], summed]
