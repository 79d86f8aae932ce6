"""Everything that a report says about one run, under the keys of its JSON."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np

from soft_locomotion.bags.analysis import grounds, timing, tracking
from soft_locomotion.bags.analysis.delay import estimate_delay
from soft_locomotion.bags.analysis.falls import find_falls
from soft_locomotion.bags.analysis.feet import estimate_feet, truth_is_aligned
from soft_locomotion.bags.analysis.run import Run, interpolated
from soft_locomotion.control.velocity_source import COMMAND_LIFETIME
from soft_locomotion.evaluation.metrics import joint_power
from soft_locomotion.robot.description import GRAVITY, JOINT_NAMES, LEG_NAMES, go1
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array

FORMAT_VERSION = 1
_SHORTEST_WAY = 0.5  # m, below which a cost of transport means nothing
_WHOLE_WALK = 0.95
_ROUNDED_ENDS = 0.1  # s that a slow topic may miss at the start and the end
_MOVING, _TURNING = 0.1, 0.2  # m/s and rad/s
_COASTING = 1.0  # s for which a robot may move on without a command
_SAME_STOP = 0.25  # s
_DELAY_RESOLUTION = 1.5  # ms; an estimate may be so far from the true delay
_LIMP = [mode.value for mode in Mode if mode.is_limp]


class Analysis:
    """A run's figures, and the series behind them.

    Attributes:
        values: the JSON object. A figure that the bag cannot give is None, and `left_out` says why.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.tracking = tracking.track(run)
        self.feet = estimate_feet(run)
        self.delay = estimate_delay(run, self.feet)
        self.response = timing.state_to_target(run)
        self.power: Array | None = None  # (n,) W at each joint sample
        self._left_out: dict[str, str] = {}
        self.walking = tracking.is_walking(run, run.joints.time if run.joints else np.zeros(0))
        self._doubts: list[str] = []
        safety, spans = self._safety(), grounds.ground_spans(run, self.tracking)
        self._doubts = [*self._coverage_doubts(), *self._doubts, *self._command_doubts()]
        if not truth_is_aligned(run):
            self._doubts.append(
                f"{run.topics['mocap']} and the IMU disagree about the vertical; the tracked body "
                "should have x forward and z up, in a world with z up"
            )
        self.values: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "bag": run.name,
            "path": run.path,
            "recorded": _date(run),
            "duration_s": run.duration,
            **self._tracking(),
            **safety,
            **self._effort(),
            "gait": self._gait(),
            "loop": self._loop(),
            "latency": self._latency(),
            **self._identity(),
            "grounds": spans,
            "topics": run.topics,
            "spare_poses": run.spare_poses,
            "lost_messages": run.lost_messages,
            "lost_spans": run.lost_spans,
            "left_out": self._left_out,
            "notes": [*run.notes, *self._doubts, *_ground_notes(spans or [])],
            "doubts": [*run.doubts, *self._doubts],
        }

    def _coverage_doubts(self) -> Iterator[str]:
        """Say where the figures stand for less than the whole walk."""
        run, track = self.run, self.tracking
        if track is None or not track.scored.any():
            return
        if (gaps := np.diff(track.time)[track.scored[1:]]).max(
            initial=0
        ) > tracking.LONGEST_INTERVAL:
            lost = gaps[gaps > tracking.LONGEST_INTERVAL].sum()
            yield f"the velocity has gaps of {lost:.1f} s, which count for no time or distance"
        elif run.joints:
            walked = tracking.seconds(run.joints.time, self.walking)
            scored = tracking.seconds(track.time, track.scored)
            if scored < _WHOLE_WALK * walked - _ROUNDED_ENDS:
                yield f"the tracking error covers only {scored:.1f} s of the {walked:.1f} s walked"

    def _command_doubts(self) -> Iterator[str]:
        """Another driver may hold a command for longer than ours does."""
        if self.run.modes or (track := self.tracking) is None:
            return
        speed, turn = np.linalg.norm(track.velocity[:, :2], axis=1), np.abs(track.velocity[:, 2])
        moving = ((speed > _MOVING) | (turn > _TURNING)) & ~track.scored
        if (seconds := tracking.seconds(track.time, moving)) > _COASTING:
            yield (
                f"the robot moved for {seconds:.1f} s more without a live command, and that is not "
                f"counted; a command lasts {COMMAND_LIFETIME:g} s here"
            )

    def _no_velocity(self) -> str:
        if reasons := [
            self.run.lacks[role] for role in ("mocap", "odom") if role in self.run.lacks
        ]:
            return "; ".join(reasons)
        return "the bag has no ground_truth/odom and no odom; name motion capture with --mocap"

    def _no_field(self, field: str) -> str:
        if self.run.joints is None:
            return self.run.why_no("joint_states")
        return self.run.lacks.get(field, f"joint_states has no {field}")

    def _no_attitude(self) -> str:
        lacks = self.run.lacks
        reasons = [lacks[role] for role in ("attitude", "imu", "mocap", "odom") if role in lacks]
        return "; ".join(reasons) or "no topic gives the trunk's roll and pitch"

    def _no_walk(self) -> str:
        if (modes := self.run.modes) and Mode.WALKING.value not in modes.values:
            return "the robot never walked"
        return f"no sample falls in a time {'of walking' if modes else 'with a live command'}"

    def _lack(self, reason: str, *keys: str) -> dict[str, Any]:
        self._left_out[keys[0]] = reason
        return dict.fromkeys(keys)

    def _tracking(self) -> dict[str, Any]:
        run, track = self.run, self.tracking
        source = "estimator" if run.estimate else None
        if run.truth:
            source = "ground_truth" if run.truth_is_simulated else "motion_capture"
        values = {
            "velocity_source": source,
            "velocity_topic": source and run.topics["mocap" if run.truth else "odom"],
        }
        keys = (
            "tracking_error",
            "mean_absolute_error",
            "walking_s",
            "estimator_error_m_s",
            "mean_command",
        )
        if track is None or not track.scored.any():
            reason = run.lacks.get(
                "cmd_vel",
                "the bag has no controller/command and no cmd_vel; try --topic cmd_vel=TOPIC",
            )
            if track or (run.modes and Mode.WALKING.value not in run.modes.values):
                reason = self._no_walk()
            if source is None:
                reason = self._no_velocity()
            return self._lack(reason, *keys) | values
        scored, estimator_error = track.scored, None
        by_axis = np.abs(track.command - track.velocity)[scored].mean(axis=0)
        if run.truth and run.estimate:
            guess = interpolated(run.estimate.time, run.estimate.linear_velocity[:, :2], track.time)
            misses = np.linalg.norm(guess - track.velocity[:, :2], axis=1)
            estimator_error = float(misses[scored].mean())
        figures = (
            tracking.mean_error(run),
            dict(zip(("vx", "vy", "wz"), by_axis.tolist(), strict=True)),
            tracking.seconds(track.time, scored),
            estimator_error,
            float(np.linalg.norm(track.command[scored], axis=1).mean()),
        )
        return dict(zip(keys, figures, strict=True)) | values

    def _safety(self) -> dict[str, Any]:
        run = self.run
        values: dict[str, Any] = {}
        if (falls := find_falls(run)) is None:
            values |= self._lack(self._no_attitude(), "falls", "fell", "fall_times_s")
        else:
            times = falls.times.tolist()
            values |= {"falls": len(times), "fell": len(times) > 0, "fall_times_s": times}
            self._doubts += falls.doubts
        values["end_known"] = not _ends_upright(run)
        if run.modes and not values["end_known"]:
            self._doubts.insert(
                0,
                f"the run's end is unknown: the bag ends in mode {run.modes.values[-1]}, "
                "with no stop recorded",
            )
        if run.lost_spans and not run.doubts:
            self._doubts.append(f"messages are missing from {run.lost_spans[0][0]:.1f} s")
        values["falls_certain"] = falls is not None and not (self._doubts or run.doubts)
        if run.modes is None:
            return values | self._lack(run.why_no("mode"), "modes", "guard_trips", "warnings")
        starts = run.modes.time.tolist()
        ends = [*starts[1:], max(run.duration, starts[-1])]
        spans = list(zip(run.modes.values, starts, ends, strict=True))
        stops = [(event.time, event.message) for event in run.events if event.is_stop]
        if unexplained := [
            (start, "cause not recorded")
            for mode, start, end in spans
            if mode == Mode.EMERGENCY_STOP.value
            and not any(start - _SAME_STOP <= time <= end + _SAME_STOP for time, _ in stops)
        ]:
            self._lack("the bag has no diagnostics that give them", "guard_trip_causes")
            stops = sorted(stops + unexplained)
        return values | {
            "modes": [{"mode": mode, "start_s": start, "end_s": end} for mode, start, end in spans],
            "guard_trips": [{"time_s": time, "cause": cause} for time, cause in stops],
            "warnings": [
                {"time_s": e.time, "message": e.message} for e in run.events if not e.is_stop
            ],
        }

    def _effort(self) -> dict[str, Any]:
        run, joints, walking = self.run, self.run.joints, self.walking
        motion, values = tracking.best_motion(run), self._battery()
        moving = tracking.is_walking(run, motion.time) if motion else np.zeros(0, bool)
        way = tracking.distance(motion, moving) if motion else None
        values["distance_m"] = way
        keys = ("torque", "mean_power_w", "cost_of_transport")
        if joints is None or joints.torque is None:
            return values | self._lack(self._no_field("efforts"), *keys)
        counted = joints.torque[walking] if walking.any() else joints.torque
        rms, peak = np.sqrt(np.square(counted).mean(axis=0)), np.abs(joints.torque).max(axis=0)
        values["torque"] = {
            name: {"rms_nm": float(rms[joint]), "peak_nm": float(peak[joint])}
            for joint, name in enumerate(JOINT_NAMES)
        }
        if joints.velocity is None:
            return values | self._lack(self._no_field("velocities"), *keys[1:])
        self.power = joint_power(joints.torque, joints.velocity)
        if not walking.any():
            return values | self._lack(self._no_walk(), *keys[1:])
        values["mean_power_w"] = power = float(self.power[walking].mean())
        if motion is None or way is None or way < _SHORTEST_WAY:
            reason = (
                f"less than {_SHORTEST_WAY} m of walking was measured"
                if motion
                else self._no_velocity()
            )
            return values | self._lack(reason, "cost_of_transport")
        speed = float(np.linalg.norm(motion.linear_velocity[moving, :2], axis=1).mean())
        return values | {"cost_of_transport": power / (go1().mass * GRAVITY * speed)}

    def _battery(self) -> dict[str, Any]:
        if (battery := self.run.battery) is None:
            return self._lack(self.run.why_no("battery"), "battery")
        volts, amperes, charge = np.where(np.abs(battery.values) < 1e9, battery.values, np.nan).T
        walking = tracking.is_walking(self.run, battery.time)
        return {
            "battery": {
                "first_charge": float(charge[0]),
                "last_charge": float(charge[-1]),
                "mean_power_w": _mean(np.abs(volts * amperes)[walking]),
            }
        }

    def _gait(self) -> dict[str, Any] | None:
        feet, walking = self.feet, self.walking
        if feet is None or not walking.any():
            self._lack(self._no_walk() if feet else self._no_feet(), "gait")
            return None
        if feet.slip is None:
            self._lack("it needs a measured velocity, not the estimator's", "slip")
        legs = {}
        for leg, name in enumerate(LEG_NAMES):
            swings = feet.swings(leg, walking)
            strides = np.diff(swings.lift_off)
            legs[name] = {
                "steps": len(swings.lift_off),
                "duty_factor": float(feet.down[walking, leg].mean()),
                "stride_s": float(np.median(strides)) if len(strides) else None,
                "clearance_m": _mean(swings.clearance),
                "slip_m_s": None if feet.slip is None else _mean(feet.slip[walking, leg]),
            }
        overall = {
            key: _mean(np.array([figures[key] for figures in legs.values()], float))
            for key in ("duty_factor", "stride_s", "clearance_m", "slip_m_s")
        }
        return {**overall, "legs": legs}

    def _no_feet(self) -> str:
        run, joints = self.run, self.run.joints
        if joints is None or joints.torque is None:
            return self._no_field("efforts")
        if joints.velocity is None:
            return self._no_field("velocities")
        if tracking.attitude(run) is None:
            return self._no_attitude()
        return run.lacks.get("gait", "joint_states has too few messages")

    def _loop(self) -> dict[str, Any]:
        run = self.run
        topics = {"joint_states": run.joints, "imu": run.imu, "joint_targets": run.targets}
        loop = {role: found and timing.loop_figures(found.time) for role, found in topics.items()}
        for role in (role for role, figures in loop.items() if not figures):
            reason = f"{role} has too few messages" if topics[role] else run.why_no(role)
            self._lack(reason, f"rate_of_{role}")
        return loop

    def _latency(self) -> dict[str, Any]:
        run, delay = self.run, self.delay
        values: dict[str, Any] = {"state_to_target_ms": None}
        if self.response is not None:
            figures = (1000 * np.percentile(self.response, [50, 99, 100])).tolist()
            values["state_to_target_ms"] = dict(zip(("p50", "p99", "max"), figures, strict=True))
        elif timing.answered_samples(run):
            self._lack("the bag's clock stands still while the controller works", "state_to_target")
        else:
            unpaired = "no targets carry the stamps of their samples"
            self._lack(self._no_targets() or unpaired, "state_to_target")
        values["state_to_command_ms"] = _driver_figures(run)
        values["round_trip_ms"] = _figure(run, "round_trip_ms")
        trained = run.setup and [1000 * limit for limit in run.setup.trained.delay]
        values["trained_delay_ms"] = trained
        keys = ("actuation_delay_ms", "servo_lag_ms", "spread_ms", "total_delay_ms")
        values |= dict.fromkeys((*keys, "within_trained_range"))
        if delay.seconds is None or delay.spread is None or delay.servo_lag is None:
            self._lack(
                f"the data cannot tell: {self._no_targets() or delay.doubt}", "actuation_delay"
            )
            return values
        values["actuation_delay_ms"] = 1000 * max(delay.seconds - timing.target_age(run), 0.0)
        values |= {"servo_lag_ms": 1000 * delay.servo_lag, "spread_ms": 1000 * delay.spread}
        if not timing.answered_samples(run):
            self._lack("no targets carry the stamps of their samples", "total_delay")
            return values
        values["total_delay_ms"] = total = round(1000 * delay.seconds, 6)
        if trained:
            slack = max(_DELAY_RESOLUTION, 1000 * delay.spread)
            values["within_trained_range"] = trained[0] - slack <= total <= trained[1] + slack
        return values

    def _no_targets(self) -> str | None:
        found = {"joint_states": self.run.joints, "joint_targets": self.run.targets}
        return next((self.run.why_no(role) for role in found if found[role] is None), None)

    def _identity(self) -> dict[str, Any]:
        run, setup = self.run, self.run.setup
        if setup is None:
            reason = run.lacks.get("setup", "the bag has no recorder/setup")
            self._lack(reason, "configuration")
            self._lack(f"{reason}; it says what the policy was trained on", "trained_delay")
        return {
            "policy_sha256": run.policy_sha256,
            "policy_file": setup and setup.policy_file,
            "configuration": setup and setup.configuration,
        }


def _ends_upright(run: Run) -> bool:
    """A simulation may end at any time, but a robot's run ends when its legs are limp."""
    simulated = run.truth_is_simulated or not run.in_real_time
    if run.setup and "graph" in run.setup.configuration:
        simulated = run.setup.configuration["graph"] != "go1_real"
    return not simulated and run.modes is not None and run.modes.values[-1] not in _LIMP


def _ground_notes(spans: list[dict[str, Any]]) -> Iterator[str]:
    if len(spans) > 1:
        mixed = "; the figures mix them" * (len(grounds.walked_on(spans)) > 1)
        yield (
            f"the ground was changed during the run: from {grounds.describe(spans[0])} to "
            f"{grounds.describe(spans[-1])} at {spans[-1]['start_s']:.1f} s"
            + f", in {len(spans) - 1} changes" * (len(spans) > 2)
            + mixed
        )


def _date(run: Run) -> str | None:
    if run.received is None:
        return None
    return datetime.fromtimestamp(run.received).astimezone().isoformat(" ", "seconds")


def _figure(run: Run, key: str) -> float | None:
    try:
        return float(run.figures[key])
    except (KeyError, ValueError):
        return None


def _driver_figures(run: Run) -> dict[str, float | None] | None:
    figures = {key: _figure(run, f"state_to_command_{key}_ms") for key in ("p50", "p99", "max")}
    return None if None in figures.values() else figures


def _mean(values: Array) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None
