"""Copying all that can be read of a bag into a new, finished one."""

import itertools
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rosbags.rosbag2 import ReaderError
from rosbags.rosbag2.metadata import dump_qos_v8, parse_qos

from soft_locomotion.bags.storage import messages
from soft_locomotion.bags.storage.folders import free_folder
from soft_locomotion.bags.storage.losses import LOSSES_TOPIC, NEVER, Loss
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.bags.storage.writer import BagWriter, qos_text
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path


@dataclass(frozen=True)
class Repair:
    """What was saved, and what had been wrong."""

    folder: Path
    messages: int
    duration: float  # s on the bag's clock
    notes: list[str]
    lost_messages: int  # at least


def repair(path: str | Path, out: Path | None) -> Repair:
    """Write the bag at `path` anew, as indexed MCAP; by default beside it. It is never changed."""
    bag = Bag(path)
    folder = _destination(bag, out)
    content = bag.messages()
    if (first := next(content, None)) is None:
        raise SoftLocomotionError("; ".join([f"{bag.path} holds no messages", *bag.notes]))
    known: dict[messages.Topic, messages.Topic] = {}
    by_name: dict[tuple[str, str], messages.Topic] = {}
    scratch = None
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The new bag appears whole or not at all.
        scratch = Path(tempfile.mkdtemp(prefix=".repair_", dir=folder.parent))
        writer = BagWriter(scratch / folder.name)
        try:
            for topic, received, sent, data in itertools.chain([first], content):
                if topic not in known:
                    known[topic] = by_name.setdefault((topic.name, topic.type), _completed(topic))
                writer.write(known[topic], received, sent, data)
            saved = writer.count
            losses_topic = by_name.get((f"/{LOSSES_TOPIC}", messages.STRING))
            _write_losses(writer, bag.losses, losses_topic)
            writer.close()
        finally:
            writer.abandon()
        writer.folder.rename(folder)
    except OSError as error:
        raise SoftLocomotionError(f"cannot write the bag {folder}: {error.strerror}") from None
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
    lost = sum(loss.messages for loss in bag.losses)
    return Repair(folder, saved, writer.duration, bag.notes, lost)


def _write_losses(writer: BagWriter, losses: list[Loss], topic: messages.Topic | None) -> None:
    """The new bag is whole as a file, and must not pass for a whole run. A cut only ends it."""
    topic = topic or messages.standard_topic(
        f"/{LOSSES_TOPIC}", messages.STRING, qos_text(latched=True)
    )
    time = writer.last_time
    for loss in losses:
        if loss.messages or any(end != NEVER for _, end in loss.spans):
            writer.write(topic, time, time, messages.serialise(messages.STRING, data=loss.text()))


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
    known = messages.standard_topic(topic.name, topic.type)
    described = topic if topic.definition else known
    return messages.Topic(
        topic.name,
        topic.type,
        described.definition,
        described.definition_encoding,
        topic.type_hash or (known.type_hash if described is known else ""),
        _qos_as_numbers(topic.qos),
        topic.serialisation,
    )


def _qos_as_numbers(text: str) -> str:
    """Return any release's profiles as our version of the format spells them; "" if damaged."""
    try:
        return dump_qos_v8(parse_qos(text))
    except (ReaderError, KeyError, TypeError, AttributeError):
        return ""
