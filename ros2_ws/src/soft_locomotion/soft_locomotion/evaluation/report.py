"""An evaluation as a page and its pictures."""

import math
from collections.abc import Callable, Sequence

from soft_locomotion.evaluation import plots
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.goals import SPEED_FALL_RATE, GoalResult
from soft_locomotion.evaluation.metrics import ERROR_UNIT, WORKING_ERROR, WORKING_FALL_RATE
from soft_locomotion.evaluation.parts import BASE
from soft_locomotion.evaluation.results import Result, all_remarks, error_text, limit_text
from soft_locomotion.evaluation.statistics import Cell
from soft_locomotion.reports.page import Marked, Page
from soft_locomotion.reports.verdict import Verdict
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.files import robot_summary

PAGE = "report.html"
PICTURES = ("grid.png", "sweeps.png", "gait.png", "comparison.png")

_PLUS_MINUS = "\N{PLUS-MINUS SIGN}"

_Columns = dict[str, Callable[[Cell], object]]
_TRACKING: _Columns = {
    f"Tracking error, {ERROR_UNIT}": lambda cell: error_text(cell, f"{_PLUS_MINUS} "),
    "Falls": lambda cell: _falls(cell),
    "Fall rate, 95%": lambda cell: "{:.1%} to {:.1%}".format(*cell.fall_rate_ci95),
    "Would trip a guard": lambda cell: cell.guard_trips,
}
_GAIT: _Columns = {
    "Foot lift, cm": lambda cell: _fixed(100 * cell.foot_lift_m, 1),
    "In the worst episode, cm": lambda cell: _fixed(100 * cell.least_foot_lift_m, 1),
    "Power, W": lambda cell: _fixed(cell.mean_power_w, 1),
    "Roughness, rad": lambda cell: _fixed(cell.target_second_difference_rad, 4),
    "Sinkage, mm": lambda cell: _fixed(1000 * cell.mean_sinkage_m, 1),
    "Falls": _TRACKING["Falls"],
}
_STAND: _Columns = {
    "Greatest drift, cm": lambda cell: _fixed(100 * (cell.drift_m or 0.0), 2),
    "Episodes with a step": lambda cell: cell.episodes_with_a_step,
    "Falls": _TRACKING["Falls"],
}
_SLOW: _Columns = {"Share followed": lambda cell: _fixed(cell.followed, 2), **_TRACKING}
_CROSSING: _Columns = {
    **_TRACKING,
    "Got on": lambda cell: _passed(cell.got_on, cell),
    "Reached the far edge": lambda cell: _passed(cell.reached_far_edge, cell),
    "Got off": lambda cell: _passed(cell.crossed, cell),
    "Time, s": lambda cell: _fixed(cell.crossing_time_s, 1),
}
_CALM: _Columns = {
    "Peak joint speed, rad/s": lambda cell: _fixed(cell.peak_joint_speed_rad_s, 1),
    "Swing height, cm": lambda cell: _fixed(100 * cell.swing_height_m, 1),
    "Power, W": _GAIT["Power, W"],
    **_TRACKING,
}
_SPEED: _Columns = {
    "Speed held, m/s": lambda cell: _fixed(cell.forward_speed_m_s, 2),
    "Power, W": _GAIT["Power, W"],
    **_TRACKING,
}

_SECTIONS: dict[str, tuple[str, str, _Columns]] = {
    "grounds": (
        "Your grounds",
        "Rigid ground is there for reference. Robots that go across start on the floor, and are "
        "steered straight over at 0.6 to 1 m/s. On a high block, others start on top.",
        _CROSSING,
    ),
    "grid": ("Standard grid", "Stiffness k_min in N/m, and damping c_down in N s/m.", _TRACKING),
    "slope": ("Slope", "Any heading, on stiffness 3000 N/m and damping 100 N s/m.", _TRACKING),
    "unseen": (
        "Unseen grounds and robots",
        "Each changes one thing on stiffness 3000 N/m and damping 100 N s/m. The uneven ground "
        "has squares of 0.25 m. A policy file does not say how small its training's patches were.",
        _TRACKING,
    ),
    "stand": ("Zero command", "The drift over 5 s, and whether the feet stay down.", _STAND),
    "slow": ("Slow commands", "The mean velocity along the command, as a share of it.", _SLOW),
    "gait": (
        "Gait",
        "The lift is that of the lowest foot, above the undisturbed surface, averaged over its "
        "swings. Roughness is the root mean square of the joint targets' second difference.",
        _GAIT,
    ),
    "calm": (
        "Level floor",
        "The peak is that of any joint in an episode, and the swing that of the highest foot.",
        _CALM,
    ),
    "soils": ("Soils", "Elastic soils, nearly rigid under a Go1.", _TRACKING),
    "sand": ("Sand", "Loose ground, which yields and does not spring back.", _TRACKING),
    "climb": (
        "Climbing",
        "Robots start on the floor, up to 0.3 rad askew, and are steered straight at 0.5 m/s. "
        "They have 12 s to get on, across and off 2 m.",
        _CROSSING,
    ),
    "speed": (
        "Speed",
        "The command rises for 2 s and is then held for 5 s. The controller clamps it to the "
        f"policy's range. A speed counts if at most {SPEED_FALL_RATE:.0%} of the robots fall or "
        "trip a guard.",
        _SPEED,
    ),
    "shove": ("Shove", "A sudden 2.5 m/s from any side, during the protocol.", _TRACKING),
    "motors": (
        "Worn motors",
        "The motors and sensors of go1_worn. The weak knee has a third of their strength.",
        _TRACKING,
    ),
    "lifted": (
        "Lifted into the air",
        "At zero command, the trunk is held at any tilt for 5 s. The worst episode counts.",
        {"Legs at rest after, s": lambda cell: _fixed(cell.rest_time_s, 2)},
    ),
    "terrain": (
        "Terrain",
        "Robots start anywhere on the shapes. Those that go across walk straight over them "
        "at 0.6 to 1 m/s. On a high block, others start on top.",
        _CROSSING,
    ),
}


def render(
    results: Sequence[Result], verdict: Verdict, backend: str, seed: int, robot: Robot
) -> dict[str, str | bytes]:
    """Return the page, and the first policy's pictures, by file name."""
    first, files = results[0], dict[str, str | bytes]()
    count = sum(cell.episodes for result in results for cell in result.cells.values())
    page = Page(
        f"Evaluation of {first.name}" + (f" and {len(results) - 1} more" if results[1:] else ""),
        f"{count:,} simulated episodes in the {backend} backend, seed {seed}",
    )

    def picture(name: str, content: bytes, caption: str) -> None:
        files.setdefault(name, content)
        page.figure(content, caption)

    verdict.write(page)
    for remark in all_remarks(results):
        page.note(remark, "warning")
    if first.goals:
        _goals(page, results)
    compared = first.listed
    if results[1:] and compared:
        page.section("Comparison")
        picture("comparison.png", plots.comparison(results, compared), "Bars are 95% intervals.")
        _differences(page, results, compared)
    for part, conditions in first.plan.items():
        if part in _SECTIONS:
            title, text, columns = _SECTIONS[part]
            page.section(title)
            page.paragraph(text)
            for result in results:
                if part == "grid":
                    caption = f"{result.name}: the error surface, with the plane of rigid ground."
                    picture("grid.png", plots.grid(result), caption)
                if part == "gait":
                    picture("gait.png", plots.gait(result), f"{result.name}: starting to walk.")
                _table(page, result, conditions, columns, result.name if results[1:] else "")
    if first.limits:
        page.section("Sweeps")
        ground = first.plan["grounds"][1] if "grounds" in first.plan else BASE
        page.paragraph(
            f"A step works if its error is at most {WORKING_ERROR:g} (dashed) and at most "
            f"{WORKING_FALL_RATE:.0%} of its robots fall. The ground is {ground.name}."
        )
        picture("sweeps.png", plots.sweeps(results), "Bands are 95% intervals.")
        rows = [[n, *(limit_text(n, r.limits[n]) for r in results)] for n in first.limits]
        page.table(["Sweep", *(result.name for result in results)], rows)
    _method(page, results)
    page.paragraph(f"The robot: {robot_summary(robot.file)}")
    return {PAGE: page.html(), **files}


def _goals(page: Page, results: Sequence[Result]) -> None:
    page.section("Goals")
    rows = []
    for row in zip(*(result.goals for result in results), strict=True):
        goal, places = row[0], {each.worst for each in row}
        where = goal.worst if len(places) == 1 else ""
        part = _SECTIONS[goal.part][0]
        rows.append([part, where, goal.plain_measure, goal.goal, *map(_goal, row)])
    header = ["Part", "Condition", "Measure", "Goal", *(result.name for result in results)]
    page.table(header, rows, "Where a part has several conditions, the figure is the worst one's.")


def _table(
    page: Page, result: Result, conditions: Sequence[Condition], columns: _Columns, caption: str
) -> None:
    cells = result.cells_of(conditions)
    columns = {k: get for k, get in columns.items() if any(get(c) is not None for c in cells)}
    inside = "no" if result.policy.metadata.trained else "not known"
    rows = [
        [c.name, *(get(cell) for get in columns.values()), "; ".join(result.outside(c)) or inside]
        for c, cell in zip(conditions, cells, strict=True)
    ]
    page.table(["Condition", *columns, "Outside its training"], rows, caption)


def _differences(page: Page, results: Sequence[Result], conditions: Sequence[Condition]) -> None:
    first, *others = results

    def cell(other: Result, condition: Condition) -> object:
        difference, (low, high) = other.difference(first, condition)
        if math.isnan(high):
            return difference
        text = f"{difference:+.3f} {_PLUS_MINUS} {high - difference:.3f}"
        return Marked(text, "good" if high < 0 else "bad") if low > 0 or high < 0 else text

    page.table(
        ["Condition", *(other.name for other in others)],
        [[c.name, *(cell(other, c) for other in others)] for c in conditions],
        f"Tracking error less that of {first.name}, over the episodes in which both stayed up. "
        "Coloured where the 95% interval leaves out zero.",
    )


def _method(page: Page, results: Sequence[Result]) -> None:
    page.section("Method")
    page.paragraph(
        "A robot starts in its stand pose at a random heading. It runs 1 s at zero command, then "
        "5 s at one command drawn from -1 to 1 m/s and rad/s, with a delay of "
        f"{results[0].delay_text}. The "
        "tracking error is the norm of the (vx, vy, wz) error, averaged over those 5 s and over "
        "the episodes without a fall. A robot that does not move scores 0.96. A fall is a tilt of "
        "over 60 degrees, or the trunk down on the ground; it may touch a block. "
        "Intervals cover only the draw of episodes, "
        "not the simulator's errors."
    )
    rows = [
        [r.name, r.policy.sha256[:12]]
        + ([f"{made.samples:,}", made.seed, made.commit] if made else ["imported", None, None])
        for r in results
        for made in [r.policy.metadata.provenance]
    ]
    page.table(["Policy", "SHA-256", "Training samples", "Seed", "Commit"], rows)


def _fixed(value: float | None, decimals: int) -> str | None:
    return None if value is None or math.isnan(value) else f"{value:.{decimals}f}"


def _falls(cell: Cell) -> object:
    text = f"{cell.falls} of {cell.episodes}"
    return Marked(text, "bad") if cell.falls else text


def _passed(count: int | None, cell: Cell) -> object:
    if count is None:
        return None
    return Marked(f"{count} of {cell.episodes}", "bad" if count < cell.episodes else "good")


def _goal(goal: GoalResult) -> Marked:
    word = "met" if goal.met else "missed"
    return Marked(f"{goal.figure}, {word}", "good" if goal.met else "bad")
