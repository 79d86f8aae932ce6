"""Bags with known answers, written by `rosbags` alone, and ways to change a bag."""

import dataclasses
import math
import sqlite3

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.roles import Choices
from soft_locomotion.bags.analysis.summary import Analysis
from soft_locomotion.robot.description import go1
from support import DATA

RECORDED = DATA / "bag_v1"
STORE = get_typestore(Stores.ROS2_HUMBLE)
NAMES = [
    f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")
]
EPOCH = 1_700_000_000 * 10**9
VELOCITY, COMMAND, ERROR = (0.4, 0.1, 0.5), (0.7, 0.5, 0.5), 0.5
SWING, RATE, DRAG = 0.2, 2 * math.pi / 0.5, 0.5  # rad, rad/s, N m s/rad
POWER = 12 * DRAG * (SWING * RATE) ** 2 / 2


@dataclasses.dataclass
class Entry:
    topic: str
    time: int  # ns
    message: object


def make(kind, *values, **fields):
    package, name = kind.split("/")
    return STORE.types[f"{package}/msg/{name}"](*values, **fields)


def header(ns, frame=""):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(ns, 10**9)), frame)


def vector(x, y, z):
    return make("geometry_msgs/Vector3", x, y, z)


def twist(vx, vy, wz):
    return make("geometry_msgs/Twist", vector(vx, vy, 0.0), vector(0.0, 0.0, wz))


def text(data):
    return make("std_msgs/String", data)


def turn(yaw=0.0, roll=0.0):
    c, s, a, b = math.cos(yaw / 2), math.sin(yaw / 2), math.cos(roll / 2), math.sin(roll / 2)
    return make("geometry_msgs/Quaternion", x=c * b, y=s * b, z=s * a, w=c * a)


def pose_on_circle(seconds):
    vx, vy, wz = VELOCITY
    place = complex(vx, vy) * (np.exp(1j * wz * seconds) - 1) / (1j * wz)
    point = make("geometry_msgs/Point", place.real, place.imag, 0.3)
    return make("geometry_msgs/Pose", point, turn(wz * seconds))


def odometry(ns, seconds, velocity):
    pose = make("geometry_msgs/PoseWithCovariance", pose_on_circle(seconds), np.zeros(36))
    speed = make("geometry_msgs/TwistWithCovariance", twist(*velocity), np.zeros(36))
    return make("nav_msgs/Odometry", header(ns, "world"), "base_link", pose, speed)


def joint_state(ns, position, velocity=(), effort=()):
    arrays = (np.array(values, float) for values in (position, velocity, effort))
    return make("sensor_msgs/JointState", header(ns), list(NAMES), *arrays)


def diagnostics(ns, name, level, message, mode):
    values = [make("diagnostic_msgs/KeyValue", "mode", mode)]
    status = make("diagnostic_msgs/DiagnosticStatus", level, name, message, "go1", values)
    return make("diagnostic_msgs/DiagnosticArray", header(ns), [status])


def known_run(epoch=EPOCH):
    """Three seconds at 100 Hz around a circle, walking from 0.5 s until a stop at 2.5 s."""
    entries = []
    for step in range(301):
        ns, seconds = epoch + step * 10**7, step / 100
        phase = RATE * seconds + np.arange(12)
        position = np.tile([0.0, 0.8, -1.5], 4) + SWING * np.sin(phase)
        speed = SWING * RATE * np.cos(phase)
        unknown, rate = np.zeros(9), vector(0.0, 0.0, VELOCITY[2])
        imu = make(
            "sensor_msgs/Imu",
            *(header(ns), turn(VELOCITY[2] * seconds), unknown, rate, unknown),
            *(vector(0.0, 0.0, 9.81), unknown),
        )
        entries += [
            Entry("/joint_states", ns, joint_state(ns, position, speed, DRAG * speed)),
            Entry("/imu/data", ns, imu),
            Entry("/ground_truth/odom", ns, odometry(ns, seconds, VELOCITY)),
            Entry("/odom", ns, odometry(ns, seconds, (0.7, 0.3, 0.5))),
        ]
        if step % 10 == 0:
            entries.append(Entry("/cmd_vel", ns, twist(*COMMAND)))
        if mode := {0: "standing", 50: "walking", 250: "emergency_stop"}.get(step):
            level, cause = (2, "too hot") if step == 250 else (0, mode)
            entries.append(Entry("/mode", ns, text(mode)))
            entries.append(Entry("/diagnostics", ns, diagnostics(ns, "/robot", level, cause, mode)))
        entries.append(Entry("/joint_targets", ns + 3 * 10**6, joint_state(ns, position)))
    return entries


def write_bag(path, entries, storage="MCAP", compression="NONE", little_endian=True):
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for entry in entries:
            key = (entry.topic, entry.message.__msgtype__)
            if key not in connections:
                connections[key] = writer.add_connection(*key, typestore=STORE)
            data = STORE.serialize_cdr(entry.message, key[1], little_endian=little_endian)
            writer.write(connections[key], entry.time, data)
    return path


def humble_database(path, entries, journal="MEMORY"):
    database = sqlite3.connect(path)
    database.executescript(
        f"PRAGMA journal_mode = {journal};"
        "CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT,"
        " serialization_format TEXT, offered_qos_profiles TEXT);"
        "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER,"
        " data BLOB); CREATE INDEX timestamp_idx ON messages (timestamp ASC);"
    )
    topics = list(dict.fromkeys((entry.topic, entry.message.__msgtype__) for entry in entries))
    for number, topic in enumerate(topics):
        database.execute("INSERT INTO topics VALUES (?, ?, ?, 'cdr', '')", (number, *topic))
    for entry in entries:
        kind = entry.message.__msgtype__
        data = bytes(STORE.serialize_cdr(entry.message, kind))
        row = (topics.index((entry.topic, kind)), entry.time, data)
        database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
    database.commit()
    return database


def read_entries(path):
    with Reader(path) as reader:
        return [
            Entry(connection.topic, time, STORE.deserialize_cdr(data, connection.msgtype))
            for connection, time, data in reader.messages()
        ]


def without(entries, *topics):
    return [entry for entry in entries if entry.topic not in topics]


def renamed(entries, names):
    return [dataclasses.replace(e, topic=names.get(e.topic, e.topic)) for e in entries]


def copied(value):
    """Like `copy.deepcopy`, for messages, and several times as fast."""
    if isinstance(value, list):
        return [copied(item) for item in value]
    if hasattr(value, "__dataclass_fields__"):
        return type(value)(**{name: copied(item) for name, item in vars(value).items()})
    return value.copy() if isinstance(value, np.ndarray) else value


def edited(entries, edit):
    """Return copies of the entries, after `edit` has changed each in place."""
    copies = copied(entries)
    for entry in copies:
        edit(entry)
    return copies


def figures(path, *topics, namespace=None):
    return Analysis(read_run(path, Choices.parse(topics, namespace)), go1()).values
