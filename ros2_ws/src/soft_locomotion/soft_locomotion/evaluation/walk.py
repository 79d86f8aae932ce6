"""One robot's walk: how far it got, and whether it did as it was told."""

import collections
from typing import Any

import numpy as np

from soft_locomotion.evaluation.metrics import WORKING_ERROR, FallTest, Scorer, has_fallen
from soft_locomotion.reports.page import Tone
from soft_locomotion.sim.interface import Snapshot
from soft_locomotion.util.arrays import Array

_STRIDE = 0.5  # s over which the trunk's sway cancels, so that treading in place is no distance
_STUCK_TIME = 1.0  # s
_STUCK_SHARE = 0.3  # of the commanded speed
_MIN_COMMAND = 0.1  # m/s or rad/s


class Walk:
    """Follows the first robot of a simulator whose steps last `period` s.

    It counts as stuck while it has made under 30% of the commanded speed over the last second.
    """

    def __init__(self, period: float, is_down: FallTest = has_fallen) -> None:
        self._period, self._scorer = period, Scorer(1, is_down)
        self._position = np.zeros(2)
        self._distance, self._commanded, self._stride = 0.0, 0.0, np.zeros(2)
        self._shares = collections.deque[float](maxlen=round(_STUCK_TIME / period))
        self._stuck, self._longest_stuck = 0.0, 0.0

    def watch(self, snapshot: Snapshot) -> None:
        """Look for a fall, without scoring the step."""
        self._scorer.watch(snapshot)
        self._position = snapshot.position[0, :2]

    def score(self, snapshot: Snapshot, command: Array) -> None:
        """Count one control step that followed `command`, (3,) vx, vy, wz."""
        self._scorer.score(snapshot, command)
        self._position, velocity = snapshot.position[0, :2], snapshot.planar_velocity[0]
        self._commanded += float(np.hypot(*command[:2])) * self._period
        self._stride += velocity[:2] * self._period
        if self._scorer.steps % round(_STRIDE / self._period) == 0:
            self._distance += float(np.hypot(*self._stride))
            self._stride = np.zeros(2)

        asked = command * ([1, 1, 0] if np.hypot(*command[:2]) >= _MIN_COMMAND else [0, 0, 1])
        if np.linalg.norm(asked) >= _MIN_COMMAND:
            self._shares.append(float(velocity @ asked / (asked @ asked)))
        else:
            self._shares.clear()
        if len(self._shares) == self._shares.maxlen and np.mean(self._shares) < _STUCK_SHARE:
            self._stuck = max(self._stuck + self._period, _STUCK_TIME)
        else:
            self._stuck = 0.0
        self._longest_stuck = max(self._longest_stuck, self._stuck)

    def values(self) -> dict[str, Any]:
        """Return the figures under their JSON keys. The position is x and y in the world."""
        scores, steps = self._scorer.scores(), self._scorer.steps
        means = {
            "tracking_error": scores.tracking_error,
            "mean_sinkage_m": scores.sinkage,
            "mean_power_w": scores.power,
        }
        return {
            **{key: float(mean[0]) if steps else None for key, mean in means.items()},
            "fell": bool(scores.fell[0]),
            "stuck": self._stuck > 0.0,
            "duration_s": round(steps * self._period, 6),
            "distance_m": self._distance + float(np.hypot(*self._stride)),
            "commanded_distance_m": self._commanded,
            "end_position_m": self._position.tolist(),
        }

    def verdict(self) -> tuple[Tone, str]:
        """Return how it went, and one sentence that says so with the figures."""
        values = self.values()
        seconds, error = values["duration_s"], values["tracking_error"]
        if not seconds and values["fell"]:
            return "bad", "The robot FELL."
        if not seconds:
            return "warning", "The robot did not walk."
        walked = f"Walked {seconds:.1f} s"
        tone: Tone = "bad"
        if values["fell"]:
            outcome = f"{walked} and FELL"
        elif self._stuck:
            outcome = f"STUCK for the last {self._stuck:.1f} of {seconds:.1f} s"
        elif self._longest_stuck:
            tone, outcome = "warning", f"{walked}, but was stuck for {self._longest_stuck:.1f} s"
        elif seconds < _STUCK_TIME:
            tone, outcome = "warning", f"{walked}, which is too short to judge"
        elif not error <= WORKING_ERROR:
            outcome = f"{walked}, but DID NOT FOLLOW the command"
        else:
            tone, outcome = "good", f"{walked} without a fall"
        x, y = values["end_position_m"]
        return tone, (
            f"{outcome}: {values['distance_m']:.2f} m of the {self._commanded:.2f} m commanded, "
            f"ending at x {x:.2f} m, y {y:.2f} m; tracking error {error:.3f}, feet "
            f"{1000 * values['mean_sinkage_m']:.0f} mm deep, {values['mean_power_w']:.0f} W at the "
            "joints."
        )
