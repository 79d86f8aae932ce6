"""A simulated Go1 that speaks the real protocol on 127.0.0.1, and the faults that it can be given.

Like the real one, it sends 1,000 states a second until 3.9 s after the last command, and its motors
damp after 28 ms without a command. Its sensors are noisy, and its motors warm up. It ignores
feed-forward torque.
"""

import collections
import contextlib
import functools
import heapq
import itertools
import math
import socket
import struct
import sys
import time
from typing import Any, NamedTuple

import numpy as np

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.go1 import packets
from soft_locomotion.go1.virtual_hardware import (
    CUT_OUT_TEMPERATURE,
    MotorHeat,
    measurements,
    with_noise,
)
from soft_locomotion.live.robot import SimulatedRobot
from soft_locomotion.robot.description import Robot, symmetric_pose
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import Scene, Snapshot

PERIOD = 0.001  # s between states
# A public log of a Go1 Pro shows these two.
_TIME_OUT = 0.028  # s without a command, after which the motors damp
_STREAM_SECONDS = 3.9  # for which a command makes it send states
_SO_TIMESTAMPNS = 35  # Linux's; Python has no name for it
_OLD_STATE_LENGTH = 795
_OVERTAKEN_BY = 0.005  # s
_HOT_JOINT = 8
_FLOATS = 34  # of the measurements; the rest are whole numbers
_DAMPING_MODE_KD = 3.0  # chosen; the real motors' is not published
_HIGHEST_KD = 5.0  # the engine's motors are explicit, and can go unstable from 6
_IDENTITY = struct.unpack("<4I", bytes([4, 3, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 35, 0, 0]))
_STATE_FIELDS = packets.Fields(
    packets.LOW_STATE,
    *("head", "levelFlag", "SN", "version", "imu.quaternion", "imu.gyroscope", "imu.accelerometer"),
    *("motorState.q", "motorState.dq", "motorState.tauEst", "footForce"),
    *("motorState.mode", "motorState.temperature"),
    *(f"bms.{name}" for name in ("bms_status", "current", "SOC", "cell_vol")),
    *("tick", "wirelessRemote"),
)
_SPORT_STAND, _SPORT_CROUCH = (0.0, 0.8, -1.6), (0.0, 1.2, -2.5)
_ALL_SERVO, _ALL_DAMPING = (packets.SERVO_MODE,) * 12, (packets.DAMPING_MODE,) * 12
Modes = tuple[int, ...]


class _Fault(NamedTuple):
    meaning: str
    default: float = 1.0
    highest: float = 1.0


FAULTS = {
    "loss": _Fault("this share of packets is lost, both ways", 0.1),
    "delay": _Fault("states are held back by this many more seconds", 0.01, 10.0),
    "reordering": _Fault("this share of states is overtaken by later ones", 0.1),
    "bad_crc": _Fault("this share of states has a flipped bit"),
    "wrong_length": _Fault("states are as short as those of old firmware"),
    "silence": _Fault("no states are sent"),
    "frozen_tick": _Fault("the same state is sent again and again"),
    "zero_state": _Fault("states hold only zeros"),
    "ignored_commands": _Fault("commands have no effect"),
    "holds_last_command": _Fault("when commands stop, the motors do not time out"),
    "slow_clock": _Fault("the robot's clock runs slow by this share", 0.004, 0.5),
    "factory_controller": _Fault("the robot stands by itself, and ignores commands"),
    "overheating": _Fault("a motor is this hot, in C; from 90 it switches off", 80.0, 127.0),
    "low_battery": _Fault("the battery is at this percentage", 5.0, 100.0),
}


def parse_fault(text: str) -> tuple[str, float]:
    """Return the name and size of a fault written as NAME or NAME=SIZE."""
    name, given, size_text = (part.strip() for part in text.partition("="))
    if name not in FAULTS:
        raise SoftLocomotionError(f"unknown fault '{name}'; {suggest(name, FAULTS)}")
    kind = FAULTS[name]
    try:
        size = float(size_text) if given else kind.default
    except ValueError:
        size = math.nan
    if not 0.0 <= size <= kind.highest:
        raise SoftLocomotionError(f"the size of {name} should be from 0 to {kind.highest:g}")
    return name, size


class VirtualGo1:
    """Starts folded on the floor, or standing in sport mode as a Go1 does after it has booted.

    In a scene that holds the trunk, it starts hung up.
    The physics takes steps of two periods, and every other state lies half way through one.

    Attributes:
        port: the UDP port that it listens on.
        faults: the size of each fault that is in force; see `FAULTS`.
        buttons: those held on the remote.
        sticks: the remote's left stick up, left stick left and right stick left, each -1 to 1.
        skipped: s that have passed on its clock without being simulated.
        physics: the simulator, and the robot's true state.
        heat: the motors' temperatures.
        exact_sensors: whether to leave out the noise and the steps of a real Go1's sensors.
        arrivals: the monotonic time, s, at which each command of the last `receive` came in.
    """

    def __init__(
        self, scene: Scene, robot: Robot, port: int, sport: bool = False, seed: int = 0
    ) -> None:
        self.physics = SimulatedRobot("native", 2 * PERIOD, scene, robot)
        self._sport_pose = _SPORT_STAND if sport else None
        for _ in range(round(1.0 / PERIOD) * sport):
            self.physics.step(self._holding(_SPORT_STAND))
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self.socket.bind(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            self.socket.close()
            raise SoftLocomotionError(f"cannot listen on port {port}: {error}") from None
        self.socket.setblocking(False)
        if sys.platform == "linux":
            self.socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self.arrivals: list[float] = []
        self.port: int = self.socket.getsockname()[1]
        self.faults: dict[str, float] = {}
        self.buttons: set[str] = set()
        self.sticks = (0.0, 0.0, 0.0)
        self.skipped, self.heat, self.exact_sensors = 0.0, MotorHeat(robot), False
        self._random, self._noise = np.random.default_rng(seed), np.random.default_rng([seed, 1])
        self._time, self._ticks, self._half_way = 0.0, 1000 * self.snapshot.state.time, False
        self._measured = measurements(self.physics)
        self._damping = JointCommand(robot.folded_pose, np.zeros(12), np.full(12, _DAMPING_MODE_KD))
        self._command: tuple[JointCommand, Modes] = self._damping, _ALL_DAMPING
        self._commanded = self._addressed = -math.inf
        # The mode that the motors report is as late as their torque.
        self._modes: collections.deque[Modes] = collections.deque(
            [_ALL_SERVO if sport else _ALL_DAMPING], maxlen=1 + round(float(scene.delay) / PERIOD)
        )
        self._acting: Modes = self._modes[0]
        self._client: Any = None
        self._datagram = b""
        self._outbox: list[tuple[float, int, bytes]] = []
        self._order = itertools.count()

    @property
    def snapshot(self) -> Snapshot:
        """The robot's true state."""
        return self.physics.snapshot

    def receive(self) -> list[JointCommand]:
        """Take the commands that have arrived, and return them as they were on the wire."""
        commands, self.arrivals = [], []
        with contextlib.suppress(BlockingIOError):
            while True:
                datagram, notes, _, sender = self.socket.recvmsg(2048, 64)
                with contextlib.suppress(packets.PacketError):
                    command = _servo_command(datagram)
                    commands.append(command[0])
                    self.arrivals.append(_arrival_time(notes))
                    self._client, self._addressed = sender, self._time
                    if not self._happens("loss") and "ignored_commands" not in self.faults:
                        self._command, self._commanded = command, self._time
        return commands

    def step(self) -> None:
        """Advance by `PERIOD`, and send a state to whoever last sent a command."""
        measured, self._half_way = self._measured, not self._half_way
        if self._half_way:
            command, self._acting = self._motor_command()
            if True in (off := self._cut_out()):
                command = JointCommand(command.position, np.where(off, 0.0, command.kp), command.kd)
            self.physics.step(command)
            self.heat.step(self.physics.reported_torque[0], 2 * PERIOD)
            self._measured = measurements(self.physics)
            measured = 0.5 * (measured + self._measured)
        self._time += PERIOD
        self._ticks += 1000 * PERIOD * (1.0 - self.faults.get("slow_clock", 0.0))
        self._modes.append(self._acting)
        if "frozen_tick" not in self.faults or not self._datagram:
            sent = measured if self.exact_sensors else with_noise(measured, self._noise)
            self._datagram = self._state_datagram(sent.tolist())
        self._transmit(self._datagram)

    def _motor_command(self) -> tuple[JointCommand, Modes]:
        """In sport mode, commands take the legs away from the robot's own controller."""
        if self._sport_pose and {"L2", "A"} <= self.buttons:
            self._sport_pose = _SPORT_CROUCH
        if {"L2", "B"} <= self.buttons:
            self._sport_pose = None
        if "factory_controller" in self.faults:
            return self._holding(_SPORT_STAND), _ALL_SERVO
        silence = self._time - self._commanded
        if silence < _TIME_OUT - 0.5 * PERIOD:
            return self._command
        if self._sport_pose:
            return self._holding(self._sport_pose), _ALL_SERVO
        if "holds_last_command" in self.faults:
            return self._command
        return self._damping, _ALL_DAMPING

    def _holding(self, leg: tuple[float, float, float]) -> JointCommand:
        position = self.snapshot.state.joint_position[0]
        gently = position + np.clip(symmetric_pose(leg) - position, -0.25, 0.25)
        return JointCommand(gently, np.full(12, 50.0), np.full(12, 3.0))

    def _happens(self, fault: str) -> bool:
        return fault in self.faults and self._random.random() < self.faults[fault]

    def _temperatures(self) -> list[int]:
        temperatures: list[int] = self.heat.temperature.astype(int).tolist()
        temperatures[_HOT_JOINT] = int(self.faults.get("overheating", temperatures[_HOT_JOINT]))
        return temperatures

    def _cut_out(self) -> list[bool]:
        off: list[bool] = self.heat.cut_out.tolist()
        off[_HOT_JOINT] |= self.faults.get("overheating", 0.0) >= CUT_OUT_TEMPERATURE
        return off

    def _state_datagram(self, measured: list[float]) -> bytes:
        if "zero_state" in self.faults:
            return packets.encode(packets.blank(packets.LOW_STATE))
        motors = zip(self._modes[0], self._cut_out(), strict=True)
        modes = [packets.OVERHEATED_MODE if off else mode for mode, off in motors]
        charge = int(self.faults.get("low_battery", 90))
        cell = (3400 + 7 * charge) // packets.MILLIVOLTS_PER_COUNT
        held = sum(1 << packets.REMOTE_BUTTONS.index(name) for name in self.buttons)
        up, left, turn = self.sticks
        return _STATE_FIELDS.write(
            [
                *(*packets.HEAD, packets.LOW_LEVEL, *_IDENTITY),
                *measured[:_FLOATS],
                *map(int, measured[_FLOATS:]),
                *modes,
                *self._temperatures(),
                *(1, -3000, charge, *[cell] * 6, *[0] * 4),
                round(self._ticks + 1000 * self.skipped) % 2**32,
                *struct.pack("<2sH5f16x", b"\x55\x51", held, -left, -turn, 0.0, 0.0, up),
            ]
        )

    def _transmit(self, datagram: bytes) -> None:
        now = self._time
        if self._happens("bad_crc"):
            datagram = datagram[:100] + bytes([datagram[100] ^ 1]) + datagram[101:]
        if "wrong_length" in self.faults:
            datagram = datagram[:_OLD_STATE_LENGTH]
        if "silence" not in self.faults and not self._happens("loss"):
            held_back = self.faults.get("delay", 0.0) + _OVERTAKEN_BY * self._happens("reordering")
            heapq.heappush(self._outbox, (now + held_back, next(self._order), datagram))
        while self._outbox and self._outbox[0][0] <= now + 1e-9:
            datagram = heapq.heappop(self._outbox)[-1]
            if now - self._addressed <= _STREAM_SECONDS:
                with contextlib.suppress(OSError):
                    self.socket.sendto(datagram, self._client)


def _arrival_time(notes: list[tuple[int, int, bytes]]) -> float:
    """The kernel's stamp is the wire's, however long this process then took to wake up."""
    if not notes:
        return time.monotonic()
    seconds, nanoseconds = struct.unpack("ll", notes[0][2])
    return float(time.monotonic() - (time.time() - seconds - 1e-9 * nanoseconds))


@functools.lru_cache(maxsize=1)
def _servo_command(datagram: bytes) -> tuple[JointCommand, Modes]:
    """Feed-forward torque and target speed, which this project never sends, are not modelled."""
    mode, position, kp, kd = np.array(packets.SERVO_FIELDS.read(datagram)).reshape(4, 12)
    servo = mode == packets.SERVO_MODE
    has_target = servo & (np.abs(position) < 1e3)
    kp = np.maximum(kp, 0) / packets.COUNTS_PER_UNIT["Kp"]
    kd = np.minimum(np.maximum(kd, 0) / packets.COUNTS_PER_UNIT["Kd"], _HIGHEST_KD)
    command = JointCommand(
        np.where(has_target, position, 0.0), kp * has_target, np.where(servo, kd, _DAMPING_MODE_KD)
    )
    return command, tuple(np.where(servo, packets.SERVO_MODE, packets.DAMPING_MODE).tolist())
