"""The check of a policy that gets up."""

from collections.abc import Callable, Iterator

import numpy as np

from soft_locomotion.control.check_record import Check
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import get_up
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.robot.description import Robot
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.sim.interface import Scene

SECONDS = get_up.TIME_LIMIT + get_up.HOLD  # simulated, at most
_TRIES = 36
_FAILURES = 2  # a try that fails only ends in an emergency stop


def judge(
    policy: Policy,
    robot: Robot,
    delays: tuple[float, float],
    on_step: Callable[[float], object],
    backend: str = "mujoco",
) -> Iterator[Check]:
    """Yield each check, of tries on every ground at a short, a middle and a long delay."""
    guards, random, tried = load_safety_limits(), np.random.default_rng(0), np.arange(_TRIES)
    ground, delay = tried % 3, np.linspace(*delays, 3)[tried // 3 % 3]
    law = MixedLaw([load_ground(name).contact_law() for name in get_up.GROUNDS], ground)
    bench = get_up.Bench(policy, robot, backend, _TRIES)
    tries = bench.run(Scene(law, delay=delay), random, on_step)
    yield Check.of("getting up", (~tries.stood).sum(), _FAILURES, "", f"in {_TRIES} tries")
    for name, values, limit, unit in (
        ("effort", tries.peak_power, min(get_up.MAX_POWER, guards.max_power), "W"),
        ("self-strikes", tries.self_strike, get_up.MAX_SELF_STRIKE, "N"),
        ("torque", 100.0 * tries.peak_torque_share, 100.0 * guards.max_torque_share, "%"),
        ("joint stops", tries.beyond_stops, guards.joint_range_margin, "rad"),
    ):
        where = f"on '{get_up.GROUNDS[ground[values.argmax()]]}'" if values.any() else ""
        yield Check.of(name, values.max(), limit, unit, where)
