"""Sources that are wrong in the ways of real ones give the right figure, or none and the cause."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bag_support import EPOCH, Entry, figures, header, joint_state, make, twist, vector, write_bag

SPEED, TURN, ERROR = 0.5, 0.4, 0.05
TIME = np.arange(150) / 50
PLACE = np.column_stack(
    [1 + SPEED / TURN * np.sin(TURN * TIME), 2 - SPEED / TURN * np.cos(TURN * TIME), 0.3 + 0 * TIME]
)
HEADING = Rotation.from_rotvec(np.outer(TURN * TIME, (0, 0, 1)))
TWIST = np.tile([SPEED, 0, 0, 0, 0, TURN], (len(TIME), 1))
NOISE = np.random.default_rng(0).normal(size=(len(TIME), 3))


def turned(axis, degrees):
    return Rotation.from_euler(axis, degrees, degrees=True)


def falling_at(seconds):
    return HEADING * Rotation.from_rotvec(np.outer(1.6 * (seconds <= TIME), (1, 0, 0)))


def rows(topic, build, *columns, time=TIME):
    stamps = EPOCH + np.round(1e9 * time).astype(int)
    return [
        Entry(topic, ns, build(header(ns), *row))
        for ns, *row in zip(stamps.tolist(), *(column.tolist() for column in columns), strict=True)
    ]


def pose(place, turn):
    point = make("geometry_msgs/Point", *place)
    return make("geometry_msgs/Pose", point, make("geometry_msgs/Quaternion", *turn))


def mocap(place=PLACE, turn=HEADING, time=TIME, kept=slice(None)):
    turn = turn if isinstance(turn, np.ndarray) else turn.as_quat()

    def build(head, *row):
        return make("geometry_msgs/PoseStamped", head, pose(*row))

    return rows("/mocap", build, place[kept], turn[kept], time=time[kept])


def odom(topic="/odom", place=PLACE, turn=HEADING, speed=TWIST):
    def build(head, place, turn, speed):
        moving = make("geometry_msgs/Twist", vector(*speed[:3]), vector(*speed[3:]))
        posed = make("geometry_msgs/PoseWithCovariance", pose(place, turn), np.zeros(36))
        moving = make("geometry_msgs/TwistWithCovariance", moving, np.zeros(36))
        return make("nav_msgs/Odometry", head, "base", posed, moving)

    return rows(topic, build, place, turn.as_quat(), speed)


def imu(turn, true=None, noise=0.0):
    """`true` is the sensor's real attitude, where it differs from what it publishes."""
    true, unknown = (true or turn).inv(), np.zeros(9)

    def build(head, turn, rate, force):
        turn = make("geometry_msgs/Quaternion", *turn)
        parts = (turn, unknown, vector(*rate), unknown, vector(*force), unknown)
        return make("sensor_msgs/Imu", head, *parts)

    force = true.apply((0, 0, 9.81)).round(9) + noise * NOISE
    return rows("/imu", build, turn.as_quat(), true.apply((0, 0, TURN)), force)


@pytest.fixture
def report(tmp_path):
    def read(*sources, commands=TIME[::10]):
        entries = [
            Entry("/cmd_vel", EPOCH + round(t * 1e9), twist(0.55, 0, TURN)) for t in commands
        ]
        entries += [entry for source in sources for entry in source]
        named = ["mocap=/mocap"] * any(entry.topic == "/mocap" for entry in entries)
        bag = write_bag(tmp_path / "bag", sorted(entries, key=lambda entry: entry.time))
        values = figures(bag, *named)
        return values, " ".join(values["notes"])

    return read


def replaced(values, where, new):
    values = values.copy()
    values[where] = new
    return values


def stalled(period, stall, spacing=1e-4):
    return np.maximum(TIME, (TIME + 1e-6) // period * period + stall) + spacing * TIME * 50 % 1e-3


def arc(time):
    x, y = 1 + SPEED / TURN * np.sin(TURN * time), 2 - SPEED / TURN * np.cos(TURN * time)
    return np.column_stack([x, y, 0.3 + 0 * time])


SEEN = np.floor(30 * TIME + 1e-6) / 30
Y_UP, QUATERNIONS = turned("x", -90), HEADING.as_quat()
HIDDEN, BLOCK = [40, 80, 120], slice(60, 100)
CAPTURES = {
    "clean": ({}, None),
    "stalls": ({"time": stalled(0.16, 0.07, 1e-6)}, "in bursts"),
    "one long stall": ({"time": np.where(TIME < 1, TIME, np.maximum(TIME, 1.4))}, "in bursts"),
    "batches with one stamp": ({"time": (np.arange(150) // 5 * 5 + 4) / 50}, "in bursts"),
    "batches sent evenly": (
        {"time": (np.arange(150) // 5 * 5 + 4) / 50 + 2e-5 * (np.arange(150) % 5)},
        "in bursts",
    ),
    "jitter": ({"time": TIME + 0.003 * np.abs(NOISE[:, 0])}, "unevenly"),
    "stalls and lost frames": (
        {"time": stalled(0.16, 0.07, 1e-6), "kept": np.arange(150) % 19 != 7},
        "in bursts",
    ),
    "republished": (
        {"place": arc(SEEN), "turn": Rotation.from_rotvec(np.outer(TURN * SEEN, (0, 0, 1)))},
        "more than once",
    ),
    "lost frames": ({"kept": NOISE[:, 1] < 0.8}, None),
    "zeros": (
        {"place": replaced(PLACE, HIDDEN, 0), "turn": replaced(QUATERNIONS, HIDDEN, 0)},
        "3 poses on /mocap are left out",
    ),
    "at the origin": (
        {"place": replaced(PLACE, BLOCK, 0), "turn": replaced(QUATERNIONS, BLOCK, (0, 0, 0, 1))},
        "40 poses",
    ),
    "held": (
        {
            "place": replaced(PLACE, slice(60, 70), PLACE[59]),
            "turn": replaced(QUATERNIONS, slice(60, 70), QUATERNIONS[59]),
        },
        "10 poses",
    ),
    "lost for good": (
        {
            "place": replaced(PLACE, slice(100, None), PLACE[99]),
            "turn": replaced(QUATERNIONS, slice(100, None), QUATERNIONS[99]),
        },
        "50 poses",
    ),
    "swapped markers": ({"place": replaced(PLACE, HIDDEN, PLACE[HIDDEN] + 0.03)}, "3 poses"),
    "flips": (
        {
            "turn": replaced(
                QUATERNIONS, slice(60, 66), (HEADING * turned("x", 180))[60:66].as_quat()
            )
        },
        "6 poses",
    ),
    "a long flip": (
        {"turn": replaced(QUATERNIONS, BLOCK, (HEADING * turned("x", 180))[BLOCK].as_quat())},
        "40 poses",
    ),
    "moved origin": ({"place": PLACE + (TIME > 1.5)[:, None]}, "jumps and stays there"),
    "millimetres": ({"place": 1000 * PLACE}, "is in millimetres"),
    "body to the left": ({"turn": HEADING * turned("z", 90)}, "other axes"),
    "body askew": ({"turn": HEADING * turned("z", 25)}, "differ by 25 degrees"),
    "body upside down": ({"turn": HEADING * turned("x", 180)}, "other axes"),
    "y up": ({"place": Y_UP.apply(PLACE), "turn": Y_UP * HEADING * Y_UP.inv()}, "not have z up"),
}


@pytest.mark.parametrize(("changes", "note"), CAPTURES.values(), ids=CAPTURES)
def test_faulty_motion_capture_gives_the_true_error_and_a_note(report, changes, note):
    values, notes = report(mocap(**changes), odom())
    assert (values["velocity_source"], values["falls"]) == ("motion_capture", 0)
    assert values["tracking_error"] == pytest.approx(ERROR, abs=0.015)
    assert values["distance_m"] == pytest.approx(SPEED * values["walking_s"], rel=0.02)
    assert note in notes if note else not notes


@pytest.mark.parametrize("name", ["body to the left", "y up"])
def test_with_no_sensor_to_mend_its_axes_motion_capture_gives_no_figure(report, name):
    values, _ = report(mocap(**CAPTURES[name][0]))
    assert (values["tracking_error"], values["falls"]) == (None, None)
    assert "x forward and z up" in values["left_out"]["tracking_error"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"turn": Rotation.identity(len(TIME))}, "does not turn with the robot"),
        ({"place": 0 * PLACE + 1}, "repeats one position"),
        ({"place": PLACE / 0.3048}, "times as fast"),
        ({"turn": HEADING * Rotation.from_rotvec(0.01 * NOISE)}, "too noisy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_robot_is_not_blamed_for_motion_capture_beyond_mending(report, changes, cause):
    values, _ = report(mocap(**changes), odom())
    assert values["velocity_source"] == "estimator"
    assert values["tracking_error"] == pytest.approx(ERROR)
    assert cause in values["doubts"][0]


WORLD = np.hstack([HEADING.apply(TWIST[:, :3]), TWIST[:, 3:]])


@pytest.mark.parametrize(
    ("topic", "speed", "cause"),
    [
        ("/ground_truth/odom", WORLD, "the world's axes"),
        ("/odom", WORLD, "the world's axes"),
        ("/odom", 1000 * TWIST, "faster than a Go1"),
        ("/odom", TWIST * (1, 1, 1, 0, 0, 0), "no rate of turn"),
        ("/odom", TWIST * (1, 1, 1, 1, 1, 180 / np.pi), "in degrees"),
        ("/ground_truth/odom", -TWIST, "other axes or units"),
        ("/ground_truth/odom", TWIST + np.tile(0.2 * NOISE, 2), "noisier"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_twist_that_its_poses_refute_gives_way_to_them(report, topic, speed, cause):
    values, notes = report(odom(topic, speed=speed))
    assert values["tracking_error"] == pytest.approx(ERROR, abs=1e-3)
    assert "disagrees with its poses" in notes
    assert cause in notes


STILL, FLIPPED = Rotation.identity(len(TIME)), turned("x", 180)
W_FIRST = Rotation.from_quat(np.roll(QUATERNIONS, 1, axis=1))
GLITCH = Rotation.from_quat(replaced(QUATERNIONS, 70, (1, 0, 0, 0)))
FALL, FLAT = falling_at(2), PLACE * (1, 1, 0)
ATTITUDES = {
    "no attitude": (lambda: [imu(STILL, HEADING), odom(turn=FALL)], [2]),
    "no attitude, alone": (lambda: [imu(STILL, HEADING)], None),
    "only its accelerometer": (lambda: [imu(STILL, FALL, noise=0.5)], [2]),
    "upside down": (lambda: [imu(HEADING * FLIPPED), odom()], []),
    "upside down, and a fall": (lambda: [imu(FALL * FLIPPED), odom(turn=FALL)], [2]),
    "upside down, and only it tilts": (lambda: [imu(FALL * FLIPPED), odom()], [2]),
    "upside down, alone": (lambda: [imu(HEADING * FLIPPED)], None),
    "on its side": (lambda: [imu(HEADING * turned("y", 90)), odom()], []),
    "w first": (lambda: [imu(W_FIRST, HEADING, noise=0.5), odom()], []),
    "one wild sample": (lambda: [imu(GLITCH, HEADING), odom()], []),
    "ends before the fall": (lambda: [imu(HEADING)[:60], odom(turn=FALL)], [2]),
    "an early fall, and odometry in the plane": (
        lambda: [imu(falling_at(0.6)), odom(place=FLAT)],
        [0.6],
    ),
    "only odometry in the plane": (lambda: [odom(place=FLAT)], None),
}


@pytest.mark.parametrize(("sources", "falls"), ATTITUDES.values(), ids=ATTITUDES)
def test_no_imu_hides_a_fall_or_invents_one(report, sources, falls):
    values, _ = report(*sources())
    assert values["fall_times_s"] == (falls and pytest.approx(falls, abs=0.2))
    assert ("falls" in values["left_out"]) == (falls is None)


def test_an_imu_that_freezes_on_the_way_leaves_falls_uncertain(report):
    frozen = Rotation.from_quat(replaced(QUATERNIONS, slice(50, None), QUATERNIONS[50]))
    values, notes = report(imu(frozen, HEADING), odom(place=FLAT))
    assert not values["falls_certain"]
    assert "stands still from 1.0 s" in notes


def test_motion_without_a_live_command_is_noted(report):
    values, notes = report(odom(), commands=[0.0])
    assert values["walking_s"] == pytest.approx(0.5)
    assert "moved for 2.5 s more without a live command" in notes


@pytest.mark.parametrize(("world", "sensor"), [(0, 0), (70, 70), (0, 70), (0, None), (None, 70)])
def test_a_twist_without_poses_is_turned_only_if_it_is_the_worlds(report, world, sensor):
    speed = TWIST.copy()
    if world is not None:
        speed[:, :3] = turned("z", world).apply(WORLD[:, :3])
    sensors = [] if sensor is None else [imu(turned("z", sensor) * HEADING)]
    values, notes = report(odom(place=0 * PLACE, turn=STILL, speed=speed), *sensors)
    assert values["tracking_error"] == pytest.approx(ERROR, abs=1e-3)
    assert ("the world's axes" in notes) == (world is not None)


def test_a_twist_along_unknown_axes_gives_no_figure(report):
    speed = np.hstack([turned("z", 70).apply(WORLD[:, :3]), WORLD[:, 3:]])
    values, _ = report(odom(place=0 * PLACE, turn=STILL, speed=speed), imu(HEADING))
    assert "which way those axes point" in values["left_out"]["tracking_error"]


@pytest.mark.parametrize("every", [2, 10, 20])
def test_two_publishers_of_commands_give_no_tracking_error(report, every):
    idle = [Entry("/cmd_vel", EPOCH + round(t * 1e9), twist(0, 0, 0)) for t in TIME[1::every]]
    values, _ = report(odom(), idle, commands=TIME[::10])
    assert "two publishers" in values["left_out"]["tracking_error"]
    assert values["distance_m"] == pytest.approx(SPEED * TIME[-1])


@pytest.mark.parametrize(
    ("unit", "note"),
    [(2 * np.pi, "rev/s"), (np.pi / 180, "deg/s"), (np.pi / 30, "rpm"), (1 / 3, "scaled")],
)
def test_joint_speeds_in_other_units_give_the_true_power(report, unit, note):
    phase = 4 * np.pi * TIME[:, None] + np.arange(12)
    angle, speed = np.tile([0, 0.8, -1.5], 4) + 0.2 * np.sin(phase), 0.8 * np.pi * np.cos(phase)
    stamps = (EPOCH + np.round(1e9 * TIME).astype(int)).tolist()
    joints = [
        Entry("/joint_states", ns, joint_state(ns, q, v / unit, 0.5 * v))
        for ns, q, v in zip(stamps, angle, speed, strict=True)
    ]
    values, notes = report(odom(), joints)
    assert values["mean_power_w"] == pytest.approx(3 * (0.8 * np.pi) ** 2, rel=0.01)
    assert note in notes
