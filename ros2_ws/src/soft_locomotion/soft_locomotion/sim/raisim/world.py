"""One RaiSim world with one Go1 in it."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES, Robot
from soft_locomotion.util.arrays import Array


class RobotWorld:
    """The calls of raisimpy that a robot needs. Arrays are contiguous doubles, as it requires.

    Attributes:
        world: the `raisimpy.World`.
        robot: its `ArticulatedSystem`, whose angular velocity is in the world's frame.
    """

    def __init__(self, raisimpy: Any, robot: Robot, urdf: str, time_step: float) -> None:
        self.urdf, self._time_step = urdf, time_step
        self.world = raisimpy.World()
        self.world.setTimeStep(time_step)
        self.world.addGround()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "go1.urdf"
            path.write_text(urdf)
            self.robot = self.world.addArticulatedSystem(str(path))
        self.robot.setControlMode(raisimpy.ControlMode.FORCE_AND_TORQUE)
        links = [name.removesuffix("_joint") for name in JOINT_NAMES]
        bodies = [self.robot.getBodyIdx(link) for link in links]
        if self.robot.getDOF() != 6 + len(links) or bodies != sorted(bodies):
            raise SoftLocomotionError("this RaiSim does not keep the URDF's order of joints")
        self._calves = [self.robot.getBodyIdx(f"{leg}_calf") for leg in LEG_NAMES]
        self._frames = [self.robot.getFrameIdxByName(f"{leg}_foot_fixed") for leg in LEG_NAMES]
        self._tips = [leg[-1].tip for leg in robot.legs]

    def foot_centre(self, foot: int) -> Any:
        """Return (3,) m."""
        return self.robot.getFramePosition(self._frames[foot])

    def foot_motion(self, foot: int) -> tuple[Any, Any]:
        """Return the centre's velocity and the angular velocity, both (3,) in the world."""
        frame = self._frames[foot]
        return self.robot.getFrameVelocity(frame), self.robot.getFrameAngularVelocity(frame)

    def press_foot(self, foot: int, offset: Array, force: Array) -> None:
        """Apply (3,) N at `offset` from the foot's centre, both in the world, for one step."""
        in_calf = self._tips[foot] + offset @ self.robot.getFrameOrientation(self._frames[foot])
        # The form with five arguments drops its frames and its position.
        self.robot.setExternalForce(self._calves[foot], in_calf, force)

    def floor_forces(self) -> Array:
        """Return (4, 3) N that RaiSim's own ground put on the feet in the last step."""
        forces = np.zeros((len(self._calves), 3))
        for contact in self.robot.getContacts():
            body = contact.getlocalBodyIndex()
            if body in self._calves and not (contact.skip() or contact.isSelfCollision()):
                force = contact.getContactFrame().T @ contact.getImpulse() / self._time_step
                forces[self._calves.index(body)] += force if contact.isObjectA() else -force
        return forces
