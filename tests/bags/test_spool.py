"""The ring between a node and the recorder."""

import subprocess
import sys

import numpy as np
import pytest

from soft_locomotion.bags.storage.spool import SpoolReader, SpoolWriter


@pytest.mark.parametrize(("pause", "loses"), [(30, False), (400, True)])
def test_every_message_is_read_or_counted_as_lost(tmp_path, pause, loses):
    random, writer = np.random.default_rng(0), SpoolWriter(tmp_path / "node", 10_000)
    reader, written, read, lost = SpoolReader(tmp_path / "node"), [], [], 0
    for _ in range(100):
        for _ in range(random.integers(pause)):
            written.append(b"%d " % len(written) + random.bytes(random.integers(250)))
            writer.write(written[-1])
        found, losses = reader.read()
        read += [content for _, content in found]
        lost += sum(loss.messages for loss in losses)
        assert (read[-1:], len(read) + lost) == (written[-1:], len(written))
    numbers = [int(content.split()[0]) for content in read]
    assert read == [written[number] for number in sorted(set(numbers))]
    assert bool(lost) == loses


def test_the_last_words_of_a_killed_node_are_read_and_no_file_stays(tmp_path):
    program = (
        "import pathlib, sys; from soft_locomotion.bags.storage.spool import SpoolWriter;"
        "writer = SpoolWriter(pathlib.Path(sys.argv[1])); print(flush=True); input();"
        "writer.write(b'too hot'); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path / "node"], **pipes) as node:
        node.stdout.readline()
        reader = SpoolReader(tmp_path / "node")
        assert not reader.is_closed()
        node.stdin.write(b"\n")
        node.stdout.readline()
        node.kill()
    assert reader.is_closed()
    assert [content for _, content in reader.read()[0]] == [b"too hot"]
    assert not any(tmp_path.iterdir())
