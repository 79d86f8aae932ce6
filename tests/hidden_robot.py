"""A Go1 in MuJoCo with flaws that a fit has to find. Its motors share no code with the package."""

import math
from dataclasses import dataclass, replace
from xml.etree import ElementTree as Xml

import mujoco
import numpy as np

from soft_locomotion import Controller, RobotState
from soft_locomotion.bags.storage.full_rate import Commands, States, to_messages
from soft_locomotion.bags.storage.writer import BagWriter
from soft_locomotion.control.policy import Policy
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.mjcf import feet_only_mjcf
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.safety import chirp
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start

STEP, EPOCH = 0.001, 1_700_000_000.0
TIRED = 2  # FR_calf
# Angle, speed, torque, gyro and accelerometer: the last four as a real Go1's in motion.
NOISE = np.repeat([2e-4, 0.03, 0.07, 0.015, 0.15], [12, 12, 12, 3, 3])
ANGLE_STEP = 6.06e-5
GOALS = {"strength": 0.05, "friction": 0.15, "armature": 0.15, "delay": 0.001, "payload": 0.3}


@dataclass
class Hidden:
    strength: np.ndarray
    friction: np.ndarray
    friction_per_torque: np.ndarray
    damping: np.ndarray
    armature: np.ndarray
    encoder_offset: np.ndarray
    torque_lag: float
    speed_filter: float
    delay: float
    payload: float
    random: np.random.Generator

    @classmethod
    def draw(cls, seed, tired=0.7, payload=2.0):
        random = np.random.default_rng(seed)
        strength = random.uniform(0.9, 1.0) * random.uniform(0.97, 1.03, 12)
        strength[TIRED] = tired or strength[TIRED]
        return cls(
            strength,
            np.tile([0.2, 0.2, 0.35], 4) * random.uniform(0.7, 1.5, 12),
            random.uniform(0.0, 0.2) * random.uniform(0.8, 1.2, 12),
            random.uniform(0.01, 0.06, 12),
            np.tile([0.0045, 0.0045, 0.0101], 4) * random.uniform(0.8, 1.4, 12),
            random.uniform(-0.02, 0.02, 12),
            *random.uniform([0.001, 0.005, 0.006], [0.004, 0.011, 0.018]),
            payload,
            random,
        )

    def hang(self, motion=chirp.chirp, seconds=chirp.SECONDS, held=False):
        """On ropes of 0.8 m from one hook to both ends of the back. It swings, unless `held`."""
        return self._run(lambda time, _: motion(time), 2, seconds, chirp.CENTRE, True, held)

    def walk(self, seconds=16.0):
        controller = Controller.load()
        contract = Policy().metadata.contract
        course = [(0.5, 0.0, 0.0), (0.3, 0.2, 0.6), (-0.4, 0.0, -0.5), (0.7, -0.2, 0.0)]

        def answer(time, sample):
            state = RobotState(time, sample[42:], sample[36:39], sample[:12], sample[12:24])
            return controller.step(state, course[int(time / 2) % len(course)])

        return self._run(answer, round(contract.period / STEP), seconds, contract.stand_pose, False)

    def _model(self, hangs):
        tree = Xml.fromstring(feet_only_mjcf(go1(), STEP, friction=0.8))
        tree.remove(tree.find("actuator"))
        world, trunk = tree.find("worldbody"), tree.find("worldbody/body")
        if self.payload:
            box = {"type": "box", "size": "0.08 0.06 0.05", "contype": "0", "conaffinity": "0"}
            load = Xml.SubElement(trunk, "body", pos="-0.04 0.01 0.11")
            Xml.SubElement(load, "geom", box, mass=str(self.payload))
        Xml.SubElement(trunk, "site", name="imu")
        Xml.SubElement(Xml.SubElement(tree, "sensor"), "accelerometer", site="imu")
        Xml.SubElement(world, "site", name="hook", pos="0 0 1.85")
        for end, x in (("front", 0.15), ("rear", -0.15)) if hangs else ():
            Xml.SubElement(trunk, "site", name=end, pos=f"{x} 0 0.06")
            rope = Xml.SubElement(Xml.SubElement(tree, "tendon"), "spatial", range="0 0.8")
            rope.extend(Xml.Element("site", site=site) for site in ("hook", end))
        model = mujoco.MjModel.from_xml_string(Xml.tostring(tree, encoding="unicode"))
        model.dof_damping[6:], model.dof_armature[6:] = self.damping, self.armature
        model.dof_solref[6:], model.dof_solimp[6:, :2] = (0.004, 1.0), 0.99  # so that joints stick
        return model

    def _run(self, answer, every, seconds, pose, hangs, held=False):
        model = self._model(hangs)
        model.dof_armature[:6] = 1e9 * held
        data, count = mujoco.MjData(model), round(seconds / STEP)
        data.qpos[2], data.qpos[7:], data.qvel[:2] = (
            1.0 if hangs else 0.33,
            pose,
            0.15 * (hangs and not held),
        )
        angle, speed, turning, attitude = (
            data.qpos[7:],
            data.qvel[6:],
            data.qvel[3:6],
            data.qpos[3:7],
        )
        samples, sent = np.zeros((count, 46)), np.zeros((count, 3, 12))
        samples[:, :42] = self.random.normal(0.0, NOISE, (count, 42))
        whole, part = divmod(self.delay / STEP, 1.0)
        # The trapezoidal rule, for both first-order lags.
        follow, smooth = (STEP / (2 * lag + STEP) for lag in (self.torque_lag, self.speed_filter))
        torque, asked, filtered, last_speed = np.zeros((4, 12))
        for step, sample in enumerate(samples):
            filtered = filtered + smooth * (speed + last_speed - 2 * filtered)
            last_speed = speed.copy()
            # MuJoCo's angles are half a step ahead of its speeds.
            sample[:12] += angle - 0.5 * STEP * speed + self.encoder_offset
            sample[12:24] += filtered
            sample[24:36] += torque
            sample[36:39] += turning
            sample[42:] = attitude
            if step % every == 0:
                command = answer(step * STEP, sample)
                sent[step : step + every] = command.position, command.kp, command.kd
            new, old = sent[max(step - int(whole), 0)], sent[max(step - int(whole) - 1, 0)]
            target, kp, kd = new + part * (old - new)
            # All of this is for the middle of the coming step.
            ahead = filtered + 0.5 * STEP * (speed - filtered) / self.speed_filter
            before, asked = asked, kp * (target - angle - self.encoder_offset) - kd * ahead
            asked = np.clip(asked, -23.7, 23.7)
            torque = torque + follow * (asked + before - 2 * torque)
            given = data.qfrc_applied[6:] = self.strength * torque
            model.dof_frictionloss[6:] = self.friction + self.friction_per_torque * np.abs(given)
            mujoco.mj_step(model, data)
            sample[39:42] += data.sensordata
        assert data.qpos[2] > 0.15, "it fell"
        samples[:, :12] = ANGLE_STEP * np.round(samples[:, :12] / ANGLE_STEP)
        return _log(samples, sent[::every], every, self.random)


def _log(samples, sent, every, random):
    """The driver reads each state up to 1 ms after it came."""
    ticks, none = np.arange(len(samples)), np.zeros((len(samples), 12))
    angle, speed, torque, turning, force, attitude = np.split(samples, [12, 24, 36, 39, 42], axis=1)
    read = EPOCH + STEP * (ticks + random.uniform(0.0, 0.95, len(ticks)))
    status = (ticks, none[:, :4], none + 35, none + 10, none[:, :3], none[:, :4])
    states = States(read, angle, speed, torque, attitude, turning, force, *status)
    (target, kp, kd), none = sent.swapaxes(0, 1), none[::every]
    return states, Commands(EPOCH + STEP * ticks[::every], target, none, none, kp, kd, none + 10)


def steps(time):
    """A motion unlike the chirp: jumps of 0.15 rad, at gains of its own."""
    jumps = np.sign(np.sin(math.tau * time * np.tile([0.9, 1.3, 1.7], 4) + np.arange(12)))
    return JointCommand(chirp.CENTRE + 0.075 * jumps, np.full(12, 25.0), np.full(12, 0.625))


def engine_error(robot, delay, log):
    """Return the rad RMS by which the native engine misses a held robot's log, without restarts."""
    states, commands = log
    simulator = make_simulator("native", 1, 2 * STEP, robot=robot)
    scene = Scene(load_ground("rigid").contact_law(), delay=delay, held=True)
    simulator.place(scene, Start(1.0, np.array([1.0, 0.0, 0.0, 0.0]), chirp.CENTRE))
    angles = []
    for command in zip(commands.position, commands.kp, commands.kd, strict=True):
        angles.append(simulator.read().state.joint_position[0])
        simulator.step(JointCommand(*command))
    return float(np.sqrt(np.square(angles - states.position[::2])[100:].mean()))


def every(packets, count):
    return type(packets)(**{name: values[::count] for name, values in vars(packets).items()})


def write_bag(folder, log, full_rate=True, without=()):
    """Write 100 Hz topics; and the full-rate log at 500 Hz, or else `joint_targets`."""
    states, commands = log
    names = {"joints": "/joint_states", "imu": "/imu/data"}
    slow = every(replace(states, time=EPOCH + STEP * states.tick), 10)
    stored, plain, renamed = [], [*to_messages(slow)], {}
    if full_rate:
        stored = [*to_messages(every(states, 2)), *to_messages(commands)]
    else:
        names["targets"] = "/joint_targets"
        plain += to_messages(commands)
    for topic, *rest in plain:
        if (name := names.get(topic.name.rpartition("/")[2])) and name not in without:
            stored.append((renamed.setdefault(name, replace(topic, name=name)), *rest))
    writer = BagWriter(folder)
    for message in sorted(stored, key=lambda message: message[1]):
        writer.write(*message)
    writer.close()
    return folder


def misses(hidden, fit):
    """Return the worst error of each value in the JSON of `robot fit`: as a share, s or kg."""
    found = {
        name: np.abs([joint[name] for joint in fit["joints"].values()] / getattr(hidden, name) - 1)
        for name in ("strength", "friction", "armature")
    }
    found |= {"delay": fit["delay_s"] - hidden.delay, "payload": fit["payload_kg"] - hidden.payload}
    return {name: float(np.abs(error).max()) for name, error in found.items()}


def within_intervals(hidden, fit):
    """Return for each determined value whether its interval holds the truth."""
    pairs = [
        (interval, getattr(hidden, name, np.zeros(12))[index])
        for index, joint in enumerate(fit["joints"].values())
        for name, interval in joint["intervals"].items()
    ]
    for key, interval in fit["intervals"].items():
        pairs.append((interval, getattr(hidden, key.rpartition("_")[0])))
    return [interval[0] <= truth <= interval[1] for interval, truth in pairs if interval]
