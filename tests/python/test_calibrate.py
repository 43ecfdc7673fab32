import csv
import json
import runpy
import subprocess
import sys
import time
from pathlib import Path

import h5netcdf
import mujoco
import numpy as np
import pytest
from calibrating import QUICK, assert_found
from scipy.optimize import least_squares
from scipy.signal import lfilter

import credence
from credence._calibrate.logs import rows_of_arrays

ARM = Path(__file__).parents[2] / "examples/calibrate/arm.xml"
DT = 0.05
TRUTH = {"mass": 1.3, "stiffness": 9.0, "damping": 0.7}
BOUNDS = {"mass": (0.2, 5), "stiffness": (0, 40), "damping": (0, 5)}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def spring(p, first_obs, actions, friction=0.0):
    """Of one run, or of a batch."""
    x, v = first_obs.T.tolist() if first_obs.ndim == 1 else first_obs.T
    rows = []
    for force in actions[:, 0].tolist() if first_obs.ndim == 1 else actions[..., 0].T:
        rows.append((x, v))
        v = (
            v
            + DT * (force - p["stiffness"] * x - p["damping"] * v - friction * ((v > 0) * 2 - 1)) / p["mass"]
        )
        x = x + DT * v
    return np.array(rows) if first_obs.ndim == 1 else np.transpose(rows, (2, 0, 1))


def spring_log(seed=1, rows=120, friction=0.0):
    random = np.random.default_rng(seed)
    forces = lfilter([1], [1, -0.8], random.normal(0, 2, (rows, 1)), axis=0)
    return spring(TRUTH, np.array([0.3, -0.5]), forces, friction) + random.normal(0, 0.01, (rows, 2)), forces


def command(*arguments, cwd):
    program = [sys.executable, "-c", "from credence._command import main; main()", "calibrate"]
    return subprocess.run(
        [*program, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, check=False
    )


def write_log(path, **columns):
    np.savetxt(
        path, np.column_stack(list(columns.values())), "%.9g", ",", header=",".join(columns), comments=""
    )


def test_a_function_a_batch_and_processes_give_one_result():
    y, u = zip(spring_log(1, 60), spring_log(2, 50), strict=True)
    result = credence.calibrate(spring, BOUNDS, obs=y, action=u, dt=DT, **QUICK)
    assert_found(result.summary()["parameters"], TRUTH)
    assert result.converged and result.explained and result.failures == 0 and len(result.initial_states) == 4
    for options in ({"batch": True}, {"threads": 2}):
        other = credence.calibrate(spring, BOUNDS, obs=y, action=u, dt=DT, **options, **QUICK)
        np.testing.assert_array_equal(other.draws["mass"], result.draws["mass"])


@pytest.mark.parametrize("batch", [False, True])
def test_a_function_that_throws_or_hangs_costs_only_those_particles(batch):
    def fragile(p, first_obs, actions):
        if np.any(np.greater(p["stiffness"], 30)):
            raise ArithmeticError("too stiff")
        if np.any(np.greater(p["damping"], 4.8)):
            time.sleep(600)
        return spring(p, first_obs, actions)

    y, u = spring_log()
    options = {"batch": batch, "timeout": 0.1, "starts": 3, **QUICK}  # each later start draws from the prior
    result = credence.calibrate(fragile, BOUNDS, obs=y, action=u, **options)
    assert result.failures > 5 and "failures" in [warning["kind"] for warning in result.warnings]
    assert_found(result.summary()["parameters"], TRUTH)


def test_errors_are_the_functions_own_or_name_the_cause():
    y, u = spring_log()
    with pytest.raises(KeyError, match="stiffness"):
        credence.calibrate(spring, {"mass": (0, 1)}, obs=y, action=u)
    with pytest.raises(credence.InputError, match=r"returned shape \(2, 120\)"):
        credence.calibrate(lambda *given: spring(*given).T, BOUNDS, obs=y, action=u)
    with pytest.raises(credence.InputError, match="low below high"):
        credence.calibrate(spring, {"mass": (1, 0)}, obs=y, action=u)
    with pytest.raises(credence.InputError, match="action has 100"):
        credence.calibrate(spring, BOUNDS, obs=y, action=u[:100])


def test_several_logs_may_be_vectors():
    (y, u), (y2, u2) = spring_log(1, 60), spring_log(2, 60)
    for obs in ([y, y2], [y[:, 0], y2[:, 0]]):
        rows = rows_of_arrays(obs, [u[:, 0], u2[:, 0]])
        assert rows.lengths == [60, 60] and rows.flat_actions
        np.testing.assert_array_equal(rows.action, np.vstack([u, u2]))
    rows = rows_of_arrays(list(y), list(u))  # lists of rows
    assert rows.obs.shape == (60, 2) and rows.lengths == [60] and not rows.flat_actions


def test_what_is_under_a_mask_is_missing():
    rows = rows_of_arrays(np.ma.masked_equal([1, -999, 3], -999), np.zeros(3))
    np.testing.assert_array_equal(rows.obs[:, 0], [1, np.nan, 3])


def test_a_learned_residual_makes_up_for_missing_friction():
    (y, u), (y_test, u_test) = spring_log(1, 400, friction=1), spring_log(2, 300, friction=1)
    with pytest.warns(RuntimeWarning, match="cannot explain the log"):
        result = credence.calibrate(spring, BOUNDS, obs=y, action=u, batch=True, **QUICK)
    hybrid = result.learn_residual(states=2, hidden=4, seed=1, progress=False)
    physics, both = (
        np.std((model.simulate(y_test[:50], u_test).median - y_test)[50:]) for model in (result, hybrid)
    )
    assert not result.explained and both < 0.7 * physics


def test_the_command_calibrates_a_mujoco_model_and_writes_what_others_open(tmp_path):
    truth = {"body.fore.mass": 0.6, "joint.elbow.damping": 0.05, "actuator.tau1.gear[0]": 1.4}
    text = (
        ARM.read_text().replace('-0.15" mass="1"', '-0.15" mass="0.6"').replace('"tau1"', '"tau1" gear="1.4"')
    )
    model = mujoco.MjModel.from_xml_string(text)
    model.joint("elbow").damping = 0.05
    data, random = mujoco.MjData(model), np.random.default_rng(1)
    data.qpos, data.qvel = (0.3, -0.2), (0.5, 0)
    torques, angles = np.repeat(random.normal(0, [1.5, 0.4], (12, 2)), 8, axis=0), []
    for data.ctrl in torques:
        angles.append(data.qpos + random.normal(0, 0.002, 2))
        mujoco.mj_step(model, data, 2)
    q1, q2 = np.transpose(angles)
    q1[40] = np.nan
    write_log(
        tmp_path / "arm.csv",
        t=0.02 * np.arange(96),
        q1=q1,
        **{"<b>": q2},
        u=torques[:, 0],
        tau2=torques[:, 1],
    )
    write_log(tmp_path / "rest.csv", u=np.zeros(50), tau2=np.zeros(50))
    write_log(tmp_path / "swing.csv", u=2 * np.sin(np.arange(50) / 4), tau2=np.cos(np.arange(50) / 3))
    flags = [
        ARM,
        "arm.csv",
        "-o",
        "out",
        "--obs",
        "q1,<b>=joint.elbow.qpos",
        "--action",
        "u=tau1,tau2",
        "--time",
        "t",
    ]
    unknowns = ["--parameter", *(f"{name}=0.01:2" for name in truth)]

    done = command(
        *unknowns, *flags, "--draws=200", "--rank", "rest.csv", "swing.csv", "--json", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    assert_found(answer["parameters"], truth)
    assert answer["converged"] and answer["explained"] and answer["rollouts"] > 200
    assert [warning["kind"] for warning in answer["warnings"]] == ["missing"]
    assert answer["warnings"][0]["message"] in done.stderr
    assert [rank["file"] for rank in answer["ranking"]] == ["swing.csv", "rest.csv"]

    mass = answer["parameters"]["body.fore.mass"]
    written = mujoco.MjModel.from_xml_path(str(tmp_path / "out/model.xml"))
    assert written.body("fore").mass[0] == pytest.approx(mass["value"], rel=1e-5) and written.nsensor == 2
    with open(tmp_path / "out/draws.csv") as file:
        draws = [float(row["body.fore.mass"]) for row in csv.DictReader(file)]
    assert np.mean(draws) == pytest.approx(mass["mean"])
    with h5netcdf.File(tmp_path / "out/posterior.nc") as file:
        variable = file["posterior/body.fore.mass"]
        assert variable.dimensions == ("chain", "draw") and variable[0].tolist() == draws
    page = (tmp_path / "out/report.html").read_text()
    assert "residuals of &lt;b&gt;" in page and "nan" not in page

    wrong = command(*flags, "--parameter", "body.for.mass=0:1", cwd=tmp_path)
    assert wrong.returncode == 2 and "the nearest are 'body.fore.mass'" in wrong.stderr and not wrong.stdout


def test_dry_friction_in_the_first_rows_does_not_pass_for_information():
    bench = runpy.run_path(Path(__file__).parents[2] / "bench/calibrate/arm.py")
    run, arm, correlation = bench["experiment"](32), bench["Arm"](), bench["NOISE_CORRELATION"]

    def innovations(vector):
        misses = (arm.simulate(vector, run.torques) - run.angles) / bench["NOISE_SD"]
        return np.r_[
            misses[0], (misses[1:] - correlation * misses[:-1]).ravel() / np.sqrt(1 - correlation**2)
        ]

    jacobian = least_squares(innovations, run.truth, x_scale="jac").jac
    expected = np.sqrt(np.diag(np.linalg.inv(jacobian.T @ jacobian)))[:8]
    result = bench["calibrated"](run, seed=32, threads=2)
    # The reference knows the noise, which calibrate has to estimate.
    np.testing.assert_allclose([p.sd for p in result.parameters.values()], expected, rtol=0.5)


def test_a_mujoco_model_is_not_overwritten(tmp_path):
    (tmp_path / "model.xml").write_text(ARM.read_text())
    flags = ["--parameter", "body.fore.mass=0:1", "--obs", "q1"]
    assert "would overwrite" in command("model.xml", "log.csv", "-o", ".", *flags, cwd=tmp_path).stderr
