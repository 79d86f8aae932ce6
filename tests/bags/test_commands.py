import csv
import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from mcap.reader import make_reader

import bag_support as bags
from bag_support import RECORDED, edited, figures, read_entries, write_bag
from soft_locomotion.bags.storage import reading as storage
from soft_locomotion.bags.storage import writer
from soft_locomotion.bags.storage.folders import free_folder
from soft_locomotion.bags.storage.messages import STRING, standard_topic, string_message
from soft_locomotion.cli.main import main

MARKUP = '=<script src="x">$\\alert{</script>'


class Content(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(capsys, *arguments, status=0):
    assert main(["bag", *map(str, arguments), "--json"]) == status
    return json.loads(capsys.readouterr().out)


def test_a_report_needs_no_ros_and_is_one_page_and_json():
    program = (
        "import sys; sys.modules.update(rclpy=None, numba=None, torch=None);"
        "from soft_locomotion.cli.main import main; sys.exit(main(sys.argv[1:]))"
    )
    line = [sys.executable, "-c", program, "bag", "report", RECORDED]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "by the ground truth (/ground_truth/odom)" in result.stdout
    values, page = (
        json.loads(Path("bag_v1_report/report.json").read_text()),
        Content("bag_v1_report/report.html"),
    )
    assert values["configuration"]["arguments"]["delay"] == 0.015
    assert values["latency"]["trained_delay_ms"] == [5.0, 35.0]
    assert page.tags.count("img") == 6
    assert all(link.startswith(("data:image/png", "#")) for link in page.links)
    assert values["policy_sha256"] in page.text


def test_several_bags_are_compared_and_their_text_stays_text(clean, entries, capsys):
    def inject(entry):
        if entry.topic == "/mode" and entry.message.data == "standing":
            entry.message.data = MARKUP
        if entry.topic == "/diagnostics":
            entry.message.status[0].message = MARKUP
        entry.topic = f"/<i>{entry.topic}" if entry.topic == "/odom" else entry.topic

    odd = write_bag(Path("<b>$odd_{"), bags.without(edited(entries, inject), "/ground_truth/odom"))
    values = command(capsys, "report", clean, odd, "--csv", "--out", "both")
    assert values["tracking_error"] == pytest.approx([bags.ERROR, 0.2])
    page = Content("both/report.html")
    assert not {"script", "b", "i"} & set(page.tags)
    assert all(
        text in page.text for text in (MARKUP, "<b>$odd_{", "/<i>/odom", "compare with care")
    )
    with Path("both/series_2.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["mode"], rows[0]["tracking_error"]) == (301, f"'{MARKUP}", "")
    expected = {"time_s": 1.0, "vy_m_s": 0.3, "tracking_error": 0.2, "FR_hip_rad_s": 0.8 * 3.14159}
    assert {key: float(rows[100][key]) for key in expected} == pytest.approx(expected, abs=1e-5)


def test_replay_reproduces_the_targets_and_shows_where_another_policy_differs(capsys, policy):
    same = command(capsys, "replay", RECORDED)
    assert (same["same_policy"], same["reproduced"], same["worst_moments"]) == (True, True, [])
    assert same["steps_compared"] == same["steps"]
    other = command(capsys, "replay", RECORDED, "--policy", policy.path, "--csv", status=1)
    assert (other["same_policy"], other["reproduced"]) == (False, False)
    worst = other["worst_moments"][0]
    with Path("bag_v1_replay/replay.csv").open() as file:
        (row,) = (
            r for r in csv.DictReader(file) if float(r["time_s"]) == round(worst["time_s"], 6)
        )
    was, now = (
        float(row[f"{worst['joint'][:-6]}_{kind}_rad"]) for kind in ("recorded", "replayed")
    )
    assert abs(now - was) == pytest.approx(other["max_difference_rad"])
    assert worst["joint"] in Content("bag_v1_replay/replay.html").text


@pytest.mark.parametrize("kind", ["MCAP", "SQLITE3"])
def test_repair_makes_a_new_bag_that_other_readers_open(entries, capsys, kind):
    bag = write_bag(Path("bag"), entries, kind)
    (bag / "metadata.yaml").unlink()
    (file,) = bag.iterdir()
    file.write_bytes(cut := file.read_bytes()[:500_001])
    values = command(capsys, "repair", bag)
    assert (values["tracking_error"], len(values["notes"])) == (pytest.approx(bags.ERROR), 2)
    saved = read_entries("bag_repaired")
    assert len(saved) == values["messages"] > 600
    assert sorted((e.time, e.topic) for e in saved) == sorted(
        (e.time, e.topic) for e in entries[: len(saved)]
    )
    with Path("bag_repaired/bag_repaired_0.mcap").open("rb") as mended:
        reader = make_reader(mended)
        assert reader.get_summary().statistics.message_count == len(saved)
        (record,) = reader.iter_metadata()
    assert (record.name, "version: 8" in record.metadata["serialized_metadata"]) == (
        "rosbag2",
        True,
    )
    assert len(read_entries(Path("bag_repaired/bag_repaired_0.mcap"))) == len(saved)
    assert figures("bag_repaired")["notes"] == []
    assert Path(command(capsys, "repair", bag)["written"]).name == "bag_repaired_2"
    assert [path.read_bytes() for path in bag.iterdir()] == [cut]


def test_a_long_recording_is_split_into_files_that_rosbags_reads(monkeypatch):
    monkeypatch.setattr(writer, "_FLUSHES_A_FILE", 4)
    bag, topic = (
        writer.BagWriter(Path("long")),
        standard_topic("/mode", STRING, writer.qos_text(True)),
    )
    for number in range(12):
        bag.write(topic, number, number, string_message(str(number)))
        bag.flush()
    bag.close()
    assert len(list(Path("long").glob("*.mcap"))) == 4
    assert [entry.message.data for entry in read_entries("long")] == list(map(str, range(12)))


def test_a_new_bag_never_takes_a_folder_that_holds_anything(clean, tmp_path):
    for name in ("bag", "bag_2"):
        shutil.copytree(clean, name)
    Path("empty").mkdir()
    assert [free_folder(Path(name)).name for name in ("new", "empty", "bag")] == [
        "new",
        "empty",
        "bag_3",
    ]
    inside = free_folder(Path())
    assert (inside.parent, inside.exists()) == (tmp_path, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bag report none", "cannot read the bag none: No such file"),
        ("bag report notes.txt", "notes.txt: not a bag"),
        ("bag report old.bag", "a ROS 1 bag; convert it"),
        ("bag report empty.mcap", "holds no messages; empty.mcap is empty"),
        ("bag report huge.mcap", "larger than 64 GiB"),
        ("bag report many", "many holds 2 bags; name one: a, b"),
        ("bag report .", "holds files of several bags; name one: empty.mcap, huge.mcap"),
        ("bag report many/b", "holds no joint states of a Go1"),
        ("bag report many/a --mocap /vicon", "candidates: /ground_truth/odom, /odom"),
        ("bag report many/a --topic imuu=/x", "unknown role 'imuu'; did you mean 'imu'?"),
        ("bag report many/a --topic /x", "should have the form ROLE=TOPIC"),
        ("bag report many/a --namespace go2", "no robot in /go2; candidates: /"),
        ("bag report many/a --out mine", "report.html exists, and is yours or was edited"),
        ("bag replay many/a --topic imu=none", "a replay needs joint positions and velocities"),
        ("bag replay many/a --policy notes.txt", "not a whole ONNX model"),
        ("bag repair many/a --out many/b", "is not empty"),
        ("bag repair empty.mcap", "holds no messages"),
        ("launch sim record:=notes.txt/bag", "notes.txt is a file"),
        ("launch sim record_topics:=a-b", "should be topic names"),
        ("launch replay", "name the bag to play with bag:=PATH"),
        ("launch replay bag:=none", "cannot read the bag none"),
    ],
)
def test_bad_input_gets_one_clear_line_and_changes_nothing(clean, capfd, line, message):
    shutil.copytree(clean, "many/a")
    write_bag(Path("many/b"), [bags.Entry("/chatter", 1, bags.text("hello"))])
    Path("mine").mkdir()
    contents = {
        "notes.txt": "notes",
        "old.bag": "#ROSBAG V2.0\n",
        "empty.mcap": "",
        "mine/report.html": "mine",
    }
    for name, content in contents.items():
        Path(name).write_text(content)
    with Path("huge.mcap").open("wb") as sparse:
        sparse.truncate(storage.BAG_SIZE_LIMIT + 1)
    before = sorted(Path().rglob("*"))
    assert main(line.split()) == 2
    output = capfd.readouterr()
    assert (output.out, len(output.err.splitlines())) == ("", 1)
    assert message in output.err
    assert sorted(Path().rglob("*")) == before
