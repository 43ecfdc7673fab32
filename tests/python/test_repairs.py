"""The checks' repairs, as Python's calls meet them."""

from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import credence

Frame = dict[str, NDArray[np.float64]]
LINEAR: dict[str, Any] = {"hidden": [], "steps": 300, "temperature": 1, "threads": 1, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def lag(seed: int) -> Frame:
    random = np.random.default_rng(seed)
    u, v = np.repeat(random.uniform(-1, 1, 150), 10), np.zeros(1500)
    for row in range(1499):
        v[row + 1] = 0.9 * v[row] + 0.1 * u[row] + 0.01 * random.normal()
    return {"v": v, "u": u}


def test_a_score_counts_the_impacts_that_read_repaired() -> None:
    model = credence.fit(lag(1), obs="v", action="u", **LINEAR)
    test = lag(2)
    test["v"][99::100] += 30
    data = credence.read(test, obs="v", action="u")
    assert len(data) == 1499 - 29
    as_arrays = model.evaluate(test["v"][:-1], test["u"][:-1], test["v"][1:])
    for given in (data, test):
        scores = model.evaluate(given)
        assert (scores.rows, scores.rmse, scores.suspect_share) == (1499, as_arrays.rmse, 0.01)
        assert scores.repaired_rmse == pytest.approx([0.01], rel=0.1)
        run = model.free_run(given)
        assert run.rmse == pytest.approx([3], rel=0.01)
        assert run.suspect_share == 0.01
        assert run.repaired_rmse[0] < 0.03
    assert as_arrays.suspect_share == 0


@pytest.mark.parametrize("stated", [{}, {"counters": {"obs0": 4096}}])
def test_a_counter_in_arrays_is_unwrapped_for_training_and_for_scores(stated: dict[str, Any]) -> None:
    random = np.random.default_rng(1)
    u = random.uniform(0, 1, 1000)
    count = np.round(np.cumsum(np.r_[0, 100 * u[:-1] + random.normal(size=999)])) % 4096
    steps = count[:-1], u[:-1], count[1:]
    model = credence.fit(*steps, **stated | LINEAR)
    assert model.columns["counters"] == {"obs0": 4096}
    assert model.evaluate(*steps).rmse[0] < 1.2  # of the noise, 1, and of rounding twice, 0.41
    identified = credence.identify(count, u, states=1, hidden=0, threads=1, progress=False, **stated)
    for each in (model, identified):
        assert each.evaluate_horizon(count, u, horizon=50).rmse[0] < 2 * 50**0.5


def test_an_angle_in_arrays_is_found() -> None:
    log = lag(1)
    angle = np.cumsum(0.1 + 0.05 * log["v"]) % (2 * np.pi)
    steps = angle[:-1], log["v"][1:], angle[1:]
    with pytest.warns(RuntimeWarning, match="wraps by 2π"):
        found = credence.fit(*steps, **LINEAR)
    assert (
        found.evaluate(*steps).rmse == credence.fit(*steps, angles=["obs0"], **LINEAR).evaluate(*steps).rmse
    )
    assert credence.fit(*steps, keep=["angle"], **LINEAR).evaluate(*steps).rmse[0] > 0.5


def test_arrays_that_were_changed_in_place_are_refused() -> None:
    log = lag(1)
    with pytest.raises(credence.InputError, match="in place"):
        credence.fit(log["v"], log["u"], log["v"], **LINEAR)


def test_a_state_follows_the_plant_beyond_its_sensors_range_and_across_a_wrap() -> None:
    log = lag(1)
    clipped = {"v": np.minimum(log["v"], 0.3), "u": log["u"]}
    for model in (
        credence.fit(clipped, obs="v", action="u", **LINEAR),
        credence.identify(clipped, obs="v", action="u", states=1, hidden=0, threads=1, progress=False),
    ):
        state = model.state()
        for row in range(30):
            state.update([min(1 - 0.9**row, 0.3)], [1.0])
        assert state.step([1.0]) == pytest.approx([1 - 0.9**30], abs=0.05)
        for _ in range(30):  # the model alone would be back at 0
            state.update([0.3], [0.0])
        assert state.step([0.0])[0] > 0.15

    count = np.cumsum(np.r_[0, 100 + 50 * log["u"][:-1]]) + np.random.default_rng(1).normal(size=1500)
    state = credence.fit(
        np.round(count[:-1]) % 4096, log["u"][:-1], np.round(count[1:]) % 4096, **LINEAR
    ).state()
    for row in range(4):
        state.update([(3900 + 100 * row) % 4096], [0.0])
    assert state.step([0.0]) == pytest.approx([4300], abs=3)


def refilled(random):
    x, u = [500], random.integers(1, 9, 2000)
    for taken in u[:-1]:
        x.append(500 if x[-1] - taken <= 5 else x[-1] - taken)
    return x, u


def emptied(random):
    x, u = [0.0], np.repeat(random.uniform(0.5, 2.5, 100), 20)
    for feed in u[:-1]:
        x.append(0 if x[-1] + 8 * feed >= 1000 else x[-1] + 8 * feed)
    return np.maximum(np.round(x + random.normal(0, 0.5, 2000)), 0), u


def bounced(random):
    """The speed of a ball that falls from 0.5 m, which is nearly π at the ground."""
    height, speed, speeds, u = 0.5, 0.0, [], np.repeat(random.uniform(-0.3, 0.3, 300), 10)
    for push in u:
        speeds.append(speed + random.normal(0, 0.02))
        for _ in range(10):
            speed += 0.001 * (push - 9.81)
            height += 0.001 * speed
            if height < 0:
                height, speed = -height, np.sqrt(9.81) * random.uniform(0.97, 1)
    return speeds, u


def alternating(random):
    x, u = [0.0], np.arange(2000) % 2 + np.repeat(random.uniform(-0.2, 0.2, 40), 50)
    for push in u[:-1]:
        x.append(0.7 * x[-1] + push + random.normal(0, 0.01))
    return x, u


def ringing(random):
    x, u = [0.0], random.normal(size=2000)
    for push in u[:-1]:
        x.append(push - 0.9 * x[-1])
    return x, u


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("system", [refilled, emptied, bounced, alternating, ringing])
@pytest.mark.parametrize("seed", range(10, 14))
def test_a_systems_own_jumps_are_left_as_logged(system, seed):
    x, u = system(np.random.default_rng(seed))
    data = credence.read({"x": np.asarray(x, float), "u": np.asarray(u, float)}, obs="x", action="u")
    assert not {"counter", "angle", "degrees"} & {warning["kind"] for warning in data.warnings}
    np.testing.assert_array_equal(data.signals["x"], x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_keep_turns_a_models_counter_off_in_its_one_step_scores():
    u = np.random.default_rng(0).integers(20, 25, 600).astype(float)
    log = {"x": np.append(0, np.cumsum(u[:-1])) % 1024, "u": u}
    model = credence.fit(log, obs="x", action="u", counters={"x": 1024}, hidden=(), progress=False)
    wraps = np.sum(np.diff(log["x"]) < 0)
    assert model.evaluate(log).rmse[0] < 1
    assert model.evaluate(log, keep="counter").rmse[0] == pytest.approx(1024 * np.sqrt(wraps / 599), rel=0.01)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_limit_beyond_a_sensors_range_still_binds_a_plan():
    log = lag(1)
    model = credence.fit({"v": np.minimum(log["v"], 0.3), "u": log["u"]}, obs="v", action="u", **LINEAR)
    planner = credence.Planner(
        [0],
        [5],
        horizon=1,
        rounds=8,
        reward=lambda obs, action, after: action[0],
        limits={"v": (None, 0.5)},
        probability=0,
    )
    # 0.9 v + 0.1 u reaches the limit at this action.
    assert planner.plan(model.draws(draws=8), [0.25]) == pytest.approx([2.75], abs=0.1)
