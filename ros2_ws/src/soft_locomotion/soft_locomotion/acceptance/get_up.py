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
from soft_locomotion.util.arrays import Array

SECONDS = 2 * (get_up.TIME_LIMIT + get_up.HOLD)  # simulated, at most
_TRIES = 36
_FAILURES = 2  # a try that fails only ends in an emergency stop
# A fault in one try of fifty would get through 36 tries half of the time. So the native engine,
# which is fast enough for it, counts them in many more.
_MANY_TRIES, _RARE_FAULTS = 1800, 9


def judge(
    policy: Policy,
    robot: Robot,
    delays: tuple[float, float],
    on_step: Callable[[float], object],
    backend: str = "mujoco",
    many: int = _MANY_TRIES,
) -> Iterator[Check]:
    """Yield each check, of tries on every ground at a short, a middle and a long delay."""
    random = np.random.default_rng(0)

    def run(count: int, backend: str) -> get_up.Tries:
        tried = np.arange(count)
        law = MixedLaw([load_ground(name).contact_law() for name in get_up.GROUNDS], tried % 3)
        scene = Scene(law, delay=np.linspace(*delays, 3)[tried // 3 % 3])
        return get_up.Bench(policy, robot, backend, count).run(scene, random, on_step)

    tries = run(_TRIES, backend)
    yield Check.of("getting up", (~tries.stood).sum(), _FAILURES, "", f"in {_TRIES} tries")
    for name, values, limit, unit in _peaks(tries):
        where = f"on '{get_up.GROUNDS[values.argmax() % 3]}'" if values.any() else ""
        yield Check.of(name, values.max(), limit, unit, where)
    within = [values <= limit for _, values, limit, _ in _peaks(run(many, "native"))]
    faults = many - np.all(within, axis=0).sum()
    yield Check.of("rare faults", faults, _RARE_FAULTS, "", f"of {many} in the native engine")


def _peaks(tries: get_up.Tries) -> list[tuple[str, Array, float, str]]:
    """Return each peak's name, its (n,) values, their limit and their unit."""
    guards = load_safety_limits()
    return [
        ("effort", tries.peak_power, min(get_up.MAX_POWER, guards.max_power), "W"),
        ("self-strikes", tries.self_strike, get_up.MAX_SELF_STRIKE, "N"),
        ("torque", 100.0 * tries.peak_torque_share, 100.0 * guards.max_torque_share, "%"),
        ("joint stops", tries.beyond_stops, guards.joint_range_margin, "rad"),
    ]
