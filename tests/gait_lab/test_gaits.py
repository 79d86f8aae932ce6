import numpy as np
import pytest

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.studies.gait_lab.config import load_config
from soft_locomotion.studies.gait_lab.gait_table import load_gait, read_gait_table
from support import DATA

TROT = load_config().gaits.trot
TIMES = np.linspace(0.0, 0.6, 41)


def read(tmp_path, text):
    (tmp_path / "gait.csv").write_text(text)
    return read_gait_table(tmp_path / "gait.csv", TROT)


@pytest.mark.parametrize(
    ("name", "footfalls"),
    [
        ("walk", ["RR", "FR", "RL", "FL"]),
        ("trot", ["FL RR", "FR RL"]),
        ("pace", ["FR RR", "FL RL"]),
        ("bound", ["RR RL", "FR FL"]),
    ],
)
def test_a_named_gait_moves_the_go1s_feet_in_its_order_and_along_its_stride(name, footfalls):
    config = load_config(robot="go1", gait=name)
    gait, stride = load_gait(config, go1().leg_lengths), getattr(config.gaits, name)
    angles = np.pad(gait.at(np.arange(200) * gait.period / 200), ((0, 0), (0, 0), (1, 0)))
    x, _, z = foot_positions(angles.reshape(-1, 12), go1()).reshape(-1, 4, 3).T
    down = z < -0.28 + 1e-7
    landings = (down & ~np.roll(down, 1, axis=1)).T
    legs = np.array(["FR", "FL", "RR", "RL"])
    assert [" ".join(legs[landing]) for landing in landings if landing.any()] == footfalls
    assert down.mean() == pytest.approx(stride.duty, abs=0.01)
    assert z.max() == pytest.approx(-0.28 * (1.0 - stride.lift))
    travel = (np.roll(x, -1, axis=1) - x)[down & np.roll(down, -1, axis=1)]
    np.testing.assert_allclose(travel, -0.28 * stride.stroke / stride.duty / 200, rtol=1e-6)


def test_a_table_with_one_pair_of_angles_takes_the_patterns_offsets():
    gait = read_gait_table(DATA / "gait_table_v1.csv", TROT)
    assert gait.period == pytest.approx(0.3)
    fr, fl, rr, rl = np.degrees(gait.at(np.array([0.39]))[0])
    np.testing.assert_allclose([fl, rr], [[36.7, -73.4]] * 2)
    np.testing.assert_allclose([fr, rl], [[50.2, -100.4]] * 2)


@pytest.mark.parametrize(
    "text",
    [
        "Time (ms);Knee angle (°);Hip angle (°)\n0;-70;20,5\n100;-80;40\n200;-90;30\n300;-70;20,5",
        "t [s]\tthigh [deg]\tcalf [deg]\n5.0\t20.5\t-70\n5.1\t40\t-80\n5.2\t30\t-90\n",
        "Gait cycle (%),hip deg,knee deg\n0,20.5,-70\n33.3333,40,-80\n66.6667,30,-90\n100,20.5,-70",
        "phase (deg),hip (deg),knee (deg)\n0,20.5,-70\n120,40,-80\n240,30,-90\n",
    ],
)
def test_tables_that_say_the_same_give_the_same_gait(tmp_path, text):
    plain = read(tmp_path, "time (s),hip (deg),knee (deg)\n0,20.5,-70\n0.1,40,-80\n0.2,30,-90\n")
    np.testing.assert_allclose(read(tmp_path, text).at(TIMES), plain.at(TIMES), atol=1e-5)


def test_each_leg_can_have_columns_of_its_own_in_any_order(tmp_path):
    legs = ["rear left", "FR", "LF", "RH"]
    header = ",".join(f"{leg} {joint} (rad)" for leg in legs for joint in ("hip", "knee"))
    rows = "".join(f"{time},4,-4,1,-1,2,-2,3,{-3 - time}\n" for time in (0, 1, 2))
    angles = read(tmp_path, f"time (s),{header}\n{rows}").at(np.array([0.5]))[0]
    np.testing.assert_allclose(angles, [[1, -1], [2, -2], [3, -3.5], [4, -4]])


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("time (s),hip,knee", "0,1,-1 1,2,-1 2,1,-2", "'hip' needs a unit"),
        ("time (s),hip (deg)", "0,1 1,2 2,3", "no column is named knee"),
        ("hip (deg),knee (deg)", "0,1 1,2 2,3", "no column is named phase"),
        ("time (s),hip (deg),knee (deg)", "0,1,-1 1,2,-1", "at least 3 rows"),
        ("time (s),hip (deg),knee (deg)", "0,1,-1 1,2,-1 1,1,-2", "line 4: .* should rise"),
        ("time (s),hip (deg),knee (deg)", "0,1,-1 100,2,-1 200,1,-2", "lasts 300 s"),
        ("phase (%),hip (deg),knee (deg)", "0,1,-1 50,2,-1 150,1,-2", "more than one cycle"),
        ("phase (%),hip (deg),knee (deg)", "0,1,-1 50,2,-1 100,9,-1", "those of the first row"),
        ("t (s),FR hip (deg),FL hip (deg)", "0,1,1 1,2,1 2,1,2", "no 'FR knee' column"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, header, rows, message):
    with pytest.raises(SoftLocomotionError, match=message):
        read(tmp_path, "\n".join([header, *rows.split()]))
