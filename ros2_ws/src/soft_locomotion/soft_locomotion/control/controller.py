"""The controller: sensor samples and a velocity command in, joint targets out."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.control.leg_odometry import next_velocity
from soft_locomotion.control.observation import ObservationBuilder
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import Robot, go1
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.util.arrays import Array, Numeric

_LATE_SAMPLES_IN_A_ROW = 20


class Controller:
    """Runs a policy for one robot, or for several if the states' arrays have a leading axis.

    Attributes:
        robot: whose legs and joint range the policy is given; by default the Go1.
        period: s between steps.
        stand_pose: (12,) rad.
    """

    def __init__(self, policy: Policy, robot: Robot | None = None) -> None:
        self._policy, self.robot = policy, robot or go1()
        self._contract = policy.metadata.contract
        self._lowest_command, self._highest_command = self._contract.command_range()
        self._kp, self._kd = np.full(12, self._contract.kp), np.full(12, self._contract.kd)
        self.period: float = self._contract.period
        self.stand_pose: Array = np.array(self._contract.stand_pose)
        self.reset()

    @classmethod
    def load(cls, path: str | Path | None = None) -> "Controller":
        """Return a controller for the policy file at `path`, by default the shipped one."""
        return cls(Policy(path, task=None))

    def reset(self, began: Numeric | None = None) -> None:
        """Forget the past, so that the next sample begins an episode.

        Args:
            began: the time, s, at which the gait clock was zero, or one for each robot; by
                default that sample's.
        """
        self._began = began
        self._builder: ObservationBuilder | None = None
        self._robots: tuple[int, ...] = ()
        self._time, self._first_step = -np.inf, np.inf
        self._late_samples, self._stiffness = 0, self._kp
        self._target = self.stand_pose[None].astype(np.float32)
        self._observation = np.zeros((1, 0), np.float32)
        self._action: Array | None = None  # None if the network did not give `_target`
        self._velocity = np.zeros((1, 3), np.float32)

    def step(self, state: RobotState, velocity: ArrayLike) -> JointCommand:
        """Return the joint command that answers `state`.

        A sample no newer than the last changes nothing, and gets the last command again.

        Args:
            state: the newest sensor sample.
            velocity: vx, vy in m/s and wz in rad/s, in the trunk's frame. It is clamped to the
                range that the policy was trained on.

        Raises:
            SoftLocomotionError: for input that is not finite or has the wrong shape, or a clock
                that has stopped. The history stays as it was.
        """
        command = self.clamp_velocity(velocity)
        if command.shape[:-1] not in ((), state.quaternion.shape[:-1]):
            raise SoftLocomotionError("give one velocity command, or one for each robot")
        if self._accepts(state):
            self._action = self._infer(state, command)
            target = self._contract.targets(self._action, self.robot, state.joint_position)
            self._target = self._contract.slowed(target, self._target)
            self._first_step = min(self._first_step, state.time)
            elapsed = state.time - self._first_step
            self._stiffness = self._contract.stiffness(self._target, state.joint_position, elapsed)
        return self._joint_command()

    def follow(self, state: RobotState, joint_torque: ArrayLike) -> JointCommand:
        """Keep the history while something else moves the robot, so that `step` can take over.

        Args:
            state: the newest sensor sample.
            joint_torque: (12,) N m that the motors give now.

        Returns:
            The command that gives that same torque with the policy's gains.
        """
        torque = np.asarray(joint_torque, float)
        if torque.shape != state.joint_position.shape or not np.isfinite(torque).all():
            raise SoftLocomotionError("joint_torque should be one finite number for each joint")
        if self._accepts(state):
            offset = (torque + self._kd * state.joint_velocity) / self._kp
            target = clamp_targets(state.joint_position + offset, self.robot)
            self._target, self._action = target.reshape(-1, 12).astype(np.float32), None
            self._stiffness = self._kp
            self._infer(state, np.zeros(3))
        return self._joint_command()

    def set_last_target(self, target: Array) -> None:
        """Have the next `step` take (12,) rad as the last target sent, as a replay needs to."""
        target = target.reshape(-1, 12).astype(np.float32)
        if self._action is not None:
            # Moved, not worked out anew: a target at the end of its range does not show its action.
            self._action = self._action + (target - self._target) / self._contract.action_scale
        self._target = target

    def clamp_velocity(self, velocity: ArrayLike) -> Array:
        """Return the command as `step` uses it, (3,) or (robots, 3)."""
        try:
            command = np.asarray(velocity, float)
        except (TypeError, ValueError):
            command = np.zeros(0)
        if command.shape[-1:] != (3,):
            raise SoftLocomotionError("the velocity command should be three numbers: vx, vy, wz")
        if not all(map(math.isfinite, command.ravel().tolist())):
            raise SoftLocomotionError(f"the velocity command is not finite: {command.tolist()}")
        clamped: Array = np.minimum(
            np.maximum(command, self._lowest_command), self._highest_command
        )
        return clamped

    @property
    def estimated_velocity(self) -> Array:
        """The trunk's velocity, (3,) m/s in its own frame: the policy's, or by leg odometry."""
        return self._velocity.reshape(*self._robots, 3)

    @property
    def observation(self) -> Array:
        """What the network was last given, in the layout that the policy file lists."""
        return self._observation.reshape(*self._robots, -1)

    def _accepts(self, state: RobotState) -> bool:
        if defect := state.defect():
            raise SoftLocomotionError(f"bad sensor sample: {defect}")
        if self._builder is not None and state.quaternion.shape[:-1] != self._robots:
            raise SoftLocomotionError("the number of robots has changed; call reset() first")
        self._late_samples = 0 if state.time > self._time else self._late_samples + 1
        if self._late_samples > _LATE_SAMPLES_IN_A_ROW:
            raise SoftLocomotionError(
                f"none of the last {self._late_samples} samples is newer than {self._time} s; "
                "call reset() if the clock has started again"
            )
        return self._late_samples == 0

    def _infer(self, state: RobotState, command: Array) -> Array:
        batch = state.as_batch()
        count = len(batch.quaternion)
        if self._builder is None:
            contract = self._contract
            self._builder = ObservationBuilder(
                contract.observation, contract.gait, contract.period, count, self.robot
            )
            if self._began is not None:
                phase = math.tau * (state.time - self._began) / contract.gait.period
                self._builder.restart(np.arange(count), np.full(count, phase))
            self._robots = state.quaternion.shape[:-1]
            self._target = np.broadcast_to(self._target, (count, 12))
        elapsed, self._time = min(state.time - self._time, self.period), state.time
        commands = np.empty((count, 3))
        commands[:] = command
        supplied = self._supplied_signals(batch, elapsed) if self._policy.metadata.origin else None
        self._observation = self._builder.observe(batch, self._target, commands, supplied)
        action, estimate = self._policy.infer(self._observation)
        if estimate is not None:
            self._velocity = estimate[:, :3]
        if not math.isfinite(action.sum()):
            raise SoftLocomotionError("the policy's action is not finite")
        return action

    def _supplied_signals(self, batch: RobotState, elapsed: float) -> dict[str, Array]:
        angle, action = batch.joint_position, self._action
        torque = self._kp * (self._target - angle) - self._kd * batch.joint_velocity
        self._velocity = next_velocity(self._velocity, elapsed, batch, torque, self.robot)
        if action is None:
            action = self._contract.action_for(self._target, angle)
        return {"last_action": action, "trunk_velocity": self._velocity}

    def _joint_command(self) -> JointCommand:
        shape = (*self._robots, 12)
        position, kp, kd = np.empty((3, *shape))
        position[...], kp[...], kd[...] = self._target, self._stiffness, self._kd
        return JointCommand(position, kp, kd)
