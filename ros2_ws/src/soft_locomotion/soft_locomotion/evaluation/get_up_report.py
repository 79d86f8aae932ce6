"""What `evaluate` says of a policy that gets up."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import get_up
from soft_locomotion.evaluation.statistics import rate_interval
from soft_locomotion.ground.files import Ground, load_ground
from soft_locomotion.reports.data import csv_text
from soft_locomotion.reports.page import Page
from soft_locomotion.reports.text import show
from soft_locomotion.reports.verdict import Verdict, command, judged
from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.interface import Scene
from soft_locomotion.util.progress import progress_bar

_BATCH = 1000  # tries, which bounds the memory
_ON_ITS_BACK = 2.0  # rad of tilt
_COLUMNS = {
    "tries": "tries",
    "stood": "stood",
    "from_the_back": "began on the back",
    "median_from_the_back_s": "median from the back, s",
    "slowest_s": "slowest, s",
    "peak_power_w": "peak power, W",
    "peak_joint_speed_rad_s": "fastest joint, rad/s",
    "self_strike_n": "hardest self-strike, N",
}
_METHOD = (
    "Each robot is dropped with a random attitude and joint angles, and lies limp for 1.5 s. "
    f"It has stood if within {get_up.TIME_LIMIT:g} s it is level and still on four feet, near the "
    f"stand pose, and stays so for {get_up.HOLD:g} s. The robots have 5 to 35 ms of delay, up to "
    "2 kg on the back, imperfect motors and noisy sensors. Peaks are of the worst try, unfiltered."
)

Rows = Mapping[str, Mapping[str, Any]]  # the figures of each ground, under their JSON keys


def measure(
    policy: Policy,
    robot: Robot,
    backend: str,
    grounds: Mapping[str, Ground],
    count: int,
    seed: int,
    time_step: float | None,
) -> Rows:
    """Run `count` tries on each ground, by default on the usual three."""
    rows, grounds = {}, grounds or {name: load_ground(name) for name in get_up.GROUNDS}
    with progress_bar("Getting up", total=count * len(grounds), unit=" tries") as bar:
        for index, (name, ground) in enumerate(grounds.items()):
            random, batches = np.random.default_rng([seed, index]), []
            for size in map(len, np.array_split(np.arange(count), math.ceil(count / _BATCH))):
                scene = replace(Scene.on(ground), delay=random.uniform(*get_up.DELAY, size))
                bench = get_up.Bench(policy, robot, backend, size, time_step)
                batches.append(bench.run(scene, random))
                bar.update(size)
            columns = zip(*(vars(tries).values() for tries in batches), strict=True)
            rows[name] = _figures(get_up.Tries(*map(np.concatenate, columns)))
    return rows


def conclude(rows: Rows, policy: Policy) -> Verdict:
    """Judge the worst ground."""
    rate = min(row["stood"] / row["tries"] for row in rows.values())
    power, strike = (
        max(r[key] for r in rows.values()) for key in ("peak_power_w", "self_strike_n")
    )
    goals = {
        "Stood, on the worst ground": (f"{rate:.1%}", rate >= get_up.SUCCESS_RATE),
        "Peak power": (f"{power:.0f} W", power <= get_up.MAX_POWER),
        "Hardest self-strike": (f"{strike:.0f} N", strike <= get_up.MAX_SELF_STRIKE),
    }
    good = all(met for _, met in goals.values())
    sentence = (
        f"{policy.path.name} {'meets' if good else 'misses'} the goal: to stand within "
        f"{get_up.TIME_LIMIT:g} s in {get_up.SUCCESS_RATE:.0%} of tries, with at most "
        f"{get_up.MAX_POWER:g} W and no self-strike over {get_up.MAX_SELF_STRIKE:g} N."
    )
    figures = {label: judged(*goal) for label, goal in goals.items()}
    check = command("policy", "check", policy.path) if good else ""
    return Verdict("good" if good else "bad", sentence, check, figures)


def as_text(rows: Rows) -> str:
    """Return a paragraph for each ground."""
    return "\n".join(
        f"{name}: {row['stood']} of {row['tries']} stood; "
        + "; ".join(f"{label}: {show(row[key])}" for key, label in list(_COLUMNS.items())[2:])
        for name, row in rows.items()
    )


def as_csv(rows: Rows) -> str:
    """Return a line for each ground."""
    return csv_text(["ground", *_COLUMNS], _table(rows))


def as_page(rows: Rows, verdict: Verdict, subtitle: str) -> str:
    """Return the HTML."""
    page = Page("Getting up", subtitle)
    verdict.write(page)
    page.table(["ground", *_COLUMNS.values()], _table(rows), _METHOD)
    return page.html()


def _table(rows: Rows) -> list[list[object]]:
    return [[name, *(row[key] for key in _COLUMNS)] for name, row in rows.items()]


def _figures(tries: get_up.Tries) -> dict[str, Any]:
    stood, on_back = tries.stood, tries.start_tilt > _ON_ITS_BACK
    from_back = tries.seconds[stood & on_back]
    return {
        "tries": len(stood),
        "stood": int(stood.sum()),
        "stood_rate_ci95": rate_interval(int(stood.sum()), len(stood)),
        "from_the_back": int(on_back.sum()),
        "median_from_the_back_s": float(np.median(from_back)) if len(from_back) else None,
        "slowest_s": max(tries.seconds[stood].tolist(), default=None),
        "peak_power_w": float(tries.peak_power.max()),
        "peak_joint_speed_rad_s": float(tries.peak_joint_speed.max()),
        "self_strike_n": float(tries.self_strike.max()),
    }
