"""Exported models from fit agree with the library, to 1e-4 of each output's spread."""

import shutil
import subprocess
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import pytest
from c_model import STRICT, CModel

import credence

DRAWS = {"draws": 6, "seed": 3}
ROWS = 12
SIMPLE_OPERATORS = {"MatMul", "Add", "Mul", "Tanh", "Relu", "Sigmoid", "Concat"}
KINDS = {
    "silu": {},
    "relu": {"activation": "relu", "hidden": (5, 4, 3), "likelihood": "gaussian"},
    "tanh": {"activation": "tanh", "noise": "constant"},
    "linear": {"hidden": ()},
    "known noise": {"noise": 0.1},
    "flow": {"family": "flow", "hidden": (2,), "components": 1},
    "angles": {"angles": ["obs0"], "degrees": ["obs1"], "history": 2},
    "timed": {"history": 1},
    "quaternion": {"quaternion": ["obs1", "obs2", "obs3", "obs4"], "history": 1},
    "discrete": {"columns": {"action_choices": 3}, "history": 1},
    "steady": {},
    "no action": {},
    "stops": {},
    "regression": {},
}


@dataclass
class Case:
    kind: str
    model: credence.Posterior
    rows: dict  # by the name of the export's input
    spread: np.ndarray  # of what the model predicts: each observation's change, and each target

    def ask(self, method, row=slice(None), **options):
        rows = {name: values[row] for name, values in self.rows.items()}
        if "dt" in rows:
            rows["dt"] = np.ravel(rows["dt"])
        return getattr(self.model.draws(**DRAWS), method)(
            rows.pop("inputs", rows.pop("obs", None)), **rows, **options
        )

    def c_arguments(self, row):
        obs, action, inputs, history, dt = (
            self.rows[name][row] if name in self.rows else None
            for name in ("obs", "action", "inputs", "history", "dt")
        )
        return obs, action if inputs is None else inputs, history, 0.0 if dt is None else float(dt[0])

    def check(self, exported, expected):
        assert np.shape(exported) == np.shape(expected)
        assert np.all(np.abs(exported - expected) <= 1e-4 * self.spread)


def make_rows(kind, random, count):
    obs = random.normal(size=(count, 5)) * [1, 50, 1, 1, 1] + [0, 0, 3, 0, 0]
    action = random.normal(size=(count, 2))
    if kind == "quaternion":
        obs[:, 1:] = random.normal(size=(count, 4))
        obs[:, 1:] /= np.linalg.norm(obs[:, 1:], axis=1, keepdims=True)
    if kind == "discrete":
        action = random.integers(3, size=(count, 1)).astype(float)
    if kind == "steady":
        action[:, 1] = 0.5
    if kind == "stops":
        obs[:, 0] = np.minimum(obs[:, 0], 0.5)
    return obs, action[:, :0] if kind == "no action" else action


@pytest.fixture(scope="module", params=KINDS)
def case(request):
    kind, random = request.param, np.random.default_rng(1)
    options = {"hidden": (6,), "components": 2, "steps": 40, "temperature": 1, "progress": False} | KINDS[
        kind
    ]
    obs, action = make_rows(kind, random, 400)
    next_obs = obs + 0.3 * np.sin(np.roll(obs, 1, axis=1) + action.sum(axis=1, keepdims=True))
    if kind == "quaternion":
        next_obs[:, 1:] /= np.linalg.norm(next_obs[:, 1:], axis=1, keepdims=True)
    asked, acted = make_rows(kind, random, ROWS)
    if kind == "regression":
        return Case(
            kind,
            credence.fit(inputs=obs, targets=next_obs[:, :2], **options),
            {"inputs": asked},
            next_obs[:, :2].std(axis=0),
        )
    rows = {"obs": asked} | ({"action": acted} if acted.size else {})
    if kind == "stops":
        next_obs[:, 0] = np.minimum(next_obs[:, 0], 0.5)
    if kind == "steady":
        acted[:4, 1] = [0, 1, 0.4, -3]
    if kind == "timed":
        options["dt"], rows["dt"] = random.uniform(0.1, 0.3, 400), random.uniform(0.1, 0.3, (ROWS, 1))
    if "history" in options:
        rows["history"] = np.hstack(
            [np.hstack(make_rows(kind, random, ROWS)) for _ in range(options["history"])]
        )
    reward = obs[:, 0] ** 2
    model = credence.fit(obs, action if action.size else None, next_obs, reward, **options)
    return Case(kind, model, rows, np.append((next_obs - obs).std(axis=0), reward.std()))


def check_prediction(case, exported):
    expected = case.ask("predict")
    for values, name in zip(exported, ("mean", "model_sd", "noise_sd"), strict=True):
        case.check(values, getattr(expected, name))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_c_file(case, compiler, tmp_path):
    c = CModel(case.model.export(tmp_path / "plant.c", **DRAWS)[0], compiler)
    outputs, observed, actions = (c.sizes[name] for name in ("OUTPUTS", "OBS", "ACTIONS"))
    predicted = [c.call("predict", *case.c_arguments(row), results=[outputs] * 3) for row in range(ROWS)]
    check_prediction(case, np.swapaxes(predicted, 0, 1))
    for row in range(ROWS):
        for draw in (None, 4):
            shapes = [outputs, (outputs, observed), (outputs, actions)]
            value, by_obs, by_action = c.call("linearize", draw or -1, *case.c_arguments(row), results=shapes)
            expected = case.ask("linearize", row, draw=draw)
            case.check(value, expected.value)
            case.check(by_obs.T, expected.by_obs.T)
            case.check(by_action.T, expected.by_action.T)
        if case.kind == "regression":
            continue
        obs, action, history, dt = case.c_arguments(row)
        plan = np.zeros((1, 0)) if action is None else action[None]
        rolled = case.model.rollout(obs, plan, history=history, dt=dt or None, **DRAWS)
        case.check(c.call("step", 4, obs, action, history, dt, results=[outputs])[0], rolled[4, 0])


def test_onnx(case, tmp_path):
    (path,) = case.model.export(tmp_path / "all.onnx", uncertainty=True, **DRAWS)
    onnx.checker.check_model(path, full_check=True)
    single = {name: values.astype(np.float32) for name, values in case.rows.items()}
    check_prediction(case, onnxruntime.InferenceSession(path).run(["mean", "model_sd", "noise_sd"], single))

    (path,) = case.model.export(tmp_path / "mean.onnx", **DRAWS)
    first = {name: values[:1] for name, values in single.items()}
    case.check(onnxruntime.InferenceSession(path).run(None, first)[0], case.ask("predict").mean[:1])
    operators = {node.op_type for node in onnx.load(path).graph.node}
    assert operators - SIMPLE_OPERATORS == ({"Sin", "Cos"} if case.kind == "angles" else set())


def test_casadi(case):
    function = case.model.to_casadi(uncertainty=True, **DRAWS)
    results = function(**{name: values.T for name, values in case.rows.items()})
    check_prediction(case, [results[name].full().T for name in ("mean", "model_sd", "noise_sd")])
    if "obs" in case.rows:
        slopes = function.factory("slopes", function.name_in(), ["jac:mean:obs"])
        by_obs = slopes(*(case.rows[name][5] for name in function.name_in()))
        case.check(by_obs.full().T, case.ask("linearize", 5).by_obs.T)


def test_python_control_follows_a_small_change(case):
    obs, action, history, dt = case.c_arguments(5)
    if case.kind in ("regression", "discrete", "no action"):
        with pytest.raises(credence.InputError, match="continuous"):
            case.model.to_control(action if obs is None else obs, action)
        return
    system = case.model.to_control(obs, action, history=history, dt=dt or None, **DRAWS)
    assert system.dt == (dt or True)
    assert system.output_labels == case.model.columns["obs"]
    function = case.model.to_casadi(**DRAWS)
    point = {name: values[5] for name, values in case.rows.items()}

    def next_state(changes):
        moved = point | {name: point[name] + change for name, change in changes.items() if name in point}
        newest_first = np.hstack([moved[name] for name in ("obs", "action", "history") if name in moved])
        return np.append(function(**moved)["mean"].full()[:5], newest_first[: system.nstates - 5])

    random = np.random.default_rng(2)
    x, u = 1e-7 * random.normal(size=system.nstates), 1e-7 * random.normal(size=system.ninputs)
    change = next_state({"obs": x[:5], "history": x[5:], "action": u}) - next_state({})
    np.testing.assert_allclose(change, system.A @ x + system.B @ u, atol=1e-11)


def test_python_control_at_half_a_turn_and_for_a_slow_sensor(quick):
    obs, action = make_rows("quaternion", np.random.default_rng(0), 100)
    model = credence.fit(
        obs, action, np.roll(obs, 1, axis=0), **KINDS["quaternion"] | {"history": 0}, **quick
    )
    at = [0, 0, 1, 0, 0], [0.5, 0.5]
    np.testing.assert_allclose(
        model.to_control(*at, **DRAWS).A, model.linearize(*at, **DRAWS).by_obs, atol=1e-6
    )

    u = np.repeat(np.random.default_rng(0).normal(size=400), 5)
    y = np.convolve(u, np.append(0, 0.1 * 0.9 ** np.arange(300)))[:2000]
    with pytest.warns(RuntimeWarning):
        slow = credence.fit({"y": np.repeat(y[::5], 5), "u": u}, obs=["y"], action=["u"], hidden=())
    system = slow.to_control([0], [0])
    assert (system.dt, system.A[0, 0]) == (5, pytest.approx(0.9**5, abs=1e-3))
    with pytest.warns(RuntimeWarning, match="dt of 5"):
        slow.to_casadi()


NAMES = ["*/ #error \\", 'a"b??/', "θ\n%s @tables@ xyz_", "x" * 5000]


@pytest.fixture(scope="module")
def oddly_named(quick):
    inputs = np.random.default_rng(0).normal(size=(50, 3)) + [0, 0, 1e6]
    return credence.fit(
        inputs=inputs, targets=inputs[:, 0], columns={"inputs": NAMES[:3], "targets": NAMES[3:]}, **quick
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_names_stay_text(oddly_named, compiler, tmp_path):
    c = CModel(oddly_named.export(tmp_path / "odd.c")[0], compiler)
    assert c.names("action_names", 3) + c.names("output_names", 1) == [
        name and name.encode() for name in [*NAMES[:3], None, NAMES[3], None]
    ]


@pytest.mark.parametrize(("centre", "spread"), [(1e6, 1), (0, 1e5), (100, 1)])
def test_a_column_far_from_zero_moves_rightly_or_does_not_compile(centre, spread, tmp_path):
    random, fits_a_float = np.random.default_rng(0), centre == 100
    obs = random.normal(size=(200, 2)) * [spread, 1] + [centre, 0]
    action = random.normal(size=(200, 1))
    next_obs = obs + 0.01 * action + random.normal(0, 1e-4, (200, 2))
    model = credence.fit(obs, action, next_obs, angles=["obs1"], hidden=(2,), steps=40, temperature=1)
    expected = model.predict(obs, action, **DRAWS).mean
    np.testing.assert_allclose((expected - obs)[:, 0], 0.01 * action[:, 0], atol=2e-3)

    source = model.export(tmp_path / "plant.c", **DRAWS)[0]
    done = subprocess.run(["cc", "-fsyntax-only", "-DPLANT_REAL=float", source], capture_output=True)
    assert (done.returncode == 0, b"far_from_zero_obs0" not in done.stderr) == (fits_a_float, fits_a_float)
    c = CModel(source, single=fits_a_float)
    np.testing.assert_allclose(
        c.call("predict", obs[0], action[0], None, 0.0, results=[2] * 3)[0], expected[0], atol=2e-5, rtol=0
    )

    with nullcontext() if fits_a_float else pytest.warns(RuntimeWarning, match="'obs0'.*doubles"):
        (path,) = model.export(tmp_path / "plant.onnx", uncertainty=True, **DRAWS)
    onnx.checker.check_model(path, full_check=True)
    real = np.float32 if fits_a_float else np.float64
    rows = {"obs": obs.astype(real), "action": action.astype(real)}
    np.testing.assert_allclose(
        onnxruntime.InferenceSession(path).run(["mean"], rows)[0], expected, atol=2e-5, rtol=0
    )


def test_two_models_link_into_one_microcontroller_program_without_a_heap(model, oddly_named, tmp_path):
    if not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("needs gcc-arm-none-eabi")
    sources = [
        model.export(tmp_path / "2 arms.c", draws=2)[0],
        oddly_named.export(tmp_path / "b.c", prefix="Odd")[0],
    ]
    (tmp_path / "main.c").write_text(
        '#include "2 arms.h"\n#include "b.h"\n'
        "int main(void) { double x[4] = {0}; model_2_arms_step(0, x, x, 0, 0, x);\n"
        "Odd_step(0, 0, x, 0, 0, x); return x[0] > 0; }\n"
    )
    m4 = [
        "-mcpu=cortex-m4",
        "-mfpu=fpv4-sp-d16",
        "-mfloat-abi=hard",
        "--specs=nano.specs",
        "--specs=nosys.specs",
    ]
    subprocess.run(
        ["arm-none-eabi-gcc", *STRICT, *m4, "-O2", "main.c", *sources, "-lm"], cwd=tmp_path, check=True
    )
    symbols = subprocess.check_output(["arm-none-eabi-nm", tmp_path / "a.out"], text=True)
    assert "Odd_step" in symbols
    assert "malloc" not in symbols


def test_the_command_writes_what_python_does_and_refuses_bad_requests(model, command_line, tmp_path):
    model.save(tmp_path / "model")
    command_line("export model -o plant.c --draws 2 --seed 4")
    written = (tmp_path / "plant.c").read_text()
    assert model.export(tmp_path / "plant.c", draws=2, seed=4)[0].read_text() == written

    (tmp_path / "mine.h").write_text("int mine;")
    for name, options, cause in [
        ("mine.c", {}, "did not write it"),
        ("a.cpp", {}, "end in .c or .onnx"),
        ("a.c", {"prefix": "2x"}, "must be a letter"),
        ("a.onnx", {"prefix": "x"}, "is for a C file"),
        ("a.c", {"draws": 0}, "number of draws"),
        ('a".c', {}, "plainer name"),
    ]:
        with pytest.raises(credence.InputError, match=cause):
            model.export(tmp_path / name, **options)
    assert (tmp_path / "mine.h").read_text() == "int mine;"
