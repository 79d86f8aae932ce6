"""`--robot` and `robot:=`."""

import json

import pytest

from soft_locomotion import SoftLocomotionError
from soft_locomotion.cli.main import main
from soft_locomotion.graph import claims
from soft_locomotion.graph.definition import go1_real_graph, sim_graph
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.live.simulation import Simulation
from soft_locomotion.robot.files import load_robot, robot_from
from support import checked_policy


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "refuse_if_claimed", lambda *_: None)
    (tmp_path / "mine.yaml").write_text("base: go1_worn\ndelay: 0.022\npayloads: [{mass: 2}]")
    return tmp_path / "mine.yaml"


def recorded(graph):
    return robot_from(json.loads(graph.nodes["recorder"]["setup"])["robot"], "the bag")


def test_walk_simulates_the_robot_of_the_file(mine, capsys):
    mine.write_text("joints: {all: {strength: 0.05}}")
    main(["walk", "--robot", str(mine), "--seconds", "0.5", "--json"])
    values = json.loads(capsys.readouterr().out)
    assert (values["fell"], values["robot"]["name"]) == (True, "mine")
    assert "--robot" in json.dumps(values["verdict"])


def test_the_sim_launch_takes_the_robots_delay_and_stores_the_robot(mine, tmp_path):
    values = {"robot": str(mine), "record": str(tmp_path / "bag"), "backend": "native"}
    graph = sim_graph(values)
    assert graph.nodes["sim_bridge"]["delay"] == 0.022
    assert recorded(graph).mass == pytest.approx(15.1, abs=0.01)
    assert sim_graph(values | {"delay": "0.03"}).nodes["sim_bridge"]["delay"] == 0.03
    assert not sim_graph(values | {"hang": "true"}).nodes["controller"]["demo"]
    for delay in ("soon", "nan", "1"):
        with pytest.raises(SoftLocomotionError, match="delay"):
            sim_graph(values | {"delay": delay})


def test_on_the_real_robot_a_file_is_only_stored(mine, tmp_path, capsys):
    values = {"robot_ip": "127.0.0.1", "record": str(tmp_path / "bag"), "get_up_policy": "none"}
    values["policy"] = str(checked_policy(tmp_path / "p.onnx"))
    plain = go1_real_graph(values)
    assert (recorded(plain).file, capsys.readouterr().err) == (None, "")
    graph = go1_real_graph(values | {"robot": str(mine)})
    assert recorded(graph).name == "mine"
    assert "checked on another robot" in capsys.readouterr().err
    for node in ("go1_hardware", "controller"):
        assert graph.nodes[node] == plain.nodes[node]
    mine.write_text("calf: {max_torque: 60}")
    with pytest.raises(SoftLocomotionError, match="changes its limits"):
        go1_real_graph(values | {"robot": str(mine)})


def test_the_robot_launch_names_each_pass_that_was_earned_on_another_robot(mine, tmp_path, capsys):
    def for_getting_up(metadata):
        metadata["contract"].update(task="getting_up", target_speed_limit=None)

    def warnings(**values):
        go1_real_graph({"robot_ip": "127.0.0.1", "policy": str(walking), **values})
        return capsys.readouterr().err

    walking = checked_policy(tmp_path / "walk.onnx", robot=load_robot(mine).file)
    get_up = str(checked_policy(tmp_path / "up.onnx", for_getting_up))
    assert "walk.onnx was checked on the robot mine: 15.1 kg" in warnings(get_up_policy="none")
    assert not warnings(get_up_policy="none", robot=str(mine))
    told = warnings(get_up_policy=get_up, robot=str(mine))
    assert ("up.onnx was checked on another robot" in told, "walk.onnx" in told) == (True, False)


def test_a_running_simulation_shows_the_robots_sensors_and_can_hang(policy):
    setting, robot = GroundSetting.load("rigid"), load_robot("go1_worn")
    simulation = Simulation("native", policy.metadata.contract, setting, 0.015, robot, hanging=True)
    simulation.reset()
    simulation.change(slope=10.0)
    for _ in range(10):
        simulation.step()
    (state, torque), truth = simulation.sensed, simulation.snapshot
    assert truth.height[0] == pytest.approx(0.7)
    assert 0.0 < abs(state.angular_velocity).max() <= 0.05
    assert torque == pytest.approx(truth.joint_torque[0] / 0.85)
