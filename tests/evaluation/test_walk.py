import json
import math
import shlex

import pytest

from soft_locomotion.cli.main import main
from support import SHIPPED_POLICY


@pytest.fixture
def walk(tmp_path, capsys):
    def run(*flags, x=None, height=0.2):
        ground = tmp_path / "my room.yaml"
        patches = [{"ground": "mattress", "x": x, "y": [-3, 3], "height": height}] if x else []
        ground.write_text(json.dumps({"law": "rigid", "friction": 0.7, "patches": patches}))
        assert main(["walk", "--ground", str(ground), "--json", *map(str, flags)]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_half_a_circle_has_its_length_and_ends_a_diameter_to_the_left(walk):
    values = walk("--velocity", 0.5, 0, math.pi / 5, "--policy", SHIPPED_POLICY)
    assert values["distance_m"] == pytest.approx(2.5, abs=0.15)
    assert values["end_position_m"] == pytest.approx([0, 5 / math.pi], abs=0.2)
    assert (values["verdict"]["tone"], values["outside_training"]) == ("good", [])
    following = shlex.split(values["verdict"]["next"])
    assert (following[1], following[-2:]) == ("evaluate", ["--policy", str(SHIPPED_POLICY)])


@pytest.mark.parametrize(("x", "speed"), [([0.6, 2], 0.5), ([1.9, 4], 0.5), ([-2, -0.5], -0.2)])
def test_a_robot_that_is_stuck_at_an_edge_is_no_success(walk, x, speed):
    values, edge = walk("--velocity", speed, 0, 0, "--policy", "go1_soft_v1", x=x), min(x, key=abs)
    assert values["stuck"]
    assert abs(edge) - 0.45 < abs(values["end_position_m"][0]) < abs(edge)
    assert values["distance_m"] < abs(edge) + 0.2
    assert values["verdict"]["tone"] == "bad"
    assert "without a fall" not in values["verdict"]["sentence"]
    assert values["outside_training"] == ["step 20 cm (trained on 0 to 8 cm)"]


def test_the_shipped_policy_climbs_a_mattress_of_20_cm(walk):
    values = walk("--velocity", 0.5, 0, 0, x=[0.8, 4])
    assert values["end_position_m"][0] > 1.6
    assert (values["stuck"], values["fell"], values["outside_training"]) == (False, False, [])


def test_a_walk_that_ends_before_the_mattress_says_nothing_about_it(walk):
    verdict = walk("--seconds", 1.5, x=[3, 5])["verdict"]
    assert verdict["tone"] == "warning"
    assert "never got onto" in verdict["sentence"]


@pytest.mark.parametrize("velocity", [(0, 0, 0), (0, 0, 0.1), (0, -0.1, 0)])
def test_standing_turning_and_creeping_are_not_being_stuck(walk, velocity):
    values = walk("--seconds", 2, "--velocity", *velocity)
    assert values["verdict"]["tone"] == "good"
    assert values["distance_m"] == pytest.approx(2 * abs(velocity[1]), abs=0.07)
