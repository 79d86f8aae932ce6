"""The full-rate log, from the wire to a bag's messages."""

import json

import numpy as np
import pytest

from driver_bench import Bench
from soft_locomotion.bags.storage.full_rate import read_full_rate
from soft_locomotion.bags.storage.spool import SpoolReader, SpoolWriter
from soft_locomotion.go1.log_messages import log_messages
from soft_locomotion.go1.packet_log import RECORD_HEAD, open_spool
from support import DATA, ROOT

VECTORS = json.loads((DATA / "go1_wire_vectors.json").read_text())


def logged_bench(policy, folder, size=8 << 20, **options):
    bench = Bench(policy, spool=SpoolWriter(folder / "driver", size), **options)
    return bench, SpoolReader(folder / "driver")


@pytest.mark.parametrize(("link", "ticks_apart"), [("udp", 1), ("sdk", 2)])
def test_the_log_has_every_state_and_every_command(
    policy, tmp_path, monkeypatch, link, ticks_apart
):
    if link == "sdk":
        pytest.importorskip("unitree_legged_sdk")
        monkeypatch.syspath_prepend(ROOT / "tests" / "sdk")
    bench, reader = logged_bench(policy, tmp_path, link=link)
    bench.ready().press("R1", "A").run(0.2)
    records, losses = reader.read()
    states, commands = read_full_rate(log_messages(records, "/"))
    assert not losses

    received = list(filter(None, bench.wire))
    servo = commands.motor_mode[:, 0] == 10
    assert (len(commands.time), servo.all(), commands.kp.max() > 1) == (len(received), False, True)
    for name in ("kp", "kd"):
        sent = np.array([getattr(command, name) for command in received])
        np.testing.assert_equal(getattr(commands, name)[servo], sent[servo])
    np.testing.assert_equal(commands.position[-1], received[-1].position)
    assert commands.time[-1] == pytest.approx(bench.now, abs=1e-6)

    assert set(np.diff(states.tick)) == {ticks_apart}
    np.testing.assert_allclose(np.diff(states.time), ticks_apart / 1000, atol=2e-6)
    assert states.time[-1] == pytest.approx(bench.now, abs=1e-6)
    sample = bench.samples[-1]
    (row,) = np.flatnonzero(states.tick == sample.tick)
    np.testing.assert_equal(states.position[row], sample.state.joint_position)
    np.testing.assert_equal(states.torque[row], sample.health.joint_torque)
    assert states.foot_force.any()
    assert set(states.remote[:, 0]) == {0, 1 << 0 | 1 << 8}  # R1 and A


def test_the_vendors_packets_are_logged_with_the_vendors_values():
    state = next(vector for vector in VECTORS["low_state"] if any(vector["decoded"]["footForce"]))
    command = next(v for v in VECTORS["low_cmd"] if v["name"] == "stand_pd")
    records = [
        (1, RECORD_HEAD.pack(5.0, is_command) + bytes.fromhex(vector["hex"]))
        for is_command, vector in enumerate((state, command))
    ]
    states, commands = read_full_rate(log_messages(records, "/go1"), "/go1")
    theirs, close = state["decoded"], np.testing.assert_allclose
    motors = {"q": states.position, "dq": states.velocity, "tauEst": states.torque}
    for name, ours in {**motors, "temperature": states.temperature}.items():
        close(ours[0], [motor[name] for motor in theirs["motorState"][:12]], rtol=1e-6)
    close(states.quaternion[0], theirs["imu"]["quaternion"], rtol=1e-6)
    close(states.angular_velocity[0], theirs["imu"]["gyroscope"], rtol=1e-6)
    close(states.specific_force[0], theirs["imu"]["accelerometer"], rtol=1e-6)
    close(states.foot_force[0], theirs["footForce"])
    battery = theirs["bms"]
    close(
        states.battery[0],
        [battery["SOC"], sum(battery["cell_vol"]) / 1e3, battery["current"] / 1e3],
    )
    assert states.tick[0] == theirs["tick"]
    for name, ours in {"q": commands.position, "Kp": commands.kp, "Kd": commands.kd}.items():
        close(ours[0], [motor[name] for motor in command["fields"]["motorCmd"][:12]], rtol=1e-6)


def test_corrupt_packets_are_kept_as_bytes_and_those_that_overflow_are_counted(policy, tmp_path):
    bench, reader = logged_bench(policy, tmp_path, size=100_000)
    bench.run(0.5)
    reader.read()
    bench.robot.faults["bad_crc"] = 0.2
    bench.run(0.2)
    records, (loss,) = reader.read()
    stored = log_messages(records, "/")
    states, commands = read_full_rate(stored)
    rejected = [message for message in stored if message[0].name == "/full_rate/rejected"]
    assert rejected
    assert loss.messages + len(states.time) + len(rejected) + len(commands.time) == 200 + 100


def test_a_spool_that_cannot_be_made_does_not_stop_the_driver(tmp_path):
    assert open_spool(tmp_path / "missing" / "folder") is None
