"""A stand-in for the raisimpy calls that the backend makes, with MuJoCo's physics behind them.

It holds the backend to RaiSim's documented conventions, where they differ from MuJoCo's or invite
a mistake: the base's angular velocity is in the world's frame; an external force has its position
in the body's frame, and like a torque lasts one step; frames are stale after a step until
`updateKinematics`; a contact's impulse is in the contact's frame and acts on object A; arrays are
contiguous doubles. Its server opens no socket.
"""

# ruff: noqa: N802
import enum
from pathlib import Path
from xml.etree.ElementTree import fromstring

import mujoco
import numpy as np


class ControlMode(enum.Enum):
    FORCE_AND_TORQUE = 0
    PD_PLUS_FEEDFORWARD_TORQUE = 1


def _checked(array, size):
    if not (
        isinstance(array, np.ndarray)
        and array.dtype == np.float64
        and array.shape == (size,)
        and array.flags.c_contiguous
    ):
        raise TypeError(f"incompatible function arguments: expected {size} contiguous doubles")
    return array


class World:
    def __init__(self):
        self._time_step, self._gravity, self._friction = 0.005, (0.0, 0.0, -9.81), 0.8
        self._has_ground, self._robot = False, None

    def setTimeStep(self, time_step):
        self._time_step = time_step
        self._pass_on()

    def setGravity(self, gravity):
        self._gravity = _checked(gravity, 3).copy()
        self._pass_on()

    def setDefaultMaterial(self, friction, restitution, threshold, /):
        assert restitution == 0.0, "the double does not bounce"
        self._friction = friction
        self._pass_on()

    def addGround(self):
        self._has_ground = True

    def addArticulatedSystem(self, urdf_path):
        assert self._robot is None, "the double holds one robot"
        self._robot = ArticulatedSystem(Path(urdf_path).read_text(), self._has_ground)
        self._pass_on()
        return self._robot

    def integrate(self):
        self._robot._integrate()

    def _pass_on(self):
        if self._robot is not None:
            model = self._robot._model
            model.opt.timestep, model.opt.gravity = self._time_step, self._gravity
            model.geom_friction[:, 0] = self._friction


class ArticulatedSystem:
    def __init__(self, urdf, has_ground):
        joints = fromstring(urdf).findall("joint")
        spec = mujoco.MjSpec.from_string(urdf)
        spec.compiler.fusestatic = False
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 100.0
        root = spec.worldbody.first_body()
        if root.name not in ("world", "base_link"):  # some releases fix the second as well
            root.add_freejoint()
        if has_ground:
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        self._model = model = spec.compile()
        self._data = mujoco.MjData(model)
        model.geom_solref[:], model.jnt_solref[:] = (0.002, 1.0), (0.004, 1.0)
        for joint in joints:
            if joint.get("type") != "fixed":
                dof = model.joint(joint.get("name")).dofadr
                model.dof_armature[dof] = float(joint.find("dynamics").get("rotor_inertia", 0))
        mujoco.mj_setConst(model, self._data)
        # Links on fixed joints belong to their parent's body, and every joint gives a frame.
        self._bodies = [body for body in range(1, model.nbody) if model.body_jntnum[body]]
        self._frame_names = [joint.get("name") for joint in joints]
        self._frames = [model.body(joint.find("child").get("link")).id for joint in joints]
        self._mode = ControlMode.PD_PLUS_FEEDFORWARD_TORQUE
        self._force, self._external, self._torques = np.zeros(model.nv), {}, {}
        self._spin = np.zeros(6)

    def setControlMode(self, mode):
        self._mode = mode

    def getDOF(self):
        return self._model.nv

    def getBodyIdx(self, name):
        return self._bodies.index(self._model.body(name).id)

    def getFrameIdxByName(self, name):
        return self._frame_names.index(name)

    def getState(self):
        position, velocity = self._data.qpos.copy(), self._data.qvel.copy()
        mujoco.mju_rotVecQuat(velocity[3:6], self._data.qvel[3:6], position[3:7])
        return position, velocity

    def setState(self, position, velocity):
        self._data.qpos[:] = _checked(position, self._model.nq)
        self._data.qvel[:] = _checked(velocity, self._model.nv)
        back = position[3:7] * (1, -1, -1, -1)
        mujoco.mju_rotVecQuat(self._data.qvel[3:6], velocity[3:6], back)

    def updateKinematics(self):
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_comVel(self._model, self._data)

    def getFramePosition(self, frame):
        return self._data.xpos[self._frames[frame]].copy()

    def getFrameOrientation(self, frame):
        return self._data.xmat[self._frames[frame]].reshape(3, 3).copy()

    def getFrameVelocity(self, frame):
        kind, body = mujoco.mjtObj.mjOBJ_XBODY, self._frames[frame]
        mujoco.mj_objectVelocity(self._model, self._data, kind, body, self._spin, 0)
        return self._spin[3:].copy()

    def getFrameAngularVelocity(self, frame):
        return self._data.cvel[self._frames[frame], :3].copy()

    def setGeneralizedForce(self, force):
        assert not _checked(force, self._model.nv)[:6].any(), "the double does not drive the base"
        self._force[:] = force

    def setExternalForce(self, body, position, force):
        # Whether two forces on one body add up in RaiSim is not known.
        assert body not in self._external
        self._external[body] = (_checked(position, 3).copy(), _checked(force, 3).copy())

    def setExternalTorque(self, body, torque):
        assert body not in self._torques
        self._torques[body] = _checked(torque, 3).copy()

    def getContacts(self):
        model, data = self._model, self._data
        contacts, wrench = [], np.zeros(6)
        for index, contact in enumerate(data.contact):
            mujoco.mj_contactForce(model, data, index, wrench)
            bodies = model.body_weldid[model.geom_bodyid[contact.geom]]
            frame = np.roll(contact.frame.reshape(3, 3), -1, axis=0)  # the normal comes last
            on_second = np.roll(wrench[:3], -1) * model.opt.timestep
            # Either object may be A, so the double takes turns.
            second_is_a = index % 2 == 0
            impulse = on_second if second_is_a else -on_second
            contacts += [
                Contact(contact.pos.copy(), frame, impulse, is_a, bool(bodies.all()))
                for body, is_a in zip(bodies, (not second_is_a, second_is_a), strict=True)
                if body
            ]
        return contacts

    def _integrate(self):
        assert self._mode is ControlMode.FORCE_AND_TORQUE, "the double has no PD controller"
        model, data, zero = self._model, self._data, np.zeros(3)
        mujoco.mj_step1(model, data)
        data.qfrc_applied[:] = self._force
        for index, (position, force) in self._external.items():
            body = self._bodies[index]
            point = data.xpos[body] + data.xmat[body].reshape(3, 3) @ position
            mujoco.mj_applyFT(model, data, force, zero, point, body, data.qfrc_applied)
        for index, torque in self._torques.items():
            mujoco.mj_applyFT(
                model, data, zero, torque, zero, self._bodies[index], data.qfrc_applied
            )
        self._external.clear()
        self._torques.clear()
        mujoco.mj_step2(model, data)


class Contact:
    def __init__(self, position, frame, impulse, is_a, with_itself):
        self.getPosition = position.copy
        self.getContactFrame = frame.copy
        self.getImpulse = impulse.copy
        self.isObjectA = lambda: is_a
        self.isSelfCollision = lambda: with_itself


class RaisimServer:
    """Writes down what it is asked in `calls`, which tests clear and read."""

    calls = []  # noqa: RUF012

    def __init__(self, world):
        self.calls.append("made")

    def launchServer(self, port=8080):
        self.calls.append(f"launched on {port}")

    def focusOn(self, robot):
        assert isinstance(robot, ArticulatedSystem)

    def lockVisualizationServerMutex(self):
        assert self.calls[-1] != "locked", "the mutex is not recursive"
        self.calls.append("locked")

    def unlockVisualizationServerMutex(self):
        assert self.calls.pop() == "locked"

    def killServer(self):
        self.calls.append("killed")
