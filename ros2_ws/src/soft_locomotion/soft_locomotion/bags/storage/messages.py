"""Topics and serialised messages as bags store them, and the standard types' definitions."""

import functools
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from rosbags.typesys import Stores, get_typestore

JOINT_STATE = "sensor_msgs/msg/JointState"
WRENCHES = "sensor_msgs/msg/MultiDOFJointState"
IMU = "sensor_msgs/msg/Imu"
BATTERY = "sensor_msgs/msg/BatteryState"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
POSE_WITH_COVARIANCE = "geometry_msgs/msg/PoseWithCovarianceStamped"
TRANSFORM = "geometry_msgs/msg/TransformStamped"
TWIST = "geometry_msgs/msg/Twist"
TWIST_STAMPED = "geometry_msgs/msg/TwistStamped"
STRING = "std_msgs/msg/String"
NUMBERS = "std_msgs/msg/Float64MultiArray"
BYTES = "std_msgs/msg/UInt8MultiArray"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
CLOCK = "rosgraph_msgs/msg/Clock"


@dataclass(frozen=True, eq=False)
class Topic:
    """What a bag says about one topic. All but the name and the type may be empty."""

    name: str
    type: str
    definition: bytes = b""
    definition_encoding: str = ""  # ros2msg or ros2idl
    type_hash: str = ""
    qos: str = ""  # the publishers' profiles, as YAML
    serialisation: str = "cdr"


# The topic, the ns at which the message was received and sent, and its bytes. A plain tuple, as
# an hour holds millions.
Message: TypeAlias = tuple[Topic, int, int, bytes]


@functools.cache
def standard_types() -> Any:
    """Return the `rosbags` type store. The types that we use are alike in every ROS 2 release."""
    return get_typestore(Stores.ROS2_JAZZY)


def standard_topic(name: str, kind: str, qos: str = "") -> Topic:
    """Return a topic with its type's definition, or without one if the type is not standard."""
    store = standard_types()
    if kind not in store.fielddefs:
        return Topic(name, kind, qos=qos)
    definition, _ = store.generate_msgdef(kind, ros_version=2)
    return Topic(name, kind, definition.encode(), "ros2msg", store.hash_rihs01(kind), qos)


def string_message(text: str) -> bytes:
    """Return a serialised `String`."""
    store = standard_types()
    return bytes(store.serialize_cdr(store.types[STRING](text), STRING))


def bytes_message(content: bytes) -> bytes:
    """Return a serialised `UInt8MultiArray`."""
    store = standard_types()
    layout = store.types["std_msgs/msg/MultiArrayLayout"]([], 0)
    message = store.types[BYTES](layout, np.frombuffer(content, np.uint8))
    return bytes(store.serialize_cdr(message, BYTES))
