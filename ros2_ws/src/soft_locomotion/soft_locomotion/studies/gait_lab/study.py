"""One run of the laboratory, and the runs that it is compared with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.files import SoilGround, load_ground
from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.explicit.steady_law import stiffness_cap
from soft_locomotion.studies.gait_lab.config import LabConfig, load_config
from soft_locomotion.studies.gait_lab.gait_table import load_gait
from soft_locomotion.studies.gait_lab.robots import lab_robot, paper_robot
from soft_locomotion.studies.gait_lab.trace import Trace
from soft_locomotion.studies.gait_lab.trial import Case, run_trial

SOILS = ("concrete", "wood", "gravel", "sand", "compact_clay", "loose_clay", "peat")
FORMAT_VERSION = 1


@dataclass
class Run:
    """One robot's walk. `Study.run` sets `trace`, and adds its summary to `values`."""

    label: str
    case: Case
    values: dict[str, Any] = field(default_factory=dict)  # by JSON key
    trace: Trace = field(init=False)


class Study:
    """Checks its input when it is made, and walks in `run`.

    Attributes:
        main: the run that was asked for.
        comparisons: `controllers`, `soils` and `bodies`; each differs from it in that one respect.
    """

    def __init__(self, config: LabConfig, go1: Robot, compare: bool) -> None:
        self.config, self.robot = config, lab_robot(config, go1)
        self.gait = load_gait(config, self.robot.leg_lengths)
        self.gait.check_range(self.robot.lowest, self.robot.highest)
        if config.seconds < 2.0 * self.gait.period - 1e-9:
            raise SoftLocomotionError(
                f"{config.seconds:g} s is too short: the gait builds up over its first cycle, so "
                f"give it at least two, {2.0 * self.gait.period:g} s"
            )
        ground = load_ground(config.ground)
        self.ground_name = Path(config.ground).name
        self.stiffness_cap = float(stiffness_cap(self.robot.mobility, config.fitted_time_step))
        self.main = Run(
            self.ground_name, Case(ground.contact_law(), config.chosen_robot.controller)
        )
        self.comparisons: dict[str, list[Run]] = {}
        # Robots of one build on one terrain walk together, in little more time than one takes.
        self._batches = [(self.robot, ground.terrain(), [self.main])]
        if compare:
            self._add_comparisons()

    @property
    def steps(self) -> int:
        """How often `run` calls `on_step`, at most."""
        return len(self._batches) * round(self.config.seconds / self.config.control_period)

    def run(self, on_step: Callable[[], object]) -> None:
        """Walk every run."""
        for robot, terrain, runs in self._batches:
            cases = [run.case for run in runs]
            traces = run_trial(self.config, robot, self.gait, cases, terrain, on_step)
            for run, trace in zip(runs, traces, strict=True):
                run.trace = trace
                run.values |= trace.summary(self.gait.period)

    def values(self) -> dict[str, Any]:
        """Return the results for JSON: the main run's figures, and each comparison by label."""
        return {
            "format_version": FORMAT_VERSION,
            "robot": self.config.robot,
            "gait": self.gait.name,
            "ground": self.ground_name,
            "controller": self.config.chosen_robot.controller.model_dump(),
            "mass_kg": self.robot.mass,
            "stiffness_cap_n_m": self.stiffness_cap,
            **self.main.values,
            **{name: {r.label: r.values for r in runs} for name, runs in self.comparisons.items()},
        }

    def _add_comparisons(self) -> None:
        _, terrain, batch = self._batches[0]
        controllers, soils = self._controller_runs(), list(map(self._soil_run, SOILS))
        self.comparisons = {"controllers": controllers, "soils": soils}
        batch += controllers
        if terrain is None:
            batch += soils
        else:
            self._batches.append((self.robot, None, soils))
        if self.config.robot == "paper":
            paper, case = self.config.paper, self.main.case
            other = 1 if paper.body.segments > 1 else load_config().paper.body.segments
            own_run, other_run = self.comparisons["bodies"] = [
                Run("rigid" if segments == 1 else "flexible", case, {"segments": segments})
                for segments in (paper.body.segments, other)
            ]
            batch.append(own_run)
            body = paper.body.model_copy(update={"segments": other})
            robot = paper_robot(paper.model_copy(update={"body": body}))
            self._batches.append((robot, terrain, [other_run]))

    def _soil_run(self, name: str) -> Run:
        soil = load_ground(f"soil_{name}")
        assert isinstance(soil, SoilGround)
        law = soil.contact_law()
        simulated = min(float(law.k_normal), self.stiffness_cap)
        values = {"stiffness_n_m": soil.k_normal, "simulated_stiffness_n_m": simulated}
        return Run(f"soil_{name}", Case(law, self.main.case.gains), values)

    def _controller_runs(self) -> list[Run]:
        law, own = self.main.case.law, self.main.case.gains
        # A term whose gain is zero cannot be converted to another order, so it stays out.
        has_i, has_d = map(bool, own.orders)
        others = (own.with_orders(i * has_i, d * has_d) for i, d in self.config.compared_orders)
        distinct = {gains.name: gains for gains in (own, *others)}
        return [Run(name, Case(law, gains), gains.model_dump()) for name, gains in distinct.items()]
