"""The one mode machine, for simulator and robot. It has no clock but the samples' time."""

import math

import numpy as np

from soft_locomotion.control.contract import Contract
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.limits import clamp_targets, limit_command
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.safety import guards, hanging
from soft_locomotion.safety.getting_up import GettingUp, check_get_up_policy
from soft_locomotion.safety.health import Health, HealthMonitor
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.safety.modes import Mode, Reply, Request, Status, Target
from soft_locomotion.safety.moves import Move, Postures, Script, damping_command
from soft_locomotion.safety.support import Support

_STAMP_ROUNDING = 1e-4  # s
_IN_THE_AIR = "holding the pose until the feet bear the weight"


class ModeMachine:
    """Decides what the motors are told. It starts passive, and moves only on request.

    Attributes:
        mode: what the robot is doing.
        stop_cause: why it is in an emergency stop, or None.
        stopped_by_operator: whether that cause is an operator's request, and not a guard.
        target: the controller's newest answer.
        not_ready: what its owner still has to do before the robot may stand, or None.
        cannot_get_up: why its owner forbids the get-up policy, or None.
    """

    def __init__(
        self,
        contract: Contract,
        robot: Robot,
        limits: SafetyLimits,
        gain_scale: float = 1.0,
        get_up: Contract | None = None,
    ) -> None:
        """`gain_scale` multiplies the gains of an active robot, for first trials hung up."""
        self._contract, self._get_up = contract, get_up
        self._robot, self._limits, self._gain_scale = robot, limits, gain_scale
        self._postures = Postures(np.array(contract.stand_pose), robot, limits)
        self._monitor = HealthMonitor(robot, limits)
        self.mode = Mode.PASSIVE
        self.stop_cause: str | None = None
        self.stopped_by_operator = False
        self.target: Target | None = None
        self.not_ready: str | None = None
        self.cannot_get_up: str | None = None
        self._outside_faults: dict[str, str] = {}
        self._reasons_to_lie_down: dict[str, str] = {}
        self._support = Support(robot, limits)
        self._sample_fault: str | None = "no sensor sample has come yet"
        self._tilt_fault: str | None = None
        self._state: RobotState | None = None  # the last one that the guards have seen
        self._time = self._age_counted_from = 0.0
        self._trunk_moved = self._switched = -math.inf
        self._command = self._postures.released()
        self._angles = self._command.position  # (12,) rad in the newest valid sample
        self._start_pose_fault: str | None = None
        self._holds_pose = False
        self._script: Script | None = None
        # Each is replaced when its mode begins, and means nothing in another.
        self._getting_up = GettingUp(contract, 0.0, limits)
        self._identification = hanging.Identification(self._command, 0.0, limits)
        self._settling_since: float | None = None
        self._still_since = 0.0

    def status(self) -> Status:
        """Return the mode, and what is wrong."""
        warning = self._outside_fault()
        if not warning and (reason := self._reason_to_lie_down()):
            warning = f"{'cannot stand' if self.mode.is_limp else 'lying down'}: {reason}"
        if not warning and self.mode is Mode.STANDING_UP and self._holds_pose:
            warning = _IN_THE_AIR
        return Status(self.mode, self.stop_cause, warning or self._monitor.warning())

    def request(self, request: Request, source: str = "the operator") -> Reply:
        """See `Supervisor.request`."""
        if request == "estop":
            self.stopped_by_operator |= self.stop_cause is None
            self.estop(f"requested by {source}")
        elif self.mode is Mode.EMERGENCY_STOP and request == "clear_estop":
            self.mode, self.stop_cause, self.stopped_by_operator = Mode.PASSIVE, None, False
        elif refusal := self._attempt(request):
            return Reply(False, f"cannot {request} while {self.mode.value}: {refusal}")
        return Reply(True, self.mode.value)

    def offer(self, target: Target) -> None:
        """See `Supervisor.offer`. An answer that has been overtaken is dropped."""
        if self.target is None or target.time > self.target.time or self._is_ahead(self.target):
            self.target = target

    def set_fault(self, source: str, cause: str | None) -> None:
        """See `Supervisor.set_fault`."""
        if cause is None:
            self._outside_faults.pop(source, None)
            return
        self._outside_faults[source] = cause
        if not self.mode.is_limp:
            self.estop(cause)

    def set_reason_to_lie_down(self, source: str, reason: str | None) -> None:
        """Have the robot lie down gently and stay down, for as long as `source` has a reason."""
        if reason is None:
            self._reasons_to_lie_down.pop(source, None)
        else:
            self._reasons_to_lie_down[source] = reason

    def extend_target_deadline(self, seconds: float) -> None:
        """Give the controller that much more time, because the whole computer has stalled."""
        if self.target is not None:
            self._age_counted_from = max(self._age_counted_from, self.target.time) + seconds

    def estop(self, cause: str) -> None:
        """Damp every joint until `clear_estop`. The first cause is the one that is kept."""
        self.mode, self.stop_cause = Mode.EMERGENCY_STOP, self.stop_cause or cause
        self._script = self._settling_since = None

    def update(self, state: RobotState, health: Health) -> JointCommand:
        """Take one robot's newest sample, and return what its motors are to do."""
        defect = state.defect() or (
            not all(map(math.isfinite, health.joint_torque.tolist())) and "torque is not finite"
        )
        if defect:
            self._sample_fault = f"bad sensor sample: {defect}"
            if not self.mode.is_limp:
                self.estop(self._sample_fault)
            self._command = damping_command(self._robot, self._limits, self._command.position)
            return self._command
        self._time = state.time
        self._sense(state, health)
        if not self.mode.is_limp:
            self._guard(state)
        return self.command(state)

    def command(self, state: RobotState) -> JointCommand:
        """Return what the motors are to do at a valid sample between two calls of `update`."""
        self._time, self._angles = state.time, state.joint_position
        if not self.mode.is_limp and (fault := self._target_fault()):
            self.estop(fault)
        if self.mode.is_limp:
            pose = state.joint_position.astype(float)  # where standing up will start from
            self._command = damping_command(self._robot, self._limits, pose)
            return self._command
        self._command = self._next_command(state)
        command, scale = self._command, self._gain_scale
        if scale != 1.0 and not self.mode.is_limp:
            command = JointCommand(command.position, command.kp * scale, command.kd * scale)
        return limit_command(command, state, self._robot)

    def _attempt(self, request: Request) -> str | None:
        """Carry out a request and return None, or return why not."""
        mode, upright = self.mode, self.mode in (Mode.STANDING, Mode.WALKING)
        if mode is Mode.EMERGENCY_STOP:
            return f"{self.stop_cause}; call clear_estop"
        if request == "lie_down":
            self._lie_down()
        elif request == "get_up":
            return self._begin_getting_up()
        elif request == "identify":
            return self._begin_identifying()
        elif request == "walk" and not upright:
            hangs = mode is Mode.STANDING_UP and self._holds_pose
            return f"it is {_IN_THE_AIR}" if hangs else "it has to be standing"
        elif request in ("walk", "stand") and upright:
            self.mode = Mode.WALKING if request == "walk" else Mode.STANDING
        elif request == "stand" and mode in (Mode.LYING_DOWN, Mode.IDENTIFYING):
            return "wait until it is passive"
        elif request == "stand" and mode is Mode.GETTING_UP:
            return "it goes on to stand by itself"
        elif request == "stand" and mode is Mode.PASSIVE:
            return self._stand_up()
        return None

    def _reason_to_stay_down(self) -> str | None:
        """Return what forbids any motion, apart from the tilt."""
        monitor = self._monitor
        fault = self._outside_fault() or self._fault() or monitor.reason_to_lie_down()
        waits = fault or monitor.reason_to_wait() or self._reason_to_lie_down()
        return waits or self.not_ready or self._start_pose_fault

    def _reason_against_own_gains(self) -> str | None:
        """Return what forbids `get_up` and `identify`, which both bring gains of their own."""
        if self._gain_scale != 1.0:
            return "that needs the full gains; launch without gain_scale"
        if self._time - self._trunk_moved < self._limits.quiet_seconds:
            return "the trunk is moving; let go of the robot, and let it come to rest"
        return None

    def _begin_getting_up(self) -> str | None:
        if self.mode is not Mode.PASSIVE:
            return "it has to be passive"
        refusal = check_get_up_policy(self._get_up, self._contract) or self._reason_to_stay_down()
        if refusal := refusal or self.cannot_get_up or self._reason_against_own_gains():
            return refusal
        assert self._get_up is not None
        assert self._state is not None
        if hanging.check_hanging(self._state, self._robot, self._limits) is None:
            return "its legs hang free, so it has not fallen; put it on the ground"
        self.mode, self._switched = Mode.GETTING_UP, self._time
        self._getting_up = GettingUp(self._get_up, self._time, self._limits)
        self._support = Support(self._robot, self._limits)
        return None

    def _begin_identifying(self) -> str | None:
        robot, limits, start = self._robot, self._limits, self._command
        in_the_air = self.mode is Mode.STANDING_UP and self._holds_pose and self._support.is_lost
        if self.mode in (Mode.GETTING_UP, Mode.IDENTIFYING, Mode.LYING_DOWN):
            return "wait until it is passive"
        if self.mode is not Mode.PASSIVE and not in_the_air:
            return "its feet may bear weight; it has to hang in the air"
        if refusal := self._reason_to_stay_down() or self._reason_against_own_gains():
            return refusal
        assert self._state is not None
        refusal = self._tilt_fault or hanging.check_hanging(self._state, robot, limits)
        if refusal := refusal or hanging.check_way_in(start.position, robot, limits):
            return refusal
        self.mode, self._script = Mode.IDENTIFYING, None
        self._identification = hanging.Identification(start, self._time, limits)
        return None

    def _stand_up(self) -> str | None:
        limits, postures = self._limits, self._postures
        if self._tilt_fault and not self._outside_fault():
            return self._tilt_fault + "; call get_up" * (self._get_up is not None)
        if refusal := self._reason_to_stay_down():
            return refusal
        self.mode, self._holds_pose = Mode.STANDING_UP, False
        self._support = Support(self._robot, limits)
        self._play(
            Move(limits.tuck_seconds, postures.crouched),
            Move(limits.rise_seconds, postures.upright),
            Move(limits.hold_seconds, postures.upright),
        )
        return None

    def _lie_down(self) -> None:
        if self.mode in (Mode.GETTING_UP, Mode.IDENTIFYING):
            self.mode = Mode.PASSIVE  # no scripted move suits a robot that rolls or hangs
        elif self.mode is Mode.STANDING_UP:
            self._lower()
        elif self.mode in (Mode.STANDING, Mode.WALKING):
            self.mode = Mode.LYING_DOWN
            self._settling_since = self._still_since = self._time

    def _lower(self) -> None:
        self.mode, self._settling_since = Mode.LYING_DOWN, None
        self._play(*self._postures.lying_down())

    def _play(self, *moves: Move) -> None:
        self._script = Script(moves, self._command, self._time)

    def _sense(self, state: RobotState, health: Health) -> None:
        robot, limits, is_limp = self._robot, self._limits, self.mode.is_limp
        self._state = state
        self._postures.sense(state)
        if max(map(abs, state.angular_velocity.tolist())) > limits.quiet_trunk_speed:
            self._trunk_moved = state.time
        if self.mode is Mode.GETTING_UP:
            self._getting_up.sense(state)
        elif self.mode is Mode.IDENTIFYING:
            self._identification.sense(state, health.joint_torque)
        if not is_limp:
            self._support.sense(state, health.joint_torque)
        self._start_pose_fault = guards.check_start_pose(state, robot, limits) if is_limp else None
        self._monitor.sense(state, health, is_limp)
        faults = {guard: guard(state, robot, limits) for guard in guards.SAMPLE_GUARDS}
        self._tilt_fault = faults.pop(guards.check_tilt, None)
        self._sample_fault = next(filter(None, faults.values()), None)

    def _outside_fault(self) -> str | None:
        return next(iter(self._outside_faults.values()), None)

    def _reason_to_lie_down(self) -> str | None:
        return self._monitor.reason_to_lie_down() or next(
            iter(self._reasons_to_lie_down.values()), None
        )

    def _is_ahead(self, target: Target) -> bool:
        return not target.time <= self._time + _STAMP_ROUNDING

    def _fault(self) -> str | None:
        return self._sample_fault or self._monitor.fault() or self._target_fault()

    def _target_fault(self) -> str | None:
        if self.target is not None and self._is_ahead(self.target):
            return "the joint targets answer a sample that this robot has not sent"
        is_overdue = self._time - self._switched > self._limits.max_switch_time
        if is_overdue and self._awaits_other_policy():
            wanted = "get-up" if self.mode is Mode.GETTING_UP else "walking"
            return f"the controller has not changed to the {wanted} policy"
        return guards.check_target(self.target, self._time, self._age_counted_from, self._limits)

    def _awaits_other_policy(self) -> bool:
        """The controller hears of a new mode a few samples late."""
        gets_up = self.mode is Mode.GETTING_UP
        uses_targets = gets_up or self.mode.runs_policy
        return uses_targets and self.target is not None and self.target.gets_up != gets_up

    def _fault_of_mode(self, state: RobotState) -> str | None:
        if self.mode is Mode.GETTING_UP:
            return self._getting_up.fault()
        if self.mode is Mode.IDENTIFYING:
            return self._identification.fault(state)
        if self.mode is Mode.STANDING_UP and not self._holds_pose:
            return guards.check_rising(state, self._command.position, self._limits)
        return None

    def _guard(self, state: RobotState) -> None:
        gets_up = self.mode is Mode.GETTING_UP
        tilt_fault = None if gets_up else self._tilt_fault
        if fault := tilt_fault or self._fault() or self._fault_of_mode(state):
            self.estop(fault)
        elif self._reason_to_lie_down():
            self._lie_down()
        elif gets_up and self._getting_up.is_up and self._support.bears_weight:
            self.mode, self._switched = Mode.STANDING, self._time
            self._play(Move(self._limits.handover_seconds, self._policy_command))
        elif self.mode in (Mode.STANDING, Mode.WALKING) and self._support.is_lost:
            self.mode, self._holds_pose = Mode.STANDING_UP, True
            self._play(
                Move(self._limits.handover_seconds, self._postures.upright),
                Move(self._limits.hold_seconds, self._postures.upright),
            )

    def _next_command(self, state: RobotState) -> JointCommand:
        if self.mode is Mode.IDENTIFYING:
            if command := self._identification.command(self._time):
                return command
            self.mode = Mode.PASSIVE
            return damping_command(self._robot, self._limits, state.joint_position.astype(float))
        if self._settling_since is not None and self._has_settled(state, self._settling_since):
            self._lower()
        if self._script is None:
            return self._policy_command()
        self._command = self._script.command(self._time)
        if self._script.finished:
            self._script = None
            if self.mode is Mode.STANDING_UP and not self._support.bears_weight:
                self._holds_pose = True  # no policy has trained in the air
                self._play(Move(self._limits.hold_seconds, self._postures.upright))
            elif self.mode is Mode.STANDING_UP:
                self.mode = Mode.STANDING
                self._play(Move(self._limits.handover_seconds, self._policy_command))
            elif self.mode is Mode.LYING_DOWN and self._settling_since is None:
                self.mode = Mode.PASSIVE
        return self._command

    def _has_settled(self, state: RobotState, since: float) -> bool:
        limits = self._limits
        if np.abs(state.joint_velocity).max() > limits.still_joint_speed:
            self._still_since = self._time
        return (
            self._support.is_lost
            or self._time - self._still_since >= limits.still_seconds
            or self._time - since >= limits.settle_timeout
        )

    def _policy_command(self) -> JointCommand:
        assert self.target is not None
        if self._awaits_other_policy():  # one policy's targets never get the other's gains
            return self._command
        contract = self._get_up if self.target.gets_up else self._contract
        assert contract is not None
        position = clamp_targets(self.target.position, self._robot)
        # As in training and in the check.
        kp = contract.stiffness(position, self._angles, self._time - self._switched)
        return JointCommand(position, kp, np.full(12, contract.kd))
