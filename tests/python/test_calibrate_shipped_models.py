"""Over the models that Gymnasium and dm_control ship: only the named values change, here and in the file."""

import importlib.util
from pathlib import Path

import mujoco
import numpy as np
import pytest

from credence._calibrate.logs import Rows
from credence._calibrate.mjcf import MujocoAdapter
from credence._calibrate.mjcf_file import ModelFile

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

STEPS = 12
# Each field's array, the attribute that gives an element's row in it, and the column if it has several.
ARRAYS = {
    ("body", "mass"): ("body_mass", "id", ()),
    ("body", "ipos[2]"): ("body_ipos", "id", (2,)),
    ("joint", "damping"): ("dof_damping", "dofadr", ()),
    ("joint", "armature"): ("dof_armature", "dofadr", ()),
    ("joint", "stiffness"): ("jnt_stiffness", "id", ()),
    ("geom", "friction[0]"): ("geom_friction", "id", (0,)),
    ("actuator", "gear[0]"): ("actuator_gear", "id", (0,)),
}


def shipped(package, folder):
    """Found without an import, since dm_control's looks for OpenGL."""
    paths = sorted(Path(importlib.util.find_spec(package).origin).parent.glob(f"{folder}/*.xml"))
    return [pytest.param(path, id=f"{package}-{path.stem}") for path in paths]


def changed_model(path, random):
    """With one value of each field changed in MuJoCo's own arrays, and those values by name."""
    spec, values, places = mujoco.MjSpec.from_file(str(path)), {}, []
    model = spec.compile()
    for (kind, field), (array, row, column) in ARRAYS.items():
        count = model.njnt if kind == "joint" else getattr(model, f"n{kind}")
        elements = [each for i in range(kind == "body", count) if (each := getattr(model, kind)(i)).name]
        elements = [each for each in elements if kind != "joint" or each.qpos0.size == 1]
        elements = [each for each in elements if kind != "body" or each.mass[0] > 0]
        if elements:
            element = elements[random.integers(len(elements))]
            place = (np.ravel(getattr(element, row))[0], *column)
            value = getattr(model, array)[place] * random.uniform(0.7, 1.4) + random.uniform(0, 1e-3)
            values[f"{kind}.{element.name}.{field}"] = value
            places.append((array, place, value))
            if array == "body_ipos":
                spec.body(element.name).simple = False
    model = spec.compile()
    for array, place, value in places:
        getattr(model, array)[place] = value
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model, values


def stepped(model, controls, addresses):
    data, rows = mujoco.MjData(model), []
    for data.ctrl in controls:
        rows.append(data.qpos[addresses])
        mujoco.mj_step(model, data)
    return np.array(rows)


@pytest.mark.parametrize("path", shipped("gymnasium", "envs/mujoco/assets") + shipped("dm_control", "suite"))
def test_the_adapter_and_the_written_model_step_as_mujoco_does(path, tmp_path):
    random = np.random.default_rng(1)
    model, values = changed_model(path, random)
    joints = [each for j in range(model.njnt) if (each := model.joint(j)).name and each.qpos0.size == 1]
    if not joints:
        pytest.skip("a template, whose joints a program adds")
    addresses = [joint.qposadr[0] for joint in joints]
    controls = random.uniform(0.1, 0.4, (STEPS, model.nu))
    expected = stepped(model, controls, addresses)

    obs = {name: name for name in (f"joint.{joint.name}.qpos" for joint in joints)}
    actions = {name: name for name in (f"ctrl[{i}]" for i in range(model.nu))}
    adapter = MujocoAdapter(path)
    adapter.match(list(values), Rows(expected, controls, None, [STEPS], obs, actions))
    time, start = model.opt.timestep * np.arange(STEPS), np.array(adapter.guesses)
    outputs = adapter.run(np.array(list(values.values())), start, controls, time)
    np.testing.assert_allclose(outputs, expected, rtol=1e-6, atol=1e-9)

    (tmp_path / "model.xml").write_bytes(adapter.save(tmp_path, values)["model.xml"])
    saved = mujoco.MjModel.from_xml_path(str(tmp_path / "model.xml"))
    np.testing.assert_allclose(stepped(saved, controls, addresses), expected, rtol=1e-6, atol=1e-9)
    for name in dir(model):
        if name.startswith(("body_", "dof_", "jnt_", "geom_", "actuator_", "tendon_", "eq_", "key_")):
            np.testing.assert_allclose(getattr(saved, name), getattr(model, name), 1e-7, 1e-9, err_msg=name)


def test_a_written_model_that_would_simulate_otherwise_is_refused(monkeypatch, tmp_path):
    def with_a_fault(self, calibrated):
        spec = spec_of(self, calibrated)
        spec.body("upper").mass *= 1.001
        return spec

    spec_of = ModelFile.spec_of
    monkeypatch.setattr(ModelFile, "spec_of", with_a_fault)
    adapter = MujocoAdapter(Path(__file__).parents[2] / "examples/calibrate/arm.xml")
    nothing = np.empty((0, 1))
    adapter.match(["body.fore.mass"], Rows(nothing, nothing, None, [], {"q1": "q1"}, {"tau1": "tau1"}))
    with pytest.raises(ValueError, match="differs from Credence's"):
        adapter.save(tmp_path, {"body.fore.mass": 2.0})
