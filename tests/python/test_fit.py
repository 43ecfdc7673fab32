import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import credence


def test_a_fit_learns_the_pendulum(model, pendulum):
    obs, action, next_obs, _ = pendulum
    prediction = model.predict(obs, action)
    assert model.outputs == ["next_obs0", "next_obs1", "next_obs2", "reward"]
    assert prediction.mean.shape == prediction.model_sd.shape == prediction.noise_sd.shape == (1000, 4)
    error = np.sqrt(np.mean((prediction.mean[:, :3] - next_obs) ** 2, axis=0))
    assert np.all(error < 0.5 * np.std(next_obs - obs, axis=0))


def test_the_command_line_predicts_the_same_numbers(model, pendulum, command_line, tmp_path):
    obs, action, *_ = pendulum
    model.save(tmp_path / "model")
    np.savetxt(tmp_path / "ask.csv", np.hstack([obs, action]), delimiter=",", header="obs0,obs1,obs2,action0")
    table = np.loadtxt(io.StringIO(command_line("predict model ask.csv")), delimiter=",", skiprows=1)
    prediction = model.predict(obs, action)
    assert_array_equal(table[:, 0::3], prediction.mean)
    assert_array_equal(table[:, 1::3], prediction.model_sd)
    assert_array_equal(table[:, 2::3], prediction.noise_sd)


def test_the_command_line_fits_the_same_file(pendulum, quick, saved, command_line, tmp_path):
    obs, action, next_obs, _ = pendulum
    table = np.column_stack([obs, action, next_obs, np.arange(1000) // 200])
    np.savetxt(tmp_path / "log.csv", table, delimiter=",", header="c,s,w,u,c2,s2,w2,run")
    command_line(
        "fit log.csv --obs c,s,w --action u --next-obs c2,s2,w2 --episode run --history 1 "
        "--hidden 8 --components 2 --steps 30 --temperature 1 --seed 2 -o model"
    )
    columns = credence.load(tmp_path / "model").columns
    ours = credence.fit(obs, action, next_obs, columns=columns, history=1, seed=2, **quick)
    assert saved(ours) == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(
    "convert",
    [
        lambda array: array,
        lambda array: np.asfortranarray(array, dtype=float),
        lambda array: np.repeat(array.astype(float), 2, axis=0)[::2],
        lambda array: array.astype(">f8"),
        lambda array: np.broadcast_to(array.astype(float), array.shape),
        lambda array: array.tolist(),
    ],
    ids=["float32", "by column", "strided", "big-endian", "read-only", "list"],
)
def test_any_layout_gives_the_same_model(convert, pendulum, quick, saved):
    doubles = [array.astype(float) for array in pendulum]
    assert saved(credence.fit(*map(convert, pendulum), **quick)) == saved(credence.fit(*doubles, **quick))


def test_a_regression_reaches_the_exact_posterior():
    # With y = w x + b, x = ±1, noise 1 and a N(0, 1) prior, w and b are independent with variance 1 / 101.
    x = np.tile([1.0, -1.0], 50)
    options = {"hidden": (), "noise": 1.0, "prior_sd": 1.0, "standardize": False, "temperature": 1}
    model = credence.fit(inputs=x, targets=2 * x + 1, steps=3000, **options)
    prediction = model.predict([0.0, 3.0], draws=4096)
    sd = np.sqrt(np.array([1, 10]) / 101)
    assert np.all(np.abs(prediction.mean[:, 0] - np.array([1, 7]) * 100 / 101) < 0.25 * sd)
    assert_allclose(prediction.model_sd[:, 0], sd, rtol=0.15)
    assert_allclose(prediction.noise_sd, 1, rtol=1e-5)


def test_a_rollout_steps_each_draw_through_its_own_outputs(model, pendulum):
    start = pendulum[0][0]
    actions = np.random.default_rng(0).uniform(-2, 2, (5, 2, 1))
    draws = model.draws(draws=3, seed=4)
    paths = draws.rollout(start, actions)
    assert paths.shape == (len(draws), 5, 2, 4)
    assert_allclose(paths[:, :, 0], draws.outputs(np.tile(start, (5, 1)), actions[:, 0]), atol=1e-4)
    assert_allclose(paths[2, :, 1], draws.outputs(paths[2, :, 0, :3], actions[:, 1])[2], atol=1e-4)
    assert_allclose(model.rollout(start, actions[3], draws=3, seed=4), paths[:, 3], atol=1e-4)


def test_a_timed_model_scales_its_change_with_the_step(pendulum, quick):
    obs, action, next_obs, _ = pendulum
    timed = credence.fit(obs, action, next_obs, dt=0.05, **quick)
    usual = timed.predict(obs[:9], action[:9]).mean - obs[:9]
    assert_allclose(timed.predict(obs[:9], action[:9], dt=0.1).mean - obs[:9], 2 * usual, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*correlated")
def test_evaluate_agrees_with_predict(model, pendulum):
    obs, action, next_obs, reward = pendulum
    errors = model.predict(obs, action).mean - np.column_stack([next_obs, reward])
    assert_allclose(model.evaluate(*pendulum).rmse, np.sqrt(np.mean(errors**2, axis=0)), rtol=1e-4)


def test_a_start_keeps_its_model_and_settings(model, pendulum):
    more = credence.fit(*pendulum, start=model, steps=5).summary
    assert (more.steps, more.weights, more.temperature) == (5, model.summary.weights, 0.1)
    with pytest.raises(TypeError, match="hidden"):
        credence.fit(*pendulum, start=model, hidden=(4,))


def test_rows_appended_one_by_one_make_the_same_episodes(pendulum, saved):
    learners = [credence.Learner(*(a[:150] for a in pendulum), hidden=(8,), history=2) for _ in range(2)]
    for learner in learners:
        learner.train(5)
    learners[0].append(*(array[150:300] for array in pendulum))
    for row in range(150, 300):
        learners[1].append(*(array[row] for array in pendulum))
    for learner in learners:
        learner.train(20)
    assert learners[0].posterior.summary.rows == 300
    assert saved(learners[0].posterior) == saved(learners[1].posterior)
