"""The one mode machine, for simulator and robot. It has no clock but the samples' time."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.control.contract import Contract
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.safety import guards
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.safety.modes import Mode
from soft_locomotion.safety.moves import Move, Postures, uniform_command


@dataclass(frozen=True)
class Reply:
    """The answer to an operator's request; a refusal says why."""

    accepted: bool
    message: str


class ModeMachine:
    """Decides what the motors are told. It starts passive, and moves only on request.

    Attributes:
        mode: what the robot is doing.
        stop_cause: why it is in an emergency stop, or None.
        target: the controller's newest answer; whoever receives one sets it.
    """

    def __init__(self, contract: Contract, limits: SafetyLimits) -> None:
        self._contract, self._limits = contract, limits
        self._postures = Postures(np.array(contract.stand_pose), limits)
        self.mode = Mode.PASSIVE
        self.stop_cause: str | None = None
        self.target: guards.Target | None = None
        self._state: RobotState | None = None
        self._time = 0.0
        self._command = self._move_start = self._postures.released()
        self._moves: list[Move] = []
        self._move_began = 0.0
        self._settling_since: float | None = None
        self._still_since = 0.0

    def stand(self) -> Reply:
        """Stand up if lying; stop and stand if walking."""
        if self.mode in (Mode.STANDING, Mode.WALKING):
            return self._enter(Mode.STANDING)
        if self.mode is Mode.STANDING_UP:
            return Reply(True, "already standing up")
        if self.mode is not Mode.PASSIVE:
            return self._refuse("stand", "wait until it is passive")
        if fault := self._fault(needs_target=True):
            return Reply(False, f"cannot stand: {fault}")
        limits, postures = self._limits, self._postures
        self._begin_moves(
            Move(limits.tuck_seconds, postures.crouched),
            Move(limits.rise_seconds, postures.upright),
            Move(limits.hold_seconds, postures.upright),
        )
        return self._enter(Mode.STANDING_UP)

    def walk(self) -> Reply:
        """Follow velocity commands."""
        if self.mode not in (Mode.STANDING, Mode.WALKING):
            return self._refuse("walk", "it has to be standing")
        return self._enter(Mode.WALKING)

    def lie_down(self) -> Reply:
        """Come to four feet, lower the trunk to the ground, and go passive."""
        if self.mode is Mode.EMERGENCY_STOP:
            return self._refuse("lie down", "")
        if self.mode in (Mode.PASSIVE, Mode.LYING_DOWN):
            return Reply(True, f"already {self.mode.value}")
        if self.mode is Mode.STANDING_UP:
            self._begin_lowering()
        else:
            self._settling_since = self._still_since = self._time
        return self._enter(Mode.LYING_DOWN)

    def estop(self, cause: str = "requested by the operator") -> Reply:
        """Damp every joint until `clear_estop`. The first cause is the one that is kept."""
        self.stop_cause = self.stop_cause or cause
        self._moves.clear()
        self._settling_since = None
        self._command = self._damping()
        return self._enter(Mode.EMERGENCY_STOP)

    def clear_estop(self) -> Reply:
        """Go from an emergency stop to passive; nothing moves until `stand`."""
        if self.mode is not Mode.EMERGENCY_STOP:
            return Reply(True, "there is no emergency stop to clear")
        self.stop_cause = None
        return self._enter(Mode.PASSIVE)

    def update(self, state: RobotState) -> JointCommand:
        """Take one robot's newest sample, and return what its motors are to do."""
        self._state = state
        if state.defect() is None:
            self._time = state.time
            self._postures.sense(state)
        # Once the trunk is on its way down the script finishes alone, whatever the controller does.
        lowering = self.mode is Mode.LYING_DOWN and self._settling_since is None
        if not self.mode.is_limp and (fault := self._fault(needs_target=not lowering)):
            self.estop(fault)
        if self._settling_since is not None and self._has_settled(state, self._settling_since):
            self._begin_lowering()
        if self.mode.is_limp:
            self._command = self._damping()
        elif self._moves:
            self._continue_move()
        else:
            self._command = self._policy_command()
        return self._command

    def _enter(self, mode: Mode) -> Reply:
        self.mode = mode
        return Reply(True, mode.value)

    def _refuse(self, action: str, advice: str) -> Reply:
        if self.mode is Mode.EMERGENCY_STOP:
            advice = f"{self.stop_cause}; call clear_estop"
        return Reply(False, f"cannot {action} while {self.mode.value}: {advice}")

    def _fault(self, needs_target: bool) -> str | None:
        if self._state is None:
            return "no sensor sample has come yet"
        fault = guards.check_state(self._state, self._limits)
        if fault is None and needs_target:
            return guards.check_target(self.target, self._time, self._limits)
        return fault

    def _has_settled(self, state: RobotState, since: float) -> bool:
        limits = self._limits
        if np.abs(state.joint_velocity).max() > limits.still_joint_speed:
            self._still_since = self._time
        return (
            self._time - self._still_since >= limits.still_seconds
            or self._time - since >= limits.settle_timeout
        )

    def _begin_lowering(self) -> None:
        self._settling_since = None
        self._begin_moves(
            Move(self._limits.lower_seconds, self._postures.crouched),
            Move(self._limits.release_seconds, self._postures.released),
        )

    def _begin_moves(self, *moves: Move) -> None:
        self._moves = list(moves)
        self._move_start, self._move_began = self._command, self._time

    def _continue_move(self) -> None:
        move, *later = self._moves
        elapsed = self._time - self._move_began
        self._command = move.command(self._move_start, elapsed)
        if elapsed < move.seconds:
            return
        self._begin_moves(*later)
        if not later and self.mode is Mode.STANDING_UP:
            self._begin_moves(Move(self._limits.handover_seconds, self._policy_command))
            self.mode = Mode.STANDING
        elif not later and self.mode is Mode.LYING_DOWN and self._settling_since is None:
            self.mode = Mode.PASSIVE

    def _policy_command(self) -> JointCommand:
        assert self.target is not None
        return uniform_command(self.target.position, self._contract.kp, self._contract.kd)

    def _damping(self) -> JointCommand:
        """The target has no effect at kp 0; it is where standing up will start from."""
        measured = self._state is not None and self._state.defect() is None
        position = (
            self._state.joint_position if self._state and measured else self._command.position
        )
        return uniform_command(position.astype(float), 0.0, self._limits.damping)
