"""What a trial records, and the figures that sum it up."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.evaluation.metrics import CONTACT_LOAD
from soft_locomotion.util.arrays import Array

SMOOTHING = 0.01  # s over which forces are averaged, to tell a blow from a load

_STEADY_KEYS = (
    "speed_m_s",
    "joint_error_rms_rad",
    "peak_hip_torque_nm",
    "peak_knee_torque_nm",
    "peak_tangential_force_n",
    "peak_normal_force_n",
    "smoothed_tangential_force_n",
    "smoothed_normal_force_n",
    "mean_sinkage_m",
)


@dataclass(frozen=True)
class Trace:
    """One robot, with a row for each control step until the end or its fall.

    Attributes:
        time: (t,) s at the end of each step.
        trunk: (t, 3) m.
        places: (t, 4, 2, 3) m of each leg's hip and knee.
        target: (t, 4, 2) rad of the same.
        angle: (t, 4, 2) rad.
        torque: (t, 4, 2) N m.
        force: (t, 4, 3) N on each foot, forward, left and along the normal: the step's mean.
        peak: (t, 4, 2) N, tangential and normal: the largest at any time step within the step.
        sinkage: (t, 4) m of each sole below the surface.
        fell: whether it ends with a fall.
    """

    time: Array
    trunk: Array
    places: Array
    target: Array
    angle: Array
    torque: Array
    force: Array
    peak: Array
    sinkage: Array
    fell: bool

    def smoothed_force(self) -> Array:
        """Return `force`, averaged over the `SMOOTHING` that ends with each step."""
        window = max(1, round(SMOOTHING / self.time[0]))
        padded = np.pad(self.force, ((window - 1, 0), (0, 0), (0, 0)))
        smooth: Array = np.lib.stride_tricks.sliding_window_view(padded, window, axis=0).mean(-1)
        return smooth

    def summary(self, period: float) -> dict[str, float | bool | None]:
        """Return its figures under their JSON keys, for a gait of that period, s.

        All but the distance leave out the first cycle, in which the gait builds up. They are None
        for a robot that fell before its end.
        """
        whole = {
            "fell": self.fell,
            "duration_s": float(self.time[-1]),
            "distance_m": float(self.trunk[-1, 0] - self.trunk[0, 0]),
        }
        first = int(np.searchsorted(self.time, period))
        if first >= len(self.time) - 1:
            return {**whole, **dict.fromkeys(_STEADY_KEYS)}
        return {**whole, **dict(zip(_STEADY_KEYS, map(float, self._steady(first)), strict=True))}

    def _steady(self, first: int) -> list[Array]:
        time, force, peak = self.time[first:], self.force[first:], self.peak[first:]
        smooth = self.smoothed_force()[first:]
        down = force[..., 2] > CONTACT_LOAD
        return [
            (self.trunk[-1, 0] - self.trunk[first, 0]) / (time[-1] - time[0]),
            np.sqrt(np.square(self.target - self.angle)[first:].mean()),
            *np.abs(self.torque[first:]).max(axis=(0, 1)),
            *peak.max(axis=(0, 1)),
            np.linalg.norm(smooth[..., :2], axis=-1).max(),
            smooth[..., 2].max(),
            (np.maximum(self.sinkage[first:], 0.0) * down).sum() / max(down.sum(), 1),
        ]
