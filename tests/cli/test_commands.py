import json
import subprocess
from xml.etree import ElementTree

import onnx
import pytest
from tqdm import tqdm

from soft_locomotion.cli.main import main
from support import COMMAND, DATA, ROOT, SHIPPED_POLICY, edited_policy, run_command

REAL = "launch go1_real robot_ip:=127.0.0.1"


def test_walk_prints_one_json_object_and_nothing_else(tmp_path):
    result = run_command("walk", "--velocity", 0.4, "-1e-1", 0.3, "--json", cwd=tmp_path)
    values = json.loads(result.stdout)
    assert (result.returncode, values["fell"]) == (0, False)
    assert values["tracking_error"] <= 0.2259
    # Two to four feet share 128.5 N, which on this mattress means 17 to 29 mm.
    assert 0.017 < values["mean_sinkage_m"] < 0.029


def test_a_reader_that_leaves_early_causes_no_traceback():
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, "ground", "list"], stdout=pipe, stderr=pipe) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_walk_takes_a_ground_file_a_slope_and_a_policy(capsys):
    ground, policy = str(DATA / "ground_v1.yaml"), str(SHIPPED_POLICY)
    assert main(["walk", "--ground", ground, "--slope", "15", "--policy", policy]) == 0
    assert "Walked 5.0 s without a fall" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["walk", "train", "launch", "go1"])
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"example:\n  soft-locomotion {command} " in capsys.readouterr().out


@pytest.fixture
def bad_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.onnx").write_bytes(SHIPPED_POLICY.read_bytes()[:5000])
    foreign = onnx.load(SHIPPED_POLICY)
    del foreign.metadata_props[:]
    onnx.save(foreign, tmp_path / "foreign.onnx")
    ground = (DATA / "ground_v1.yaml").read_text()
    (tmp_path / "misspelt.yaml").write_text(ground.replace("c_down", "c_dwon"))
    (tmp_path / "negative.yaml").write_text(ground.replace("1800", "-5"))
    (tmp_path / "recipe.yaml").write_text("learner:\n  epoch: 2\n")
    edited_policy(tmp_path / "slow.onnx", lambda m: m["contract"].update(period=0.025))
    edited_policy(tmp_path / "shuffled.onnx", lambda m: m["contract"]["joint_names"].sort())
    return tmp_path


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("walk --policy none.onnx", "cannot read the policy file none.onnx: No such file"),
        ("walk --policy cut.onnx", "cut.onnx: not a whole ONNX model"),
        ("walk --policy foreign.onnx", "foreign.onnx: an ONNX model without a policy's metadata"),
        ("walk --policy .", "cannot read the policy file"),
        ("walk --ground matress", "unknown ground 'matress'; did you mean 'mattress'?"),
        ("walk --ground lava", "choose from bumpy_foam, carpet, foam, mattress, "),
        (
            "walk --ground misspelt.yaml",
            "misspelt.yaml: unknown key 'c_dwon'; did you mean 'c_down'",
        ),
        ("walk --ground negative.yaml", "negative.yaml: 'k_min' is -5"),
        ("walk --velocity nan 0 0", "'nan' is not a finite number"),
        ("walk --velocity 0 -inf 0", "'-inf' is not a finite number"),
        ("walk --slope 400", "slope should be within 100%"),
        ("walk --seconds 0", "--seconds should be"),
        ("walk --backend bullet", "unknown backend 'bullet'"),
        ("wlak", "invalid choice"),
        ("launch sim policy:=cut.onnx", "cut.onnx: not a whole ONNX model"),
        ("launch sim policy:=none.onnx", "cannot read the policy file"),
        ("launch sim ground:=negative.yaml", "'k_min' is -5"),
        ("launch sim grund:=foam", "unknown key 'grund'; did you mean 'ground'?"),
        ("launch sim slope:=nan", "'slope' is 'nan': should be a finite number"),
        ("launch sim delay:=15", "delay should be from 0 to 0.1 s"),
        ("launch sim namespace:=my-robot", "'namespace' is 'my-robot'"),
        ("launch sim foam", "should have the form name:=value"),
        (f"{REAL} policy:=cut.onnx", "cut.onnx: not a whole ONNX model"),
        (f"{REAL} policy:=slow.onnx", "period of 0.025 s does not fit the Go1's link"),
        (f"{REAL} policy:=shuffled.onnx", "'contract.joint_names': should be the Go1's"),
        (f"{REAL} gain_scale:=2", "'gain_scale' is '2'"),
        (f"{REAL} link:=usb", "'link' is 'usb'"),
        (f"{REAL} robot_port:=70000", "'robot_port' is '70000'"),
        (f"{REAL} demo:=true", "unknown key 'demo'"),
        ("go1 check --robot-ip 127.0.0.1 --local-port x", "'local_port' is 'x'"),
        ("go1 virtual --port 0 --fault silense", "did you mean 'silence'?"),
        ("go1 virtual --port 0 --fault loss=2", "the size of loss should be from 0 to 1"),
        ("train --out run --config recipe.yaml", "'learner.epoch'; did you mean 'epochs'?"),
        ("train --out run --config papr", "unknown recipe 'papr'; did you mean 'paper'?"),
        ("train --out run --minutes -1", "--minutes should be a positive number"),
        ("train --out run --resume", "nothing to resume"),
        ("train --out cut.onnx", "cannot write into cut.onnx"),
    ],
)
def test_bad_input_gets_one_clear_line(bad_files, capfd, line, message):
    assert main(line.split()) == 2
    output = capfd.readouterr()
    assert (output.out, len(output.err.splitlines())) == ("", 1)
    assert message in output.err
    assert not (bad_files / "run").exists()


def test_the_version_is_the_packages(capsys):
    with pytest.raises(SystemExit) as ended:
        main(["--version"])
    version = ElementTree.parse(ROOT / "package.xml").findtext("version")
    assert (ended.value.code, capsys.readouterr().out) == (0, f"soft-locomotion {version}\n")


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_drawn_only_in_a_terminal(terminal, capsys, monkeypatch):
    make = tqdm.__init__
    monkeypatch.setattr(tqdm, "__init__", lambda *a, **k: make(*a, **k | {"delay": 0}))
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    assert main(["walk", "--seconds", "0.1"]) == 0
    assert ("\r" in capsys.readouterr().err) == terminal
