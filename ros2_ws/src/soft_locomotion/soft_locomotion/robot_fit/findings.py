"""What a fit comes to: values with intervals, joints that stand out, and the robot file."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from soft_locomotion.files.settings import overlaid
from soft_locomotion.robot.description import Robot, go1_values
from soft_locomotion.robot.files import MAX_PAYLOAD
from soft_locomotion.robot_fit.fitting import Fit
from soft_locomotion.robot_fit.unknowns import ALL_JOINTS, PAYLOAD_SIZE, PER_JOINT
from soft_locomotion.util.arrays import Array

_WIDTH = 2.0  # standard deviations to each side of a value, for 95%
_SURE = 3.0  # standard deviations by which a joint has to differ from the others
_WEAK = 0.88  # of the others' strength
# What a joint needs to have beyond twice that of its peers, and how that is said.
_EXCESSES = {
    "friction": (0.1, "has {:.2f} N m of dry friction, against {:.2f} on the other legs"),
    "damping": (0.08, "has {:.2f} N m s/rad of damping, against {:.2f} on the other legs"),
    "backlash": (0.01, "has {:.3f} rad of play, against {:.3f} on the other legs"),
}
_CONFOUNDED = 0.8  # correlation


@dataclass(frozen=True)
class Estimate:
    """A fitted value, or without an `interval` a default that the data could not improve."""

    value: float
    interval: tuple[float, float] | None

    def in_file(self) -> dict[str, object]:
        """Return it as a robot file has it."""
        return {"value": self.value, "interval": self.interval}


class Findings:
    """Reads a fit.

    Attributes:
        joints: by joint, such as "FR_calf", and then by the name in `Motors`.
        shared: the torque lag and the speed filter, of which all joints have one.
        delay: s from a sensor sample to its torque, by the walks if there are any.
        payload: kg beyond the first robot's; negative if the trunk is lighter.
    """

    def __init__(self, fit: Fit, robot: Robot) -> None:
        self.fit, self._robot, rows = fit, robot, fit.unknowns.rows
        self._names = [fit.unknowns.names[row][1] for row in rows["strength"]]
        self.joints = {
            joint: {name: self._estimate(rows[name][[index]]) for name in PER_JOINT}
            for index, joint in enumerate(self._names)
        }
        self.shared = {name: self._estimate(rows[name]) for name in ALL_JOINTS}
        seen = fit.seen
        self.has_hanging, self.has_walk = bool(seen.hangs.any()), not seen.hangs.all()
        sources = np.unique(seen.source[seen.hangs != self.has_walk])
        response = np.mean([fit.recordings[source].response for source in sources])
        self.delay = self._estimate(rows["delay"][sources], float(response))
        if not self.delay.interval:
            self.delay = Estimate(robot.usual_delay, None)  # as the written robot will have it
        self.payload = self._estimate(rows["payload"])
        self.payload_centre = [self._estimate(row) for row in rows["payload_centre"][:, None]]

    def undetermined(self) -> dict[str, list[str]]:
        """Return each kind of value that keeps a default, with the joints or axes where it does."""
        kept = {
            name: [joint for joint, own in self.joints.items() if not own[name].interval]
            for name in PER_JOINT
        }
        centre = zip("xyz", self.payload_centre, strict=True)
        kept["payload_centre"] = [axis for axis, each in centre if not each.interval]
        single = self.shared | {"delay": self.delay, "payload": self.payload}
        lacking: dict[str, list[str]] = {name: [] for name in single if not single[name].interval}
        return {name: where for name, where in kept.items() if where} | lacking

    def confounded(self) -> list[tuple[str, str]]:
        """Return the kinds of value of which the data gives a combination far better than each."""
        fit, eye = self.fit, np.eye(len(self.fit.values))
        kinds = [*PER_JOINT, *ALL_JOINTS, "delay", "payload"]
        # A value may trade against another at one joint, or against the mean over all joints.
        views = {name: eye[fit.unknowns.rows[name]] for name in kinds}
        views = {name: np.vstack([own, own.mean(axis=0)]) for name, own in views.items()}
        for own in views.values():
            own /= np.sqrt(((own @ fit.covariance) * own).sum(axis=1, keepdims=True))
        return [
            (one, other)
            for one, other in itertools.combinations(kinds, 2)
            if np.abs(views[one] @ fit.covariance @ views[other].T).max() > _CONFOUNDED
        ]

    def outliers(self) -> list[tuple[str, str, str]]:
        """Return the joint, the value's name and a sentence for each joint that stands out."""
        fit, found = self.fit, []
        for index, joint in enumerate(self._names):
            alike = np.arange(index % 3, 12, 3)
            # A walk compares a knee well with the other knees, but poorly with the hips.
            peers = np.arange(12) if self.has_hanging else alike
            value, usual, doubt = self._against("strength", index, peers)
            if value < min(_WEAK * usual, usual - doubt):
                found.append((joint, "strength", f"{joint} gives {value:.0%} of its torque"))
            for name, (excess, words) in _EXCESSES.items():
                value, usual, doubt = self._against(name, index, alike)
                if value > max(2.0 * usual + excess, usual + doubt):
                    found.append((joint, name, f"{joint} {words.format(value, usual)}"))
        rows = fit.unknowns.rows
        return [each for each in found if fit.determined[rows[each[1]][self._names.index(each[0])]]]

    def file(self, description: str) -> dict[str, Any]:
        """Return the robot file's content: the first robot's, with what was determined on top."""
        first = {key: value for key, value in (self._robot.file or {}).items() if key != "name"}
        changes: dict[str, Any] = {"description": description}
        if self.delay.interval:
            changes["delay"] = self.delay.in_file()
        if self.payload.interval and self.payload.value > 0.0:
            low, high = self.payload.interval
            mass = Estimate(self.payload.value, (max(low, 0.0), min(high, MAX_PAYLOAD)))
            centre = [
                each.in_file() if each.interval else each.value for each in self.payload_centre
            ]
            added = {
                "name": "fitted",
                "mass": mass.in_file(),
                "centre": centre,
                "size": PAYLOAD_SIZE,
            }
            changes["payloads"] = [*first.get("payloads", ()), added]
        elif self.payload.value < 0.0:
            trunk = overlaid(go1_values(), first)["trunk"]["mass"]
            changes["trunk"] = {"mass": round(trunk + self.payload.value, 3)}
        # The first file's key for a joint would override ours for all, and may be spelt otherwise.
        first["joints"] = {
            {name.lower(): name for name in ("all", *self._names)}.get(
                key.lower().removesuffix("_joint"), key
            ): {name: value for name, value in own.items() if name not in self._fitted(self.shared)}
            for key, own in first.get("joints", {}).items()
        }
        groups = {"all": self.shared, **self.joints}
        changes["joints"] = {key: self._fitted(own) for key, own in groups.items()}
        values: dict[str, Any] = overlaid(first, changes)
        joints = {key: own for key, own in values.pop("joints").items() if own}
        return values | {"joints": joints}

    @staticmethod
    def _fitted(estimates: dict[str, Estimate]) -> dict[str, object]:
        return {name: each.in_file() for name, each in estimates.items() if each.interval}

    def _estimate(self, rows: Array, added: float = 0.0) -> Estimate:
        """Return the median of some values. Its interval takes in how far they differ."""
        fit = self.fit
        value = float(np.median(fit.values[rows]))
        if not fit.determined[rows].all():
            return Estimate(_rounded(value), None)
        variance = fit.covariance[np.ix_(rows, rows)].mean() + fit.floor[rows[0]] ** 2
        half = _WIDTH * np.sqrt(variance) + 0.5 * np.ptp(fit.values[rows])
        lowest, highest = (bound[rows[0]] for bound in fit.unknowns.bounds)
        low, value, high = np.clip(value + added + np.array([-half, 0.0, half]), lowest, highest)
        return Estimate(_rounded(value), (_rounded(low), _rounded(high)))

    def _against(self, name: str, index: int, peers: Array) -> tuple[float, float, float]:
        """Return a joint's value, the median of its peers', and how far chance could part them."""
        fit, rows = self.fit, self.fit.unknowns.rows[name]
        own, others = rows[index], rows[peers[peers != index]]
        contrast = np.zeros(len(fit.values))
        contrast[own], contrast[others] = 1.0, -1.0 / len(others)
        deviation = np.sqrt(contrast @ fit.covariance @ contrast + fit.floor[own] ** 2)
        return fit.values[own], float(np.median(fit.values[others])), _SURE * deviation


def _rounded(value: float) -> float:
    return round(float(f"{value:.3g}"), 5) + 0.0
