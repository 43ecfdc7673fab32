"""The controller from Python and the command line, and its C against the library."""

import _thread
import json
import subprocess
import threading
from pathlib import Path

import mujoco
import numpy as np
import pytest
from c_model import STRICT

import credence

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LEVEL = 'level "a" */ <b>'
DRIVER = r"""
#include <math.h>
#include <stdio.h>
#define PUMP_DECLARATIONS_ONLY
#include "pump.c"

static pump_controller controller;

int main(void) {
  double given[5];
  while (scanf("%lf %lf %lf %lf %lf", given, given + 1, given + 2, given + 3, given + 4) == 5) {
    const pump_real obs = given[0], targets[] = {given[1], given[2]}, draw = given[3], applied = given[4];
    const pump_real lost = NAN;
    pump_real action;
    const int status = pump_step(&controller, &obs, targets, 2, &draw, 1, &action);
    if (!pump_set_action(&controller, &applied) || pump_set_action(&controller, &lost)) return 1;
    printf("%.17g %d %d ", (double)action, status, controller.state.meets_limits);
    printf("%.17g\n", (double)controller.state.risk);
  }
  return 0;
}
"""


class Tanks:
    """Two in a row, with a pump that acts two rows late and a draw from the lower one."""

    def __init__(self, seed):
        self.random, self.levels, self.pipe = np.random.default_rng(seed), np.array([0.3, 0.3]), [0.6, 0.6]

    def measure(self):
        return self.levels[1] + self.random.normal(0, 0.004)

    def move(self, pump, draw):
        self.pipe.append(pump)
        between, out = 0.15 * np.sqrt(self.levels)
        self.levels += [0.15 * self.pipe.pop(0) - between, between - out - 0.02 * draw]


@pytest.fixture(scope="module")
def log():
    tanks, rows = Tanks(1), []
    pumps, draws = np.repeat(tanks.random.uniform(0.4, 1, 50), 20), np.repeat(tanks.random.random(40), 25)
    for pump, draw in zip(pumps, draws, strict=True):
        rows.append([tanks.measure(), draw, pump])
        tanks.move(pump, draw)
    return dict(zip([LEVEL, "draw", "pump"], np.transpose(rows), strict=True))


@pytest.fixture(scope="module")
def models(log):
    options = {"obs": [LEVEL], "action": ["draw", "pump"], "progress": False}
    return {
        "identify": credence.identify(log, states=2, hidden=4, **options),
        "fit": credence.fit(log, history=4, hidden=(8,), steps=500, temperature=0.1, **options),
    }


def controller_of(model):
    return credence.Controller(model, [0], [1], rate=[0.1], limits={LEVEL: (None, 0.6)}, measured=["draw"])


@pytest.mark.parametrize(("compiler", "real"), [("gcc", "double"), ("clang", "double"), ("gcc", "float")])
@pytest.mark.parametrize("kind", ["identify", "fit"])
def test_its_c_gives_the_librarys_actions(models, kind, compiler, real, tmp_path):
    controller, tanks, given, expected = controller_of(models[kind]), Tanks(2), [], []
    targets = np.repeat([0.45, 0.8, 0.3, 0.01], 60)
    for row in range(len(targets) - 1):
        obs, draw = np.nan if row % 50 == 20 else tanks.measure(), 0.2 + 0.6 * (row > 100)
        (pump,) = controller.step([obs], {LEVEL: targets[row : row + 2]}, {"draw": draw})
        status = ["ok", "out_of_reach", "missing", "unconverged"].index(controller.status)
        given.append([obs, *targets[row : row + 2], draw, pump])
        expected.append([pump, status, controller.meets_limits, controller.risk])
        tanks.move(1.05 * pump, draw)
    given, expected = np.array(given), np.array(expected)
    assert np.nanmean(given[150:180, 0]) == pytest.approx(0.3, abs=0.01)  # it is still settling from 0.6
    assert set(expected[:, 1]) >= {0, 1, 2}

    controller.export(tmp_path / "pump.c")
    assert [path.name for path in tmp_path.iterdir()] == ["pump.c"]
    (tmp_path / "main.c").write_text(DRIVER)
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] * (compiler == "gcc")
    build = [
        compiler,
        *STRICT,
        *checks,
        "-O1",
        f"-DPUMP_REAL={real}",
        "main.c",
        "pump.c",
        "-lm",
        "-o",
        "pump",
    ]
    subprocess.run(build, cwd=tmp_path, check=True)
    lines = "\n".join(" ".join(map(str, row)) for row in given)
    found = np.loadtxt(subprocess.check_output([tmp_path / "pump"], input=lines, text=True).splitlines())
    if real == "double":
        np.testing.assert_allclose(found, expected, atol=1e-6)
    else:  # a step that gains next to nothing may be taken in one precision, and not in the other
        assert np.quantile(np.abs(found - expected)[:, 0], 0.95) < 0.002
        assert np.mean(found[:, 1:3] == expected[:, 1:3]) > 0.97


def test_the_command_writes_what_python_does(models, command_line, tmp_path):
    models["identify"].save(tmp_path / "tanks.safetensors")
    (tmp_path / "python").mkdir()
    controller = credence.Controller(
        models["identify"], [-0.5, 0], [1, 1], rate=[np.inf, 0.1], weights={"pump": 2}
    )
    controller.export(tmp_path / "python/pump.c")
    flags = (
        "--bounds pump=0:1 --bounds draw=-0.5:1 --rate pump=0.1 --weights pump=2 --report loop.html --json"
    )
    result = json.loads(command_line(f"control tanks.safetensors -o pump.c {flags}"))
    assert (tmp_path / "pump.c").read_text() == (tmp_path / "python/pump.c").read_text()
    assert (result["horizon"], result["weights"]) == (controller.horizon, controller.weights)
    assert (result["stable_share"], result["warnings"]) == (1, [])
    assert (
        "&lt;b&gt;" in (page := (tmp_path / "loop.html").read_text())
        and "<b>'" not in page
        and LEVEL not in page
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o p.c --bounds pump=0:1", "'draw' needs --bounds"),
        ("-o p.c --measured draw --bounds pump=0:", "must be finite"),
        ("-o p.c --measured draw --bounds pump=1", "LOW:HIGH"),
        ("-o p.c --measured draw --bounds pump=0:1,pump=0:2", "twice"),
        ("-o p.c --measured draw --bounds pump=0:1 --limit depth=:1", "limit on 'depth'"),
        ("-o mine.c --measured draw --bounds pump=0:1", "mine.c"),
        ("-o p.c --report ./p.c --measured draw --bounds pump=0:1", "same file"),
        ("--measured draw --bounds pump=0:1", "nothing to write"),
    ],
)
def test_the_command_refuses_bad_flags(models, flags, cause, command_line, tmp_path, capfd):
    models["identify"].save(tmp_path / "tanks.safetensors")
    (tmp_path / "mine.c").write_text("int mine;")
    with pytest.raises(subprocess.CalledProcessError, match="status 2"):
        command_line(f"control tanks.safetensors {flags}")
    assert cause in capfd.readouterr().err
    assert (tmp_path / "mine.c").read_text() == "int mine;"
    assert not (tmp_path / "p.c").exists()


def test_it_names_what_is_wrong_with_a_step(models):
    controller = controller_of(models["identify"])
    with pytest.raises(credence.InputError, match="names 'depth'"):
        controller.step([0.3], {"depth": 0.5}, {"draw": 0})
    with pytest.raises(credence.InputError, match="needs each of draw"):
        controller.step([0.3], {LEVEL: 0.5})
    with pytest.raises(credence.InputError, match="finite"):
        controller.step([0.3], {LEVEL: np.nan}, {"draw": 0})
    with pytest.raises(TypeError, match="dictionary"):
        controller.step([0.3], 0.5, {"draw": 0})


def test_what_is_under_a_mask_is_missing(models):
    controller = controller_of(models["identify"])
    controller.step(np.ma.masked_array([0.3], [True]), {LEVEL: 0.5}, {"draw": 0})
    assert controller.status == "missing"


def test_ctrl_c_ends_a_long_report(models, tmp_path):
    controller = credence.Controller(models["identify"], [0], [1], measured=["draw"], horizon=1000)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        controller.report(tmp_path / "loop.html")
    assert not (tmp_path / "loop.html").exists()


def test_nan_in_a_preview_is_a_step_without_a_target(models):
    def first_action(preview):
        controller = controller_of(models["identify"])
        return controller.step([0.3], {LEVEL: preview}, {"draw": 0})[0]

    # The pump acts two rows late, so the first targets are out of its reach whatever they are.
    assert first_action([np.nan, np.nan, 0.32]) == pytest.approx(first_action(0.32), abs=1e-4)
    assert first_action([np.nan, np.nan]) < first_action(0.32) - 0.01


def test_it_goes_on_with_another_kind_of_model(models):
    controller, tanks, levels = controller_of(models["fit"]), Tanks(3), []
    for row in range(200):
        if row == 120:
            controller.renew(models["identify"])
        tanks.move(controller.step([tanks.measure()], {LEVEL: 0.45}, {"draw": 0.5})[0] - 0.1, 0.5)
        levels.append(tanks.levels[1])
    np.testing.assert_allclose(levels[100:], 0.45, atol=3 * 0.004)
    assert controller.weights == controller_of(models["identify"]).weights


def test_it_holds_an_arm_where_that_is_unstable_though_the_middle_of_its_log_is_not():
    random, state = np.random.default_rng(1), np.zeros(2)

    def measure():
        return state + random.normal(0, [0.005, 0.02])

    def move(torque):
        for _ in range(5):
            state[:] += 0.01 * np.array([state[1], torque - 9.81 * np.sin(state[0]) - 0.5 * state[1]])

    obs, torques = [], []
    for set_point in np.repeat(random.uniform(-2.8, 2.8, 50), 30):
        obs.append(measure())
        torques.append(np.clip(15 * (set_point - obs[-1][0]) - 4 * obs[-1][1], -16, 16))
        move(torques[-1])
    model = credence.identify(np.array(obs), np.array(torques), states=2, hidden=4, progress=False)
    controller = credence.Controller(model, [-16], [16], limits={"obs0": (None, 2.2)}, horizon=150)
    for _ in range(100):
        move(controller.step(measure(), {"obs0": 2.5})[0])
        assert state[0] < 2.2
    assert state[0] > 2.15


def test_it_turns_a_calibrated_wheel_whose_simulator_wraps_its_angle():
    def wrapped(angle):
        return (angle + np.pi) % (2 * np.pi) - np.pi

    def simulate(parameters, first_obs, torques):
        rows = [first_obs]
        for torque in torques:
            speed = rows[-1][1] + 0.05 * (6 * torque - parameters["drag"] * rows[-1][1])
            rows.append([wrapped(rows[-1][0] + 0.05 * speed), speed])
        return rows

    random = np.random.default_rng(1)
    torques = np.repeat(random.uniform(-0.5, 1, 20), 10)
    obs = simulate({"drag": 2}, [0, 0], torques)[:-1] + random.normal(0, [0.005, 0.02], (200, 2))
    options = {"angles": ["obs0"], "draws": 100, "seed": 1, "progress": False}
    model = credence.calibrate(simulate, {"drag": (0.5, 5)}, obs=obs, action=torques, **options)
    controller, state = credence.Controller(model, [-1], [1]), [2.5, 0]
    for target in np.repeat([np.pi, -1, 1.5, -3], 40):  # round and round
        state = simulate({"drag": 2}, state, controller.step(state, {"obs0": target}) + 0.1)[-1]
    assert state[0] == pytest.approx(-3, abs=0.005)
    controller.reset()  # its estimate had gone on to another turn
    controller.set_action([-0.1])
    assert controller.step(state, {"obs0": state[0]})[0] == pytest.approx(-0.1, abs=0.03)


def test_it_moves_a_calibrated_mujoco_arm_out_of_its_static_friction():
    path = Path(__file__).parents[2] / "examples/calibrate/arm.xml"
    arm, random, rows = mujoco.MjModel.from_xml_path(str(path)), np.random.default_rng(1), []
    state = mujoco.MjData(arm)
    for t in np.arange(300) * 0.01:
        state.ctrl = [1.5 * np.sin(3 * t) + np.sin(11 * t), 0.5 * np.sin(7 * t)]
        rows.append([t, *(state.qpos + random.normal(0, 0.005, 2)), *state.ctrl])
        mujoco.mj_step(arm, state)
    log = dict(zip(["t", "q1", "q2", "tau1", "tau2"], np.transpose(rows), strict=True))
    columns = {"obs": ["q1", "q2"], "action": ["tau1", "tau2"], "time": "t"}
    model = credence.calibrate(path, {"body.upper.mass": (0.3, 3)}, log, threads=1, progress=False, **columns)
    controller, state = credence.Controller(model, [-8, -4], [8, 4]), mujoco.MjData(arm)
    misses = []
    for _ in range(120):
        state.ctrl = controller.step(state.qpos, {"q1": 0.5, "q2": -0.4}) + [0.3, 0]
        mujoco.mj_step(arm, state)
        misses.append(state.qpos - [0.5, -0.4])
    # Under dry friction, a controller that removes offsets hunts about its target.
    np.testing.assert_allclose(np.mean(misses[60:], axis=0), 0, atol=0.005)
    np.testing.assert_allclose(misses[60:], 0, atol=0.03)
