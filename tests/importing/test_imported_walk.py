"""An imported trot, from its closing walk to the commands that take any policy."""

import json

import pytest

from foreign import TROT_LAYOUT, Trot, save_torchscript
from soft_locomotion import SoftLocomotionError
from soft_locomotion.bags.storage.setup import parse_setup, setup_text
from soft_locomotion.cli.main import main
from soft_locomotion.control.check_record import Check, CheckRecord
from soft_locomotion.control.policy import Policy
from soft_locomotion.importing.convert import Foreign, store
from soft_locomotion.safety.policy_check import require_checked


@pytest.fixture(scope="module")
def trot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trot")
    (folder / "trot.yaml").write_text(TROT_LAYOUT)
    save_torchscript(Trot(), folder / "trot.pt")
    foreign = Foreign.load(folder / "trot.pt", folder / "trot.yaml", trust_torchscript=True)
    store(foreign.policy(), folder / "trot.onnx")
    return foreign


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def status_and_values(*words):
        status, printed = main([*map(str, words), "--json"]), capsys.readouterr()
        return status, json.loads(printed.out) if status < 2 else printed.err

    return status_and_values


@pytest.mark.parametrize(
    ("right", "wrong", "missed", "order"),
    [
        ("", "", set(), None),
        ("[2, 2, 0.25]", "[0.5, 0.5, 0.25]", {"ahead", "back", "left"}, None),
        ("action_scale: 0.25", "action_scale: 0.1", {"ahead", "back"}, None),
        ("FL_first", "FR_first", {"turning left"}, "FL_first_by_joint"),
    ],
)
def test_the_closing_walk_finds_a_wrong_scale_or_order(
    run, trot, tmp_path, right, wrong, missed, order
):
    (tmp_path / "l.yaml").write_text(TROT_LAYOUT.replace(right, wrong))
    flags = ["--layout", "l.yaml", "--out", "o.onnx", "--trust-torchscript"]
    status, values = run("policy", "import", trot.path, *flags)
    assert {each["name"] for each in values["walk"] if not each["followed"]} >= missed
    assert (status, values["follows"]) == (int(bool(missed)), not missed), values["walk"]
    assert ("DOES NOT FOLLOW" in values["verdict"]["sentence"]) == bool(missed)
    assert values["joints_that_walk"] == order
    assert Policy("o.onnx").sha256 == values["sha256"]


def test_it_runs_where_our_own_policies_do(run, trot):
    path = trot.path.with_suffix(".onnx")
    _, walk = run("walk", "--policy", path, "--ground", "rigid", "--velocity", 0.4, 0, 0)
    assert walk["distance_m"] == pytest.approx(2.0, rel=0.3)
    _, shown = run("policy", "show", path)
    assert (shown["origin"]["file"], shown["contract"]["kd"][:3]) == ("trot.pt", [1, 1, 1.5])
    _, report = run("evaluate", "--policy", path, "--parts", "gait", "--episodes", 1, "--out", "e")
    assert "1.5" in json.dumps(report)
    policy = Policy(path)
    assert parse_setup(setup_text(policy, {}), "bag").contract == policy.metadata.contract


def test_it_is_not_trained_further_and_reaches_no_robot_unchecked(run, trot):
    path = trot.path.with_suffix(".onnx")
    status, line = run("train", "--from", path, "--out", "run")
    assert (status, "was imported" in line) == (2, True)
    with pytest.raises(SoftLocomotionError, match="has not been checked"):
        require_checked(Policy(path))


def test_only_an_unchecked_import_of_the_same_file_is_replaced(trot, tmp_path):
    first, second = trot.with_joints("FR_first_by_leg").policy(), trot.policy()
    store(first, out := tmp_path / "o.onnx")
    store(second, out)
    assert out.read_bytes() == second.content
    falls = Check(name="falls", value=0, limit=0, unit="", passed=True)
    ranges = {"command_limit": (1, 1, 1), "delay": (0, 0.035)}
    checked = second.content_with(CheckRecord(**ranges, checks=[falls], simulator="", date=""))
    out.write_bytes(checked)
    store(second, out)
    for taken in (out, trot.path, tmp_path):
        with pytest.raises(SoftLocomotionError, match="exists, and would be lost"):
            store(first, taken)
    assert out.read_bytes() == checked
