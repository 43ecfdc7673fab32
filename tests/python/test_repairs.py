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
