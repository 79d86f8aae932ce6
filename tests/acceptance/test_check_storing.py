import hashlib
import json
import os
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from soft_locomotion import SoftLocomotionError
from soft_locomotion.bags.analysis.replay import choose_policy
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_locomotion.safety.policy_check import require_checked
from support import DATA, SHIPPED_POLICY, checked_policy

OLD = DATA / "run_v1" / "policy.onnx"


@pytest.fixture
def check(tmp_path_factory, monkeypatch, capsys):
    """Run the command with a made-up outcome; return its status and all that it printed."""

    def run(*arguments, passed=True, meanwhile=lambda: None):
        made_up = checked_policy(tmp_path_factory.mktemp("result") / "p.onnx", passed=passed)

        def check_policy(_, robot):
            meanwhile()
            return Policy(made_up).check_record().model_copy(update={"robot": robot.file})

        monkeypatch.setattr("soft_locomotion.acceptance.judging.check_policy", check_policy)
        return main(["policy", "check", *map(str, arguments)]), "".join(capsys.readouterr())

    return run


@pytest.fixture
def mine(tmp_path):
    return Path(shutil.copy(OLD, tmp_path / "my policy.onnx"))


def never():
    pytest.fail("the refusal should come before the work")


def no_space(_):
    raise OSError(28, "No space left on device")


def test_checking_leaves_it_the_same_policy_for_bags_and_nodes(check, mine):
    assert check(mine)[0] == 0
    once = mine.read_bytes()
    assert check(mine)[0] == 0
    assert mine.read_bytes() == once
    assert require_checked(Policy(mine))
    assert Policy(mine).sha256 == hashlib.sha256(OLD.read_bytes()).hexdigest()


def test_the_policy_that_old_bags_name_is_still_shipped_but_not_for_the_robot(first_policy):
    assert first_policy.sha256.startswith("2f1edfb5673c2420")
    old_bag = SimpleNamespace(policy_content=None, policy_sha256=first_policy.sha256)
    assert choose_policy(old_bag).content == first_policy.content
    with pytest.raises(SoftLocomotionError, match="only an older check"):
        require_checked(first_policy)


@pytest.mark.parametrize("with_out", [False, True])
def test_a_fail_replaces_an_earlier_pass(check, mine, tmp_path, with_out):
    check(mine)
    status, printed = check(mine, *["--out", tmp_path / "copy.onnx"] * with_out, passed=False)
    assert (status, "no longer counts" in printed) == (1, True)
    for path in tmp_path.iterdir():
        with pytest.raises(SoftLocomotionError, match="has failed"):
            require_checked(Policy(path))


def test_a_result_on_another_robot_goes_only_where_it_was_asked_for(check, mine, tmp_path):
    shipped, copy = SHIPPED_POLICY.read_bytes(), tmp_path / "copy.onnx"
    check(mine)
    status, printed = check(mine, "--robot", "go1_worn", "--out", copy, passed=False)
    assert (status, "go1_worn: 13.1 kg, strength 0.85" in printed) == (1, True)
    assert require_checked(Policy(mine)).robot is None
    assert Policy(copy).check_record().robot["name"] == "go1_worn"
    check(mine, "--robot", "go1_worn", passed=False)
    assert not Policy(mine).check_record().passed
    assert "pass --out" in check("go1_soft", "--robot", "go1_worn")[1]
    assert SHIPPED_POLICY.read_bytes() == shipped


def test_a_robot_with_higher_limits_cannot_earn_a_pass(check, mine, tmp_path):
    (tmp_path / "strong.yaml").write_text("calf: {max_torque: 60}")
    status, printed = check(mine, "--robot", tmp_path / "strong.yaml", meanwhile=never)
    assert (status, "changes its limits" in printed) == (2, True)


def test_the_pass_of_an_older_check_opens_but_has_to_be_renewed(check, mine, capsys):
    check(mine)
    older = Policy(mine).check_record().model_copy(update={"format_version": 1})
    mine.write_bytes(Policy(mine).content_with(older))
    with pytest.raises(SoftLocomotionError, match=r"only an older check.*policy check"):
        require_checked(Policy(mine))
    assert main(["policy", "show", str(mine)]) == 0
    assert capsys.readouterr().out.startswith("OUTDATED")
    check(mine)
    assert require_checked(Policy(mine))


def test_a_pass_that_cannot_be_taken_back_is_named(check, mine, monkeypatch):
    check(mine)
    monkeypatch.setattr(os, "fsync", no_space)
    status, printed = check(mine, passed=False)
    assert (status, "DO NOT put this policy on a robot" in printed) == (1, True)


def test_out_gets_the_result_and_the_original_stays(check, mine, tmp_path):
    for _ in range(2):
        assert check(mine, "--out", tmp_path / "copy.onnx")[0] == 0
    assert require_checked(Policy(tmp_path / "copy.onnx"))
    assert mine.read_bytes() == OLD.read_bytes()


@pytest.mark.parametrize("out", ["other.onnx", "notes.txt", ".", "missing/p.onnx"])
def test_out_replaces_nothing_else(check, mine, tmp_path, out):
    shutil.copy(SHIPPED_POLICY, tmp_path / "other.onnx")
    (tmp_path / "notes.txt").write_text("notes")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert check(mine, "--out", tmp_path / out, meanwhile=never)[0] == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_that_is_replaced_during_the_check_is_kept(check, mine):
    status, printed = check(mine, meanwhile=lambda: shutil.copy(SHIPPED_POLICY, mine))
    assert (status, "replaced during the check" in printed) == (2, True)
    assert mine.read_bytes() == SHIPPED_POLICY.read_bytes()


def test_a_full_disk_loses_nothing(check, mine, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", no_space)
    status, printed = check(mine)
    assert (status, "No space left" in printed) == (2, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [OLD.read_bytes()]


def test_a_link_stays_a_link_and_a_private_file_private(check, mine, tmp_path):
    mine.chmod(0o600)
    (link := tmp_path / "latest.onnx").symlink_to(mine)
    check(link)
    assert (link.is_symlink(), mine.stat().st_mode & 0o777) == (True, 0o600)
    assert require_checked(Policy(mine))


def test_a_read_only_file_is_answered_with_the_command_for_a_copy(check, mine, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root
    status, printed = check(mine, meanwhile=never)
    assert status == 2
    assert shlex.split(printed.partition("run: ")[2])[3:5] == [str(mine), "--out"]


@pytest.mark.parametrize(("name", "passed"), [("go1_soft", True), ("go1_rigid", False)])
def test_a_shipped_policy_is_not_rewritten_with_the_same_verdict(check, monkeypatch, name, passed):
    monkeypatch.setattr(os, "fsync", no_space)
    status, printed = check(name, passed=passed)
    assert (status, "is unchanged" in printed) == (int(not passed), True)


def test_show_says_how_a_policy_was_made_and_checked(capsys):
    assert main(["policy", "show", "go1_soft"]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("PASSED", "5 to 35 ms", "kp 36"))
    assert main(["policy", "show", "go1_soft_v1"]) == 0
    assert "Stage 3" in capsys.readouterr().out
    assert main(["policy", "show", str(OLD)]) == 0
    assert "has not been checked" in capsys.readouterr().out
    assert main(["policy", "show", str(OLD), "--json"]) == 0
    values = json.loads(capsys.readouterr().out)
    assert (values["check"], values["provenance"]["samples"]) == (None, 1024)
