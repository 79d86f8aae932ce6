"""One simulated robot that starts as a real one does: limp, on its belly."""

from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, place_lying


class SimulatedRobot:
    """The physics of a `Simulation`, and of the virtual Go1, whose mode machine is the driver's.

    Attributes:
        simulator: holds this one robot.
        snapshot: the state after the last step.
    """

    def __init__(self, backend: str, period: float, scene: Scene, robot: Robot) -> None:
        self.simulator = make_simulator(backend, 1, period, robot=robot)
        place_lying(self.simulator, scene)
        self.snapshot = self.simulator.read()

    def step(self, command: JointCommand) -> None:
        """Advance one period."""
        self.simulator.step(command)
        self.snapshot = self.simulator.read()
