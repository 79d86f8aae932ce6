"""A simulated Go1 that speaks the real protocol on 127.0.0.1."""

import contextlib
import heapq
import itertools
import socket
from typing import Any

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1 import packets
from soft_locomotion.robot.description import go1, symmetric_pose
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene
from soft_locomotion.sim.lying import place_lying

PERIOD = 0.002  # s between states
_OLD_STATE_LENGTH = 795
_OVERTAKEN_BY = 2.5 * PERIOD
_CUT_OUT_TEMPERATURE = 90.0  # chosen; the real motors' is not published
_HOT_JOINT = 8
_DAMPING_MODE_KD = 3.0  # chosen, likewise
_HIGHEST_KD = 5.0  # the engine's motors are explicit, and can go unstable from 6
_IDENTITY = {"SN": bytes([4, 3, 0, 0, 0, 0, 0, 0]), "version": bytes([0, 1, 0, 0, 1, 35, 0, 0])}


class VirtualGo1:
    """Starts folded on the floor, and holds its last command for ever when commands stop.

    Attributes:
        port: the UDP port that it listens on.
        faults: the size of each fault that is in force; see `faults.KINDS`.
        buttons: those held on the remote.
        skipped: s that have passed on its clock without being simulated.
        snapshot: the simulator's truth.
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
        commands = []
        with contextlib.suppress(BlockingIOError):
            while True:
                datagram, sender = self.socket.recvfrom(2048)
                with contextlib.suppress(packets.PacketError):
                    motors = packets.decode(datagram, packets.LOW_COMMAND)["motorCmd"][:12]
                    self._client = sender
                    commands.append(_servo_command(motors))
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
        working = self._temperatures() < _CUT_OUT_TEMPERATURE
        self._simulator.step(JointCommand(command.position, command.kp * working, command.kd))
        self.snapshot = self._simulator.read()
        if "frozen_tick" not in self.faults or not self._datagram:
            self._datagram = packets.encode(self._state_packet())
        self._transmit(self._datagram)

    def _strikes(self, fault: str) -> bool:
        return fault in self.faults and self._random.random() < self.faults[fault]

    def _temperatures(self) -> Array:
        temperatures = np.full(12, 35.0)
        temperatures[_HOT_JOINT] = self.faults.get("overheating", 35.0)
        return temperatures

    def _state_packet(self) -> Array:
        packet, snapshot = packets.blank(packets.LOW_STATE), self.snapshot
        if "zero_state" in self.faults:
            return packet
        for name, content in _IDENTITY.items():
            packet[name] = np.frombuffer(content, "<u4")
        state, temperatures = snapshot.state, self._temperatures()
        imu, motors, battery = packet["imu"], packet["motorState"][:12], packet["bms"]
        imu["quaternion"], imu["gyroscope"] = state.quaternion[0], state.angular_velocity[0]
        imu["accelerometer"] = snapshot.specific_force[0]
        cut_out = temperatures >= _CUT_OUT_TEMPERATURE
        motors["mode"] = np.where(cut_out, packets.OVERHEATED_MODE, packets.SERVO_MODE)
        motors["q"], motors["dq"] = state.joint_position[0], state.joint_velocity[0]
        motors["tauEst"] = packets.to_counts("tau", snapshot.joint_torque[0])
        motors["temperature"] = temperatures
        battery["bms_status"], battery["current"] = 1, -3000
        battery["SOC"] = self.faults.get("low_battery", 90.0)
        battery["cell_vol"][:6] = (3400 + 7 * int(battery["SOC"])) // packets.MILLIVOLTS_PER_COUNT
        packet["footForce"] = np.minimum(snapshot.foot_load[0], 32767)
        packet["tick"] = round(1000 * (state.time + self.skipped)) % 2**32
        held = sum(1 << packets.REMOTE_BUTTONS.index(name) for name in self.buttons)
        packet["wirelessRemote"][:4] = (0x55, 0x51, held & 0xFF, held >> 8)
        return packet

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


def _servo_command(motors: Any) -> JointCommand:
    """Feed-forward torque and target speed, which this project never sends, are not modelled."""
    servo = motors["mode"] == packets.SERVO_MODE
    has_target = servo & (np.abs(motors["q"]) < 1e3)
    kp, kd = (np.maximum(motors[name], 0) / packets.COUNTS_PER_UNIT[name] for name in ("Kp", "Kd"))
    kd = np.where(servo, np.minimum(kd, _HIGHEST_KD), _DAMPING_MODE_KD)
    return JointCommand(np.where(has_target, motors["q"], 0.0), kp * has_target, kd)
