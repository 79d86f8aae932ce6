"""One simulated robot that starts as a real one does: limp, on its belly or hung up."""

from dataclasses import replace

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Robot, symmetric_pose
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start, place_lying
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array

_HANGING = Start(0.7, rotations.about_axis(2, 0.0), symmetric_pose((0.0, 0.4, -1.2)))
_HARDEST_PUSH = 10.0  # m/s


class SimulatedRobot:
    """The physics of a `Simulation`, and of the virtual Go1, whose mode machine is the driver's.

    Attributes:
        simulator: holds this one robot.
        snapshot: the truth after the last step.
        sensed: (1, ...) its state as the robot's sensors read it.
        reported_torque: (1, 12) N m. A motor knows only its current, so a weak one says too much.
    """

    def __init__(self, backend: str, period: float, scene: Scene, robot: Robot) -> None:
        """In a scene that holds the trunk, the robot hangs level in the air."""
        self.simulator, self._scene = make_simulator(backend, 1, period, robot=robot), scene
        self._strength = scene.variation.applied_to(robot, 1).each_motor.strength
        errors = robot.sensors
        self._sensors = Sensors(errors, np.random.default_rng(0), 1) if errors else None
        if self._sensors:
            self._sensors.recalibrate(np.arange(1))
        if scene.held:
            self.simulator.place(scene, _HANGING)
        else:
            place_lying(self.simulator, scene)
        self._read()

    def step(self, command: JointCommand) -> None:
        """Advance one period."""
        self.simulator.step(command)
        self._read()

    def change(self, scene: Scene) -> None:
        """Go on in another scene."""
        self.simulator.change(scene)
        self._scene = scene

    def restart(self, held: bool) -> None:
        """Put the robot at the origin: hung up with its legs down, or folded on the ground."""
        scene = replace(self._scene, held=held)
        start = _HANGING if held else Start.resting(self.simulator.robot.folded_pose)
        self.simulator.place(scene, start)
        self._scene = scene
        self._read()

    def push(self, velocity_change: Array) -> None:
        """Add (3,) m/s to the robot's velocity: ahead, to its left, and up."""
        if not np.linalg.norm(velocity_change) <= _HARDEST_PUSH:
            raise SoftLocomotionError(f"a push should be at most {_HARDEST_PUSH:g} m/s")
        ground = rotations.matrix(rotations.about_axis(1, -np.arctan(self._scene.slope)))
        ahead = rotations.matrix(self.snapshot.state.quaternion[0])[:, 0] @ ground
        heading = rotations.matrix(rotations.about_axis(2, np.arctan2(ahead[1], ahead[0])))
        self.simulator.push(np.array([0]), (heading @ velocity_change)[None])

    def _read(self) -> None:
        self.snapshot = snapshot = self.simulator.read()
        self.sensed = self._sensors.measure(snapshot.state) if self._sensors else snapshot.state
        self.reported_torque = snapshot.joint_torque / self._strength
