"""Everything that a report says about one run, under the keys of its JSON.

Means are over the time in mode `walking`; in a bag without modes, while a command is in force.
"""

from datetime import datetime
from typing import Any

import numpy as np

from soft_locomotion.bags.analysis import attitude, speed_filter, tracking
from soft_locomotion.bags.analysis.delay import estimate_delay
from soft_locomotion.bags.analysis.feet import estimate_feet
from soft_locomotion.bags.analysis.motion import AXES
from soft_locomotion.bags.analysis.recording import full_rate_log, recording_of
from soft_locomotion.bags.analysis.run import ABSURD, Run, interpolated, matching
from soft_locomotion.control.velocity_source import COMMAND_LIFETIME
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation.metrics import joint_power
from soft_locomotion.robot.description import GRAVITY, JOINT_NAMES, LEG_NAMES, Robot
from soft_locomotion.robot.files import robot_summary
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array

FORMAT_VERSION = 1
UNKNOWN_END = "run's end is unknown: the bag ends in mode {}, with no stop recorded"
_SHORTEST_WAY = 0.5  # m, below which a cost of transport means nothing
_WHOLE_WALK = 0.95
_ROUNDED_ENDS = 0.1  # s that a slow topic may miss at the start and the end
_MOVING, _TURNING = 0.1, 0.2  # m/s and rad/s
_COASTING = 1.0  # s for which a robot may move on without a command
_SAME_STOP = 0.25  # s
_GAP = 1.5  # usual intervals, beyond which a message is missing
_DELAY_RESOLUTION = 1.5  # ms; an estimate may be so far from the true delay
_LIMP = [mode.value for mode in Mode if mode.is_limp]
_PERCENTILES = ("p50", "p99", "max")
_UNPAIRED = "no targets carry the stamps of their samples"
# The figures that are None unless the bag gives them.
_FIGURES = (
    *("tracking_error", "mean_absolute_error", "walking_s", "estimator_error_m_s", "mean_command"),
    *("velocity_source", "velocity_topic", "falls", "fell", "fall_times_s", "modes", "guard_trips"),
    *("warnings", "battery", "distance_m", "torque", "mean_power_w", "cost_of_transport", "gait"),
    "simulator",
)
_LATENCIES = (
    *("state_to_target_ms", "state_to_command_ms", "round_trip_ms", "trained_delay_ms"),
    *("actuation_delay_ms", "servo_lag_ms", "spread_ms", "total_delay_ms", "within_trained_range"),
)


class Analysis:
    """A run's figures, and the series behind them.

    Attributes:
        values: the JSON object. A figure that the bag cannot give is None, and `left_out` says why.
        response: the s from each sample's publication to that of its target.
        power: (n,) W at each joint sample.
    """

    def __init__(self, run: Run, robot: Robot) -> None:
        self.run, self.tracking, self.feet = run, tracking.track(run), estimate_feet(run, robot)
        self._robot, self.delay = robot, estimate_delay(run, self.feet)
        self.walking = tracking.is_walking(run, run.joints.time if run.joints else np.zeros(0))
        self.response: Array | None = None
        self.power: Array | None = None
        self._left_out: dict[str, str] = {}
        self._doubts: list[str] = []
        date = run.received and datetime.fromtimestamp(run.received).astimezone()
        self.values: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "bag": run.name,
            "path": run.path,
            "recorded": date.isoformat(" ", "seconds") if date else None,
            "duration_s": run.duration,
            **dict.fromkeys(_FIGURES),
            "latency": dict.fromkeys(_LATENCIES),
            "policy_sha256": run.policy_sha256,
            "policy_file": run.setup and run.setup.policy_file,
            "configuration": run.setup and run.setup.configuration,
            "robot": robot_summary(robot.file),
            "grounds": tracking.ground_spans(run, self.tracking),
            "topics": run.topics,
            "spare_poses": run.spare_poses,
            "lost_messages": run.lost_messages,
            "lost_spans": run.lost_spans,
            "left_out": self._left_out,
        }
        self._add_falls()
        self._add_modes()
        self._add_tracking()
        self._add_battery()
        self._add_effort()
        self._add_gait()
        self._add_loop()
        self._add_latency()
        self._add_notes()

    def add_simulator_error(self) -> None:
        """Replay a part of a real run. This takes about a second, and so is done on request."""
        # It needs SciPy, which `bag replay` does without.
        from soft_locomotion.robot_fit.fitting import quick_trial

        run = self.run
        if run.graph == "sim" or run.truth_is_simulated:
            return
        try:
            try:  # the full-rate log takes longer to read, but only it holds `identify`
                trial = quick_trial(recording_of(run), self._robot)
            except SoftLocomotionError:
                if (log := full_rate_log(run)) is None:
                    raise
                trial = quick_trial(recording_of(run, log), self._robot)
        except SoftLocomotionError as error:
            self._left_out["simulator"] = str(error)
            return
        before, after = trial.rms()
        found = {"replay_error_rad": before, "after_rough_fit_rad": after}
        self.values["simulator"] = found | {"fit_again": trial.gains_much}

    def _no_velocity(self) -> str:
        advice = "the bag has no ground_truth/odom and no odom; name motion capture with --mocap"
        return self.run.why_no("mocap", "odom", otherwise=advice)

    def _no_field(self, field: str) -> str:
        if self.run.joints is None:
            return self.run.why_no("joint_states")
        return self.run.why_no(field, otherwise=f"joint_states has no {field}")

    def _no_attitude(self) -> str:
        lack = "no topic gives the trunk's roll and pitch"
        return self.run.why_no("attitude", "imu", "mocap", "odom", otherwise=lack)

    def _no_walk(self) -> str:
        if (modes := self.run.modes) and Mode.WALKING.value not in modes.values:
            return "the robot never walked"
        return f"no sample falls in a time {'of walking' if modes else 'with a live command'}"

    def _add_falls(self) -> None:
        run, values = self.run, self.values
        # A simulation may end at any time, but a robot's run ends when its legs are limp.
        is_robot = run.in_real_time and not run.truth_is_simulated
        is_robot = run.graph == "go1_real" if run.graph else is_robot
        last_mode = run.modes.values[-1] if run.modes else None
        values["end_known"] = not is_robot or last_mode in (None, *_LIMP)
        if not values["end_known"]:
            self._doubts.append(f"the {UNKNOWN_END.format(last_mode)}")
        if falls := attitude.find_falls(run, self._robot):
            times, doubts = falls
            values.update(falls=len(times), fell=len(times) > 0, fall_times_s=times.tolist())
            self._doubts += doubts
        else:
            self._left_out["falls"] = self._no_attitude()
        if run.lost_spans and not run.doubts:
            self._doubts.append(f"messages are missing from {run.lost_spans[0][0]:.1f} s")
        values["falls_certain"] = falls is not None and not (self._doubts or run.doubts)

    def _add_modes(self) -> None:
        if (run := self.run).modes is None:
            self._left_out["modes"] = run.why_no("mode")
            return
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
            self._left_out["guard_trip_causes"] = "the bag has no diagnostics that give them"
            stops = sorted(stops + unexplained)
        warnings = [event for event in run.events if not event.is_stop]
        self.values.update(
            modes=[{"mode": mode, "start_s": start, "end_s": end} for mode, start, end in spans],
            guard_trips=[{"time_s": time, "cause": cause} for time, cause in stops],
            warnings=[{"time_s": e.time, "message": e.message} for e in warnings],
        )

    def _add_tracking(self) -> None:
        run, track, values = self.run, self.tracking, self.values
        if (motion := tracking.best_motion(run)) is None:
            self._left_out["tracking_error"] = self._no_velocity()
            return
        measured = "ground_truth" if run.truth_is_simulated else "motion_capture"
        values["velocity_source"] = measured if run.truth else "estimator"
        values["velocity_topic"] = run.topics["mocap" if run.truth else "odom"]
        values["distance_m"] = tracking.distance(motion, tracking.is_walking(run, motion.time))
        if track is None or not track.scored.any():
            advice = "the bag has no controller/command and no cmd_vel; try --topic cmd_vel=TOPIC"
            no_walk = track or (run.modes and Mode.WALKING.value not in run.modes.values)
            reason = self._no_walk() if no_walk else run.why_no("cmd_vel", otherwise=advice)
            self._left_out["tracking_error"] = reason
            return
        scored = track.scored
        by_axis = np.abs(track.command - track.velocity)[scored].mean(axis=0)
        values["tracking_error"] = tracking.mean_error(run)
        values["mean_absolute_error"] = dict(zip(("vx", "vy", "wz"), by_axis.tolist(), strict=True))
        values["walking_s"] = tracking.seconds(track.time, scored)
        values["mean_command"] = float(np.linalg.norm(track.command[scored], axis=1).mean())
        if run.truth and run.estimate:
            guess = interpolated(run.estimate.time, run.estimate.linear_velocity[:, :2], track.time)
            misses = np.linalg.norm(guess - track.velocity[:, :2], axis=1)
            values["estimator_error_m_s"] = float(misses[scored].mean())

    def _add_battery(self) -> None:
        if (battery := self.run.battery) is None:
            self._left_out["battery"] = self.run.why_no("battery")
            return
        volts, amperes, charge = np.where(np.abs(battery.values) < ABSURD, battery.values, np.nan).T
        walking = tracking.is_walking(self.run, battery.time)
        self.values["battery"] = {
            "first_charge": float(charge[0]),
            "last_charge": float(charge[-1]),
            "mean_power_w": _mean(np.abs(volts * amperes)[walking]),
        }

    def _add_effort(self) -> None:
        """The cost of transport is the joints' mechanical power over weight times speed."""
        joints, walking, values = self.run.joints, self.walking, self.values
        if joints is None or joints.torque is None:
            self._left_out["torque"] = self._no_field("efforts")
            return
        counted = joints.torque[walking] if walking.any() else joints.torque
        rms, peak = np.sqrt(np.square(counted).mean(axis=0)), np.abs(joints.torque).max(axis=0)
        values["torque"] = {
            name: {"rms_nm": float(rms[joint]), "peak_nm": float(peak[joint])}
            for joint, name in enumerate(JOINT_NAMES)
        }
        if joints.velocity is None:
            self._left_out["mean_power_w"] = self._no_field("velocities")
            return
        velocity = speed_filter.unfiltered(joints.time, joints.position, joints.velocity)
        self.power = joint_power(joints.torque, velocity)
        if not walking.any():
            self._left_out["mean_power_w"] = self._no_walk()
            return
        values["mean_power_w"] = power = float(self.power[walking].mean())
        if (motion := tracking.best_motion(self.run)) and values["distance_m"] >= _SHORTEST_WAY:
            moving = motion.linear_velocity[tracking.is_walking(self.run, motion.time), :2]
            speed = float(np.linalg.norm(moving, axis=1).mean())
            values["cost_of_transport"] = power / (self._robot.mass * GRAVITY * speed)
        else:
            too_short = f"less than {_SHORTEST_WAY} m of walking was measured"
            self._left_out["cost_of_transport"] = too_short if motion else self._no_velocity()

    def _add_gait(self) -> None:
        feet, walking = self.feet, self.walking
        if feet is None or not walking.any():
            self._left_out["gait"] = self._no_walk() if feet else self._no_feet()
            return
        if feet.slip is None:
            self._left_out["slip"] = "it needs a measured velocity, not the estimator's"
        legs = {}
        for leg, name in enumerate(LEG_NAMES):
            lift_off, clearance = feet.swings(leg, walking)
            legs[name] = {
                "steps": len(lift_off),
                "duty_factor": float(feet.down[walking, leg].mean()),
                "stride_s": float(np.median(np.diff(lift_off))) if len(lift_off) > 1 else None,
                "clearance_m": _mean(clearance),
                "slip_m_s": None if feet.slip is None else _mean(feet.slip[walking, leg]),
            }
        keys = ("duty_factor", "stride_s", "clearance_m", "slip_m_s")
        means = {key: _mean(np.array([leg[key] for leg in legs.values()], float)) for key in keys}
        self.values["gait"] = {**means, "legs": legs}

    def _no_feet(self) -> str:
        run, joints = self.run, self.run.joints
        if joints is None or joints.torque is None:
            return self._no_field("efforts")
        if joints.velocity is None:
            return self._no_field("velocities")
        if tracking.attitude(run) is None:
            return self._no_attitude()
        return run.why_no("gait", otherwise="joint_states has too few messages")

    def _add_loop(self) -> None:
        """Jitter is the standard deviation of the intervals between stamps, without the gaps."""
        run = self.run
        topics = {"joint_states": run.joints, "imu": run.imu, "joint_targets": run.targets}
        self.values["loop"] = loop = dict.fromkeys(topics)
        for role, found in topics.items():
            if found is None or len(found.time) < 3:
                reason = f"{role} has too few messages" if found else run.why_no(role)
                self._left_out[f"rate_of_{role}"] = reason
                continue
            intervals = np.diff(found.time)
            regular = intervals[intervals <= _GAP * np.median(intervals)]
            loop[role] = {
                "messages": len(found.time),
                "rate_hz": round(float(1.0 / regular.mean()), 3),
                "jitter_ms": round(float(1000 * regular.std()), 3),
                "gaps": len(intervals) - len(regular),
                "longest_interval_ms": round(float(1000 * intervals.max()), 3),
            }

    def _add_latency(self) -> None:
        run, delay, values = self.run, self.delay, self.values["latency"]
        if (response := _response_times(run)) is None:
            lack = run.why_no("joint_targets" if run.joints else "joint_states")
            self._left_out["state_to_target"] = _UNPAIRED if run.joints and run.targets else lack
        elif np.median(response) <= 0.0:
            reason = "the bag's clock stands still while the controller works"
            self._left_out["state_to_target"] = reason
        else:
            self.response, figures = response, 1000 * np.percentile(response, [50, 99, 100])
            values["state_to_target_ms"] = dict(zip(_PERCENTILES, figures.tolist(), strict=True))
        by_driver = {key: _figure(run, f"state_to_command_{key}_ms") for key in _PERCENTILES}
        values["state_to_command_ms"] = None if None in by_driver.values() else by_driver
        values["round_trip_ms"] = _figure(run, "round_trip_ms")
        ranges = run.setup.trained if run.setup else None
        trained = [1000 * limit for limit in ranges.delay] if ranges else None
        values["trained_delay_ms"] = trained
        if delay.seconds is None:
            self._left_out["actuation_delay"] = f"the data cannot tell: {delay.doubt}"
            return
        values["actuation_delay_ms"] = 1000 * max(delay.seconds - _target_age(run), 0.0)
        values.update(servo_lag_ms=1000 * delay.servo_lag, spread_ms=1000 * delay.spread)
        if response is None:
            self._left_out["total_delay"] = _UNPAIRED
            return
        values["total_delay_ms"] = total = round(1000 * delay.seconds, 6)
        if trained:
            slack = max(_DELAY_RESOLUTION, 1000 * delay.spread)
            values["within_trained_range"] = trained[0] - slack <= total <= trained[1] + slack

    def _add_notes(self) -> None:
        run, track = self.run, self.tracking
        if run.setup is None:
            reason = run.why_no("setup", otherwise="the bag has no recorder/setup")
            self._left_out["configuration"] = reason
            self._left_out["trained_delay"] = f"{reason}; it says what the policy was trained on"
        doubts = [self._coverage_doubt(), *self._doubts]
        if track and not run.modes:  # another driver may hold a command for longer than ours does
            speed, turn = np.hypot(*track.velocity[:, :2].T), np.abs(track.velocity[:, 2])
            moving = ((speed > _MOVING) | (turn > _TURNING)) & ~track.scored
            if (seconds := tracking.seconds(track.time, moving)) > _COASTING:
                doubts.append(
                    f"the robot moved for {seconds:.1f} s more without a live command, and that is "
                    f"not counted; a command lasts {COMMAND_LIFETIME:g} s here"
                )
        if not attitude.truth_agrees_with_imu(run):
            topic = run.topics["mocap"]
            doubts.append(f"{topic} and the IMU disagree about the vertical; {AXES}")
        ground_note = tracking.ground_change(self.values["grounds"] or [])
        self.values["notes"] = list(filter(None, [*run.notes, *doubts, ground_note]))
        self.values["doubts"] = list(filter(None, [*run.doubts, *doubts]))

    def _coverage_doubt(self) -> str:
        """Say so if the figures stand for less than the whole walk."""
        joints, track = self.run.joints, self.tracking
        if track is None or not track.scored.any():
            return ""
        gaps = np.diff(track.time)[track.scored[1:]]
        if lost := gaps[gaps > tracking.LONGEST_INTERVAL].sum():
            return f"the velocity has gaps of {lost:.1f} s, which count for no time or distance"
        walked = tracking.seconds(joints.time, self.walking) if joints else 0.0
        if (scored := self.values["walking_s"]) < _WHOLE_WALK * walked - _ROUNDED_ENDS:
            return f"the tracking error covers only {scored:.1f} s of the {walked:.1f} s walked"
        return ""


def _response_times(run: Run) -> Array | None:
    """Return the s from each sample's publication to its target's, if their stamps pair them."""
    joints, targets = run.joints, run.targets
    if joints is None or targets is None or not (joints.stamped and targets.stamped):
        return None
    samples = matching(joints.time, targets.time)
    paired = samples >= 0
    seconds: Array = (targets.published[paired] - joints.published[samples[paired]]) / 1e9
    return seconds if paired.mean() > 0.5 else None


def _target_age(run: Run) -> float:
    """Return how old, s, a target's stamp usually is when it goes out; simulated time waits."""
    targets = run.targets
    if targets is None or not (run.in_real_time and targets.stamped):
        return 0.0
    return max(float(np.median(targets.published / 1e9 - run.start - targets.time)), 0.0)


def _figure(run: Run, key: str) -> float | None:
    try:
        return float(run.figures[key])
    except (KeyError, ValueError):
        return None


def _mean(values: Array) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None
