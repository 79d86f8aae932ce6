"""The time and memory that `bag report` takes for six minutes and for an hour.

A simulated walk is recorded, and its last seconds are repeated under later stamps, through the
recorder's own writer. Each report is a process of its own, and includes its start and its figures.
"""

import argparse
import itertools
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from soft_locomotion.bags.storage import messages
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.bags.storage.writer import BagWriter

COMMAND = [sys.executable, "-m", "soft_locomotion"]
RECORDED, REPEATED = 16, 10  # s
FLUSH = 40_000_000  # ns
UNSTAMPED = (messages.STRING, messages.BYTES, messages.NUMBERS, messages.TWIST)


def lengthen(source: Path, folder: Path, minutes: int) -> None:
    """Write `source` and then its last seconds again and again."""
    recorded = list(Bag(source).messages())
    clock = [row for row, message in enumerate(recorded) if message[0].name == "/clock"]
    first, last = clock[-1 - 100 * REPEATED], clock[-1]
    wall_period = recorded[last][1] - recorded[first][1]
    rounds = -(-(60 * minutes - RECORDED) // REPEATED)
    repeats = ((turn, message) for turn in range(1, rounds + 1) for message in recorded[first:last])
    writer, flushed = BagWriter(folder), 0
    for turn, (topic, received, sent, data) in itertools.chain(
        ((0, message) for message in recorded[:last]), repeats
    ):
        if topic.type not in UNSTAMPED:
            (seconds,) = struct.unpack_from("<i", data, 4)
            data = data[:4] + struct.pack("<i", seconds + turn * REPEATED) + data[8:]
        writer.write(topic, received + turn * wall_period, sent + turn * wall_period, data)
        if (received + turn * wall_period) // FLUSH > flushed:
            flushed = (received + turn * wall_period) // FLUSH
            writer.flush()
    writer.close()


def report(bag: Path) -> tuple[float, float]:
    """Return the seconds and the most megabytes that a report takes."""
    began = time.monotonic()
    process = subprocess.Popen([*COMMAND, "bag", "report", bag, "--out", f"{bag}_report"])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the report on {bag} failed")
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    """Make the bags, report on each, and fail if the hour is slow, large or not linear."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the bags there, for reuse")
    arguments = parser.parse_args()
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    os.environ.setdefault("ROS_DOMAIN_ID", "68")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        bags = {RECORDED / 60: folder / "walk", 6: folder / "six_minutes", 60: folder / "hour"}
        walk = bags[RECORDED / 60]
        for minutes, bag in bags.items():
            if bag is walk and not bag.exists():
                launch = [*COMMAND, "launch", "sim", f"duration:={RECORDED}", f"record:={walk}"]
                subprocess.run([*launch, "viewer:=false"], check=True, capture_output=True)
            elif not bag.exists():
                lengthen(walk, bag, int(minutes))
        results = {minutes: report(bag) for minutes, bag in bags.items()}
        print("minutes  bag, MB  report, s  x real time  memory, MB")
        for minutes, (seconds, memory) in results.items():
            size = sum(file.stat().st_size for file in bags[minutes].iterdir()) / 1e6
            speed = 60 * minutes / seconds
            print(f"{minutes:7.1f}  {size:7.0f}  {seconds:9.1f}  {speed:11.0f}  {memory:10.0f}")
    (start, _), (short, _), (long, memory) = results.values()
    growth = (long - start) / (60 - RECORDED / 60) / ((short - start) / (6 - RECORDED / 60))
    print(f"a further minute costs {growth:.2f} times as much in the hour as in six minutes")
    sys.exit(long > 36.0 or memory > 1000.0 or growth > 1.5)


if __name__ == "__main__":
    main()
