"""The texts in a bag: modes, emergency stops, the policy's identity and the configuration."""

from collections.abc import Mapping

import numpy as np

from soft_locomotion.bags.analysis.clock import Clock
from soft_locomotion.bags.analysis.run import Event, Run, Series
from soft_locomotion.bags.analysis.streams import Stream
from soft_locomotion.bags.storage.setup import parse_setup
from soft_locomotion.safety.modes import Mode

_WARN, _ERROR = 1, 2
_STOPPED = Mode.EMERGENCY_STOP.value
_SAME_CHANGE = 0.25  # s within which `mode` and the diagnostics tell of one change
_Texts = list[tuple[float, str]]  # each with its s into the run


def read_status(run: Run, streams: Mapping[str, Stream], clock: Clock, namespace: str) -> None:
    """Fill in the parts of `run` that come from texts."""
    last = {
        role: message.data
        for role in ("policy_hash", "setup", "policy_file")
        for message in (streams[role].deserialised().values() if role in streams else ())
    }
    run.policy_sha256 = last.get("policy_hash")
    if "setup" in last:
        setup = parse_setup(last["setup"], f"{run.name}, {streams['setup'].name}")
        if setup and run.policy_sha256 in (None, setup.policy_sha256):
            run.setup, run.policy_sha256 = setup, setup.policy_sha256
            run.policy_content = bytes(last["policy_file"]) if "policy_file" in last else None
        else:
            other = "the recorder was given another policy than the controller ran"
            damaged = f"{streams['setup'].name} is damaged, and is left out"
            run.lacks["setup"] = other if setup else damaged
            run.notes.append(run.lacks["setup"])
    if "scene" in streams:
        run.scenes = _series(_texts(run, streams["scene"], clock))
    stamped = []
    if "diagnostics" in streams:
        stamped = _read_diagnostics(run, streams["diagnostics"], clock, namespace)
    changes = _restamped(_texts(run, streams["mode"], clock), stamped) if "mode" in streams else []
    if changes and not {name for _, name in changes} & {mode.value for mode in Mode}:
        run.reject("mode", f"the modes on {streams['mode'].name} are another program's")
        changes = []
    # When the node that publishes `mode` has died, only another's diagnostics tell of the stop.
    told = [time for time, name in changes if name == _STOPPED]
    changes += [
        (time, name)
        for time, name in stamped
        if not changes or (name == _STOPPED and all(abs(time - t) > _SAME_CHANGE for t in told))
    ]
    run.modes = _series(_changes(sorted(changes, key=lambda change: change[0])))


def _texts(run: Run, stream: Stream, clock: Clock) -> _Texts:
    times = (clock.held_since(stream) - run.start).tolist()
    texts = [(times[row], message.data) for row, message in stream.deserialised().items()]
    return [(time, text) for time, text in texts if not np.isnan(time)]


def _series(texts: _Texts) -> Series | None:
    times, values = [time for time, _ in texts], [text for _, text in texts]
    return Series(np.maximum(times, 0.0), np.array(values, object)) if texts else None


def _changes(modes: _Texts) -> _Texts:
    return [mode for row, mode in enumerate(modes) if not row or mode[1] != modes[row - 1][1]]


def _restamped(modes: _Texts, stamped: _Texts) -> _Texts:
    """`mode` has no stamp, so a change takes that of the diagnostics that went out with it."""
    changes: _Texts = []
    for arrival, mode in modes:
        near = [t for t, name in stamped if name == mode and abs(t - arrival) < _SAME_CHANGE]
        time = min(near, key=lambda time: abs(time - arrival), default=arrival)
        changes.append((max(time, changes[-1][0]) if changes else time, mode))
    return changes


def _read_diagnostics(run: Run, stream: Stream, clock: Clock, namespace: str) -> _Texts:
    """Note the events and figures of the mode machine's node, and return its changes of mode."""
    arrivals, inside = clock.held_since(stream), clock.contains(stream)
    modes, last_words = [], dict[str, tuple[int, str]]()
    for row, array in stream.deserialised().items():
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
