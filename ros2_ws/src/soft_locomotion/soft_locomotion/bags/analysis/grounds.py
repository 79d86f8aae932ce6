"""The grounds that a simulated run was on. An operator may change them as the robot walks."""

import contextlib
import hashlib
import json
from typing import Any

import numpy as np

from soft_locomotion.bags.analysis import tracking
from soft_locomotion.bags.analysis.run import Run, latest
from soft_locomotion.util.arrays import Array


def ground_spans(run: Run, track: tracking.Tracking | None) -> list[dict[str, Any]] | None:
    """Return each ground in turn, with how the robot walked on it; None if the bag names none."""
    changes: list[tuple[float, dict[str, Any]]] = []
    for start, ground in _grounds(run):
        if changes and changes[-1][0] == start:
            changes.pop()
        if not changes or changes[-1][1] != ground:
            changes.append((start, ground))
    if not changes:
        return None
    starts = np.array([0.0, *(start for start, _ in changes[1:])])
    sums: list[Array] = [np.zeros(len(starts))] * 3
    if track:
        span = np.maximum(latest(starts, track.time), 0)[track.scored]
        weights = (np.r_[0.0, tracking.intervals(track.time)], track.scored, track.error())
        sums = [np.bincount(span, each[track.scored], len(starts)) for each in weights]
    walked, steps, errors = sums
    ends = np.r_[starts[1:], max(run.duration, starts[-1])]
    return [
        {
            **ground,
            "start_s": float(starts[row]),
            "end_s": float(ends[row]),
            "walking_s": float(walked[row]),
            "tracking_error": float(errors[row] / steps[row]) if steps[row] else None,
        }
        for row, (_, ground) in enumerate(changes)
    ]


def walked_on(spans: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    """Return the spans in which the robot walked; if there are none, all."""
    return [span for span in spans or () if span["walking_s"]] or spans or []


def describe(span: dict[str, Any]) -> str:
    """Return a span's ground in words."""
    return f"{span['ground']} (slope {span['slope_percent']:g}%, stiffness x {span['stiffness']:g})"


def _grounds(run: Run) -> list[tuple[float, dict[str, Any]]]:
    found = []
    for start, text in zip(run.scenes.time, run.scenes.values, strict=True) if run.scenes else ():
        with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
            scene = json.loads(text)
            found.append((float(start), _ground(scene["name"], scene, scene["ground"])))
    if run.setup and not found:
        with contextlib.suppress(ValueError, KeyError, TypeError):  # a robot's launch has none
            arguments, law = (run.setup.configuration[key] for key in ("arguments", "ground"))
            found.append((0.0, _ground(arguments["ground"], {"stiffness": 1, **arguments}, law)))
    return found


def _ground(name: object, setting: dict[str, Any], law: object) -> dict[str, Any]:
    return {
        "ground": str(name),
        "slope_percent": float(setting["slope"]),
        "stiffness": float(setting["stiffness"]),
        # A file may have been edited between two runs.
        "ground_sha256": hashlib.sha256(json.dumps(law, sort_keys=True).encode()).hexdigest(),
    }
