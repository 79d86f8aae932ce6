"""The joint names and the messages of other people's Go1 programs."""

import copy

import numpy as np
import pytest
from rosbags.typesys import get_types_from_msg

import bag_support as bags
from bag_support import EPOCH, Entry, edited, figures, humble_database, write_bag
from soft_locomotion import SoftLocomotionError
from soft_locomotion.bags.analysis.other_stacks import joint_order

SHORT, OCS2 = ("FR", "FL", "RR", "RL"), ("RF", "LF", "RH", "LH")
WORDS = ("front_right", "front_left", "back_right", "back_left")


@pytest.mark.parametrize(
    ("form", "legs", "segments"),
    [
        ("{}_{}_joint", SHORT, "hip thigh calf"),
        ("{}_{}", OCS2, "HAA HFE KFE"),
        ("{}_{}_joint", map(str.lower, OCS2), "haa hfe kfe"),
        ("{}_{}_joint", map(str.lower, OCS2), "hip upper_leg lower_leg"),
        ("{}_{}", WORDS, "hip tight calf"),
        ("go1/{}_{}_joint", SHORT, "hip upper lower"),
        ("robot_1_{}_{}", ("fr", "fl", "hr", "hl"), "abad hip knee"),
        ("{}_{}", ("right_front", "left_front", "right_hind", "left_hind"), "hip_x hip_y knee"),
        ("{1}_{0}", SHORT, "hip thigh calf"),
        ("{}_{}", SHORT, "0 1 2"),
    ],
)
def test_joints_are_matched_under_the_common_names(form, legs, segments):
    names = [form.format(leg, segment) for leg in legs for segment in segments.split()]
    others = ["FR_foot_fixed", "FR_hip_rotor_joint", "RL_hip_fixed", "head_pan"]
    shuffled = tuple(np.random.default_rng(0).permutation(names + others).tolist())
    assert [shuffled[row] for row in joint_order(shuffled)] == names


@pytest.fixture(scope="module")
def brief(entries):
    kept = ("/joint_states", "/odom", "/cmd_vel")
    return [e for e in entries if e.topic in kept and e.time < EPOCH + 10**9]


def states_edited(entries, **fields):
    def edit(entry):
        for name, change in fields.items() if entry.topic == "/joint_states" else ():
            setattr(entry.message, name, change(getattr(entry.message, name)))

    return edited(entries, edit)


def test_names_that_cannot_be_matched_are_listed_and_no_reason_is_false(brief, tmp_path):
    numbered = states_edited(brief, name=lambda _: [f"motor{n}" for n in range(12)])
    bag = write_bag(tmp_path / "bag", numbered)
    left_out = figures(bag)["left_out"]
    for key in ("torque", "gait", "rate_of_joint_states", "state_to_target", "actuation_delay"):
        assert "its names: motor0, motor1," in left_out[key]
    with pytest.raises(SoftLocomotionError, match="its names: motor0, motor1,"):
        figures(bag, "joint_states=/joint_states")
    assert "joint_states=none" in figures(bag, "joint_states=none")["left_out"]["torque"]


@pytest.mark.parametrize(
    ("field", "factor", "lacking", "reason"),
    [
        ("position", 57.3, "torque", "should be in rad"),
        ("effort", 1000, "torque", "should be in N m"),
        ("position", -1, "gait", "do not have Unitree's sign"),
    ],
)
def test_joints_beyond_a_go1_give_no_figure(brief, tmp_path, field, factor, lacking, reason):
    scaled = states_edited(brief, **{field: lambda values: factor * values})
    values = figures(write_bag(tmp_path / "bag", scaled))
    assert values[lacking] is None
    assert reason in values["left_out"][lacking]


@pytest.mark.parametrize(
    ("topic", "lead", "are_targets"),
    [
        ("/joint_states_filtered", 0, False),
        ("/smooth", -1, False),
        ("/policy/out", 4, True),
        ("/desired_joint_states", 4, True),
    ],
)
def test_a_copy_of_the_measurements_is_not_taken_for_targets(
    brief, tmp_path, topic, lead, are_targets
):
    states = [entry for entry in brief if entry.topic == "/joint_states"]
    second = [
        Entry(topic, now.time + 10**6, bags.joint_state(now.time, other.message.position))
        for now, other in zip(states[5:-5], states[5 + lead :], strict=False)
    ]
    latency = figures(write_bag(tmp_path / "bag", brief + second))["latency"]
    assert (latency["state_to_target_ms"] is not None) == are_targets


# The fields of unitreerobotics/unitree_ros2_to_real, in their order.
START = (
    "uint8[2] head,uint8 level_flag,uint8 frame_reserve,uint32[2] sn,uint32[2] version,"
    "uint16 band_width,IMU imu,MotorState[20] motor_state,BmsState bms,int16[4] foot_force,"
    "int16[4] foot_force_est,"
)
END = ",uint8[40] wireless_remote,uint32 reserve,uint32 crc"
VENDOR = {
    "Cartesian": "float32 x,float32 y,float32 z",
    "IMU": "float32[4] quaternion,float32[3] gyroscope,float32[3] accelerometer,float32[3] rpy,"
    "int8 temperature",
    "MotorState": "uint8 mode,float32 q,float32 dq,float32 ddq,float32 tau_est,float32 q_raw,"
    "float32 dq_raw,float32 ddq_raw,int8 temperature,uint32[2] reserve",
    "BmsState": "uint8 version_h,uint8 version_l,uint8 bms_status,uint8 soc,int32 current,"
    "uint16 cycle,int8[2] bq_ntc,int8[2] mcu_ntc,uint16[10] cell_vol",
    "LowState": f"{START}uint32 tick{END}",
    "HighState": f"{START}uint8 mode,float32 progress,uint8 gait_type,float32 foot_raise_height,"
    "float32[3] position,float32 body_height,float32[3] velocity,float32 yaw_speed,"
    "float32[4] range_obstacle,Cartesian[4] foot_position2body,Cartesian[4] foot_speed2body" + END,
}
ROS2, ROS1 = "ros2_unitree_legged_msgs", "unitree_legged_msgs"


def blank(package, name):
    def zero(node, detail):
        if node.name == "ARRAY" and detail[0][0].name == "BASE":
            return np.zeros(detail[1], detail[0][1][0])
        if node.name == "ARRAY":
            return [zero(*detail[0]) for _ in range(detail[1])]
        if node.name == "NAME":
            fields = bags.STORE.fielddefs[detail][1]
            return bags.STORE.types[detail](*(zero(*inner) for _, inner in fields))
        return 0

    for kind, text in VENDOR.items():
        if package == ROS1:  # its names are in camel case, and it has more fields
            text = text.replace("_state", "State").replace("tau_est", "tauEst")
            text += ",Cartesian[4] eeForce" * (kind == "LowState")
        bags.STORE.register(get_types_from_msg(text.replace(",", "\n"), f"{package}/msg/{kind}"))
    kind = f"{package}/msg/{name}"
    return bags.STORE.types[kind](*(zero(*inner) for _, inner in bags.STORE.fielddefs[kind][1]))


def vendor_run(entries, package, name):
    """Two seconds that end on the robot's side, after a state of zeros; recorded in bursts."""
    run = [Entry("/state", EPOCH, blank(package, name))]
    for step, entry in enumerate([e for e in entries if e.topic == "/joint_states"][:200:2]):
        state, joints = copy.deepcopy(run[0].message), entry.message
        motors = state.motorState if package == ROS1 else state.motor_state
        for motor, *values in zip(
            motors, joints.position, joints.velocity, joints.effort, strict=False
        ):
            motor.q, motor.dq, motor.tau_est = values
            motor.tauEst = motor.tau_est
        turn = bags.turn(0.0, 1.6 * (step >= 90))
        state.imu.quaternion[:] = turn.w, turn.x, turn.y, turn.z
        state.bms.soc, state.bms.current, state.bms.cell_vol[:6] = 83, -5000, 4000
        state.tick, state.yaw_speed = 7000 + 20 * step, 0.5
        state.velocity = np.array([0.7, 0.3, 0.0], "float32")
        run.append(
            Entry("/state", entry.time + step % 2 * 15 * 10**6 * (name == "LowState"), state)
        )
    return run + [entry for entry in entries if entry.topic == "/cmd_vel"]


@pytest.mark.parametrize(
    ("package", "name", "humble"),
    [
        (ROS2, "LowState", False),
        (ROS2, "LowState", True),
        (ROS1, "LowState", False),
        (ROS2, "HighState", True),
    ],
)
def test_unitrees_own_state_is_read(entries, tmp_path, package, name, humble):
    run, bag = vendor_run(entries, package, name), tmp_path / "bag"
    if humble:
        humble_database(bag, run).close()
    values = figures(bag if humble else write_bag(bag, run))
    assert values["mean_power_w"] == pytest.approx(bags.POWER, rel=1e-3)
    assert values["fall_times_s"] == pytest.approx([1.8], abs=0.01)
    battery = {"first_charge": 0.83, "last_charge": 0.83, "mean_power_w": 120.0}
    assert values["battery"] == pytest.approx(battery)
    assert values["loop"]["joint_states"]["rate_hz"] == pytest.approx(50.0, rel=0.01)
    assert values["tracking_error"] == (pytest.approx(0.2) if name == "HighState" else None)


@pytest.mark.parametrize("package", ["unitree_go", ROS2])
def test_a_state_with_other_fields_is_refused_by_topic_and_type(tmp_path, package):
    kind = f"{package}/msg/LowState"
    database = humble_database(
        tmp_path / "bag", [Entry("/low_state", EPOCH, bags.text("x" * 2000))]
    )
    database.execute("UPDATE topics SET type = ?", [kind])
    database.commit()
    database.close()
    with pytest.raises(SoftLocomotionError, match=rf"/low_state \({kind}\)") as refusal:
        figures(tmp_path / "bag")
    assert "--mocap" not in str(refusal.value)
