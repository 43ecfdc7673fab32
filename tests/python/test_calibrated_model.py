"""A calibration as a model, with each kind of simulator."""

import pickle
from pathlib import Path

import mujoco
import numpy as np
import pytest

import credence

ARM = Path(__file__).parents[2] / "examples/calibrate/arm.xml"
QUIET = {"draws": 100, "threads": 1, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def tanks(p, first_obs, pump, leak=0.0):
    """The upper level is not measured."""
    upper, lower, rows = p["upper"], first_obs[0], []
    for u in pump.ravel().tolist():
        rows.append(lower)
        upper, lower = p["a"] * upper + 0.1 * u, p["b"] * lower + 0.2 * upper - leak * u * u
    return rows


def tank_log(seed, rows=200, leak=0.0):
    random = np.random.default_rng(seed)
    u = np.repeat(random.normal(size=rows // 5), 5)
    return tanks({"a": 0.9, "b": 0.7, "upper": 0.5}, [0.0], u, leak) + random.normal(0, 0.002, rows), u


def calibrated_tanks(leak=0.0):
    y, u = tank_log(1, leak=leak)
    return credence.calibrate(
        tanks, {"a": (0.8, 1), "b": (0, 0.8)}, obs=y, action=u, states={"upper": (-3, 3)}, **QUIET
    )


def arm_log(seed, rows=120):
    model, random = mujoco.MjModel.from_xml_path(str(ARM)), np.random.default_rng(seed)
    model.joint("elbow").damping = 0.2
    data, table = mujoco.MjData(model), []
    for data.ctrl in np.repeat(random.normal(0, [1.5, 0.4], (rows // 6, 2)), 6, axis=0):
        table.append([data.time, *(data.qpos + random.normal(0, 1e-4, 2)), *data.ctrl])
        mujoco.mj_step(model, data)
    return dict(zip(["t", "a", "b", "tau1", "tau2"], np.transpose(table), strict=True))


@pytest.mark.parametrize("name", ["model.safetensors", "result", "result.v2"])
def test_any_path_is_loaded_again(name, tmp_path):
    result, (y, u) = calibrated_tanks(), tank_log(2)
    result.save(tmp_path / name)
    assert (tmp_path / name).is_file() == name.endswith(".safetensors")
    loaded = credence.load(tmp_path / name, simulator=tanks)
    assert loaded.summary() == result.summary() | {"seconds": 0}
    np.testing.assert_array_equal(loaded.simulate(y, u).q05, result.simulate(y, u).q05)
    with pytest.raises(credence.InputError, match="simulator"):
        credence.load(tmp_path / name)
    with pytest.raises(credence.InputError, match="does not behave as the one that was calibrated"):
        credence.load(tmp_path / name, simulator=lambda *given: tanks(*given, leak=0.001))
    with pytest.raises(credence.InputError, match="is a function, but this simulator is a MuJoCo model"):
        credence.load(tmp_path / name, simulator=ARM)


def test_a_hybrid_is_saved_and_pickled_and_steps_as_it_simulates(tmp_path):
    physics = pickle.loads(pickle.dumps(calibrated_tanks(leak=0.02)))
    hybrid, (y, u) = (
        physics.learn_residual(states=1, hidden=2, threads=1, progress=False),
        tank_log(2, leak=0.02),
    )
    assert hybrid.free_run(y, u).rmse[0] < 0.5 * physics.free_run(y, u).rmse[0]
    hybrid.save(tmp_path / "hybrid.safetensors")
    run = hybrid.simulate(y[:50], u)
    for other in (
        credence.load(tmp_path / "hybrid.safetensors", simulator=tanks),
        pickle.loads(pickle.dumps(hybrid)),
    ):
        assert isinstance(other, credence.HybridModel) and other.physics.values == physics.values
        np.testing.assert_array_equal(other.simulate(y[:50], u).q95, run.q95)
    state = hybrid.state()
    state.estimate(y[:50], u[:50])
    np.testing.assert_allclose([state.step([each]) for each in u[50:80]], run.median[50:80], atol=1e-5)


def test_a_mujoco_model_reads_logs_as_the_first_and_is_linearised_as_mujoco_does(tmp_path):
    columns = {"obs": ["a=q1", "b=q2"], "action": ["tau1", "tau2"], "time": "t"}
    result = credence.calibrate(ARM, {"joint.elbow.damping": (0, 1)}, arm_log(1), **columns, **QUIET)
    written = result.save(tmp_path / "out")["model"]
    new = arm_log(2, 300)
    scores = result.free_run(new)
    np.testing.assert_allclose(scores.rmse, 1e-4, rtol=0.5)  # the estimate of the state adds to the noise
    for other in (credence.load(tmp_path / "out", simulator=written), pickle.loads(pickle.dumps(result))):
        np.testing.assert_allclose(other.free_run(new).rmse, scores.rmse, rtol=1e-3)
    (heavier := tmp_path / "heavier.xml").write_text(ARM.read_text().replace('mass="1"', 'mass="1.02"'))
    with pytest.raises(credence.InputError, match="does not behave"):
        credence.load(tmp_path / "out", simulator=heavier)

    state, action = result.state(draws=2), [0.5, -0.2]
    state.estimate(np.c_[new["a"], new["b"]][:70], np.c_[new["tau1"], new["tau2"]][:70])
    system = state.linearize(action)
    model = mujoco.MjModel.from_xml_path(str(ARM))
    model.joint("elbow").damping = result.values["joint.elbow.damping"]
    data, a, b = mujoco.MjData(model), np.empty((4, 4)), np.empty((4, 2))
    data.qpos, data.qvel, data.ctrl = state.vector[:2], state.vector[2:], action
    mujoco.mjd_transitionFD(model, data, 1e-6, True, a, b, None, None)
    np.testing.assert_allclose(system.A, a, atol=1e-4)
    np.testing.assert_allclose(system.B, b, atol=1e-4)
    assert state.step(action) == pytest.approx(data.qpos, abs=1e-7)


@pytest.mark.parametrize("fault", ["counter", "clipped"])
def test_a_sensor_that_wraps_or_clips_is_put_right_in_every_log(fault, tmp_path):
    def logged(seed):
        y, u = tank_log(seed, 600)
        return {"y": (y + 0.25) % 0.5 - 0.25 if fault == "counter" else np.minimum(y, 0.25), "u": u}, y

    known = {"counters": {"y": 0.5}} if fault == "counter" else {}
    names = {"obs": "y", "action": "u", "states": {"upper": (-3, 3)}, **known, **QUIET}
    bounds = {"a": (0.8, 1), "b": (0, 0.8)}
    result = credence.calibrate(tanks, bounds, logged(1)[0], **names)
    for name, truth in {"a": 0.9, "b": 0.7}.items():
        assert abs(result.values[name] - truth) < 3.5 * result.parameters[name].sd < 0.003
    result.save(tmp_path / "model.safetensors")
    new, y = logged(2)
    run = credence.load(tmp_path / "model.safetensors", simulator=tanks).simulate(new)
    assert y.max() > 0.4 and np.nanstd(run.median[:, 0] - y) == pytest.approx(0.002, rel=4 / np.sqrt(2 * 550))
