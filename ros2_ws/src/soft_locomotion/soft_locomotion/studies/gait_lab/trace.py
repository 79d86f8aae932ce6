"""What a trial records, and the figures that sum it up."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.evaluation.metrics import CONTACT_LOAD
from soft_locomotion.util.arrays import Array

SMOOTHING = 0.01  # s over which forces are averaged, to separate a steady load from an impact


@dataclass(frozen=True)
class Trace:
    """One robot, with a row for each control step until the end or its fall."""

    time: Array  # (t,) s at the end of each step
    trunk: Array  # (t, 3) m
    joint_centres: Array  # (t, 4, 2, 3) m of each leg's hip and knee
    target: Array  # (t, 4, 2) rad of the same
    angle: Array  # (t, 4, 2) rad
    torque: Array  # (t, 4, 2) N m
    force: Array  # (t, 4, 3) N on each foot, forward, left and along the normal: the step's mean
    peak: Array  # (t, 4, 2) N, tangential and normal: the largest at any time step within the step
    sinkage: Array  # (t, 4) m of each sole below the surface
    fell: bool  # whether it ends with a fall

    def smoothed_force(self) -> Array:
        """Return `force`, averaged over the `SMOOTHING` that ends with each step."""
        window = max(1, round(SMOOTHING / self.time[0]))
        padded = np.pad(self.force, ((window - 1, 0), (0, 0), (0, 0)))
        smooth: Array = np.lib.stride_tricks.sliding_window_view(padded, window, axis=0).mean(-1)
        return smooth

    def summary(self, period: float) -> dict[str, float | bool | None]:
        """Return its figures under their JSON keys, for a gait of that period, s.

        All but the distance leave out the first cycle, in which the gait builds up. They are None
        for a robot that fell during that cycle.
        """
        first = int(np.searchsorted(self.time, period))
        has_steady_part = first < len(self.time) - 1
        steady = self._figures_from(first if has_steady_part else 0)
        return {
            "fell": self.fell,
            "duration_s": float(self.time[-1]),
            "distance_m": float(self.trunk[-1, 0] - self.trunk[0, 0]),
            **{key: float(value) if has_steady_part else None for key, value in steady.items()},
        }

    def _figures_from(self, first: int) -> dict[str, Array]:
        seconds = self.time[-1] - self.time[first] or 1.0  # a trace may have one row only
        smooth, down = self.smoothed_force()[first:], self.force[first:, :, 2] > CONTACT_LOAD
        depths = np.maximum(self.sinkage[first:], 0.0) * down
        return {
            "speed_m_s": (self.trunk[-1, 0] - self.trunk[first, 0]) / seconds,
            "joint_error_rms_rad": np.sqrt(np.square(self.target - self.angle)[first:].mean()),
            "peak_hip_torque_nm": np.abs(self.torque[first:, :, 0]).max(),
            "peak_knee_torque_nm": np.abs(self.torque[first:, :, 1]).max(),
            "peak_tangential_force_n": self.peak[first:, :, 0].max(),
            "peak_normal_force_n": self.peak[first:, :, 1].max(),
            "smoothed_tangential_force_n": np.linalg.norm(smooth[..., :2], axis=-1).max(),
            "smoothed_normal_force_n": smooth[..., 2].max(),
            "mean_sinkage_m": depths.sum() / max(down.sum(), 1),
        }
