import itertools
import time

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float32MultiArray, String

from ros_support import twist
from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.replay import replay
from soft_locomotion.graph.recording import recording_environment
from soft_locomotion.robot.description import JOINT_NAMES, go1
from soft_training.environment import Environment
from soft_training.recipe import load_recipe
from support import moving_state

# Another order than ours, and a joint that is not a leg's.
NAMES = [*sorted(JOINT_NAMES), "camera_pan_joint"]
ORDER = [JOINT_NAMES.index(name) for name in NAMES[:-1]]


def record_training_run(policy, steps):
    """Return the command, and each step's sensors, observation and target, from training."""
    recipe = load_recipe()
    steady = recipe.commands.model_copy(update={"changes_per_second": 0.0})
    recipe = recipe.model_copy(update={"episode_seconds": 1e6, "commands": steady})
    assert recipe.contract() == policy.metadata.contract
    clock_cosine = -2
    for seed in itertools.count():
        env = Environment(recipe, go1(), 1, np.random.default_rng(seed))
        # The node slows a command whose three parts together are beyond the robot's limits.
        walks = env.commands.all() and np.linalg.norm(env.commands) < 1.0
        if walks and env.observation[0, clock_cosine] == 1.0:
            break  # a walking episode whose gait clock starts at zero, as a controller's does
    run, contract = [], policy.metadata.contract
    target = np.array([contract.stand_pose], np.float32)
    for _ in range(steps):
        action, _ = policy.infer(env.observation)
        target = contract.slowed(contract.targets(action, go1()), target)  # training does not
        run.append((env.measured.of_robot(0), env.observation[0], target[0]))
        assert not env.step(contract.action_for(target, env.measured.joint_position)).terminated
    return env.commands[0].tolist(), run


def sensor_messages(state, start):
    joints, imu = JointState(name=NAMES), Imu()
    joints.position = [*state.joint_position[ORDER].tolist(), 9.0]
    joints.velocity = [*state.joint_velocity[ORDER].tolist(), 9.0]
    turn, rate = imu.orientation, imu.angular_velocity
    turn.w, turn.x, turn.y, turn.z = state.quaternion.tolist()
    rate.x, rate.y, rate.z = state.angular_velocity.tolist()
    for stamp in (joints.header.stamp, imu.header.stamp):
        stamp.sec, stamp.nanosec = divmod(round(1e9 * state.time) + int(start * 1e9), 10**9)
    return joints, imu


def test_a_training_run_gives_the_node_the_same_observations_and_targets(probe, policy):
    command, run = record_training_run(policy, 45)
    observations = probe.listen(Float32MultiArray, "controller/observation")
    targets = probe.listen(JointState, "joint_targets")
    commands = probe.listen(TwistStamped, "controller/command")
    node = probe.node
    sensors = (
        node.create_publisher(JointState, "joint_states", 10),
        node.create_publisher(Imu, "imu/data", 10),
    )
    cmd_vel, velocity = node.create_publisher(Twist, "cmd_vel", 10), twist(*command)
    node.create_publisher(String, "mode", probe.latched).publish(String(data="walking"))
    probe.start_node("controller")

    def answered(state, start, observation, patience):
        pair = sensor_messages(state, start)
        for publisher, message in zip(sensors, pair, strict=True):
            publisher.publish(message)
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            probe.executor.spin_once(0.02)
            stamps = [answers[-1].header.stamp for answers in (targets, commands) if answers]
            seen = observations[-1].data if observations else np.inf
            if stamps == [pair[0].header.stamp] * 2 and np.abs(observation - seen).max() <= 1e-5:
                return True
        return False

    # Until all topics are matched, start over: an earlier stamp resets the node.
    for start in range(1000, 900, -1):
        cmd_vel.publish(velocity)
        if answered(run[0][0], start, run[0][1], patience=0.5):
            break
    else:
        pytest.fail(f"the first observation never came, for the command {command}")
    for state, observation, target in run[1:]:
        assert answered(state, start, observation, patience=30.0)
        assert targets[-1].name == list(JOINT_NAMES)
        np.testing.assert_allclose(targets[-1].position, target, atol=1e-5)


@pytest.mark.real_time
@pytest.mark.parametrize("qos", [10, qos_profile_sensor_data], ids=["reliable", "best effort"])
def test_either_kind_of_publisher_is_heard_and_lost_and_late_samples_replay(
    probe, policy, qos, monkeypatch
):
    # As in a launch. Through ROS, the run could be over before the recorder had found the node.
    for name, value in recording_environment([]).items():
        monkeypatch.setenv(name, value)
    node, random = probe.node, np.random.default_rng(0)
    commands = probe.listen(TwistStamped, "controller/command")
    inputs = ((JointState, "joint_states"), (Imu, "imu/data"), (Twist, "cmd_vel"))
    joints, imu, cmd_vel = (node.create_publisher(kind, topic, qos) for kind, topic in inputs)
    node.create_publisher(String, "mode", probe.latched).publish(String(data="walking"))
    recorder = probe.start_node("recorder", folder="bag")
    controller = probe.start_node("controller")
    probe.until(lambda: all(p.get_subscription_count() == 2 for p in (joints, imu, cmd_vel)))
    step = 0
    while len(commands) < 100:
        step += 1
        assert step < 3000
        late = 3 * (random.random() < 0.1)
        pair = sensor_messages(moving_state((step - late) / 100), 1_800_000_000)
        cmd_vel.publish(twist(0.3 + step % 10 / 100, 0.0, 0.0))
        for publisher, message in zip((joints, imu), pair, strict=True):
            if random.random() > 0.1:
                publisher.publish(message)
        time.sleep(0.003)  # a sensor's pace, and a fast one, so that more samples are overtaken
        probe.executor.spin_once(0.0)
    controller.terminate()
    recorder.terminate()
    assert recorder.wait(30) == 0
    assert commands[-1].twist.linear.x >= 0.3

    run = read_run(probe.folder / "bag", for_replay=True)
    result = replay(run, policy)
    assert len(run.joints.time) > len(result.time) >= result.compared.sum() > 70
    assert len(run.cmd_vel.time) > 0.9 * step
    assert np.nanmax(np.abs(result.difference())) <= 1e-5
