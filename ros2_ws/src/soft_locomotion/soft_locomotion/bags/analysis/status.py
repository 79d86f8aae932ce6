"""The words in a bag: modes, guard trips, the policy's identity and the configuration."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from soft_locomotion.bags.analysis.clock import Clock
from soft_locomotion.bags.analysis.run import Event, Run, Series
from soft_locomotion.bags.analysis.streams import Stream
from soft_locomotion.bags.storage.setup import parse_setup
from soft_locomotion.safety.modes import Mode

_WARN, _ERROR = 1, 2
_STOPPED = Mode.EMERGENCY_STOP.value
_SAME_CHANGE = 0.25  # s within which `mode` and the diagnostics tell of one change


def read_status(run: Run, cast: Mapping[str, Stream], clock: Clock, namespace: str) -> None:
    """Fill in the parts of `run` that come from texts."""
    if message := _last(cast.get("policy_hash")):
        run.policy_sha256 = message.data
    if message := _last(cast.get("setup")):
        run.setup = parse_setup(message.data, f"{run.name}, {cast['setup'].name}")
        if run.setup is None:
            run.notes.append(f"{cast['setup'].name} is damaged, and is left out")
            run.lacks["setup"] = run.notes[-1]
        elif run.policy_sha256 not in (None, run.setup.policy_sha256):
            run.notes.append("the recorder was given another policy than the controller ran")
            run.lacks["setup"] = run.notes[-1]
            run.setup = None
        else:
            run.policy_sha256 = run.setup.policy_sha256
    if run.setup and (message := _last(cast.get("policy_file"))):
        run.policy_content = message.data.tobytes()
    if "scene" in cast:
        run.scenes = _read_texts(run, cast["scene"], clock)
    stamped = []
    if "diagnostics" in cast:
        stamped = _read_diagnostics(run, cast["diagnostics"], clock, namespace)
    changes = _read_modes(run, cast["mode"], clock, stamped) if "mode" in cast else []
    if changes and not {name for _, name in changes} & {mode.value for mode in Mode}:
        run.reject("mode", f"the modes on {cast['mode'].name} are another program's")
        changes = []
    # When the node that publishes `mode` has died, only another's diagnostics tell of the stop.
    told = [time for time, name in changes if name == _STOPPED]
    changes += [
        (time, name)
        for time, name in stamped
        if not changes or (name == _STOPPED and all(abs(time - t) > _SAME_CHANGE for t in told))
    ]
    if changes := _changes(sorted(changes, key=lambda change: change[0])):
        times, names = zip(*changes, strict=True)
        run.modes = Series(np.maximum(times, 0.0), np.array(names, object))


def _last(stream: Stream | None) -> Any:
    whole = stream.deserialised() if stream else []
    return whole[-1][1] if whole else None


def _read_texts(run: Run, stream: Stream, clock: Clock) -> Series | None:
    times = np.maximum(clock.held_since(stream) - run.start, 0.0)
    texts = {row: text.data for row, text in stream.deserialised() if not np.isnan(times[row])}
    return Series(times[list(texts)], np.array(list(texts.values()), object)) if texts else None


def _changes(modes: list[tuple[float, str]]) -> list[tuple[float, str]]:
    return [mode for row, mode in enumerate(modes) if not row or mode[1] != modes[row - 1][1]]


def _read_modes(
    run: Run, stream: Stream, clock: Clock, stamped: list[tuple[float, str]]
) -> list[tuple[float, str]]:
    """`mode` has no stamp, so a change takes that of the diagnostics that went out with it."""
    arrivals = clock.held_since(stream) - run.start
    changes: list[tuple[float, str]] = []
    for row, message in stream.deserialised():
        arrival = float(arrivals[row])
        near = [
            time
            for time, name in stamped
            if name == message.data and abs(time - arrival) < _SAME_CHANGE
        ]
        if not np.isnan(arrival):
            time = min(near, key=lambda time: abs(time - arrival), default=arrival)
            changes.append((max(time, changes[-1][0]) if changes else time, message.data))
    return changes


def _read_diagnostics(
    run: Run, stream: Stream, clock: Clock, namespace: str
) -> list[tuple[float, str]]:
    """Note the events and figures of the mode machine's node, and return its changes of mode."""
    arrivals, inside = clock.held_since(stream), clock.contains(stream)
    modes, last_words = [], dict[str, tuple[int, str]]()
    for row, array in stream.deserialised():
        for status in array.status if inside[row] else ():
            values = {pair.key: pair.value for pair in status.values}
            ours = status.hardware_id == "go1" and status.name.rpartition("/")[0] == namespace
            if not ours or "mode" not in values:
                continue
            stamp = array.header.stamp.sec + array.header.stamp.nanosec / 1e9
            on_our_clock = stamp and abs(stamp - arrivals[row]) < _SAME_CHANGE
            time = float(stamp if on_our_clock else arrivals[row]) - run.start
            modes.append((time, values["mode"]))
            run.figures |= values
            words = (status.level, status.message)
            if status.level in (_WARN, _ERROR) and words not in last_words.values():
                run.events.append(Event(max(time, 0.0), status.level == _ERROR, status.message))
            if status.level != _ERROR:  # whichever node told of a stop, it is over
                last_words.clear()
            last_words[status.name] = words
    return _changes(modes)
