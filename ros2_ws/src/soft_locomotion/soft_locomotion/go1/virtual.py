"""A simulated Go1 that speaks the real protocol on 127.0.0.1."""

import contextlib
import functools
import heapq
import itertools
import socket
import struct
import sys
import time
from typing import Any

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1 import packets
from soft_locomotion.robot.description import go1, symmetric_pose
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene
from soft_locomotion.sim.lying import place_lying

PERIOD = 0.002  # s between states
_SO_TIMESTAMPNS = 35  # Linux's; Python has no name for it
_OLD_STATE_LENGTH = 795
_OVERTAKEN_BY = 2.5 * PERIOD
_CUT_OUT_TEMPERATURE = 90.0  # chosen; the real motors' is not published
_HOT_JOINT = 8
_DAMPING_MODE_KD = 3.0  # chosen, likewise
_HIGHEST_KD = 5.0  # the engine's motors are explicit, and can go unstable from 6
_IDENTITY = struct.unpack("<4I", bytes([4, 3, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 35, 0, 0]))
_STATE_FIELDS = packets.Fields(
    packets.LOW_STATE,
    *("head", "levelFlag", "SN", "version", "imu.quaternion", "imu.gyroscope", "imu.accelerometer"),
    *(f"motorState.{name}" for name in ("mode", "q", "dq", "tauEst", "temperature")),
    *(f"bms.{name}" for name in ("bms_status", "current", "SOC", "cell_vol")),
    *("footForce", "tick", "wirelessRemote"),
)
_COMMAND_FIELDS = packets.Fields(
    packets.LOW_COMMAND, *(f"motorCmd.{name}" for name in ("mode", "q", "Kp", "Kd"))
)


class VirtualGo1:
    """Starts folded on the floor, and holds its last command for ever when commands stop.

    Attributes:
        port: the UDP port that it listens on.
        faults: the size of each fault that is in force; see `faults.KINDS`.
        buttons: those held on the remote.
        skipped: s that have passed on its clock without being simulated.
        snapshot: the simulator's truth.
        arrivals: the monotonic time, s, at which each command of the last `receive` came in.
    """

    def __init__(self, scene: Scene, port: int, backend: str = "native", seed: int = 0) -> None:
        self._simulator = make_simulator(backend, 1, PERIOD)
        place_lying(self._simulator, scene)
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
        self.skipped = 0.0
        self.snapshot = self._simulator.read()
        self._random = np.random.default_rng(seed)
        self._command = JointCommand(go1().folded_pose, np.zeros(12), np.zeros(12))
        self._client: Any = None
        self._datagram = b""
        self._outbox: list[tuple[float, int, bytes]] = []
        self._order = itertools.count()

    def receive(self) -> list[JointCommand]:
        """Take the commands that have arrived, and return them as they were on the wire."""
        commands, self.arrivals = [], []
        with contextlib.suppress(BlockingIOError):
            while True:
                datagram, notes, _, sender = self.socket.recvmsg(2048, 64)
                with contextlib.suppress(packets.PacketError):
                    commands.append(_servo_command(datagram))
                    self.arrivals.append(_arrival_time(notes))
                    self._client = sender
                    if not self._strikes("loss") and "ignored_commands" not in self.faults:
                        self._command = commands[-1]
        return commands

    def step(self) -> None:
        """Advance by `PERIOD`, and send a state to whoever last sent a command."""
        command = self._command
        if "factory_controller" in self.faults:
            crouch = symmetric_pose((0.0, 1.1, -2.2))
            position = self.snapshot.state.joint_position[0]
            gently = position + np.clip(crouch - position, -0.25, 0.25)
            command = JointCommand(gently, np.full(12, 50.0), np.full(12, 3.0))
        if "overheating" in self.faults:
            working = np.less(self._temperatures(), _CUT_OUT_TEMPERATURE)
            command = JointCommand(command.position, command.kp * working, command.kd)
        self._simulator.step(command)
        self.snapshot = self._simulator.read()
        if "frozen_tick" not in self.faults or not self._datagram:
            self._datagram = self._state_datagram()
        self._transmit(self._datagram)

    def _strikes(self, fault: str) -> bool:
        return fault in self.faults and self._random.random() < self.faults[fault]

    def _temperatures(self) -> list[int]:
        temperatures = [35] * 12
        temperatures[_HOT_JOINT] = int(self.faults.get("overheating", 35))
        return temperatures

    def _state_datagram(self) -> bytes:
        snapshot, state, temperatures = self.snapshot, self.snapshot.state, self._temperatures()
        if "zero_state" in self.faults:
            return packets.encode(packets.blank(packets.LOW_STATE))
        charge = int(self.faults.get("low_battery", 90))
        cell = (3400 + 7 * charge) // packets.MILLIVOLTS_PER_COUNT
        held = sum(1 << packets.REMOTE_BUTTONS.index(name) for name in self.buttons)
        imu = (state.quaternion, state.angular_velocity, snapshot.specific_force)
        per_torque = packets.COUNTS_PER_UNIT["tau"]
        return _STATE_FIELDS.write(
            [
                *(*packets.HEAD, packets.LOW_LEVEL, *_IDENTITY),
                *(value for vector in imu for value in vector.tolist()[0]),
                *(
                    packets.SERVO_MODE
                    if degrees < _CUT_OUT_TEMPERATURE
                    else packets.OVERHEATED_MODE
                    for degrees in temperatures
                ),
                *state.joint_position.tolist()[0],
                *state.joint_velocity.tolist()[0],
                *(int(torque * per_torque) for torque in snapshot.joint_torque.tolist()[0]),
                *temperatures,
                *(1, -3000, charge, *[cell] * 6, *[0] * 4),
                *(int(min(32767, load)) for load in snapshot.foot_load.tolist()[0]),
                round(1000 * (state.time + self.skipped)) % 2**32,
                *(0x55, 0x51, held & 0xFF, held >> 8, *[0] * 36),
            ]
        )

    def _transmit(self, datagram: bytes) -> None:
        now = self.snapshot.state.time
        if self._strikes("bad_crc"):
            datagram = datagram[:100] + bytes([datagram[100] ^ 1]) + datagram[101:]
        if "wrong_length" in self.faults:
            datagram = datagram[:_OLD_STATE_LENGTH]
        if "silence" not in self.faults and not self._strikes("loss"):
            held_back = self.faults.get("delay", 0.0) + _OVERTAKEN_BY * self._strikes("reordering")
            heapq.heappush(self._outbox, (now + held_back, next(self._order), datagram))
        while self._outbox and self._outbox[0][0] <= now + 1e-9:
            datagram = heapq.heappop(self._outbox)[-1]
            if self._client is not None:
                with contextlib.suppress(OSError):
                    self.socket.sendto(datagram, self._client)


def _arrival_time(notes: list[tuple[int, int, bytes]]) -> float:
    """The kernel's stamp is the wire's, however long this process then took to wake up."""
    if not notes:
        return time.monotonic()
    seconds, nanoseconds = struct.unpack("ll", notes[0][2])
    return float(time.monotonic() - (time.time() - seconds - 1e-9 * nanoseconds))


@functools.lru_cache(maxsize=1)
def _servo_command(datagram: bytes) -> JointCommand:
    """Feed-forward torque and target speed, which this project never sends, are not modelled."""
    mode, position, kp, kd = np.array(_COMMAND_FIELDS.read(datagram)).reshape(4, 12)
    servo = mode == packets.SERVO_MODE
    has_target = servo & (np.abs(position) < 1e3)
    kp = np.maximum(kp, 0) / packets.COUNTS_PER_UNIT["Kp"]
    kd = np.minimum(np.maximum(kd, 0) / packets.COUNTS_PER_UNIT["Kd"], _HIGHEST_KD)
    return JointCommand(
        np.where(has_target, position, 0.0), kp * has_target, np.where(servo, kd, _DAMPING_MODE_KD)
    )
