"""One simulated robot behind the mode machine, and all that an operator can do to it."""

from dataclasses import replace
from typing import Any

from soft_locomotion.control.contract import Contract
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation.metrics import fall_test
from soft_locomotion.evaluation.walk import Walk
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.live.robot import SimulatedRobot
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.health import Health
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.mode_machine import ModeMachine
from soft_locomotion.safety.modes import Mode, Request
from soft_locomotion.sim.interface import Scene, Snapshot, Start
from soft_locomotion.util.arrays import Array


class Simulation:
    """What `sim_bridge` and `walk --view` run. The robot starts on its belly, or `hanging`.

    Attributes:
        machine: takes the controller's targets.
        get_up: the policy that the controller has to run in the mode `getting_up`.
        setting: the present ground.
        auto_start: whether the robot stands up and walks without being asked.
    """

    def __init__(
        self,
        backend: str,
        contract: Contract,
        setting: GroundSetting,
        delay: float,
        robot: Robot,
        get_up: Policy | None = None,
        hanging: bool = False,
    ) -> None:
        self._delay, self._hanging, self.setting = delay, hanging, setting
        self._robot = SimulatedRobot(backend, contract.period, self._scene(setting), robot)
        self.get_up, of_get_up = get_up, get_up.metadata.contract if get_up else None
        self.machine = ModeMachine(contract, robot, load_safety_limits(), get_up=of_get_up)
        self.auto_start = False
        self._walk = Walk(
            contract.period, lambda seen: fall_test(robot, self.setting.terrain)(seen)
        )
        self._unscored: Mode | None = None  # the mode of a step that has yet to be scored
        self._is_up = False

    @property
    def snapshot(self) -> Snapshot:
        """The present state."""
        return self._robot.snapshot

    @property
    def sensed(self) -> tuple[RobotState, Array]:
        """The present state as the sensors read it, and the (12,) N m that the motors report."""
        return self._robot.sensed.of_robot(0), self._robot.reported_torque[0]

    @property
    def is_starting(self) -> bool:
        """Whether `auto_start` has yet to make the robot walk."""
        before_walking = (Mode.PASSIVE, Mode.STANDING_UP, Mode.STANDING)
        return self.auto_start and self.machine.mode in before_walking

    def step(self) -> None:
        """Advance one period."""
        state, torque = self.sensed
        self._robot.step(self.machine.update(state, Health(torque)))
        self._unscored = self.machine.mode

    def score(self, velocity: Array) -> None:
        """Score the last step against its commanded (3,) `velocity`, unless that is done."""
        mode, self._unscored = self._unscored, None
        # A robot that lies, or is stopped while it lies, has not fallen.
        if mode in (Mode.STANDING, Mode.WALKING, Mode.LYING_DOWN, Mode.PASSIVE):
            self._is_up = mode in (Mode.STANDING, Mode.WALKING)
        if mode is Mode.WALKING:
            self._walk.score(self.snapshot, velocity)
        elif mode and self._is_up:
            self._walk.watch(self.snapshot)

    def advance_start(self) -> None:
        """With `auto_start`, request the next mode on the way to walking."""
        if self.auto_start and self.machine.mode is Mode.PASSIVE:
            self.machine.request("stand")
        elif self.auto_start and self.machine.mode is Mode.STANDING:
            self.machine.request("walk")

    def request(self, request: Request) -> None:
        """Ask the mode machine for the operator. A refusal is raised."""
        self.auto_start = False
        reply = self.machine.request(request, "the viewer")
        if not reply.accepted:
            raise SoftLocomotionError(reply.message)

    def change(self, **values: Any) -> None:
        """Set any of `ground`, `slope` and `stiffness`.

        On ground of another shape the robot goes back to the origin. It stands up there only if
        it was walking or about to walk. An emergency stop is kept.
        """
        before, setting = self.setting.ground, self.setting.changed(**values)
        simulator = self._robot.simulator
        moves = setting.ground != before and not (setting.ground.is_uniform and before.is_uniform)
        if moves:  # before anything has changed, since the start may be refused
            Start.resting(simulator.robot.folded_pose).trunk_position(
                simulator.robot, setting.terrain, 1
            )
        self._robot.change(self._scene(setting))
        self.setting = setting
        if moves:
            mode = self.machine.mode
            self.auto_start |= mode is Mode.WALKING
            self._place(keep_stop=mode is Mode.EMERGENCY_STOP)

    def push(self, velocity_change: Array) -> None:
        """Add (3,) m/s to the robot's velocity: ahead, to its left, and up."""
        self._robot.push(velocity_change)

    def reset(self) -> None:
        """Put the robot back at the origin and start it. Refused during an operator's stop."""
        machine = self.machine
        if machine.stopped_by_operator:
            raise SoftLocomotionError(
                f"cannot reset while {machine.mode.value}: {machine.stop_cause}; call clear_estop"
            )
        self.auto_start = not self._hanging
        self._place(keep_stop=False)

    def summary(self) -> tuple[dict[str, Any], str]:
        """Return the scores of the time spent walking, under their JSON keys and as text."""
        values, (_, text) = self._walk.values(), self._walk.verdict()
        mode, cause = self.machine.mode, self.machine.stop_cause
        text += f" Stopped: {cause}." if cause else ""
        return {**values, "mode": mode.value, "stop_cause": cause}, text

    def _place(self, keep_stop: bool) -> None:
        if not keep_stop:  # the only way to passive that takes no time
            self.machine.request("estop")
            self.machine.request("clear_estop")
        self._robot.restart(self._hanging)
        self._unscored, self._is_up = None, False

    def _scene(self, setting: GroundSetting) -> Scene:
        return replace(setting.scene(self._delay), held=self._hanging)
