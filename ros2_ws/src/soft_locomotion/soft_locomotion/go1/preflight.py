"""The pre-flight check: listen to the robot with only damping applied, and judge what it says."""

import math
import select
import time
from dataclasses import dataclass

import numpy as np

from soft_locomotion.go1.driver import SEND_PERIOD
from soft_locomotion.go1.handshake import LOW_LEVEL_MODE, NO_ECHO, FirstContact, RoundTrip
from soft_locomotion.go1.links import Link, decode_state, waiting_datagrams
from soft_locomotion.go1.reading import Reading
from soft_locomotion.go1.receiver import FROZEN_TICK, TICK_MODULUS, Receiver
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY, Robot
from soft_locomotion.safety import guards
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.safety.moves import damping_command

_LOWEST_RATE = 250.0  # states a second
_HIGHEST_LOSS = 0.02
_OLDEST_FIRMWARE = (0, 1, 35)
_MODELS = {1: "Air", 2: "Pro", 3: "Edu"}
_OWN_DELAY = 0.005  # s left for this computer to answer a state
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


def preflight(
    link: Link, robot: Robot, limits: SafetyLimits, max_delay: float, seconds: float
) -> list[Finding]:
    """Send damping to a limp robot for that long. One whose legs hold torque gets one packet.

    Args:
        link: to the robot.
        robot: its description.
        limits: those that the driver will have.
        max_delay: s from a sample to its torque, up to which the policy has been checked.
        seconds: also how long to wait for an answer.
    """
    receiver, readings, damping = Receiver(), [], damping_command(robot, limits)
    due = now = time.monotonic()
    contact, round_trip, end = FirstContact(limits, now), RoundTrip(), now + seconds
    while (now := time.monotonic()) < end and not contact.refusal:
        # Each packet is read here, to count the lost ones. Unitree's library reads only the newest.
        for datagram in waiting_datagrams(link):
            if reading := receiver.accept(decode_state(datagram, now)):
                readings.append(reading)
                if not contact.allows_commands:
                    contact.hear(reading)
                    end = now + seconds
        if now >= due:
            due = now + SEND_PERIOD
            if contact.allows_commands:
                round_trip.update(readings[-1], now)
            if contact.allows_commands or contact.should_call(now):
                link.send(damping, round_trip.servo)
        select.select([link.socket], [], [], due - now)
    if contact.refusal:
        return [Finding("control", contact.refusal, f"it is in sport mode; {LOW_LEVEL_MODE}")]
    if len(readings) < 3:
        return [_dead_link(receiver)]
    return [
        *_link_findings(readings, receiver, limits, end),
        *_echo_findings(round_trip.seconds or math.inf, max_delay),
        *_robot_findings(readings, robot, limits),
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
    readings: list[Reading], receiver: Receiver, limits: SafetyLimits, end: float
) -> list[Finding]:
    times = [reading.state.time for reading in readings]
    rate, gap = len(readings) / (end - times[0]), np.diff([*times, end]).max()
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


def _echo_findings(round_trip: float, max_delay: float) -> list[Finding]:
    if math.isinf(round_trip):
        return [Finding("commands", "no answer from the motors", f"{NO_ECHO}; {LOW_LEVEL_MODE}")]
    longest = max_delay - _OWN_DELAY
    found = f"{1000 * round_trip:.0f} ms there and back; the policy allows {1000 * longest:.0f}"
    return [
        Finding("commands", "the motors follow them", None),
        _finding("delay", found, round_trip <= longest, _BAD_NETWORK),
    ]


def _robot_findings(readings: list[Reading], robot: Robot, limits: SafetyLimits) -> list[Finding]:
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
    tilt = guards.check_tilt(state, robot, limits)
    outside = guards.check_joint_range(state, robot, limits)
    settled = readings[len(readings) // 2 :]
    motions = (guards.check_at_rest(r.state, r.health.joint_torque, limits) for r in settled)
    driven = next(filter(None, motions), None)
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
            "the robot is moving, overturned, or moved as it booted; restart it flat on the floor",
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
            f"the factory controller is still active; {LOW_LEVEL_MODE}",
        ),
        _finding(
            "motors",
            f"the hottest is at {hottest:.0f} C",
            hottest <= limits.warn_temperature and not health.motor_cut_out.any(),
            "they have worked hard, and are hotter than they report; let them cool",
        ),
        _finding(
            "battery",
            "not reported" if battery is None else f"{battery:.0f}%, {last.battery_voltage:.1f} V",
            battery is not None and battery >= limits.warn_battery,
            "it is low or not reporting, as on an outside supply; fit a charged battery",
        ),
    ]
