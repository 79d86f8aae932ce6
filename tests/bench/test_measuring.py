import math
import sys

import numpy as np
import pytest

from soft_locomotion import SoftLocomotionError
from soft_locomotion.bench import course, measuring, motions
from soft_locomotion.bench.accuracy import Trial, longest_steps, trajectory_error
from soft_locomotion.bench.measuring import Workload, time_in_turns
from soft_locomotion.bench.mujoco_baseline import MujocoBatch, MujocoWalk
from soft_locomotion.bench.startup import time_modes
from soft_locomotion.control.policy import Policy
from soft_training.bench import CellResult, judge, median_time, meets_goal
from support import DATA


def test_workloads_take_turns_and_their_first_run_does_not_count(monkeypatch):
    clock, order = [0.0], []
    monkeypatch.setattr(measuring.time, "perf_counter", lambda: clock[0])

    def workload(name, seconds, units):
        def run():
            order.append(name)
            clock[0] += seconds.pop(0)

        return Workload(run, units)

    workloads = {"a": workload("a", [99, 2, 8, 4], 2), "b": workload("b", [99, 1, 1, 50], 10)}
    assert time_in_turns(workloads, 3, "") == {"a": 2.0, "b": 0.1}
    assert order == list("abababab")


def test_the_trajectory_error_is_the_rms_distance_of_trunk_and_feet():
    straight = np.array([[0, 0, 0.5, 1, 0, 0, 0, *[0] * 12]], float)
    shifted, turned = straight.copy(), straight.copy()
    shifted[0, :2], turned[0, 3:7] = (0.03, 0.04), (0, 0, 0, 1)
    assert trajectory_error(shifted, straight) == pytest.approx(0.05)
    # Half a turn moves four of the five points by twice their distance from the axis.
    across = 2 * math.hypot(0.1881, 0.04675 + 0.08)
    assert trajectory_error(turned, straight) == pytest.approx(across * math.sqrt(4 / 5))


def test_each_method_gets_its_longest_step_that_is_good_enough():
    errors = {("a", 4): 9.0, ("a", 3): 1.0, ("a", 2): 3.0, ("a", 1): 0.5, ("b", 1): 2.0}
    trials = [Trial(*key, error) for key, error in errors.items()]
    assert longest_steps(trials, 1.0) == [Trial("a", 3, 1.0)]
    assert set(longest_steps(trials, 2.0)) == {Trial("a", 3, 1.0), Trial("b", 1, 2.0)}


def test_both_simulators_go_through_the_same_motions():
    batch = np.array([motions.sway(0.5), motions.trot(0.5)])
    ours = motions.native_poses(batch, motions.TIME_STEP)
    theirs = MujocoBatch(batch, motions.TIME_STEP, threads=2).poses()
    assert trajectory_error(ours, theirs) < 0.015
    assert np.sqrt(np.square(ours - theirs)[..., 7:].mean()) < 0.03
    assert np.ptp(theirs[1, :, 9]) > 0.3, "the trot should bend the knees"


def test_both_simulators_play_back_the_same_walk_among_blocks(monkeypatch):
    monkeypatch.setattr(course, "_RECORDED_ROBOTS", 8)
    ours, theirs = course.NativeWalk(), MujocoWalk(8)
    workload = ours.workload(8, far_blocks=4)
    for _ in range(2):
        workload.prepare()
        np.testing.assert_array_equal(workload.run().position, ours.last_position)
    np.testing.assert_allclose(theirs.workload().run()[:, -1], theirs.last_poses, atol=1e-6)
    walked = ours.last_position[:, :2] - course.starts(8, motions.POSE).position
    assert np.median(np.linalg.norm(walked, axis=1)) > 0.8, "they should leave their first block"
    assert np.median(np.linalg.norm(ours.last_position - theirs.last_poses[:, :3], axis=1)) < 0.2
    assert ours.body_contact > 0


def test_a_fallen_robot_is_not_timed():
    folded = np.tile([0.0, 1.3, -2.7], (50, 4))
    for workload in (
        motions.native_workload(folded, 1),
        MujocoBatch(folded[None], motions.TIME_STEP).workload(),
    ):
        with pytest.raises(RuntimeError, match="fell"):
            workload.run()


def test_a_graph_is_timed_until_it_walks_and_is_then_ended():
    script = "import signal; print('mode: passive\\n[x]: mode: walking', flush=1); signal.pause()"
    seconds = time_modes([sys.executable, "-c", script])
    assert 0 < seconds["passive"] <= seconds["walking"]
    with pytest.raises(SoftLocomotionError, match=r"never walked.*no ground"):
        time_modes([sys.executable, "-c", "exit('no ground')"])


@pytest.mark.parametrize(
    ("error", "falls", "met"),
    [(0.2259, 2, True), (0.226, 0, False), (0.1, 3, False), (None, 100, False)],
)
def test_one_bad_cell_misses_the_goal(error, falls, met):
    assert meets_goal({"a": CellResult(0.1, 0, 100), "b": CellResult(error, falls, 100)}) is met


def test_a_run_that_never_gets_there_counts_as_the_slowest():
    assert median_time([70.0, None, 50.0]) == 70.0
    assert median_time([70.0, None, None]) is None


def test_the_first_good_save_gives_the_time_and_the_last_one_the_errors(policy):
    untrained = Policy(DATA / "run_v1" / "policy.onnx")
    policies = [untrained, policy, policy, untrained]
    run = judge([(10.0 * n, saved) for n, saved in enumerate(policies, 1)], 2)
    assert (run["reached_s"], run["falls_when_reached"], run["holds"]) == (20.0, 0, False)
    assert (len(run["cells"]), run["seconds"]) == (26, 40.0)
