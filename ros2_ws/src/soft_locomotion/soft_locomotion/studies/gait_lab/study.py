"""One run of the laboratory, and the runs that it is compared with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.files import SoilGround, load_ground
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.sim.explicit.steady_law import stiffness_cap
from soft_locomotion.studies.gait_lab.config import LabConfig, load_config
from soft_locomotion.studies.gait_lab.gait_table import load_gait
from soft_locomotion.studies.gait_lab.robots import LabRobot, lab_robot, paper_robot
from soft_locomotion.studies.gait_lab.trace import Trace
from soft_locomotion.studies.gait_lab.trial import Case, run_trial, time_step_of

SOILS = ("concrete", "wood", "gravel", "sand", "compact_clay", "loose_clay", "peat")
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    """A trace under its label, with its figures by JSON key."""

    label: str
    trace: Trace
    values: dict[str, Any]


@dataclass(frozen=True)
class _Plan:
    group: str
    label: str
    case: Case
    settings: dict[str, Any] = field(default_factory=dict)


class Study:
    """Checks its input when it is made, and walks in `run`.

    Attributes:
        groups: after `run`, the runs by name: `main` holds the one that was asked for, and
            `soils`, `controllers` and `bodies` differ from it in that one respect.
    """

    def __init__(self, config: LabConfig, compare: bool) -> None:
        self.config, self.robot, self.gait = config, lab_robot(config), load_gait(config)
        self.gait.check_range(self.robot.lowest, self.robot.highest)
        if config.seconds < 2.0 * self.gait.period - 1e-9:
            raise SoftLocomotionError(
                f"{config.seconds:g} s is too short: the gait builds up over its first cycle, so "
                f"give it at least two, {2.0 * self.gait.period:g} s"
            )
        ground = load_ground(config.ground)
        self.ground_name = Path(config.ground).name
        self.stiffness_cap = float(stiffness_cap(self.robot.mobility, time_step_of(config)))
        self.groups: dict[str, list[Run]] = {}
        main, terrain = Case(ground.contact_law(), config.walker.controller), ground.terrain()
        plans = [_Plan("main", self.ground_name, main)]
        # Robots of one build on one terrain walk together, for little more than the time of one.
        self._batches: list[tuple[LabRobot, Terrain | None, list[_Plan]]] = [
            (self.robot, terrain, plans)
        ]
        if not compare:
            return
        plans += self._controller_plans(main)
        if terrain is None:
            plans += self._soil_plans(main)
        else:
            self._batches.append((self.robot, None, self._soil_plans(main)))
        if config.robot == "paper":
            own = config.paper.body.segments
            other = 1 if own > 1 else load_config().paper.body.segments
            body = config.paper.body.model_copy(update={"segments": other})
            robot = paper_robot(config.paper.model_copy(update={"body": body}))
            plans.append(_body_plan(own, main))
            self._batches.append((robot, terrain, [_body_plan(other, main)]))

    @property
    def steps(self) -> int:
        """How often `run` calls `on_step`, at most."""
        return len(self._batches) * round(self.config.seconds / self.config.control_period)

    @property
    def main(self) -> Run:
        """The run that was asked for."""
        return self.groups["main"][0]

    def run(self, on_step: Callable[[], object] = lambda: None) -> None:
        """Walk every case."""
        for robot, terrain, plans in self._batches:
            cases = [plan.case for plan in plans]
            traces = run_trial(self.config, robot, self.gait, cases, terrain, on_step)
            for plan, trace in zip(plans, traces, strict=True):
                values = plan.settings | trace.summary(self.gait.period)
                self.groups.setdefault(plan.group, []).append(Run(plan.label, trace, values))

    def values(self) -> dict[str, Any]:
        """Return the results for JSON: the main run's figures, and each comparison by label."""
        comparisons = {
            name: {run.label: run.values for run in runs}
            for name, runs in self.groups.items()
            if name != "main"
        }
        return {
            "format_version": FORMAT_VERSION,
            "robot": self.config.robot,
            "gait": self.gait.name,
            "ground": self.ground_name,
            "controller": self.config.walker.controller.model_dump(),
            "mass_kg": self.robot.mass,
            "stiffness_cap_n_m": self.stiffness_cap,
            **self.main.values,
            **comparisons,
        }

    def _soil_plans(self, main: Case) -> list[_Plan]:
        plans = []
        for name in SOILS:
            soil = load_ground(f"soil_{name}")
            assert isinstance(soil, SoilGround)
            law = soil.contact_law()
            settings = {
                "stiffness_n_m": soil.k_normal,
                "simulated_stiffness_n_m": min(float(law.k_normal), self.stiffness_cap),
            }
            plans.append(_Plan("soils", f"soil_{name}", Case(law, main.gains), settings))
        return plans

    def _controller_plans(self, main: Case) -> list[_Plan]:
        # A term whose gain is zero has no strength to keep at another order.
        has_i, has_d = map(bool, main.gains.orders)
        others = (
            main.gains.with_orders(i * has_i, d * has_d) for i, d in self.config.compared_orders
        )
        distinct = {gains.name: gains for gains in (main.gains, *others)}
        return [
            _Plan("controllers", name, Case(main.law, gains), gains.model_dump())
            for name, gains in distinct.items()
        ]


def _body_plan(segments: int, main: Case) -> _Plan:
    return _Plan("bodies", "rigid" if segments == 1 else "flexible", main, {"segments": segments})
