"""A lattice's top masses as an organised point cloud, in the ground's frame."""

import array
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField

from soft_locomotion.util.arrays import Array

LATTICE_TOPIC = "ground_truth/lattice"
_POINT_SIZE = 12  # bytes


def cloud_message(stamp: Any, top: Array) -> Any:
    """Return the message for (nx, ny, 3) m."""
    fields = [
        PointField(name=name, offset=4 * axis, datatype=PointField.FLOAT32, count=1)
        for axis, name in enumerate("xyz")
    ]
    height, width, _ = top.shape
    message = PointCloud2(height=height, width=width, fields=fields, is_dense=True)
    message.header.stamp, message.header.frame_id = stamp, "ground"
    message.point_step, message.row_step = _POINT_SIZE, _POINT_SIZE * width
    message.data = array.array("B", top.astype("<f4").tobytes())
    return message


def cloud_points(message: Any) -> Array | None:
    """Undo `cloud_message`; None for a cloud of any other layout."""
    height, width = message.height, message.width
    if min(height, width) < 2 or len(message.data) != _POINT_SIZE * height * width:
        return None
    return np.frombuffer(message.data, "<f4").reshape(height, width, 3)
