"""What the tests of `calibrate` share."""

import numpy as np

QUICK = {"draws": 200, "seed": 1, "progress": False}


def assert_found(parameters, truth):
    for name, value in truth.items():
        found = parameters[name]
        assert abs(found["mean"] - value) < 3.5 * found["sd"] < 0.3 * value, (name, found)
        assert found["identified"] and found["q05"] < found["mean"] < found["q95"]


def held(rows, size, every=5, seed=1):
    """An action that takes a new random value so often."""
    return np.repeat(np.random.default_rng(seed).uniform(-size, size, rows), every)[:rows]


def noisy(values, sd):
    return values + np.random.default_rng(2).normal(0, sd, np.shape(values))


def kinds_of(result):
    return [warning["kind"] for warning in result.warnings]
