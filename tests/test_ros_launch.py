"""The launch files under `ros2 launch`'s library, or under a double of it where there is no ROS."""

import importlib
import json
import shlex
import shutil
import subprocess
from types import SimpleNamespace

import pytest
import yaml

import launch_double
from bag_support import RECORDED
from soft_locomotion import SoftLocomotionError
from soft_locomotion.graph.definition import GRAPHS, default_text, go1_real_graph, sim_graph
from support import ROOT

launch_double.install_unless_real()
launch, actions, sources, ros_launch = map(
    importlib.import_module,
    (
        "launch",
        "launch.actions",
        "launch.launch_description_sources",
        "soft_locomotion.graph.ros_launch",
    ),
)
SCRIPTS = ROOT / "ros2_ws" / "src" / "soft_locomotion" / "scripts"
# It notes how it was started, and waits until all have. Then it runs its line of the plan.
FAKE_NODE = """
import json, os, pathlib, signal, sys, time
name, flags = pathlib.Path(sys.argv[0]).name, dict(zip(sys.argv[1:], sys.argv[2:]))
namespace = next(word[6:] for word in sys.argv if word.startswith("__ns:="))
started = {
    "node": f"{namespace.rstrip('/')}/{name}",
    "parameters": pathlib.Path(flags.get("--params-file", os.devnull)).read_text(),
    "launcher": int(os.environ["SOFT_LOCOMOTION_LAUNCHER_PID"]),
    "ignores_ctrl_c": signal.signal(signal.SIGINT, lambda *_: os._exit(0)) == signal.SIG_IGN,
}
pathlib.Path(str(os.getpid())).write_text(json.dumps(started))
os.rename(str(os.getpid()), f"started_{os.getpid()}")
count, plan = json.loads(pathlib.Path("plan").read_text())
while len(list(pathlib.Path().glob("started_*"))) < count:
    time.sleep(0.01)
exec(plan.get(name, ""))
time.sleep(60)
sys.exit(9)
"""
DIE, CTRL_C = "os.kill(os.getpid(), 9)", "os.kill(os.getppid(), 2)"
SIM = GRAPHS["sim"][0].model_fields
ROBOT = {"robot_ip": "127.0.0.1", "record": "false"}


def include(graph, **arguments):
    source = sources.PythonLaunchDescriptionSource(str(ROOT / "launch" / f"{graph}.launch.py"))
    return actions.IncludeLaunchDescription(source, launch_arguments=arguments.items())


def run(*entities, typed=()):
    service = launch.LaunchService(argv=list(typed))
    service.include_launch_description(launch.LaunchDescription(list(entities)))
    return service.run()


def ros2_launch(graph, **arguments):
    """As the command does."""
    typed = [f"{name}:={value}" for name, value in arguments.items()]
    return run(include(graph, **arguments), typed=typed)


@pytest.fixture
def executables(tmp_path, monkeypatch):
    """The folder in which `launch` looks for our nodes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    index = tmp_path / "share" / "ament_index" / "resource_index" / "packages"
    index.mkdir(parents=True)
    (index / "soft_locomotion").touch()
    return shutil.copytree(SCRIPTS, tmp_path / "lib" / "soft_locomotion")


@pytest.fixture
def fakes(executables, tmp_path):
    """Replaces the nodes. `plan` says what each does, and `started` how each was started."""
    for script in executables.iterdir():
        script.write_text(FAKE_NODE)

    def plan(count, **lines):
        (tmp_path / "plan").write_text(json.dumps([count, lines]))

    def started():
        nodes = [json.loads(file.read_text()) for file in tmp_path.glob("started_*")]
        for node in nodes:
            (section,) = yaml.safe_load(node["parameters"]).values()
            node["parameters"] = section["ros__parameters"]
        return {node["node"]: node for node in nodes}

    plan(0)
    return SimpleNamespace(plan=plan, started=started)


@pytest.mark.parametrize("graph", GRAPHS)
def test_every_argument_is_listed_with_its_default_and_its_meaning(graph):
    source = sources.PythonLaunchDescriptionSource(str(ROOT / "launch" / f"{graph}.launch.py"))
    listed = source.get_launch_description(launch.LaunchContext()).get_launch_arguments()
    assert {a.name: (a.default_value[0].text, a.description) for a in listed} == {
        name: (default_text(field.default), field.description)
        for name, field in GRAPHS[graph][0].model_fields.items()
    }


@pytest.mark.parametrize(
    ("graph", "arguments"),
    [
        ("sim", {"slope": "10", "namespace": "lab", "tf": "false"}),
        ("go1_real", {**ROBOT, "gain_scale": "0.2", "tf": "false"}),
        ("replay", {"bag": str(RECORDED), "tf": "false"}),
    ],
)
def test_a_file_starts_the_nodes_of_its_graph_and_ctrl_c_ends_them(fakes, graph, arguments):
    expected = GRAPHS[graph][1](arguments)
    fakes.plan(len(expected.nodes), controller=CTRL_C)
    assert ros2_launch(graph, **arguments) == 0
    started = fakes.started()
    assert {name: node["parameters"] for name, node in started.items()} == {
        f"{expected.namespace.rstrip('/')}/{name}": values
        for name, values in expected.nodes.items()
    }
    launcher = int(expected.environment["SOFT_LOCOMOTION_LAUNCHER_PID"])
    assert all(node["ignores_ctrl_c"] and node["launcher"] == launcher for node in started.values())


@pytest.mark.parametrize(
    ("node", "end", "status"),
    [("sim_bridge", "sys.exit(0)", 0), ("sim_bridge", "sys.exit(2)", 1), ("controller", DIE, 1)],
)
def test_the_end_of_a_node_ends_the_launch_and_a_failure_shows(fakes, node, end, status):
    fakes.plan(3, **{node: end})
    assert ros2_launch("sim", tf="false") == status


@pytest.mark.parametrize("node", ["recorder", "viewer"])
def test_the_graph_outlives_an_optional_node_and_then_fails(fakes, tmp_path, node):
    outlive = """
while all(os.path.exists(f"/proc/{file.name[8:]}") for file in pathlib.Path().glob("started_*")):
    time.sleep(0.01)
time.sleep(0.2)  # in which a launcher that ends the graph would send Ctrl-C
pathlib.Path("outlived").touch()
sys.exit(0)"""
    fakes.plan(4, **{node: DIE}, sim_bridge=outlive)
    assert ros2_launch("sim", record="true", tf="false") == 1
    assert (tmp_path / "outlived").exists()


def test_a_node_that_misses_the_first_ctrl_c_gets_another(fakes):
    deaf_once = "signal.signal(2, lambda *_: signal.signal(2, lambda *_: os._exit(0)))"
    fakes.plan(2, go1_hardware=f"{deaf_once}; {CTRL_C}")
    assert ros2_launch("go1_real", **ROBOT, tf="false") == 0


def test_a_wrong_argument_is_refused_before_any_node_starts(fakes):
    assert ros2_launch("go1_real", **ROBOT, gains="0.2") == 1
    assert run(include("go1_real", **ROBOT, gain_scal="0.2")) == 1
    assert not fakes.started()


def test_includes_keep_their_arguments_apart_and_live_in_the_pushed_namespace(fakes):
    outer = {"duration": "30", "slopes": "1,2", "ros_namespace": "/lab", "tf": "false"}
    after = {}
    fakes.plan(4, go1_hardware="sys.exit(0)")
    status = run(
        *(actions.SetLaunchConfiguration(*pair) for pair in outer.items()),
        include("sim", duration="5", viewer="false", namespace="a", use_namespace="true"),
        include("go1_real", **ROBOT),
        actions.OpaqueFunction(
            function=lambda context: after.update(context.launch_configurations)
        ),
    )
    started = {name: node["parameters"] for name, node in fakes.started().items()}
    assert (status, started["/lab/a/sim_bridge"]["duration"]) == (0, 5.0)
    assert started["/lab/go1_hardware"]["duration"] == 30.0
    assert after == {**outer, "use_namespace": "true"}


def test_two_includes_in_one_namespace_are_refused(fakes):
    assert run(include("sim", viewer="false"), include("go1_real", **ROBOT)) == 1
    assert "/go1_hardware" not in fakes.started()


def test_the_real_nodes_run_the_simulation_to_its_end(executables, tmp_path):
    ground = tmp_path / 'my "soft": m\u00e4t #1.yaml'
    ground.write_text("law: rigid\nfriction: 0.8\n")
    arguments = {"duration": "0.2", "viewer": "false", "namespace": "launch_file"}
    assert ros2_launch("sim", ground=str(ground), **arguments) == 0


def take_arguments(names, outer, typed=(), **arguments):
    return ros_launch.take_arguments(names, typed, outer | arguments, outer)


@pytest.mark.parametrize(
    ("pushed", "own", "whole"),
    [
        ("/lab", "", "/lab"),
        ("/", "go1", "/go1"),
        ("/lab", "go1", "/lab/go1"),
        ("/lab/go1", "go1", "/lab/go1"),
        ("/my_go1", "go1", "/my_go1/go1"),
        ("/lab", "/go1", "/go1"),
    ],
)
def test_the_graph_lives_in_a_pushed_namespace(pushed, own, whole):
    arguments = take_arguments(SIM, {"ros_namespace": pushed}, namespace=own)
    assert sim_graph(arguments).namespace == whole


@pytest.mark.parametrize(
    ("name", "typed"), [("gain_scal", []), ("Gain_Scale", []), ("gains", ["gains:=0.2"])]
)
def test_a_misspelt_argument_is_named(name, typed):
    with pytest.raises(SoftLocomotionError, match=f"unknown key '{name}'"):
        go1_real_graph(
            take_arguments(
                GRAPHS["go1_real"][0].model_fields, {}, typed, robot_ip="127.0.0.1", **{name: "0.2"}
            )
        )


def test_what_belongs_to_ros_or_to_the_outer_file_is_not_refused():
    options = {"launch-prefix": "nice", "launch-prefix-filter": "contr"}
    typed = [f"{name}:={value}" for name, value in options.items()]
    assert take_arguments(SIM, {}, typed, **options) == {"namespace": ""}
    passed_around = {"use_sim_time": "true", "use_namespace": "true"}
    assert take_arguments(SIM, {"slopes": "1,2"}, **passed_around) == {"namespace": ""}


@pytest.mark.parametrize(("node", "mark"), [("controller", "a b"), ("recorder", "None")])
def test_a_launch_prefix_wraps_the_chosen_nodes_and_python_starts_deaf_to_ctrl_c(node, mark):
    options = {"launch-prefix": "env 'MARK=a b'", "launch-prefix-filter": "contr"}
    program = "import os; os.kill(os.getpid(), 2); print(os.environ.get('MARK'))"
    command = [*shlex.split(ros_launch.command_prefix(node, options)), "-c", program]
    assert subprocess.check_output(command, text=True).strip() == mark
