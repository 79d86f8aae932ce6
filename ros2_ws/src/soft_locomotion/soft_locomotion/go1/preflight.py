"""The pre-flight check: listen to the robot with no torque applied, and judge what it says."""

import select
import time
from dataclasses import dataclass

import numpy as np

from soft_locomotion.go1.driver import SEND_PERIOD
from soft_locomotion.go1.links import Link
from soft_locomotion.go1.reading import Reading
from soft_locomotion.go1.receiver import FROZEN_TICK, TICK_MODULUS, Receiver
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY, go1
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.safety import guards
from soft_locomotion.safety.health import restlessness
from soft_locomotion.safety.limits import SafetyLimits

_LOWEST_RATE = 250.0  # states a second
_HIGHEST_LOSS = 0.02
_OLDEST_FIRMWARE = (0, 1, 35)
_MODELS = {1: "Air", 2: "Pro", 3: "Edu"}
_LOW_LEVEL_MODE = "with the robot lying or hung up, press L2+A, L2+A, L2+B, then L1+L2+Start"
_BAD_NETWORK = "a poor cable, Wi-Fi or a busy computer; use a direct cable and close other programs"
_WRONG_PROTOCOL = (
    "the firmware speaks another protocol, as that for SDK 3.4.2 does; update it to 0.1.35 or later"
)


@dataclass(frozen=True)
class Finding:
    """One check. `advice` gives a failure's likely cause and its cure, and is None for a pass."""

    name: str
    found: str
    advice: str | None


def preflight(link: Link, limits: SafetyLimits, seconds: float) -> list[Finding]:
    """Listen for that long. The packets that make the robot talk have zero gains and torque."""
    receiver, readings = Receiver(link), []
    limp = JointCommand(go1().folded_pose, np.zeros(12), np.zeros(12))
    due = time.monotonic()
    end = due + seconds
    while (now := time.monotonic()) < end:
        if now >= due:
            link.send(limp)
            due = now + SEND_PERIOD
        select.select([link.socket], [], [], due - now)
        readings += receiver.poll(time.monotonic())
    if len(readings) < 3:
        return [_dead_link(receiver)]
    return [
        *_link_findings(readings, receiver, limits, end - seconds, end),
        *_robot_findings(readings, limits),
    ]


def _finding(name: str, found: str, passed: object, advice: str) -> Finding:
    return Finding(name, found, None if passed else advice)


def _dead_link(receiver: Receiver) -> Finding:
    reason = receiver.last_rejection
    if reason is None:
        return Finding(
            "link",
            "no answer",
            "the cable, the robot's power or this computer's address; give it a fixed address "
            "in the robot's subnet, and check that the robot answers ping",
        )
    advice = "the robot's main board has hung; restart it" if reason == FROZEN_TICK else None
    return Finding("link", f"the robot sends {reason}", advice or _WRONG_PROTOCOL)


def _link_findings(
    readings: list[Reading], receiver: Receiver, limits: SafetyLimits, start: float, end: float
) -> list[Finding]:
    times = [reading.state.time for reading in readings]
    rate, gap = len(readings) / (end - start), np.diff([*times, end]).max()
    steps = np.diff([reading.tick for reading in readings]) % TICK_MODULUS
    ticks = steps.sum() / max(times[-1] - times[0], SEND_PERIOD)
    loss = max(0.0, 1.0 - len(steps) * np.quantile(steps, 0.25, method="lower") / steps.sum())
    rejects = "".join(
        f"; {count} rejected for {reason}" for reason, count in receiver.rejected.items()
    )
    return [
        _finding(
            "link",
            f"{rate:.0f} states a second, longest gap {1000 * gap:.0f} ms",
            rate >= _LOWEST_RATE and gap <= limits.max_state_age,
            _BAD_NETWORK,
        ),
        _finding(
            "clock",
            f"{ticks:.0f} ticks a second",
            abs(ticks - 1000.0) < 50.0,
            "the driver takes a tick for a millisecond, and this firmware does not; update it",
        ),
        _finding("loss", f"{loss:.1%}{rejects}", loss <= _HIGHEST_LOSS, _BAD_NETWORK),
    ]


def _robot_findings(readings: list[Reading], limits: SafetyLimits) -> list[Finding]:
    last = readings[-1]
    state, health = last.state, last.health
    model = _MODELS.get(last.model, "unknown")
    # Some robots leave these fields empty, which says nothing against them.
    supported = model in ("Edu", "unknown") and (
        last.firmware >= _OLDEST_FIRMWARE or not any(last.firmware)
    )
    force = np.mean([reading.specific_force for reading in readings], axis=0)
    rate = np.linalg.norm(np.mean([reading.state.angular_velocity for reading in readings], axis=0))
    agrees = np.linalg.norm(force - GRAVITY * rotations.up_in_body(state.quaternion)) < 1.0
    tilt, outside = guards.check_tilt(state, limits), guards.check_joint_range(state, limits)
    unrest = [
        restlessness(r.state, r.health.joint_torque, 0.0, limits)
        for r in readings[len(readings) // 2 :]
    ]
    driven = next(filter(None, unrest), None)
    assert health.motor_temperature is not None
    assert health.motor_cut_out is not None
    hottest, battery = health.motor_temperature.max(), health.battery
    return [
        _finding(
            "firmware",
            f"model {model}, firmware {'.'.join(map(str, last.firmware))}",
            supported,
            "Unitree supports low-level control on the Edu only, from firmware 0.1.35; ask them",
        ),
        _finding(
            "imu",
            tilt or f"{np.linalg.norm(force):.2f} m/s2, {rate:.3f} rad/s at rest",
            agrees and rate < 0.1 and not tilt,
            "the robot is moving, overturned, or moved as it booted; lay it level and restart it",
        ),
        _finding(
            "joints",
            outside or "all within range",
            not outside,
            "the legs were not folded at power-on; fold them as the manual shows and restart",
        ),
        _finding(
            "control",
            driven or "the motors are idle",
            not driven,
            f"the factory controller is still active; {_LOW_LEVEL_MODE}",
        ),
        _finding(
            "motors",
            f"the hottest is at {hottest:.0f} C",
            hottest <= limits.warn_temperature and not health.motor_cut_out.any(),
            "they have worked hard; let them cool",
        ),
        _finding(
            "battery",
            "not reported" if battery is None else f"{battery:.0f}%, {last.battery_voltage:.1f} V",
            battery is not None and battery >= limits.warn_battery,
            "it is low or not reporting, as on an outside supply; fit a charged battery",
        ),
    ]
