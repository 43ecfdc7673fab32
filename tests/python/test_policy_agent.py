"""An agent that learns a policy, what it starts from, and how the policy leaves."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import onnxruntime
import pytest
from c_model import CModel
from gymnasium import spaces
from ledge import GOOD_RETURN, SMALL, Ledge, Target

import credence


@pytest.fixture(scope="module")
def trained():
    agent = credence.ModelAgent(Ledge(), seed=1, **SMALL)
    agent.train(steps=600)
    return agent


def test_it_learns_from_dictionaries_to_stop_at_a_ledge(trained):
    assert np.mean(trained.evaluate(Ledge(), episodes=10)) > GOOD_RETURN
    history = trained.history
    assert [episode["step"] for episode in history] == list(
        np.cumsum([episode["length"] for episode in history])
    )


def test_a_loop_of_ones_own_is_the_same_as_train():
    class Fixed(Ledge):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=1)

    env = Fixed()
    own, expected = credence.ModelAgent(env, **SMALL), credence.ModelAgent(Fixed(), **SMALL)
    obs, _ = env.reset()
    for _ in range(130):
        action = own.act(obs)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        own.observe(obs, action, reward, next_obs, terminated, truncated)
        own.learn()
        obs = env.reset()[0] if terminated or truncated else next_obs
    assert own.history == expected.train(130)
    assert own.policy.act(obs) == expected.policy.act(obs)


def test_it_starts_from_an_agent_or_its_file_with_or_without_an_environment(trained, tmp_path):
    trained.save(tmp_path / "agent.safetensors")
    expected = trained.evaluate(Ledge(), episodes=2)
    for start in (trained, tmp_path / "agent.safetensors"):
        assert credence.ModelAgent(Ledge(), start=start, seed=2).evaluate(episodes=2) == expected
    alone = credence.load(tmp_path / "agent.safetensors")
    assert alone.policy.act([1, 0, 0.5]) == trained.policy.act({"light": 0, "x": np.array([0.5])})
    with pytest.raises(credence.InputError, match="without an environment"):
        alone.train(1)
    with pytest.raises(credence.InputError, match="was made for 3 observations"):
        credence.load(tmp_path / "agent.safetensors", env=gymnasium.make("Pendulum-v1"))


def random_rows():
    rng = np.random.default_rng(1)
    x, action = rng.uniform(-1, 1, 600), rng.uniform(-1, 3, 600)
    light = np.eye(2)[rng.integers(2, size=600)]
    return {"obs": np.c_[light, x], "action": action, "next_obs": np.c_[light, x + 0.1 * (action - 1)]}


def test_it_learns_offline_from_arrays_and_functions_of_a_batch():
    agent = credence.ModelAgent(
        Ledge(),
        start=random_rows(),
        reward=lambda obs, action, after: after[:, 2],
        terminated=lambda obs: obs[:, 2] > 1,
        batch=True,
        **SMALL,
    )
    agent.train_offline(updates=1000)
    assert np.mean(agent.evaluate()) > GOOD_RETURN


def test_the_report_shows_the_curve_the_returns_and_the_coverage(trained, tmp_path):
    trained.report(tmp_path / "agent.html")
    page = (tmp_path / "agent.html").read_text()
    assert all(title in page for title in ("Learning curve", "Coverage of the model"))


def choosers():
    env = Target(spaces.Discrete(3, start=4), 6)
    env.observation_space = spaces.Box(0, 5, (4,))
    return credence.ValueAgent(env, components=3), credence.ModelAgent(gymnasium.make("CartPole-v1"), **SMALL)


def test_c_and_onnx_give_the_policys_actions(trained, tmp_path):
    valuing, modelling = choosers()
    modelling.train(600)
    for number, (agent, width, first) in enumerate([(trained, 3, 0), (valuing, 4, 4), (modelling, 4, 0)]):
        agent.save(tmp_path / "agent.safetensors")
        policy = credence.load(tmp_path / "agent.safetensors").policy
        rows = np.random.default_rng(number).normal(scale=0.7, size=(200, width))
        expected = np.array([np.ravel(policy.act(row)) for row in rows])
        assert len(np.unique(expected)) > 1
        assert first == 0 or agent.policy.act(rows[0]) == first + expected[0]
        source, _ = agent.policy.export(tmp_path / f"policy{number}.c")
        for compiler, single, tolerance in [("gcc", False, 1e-9), ("clang", True, 1e-4)]:
            compiled = CModel(source, compiler, single)
            found = [compiled.call("act", row, results=[1])[0] for row in rows]
            np.testing.assert_allclose(found, expected, atol=tolerance)
        assert np.isnan(compiled.call("act", np.full(width, np.inf), results=[1])[0])  # as it was
        (graph,) = agent.policy.export(tmp_path / f"policy{number}.onnx")
        (found,) = onnxruntime.InferenceSession(graph).run(["action"], {"obs": rows.astype(np.float32)})
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_model_env_follows_the_pendulum(model, pendulum):
    obs, action, next_obs, reward = pendulum
    env = credence.ModelEnv(model, obs[:1], num_envs=64, max_episode_steps=2)
    assert isinstance(env, gymnasium.vector.VectorEnv)
    start, _ = env.reset(seed=1)
    assert env.observation_space.contains(start)
    actions = np.tile(action[0], (64, 1))
    after, rewards, terminated, truncated, _ = env.step(actions)
    np.testing.assert_allclose(after.mean(axis=0), next_obs[0], atol=0.02)
    assert rewards.mean() == pytest.approx(reward[0], abs=0.1)
    assert not terminated.any() and not truncated.any()
    assert env.step(actions)[3].all()
    np.testing.assert_array_equal(env.step(actions)[0], start)


def test_a_model_env_takes_discrete_torques_by_their_value(model, pendulum):
    def after(action_space):
        env = credence.ModelEnv(model, pendulum[0][:1], num_envs=3, action_space=action_space)
        env.reset(seed=1)
        return env.step([-1, 0, 1])[0]

    np.testing.assert_array_equal(after(spaces.Discrete(3, start=-1)), after(None))


def test_a_model_env_runs_an_identified_model():
    rng = np.random.default_rng(1)
    pump, level = rng.normal(size=400), np.zeros(400)
    for row in range(399):
        level[row + 1] = 0.8 * level[row] + 0.2 * pump[row]
    lag = credence.identify(level + 0.001 * rng.normal(size=400), pump, states=1, hidden=0)
    env = credence.ModelEnv(lag, [[0.0]], num_envs=2, reward=lambda obs, action, after: -after[0])
    env.reset(seed=1)
    env.step(np.zeros((2, 1)))
    for step in range(1, 6):
        after, rewards, *_ = env.step(np.ones((2, 1)))
        np.testing.assert_allclose(after, 1 - 0.8**step, atol=0.01)
    np.testing.assert_array_equal(rewards, -after[:, 0])


def test_the_command_trains_on_dm_control_and_counts_its_steps(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", "from credence._command import main; main()", "agent", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    result = run("cartpole-balance", "--steps", "60", "--evaluate", "1", "-o", "pole.safetensors", "--json")
    assert json.loads(result.stdout)["steps"] == 60
    assert credence.load(tmp_path / "pole.safetensors", env=credence.make_env("cartpole-balance")).steps == 30
    for name in ("Nothing-v0", "cartpole-nothing"):
        refused = run(name, "--steps", "1")
        assert refused.returncode == 2 and "othing" in refused.stderr and "Traceback" not in refused.stderr
