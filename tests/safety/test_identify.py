"""`identify` on a simulated robot whose trunk is held, and the proof that its legs cannot meet."""

import dataclasses
import itertools

import numpy as np
import pytest

from soft_locomotion import RobotState
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot import collision, rotations
from soft_locomotion.robot.description import go1, symmetric_pose
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.safety import chirp, hanging
from soft_locomotion.safety.health import Health
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.mode_machine import ModeMachine
from soft_locomotion.safety.modes import Mode, Target
from soft_locomotion.sim.interface import Scene, Start, Variation, place_lying
from soft_locomotion.sim.native.simulator import NativeSimulator

LIMITS = load_safety_limits()
FLOOR = Scene(load_ground("rigid").contact_law(), delay=0.015)
HELD = dataclasses.replace(FLOOR, held=True)
DANGLING = symmetric_pose((0.1, 0.4, -1.2))
LEVEL = np.array([1.0, 0.0, 0.0, 0.0])
PAIRS = np.array(collision.pairs_that_can_meet(go1()))


class Rig:
    """`extra_torque` is added to what the motors report, as a hand on a leg would."""

    def __init__(self, policy, pose=DANGLING, height=0.8, turn=LEVEL, scene=HELD, gain_scale=1.0):
        self.simulator = NativeSimulator()
        self.machine = ModeMachine(policy.metadata.contract, go1(), LIMITS, gain_scale)
        self.simulator.place(scene, Start(height, turn, pose))
        self.snapshots, self.commands, self.extra_torque, self.heat = [], [], np.zeros(12), 30.0
        self.run(0.7)

    def run(self, seconds, only_in=None):
        for _ in range(round(seconds / 0.01)):
            snapshot = self.simulator.read()
            state = snapshot.state.of_robot(0)
            health = Health(snapshot.joint_torque[0] + self.extra_torque, np.full(12, self.heat))
            self.machine.offer(Target(state.time, np.zeros(12)))
            self.commands.append(self.machine.update(state, health))
            self.snapshots.append(snapshot)
            self.simulator.step(self.commands[-1])
            if only_in and self.machine.mode is not only_in:
                break
        return self

    def identify(self, seconds):
        reply = self.machine.request("identify")
        assert reply.accepted, reply.message
        self.snapshots, self.commands = [], []
        return self.run(seconds, only_in=Mode.IDENTIFYING)

    def refusal(self):
        mode, reply = self.machine.mode, self.machine.request("identify")
        assert (reply.accepted, self.machine.mode) == (False, mode)
        return reply.message

    def damps(self):
        return not self.commands[-1].kp.any() and set(self.commands[-1].kd) == {3.0}


def test_the_whole_motion_is_gentle_and_ends_passive_within_a_minute(policy):
    rig = Rig(policy).identify(60.0)
    assert (rig.machine.mode, rig.machine.stop_cause, rig.damps()) == (Mode.PASSIVE, None, True)
    assert 50.0 < 0.01 * len(rig.commands) < 55.0
    angle, speed, torque = (
        np.array([getattr(snapshot, name)[0] for snapshot in rig.snapshots])
        for name in ("joint_position", "joint_velocity", "joint_torque")
    )
    assert np.abs(speed).max() < 6.0
    assert np.abs(torque).max() < 4.5
    assert np.abs(np.diff(torque, axis=0)).max() < 2.5
    assert (np.ptp(angle[400:], axis=0) > 1.6 * chirp.AMPLITUDE).all()
    assert collision.gaps(angle[400::3], go1(), PAIRS).min() > 0.03


def test_no_legs_can_meet_anywhere_in_the_range_that_the_guard_allows():
    """Each leg stays in its own corner, whatever the other legs do, and so whatever the timing."""
    robot = go1()
    targets = np.array([chirp.chirp(t).position for t in np.arange(-1.0, 50.0, 0.01)])
    assert (np.abs(targets - chirp.CENTRE) <= chirp.AMPLITUDE).all()
    np.testing.assert_equal(clamp_targets(targets, robot), targets)

    steps, reach = np.linspace(-1.0, 1.0, 41), chirp.AMPLITUDE + LIMITS.chirp_margin
    poses = chirp.CENTRE + reach * np.tile(list(itertools.product(steps, repeat=3)), 4)
    centres = collision.sphere_centres(poses, robot)
    # Between two poses of the grid, no point moves farther than its lever times half a step.
    between = np.dot([0.44, 0.43, 0.22], reach[:3]) * 0.5 * (steps[1] - steps[0])
    for shape in (shape for shape in robot.shapes if shape.leg is not None):
        corner = np.sign(robot.legs[shape.leg][0].origin[:2])
        nearest = (centres[:, list(shape.ends), :2] * corner).min() - shape.radius - between
        assert nearest > 0.005, shape.name
    assert collision.gaps(poses[::37], robot, PAIRS).min() > 0.01  # the trunk too


def test_from_any_pose_either_it_refuses_or_no_legs_meet_on_the_way_in(policy):
    robot, random = go1(), np.random.default_rng(0)
    poses = random.uniform(robot.lowest_target, robot.highest_target, (8000, 12))
    poses[:, 1::3] = random.uniform(-0.6, 2.0, (8000, 4))
    feet = collision.sphere_centres(poses, robot)[:, :4, 2]
    poses = poses[(feet < -LIMITS.min_hanging_depth).all(axis=1)][:150]
    poses = poses[collision.gaps(poses, robot, PAIRS).min(axis=1) > 0.0]
    refused = []
    for pose in poses:
        start = dataclasses.replace(chirp.chirp(0.0), position=pose)
        motion = hanging.Identification(start, 0.0, LIMITS)
        way = np.array([motion.command(t).position for t in np.arange(0.0, 3.7, 0.05)])
        gaps = collision.gaps(way, robot, PAIRS)
        if hanging.check_way_in(pose, robot, LIMITS):
            refused.append((gaps.min(), tuple(pose)))
        else:
            assert (gaps.min(axis=0) > np.minimum(gaps[0] - 0.003, 0.02)).all()
    assert len(refused) < 0.3 * len(poses)

    gap, tangled = min(refused)
    machine = ModeMachine(policy.metadata.contract, robot, LIMITS)
    for time in np.arange(0.0, 0.6, 0.01):
        machine.offer(Target(time, np.zeros(12)))
        state = RobotState(time, LEVEL, np.zeros(3), tangled, np.zeros(12))
        machine.update(state, Health(np.zeros(12)))
    assert gap < 0.0
    assert "could meet" in machine.request("identify").message


def test_limp_feet_that_touch_are_parted(policy):
    rig = Rig(policy, symmetric_pose((0.27, 0.4, -0.95))).run(1.0)
    assert collision.gaps(rig.snapshots[-1].joint_position, go1(), PAIRS).min() < 0.005
    assert rig.identify(4.5).machine.mode is Mode.IDENTIFYING


@pytest.mark.parametrize("ground", ["rigid", "mattress"])
def test_a_robot_on_its_belly_or_its_feet_is_refused(policy, ground):
    rig = Rig(policy)
    place_lying(rig.simulator, Scene(load_ground(ground).contact_law(), delay=0.015))
    assert "leg is folded" in rig.run(1.2).refusal()
    assert rig.machine.request("stand").accepted
    assert "bear weight" in rig.run(1.0).refusal()
    assert rig.run(3.0, only_in=Mode.STANDING_UP).machine.mode is Mode.STANDING
    assert "bear weight" in rig.refusal()
    rig.machine.request("estop")
    assert "call clear_estop" in rig.refusal()
    rig.machine.request("clear_estop")
    for _ in range(40):  # while it sinks
        rig.run(0.05).refusal()


@pytest.mark.parametrize("roll", [0.5, np.pi / 2, np.pi])
def test_a_robot_that_is_not_level_is_refused(policy, roll):
    assert "tilt" in Rig(policy, turn=rotations.about_axis(0, roll)).run(1.0).refusal()


def test_low_gains_heat_and_a_second_request_are_refused(policy):
    assert "gain_scale" in Rig(policy, gain_scale=0.2).refusal()
    rig = Rig(policy).identify(0.5)
    assert "wait until it is passive" in rig.refusal()
    assert not any(rig.machine.request(name).accepted for name in ("stand", "walk", "get_up"))
    rig.heat = 90.0
    assert (rig.run(1.0).machine.mode, rig.damps()) == (Mode.PASSIVE, True)
    assert "over 75 C" in rig.run(1.0).refusal()


def test_folded_legs_are_unfolded_by_standing_in_the_air(policy):
    rig = Rig(policy, go1().folded_pose)
    assert "call stand first" in rig.refusal()
    assert rig.machine.request("stand").accepted
    assert rig.run(3.2).identify(5.0).machine.mode is Mode.IDENTIFYING


@pytest.mark.parametrize("height", [0.3, 0.34])
def test_feet_that_meet_the_floor_stop_it(policy, height):
    rig = Rig(policy, symmetric_pose((0.0, 0.9, -1.8)), height).identify(15.0)
    assert "touches something" in rig.machine.stop_cause
    assert rig.damps()
    assert max(snapshot.foot_load.max() for snapshot in rig.snapshots) < 0.7 * 9.81 * go1().mass


def test_a_hand_on_a_leg_stops_it_in_a_tenth_of_a_second(policy):
    rig = Rig(policy).identify(4.5)
    rig.extra_torque[4] = 6.0  # 20 N at the foot
    assert "FL_thigh_joint needs over 4 N m" in rig.run(0.1).machine.stop_cause


def test_a_leg_that_does_not_follow_stops_it_before_it_can_meet_another(policy):
    rig, strength = Rig(policy).identify(0.01), np.where(np.arange(12) == 3, 0.0, 1.0)
    motors = dataclasses.replace(go1().motors, strength=strength)
    rig.simulator.place(
        dataclasses.replace(HELD, variation=Variation(motors=motors)), Start(0.8, LEVEL, DANGLING)
    )
    assert "FL_hip_joint has left the range" in rig.run(4.1).machine.stop_cause


@pytest.mark.parametrize(
    ("name", "mode"), [("estop", Mode.EMERGENCY_STOP), ("lie_down", Mode.PASSIVE)]
)
def test_a_stop_or_lie_down_damps_at_once(policy, name, mode):
    rig = Rig(policy).identify(1.0)
    assert rig.machine.request(name).accepted
    assert (rig.run(0.01).machine.mode, rig.damps()) == (mode, True)
