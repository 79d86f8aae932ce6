import json
import socket

import numpy as np
import pytest

from soft_locomotion import JointCommand, SoftLocomotionError
from soft_locomotion.go1 import packets, reading
from soft_locomotion.go1.address import Address
from soft_locomotion.go1.links import open_link
from soft_locomotion.go1.receiver import Receiver
from support import DATA, wait_until

VECTORS = json.loads((DATA / "go1_wire_vectors.json").read_text())


def named(kind):
    return pytest.mark.parametrize("vector", VECTORS[kind], ids=lambda vector: vector["name"])


def command_packet(fields):
    packet = packets.blank(packets.LOW_COMMAND)
    for name in fields.keys() - {"motorCmd", "bms"}:
        packet[name] = fields[name]
    for name, value in fields["bms"].items():
        packet["bms"][name] = value
    for name in fields["motorCmd"][0]:
        values = [motor[name] for motor in fields["motorCmd"]]
        scaled = name in packets.COUNTS_PER_UNIT
        packet["motorCmd"][name] = packets.to_counts(name, values) if scaled else values
    return packet


@named("low_cmd")
def test_commands_are_the_vendors_byte_for_byte_unless_the_vendors_wrap(vector):
    same = packets.encode(command_packet(vector["fields"])).hex() == vector["hex"]
    assert same == (vector["name"] != "out_of_range_wraps")


def test_a_blank_command_is_the_vendors():
    assert packets.encode(packets.blank(packets.LOW_COMMAND)).hex() == VECTORS["low_cmd"][0]["hex"]


def test_values_saturate():
    wild = [130.0, -130.0, 1e300, -np.inf, np.nan]
    assert packets.to_counts("tau", wild).tolist() == [32767, -32767, 32767, -32767, 0]
    assert packets.to_counts("Kd", [-1.0, 0.6, 4200.0]).tolist() == [0, 9, 32767]


def test_the_crc_has_the_known_check_values():
    assert packets.crc(bytes(8)) == 0xC704DD7B
    assert packets.crc(bytes(range(8)) + bytes(4)) == 0x9C08808D


@named("low_state")
def test_states_decode_as_the_vendors_library_decodes_them(vector):
    expected = vector["decoded"]
    found = reading.from_datagram(bytes.fromhex(vector["hex"]), 0.0)
    motors = {
        name: [motor[name] for motor in expected["motorState"][:12]]
        for name in expected["motorState"][0]
    }
    for ours, theirs in [
        (found.state.quaternion, expected["imu"]["quaternion"]),
        (found.state.angular_velocity, expected["imu"]["gyroscope"]),
        (found.specific_force, expected["imu"]["accelerometer"]),
        (found.state.joint_position, motors["q"]),
        (found.state.joint_velocity, motors["dq"]),
        (found.health.joint_torque, motors["tauEst"]),
        (found.health.motor_temperature, motors["temperature"]),
        (found.health.motor_cut_out, np.equal(motors["mode"], 8)),
        (found.health.battery or 0, expected["bms"]["SOC"]),
        (found.battery_voltage, sum(expected["bms"]["cell_vol"]) / 1000),
        (found.battery_current, expected["bms"]["current"] / 1000),
        (found.tick, expected["tick"]),
    ]:
        np.testing.assert_array_equal(ours, theirs)


def test_the_remotes_buttons_are_in_the_vendors_order():
    vector = next(vector for vector in VECTORS["low_state"] if vector["name"] == "remote")
    assert vector["decoded"]["wirelessRemote"][2:4] == [0b00111010, 0b10111111]
    found = reading.from_datagram(bytes.fromhex(vector["hex"]), 0.0)
    assert found.buttons == {"L1", "select", "R2", "L2", "A", "B", "X", "Y", "up", "right", "left"}


@pytest.fixture(params=["udp", "sdk"])
def wire(request):
    """A link, and the bare socket at the robot's end of it."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as robot:
        robot.bind(("127.0.0.1", 0))
        robot.settimeout(10)
        port = robot.getsockname()[1]
        link = open_link(
            Address(robot_ip="127.0.0.1", robot_port=port, local_port=0, link=request.param)
        )
        robot.connect(link.socket.getsockname())
        yield link, robot
        link.socket.close()


def test_each_link_sends_the_vendors_bytes(wire):
    link, robot = wire
    vector = next(vector for vector in VECTORS["low_cmd"] if vector["name"] == "stand_pd")
    motors = vector["fields"]["motorCmd"][:12]
    link.send(
        JointCommand(*(np.array([motor[name] for motor in motors]) for name in ("q", "Kp", "Kd")))
    )
    assert robot.recv(2048).hex() == vector["hex"]


def test_each_link_saturates_and_refuses_what_is_not_finite(wire):
    link, robot = wire
    link.send(JointCommand(np.arange(12.0), np.full(12, 3000.0), np.full(12, -1.0)))
    motors = packets.decode(robot.recv(2048), packets.LOW_COMMAND)["motorCmd"][:12]
    assert (motors["q"].tolist(), set(motors["Kp"]), set(motors["Kd"])) == (
        [*range(12)],
        {32767},
        {0},
    )
    with pytest.raises(SoftLocomotionError, match="not finite"):
        link.send(JointCommand(np.full(12, np.nan), np.ones(12), np.ones(12)))


@named("low_state_acceptance")
def test_each_link_accepts_what_the_vendors_library_accepts(wire, vector):
    link, robot = wire
    robot.send(bytes.fromhex(vector["hex"]))
    arrival = wait_until(lambda: link.receive(0.0))
    assert isinstance(arrival, reading.Reading) == vector["accepted"]


def test_both_links_read_the_same(wire):
    link, robot = wire
    for vector in VECTORS["low_state"]:
        datagram = bytes.fromhex(vector["hex"])
        robot.send(datagram)
        expected = reading.from_datagram(datagram, 0.0)
        read = wait_until(lambda: link.receive(0.0))
        assert (repr(read.state), read.values) == (repr(expected.state), expected.values)


def test_no_bytes_crash_the_receiver_and_nothing_unfit_gets_through(wire):
    link, robot = wire
    receiver, random = Receiver(), np.random.default_rng(0)
    good = bytes.fromhex(VECTORS["low_state"][1]["hex"])
    for trial in range(3000):
        content = np.frombuffer(good, np.uint8).copy()
        changed = random.random(807) < random.choice([0.002, 0.05, 1.0])
        content[changed] = random.choice([0, 0x7F, 0x80, 0xFF, *range(1, 255, 9)], changed.sum())
        content[:2] = packets.HEAD
        robot.send(packets.encode(content) if trial % 3 else random.bytes(random.integers(0, 1500)))
        if fresh := receiver.accept(wait_until(lambda: link.receive(0.0))):
            assert np.isfinite([*fresh.state.joint_position, *fresh.state.quaternion]).all()
    assert receiver.accepted > 10
    assert receiver.accepted + receiver.rejected.total() == 3000


def test_a_second_driver_cannot_take_the_port(wire):
    link, robot = wire
    ports = {"robot_port": robot.getsockname()[1], "local_port": link.socket.getsockname()[1]}
    with pytest.raises(SoftLocomotionError, match="is another driver running"):
        open_link(Address(robot_ip="127.0.0.1", link=link.name, **ports))


def test_the_default_address_is_the_vendors_and_tests_may_not_use_it():
    """Only read: no socket is opened."""
    default = Address()
    assert (default.robot_ip.split("."), default.robot_port) == (["192", "168", "123", "10"], 8007)
    with pytest.raises(SoftLocomotionError, match="is refused"):
        Address(robot_ip="192.0.2.1").check_allowed()
