"""Routes straight over a ground's patches and measured heights, and robots that follow one.

Each patch has a route over its middle; patches in a row, under 1 m apart, share one. A height field
has one where its height changes most. Robots start before the near edge and are steered straight.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.files import Ground
from soft_locomotion.ground.shapes import HeightField
from soft_locomotion.robot import rotations
from soft_locomotion.sim.interface import Snapshot
from soft_locomotion.util.arrays import Array

SPEED = (0.6, 1.0)  # m/s

_Range = tuple[float, float]
_Box = tuple[_Range, _Range]  # x and y, m

_SURE_SPEED = 0.5  # m/s that the slowest robot averages, unless something holds it up
_RUN_UP = (0.6, 0.7)  # m from the start to the near edge
_REACH = 0.3  # m from the trunk's origin to beyond the feet
_HALF_STANCE = 0.13  # m from the trunk's origin to the feet of one side
_HEADING_ERROR = 0.1  # rad
_LOOK_AHEAD, _STEERING_GAIN, _FASTEST_TURN = 1.0, 1.5, 0.5  # m, 1/s, rad/s


@dataclass(frozen=True)
class Route:
    """A straight lane over an obstacle, in m in the ground's frame."""

    axis: int  # 0 if it runs along x, 1 if along y
    sign: int  # 1 if it runs towards greater values, or -1
    edges: _Range  # the obstacle's lower and upper end on that axis
    line: float  # the lane's middle on the other axis
    half_width: float  # how far from that line a robot may stray

    @property
    def seconds(self) -> float:
        """The time that is enough to cross."""
        return (_RUN_UP[1] + self.edges[1] - self.edges[0] + _REACH) / _SURE_SPEED

    @property
    def heading(self) -> _Range:
        """Where robots face at the start, rad."""
        ahead = math.atan2(self.sign * self.axis, self.sign * (1 - self.axis))
        return ahead - _HEADING_ERROR, ahead + _HEADING_ERROR

    @property
    def start(self) -> _Box:
        """Where robots start."""
        near = self.edges[self.sign < 0]
        low, high = sorted(near - self.sign * distance for distance in _RUN_UP)
        on_line = (self.line, self.line)
        return (on_line, (low, high)) if self.axis else ((low, high), on_line)


class Crossing:
    """Steers `count` robots along a route, as a driver would, and sees which get over.

    Attributes:
        crossed: (count,) whether the whole robot got past the far edge without leaving the lane.
    """

    def __init__(self, route: Route, count: int) -> None:
        self._route = route
        self.crossed, self._strayed = np.zeros((2, count), bool)

    def add(self, snapshot: Snapshot) -> None:
        """Take one control step."""
        route = self._route
        along, aside = snapshot.position[:, route.axis], snapshot.position[:, 1 - route.axis]
        self._strayed |= np.abs(aside - route.line) > route.half_width
        beyond = route.sign * (along - route.edges[route.sign > 0])
        self.crossed |= (beyond > _REACH) & ~self._strayed

    def turn_rate(self, snapshot: Snapshot) -> Array:
        """Return the (count,) wz, rad/s, that turns each robot to a point ahead on the line."""
        route, aim = self._route, np.empty((2, len(self.crossed)))
        aim[route.axis] = route.sign * _LOOK_AHEAD
        aim[1 - route.axis] = route.line - snapshot.position[:, 1 - route.axis]
        x, y, _ = rotations.matrix(snapshot.state.quaternion.T)[:, 0]
        error = np.arctan2(x * aim[1] - y * aim[0], x * aim[0] + y * aim[1])
        rate: Array = np.clip(_STEERING_GAIN * np.nan_to_num(error), -_FASTEST_TURN, _FASTEST_TURN)
        return rate


def routes(ground: Ground) -> dict[str, Route]:
    """Return a route over the height field and over each patch, by its name, the highest first."""
    numbered = sorted(enumerate(ground.patches, 1), key=lambda item: -abs(item[1].height))
    boxes = {f"patch {number}": patch.box() for number, patch in numbered}
    found = {name: (box, _axis_to_cross(box)) for name, box in boxes.items()}
    if ground.height_field and np.ptp(ground.height_field.heights):
        found = {"the height field": _roughest_strip(ground.height_field), **found}
    every_box = [box for box, _ in found.values()]
    lanes: dict[tuple[int, _Range, float], tuple[str, Route]] = {}
    for name, (box, axis) in found.items():
        route = _route(box, axis, every_box)
        lanes.setdefault((axis, route.edges, route.line), (name, route))
    return dict(lanes.values())


def _axis_to_cross(box: _Box) -> int:
    """Come from the origin's side, unless the robot would then walk astride a narrow strip."""
    gaps = [max(low, -high, 0.0) for low, high in box]
    sides = [high - low for low, high in box]
    axis = int(gaps[1] > gaps[0])
    return 1 - axis if sides[1 - axis] < min(2 * _REACH, sides[axis]) else axis


def _roughest_strip(field: HeightField) -> tuple[_Box, int]:
    """Return the strip of the field along which the height changes most, and its axis."""
    reliefs = [np.ptp(field.heights, axis=axis) for axis in (0, 1)]
    axis = int(reliefs[1].max() > reliefs[0].max())
    relief, peak = reliefs[axis], reliefs[axis].argmax()
    smooth = np.flatnonzero(relief < 0.9 * relief[peak])
    first = smooth[smooth < peak].max(initial=-1) + 1
    last = smooth[smooth > peak].min(initial=len(relief)) - 1
    low, high = (field.corner[1 - axis] + field.spacing * int(node) for node in (first, last))
    along = field.box()[axis]
    return ((low, high), along) if axis else (along, (low, high)), axis


def _route(box: _Box, axis: int, others: Sequence[_Box]) -> Route:
    (low, high), (right, left) = box[axis], box[1 - axis]
    sign = -1 if high <= 0.0 else 1
    line, half_width = 0.5 * (right + left), 0.5 * (left - right)
    if half_width < _HALF_STANCE:
        line += _HALF_STANCE  # so that the feet of one side meet it
    # A robot starts and finishes clear of every patch, so the route takes in those that are close.
    clear = _RUN_UP[1] + _REACH
    in_lane = [b[axis] for b in others if b[1 - axis][0] - _REACH < line < b[1 - axis][1] + _REACH]
    for start, end in sorted(in_lane):
        high = max(high, end) if start < high + clear else high
    for start, end in sorted(in_lane, key=lambda ends: -ends[1]):
        low = min(low, start) if end > low - clear else low
    return Route(axis, sign, (low, high), line, max(half_width, _REACH))
