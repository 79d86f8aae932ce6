"""Routes straight over a ground's blocks, patches and measured heights, and robots that follow one.

Each block or patch has a route over its middle; those in a row, under 1 m apart, share one. A
height field has one where its height changes most. Robots start before the near edge and are
steered straight. They pass three stages: getting on, crossing and getting off.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.evaluation.metrics import FallTest, has_fallen
from soft_locomotion.ground.files import Ground
from soft_locomotion.ground.shapes import HeightField
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.sim.interface import Snapshot
from soft_locomotion.util.arrays import Array, Numeric

SPEED = (0.6, 1.0)  # m/s
STAGES = ("getting on", "crossing", "getting off")

_Range = tuple[float, float]
_Box = tuple[_Range, _Range]  # x and y, m

_RUN_UP = (0.6, 0.7)  # m from the start to the near edge
_REACH = 0.3  # m from the trunk's origin to beyond the feet
_FOOTHOLD = 0.1  # m past the near edge; a foot that is less far may only be pressed into the side
_ON_TOP = (0.3, 0.35)  # m past the near edge, of a start on top
_HIGH = 0.1  # m; a higher block is also crossed from a start on top
_HALF_STANCE = 0.13  # m from the trunk's origin to the feet of one side
_LOOK_AHEAD, _STEERING_GAIN, _FASTEST_TURN = 1.0, 1.5, 0.5  # m, 1/s, rad/s


@dataclass(frozen=True)
class Route:
    """A straight lane over an obstacle, in m in the ground's frame turned by `yaw`."""

    axis: int  # 0 if it runs along x, 1 if along y
    sign: int  # 1 if it runs towards greater values, or -1
    edges: _Range  # the obstacle's lower and upper end on that axis
    line: float  # the lane's middle on the other axis
    half_width: float  # how far from that line a robot may stray
    yaw: float = 0.0  # rad
    from_top: bool = False  # robots start on the obstacle, so one that cannot get on tries the rest
    heading_error: float = 0.1  # rad, the most by which a robot starts askew
    sure_speed: float = 0.5  # m/s that the slowest robot averages, unless it is stuck

    @property
    def seconds(self) -> float:
        """The time that is enough to cross."""
        return (_RUN_UP[1] + self.edges[1] - self.edges[0] + _REACH) / self.sure_speed

    @property
    def heading(self) -> _Range:
        """Where robots face at the start, rad."""
        ahead = self.yaw + math.atan2(self.sign * self.axis, self.sign * (1 - self.axis))
        return ahead - self.heading_error, ahead + self.heading_error

    @property
    def start(self) -> _Box:
        """Where robots start."""
        near = self.edges[self.sign < 0]
        before = [-distance for distance in _ON_TOP] if self.from_top else _RUN_UP
        low, high = sorted(near - self.sign * distance for distance in before)
        on_line = (self.line, self.line)
        return (on_line, (low, high)) if self.axis else ((low, high), on_line)

    @property
    def sideways(self) -> Array:
        """The (2,) unit vector across the lane, in the ground's frame."""
        return turned(np.eye(2)[1 - self.axis], self.yaw)


class Crossing:
    """Steers `count` robots along a route, as a driver would, and sees how far each gets.

    A robot is on once all its feet are past the near edge, and has crossed once a foot reaches the
    far edge. It is off when all of it is past that edge.

    Attributes:
        stages: (count,) how many of `STAGES` each passed before it fell or left the lane.
        steps: (count,) how many control steps each took until it was off, or has taken so far.
    """

    def __init__(
        self,
        route: Route,
        robot: Robot,
        count: int,
        shift: Numeric = 0.0,
        is_down: FallTest = has_fallen,
    ) -> None:
        """Each robot's lane lies (count,) `shift` m `sideways` of the route's."""
        self._route, self._robot, self._line = route, robot, route.line + shift
        self.steps, self._is_down = np.zeros(count, int), is_down
        self.stages, self._failed = np.full(count, int(route.from_top)), np.zeros(count, bool)

    def add(self, snapshot: Snapshot) -> None:
        """Take one control step."""
        route, state = self._route, snapshot.state
        feet = foot_positions(state.joint_position, self._robot).reshape(-1, 4, 3)
        feet = snapshot.position[:, None] + rotations.rotate(state.quaternion[:, None], feet)
        trunk, feet = (turned(points[..., :2], -route.yaw) for points in (snapshot.position, feet))
        self._failed |= np.abs(trunk[:, 1 - route.axis] - self._line) > route.half_width
        self._failed |= self._is_down(snapshot)
        near, length = route.edges[route.sign < 0], route.edges[1] - route.edges[0]
        trunk, feet = (route.sign * (points[..., route.axis] - near) for points in (trunk, feet))
        on = feet.min(axis=1) > min(_FOOTHOLD, length)
        across = on & (feet.max(axis=1) > length - _FOOTHOLD)
        off = (feet.min(axis=1) > length) & (trunk > length + _REACH)
        self.steps += self.stages < len(STAGES)
        self.stages = np.maximum(self.stages, np.sum([on, across, off], axis=0) * ~self._failed)

    def turn_rate(self, snapshot: Snapshot) -> Array:
        """Return the (count,) wz, rad/s, that turns each robot to a point ahead on the line."""
        route, aim = self._route, np.empty((2, len(self.stages)))
        aside = turned(snapshot.position[:, :2], -route.yaw)[:, 1 - route.axis]
        aim[route.axis], aim[1 - route.axis] = route.sign * _LOOK_AHEAD, self._line - aside
        x, y = turned(rotations.matrix(snapshot.state.quaternion.T)[:2, 0].T, -route.yaw).T
        error = np.arctan2(x * aim[1] - y * aim[0], x * aim[0] + y * aim[1])
        rate: Array = np.clip(_STEERING_GAIN * np.nan_to_num(error), -_FASTEST_TURN, _FASTEST_TURN)
        return rate


def turned(places: Array, angle: float) -> Array:
    """Return (..., 2) places, turned about the origin by `angle`, rad."""
    cosine, sine = math.cos(angle), math.sin(angle)
    result: Array = places @ np.array([[cosine, sine], [-sine, cosine]])
    return result


def routes(ground: Ground, terrain: Terrain) -> dict[str, Route]:
    """Return a route over each shape of a ground with that terrain, by name, the highest first."""
    shapes = [
        _Shape(f"patch {number}", abs(patch.height), 0.0, _corners(patch.box()))
        for number, patch in enumerate(ground.patches, 1)
    ]
    # The terrain's first blocks stand for patches.
    own_blocks = terrain.blocks[len(terrain.blocks) - len(ground.blocks) :]
    shapes += [
        _Shape(f"block {number}", block.top, block.yaw, block.corners())
        for number, block in enumerate(own_blocks, 1)
    ]
    if ground.height_field and np.ptp(ground.height_field.heights):
        strip, axis = _roughest_strip(ground.height_field)
        shapes.append(_Shape("the height field", math.inf, 0.0, _corners(strip), axis))
    shapes.sort(key=lambda shape: -shape.height)
    boxes = {yaw: [each.box(yaw) for each in shapes] for yaw in {shape.yaw for shape in shapes}}
    lanes: dict[tuple[object, ...], tuple[str, Route]] = {}
    for shape in shapes:
        box = shape.box(shape.yaw)
        axis = _axis_to_cross(box) if shape.axis is None else shape.axis
        route = _route(box, axis, boxes[shape.yaw], shape.yaw)
        lanes.setdefault((route.yaw, axis, route.edges, route.line), (shape.name, route))
    return dict(lanes.values())


def from_the_top(route: Route, terrain: Terrain) -> Route | None:
    """Return the route from a start on its block, if that is high and has room for a robot."""
    on_top = dataclasses.replace(route, from_top=True)
    start = turned(np.mean(on_top.start, axis=1), route.yaw)
    has_room = route.half_width > _REACH and np.ptp(route.edges) > _ON_TOP[1] + _REACH
    return (
        on_top if has_room and terrain.top(*start)[0] - terrain.surface(*start)[0] > _HIGH else None
    )


@dataclass(frozen=True)
class _Shape:
    name: str
    height: float  # m
    yaw: float  # rad
    corners: Array  # (k, 2) m
    axis: int | None = None  # along which it has to be crossed

    def box(self, yaw: float) -> _Box:
        """Return what it spans in the frame that is turned by `yaw`, rad."""
        x, y = turned(self.corners, -yaw).round(6).T.tolist()
        return (min(x), max(x)), (min(y), max(y))


def _corners(box: _Box) -> Array:
    return np.array([(x, y) for x in box[0] for y in box[1]])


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


def _route(box: _Box, axis: int, others: Sequence[_Box], yaw: float) -> Route:
    (low, high), (right, left) = box[axis], box[1 - axis]
    sign = -1 if high <= 0.0 else 1
    line, half_width = 0.5 * (right + left), 0.5 * (left - right)
    if half_width < _HALF_STANCE:
        line += _HALF_STANCE  # so that the feet of one side meet it
    # A robot starts and finishes clear of every shape, so the route takes in those that are close.
    clear = _RUN_UP[1] + _REACH
    in_lane = [b[axis] for b in others if b[1 - axis][0] - _REACH < line < b[1 - axis][1] + _REACH]
    for start, end in sorted(in_lane):
        high = max(high, end) if start < high + clear else high
    for start, end in sorted(in_lane, key=lambda ends: -ends[1]):
        low = min(low, start) if end > low - clear else low
    return Route(axis, sign, (low, high), line, max(half_width, _REACH), yaw)
