from dataclasses import astuple
from types import SimpleNamespace

import numpy as np
import pytest

from soft_locomotion import Controller, JointCommand
from soft_locomotion.evaluation import protocol
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.native.simulator import NativeSimulator


class Statue:
    """Stands in for a controller, and only holds the stand pose with that stiffness."""

    period = 0.01
    stand_pose = np.tile([0.0, 0.8, -1.5], 4)

    def __init__(self, kp):
        self.command = JointCommand(self.stand_pose, np.full(12, kp), np.ones(12))

    def reset(self):
        pass

    def step(self, state, velocity):
        return self.command


class OneByOne:
    """Gives each robot a `Controller` of its own, as a user's program would."""

    def __init__(self, count):
        self.controllers = [Controller.load() for _ in range(count)]
        self.period, self.stand_pose = self.controllers[0].period, self.controllers[0].stand_pose

    def reset(self):
        for controller in self.controllers:
            controller.reset()

    def step(self, state, velocities):
        velocities = np.broadcast_to(velocities, (len(self.controllers), 3))
        commands = [
            vars(controller.step(state.of_robot(robot), velocities[robot])).values()
            for robot, controller in enumerate(self.controllers)
        ]
        return JointCommand(*map(np.array, zip(*commands, strict=True)))


def run_cell(controller, simulator, law):
    """Run one episode for each robot, with a drawn delay, command and heading."""
    random, count = np.random.default_rng(0), simulator.count
    scores = protocol.run_episodes(
        controller,
        simulator,
        Scene(law, delay=random.uniform(*protocol.DELAY, count)),
        random.uniform(-1.0, 1.0, (count, 3)),
        random.uniform(-np.pi, np.pi, count),
    )
    errors = scores.tracking_error[~scores.fell]
    return SimpleNamespace(
        tracking_error=errors.mean() if errors.size else None, falls=scores.fell.sum()
    )


def test_a_robot_that_does_not_move_scores_the_mean_length_of_a_command():
    """The mean distance from a cube's centre to a point in it is 0.9606 half-sides."""
    result = run_cell(Statue(60.0), NativeSimulator(512), RigidLaw(0.7))
    assert result.falls == 0
    assert result.tracking_error == pytest.approx(0.9606, abs=0.03)


def test_a_robot_that_collapses_counts_as_fallen_and_has_no_score():
    result = run_cell(Statue(0.0), NativeSimulator(4), protocol.grid_law(1000.0, 100.0))
    assert (result.tracking_error, result.falls) == (None, 4)


@pytest.fixture(scope="module")
def on_the_grid(policy):
    """Each cell's errors and falls in the same 64 episodes, from one batch for speed."""
    grid, random = protocol.standard_grid(), np.random.default_rng(0)
    law = SoftLaw(*np.repeat([astuple(law) for law in grid.values()], 64, axis=0).T)
    episode = np.tile(np.arange(64), len(grid))
    scores = protocol.run_episodes(
        Controller(policy),
        NativeSimulator(len(episode)),
        Scene(law, delay=random.uniform(*protocol.DELAY, 64)[episode]),
        random.uniform(-1.0, 1.0, (64, 3))[episode],
        random.uniform(-np.pi, np.pi, 64)[episode],
    )
    errors, falls = scores.tracking_error.reshape(-1, 64), scores.fell.reshape(-1, 64)
    return {cell: (errors[row], falls[row]) for row, cell in enumerate(grid)}


@pytest.mark.parametrize("cell", protocol.standard_grid())
def test_the_shipped_policy_beats_the_paper_without_a_fall(on_the_grid, cell):
    errors, falls = on_the_grid[cell]
    assert not falls.any()
    assert errors.mean() <= 0.2259


def test_single_controllers_and_the_papers_time_step_give_the_same_score(policy):
    law = protocol.grid_law(1000.0, 400.0)
    batched = run_cell(Controller(policy), NativeSimulator(16), law)
    single = run_cell(OneByOne(16), NativeSimulator(16), law)
    fine = run_cell(Controller(policy), NativeSimulator(16, time_step=0.0002), law)
    assert single.tracking_error == pytest.approx(batched.tracking_error, abs=1e-3)
    assert fine.tracking_error == pytest.approx(batched.tracking_error, abs=0.01)


@pytest.fixture(
    scope="module", params=[RigidLaw(0.7), protocol.grid_law(1500.0, 60.0)], ids=["rigid", "soft"]
)
def standing(policy, request):
    """Five seconds at zero command, after the lead-in."""
    controller, simulator = Controller(policy), NativeSimulator()
    simulator.place(Scene(request.param, delay=0.015), Start.resting(controller.stand_pose))
    return list(protocol.episode_steps(controller, simulator, np.zeros(3), 6.0))[100:]


def test_at_zero_command_the_feet_stay_down(standing):
    assert min(snapshot.foot_load.min() for snapshot in standing) > 1.0


def test_at_zero_command_the_trunk_drifts_under_2_cm(standing):
    assert np.linalg.norm(standing[-1].position - standing[0].position) < 0.02


def test_the_shipped_policy_walks_at_every_delay_up_to_40_ms(policy):
    delays = np.repeat(np.arange(0.0, 0.041, 0.005), 16)
    commands = np.tile(np.random.default_rng(0).uniform(-1, 1, (16, 3)), (9, 1))
    scene = Scene(protocol.grid_law(2000.0, 50.0), delay=delays)
    scores = protocol.run_episodes(
        Controller(policy), NativeSimulator(len(delays)), scene, commands
    )
    assert not scores.fell.any()
    assert scores.tracking_error.reshape(9, 16).mean(axis=1).max() <= 0.2259
