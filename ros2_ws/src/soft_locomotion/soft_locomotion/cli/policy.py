"""Check whether a policy may run on a robot, show what it is, or import another trainer's."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from soft_locomotion.cli.common import Report, action_adder, add_backend_flag, add_robot_flag
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import preset_names
from soft_locomotion.util.extras import needs_extra

if TYPE_CHECKING:
    from soft_locomotion.control.contract import Metadata, Provenance

EXAMPLE = "check runs/first/policy.onnx"
_FILE = "a policy file, or a shipped policy such as go1_soft"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the actions and their flags."""
    action = action_adder(parser)
    summary = "Test a policy in MuJoCo and store the result in its file. Exit with 1 on a fail."
    check = action("check", summary, "runs/first/policy.onnx", _check)
    check.add_argument("file", metavar="FILE", help=_FILE)
    check.add_argument(
        "--out", type=Path, metavar="F", help="store the result in this copy of the file instead"
    )
    add_robot_flag(check, "the one that the policy was trained for")
    show = action("show", "Say what a policy is, how it was made and checked.", "go1_soft", _show)
    show.add_argument("file", metavar="FILE", help=_FILE)
    summary = (
        "Make one of our policy files from another trainer's, and walk it in simulation. "
        "Exit with 1 if the robot does not follow its commands."
    )
    bring = action("import", summary, "policy.onnx --layout playground --out ours.onnx", _import)
    add = bring.add_argument
    add("file", metavar="FILE", help="the trainer's export: ONNX, or TorchScript")
    layouts = f"{', '.join(preset_names('layouts'))}; or rl_sar's config.yaml, or a layout file"
    add("--layout", required=True, metavar="NAME|FILE", help=layouts)
    add("--out", required=True, metavar="F", help="the policy file to write")
    text = "convert a TorchScript file. That runs its code, which can do all that you can"
    add("--trust-torchscript", action="store_true", help=text)
    add_backend_flag(bring)


def _check(arguments: argparse.Namespace) -> Report:
    return check_file(arguments.file, arguments.out and user_path(arguments.out), arguments.robot)


def check_file(name: str | Path, out: Path | None = None, robot: str | None = None) -> Report:
    """Check a policy and store the result. The status is 1 if it fails."""
    from soft_locomotion.acceptance import report, storing
    from soft_locomotion.control.policy import Policy
    from soft_locomotion.robot.files import load_robot, require_go1, robot_from

    policy = Policy(name, task=None)
    described = load_robot(robot) if robot else robot_from(policy.metadata.robot, policy.path)
    require_go1(described, "the check")
    storing.require_writable(policy, out)
    with needs_extra("mujoco"):
        from soft_locomotion.acceptance.judging import check_policy

    record = check_policy(policy, described)
    stored = storing.store(policy, record, out)
    if policy.metadata.origin and not record.passed:
        stored.append(
            "This policy was imported, so the advice on recipes does not apply. Train it further "
            "where it was made, or import it with a lower command_limit."
        )
    path = out or policy.path
    values = {"policy": path, "sha256": policy.sha256, **report.values(record)}
    text = "\n".join([report.describe(record, path), *stored])
    return Report(values | {"notes": stored}, text, int(not record.passed))


def _import(arguments: argparse.Namespace) -> Report:
    with needs_extra("import"):
        from soft_locomotion.importing import trial
        from soft_locomotion.importing.convert import Foreign, store
    from soft_locomotion.sim.backends import check_backend

    check_backend(arguments.backend)
    foreign = Foreign.load(user_path(arguments.file), arguments.layout, arguments.trust_torchscript)
    policy, out = foreign.policy(), user_path(arguments.out)
    store(policy, out)
    attempts = trial.short_walk(policy, arguments.backend)
    follows = all(attempt.followed for attempt in attempts)
    order = None if follows else trial.order_that_walks(foreign, arguments.backend)
    verdict = trial.verdict(attempts, order, out)
    values = {
        "policy": out,
        "sha256": policy.sha256,
        "follows": follows,
        "walk": [vars(attempt) | {"followed": attempt.followed} for attempt in attempts],
        "joints_that_walk": order,
        "verdict": verdict.values(),
    }
    return Report(values, verdict.text(), int(not follows))


def _show(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.acceptance import report
    from soft_locomotion.control.policy import Policy
    from soft_locomotion.safety.policy_check import check_command

    policy = Policy(arguments.file, task=None)
    try:
        record, cause = policy.check_record(), f"{policy.path} has not been checked"
    except SoftLocomotionError as error:
        record, cause = None, str(error)
    verdict = f"{cause}, so it may not run on a robot. Run:\n  {check_command(policy.path)}"
    facts = [("SHA-256", f"{policy.sha256}, without the check's result"), *_facts(policy.metadata)]
    lines = [report.describe(record, policy.path) if record else verdict, ""]
    lines += [f"{label:14}{fact}" for label, fact in facts]
    values = {
        "policy": policy.path,
        "sha256": policy.sha256,
        **policy.metadata.model_dump(mode="json", exclude={"examples"}),
        "check": record and report.values(record),
    }
    return Report(values, "\n".join(lines))


def _facts(metadata: "Metadata") -> Iterator[tuple[str, str]]:
    from soft_locomotion.robot.files import robot_summary

    contract = metadata.contract
    signals, (vx, vy, wz) = [term.signal for term in contract.observation], contract.command_limit

    def span(bounds: tuple[float, float], unit: str, scale: float = 1.0) -> str:
        return f"{scale * bounds[0]:g} to {scale * bounds[1]:g}{unit}"

    def by_joint(value: float | tuple[float, ...]) -> str:
        return span((min(value), max(value)), "") if isinstance(value, tuple) else f"{value:g}"

    stride = f"; a stride takes {contract.gait.period:g} s" * ("clock" in signals)
    zero = "the stand pose" if contract.relative_to == "stand_pose" else "the joint's position"
    yield "Task", contract.task.replace("_", " ")
    yield "Runs", f"every {1000 * contract.period:g} ms{stride}"
    yield "Gains", f"kp {by_joint(contract.kp)} N m/rad, kd {by_joint(contract.kd)} N m s/rad"
    yield "Action scale", f"{by_joint(contract.action_scale)} rad, from {zero}"
    if contract.target_speed_limit:
        yield "Target speed", f"at most {contract.target_speed_limit:g} rad/s, as a norm of all"
    if contract.task == "walking":
        yield "Commands", f"up to {vx:g} m/s ahead, {vy:g} m/s sideways, {wz:g} rad/s of turning"
    if contract.top_speed:
        yield "", f"running straight ahead up to {contract.top_speed:g} m/s, in simulation only"
    yield "Observes", ", ".join(signals)
    if origin := metadata.origin:
        yield "Imported", f"from {origin.file} ({origin.sha256[:12]}), layout {origin.layout}"
    if trained := metadata.trained:
        ground = "rigid only"
        if (k_min := trained.k_min) and (c_down := trained.c_down):
            ground = f"k_min {span(k_min, ' N/m')}, c_down {span(c_down, ' N s/m')}"
        yield "Trained on", f"ground: {ground}; friction {span(trained.mu_k, '')}"
        yield "", f"robots around {robot_summary(metadata.robot)}"
        yield "", f"slopes of {span(trained.slope, '%', 100)}"
        yield "", f"delays of {span(trained.delay, ' ms', 1000)}"
    if metadata.provenance:
        yield from ((f"Stage {n}", text) for n, text in enumerate(_stages(metadata.provenance), 1))


def _stages(last: "Provenance") -> list[str]:
    own = (
        f"{last.samples:,} samples in {last.minutes:g} minutes, {last.backend} simulator, "
        f"seed {last.seed}, commit {last.commit[:12]}{'-dirty' * last.commit.endswith('-dirty')}"
    )
    return [*(_stages(last.parent) if last.parent else []), own]
