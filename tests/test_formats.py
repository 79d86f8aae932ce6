"""The promises of docs/formats.md, for every stored format and every input alike.

Each format's own tests check that its kept file still means the same. Those of tables, lattices
and of a bag's versions and size are with their readers.
"""

import hashlib
import io
import json
import re
import shutil
import tarfile
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

import pytest
import torch

from soft_locomotion import SoftLocomotionError
from soft_locomotion.bags.analysis import streams
from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.storage import mcap_file
from soft_locomotion.bags.storage.losses import Loss
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_locomotion.ground.files import load_ground
from soft_locomotion.importing.layout_files import load_layout
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.reports.folder import LEDGER, OutputFolder
from soft_locomotion.robot.files import load_robot
from soft_locomotion.studies.gait_lab.config import load_config
from soft_locomotion.studies.soft_robots.evolution import checkpoint as evolution
from soft_locomotion.studies.soft_robots.robot_file import load_zoo
from soft_training import checkpoint
from soft_training.recipe import load_recipe
from support import DATA, ROOT, edited_policy

PAGE = (ROOT / "docs" / "formats.md").read_text()
BAG = DATA / "bag_v1"
# The first 16 digits of each file's SHA-256. Add to these; never change one.
KEPT = {
    "bag_v1/bag_v1_0.mcap": "db147cdf5ef4fb93",
    "bag_v1/metadata.yaml": "3d4c1e4e31b58a79",
    "checked_v1.onnx": "3899f5c3bc877fce",
    "checked_v2.onnx": "795efb3004734ef2",
    "checkpoint_v2.pt": "6a4ca2c7a9a79b4b",
    "evolution_v1.tar.xz": "67629620751b93b2",
    "evolution_v2.tar.xz": "ec9a69447fe87d90",
    "full_rate_v1.mcap": "163c04baa7e8f8cb",
    "gait_config_v1.yaml": "8a9bfeb287eb4668",
    "gait_table_v1.csv": "1877f8b7d765b370",
    "ground_v1.yaml": "a189369e842acddc",
    "lattice_v1.yaml": "eca5895b6caf5063",
    "layout_v1.yaml": "b132ccc18b72adf7",
    "losses_v1.json": "ae62950ec9f5822f",
    "policy_v2.onnx": "1d63a561ce9c5eb2",
    "report_ledger_v1.json": "060dfe0f270496cc",
    "robot_v1.yaml": "d1671c9305075a55",
    "run_v1/checkpoint.pt": "c6da28db5abe83f4",
    "run_v1/policy.onnx": "b85b4034d3eccd21",
    "scene_v1.json": "240f19dbdb459789",
    "soft_robot_v1.json": "9a57e80f55c9594d",
    "tiny_recipe.yaml": "992c79cc182448e3",
}


def newer_yaml(path, version):
    rest = re.sub(r"format_version: 1\n", "", path.read_text())
    path.write_text(f"format_version: {version}\nkey_of_the_future: 1\n{rest}")


def newer_json(path, version):
    future = {"format_version": version, "key_of_the_future": 1}
    path.write_text(json.dumps(json.loads(path.read_text()) | future))


def newer_policy(path, version):
    edited_policy(path, lambda metadata: metadata.update(format_version=version, contract=None))


def newer_checkpoint(path, version):
    torch.save({"format_version": version}, path)


class Format(NamedTuple):
    load: Callable
    make_newer: Callable
    mebibytes: int


FORMATS = {
    "Policy": Format(Policy, newer_policy, 64),
    "Training checkpoint": Format(checkpoint.load_checkpoint, newer_checkpoint, 1024),
    "Recipe": Format(load_recipe, newer_yaml, 1),
    "Robot": Format(load_robot, newer_yaml, 1),
    "Layout": Format(lambda p: load_layout(p, {}), newer_yaml, 1),
    "Ground": Format(load_ground, newer_yaml, 1),
    "Lattice ground": Format(load_ground, newer_yaml, 1),
    "Gait configuration": Format(load_config, newer_yaml, 1),
    "Evolved robots": Format(load_zoo, newer_json, 4),
    "Evolution checkpoint": Format(evolution.load_checkpoint, newer_json, 32),
    "Ledger": Format(lambda p: OutputFolder(p.parent), newer_json, 1),
    "Scene": Format(lambda p: GroundSetting.from_json(p.read_text()), newer_json, 8),
}


def stated(name):
    """Return the manual's newest version of a format, and the kept file of each version."""
    version, files = re.search(rf"^\| {name} \| (\d+) \| (.*) \|$", PAGE, re.MULTILINE).groups()
    return int(version), re.findall(r"`([^`]+)`", files)


def kept_copy(name, folder, version=1):
    source = DATA / stated(name)[1][version - 1]
    path = folder / (LEDGER if name == "Ledger" else source.name)
    content = source.read_bytes()
    if source.suffix == ".xz":
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            content = archive.extractfile("checkpoint.json").read()
    path.write_bytes(content)
    shutil.copy(DATA / "gait_table_v1.csv", folder)  # which the gait configuration names
    return path


def test_no_kept_file_has_been_written_anew():
    found = {name: hashlib.sha256((DATA / name).read_bytes()).hexdigest()[:16] for name in KEPT}
    assert found == KEPT


@pytest.mark.parametrize("name", FORMATS)
def test_every_version_loads_and_a_newer_one_is_refused_for_its_version(tmp_path, name):
    stored, (newest, files) = FORMATS[name], stated(name)
    assert KEPT.keys() >= set(files)
    for version in range(1, newest + 1):
        path = kept_copy(name, tmp_path, version)
        assert stored.load(path)
    stored.make_newer(path, newest + 1)
    before, line = path.read_bytes(), rf"version {newest + 1} is newer .*\({newest}\); upgrade"
    with pytest.raises(SoftLocomotionError, match=line) as refusal:
        stored.load(path)
    assert "\n" not in str(refusal.value)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", FORMATS)
def test_the_size_limit_is_the_one_in_the_manual(tmp_path, name):
    path, stored = kept_copy(name, tmp_path), FORMATS[name]
    assert re.search(rf"^\| [^|]*{name}[^|]* \| {stored.mebibytes} MiB", PAGE, re.M | re.I)
    with path.open("ab") as file:
        file.write(b" ")
        file.truncate((stored.mebibytes << 20) + 1)
    with pytest.raises(SoftLocomotionError, match=f"(larger than|up to) {stored.mebibytes} MiB"):
        stored.load(path)


def test_a_record_of_losses_keeps_its_meaning_and_a_newer_one_is_refused(tmp_path):
    path = kept_copy("Record of lost messages, in a bag", tmp_path)
    span = (1_750_000_002_000_000_000, 1_750_000_003_520_000_000)
    assert Loss.parse(path.read_text(), "bag") == Loss("the recorder fell behind", 76, [span])
    newer_json(path, 2)
    with pytest.raises(SoftLocomotionError, match="version 2 is newer"):
        Loss.parse(path.read_text(), "bag")


def test_a_huge_file_is_refused_without_being_read(tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(1 << 30)
    tracemalloc.start()
    try:
        with pytest.raises(SoftLocomotionError, match="larger than 1 MiB"):
            load_ground(tmp_path / "huge.yaml")
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_a_bag_of_too_many_messages_is_refused(monkeypatch):
    monkeypatch.setattr(streams, "MESSAGE_LIMIT", 100)
    monkeypatch.setattr(streams, "_BATCH", 10)
    with pytest.raises(SoftLocomotionError, match="more than 100 messages, the limit"):
        read_run(BAG)


def test_a_record_that_claims_to_be_too_large_ends_the_bag(tmp_path):
    message_record = b"\x05" + ((256 << 20) + 1).to_bytes(8, "little")
    with (tmp_path / "bag.mcap").open("wb") as file:
        file.write(mcap_file.MAGIC + message_record)
        file.truncate(1 << 30)
    bag = Bag(tmp_path / "bag.mcap")
    tracemalloc.start()
    try:
        assert list(bag.messages()) == []
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()
    assert "cut short" in bag.notes[0]


@pytest.mark.parametrize(
    ("shapes", "line"),
    [
        (
            {
                "patches": [{"ground": {"law": "rigid", "friction": 1}, "x": [0, 1], "y": [0, 1]}]
                * 1001
            },
            "1000",
        ),
        ({"patches": [{"ground": "foam", "x": [0, 41], "y": [0, 1]}]}, "40 m"),
    ],
)
def test_terrain_beyond_its_limits_is_refused(tmp_path, capsys, shapes, line):
    (tmp_path / "ground.yaml").write_text(json.dumps({"law": "rigid", "friction": 1, **shapes}))
    assert main(["walk", "--ground", str(tmp_path / "ground.yaml")]) == 2
    assert line in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["walk", "--seconds", "86401"], "at most 86400"),
        (["evaluate", "--episodes", "100001"], "from 1 to 100000"),
        (["evaluate", "--policy", *["go1_soft"] * 33], "at most 32 policies"),
        (["bag", "report", *[str(BAG)] * 17], "up to 16"),
        (["evolve", "--population", "520"], "less than or equal to 512"),
        (["gait", "--seconds", "61"], "less than or equal to 60"),
    ],
    ids=lambda value: "" if isinstance(value, str) else " ".join(value[:2]),
)
def test_a_command_refuses_too_much_work_and_writes_nothing(
    tmp_path, monkeypatch, capsys, arguments, line
):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 2
    (printed,) = capsys.readouterr().err.splitlines()
    assert line in printed
    assert not any(tmp_path.iterdir())
