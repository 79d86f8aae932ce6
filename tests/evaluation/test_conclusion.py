"""Verdicts on made-up episodes, so that what is right is known."""

import io
import shlex

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.image import imread

from soft_locomotion.evaluation import parts, plots
from soft_locomotion.evaluation.conclusion import conclude
from soft_locomotion.evaluation.episodes import Episodes, Outcome
from soft_locomotion.evaluation.results import Result
from soft_locomotion.ground.files import load_ground

BED, ACROSS = "my bed.yaml", "my bed.yaml, across"


@pytest.fixture
def results(policy):
    def make(*policies, names=(), ground="mattress_on_floor", count=32):
        """Each policy is what goes wrong: {condition's name, or "" for all: changed measures}."""
        plan = parts.plan(names, [(BED, load_ground(ground))] if ground else [])

        def outcome(condition, faults, random):
            values = dict.fromkeys(("sinkage", "power", "displacement", "roughness"), 0.0)
            values |= {"tracking_error": 0.07, "fell": False, "lifted_a_foot": False}
            values |= {
                "crossing_time": 6.0,
                "peak_joint_speed": 5.0,
                "rest_time": 0.2,
                "guard_load": 0.5,
            }
            values |= {"stages": 3, **faults.get("", {}), **faults.get(condition.name, {})}
            values = {name: np.broadcast_to(value, count) for name, value in values.items()}
            values["tracking_error"] = values["tracking_error"] + random.normal(0, 0.005, count)
            lift, velocity = np.full((count, 4), 0.08), np.zeros((count, 3))
            return Outcome(Episodes(**values, foot_lift=lift, velocity=velocity), None)

        every, random = [c for own in plan.values() for c in own], np.random.default_rng(1)
        return [
            Result(name, policy, plan, {c: outcome(c, faults, random) for c in every})
            for name, faults in zip("abcd", policies, strict=False)
        ]

    return make


def verdict_on(results, **flags):
    policies = [f"runs/{result.name} 1.onnx" for result in results]
    verdict, kept = conclude(results, {"policy": policies, "parts": [], **flags})
    return verdict, shlex.split(verdict.next_command)[1:], kept and kept.name


ONE_FALL = {"fell": np.arange(32) == 5}


@pytest.mark.parametrize("names", [(), ("gait", "stand"), ("grid",), ("sweep-push",)])
@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({BED: {"fell": True}}, "32 of 32 robots fall"),
        ({BED: ONE_FALL}, "1 of 32 robots fall"),
        ({BED: {"tracking_error": 0.25}}, "its tracking error is 0.2"),
        ({ACROSS: {"stages": 0}}, "0 of 32 robots get across (failures: 32 at getting on)"),
        (
            {ACROSS: {"stages": np.arange(32) % 3 + 1}},
            "10 of 32 robots get across (failures: 11 at crossing, 11 at getting off)",
        ),
        ({BED: {"guard_load": 1.0 + 0.1 * (np.arange(32) < 1)}}, "1 of 32 robots would trip a"),
        ({ACROSS: {"guard_load": 1.0 + 0.1 * (np.arange(32) < 3)}}, "3 of 32 robots would trip a"),
        ({ACROSS: ONE_FALL, "rigid": ONE_FALL}, "31 of 32 robots get across, and 1 fall"),
    ],
)
def test_the_users_ground_is_judged_first_whatever_the_parts(results, names, faults, words):
    (result,) = scored = results(faults, names=names)
    verdict, following, kept = verdict_on(scored)
    assert (verdict.tone, kept, result.goals[0].worst) == ("bad", None, BED)
    assert verdict.sentence.startswith(f"a fails on {BED}: {words}")
    assert verdict.figures["Goals met"].tone == "bad"
    assert following[:5] == ["train", "--from", "runs/a 1.onnx", "--ground", BED]


@pytest.mark.parametrize("part", ["grid", "unseen", "stand", "gait", "soils", "terrain", "slope"])
def test_no_part_meets_its_goals_over_robots_that_fall(results, part):
    verdict, _, kept = verdict_on(results({"": ONE_FALL}, names=[part], ground=None))
    assert (verdict.tone, kept) == ("bad", None)
    assert verdict.figures["Falls"].tone == verdict.figures["Goals met"].tone == "bad"
    assert "fall" in verdict.sentence


def test_a_good_evaluation_leads_to_the_check_and_a_thin_one_to_more_episodes(results):
    verdict, following, _ = verdict_on(results({}))
    assert (verdict.tone, following) == ("good", ["policy", "check", "runs/a 1.onnx"])
    verdict, following, _ = verdict_on(results({}, count=4), ground=[BED], backend="mujoco")
    assert verdict.tone == "warning"
    assert following == [
        *("evaluate", "--policy", "runs/a 1.onnx", "--ground", BED),
        *("--backend", "mujoco", "--episodes", "100"),
    ]


def test_sweeps_alone_pass_nothing(results):
    verdict, following, _ = verdict_on(results({}, names=["sweep-push"], ground=None))
    assert (verdict.tone, following[-2:]) == ("warning", ["--parts", "goals"])


BETTER = {"": {"tracking_error": 0.05}}


@pytest.mark.parametrize(
    ("policies", "keep", "words"),
    [
        (({}, {}), "a", "b is not clearly better"),
        (({}, BETTER), "b", "a has a tracking error that is higher by 0.0"),
        (({}, {"rigid": {"tracking_error": 0.02}}), "a", "b is not clearly better"),
        (({}, BETTER | {BED: ONE_FALL}), "a", f"b fails on {BED}: 1 of 32"),
        (({}, BETTER | {"mattress": {"lifted_a_foot": True}}), "a", "b misses 1 of"),
        (({ACROSS: {"stages": 0}}, {"rigid": {"lifted_a_foot": True}}), "b", "a fails on"),
        (({BED: {"fell": True}}, {BED: ONE_FALL}), None, "Keep none: the best, b, fails on"),
        (({}, {BED: ONE_FALL}, BETTER, {}), "c", "1 of the 3 others miss a goal"),
    ],
)
def test_a_comparison_says_which_policy_to_keep(results, policies, keep, words):
    verdict, following, kept = verdict_on(results(*policies, names=["stand"]))
    assert kept == keep
    assert verdict.sentence.startswith(f"Keep {keep or 'none'}")
    assert words in verdict.sentence
    assert f"runs/{keep or 'b'} 1.onnx" in following
    assert "Falls on your ground (b)" in verdict.figures


@pytest.mark.parametrize("error", [0.06, 0.24])
def test_a_colour_of_the_map_always_means_the_same_error(results, error):
    (result,) = results({"": {"tracking_error": error}}, names=["grid"], ground=None)
    picture = imread(io.BytesIO(plots.grid(result)))
    colour = np.median(picture[150:500, 720:1100].reshape(-1, 4), axis=0)
    assert colour == pytest.approx(colormaps["viridis"](error / 0.3), abs=0.03)
