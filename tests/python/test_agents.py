"""Agents that plan or learn values, and what all agents share."""

import signal

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from ledge import Ledge, Target

import credence

SMALL = {"hidden": (16,), "steps": 300, "horizon": 1, "candidates": 50, "elites": 5}
QUICK = SMALL | {"steps": 3}


def test_a_model_agent_learns_a_reward_over_shaped_actions():
    agent = credence.ModelAgent(Target(spaces.Box(-1, 1, (1, 1)), 0.5), **SMALL)
    assert agent.posterior is None
    returns = agent.run(12)
    assert np.median(returns[-3:]) > -0.3  # random actions score -2.9
    assert agent.posterior.summary.rows == 60


def test_a_model_agent_follows_the_users_reward():
    env = Target(spaces.Box(-1, 1, (1,)), 0.5)
    agent = credence.ModelAgent(env, reward=lambda obs, action, next_obs: -action[0], random_steps=5, **SMALL)
    agent.run(2)
    agent.begin_episode()
    assert agent.act(env.reset()[0]) < -0.8


def test_a_value_agent_finds_the_best_discrete_action():
    env = Target(spaces.Discrete(3, start=4), 6)
    agent = credence.ValueAgent(
        env, hidden=(), discount=0.1, value_scale=1, steps_per_row=10, noise_scale=0.1
    )
    assert agent.run(30)[-1] == 0
    assert agent.values(env.reset()[0]).mean(axis=0).argmax() == 2


def test_whole_actions_are_rounded_so_that_both_bounds_are_reached():
    env = Target(spaces.Box(0, 1, (1,), np.int64), 1)
    agent, (obs, _) = credence.ModelAgent(env), env.reset()
    assert {agent.act(obs).item() for _ in range(50)} == {0, 1}


def test_an_unfit_environment_is_named():
    with pytest.raises(TypeError, match="Box or Discrete actions"):
        credence.ValueAgent(Target(spaces.MultiBinary(2), 0))
    with pytest.raises(ValueError, match="continuous"):
        credence.ModelAgent(gymnasium.make("CartPole-v1"), horizon=20)
    with pytest.raises(ValueError, match="reward"):
        credence.ModelAgent(Target(spaces.Box(-1, 1, (1,)), np.nan)).run(1)


@pytest.mark.parametrize("option", ["hidden", "temperature"])
def test_an_agent_refuses_to_choose_what_needs_held_out_rows(option):
    with pytest.raises(credence.InputError, match=f"cannot choose {option}"):
        credence.ModelAgent(Ledge(), **{option: "auto"})


def test_a_reward_function_may_give_an_array_of_one_but_not_none():
    def returns(**options):
        return credence.ModelAgent(Ledge(), **QUICK, **options).run(4)

    expected = returns(reward=lambda obs, action, after: after[2])
    assert returns(reward=lambda obs, action, after: after[2:]) == expected
    assert returns(reward=lambda obs, action, after: after[:, 2], batch=True) == expected
    with pytest.raises(TypeError, match="reward returned None"):
        returns(reward=lambda obs, action, after: None)
    with pytest.raises(TypeError, match="reward returned 3 values, where 1 number"):
        returns(reward=lambda obs, action, after: after)


def test_seeds_have_resets_of_their_own():
    def starts(seed):
        found = []
        env = Ledge(lambda env: found.append(env.np_random.random()) if env.steps == 1 else None)
        agent = credence.ModelAgent(env, seed=seed, **QUICK, random_steps=1000)
        for _ in range(5):
            agent.run(1)
        return set(found)

    assert len(starts(1) | starts(2)) == 10


def test_neither_calls_nor_other_uses_of_the_environment_change_the_result():
    whole = credence.ModelAgent(Ledge(), **QUICK)
    whole.run(4)
    env = Ledge()
    cut = credence.ModelAgent(env, **QUICK)
    cut.run(1)
    cut.train(7)
    cut.evaluate(env, episodes=1)
    cut.train(2)
    env.reset(seed=5)
    cut.run(4 - len(cut.history))
    assert cut.history == whole.history
    assert cut.posterior == whole.posterior


def test_ctrl_c_within_a_step_waits_for_it_and_leaves_a_checkpoint(tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    env = Ledge(lambda env: signal.raise_signal(signal.SIGINT) if env.calls == 33 else None)
    with pytest.raises(KeyboardInterrupt):
        credence.ModelAgent(env, **QUICK).train(100, checkpoint=tmp_path / "agent.safetensors")
    resumed = credence.load(tmp_path / "agent.safetensors", env=Ledge())
    assert resumed.steps == 33
    assert resumed.train(67) == credence.ModelAgent(Ledge(), **QUICK).train(100)


def test_an_environments_exception_is_placed_and_no_step_is_lost():
    env = Ledge(lambda env: 1 / (env.calls - 4))
    agent = credence.ModelAgent(env, **QUICK)
    with pytest.raises(ZeroDivisionError) as raised:
        agent.train(10)
    assert raised.value.__notes__ == ["in the environment's step 4 of its episode"]
    assert agent.train(30)[0]["length"] == 3
    assert agent.steps == 33


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode))
def test_a_vector_environment_gives_whole_episodes_under_each_way_of_resetting(mode):
    env = gymnasium.vector.SyncVectorEnv([Ledge] * 3, autoreset_mode=mode)
    agent = credence.ModelAgent(env, **SMALL | {"hidden": (), "steps": 100, "horizon": 3})
    for _ in range(4):
        history = agent.train(50)
    assert 200 <= agent.steps == sum(copy.calls for copy in env.envs) < 203
    assert max(episode["length"] for episode in history) <= 20
    # A row that ran from one episode into the next would spoil an exact model.
    prediction = agent.posterior.predict([1, 0, 0.3], [2])
    assert prediction.mean[0, 2] == pytest.approx(0.4, abs=0.003)


def test_a_value_agent_learns_the_ends_that_a_file_marks(tmp_path):
    """Both choices pay 1, and the second ends the task, so at a discount of a half they are worth 2 and 1."""
    rng = np.random.default_rng(1)
    choices = (rng.random(600) < 0.3).astype(int)
    obs, after = np.ones((600, 4)), np.ones((600, 4))
    after[choices == 1] = 2
    np.savez(
        tmp_path / "log.npz",
        observations=obs,
        actions=choices,
        rewards=np.ones(600),
        next_observations=after,
        terminals=choices,
    )
    data = credence.read(tmp_path / "log.npz")
    options = {
        "hidden": (),
        "discount": 0.5,
        "value_scale": 1,
        "noise_scale": 0.1,
        "learning_rate": 0.003,
        "steps_per_row": 4,
    }
    agent = credence.ValueAgent(Target(spaces.Discrete(2), 0), start=data, components=2, **options)
    agent.learn()
    assert agent.values(obs[0]).mean(axis=0) == pytest.approx([2, 1], abs=0.1)
