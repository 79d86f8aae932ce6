"""`make_env`, and the example that trains on it with Stable-Baselines3."""

import runpy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics

from soft_locomotion import SoftLocomotionError
from soft_locomotion.ground.files import load_ground
from soft_locomotion.importing.convert import Foreign
from soft_training import make_env
from soft_training.recipe import load_recipe
from support import ROOT

UPRIGHT = np.cos(0.4)


@pytest.fixture
def short(tmp_path):
    """Episodes of 0.5 s, and an observation that shows their time and the tilt."""
    (tmp_path / "short.yaml").write_text(
        "base: fast\nepisode_seconds: 0.5\n"
        "control: {observation: [{signal: elapsed}, {signal: up}, {signal: joint_target}]}\n"
    )
    return tmp_path / "short.yaml"


class OneRobot(gymnasium.Env):
    """Gymnasium checks only single environments."""

    def __init__(self):
        self.env = make_env(1, "mattress", recipe="fast")
        self.action_space = self.env.single_action_space
        self.observation_space = self.env.single_observation_space

    def reset(self, *, seed=None, options=None):
        observation, info = self.env.reset(seed=seed, options=options)
        self._np_random = self.env.np_random
        return observation[0], info

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action[None])
        return observation[0], reward[0], bool(terminated[0]), bool(truncated[0]), info


@pytest.mark.filterwarnings("ignore:.*(symmetric and normalized|not having a spec)")
def test_it_passes_gymnasiums_checks():
    check_env(OneRobot(), skip_render_check=True)


def test_a_seed_fixes_all_that_follows(short):
    env = make_env(8, recipe=short)

    def run(seed):
        env.action_space.seed(0)
        first = env.reset(seed=seed)[0]
        return np.array([first, *(env.step(env.action_space.sample())[0] for _ in range(60))])

    first, other, again = run(1), run(2), run(1)
    assert np.array_equal(first, again)
    assert (first[0] != other[0]).any(axis=1).all()


def test_an_episodes_last_observation_comes_first_and_the_restart_a_step_later(short):
    env = RecordEpisodeStatistics(make_env(16, "rigid", recipe=short))
    env.reset(seed=0)
    actions = np.zeros((16, 12))
    actions[:8, [2, 8]] = -6.0  # these fold their right legs, and fall
    steps = [env.step(actions) for _ in range(160)]
    *columns, infos = zip(*steps, strict=True)
    observation, reward, fell, timed_out = map(np.array, columns)
    assert all(each in env.observation_space for each in observation)
    ended, elapsed = fell | timed_out, observation[..., 0]
    assert fell[:, :8].any(axis=0).all()
    assert timed_out[:, 8:].any(axis=0).all()
    assert not (fell & timed_out).any()
    assert not (ended[1:] & ended[:-1]).any()
    assert np.array_equal(elapsed[1:] == 0.0, ended[:-1])
    assert not reward[1:][ended[:-1]].any()
    assert (observation[1:][ended[:-1], 3] > UPRIGHT).all()
    # The folded knee's target, not the next episode's.
    assert (observation[:, :8][fell[:, :8], 6] < -2.5).all()
    assert elapsed[60:][timed_out[60:]] == pytest.approx(0.5, abs=0.011)
    for info, done, times in zip(infos, ended, elapsed, strict=True):
        if done.any():  # as Gymnasium's own wrapper counts the steps
            assert info["episode"]["l"][done] == pytest.approx(100 * times[done], abs=0.01)
    assert reward[-1] == pytest.approx(
        infos[-1]["standard_reward"] + 16 * infos[-1]["barrier_reward"]
    )
    NormalizeObservation(env.unwrapped).reset(seed=0)  # it takes only this autoreset mode


def test_the_ground_the_robot_and_the_progress_are_those_asked_for(tmp_path):
    def heights(**options):
        env = make_env(32, recipe="fast", **options)
        env.reset(seed=0)
        privileged = [env.step(np.zeros((32, 12)))[4]["privileged"] for _ in range(60)][-1]
        return np.median(privileged[:, 18]), np.exp(privileged[:, 19])

    (tmp_path / "loaded.yaml").write_text("payloads: [{mass: 6.0}]\n")
    nominal = load_ground("mattress").contact_law().nominal()[0]
    height, stiffness = heights(ground="mattress")
    assert (np.abs(np.log(stiffness / nominal)) <= np.log(1.4) + 1e-4).all()
    assert heights(ground="mattress", robot=tmp_path / "loaded.yaml")[0] < height - 0.01

    grounds = "{soft_share: [[0, 0], [1, 1]], k_min: [800, 900], soil_share: 0}"
    (tmp_path / "later.yaml").write_text(f"base: fast\nground: {grounds}\n")
    env = make_env(32, recipe=tmp_path / "later.yaml")
    for env.progress, share in ((0.0, 0.0), (1.0, 1.0)):
        stiffness = np.exp(env.reset(seed=0)[1]["privileged"][:, 19])
        assert np.mean(stiffness < 2000.0) == share


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"robots": 0}, "robots should be a whole number from 1"),
        ({"robots": 2.5}, "robots should be a whole number from 1"),
        ({"robots": 10**9}, "robots"),
        ({"ground": "matress"}, "did you mean 'mattress'"),
        ({"robot": "go2"}, "go2"),
        ({"task": "walk"}, "did you mean 'walking'"),
        ({"task": "flying", "recipe": "fast"}, "is for walking, not for flying"),
    ],
)
def test_a_bad_argument_is_refused(options, message):
    with pytest.raises(SoftLocomotionError, match=message):
        make_env(**options)


def test_a_bad_step_is_refused():
    env = make_env(2, recipe="fast")
    with pytest.raises(SoftLocomotionError, match="call reset before step"):
        env.step(np.zeros((2, 12)))
    env.reset()
    with pytest.raises(SoftLocomotionError, match=r"should be \(2, 12\), not \(12,\)"):
        env.step(np.zeros(12))
    with pytest.raises(SoftLocomotionError, match="not finite"):
        env.step(np.full((2, 12), np.nan))


def test_the_manuals_loop_runs_without_torch():
    program = (ROOT / "examples" / "gymnasium_loop.py").read_text()
    program += "import sys; from soft_training import reward_term; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "gymnasium" in loaded
    assert not {"torch", "onnx"} & set(loaded)


def test_the_stable_baselines_example_gives_a_policy_that_acts_as_its_model(tmp_path):
    example = runpy.run_path(str(ROOT / "examples" / "stable_baselines.py"))
    model = example["train"](tmp_path, samples=1024, robots=16)
    imported = Foreign.load(tmp_path / "actor.onnx", str(tmp_path / "layout.yaml"), False).policy()
    assert imported.metadata.contract == load_recipe("fast").contract()
    normaliser = model.get_vec_normalize_env()
    seen = normaliser.get_original_obs()
    expected, _ = model.predict(normaliser.normalize_obs(seen), deterministic=True)
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(imported.infer(seen)[0], expected, atol=1e-5)
