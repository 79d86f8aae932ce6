"""One simulated robot behind the mode machine, and all that an operator can do to it."""

import math
from typing import Any

import numpy as np

from soft_locomotion.control.contract import Contract
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation.walk import Walk
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.safety.health import Health
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.mode_machine import ModeMachine
from soft_locomotion.safety.modes import Mode, Request
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Start
from soft_locomotion.sim.lying import place_lying
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.setting import Setting

_HARDEST_PUSH = 10.0  # m/s
_ASKED_FOR = "requested by"  # begins the cause of a stop that no guard made


class Stage:
    """What `sim_bridge` and `walk --view` share. The robot begins on its belly.

    Attributes:
        machine: takes the controller's targets.
        snapshot: the present state.
        setting: the present ground.
        gets_up: whether the robot stands up and walks without being asked.
    """

    def __init__(self, backend: str, contract: Contract, setting: Setting, delay: float) -> None:
        self._delay, self.setting = delay, setting
        self._simulator = make_simulator(backend, 1, contract.period)
        place_lying(self._simulator, setting.scene(delay))
        self.snapshot = self._simulator.read()
        self.machine = ModeMachine(contract, load_safety_limits())
        self.gets_up = False
        self._walk = Walk(contract.period)
        self._unscored: Mode | None = None
        self._is_up = False

    def step(self) -> None:
        """Advance one period."""
        health = Health(self.snapshot.joint_torque[0])
        self._simulator.step(self.machine.update(self.snapshot.state.of_robot(0), health))
        self.snapshot = self._simulator.read()
        self._unscored = self.machine.mode

    def score(self, velocity: Array) -> None:
        """Count the last step, once, against the (3,) `velocity` that it was to follow."""
        mode, self._unscored = self._unscored, None
        # A robot that lies, or is stopped while it lies, has not fallen.
        if mode in (Mode.STANDING, Mode.WALKING, Mode.LYING_DOWN, Mode.PASSIVE):
            self._is_up = mode in (Mode.STANDING, Mode.WALKING)
        if mode is Mode.WALKING:
            self._walk.score(self.snapshot, velocity)
        elif mode and self._is_up:
            self._walk.watch(self.snapshot)

    def get_up(self) -> None:
        """Take the next step toward walking, if that is wanted. It reaches no other robot."""
        if self.gets_up and self.machine.mode is Mode.PASSIVE:
            self.machine.request("stand")
        elif self.gets_up and self.machine.mode is Mode.STANDING:
            self.machine.request("walk")

    def request(self, request: Request) -> None:
        """See `Simulation.request`."""
        self.gets_up = False
        reply = self.machine.request(request, "the viewer")
        if not reply.accepted:
            raise SoftLocomotionError(reply.message)

    def change(self, **values: Any) -> None:
        """See `Simulation.change`. On ground of another shape the robot goes back to the origin.

        It gets up there only if it was walking, or on its way to. A stop stays.
        """
        before, setting = self.setting.ground, self.setting.changed(**values)
        self._simulator.change(setting.scene(self._delay))
        self.setting = setting
        if setting.ground != before and not (setting.ground.is_uniform and before.is_uniform):
            mode = self.machine.mode
            self.gets_up |= mode is Mode.WALKING
            self._place(keep_stop=mode is Mode.EMERGENCY_STOP)

    def push(self, velocity_change: Array) -> None:
        """See `Simulation.push`."""
        if not np.linalg.norm(velocity_change) <= _HARDEST_PUSH:
            raise SoftLocomotionError(f"a push should be at most {_HARDEST_PUSH:g} m/s")
        trunk, ground = self.snapshot.state.quaternion[0], self.setting.quaternion
        ahead = rotations.matrix(trunk)[:, 0] @ rotations.matrix(ground)
        heading = rotations.about_axis(2, math.atan2(ahead[1], ahead[0]))
        self._simulator.push(np.array([0]), (rotations.matrix(heading) @ velocity_change)[None])

    def reset(self) -> None:
        """See `Simulation.reset`."""
        cause = self.machine.stop_cause
        if cause and cause.startswith(_ASKED_FOR):
            raise SoftLocomotionError(
                f"cannot reset while {self.machine.mode.value}: {cause}; call clear_estop"
            )
        self.gets_up = True
        self._place(keep_stop=False)

    def summary(self) -> tuple[dict[str, Any], str]:
        """Return the scores of the time spent walking, under their JSON keys and as text."""
        values, (_, text) = self._walk.values(), self._walk.verdict()
        mode, cause = self.machine.mode, self.machine.stop_cause
        return (
            {**values, "mode": mode.value, "stop_cause": cause},
            text + (f" Stopped: {cause}." if cause else ""),
        )

    def _place(self, keep_stop: bool) -> None:
        if not keep_stop:  # this is the one way to passive that takes no time
            self.machine.request("estop")
            self.machine.request("clear_estop")
        self._simulator.place(self.setting.scene(self._delay), Start.resting(go1().folded_pose))
        self.snapshot, self._unscored, self._is_up = self._simulator.read(), None, False
