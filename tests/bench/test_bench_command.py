import json
import sys

import pytest

from soft_locomotion.bench import accuracy, controller, course, engine
from soft_locomotion.cli.main import main
from soft_training import bench
from support import DATA

TINY = ["--config", str(DATA / "tiny_recipe.yaml"), "--repeats", "1"]


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(engine, "_NATIVE_ROBOTS", 16)
    monkeypatch.setattr(engine, "_MUJOCO_ROBOTS", 1)
    monkeypatch.setattr(accuracy, "_NATIVE_ROBOTS", 16)
    monkeypatch.setattr(accuracy, "_HERTZ", (3.0,))
    monkeypatch.setattr(accuracy, "_SECONDS", 0.2)
    monkeypatch.setattr(course, "SECONDS", 0.3)
    monkeypatch.setattr(course, "_RECORDED_ROBOTS", 16)
    monkeypatch.setattr(course, "_SCALING_ROBOTS", (16, 40))
    monkeypatch.setattr(course, "_FAR_BLOCKS", 4)
    monkeypatch.setattr(controller, "_PACES", {"back_to_back": (20, False), "paced": (3, True)})
    monkeypatch.setattr(bench, "_SAVES", 2)


def test_the_quick_parts_come_as_one_json_object(capsys):
    assert main(["bench", *TINY, "--json"]) == 0
    values = json.loads(capsys.readouterr().out)
    assert not values["skipped"]
    assert "goal" not in values
    mujoco, _, native, _ = values["engine"]["rows"][:4]
    ratio = mujoco["us_per_robot_step"] / native["us_per_robot_step"]
    assert native["times_mujoco"] == pytest.approx(ratio)
    assert {row["cores"] for row in values["engine"]["rows"]} == {1, values["cores"]}
    trot = values["accuracy"]["trot"]
    errors = [trial["error_m"] for trial in trot["trials"] if trial["method"] == "native"]
    assert 0 < errors[-1] < errors[0] / 3, "a fifth of the step should cut the error"
    for match in trot["matches"]:
        assert max(match["native"]["error_m"], match["mujoco"]["error_m"]) <= match["error_m"]
    cases = [(row["robots"], row["blocks_out_of_reach"]) for row in values["scaling"]["rows"]]
    assert cases == [(16, 0), (40, 0), (40, 4)]
    assert values["controller"]["paced"]["step"]["calls"] == 3
    shares = values["training"]["end"]["shares"]
    assert min(shares.values()) >= 0
    assert list(shares) == ["simulation", "acting", "learning", "other"]


def test_a_recipe_too_small_to_learn_does_not_reach_the_goal(capsys):
    flags = ["--minutes", "0.005", "--seeds", "1", "--episodes", "1", "--json"]
    assert main(["bench", "--parts", "goal", *TINY, *flags]) == 0
    values = json.loads(capsys.readouterr().out)["goal"]
    (run,) = values["runs"]
    assert (values["median_reached_s"], run["holds"], len(run["cells"])) == (None, False, 26)
    assert run["seconds"] >= 0.3
    assert run["samples"] > 0


def test_a_missing_extra_skips_a_default_part_and_refuses_a_chosen_one(monkeypatch, capsys):
    for module in ("numba", "torch"):
        monkeypatch.setitem(sys.modules, module, None)
    assert main(["bench", "--repeats", "1"]) == 0
    text = capsys.readouterr().out
    assert "Controller.step, back to back" in text
    assert "Skipped training: this needs torch" in text
    assert main(["bench", "--parts", "controller,engine"]) == 2
    output = capsys.readouterr()
    assert (output.out, len(output.err.splitlines())) == ("", 1)
    assert "engine: this needs numba" in output.err
    assert "pip install '.[sim,mujoco]'" in output.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--parts engin", "unknown part 'engin'; did you mean 'engine'?"),
        ("--repeats 0", "--repeats should be from 1 to 100"),
        ("--minutes 0", "--minutes should be above 0"),
        ("--policy none.onnx", "cannot read the policy file"),
        ("--config papr", "unknown recipe 'papr'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_measured(capsys, line, message):
    assert main(["bench", *line.split()]) == 2
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error
