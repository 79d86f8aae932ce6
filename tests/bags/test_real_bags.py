"""One run, stored and named in all the ways that people's bags are, gives one result."""

import dataclasses
import shutil

import numpy as np
import pytest
import zstandard
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

import bag_support as bags
from bag_support import (
    EPOCH,
    Entry,
    edited,
    figures,
    humble_database,
    make,
    renamed,
    without,
    write_bag,
)
from soft_locomotion import SoftLocomotionError


def numbers(values):
    spans = [span["start_s"] for span in values["modes"]]
    keys = ("tracking_error", "duration_s", "walking_s", "falls", "cost_of_transport")
    torques = [joint["peak_nm"] for joint in values["torque"].values()]
    loop, trips = values["loop"]["joint_states"], values["guard_trips"]
    return [*map(values.get, keys), *spans, *torques, *loop.values(), trips[0]["time_s"]]


@pytest.fixture(scope="module")
def same_as_clean(clean):
    expected = pytest.approx(numbers(figures(clean)), abs=1e-5)

    def check(bag, *topics, **options):
        values = figures(bag, *topics, **options)
        assert numbers(values) == expected
        return values

    return check


def only_file(bag):
    (path,) = (path for path in bag.iterdir() if path.name != "metadata.yaml")
    return path


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        *[("MCAP", mode) for mode in ("NONE", "STORAGE", "MESSAGE", "FILE")],
        *[("SQLITE3", mode) for mode in ("NONE", "MESSAGE", "FILE")],
    ],
)
def test_each_storage_as_a_folder_and_as_a_bare_file(
    entries, tmp_path, same_as_clean, storage, compression
):
    bag = write_bag(tmp_path / "bag", entries, storage, compression).rename(tmp_path / "my bag #1?")
    assert same_as_clean(bag)["notes"] == []
    assert same_as_clean(shutil.move(only_file(bag), tmp_path / "renamed"))["notes"] == []


@pytest.mark.parametrize("options", [{"compression": CompressionType.LZ4}, {"use_chunking": False}])
def test_files_from_the_mcap_library(clean, tmp_path, same_as_clean, options):
    with only_file(clean).open("rb") as source, (tmp_path / "bag.mcap").open("wb") as file:
        writer, channels = Writer(file, chunk_size=20_000, **options), {}
        writer.start("ros2")
        for schema, channel, message in make_reader(source).iter_messages():
            if channel.id not in channels:
                number = writer.register_schema(schema.name, "", b"")
                channels[channel.id] = writer.register_channel(channel.topic, "cdr", number)
            writer.add_message(channels[channel.id], message.log_time, message.data, 0)
        writer.finish()
    same_as_clean(tmp_path / "bag.mcap")


@pytest.mark.parametrize("journal", ["MEMORY", "WAL"])
def test_a_humble_database_without_type_definitions(entries, tmp_path, same_as_clean, journal):
    """It is copied while still open, as a killed recorder leaves it."""
    (tmp_path / "open").mkdir()
    database = humble_database(tmp_path / "open" / "bag_0.db3", entries, journal)
    bag = shutil.copytree(tmp_path / "open", tmp_path / "bag")
    database.close()
    before = {path: path.read_bytes() for path in bag.iterdir()}
    same_as_clean(bag)
    assert {path: path.read_bytes() for path in bag.iterdir()} == before


@pytest.mark.parametrize(("storage", "suffix"), [("MCAP", "mcap"), ("SQLITE3", "db3")])
def test_a_split_bag(entries, tmp_path, same_as_clean, storage, suffix):
    bag, names = tmp_path / "bag", [f"bag_{part}.{suffix}" for part in range(12)]
    bag.mkdir()
    for name, part in zip(names, np.array_split(entries, 12), strict=True):
        only_file(write_bag(tmp_path / name, part, storage)).rename(bag / name)
    (bag / f"._bag_0.{suffix}").write_bytes(b"left by a Mac")
    same_as_clean(bag)
    (bag / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information: {{relative_file_paths: {names}}}"
    )
    (bag / names[5]).unlink()
    values = figures(bag)
    assert values["notes"] == [f"part of the bag is missing: {names[5]}"]
    assert values["loop"]["joint_states"]["gaps"] == 1


@pytest.mark.parametrize(
    ("edit", "note"),
    [
        (lambda text: text.replace("storage_identifier: mcap", "storage_identifier: ''"), None),
        (lambda text: text.replace("clean.mcap", "before_it_was_renamed.mcap"), None),
        (lambda text: text[: len(text) // 9] + "\0\0[", "metadata.yaml is damaged"),
        (lambda text: "", "metadata.yaml is damaged"),
        (None, "metadata.yaml is missing"),
    ],
)
def test_the_files_decide_and_not_the_metadata(clean, tmp_path, same_as_clean, edit, note):
    metadata = shutil.copytree(clean, tmp_path / "bag") / "metadata.yaml"
    text = metadata.read_text()
    metadata.unlink()
    if edit:
        assert edit(text) != text
        metadata.write_text(edit(text))
    notes = same_as_clean(metadata)["notes"]
    assert [found.partition(";")[0] for found in notes] == [note] * bool(note)


@pytest.mark.parametrize(
    ("storage", "compression", "tail"),
    [
        ("MCAP", "NONE", b""),
        ("MCAP", "STORAGE", b""),
        ("MCAP", "FILE", b""),
        ("MCAP", "NONE", bytes(4096)),
        ("SQLITE3", "NONE", b""),
        ("SQLITE3", "FILE", b""),
    ],
    ids=lambda value: f"{len(value)} zeros" if isinstance(value, bytes) else value,
)
def test_a_cut_bag_reports_what_remains_and_says_so(entries, tmp_path, storage, compression, tail):
    bag = write_bag(tmp_path / "bag", entries, storage, compression)
    (bag / "metadata.yaml").unlink()
    content = only_file(bag).read_bytes()
    only_file(bag).write_bytes(content[: len(content) * 2 // 5] + tail)
    values = figures(bag)
    assert 0.6 < values["duration_s"] < 2.9
    assert values["tracking_error"] == pytest.approx(bags.ERROR)
    assert "is cut short" in " ".join(values["notes"])


def test_damage_inside_a_file_costs_only_its_chunk(tmp_path):
    path = only_file(shutil.copytree(bags.RECORDED, tmp_path / "bag"))
    with path.open("rb") as file:
        summary = make_reader(file).get_summary()
    (states,) = (key for key, c in summary.channels.items() if c.topic == "/joint_states")
    chunks = [index for index in summary.chunk_indexes if states in index.message_index_offsets]
    content = bytearray(path.read_bytes())
    for chunk in (chunks[0], chunks[40]):  # the first also declares the topic
        content[chunk.chunk_start_offset + chunk.chunk_length // 2] ^= 0xFF
    path.write_bytes(content)
    values, whole = figures(path), figures(bags.RECORDED)
    assert "2 damaged records" in values["notes"][0]
    lost = whole["loop"]["joint_states"]["messages"] - values["loop"]["joint_states"]["messages"]
    assert 2 <= lost <= 20


def shuffle_joints(entry):
    if hasattr(message := entry.message, "effort"):
        order = np.random.default_rng(entry.time % 7).permutation(13)
        message.name = [[*(f"go1/{name}" for name in message.name), "pan"][i] for i in order]
        for field in ("position", "velocity", "effort"):
            values = getattr(message, field)
            setattr(message, field, np.append(values, 9.0)[order] if len(values) else values)


def stamp_twists(entry):
    if entry.topic == "/cmd_vel":
        entry.message = make("geometry_msgs/TwistStamped", bags.header(entry.time), entry.message)


def stamp_some_twists(entry):
    if EPOCH + 10**9 < entry.time < EPOCH + 2 * 10**9:
        stamp_twists(entry)


def zero_stamps(entry):
    if hasattr(entry.message, "header"):
        entry.message.header = bags.header(0)


def zero_early_stamps(entry):
    if entry.time < EPOCH + 3 * 10**8:
        zero_stamps(entry)


def add_namespace(entry):
    if entry.topic == "/diagnostics":
        entry.message.status[0].name = "/lab/go1/robot"
    else:
        entry.topic = f"/lab/go1{entry.topic}"


@pytest.mark.parametrize(
    "edit",
    [
        shuffle_joints,
        stamp_twists,
        stamp_some_twists,
        zero_stamps,
        zero_early_stamps,
        add_namespace,
    ],
)
def test_other_ways_to_publish_the_same_run(entries, tmp_path, same_as_clean, edit):
    assert same_as_clean(write_bag(tmp_path / "bag", edited(entries, edit)))["notes"] == []


def test_big_endian_late_and_repeated_messages_and_other_publishers(
    entries, tmp_path, same_as_clean
):
    empty = np.zeros(0)
    gripper = make(
        "sensor_msgs/JointState", bags.header(EPOCH), ["finger"], np.ones(1), empty, empty
    )
    states = [entry for entry in entries if entry.topic == "/joint_states"]
    late = [dataclasses.replace(entry, time=entry.time + 35 * 10**6) for entry in states[7::10]]
    on_time = [entry for entry in entries if not any(entry is other for other in states[7::10])]
    others = [Entry(topic, EPOCH, gripper) for topic in ("/joint_states", "/arm/joint_states")]
    same_as_clean(write_bag(tmp_path / "bag", on_time + late + late + others, little_endian=False))


@pytest.mark.parametrize("speed", [0.5, 2.0, "recorded with use_sim_time"])
def test_simulated_time_at_any_speed_with_zero_stamps_before_its_clock(
    tmp_path, same_as_clean, speed
):
    entries = bags.known_run(epoch=0)
    unclocked = [dataclasses.replace(e, time=-step * 10**7) for step in (3, 2) for e in entries[:4]]
    for entry in (entries := unclocked + entries):
        simulated = isinstance(speed, str)
        entry.time = max(entry.time, 0) if simulated else EPOCH + round(entry.time / speed)
    same_as_clean(write_bag(tmp_path / "bag", entries))


def test_of_two_runs_in_one_bag_the_longer_is_used(tmp_path, same_as_clean):
    first, second = bags.known_run(epoch=10**9)[:500], bags.known_run(epoch=10**9)
    for entry in first + second:
        entry.time += EPOCH
    for entry in second:
        entry.time += 10 * 10**9
    values = figures(write_bag(tmp_path / "bag", first + second))
    assert (values["duration_s"], values["walking_s"]) == pytest.approx((3.0, 2.0))
    assert "holds 2 runs" in values["notes"][0]


def test_remapped_topics_are_found_by_type_and_a_doubt_names_the_flag(
    entries, tmp_path, same_as_clean
):
    names = {"/imu/data": "/xsens", "/cmd_vel": "/teleop/out", "/mode": "/state"}
    same_as_clean(write_bag(tmp_path / "clear", renamed(entries, names)))
    names |= {"/joint_states": "/legs/measured", "/joint_targets": "/legs/wanted"}
    bag = write_bag(tmp_path / "doubtful", renamed(entries, names))
    doubt = "any of /legs/measured, /legs/wanted could be joint_states; choose with --topic joint_"
    with pytest.raises(SoftLocomotionError, match=doubt):
        figures(bag)
    assert (
        same_as_clean(bag, "joint_states=/legs/measured")["topics"]["joint_targets"]
        == "/legs/wanted"
    )


def test_two_robots_are_told_apart_by_namespace(entries, tmp_path, same_as_clean):
    other = without(entries, "/ground_truth/odom", "/diagnostics")[:600]
    bag = write_bag(tmp_path / "bag", edited(entries, add_namespace) + other)
    with pytest.raises(SoftLocomotionError, match="each of /, /lab/go1; choose with --namespace"):
        figures(bag)
    same_as_clean(bag, namespace="lab/go1")
    assert figures(bag, namespace="/")["velocity_source"] == "estimator"


def test_broken_messages_are_counted_and_left_out(entries, tmp_path):
    def spoil(entry):
        if entry.topic == "/joint_states" and entry.time == EPOCH + 10**9:
            entry.message.velocity[3] = np.nan

    database = humble_database(tmp_path / "bag.db3", edited(entries, spoil))
    database.execute("UPDATE messages SET data = substr(data, 1, 99) WHERE id = 1")
    database.execute(
        "UPDATE messages SET data = ? WHERE id = 2", [zstandard.compress(b"junk")[:-3]]
    )
    database.commit()
    database.close()
    values = figures(tmp_path / "bag.db3")
    assert values["tracking_error"] == pytest.approx(bags.ERROR)
    assert [note[:30] for note in values["notes"]] == [
        "1 compressed messages are dama",
        "2 messages on /joint_states ar",
    ]
