"""Damage anywhere in a bag costs the messages that it touches, and no others, and is counted."""

import itertools
import shutil
import struct

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from bag_support import EPOCH, RECORDED, Entry, figures, text, write_bag
from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.storage import messages
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.bags.storage.repair import repair
from soft_locomotion.bags.storage.writer import BagWriter

BLOCK = 4096
FILLS = {
    "zeros": bytes,
    "ones": lambda size: b"\xff" * size,
    "noise": lambda size: np.random.default_rng(size).bytes(size),
}
# With the most messages that one block may cost: those in it, or in the chunks that it touches.
MCAP_KINDS = {
    "unchunked": ({"use_chunking": False}, 30),
    "plain chunks": ({"compression": CompressionType.NONE}, 30),
    "plain chunks without checksums": (
        {"compression": CompressionType.NONE, "enable_crcs": False},
        30,
    ),
    "zstd": ({}, 240),
    "zstd without checksums": ({"enable_crcs": False}, 240),
    "lz4": ({"compression": CompressionType.LZ4}, 160),
}


def library_messages(path):
    with path.open("rb") as file:
        return list(make_reader(file).iter_messages(log_time_order=False))


def content(path):
    return [(topic.name, time, data) for topic, time, _, data in Bag(path).messages()]


def overwrite(path, at, fill):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(fill)


@pytest.fixture(scope="module")
def source(clean):
    return library_messages(clean / "clean.mcap")


@pytest.fixture(scope="module")
def recorded():
    return read_run(RECORDED, for_replay=True)


def check_damage_everywhere(path, written, places, fill, most_lost):
    whole = path.read_bytes()
    for at in places:
        path.write_bytes(whole)
        overwrite(path, at, fill)
        bag = Bag(path)
        read = [(topic.name, time, data) for topic, time, _, data in bag.messages()]
        lost = set(written) - set(read)
        assert set(read) <= set(written), at
        assert len(written) - len(read) == len(lost) <= most_lost, at
        spans = [span for loss in bag.losses for span in loss.spans]
        assert all(any(a <= time <= b for a, b in spans) for _, time, _ in lost), at
        if lost:
            assert "damaged" in bag.notes[0], at
            assert sum(loss.messages for loss in bag.losses) == len(lost), at


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("kind", MCAP_KINDS)
def test_a_bad_block_anywhere_in_an_mcap_file(source, tmp_path, kind, fill):
    path, (options, most_lost), channels = tmp_path / "bag.mcap", MCAP_KINDS[kind], {}
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=20_000, **options)
        writer.start("ros2")
        for schema, channel, message in source:
            if channel.id not in channels:
                number = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.id] = writer.register_channel(channel.topic, "cdr", number)
            writer.add_message(channels[channel.id], message.log_time, message.data, 0)
        writer.finish()
    written = [(channel.topic, message.log_time, message.data) for _, channel, message in source]
    places = [0, *np.random.default_rng(1).integers(path.stat().st_size * 0.7, size=8)]
    check_damage_everywhere(path, written, places, FILLS[fill](BLOCK), most_lost)


@pytest.mark.parametrize("fill", FILLS)
def test_a_bad_block_anywhere_in_a_database(entries, source, tmp_path, fill):
    path = write_bag(tmp_path / "bag", entries, "SQLITE3") / "bag.db3"
    written = [(channel.topic, message.log_time, message.data) for _, channel, message in source]
    pages = path.read_bytes()
    inner = [at for at in range(BLOCK, len(pages), BLOCK) if pages[at] == 5]  # the tree's branches
    anywhere = np.random.default_rng(1).integers(20 * BLOCK, len(pages) * 0.9, size=4)
    assert inner
    check_damage_everywhere(path, written, [0, *inner, *anywhere], FILLS[fill](BLOCK), 30)


def test_a_large_compressed_chunk_is_read_up_to_the_damage(entries, source, tmp_path):
    path = write_bag(tmp_path / "bag", entries, "MCAP", "STORAGE") / "bag.mcap"
    with path.open("rb") as file:
        (chunk,) = make_reader(file).get_summary().chunk_indexes
    written = [(channel.topic, message.log_time, message.data) for _, channel, message in source]
    at = chunk.chunk_start_offset + chunk.chunk_length * 3 // 4
    check_damage_everywhere(path, written, [at], bytes(BLOCK), len(written) // 2)


def test_an_unfinished_recording_survives_the_loss_of_its_first_chunks(tmp_path):
    writer, topic = BagWriter(tmp_path / "bag"), messages.standard_topic("/mode", messages.STRING)
    texts = [messages.string_message(str(number)) for number in range(100)]
    for number, data in enumerate(texts):
        writer.write(topic, number, number, data)
        writer.flush()
    writer.abandon()
    overwrite(tmp_path / "bag" / "bag_0.mcap", 0, bytes(2048))
    assert content(tmp_path / "bag")[-80:] == [("/mode", n, texts[n]) for n in range(20, 100)]


@pytest.mark.parametrize("finished", [True, False])
def test_the_run_and_its_repair_have_all_after_the_damage_and_tell_of_the_gap(
    recorded, tmp_path, finished
):
    path = shutil.copytree(RECORDED, tmp_path / "bag") / "bag_v1_0.mcap"
    with path.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    if not finished:
        (path.parent / "metadata.yaml").unlink()
        path.write_bytes(path.read_bytes()[: chunks[-1].chunk_start_offset])
    before = len(content(path))
    overwrite(path, chunks[len(chunks) * 2 // 3].chunk_start_offset // BLOCK * BLOCK, bytes(BLOCK))
    lost, saved = before - len(content(path)), repair(Bag(path.parent), None)[0]
    assert 0 < lost == before - len(library_messages(next(saved.glob("*.mcap")))) + 1 < 300

    for run in map(read_run, (path.parent, saved)):
        assert run.duration == pytest.approx(recorded.duration, abs=0.05)
        (gap,) = (pair for pair in itertools.pairwise(run.joints.time) if np.ptp(pair) > 0.015)
        assert any(span == pytest.approx(gap, abs=0.03) for span in run.lost_spans)
        # Without the file's own count, only the four topics with a message a step are counted.
        least = lost if finished else lost // 3
        assert least <= run.lost_messages <= lost
        assert "damaged" in " ".join(run.doubts)


@pytest.mark.parametrize(
    ("topics", "rows"),
    [
        (("/controller/step",), slice(0, 200)),
        (("/controller/step",), slice(-20, None)),
        (("/joint_states", "/imu/data"), slice(20, 150)),
        (("/joint_states", "/imu/data", "/joint_targets", "/controller/step"), slice(100, 176)),
    ],
)
def test_messages_that_a_recorder_missed_are_counted_by_the_steps(recorded, tmp_path, topics, rows):
    times, lost = recorded.steps[rows, 1], 0
    writer = BagWriter(tmp_path / "bag")
    for topic, received, sent, data in Bag(RECORDED).messages():
        if topic.name in topics:
            stamp = np.dot(struct.unpack_from("<iI", data, 4), (1.0, 1e-9))
            stamp = struct.unpack_from("<d", data, 28)[0] if "step" in topic.name else stamp
            if np.abs(times - stamp).min() < 1e-6:
                lost += 1
                continue
        writer.write(topic, received, sent, data)
    writer.close()
    run = read_run(writer.folder)
    assert (recorded.lost_messages, run.lost_messages) == (0, lost) == (0, len(times) * len(topics))
    assert f"{lost} messages are lost" in " ".join(run.doubts)
    gap = pytest.approx(times[[0, -1]] - run.start + (-0.01, 0.01), abs=0.011)
    assert run.lost_spans == [gap] * ("/imu/data" in topics)


def test_what_the_recorder_wrote_down_as_lost_reaches_the_run(entries, tmp_path):
    """The texts are as version 1 stores them."""
    span = [EPOCH + 10**9, EPOCH + 15 * 10**8]
    texts = [
        f'{{"format_version": 1, "cause": "it fell behind", "messages": 40, "spans": [{span}]}}',
        *['{"format_version": 1, "cause": "not on /joy", "messages": 3, "spans": []}'] * 2,
        '{"format_version": 1, "messages": "damaged"}',
    ]
    told = [Entry("/recorder/losses", EPOCH + 2 * 10**9, text(each)) for each in texts]
    values = figures(write_bag(tmp_path / "bag", entries + told))
    assert (values["lost_messages"], len(values["lost_spans"])) == (46, 1)
    assert values["lost_spans"][0] == pytest.approx((1.0, 1.5), abs=1e-5)
    assert values["notes"] == [
        "40 messages are lost: it fell behind",
        "6 messages are lost: not on /joy",
    ]
