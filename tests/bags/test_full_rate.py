import dataclasses

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from soft_locomotion.bags.storage import full_rate
from soft_locomotion.bags.storage.full_rate import Commands, States, read_full_rate, to_messages
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.bags.storage.writer import BagWriter
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import JOINT_NAMES
from support import DATA


def random_log(began):
    draw = np.random.default_rng(0).normal
    widths = [12, 12, 12, 4, 3, 3, None, 4, 12, 12, 3, 4]
    values = [draw(size=(50, width) if width else 50) for width in widths]
    states = States(began + np.arange(50) / 1000, *values)
    return states, Commands(began + np.arange(25) / 499, *draw(size=(6, 25, 12)))


@pytest.mark.parametrize("began", [0.0, 1.8e9 + 0.99])
def test_a_log_comes_back_whole_and_other_tools_read_it(tmp_path, began):
    log, writer = random_log(began), BagWriter(tmp_path / "bag")
    for message in (message for packets in log for message in to_messages(packets, "/go1")):
        writer.write(*message)
    writer.close()
    assert read_full_rate(Bag(writer.folder).messages()) is None
    for ours, read in zip(log, read_full_rate(Bag(writer.folder).messages(), "/go1"), strict=True):
        np.testing.assert_allclose(read.time, ours.time, rtol=0, atol=1e-9)
        np.testing.assert_equal(dataclasses.astuple(read)[1:], dataclasses.astuple(ours)[1:])

    with AnyReader([writer.folder]) as reader:
        last = {c.topic: reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()}
    (states, commands), joints, imu = log, last["/go1/full_rate/joints"], last["/go1/full_rate/imu"]
    assert joints.name == list(JOINT_NAMES)
    assert joints.header.stamp.sec + 1e-9 * joints.header.stamp.nanosec == pytest.approx(
        states.time[-1], abs=1e-6
    )
    assert joints.effort.tolist() == states.torque[-1].tolist()
    assert imu.orientation.w == states.quaternion[-1, 0]
    assert imu.linear_acceleration.z == states.specific_force[-1, 2]
    assert last["/go1/full_rate/targets"].position.tolist() == commands.position[-1].tolist()
    gains = last["/go1/full_rate/gains"]
    assert gains.layout.dim[0].label == "format_version:1 time:1 kp:12 kd:12 motor_mode:12"
    assert gains.data[14:26].tolist() == commands.kd[-1].tolist()


def test_a_packet_that_has_lost_a_message_is_left_out_and_shifts_nothing():
    states, _ = random_log(5.0)
    stored = list(to_messages(states))
    stored[57] = (*stored[57][:3], stored[57][3][:40])  # the IMU of the eighth packet
    del stored[3]
    read, commands = read_full_rate(stored)
    kept = np.delete(np.arange(50), [3, 7])
    np.testing.assert_equal(read.position, states.position[kept])
    np.testing.assert_equal(read.quaternion, states.quaternion[kept])
    np.testing.assert_equal(read.tick, states.tick[kept])
    assert commands.kp.shape == (0, 12)


def test_a_stored_log_keeps_its_meaning():
    """Each value in it is 100 times the number of its field, plus its column."""
    states, commands = read_full_rate(Bag(DATA / "full_rate_v1.mcap").messages())
    assert states.time.tolist() == commands.time.tolist() == [1.75e9, 1.75e9 + 0.5]
    assert states.quaternion[1].tolist() == [400, 401, 402, 403]
    assert (states.torque[0, 11], states.tick[0], states.temperature[0, 2]) == (311, 700, 902)
    assert (commands.position[0, 5], commands.kp[0, 0], commands.kd[1, 11]) == (105, 400, 511)


def test_a_newer_log_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(full_rate, "FORMAT_VERSION", 2)
        stored = list(to_messages(random_log(0.0)[0]))
    with pytest.raises(SoftLocomotionError, match="full_rate/status"):
        read_full_rate(stored)
