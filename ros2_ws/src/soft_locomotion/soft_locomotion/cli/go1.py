"""Check a Go1 before a run, or simulate one on 127.0.0.1."""

import argparse
import contextlib
import ctypes
import dataclasses
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from soft_locomotion.cli.common import (
    Report,
    action_adder,
    add_ground_flags,
    add_robot_flag,
    finite_number,
)
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.go1 import priority, virtual_console
from soft_locomotion.go1.address import Address
from soft_locomotion.go1.links import open_link
from soft_locomotion.go1.preflight import Finding, preflight
from soft_locomotion.go1.virtual import FAULTS, VirtualGo1, parse_fault
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.description import USUAL_DELAY, go1
from soft_locomotion.robot.files import load_robot
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.policy_check import require_checked
from soft_locomotion.sim.interface import Scene
from soft_locomotion.util.interrupts import stop_requests

EXAMPLE = "check --robot-ip 127.0.0.1"
_CHECK_SECONDS = 2.0
_NEXT = (
    "Before the first stand, test the key fob: hold OFF for 1 s, and the robot has to lose its "
    "power. It is the only stop that works without this computer."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the two actions and their flags."""
    action = action_adder(parser)
    summary = "Check the link, sensors and battery of a limp Go1. It is sent only damping."
    check = action("check", summary, "--robot-ip 127.0.0.1", _check)
    for name, field in Address.model_fields.items():
        flag = f"--{name.replace('_', '-')}"
        check.add_argument(flag, default=field.default, help=field.description)
    policy = "the link's delay has to be within this policy's checked range (default: go1_soft)"
    check.add_argument("--policy", metavar="F", help=policy)

    summary = "Simulate a Go1 that speaks the real protocol on 127.0.0.1."
    kinds = [f"  {name:20}{kind.meaning}" for name, kind in FAULTS.items()]
    virtual = action("virtual", summary, "--ground foam --fault loss=0.05", _virtual)
    virtual.epilog = "\n".join(
        ["faults:", *kinds, "", virtual_console.HELP, "", virtual.epilog or ""]
    )
    add, number = virtual.add_argument, finite_number
    add("--port", type=int, default=Address().robot_port, help="its UDP port; 0 for any free one")
    add_ground_flags(virtual)
    add_robot_flag(virtual)
    delay = f"from a command to its torque (default: the robot file's, or {USUAL_DELAY})"
    add("--delay", type=number, metavar="S", help=delay)
    start = virtual.add_mutually_exclusive_group().add_argument
    start("--sport", action="store_true", help="start standing in sport mode, as after booting")
    start("--hang", action="store_true", help="start hung up in the air, as for 'identify'")
    add("--exact-sensors", action="store_true", help="leave out a real Go1's noise and steps")
    add("--fault", action="append", default=[], metavar="NAME[=SIZE]", help="see below; repeatable")
    add(
        "--seconds",
        type=number,
        default=math.inf,
        metavar="S",
        help="to run (default: no end)",
    )
    add("--trace", type=Path, metavar="F", help="a new CSV file with a line for each command")


def _check(arguments: argparse.Namespace) -> Report:
    values = {name: getattr(arguments, name) for name in Address.model_fields}
    address = parse_settings(Address, values, "arguments")
    limits, max_delay = load_safety_limits(), require_checked(Policy(arguments.policy)).delay[1]
    with _library_output_hidden():
        link = open_link(address)
        granted = priority.ask_for_real_time(priority.NODE)
        name, findings = link.name, preflight(link, go1(), limits, max_delay, _CHECK_SECONDS)
        if refusal := priority.refusal(address, granted):
            findings.append(Finding("priority", "not allowed", refusal))
        link.socket.close()
        del link  # Unitree's library prints as it closes, too
    lines = [f"{address.robot_ip}:{address.robot_port} over the {name} link"]
    for finding in findings:
        lines.append(f"{'FAIL' if finding.advice else 'ok':6}{finding.name:10}{finding.found}")
        if finding.advice:
            lines.append(f"{'':16}Likely cause: {finding.advice}.")
    passed = not any(finding.advice for finding in findings)
    if passed:
        lines.append(_NEXT)
    checks = {f.name: {"ok": not f.advice, "found": f.found, "advice": f.advice} for f in findings}
    return Report({"ok": passed, "link": name, "checks": checks}, "\n".join(lines), int(not passed))


def _virtual(arguments: argparse.Namespace) -> Report:
    described = load_robot(arguments.robot)
    delay = described.usual_delay if arguments.delay is None else arguments.delay
    scene = Scene.on(load_ground(arguments.ground), arguments.slope / 100, delay)
    scene = dataclasses.replace(scene, held=arguments.hang)
    injected = dict(map(parse_fault, arguments.fault))
    with stop_requests() as stop:
        robot = VirtualGo1(scene, described, arguments.port, arguments.sport)
        robot.faults, robot.exact_sensors = injected, arguments.exact_sensors
        with robot.socket, _open_trace(arguments.trace) as trace:
            console = virtual_console.Console(robot, trace)
            print(
                f"Virtual Go1 on 127.0.0.1:{robot.port}.\n{virtual_console.HELP}", file=sys.stderr
            )
            console.run(stop, arguments.seconds)
    values = {"port": robot.port, "commands": console.commands}
    return Report(values, f"Received {console.commands} commands.")


def _open_trace(path: Path | None) -> contextlib.AbstractContextManager[BinaryIO | None]:
    try:
        return path.open("xb", buffering=0) if path else contextlib.nullcontext()
    except OSError as error:
        raise SoftLocomotionError(f"cannot create {path}: {error.strerror}") from None


@contextlib.contextmanager
def _library_output_hidden() -> Iterator[None]:
    """Unitree's library writes straight to standard output, which would spoil `--json`."""
    saved = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)
