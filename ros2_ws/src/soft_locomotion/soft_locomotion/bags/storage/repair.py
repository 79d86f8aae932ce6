"""Copying all that can be read of a bag into a new, finished one."""

import itertools
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from rosbags.rosbag2 import ReaderError
from rosbags.rosbag2.metadata import dump_qos_v8, parse_qos

from soft_locomotion.bags.storage import messages
from soft_locomotion.bags.storage.folders import free_folder
from soft_locomotion.bags.storage.losses import LOSSES_TOPIC, NEVER
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.bags.storage.writer import BagWriter, qos_text
from soft_locomotion.errors import SoftLocomotionError, os_errors_as
from soft_locomotion.files.paths import user_path


def repair(bag: Bag, out: Path | None) -> tuple[Path, int, float]:
    """Copy a bag as indexed MCAP, by default beside it. The old bag is not changed.

    Returns:
        The new bag's folder, the number of messages saved, and the s from the first to the last.
    """
    folder, content = _destination(bag, out), bag.messages()
    if (first := next(content, None)) is None:
        raise SoftLocomotionError("; ".join([f"{bag.path} holds no messages", *bag.notes]))
    topics: dict[tuple[str, str], messages.Topic] = {}
    saved, start, end = 0, first[1], first[1]
    with os_errors_as(f"cannot write the bag {folder}"):
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The new bag appears whole or not at all.
        with tempfile.TemporaryDirectory(prefix=".repair_", dir=folder.parent) as scratch:
            writer = BagWriter(Path(scratch, folder.name))
            try:
                for topic, received, sent, data in itertools.chain([first], content):
                    if (key := (topic.name, topic.type)) not in topics:
                        topics[key] = _completed(topic)
                    writer.write(topics[key], received, sent, data)
                    saved, start, end = saved + 1, min(start, received), max(end, received)
                # The new bag must not pass for a whole run. A cut at its end is no loss.
                key = (f"/{LOSSES_TOPIC}", messages.STRING)
                topic = topics.get(key) or messages.standard_topic(*key, qos_text(latched=True))
                for loss in bag.losses:
                    if loss.messages or any(last != NEVER for _, last in loss.spans):
                        writer.write(topic, end, end, messages.string_message(loss.text()))
                writer.close()
            finally:
                writer.abandon()
            writer.folder.rename(folder)
    return folder, saved, (end - start) / 1e9


def _destination(bag: Bag, out: Path | None) -> Path:
    if out is None:
        name = bag.name if bag.path.is_dir() else bag.name.partition(".")[0]
        return free_folder(bag.path.resolve().with_name(f"{name}_repaired"))
    out = user_path(out).resolve()
    if os.path.lexists(out) and free_folder(out) != out:
        raise SoftLocomotionError(f"{out} is not empty; choose a new folder with --out")
    return out


def _completed(topic: messages.Topic) -> messages.Topic:
    """Humble stores no definitions, and tools that read MCAP need them."""
    try:  # our version of the format spells the profiles in numbers
        qos = dump_qos_v8(parse_qos(topic.qos))
    except (ReaderError, KeyError, TypeError, AttributeError):
        qos = ""
    known = topic if topic.definition else messages.standard_topic(topic.name, topic.type)
    type_hash = topic.type_hash or known.type_hash
    return replace(known, type_hash=type_hash, qos=qos, serialisation=topic.serialisation)
