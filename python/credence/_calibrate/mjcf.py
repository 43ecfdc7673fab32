"""A MuJoCo model as a simulator."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from credence._calibrate.adapter import Adapter, require_module, unknown_name
from credence._calibrate.logs import Array, Rows
from credence._core import Error, InputError, SimulatorState

# What may be calibrated: the fields that MuJoCo reads as it steps, or that mj_setConst follows up.
FIELDS = {
    "body": ("mass", "inertia", "ipos", "pos"),
    "joint": ("damping", "frictionloss", "armature", "stiffness", "qpos_spring"),
    "geom": ("friction", "solref", "solimp"),
    "actuator": ("gear", "gainprm", "biasprm", "dynprm"),
    "tendon": ("damping", "frictionloss", "stiffness"),
    "opt": ("gravity", "wind", "density", "viscosity"),
}
# How far from the model's own pose an unmeasured position may be, in radians or metres, and how large an
# unmeasured velocity or activation.
POSITION_SPREAD, VELOCITY_SPREAD, ACTIVATION_SPREAD = 1.0, 3.0, 1.0
# In the model's steps: a row that is this near to one is taken to be on it.
ON_THE_GRID = 0.02
# The compiler drops the offset of a frame that has none, so a calibrated one is first moved by this.
NUDGE = 1e-4
# MJCF is written with six digits.
WRITTEN_PRECISION = 1e-4


def element_names(model: Any, kind: str) -> list[str]:
    counts = {"joint": model.njnt, "actuator": model.nu}
    count = counts[kind] if kind in counts else getattr(model, f"n{kind}")
    first = 1 if kind == "body" else 0  # the world has nothing to calibrate
    return [name for i in range(first, count) if (name := getattr(model, kind)(i).name)]


def field_of(model: Any, kind: str, element: str, field: str) -> Any:
    """A view of the model's own memory, or a number for some options."""
    if kind == "opt":
        return getattr(model.opt, field)
    if kind == "tendon":
        return getattr(model, f"tendon_{field}")[model.tendon(element).id, None]
    return getattr(getattr(model, kind)(element), field)


def spellings(name: str, size: int) -> list[str]:
    return [name] if size == 1 else [f"{name}[{i}]" for i in range(size)]


class Setting:
    """One parameter's place in a model. Without an index it is the first value, or a joint's every axis."""

    def __init__(self, model: Any, name: str) -> None:
        match = re.fullmatch(r"(\w+)\.(?:(.+)\.)?(\w+)(?:\[(\d+)\])?", name)
        self.kind, self.element, self.field, index = match.groups("") if match else ("", "", "", "")
        known = self.field in FIELDS.get(self.kind, ()) and (
            self.element == "" if self.kind == "opt" else self.element in element_names(model, self.kind)
        )
        size = np.size(field_of(model, self.kind, self.element, self.field)) if known else 0
        whole = size == 1 or (known and self.kind == "joint")
        if not (int(index) < size if index else whole):
            raise unknown_name("parameter", name, self._all(model))
        self._index = slice(int(index), int(index) + 1) if index else slice(None)

    @staticmethod
    def _all(model: Any) -> list[str]:
        return [
            spelled
            for kind, fields in FIELDS.items()
            for element in ([""] if kind == "opt" else element_names(model, kind))
            for field in fields
            for spelled in spellings(
                ".".join(filter(None, [kind, element, field])), np.size(field_of(model, kind, element, field))
            )
        ]

    def get(self, model: Any) -> float:
        return float(np.atleast_1d(field_of(model, self.kind, self.element, self.field))[self._index][0])

    def set(self, model: Any, value: float) -> None:
        place = field_of(model, self.kind, self.element, self.field)
        if np.ndim(place) == 0:
            setattr(model.opt, self.field, value)
        else:
            place[self._index] = value


def state_derived_values(spec: Any, model: Any) -> None:
    """Writes in what the compiler derives from the masses, so that it stays put when they change."""
    for actuator in spec.actuators:  # a dampratio
        actuator.biasprm = model.actuator_biasprm[actuator.id]
    for joint in spec.joints:
        if np.all(joint.springdamper > 0):
            joint.springdamper = [0, 0]
            for field in ("stiffness", "damping"):
                values = np.array(getattr(joint, field))  # newer versions hold a polynomial
                values.flat[0] = getattr(model.joint(joint.id), field)[0]
                setattr(joint, field, values)
    if spec.compiler.settotalmass > 0:
        for body in spec.bodies[1:]:
            body.explicitinertial = True
            body.fullinertia[0] = np.nan  # which is MuJoCo's "not given"
            body.mass = model.body_mass[body.id]
            for field in ("inertia", "ipos", "iquat"):
                setattr(body, field, getattr(model, f"body_{field}")[body.id])


def step_means(actions: Array, places: Array, steps: int) -> Array:
    """The mean over each of the model's steps of actions that are held from one of `places` to the next."""
    edges = np.append(places, steps + 1)
    sums = np.vstack([np.zeros(actions.shape[1]), np.cumsum(actions * np.diff(edges)[:, None], axis=0)])
    means = np.empty((steps, actions.shape[1]))
    for i, column in enumerate(sums.T):
        means[:, i] = np.diff(np.interp(np.arange(steps + 1), edges, column))
    return means


class MujocoAdapter(Adapter):
    """It keeps the model's own time step, whatever the log's, so the result holds for the model as it is."""

    def __init__(self, path: Path) -> None:
        self._mujoco = require_module("mujoco", "mujoco", "a MuJoCo model")
        self._path = path = path.absolute()
        self._original = self._compile(self._spec())
        assets = [os.fsdecode(name) for name in self._original.paths.split(b"\0") if name]
        named = {path.parent / name for name in [*self._mujoco.mju_getXMLDependencies(str(path)), *assets]}
        super().__init__(sorted({each.resolve() for each in named if each.is_file()}))
        self.step: float = self._original.opt.timestep
        self.outputs = self._sensor_names(self._original)
        self.inputs = element_names(self._original, "actuator")
        self._applied = b""
        self._rollout: Any = None

    def _spec(self) -> Any:
        try:
            return self._mujoco.MjSpec.from_file(str(self._path))
        except ValueError as error:
            raise InputError(f"{self._path}: MuJoCo cannot read it: {error}") from error

    def _compile(self, spec: Any) -> Any:
        try:
            return spec.compile()
        except ValueError as error:
            raise InputError(f"{self._path}: MuJoCo cannot compile it: {error}") from error

    def _sensor_names(self, model: Any) -> list[str]:
        names = element_names(model, "sensor")
        return [spelled for name in names for spelled in spellings(name, model.sensor(name).dim[0])]

    def match(self, parameters: Sequence[str], rows: Rows, chosen: Mapping[str, Any] | None = None) -> None:
        obs, action = rows.obs_names, rows.action_names
        self._settings = {name: Setting(self._original, name) for name in parameters}
        for name in action.values():
            if name not in self.inputs:
                raise unknown_name("actuator", name, self.inputs)
        spec = self._editable_spec()
        for name in set(obs.values()) - set(self.outputs):
            self._add_joint_sensor(spec, name)
        self._model = model = self._compile(spec)
        for name, setting in self._settings.items():
            setting.set(model, self.own_value(name))
        self._data = self._mujoco.MjData(model)
        self._actuators = [model.actuator(name).id for name in action.values()]
        sensors = {
            spelled: (model.sensor(name), i)
            for name in element_names(model, "sensor")
            for i, spelled in enumerate(spellings(name, model.sensor(name).dim[0]))
        }
        self._sensors = [sensors[name][0].adr[0] + sensors[name][1] for name in obs.values()]
        self._units = {column: 180 / np.pi if column in rows.degrees else 1.0 for column in obs}
        self._find_states({column: sensors[name][0] for column, name in obs.items()})

    def _editable_spec(self) -> Any:
        """With every calibrated inertia stated, and every calibrated frame free to move."""
        spec = self._spec()
        model = self._compile(spec)
        state_derived_values(spec, model)
        bodies = [setting for setting in self._settings.values() if setting.kind == "body"]
        if not bodies and spec.compiler.settotalmass <= 0:
            return spec
        spec.compiler.settotalmass = -1
        spec.compiler.inertiafromgeom = self._mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        for setting in bodies:
            if setting.field in ("ipos", "pos"):
                setting.set(model, setting.get(model) + NUDGE)
        spec.copy_back(model)
        return spec

    def _add_joint_sensor(self, spec: Any, name: str) -> None:
        kinds = self._mujoco.mjtSensor
        known = {
            f"joint.{joint}.{field}": (joint, kind)
            for joint in element_names(self._original, "joint")
            if self._original.joint(joint).qpos0.size == 1
            for field, kind in (("qpos", kinds.mjSENS_JOINTPOS), ("qvel", kinds.mjSENS_JOINTVEL))
        }
        if name not in known:
            raise unknown_name("sensor", name, [*self.outputs, *known])
        joint, kind = known[name]
        spec.add_sensor(name=name, type=kind, objtype=self._mujoco.mjtObj.mjOBJ_JOINT, objname=joint)

    def _find_states(self, sensors: Mapping[str, Any]) -> None:
        """A position for each degree of freedom, then the velocities, then the activations."""
        model, kinds = self._model, self._mujoco.mjtSensor
        columns = {(int(sensor.type[0]), int(sensor.objid[0])): column for column, sensor in sensors.items()}
        positions, velocities = [], []
        self._state_units = np.ones(2 * model.nv + model.na)
        self._origin = np.zeros(model.nv)  # a ball's or a free joint's position counts from the model's pose
        for j in range(model.njnt):
            joint = model.joint(j)
            name, axes = f"joint.{joint.name or j}", joint.damping.size
            position = columns.get((int(kinds.mjSENS_JOINTPOS), j), "")
            velocity = columns.get((int(kinds.mjSENS_JOINTVEL), j), "")
            guess = self._origin[joint.dofadr[0]] = joint.qpos0[0] if axes == 1 else 0.0
            # A state that the log tells is in the log's unit.
            unit, rate_unit = self._units.get(position, 1.0), self._units.get(velocity or position, 1.0)
            for spelled in spellings(f"{name}.qpos", axes):
                positions.append(SimulatorState(spelled, position, "", guess * unit, POSITION_SPREAD))
            for spelled in spellings(f"{name}.qvel", axes):
                velocities.append(SimulatorState(spelled, velocity, position, 0, VELOCITY_SPREAD * rate_unit))
            self._state_units[joint.dofadr[0]], self._state_units[model.nv + joint.dofadr[0]] = (
                unit,
                rate_unit,
            )
        activations = [SimulatorState(f"act[{i}]", spread=ACTIVATION_SPREAD) for i in range(model.na)]
        self.states = positions + velocities + activations
        self.restarts = all(state.measured_by for state in positions)

    def own_value(self, parameter: str) -> float:
        return self._settings[parameter].get(self._original)

    def _prepare(self, parameters: Array) -> None:
        mujoco, model = self._mujoco, self._model
        if self._rollout is None:  # in the process that runs it
            mujoco.set_mju_user_warning(lambda _: None)
            self._rollout = require_module("mujoco.rollout", "mujoco", "a MuJoCo model").Rollout(nthread=0)
        if parameters.tobytes() == self._applied:
            return
        self._applied = b""
        for setting, value in zip(self._settings.values(), parameters, strict=True):
            setting.set(model, value)
        mujoco.mj_resetData(model, self._data)
        mujoco.mj_setConst(model, self._data)
        self._applied = parameters.tobytes()

    def run(self, parameters: Array, state: Array, actions: Array, time: Array) -> Array:
        self._prepare(parameters)
        mujoco, model, data = self._mujoco, self._model, self._data
        state = state / self._state_units
        mujoco.mj_resetData(model, data)
        mujoco.mj_integratePos(model, data.qpos, state[: model.nv] - self._origin, 1.0)
        data.qvel[:], data.act[:] = state[model.nv : 2 * model.nv], state[2 * model.nv :]
        whole = mujoco.mjtState.mjSTATE_FULLPHYSICS
        first = np.empty((1, mujoco.mj_stateSize(model, whole)))
        mujoco.mj_getState(model, data, first[0], whole)

        places = (time - time[0]) / self.step
        nearest = np.round(places)
        on_the_grid = np.abs(places - nearest) < ON_THE_GRID
        places = np.where(on_the_grid, nearest, places)
        steps = int(np.ceil(places[-1])) + 1
        control = np.zeros((1, steps, model.nu))
        if on_the_grid.all():
            control[0][:, self._actuators] = np.repeat(actions, np.diff(nearest, append=steps).astype(int), 0)
        else:
            control[0][:, self._actuators] = step_means(actions, places, steps)
        states, sensed = np.empty((1, steps, first.shape[1])), np.empty((1, steps, model.nsensordata))
        self._rollout.rollout(
            [model], [data], first, control, nstep=steps, state=states, sensordata=sensed, skip_checks=True
        )
        # After a warning MuJoCo stops the run, and with it the clock.
        if abs(states[0, -1, 0] / self.step - steps) > 0.5 or data.warning.number.any():
            raise FloatingPointError("MuJoCo found the simulation unstable, or ran out of memory for it")
        # A step's sensors are read before it is taken.
        outputs = sensed[0][:, self._sensors] * list(self._units.values())
        below = places.astype(int)
        share = (places - below)[:, None]
        return np.asarray((1 - share) * outputs[below] + share * outputs[np.minimum(below + 1, steps - 1)])

    def save(self, folder: Path, values: Mapping[str, float]) -> dict[str, bytes]:
        spec = self._editable_spec()
        model = self._compile(spec)
        for name, setting in self._settings.items():
            setting.set(model, values[name])
        spec.copy_back(model)
        spec.comment = " Written by Credence "
        if spec.meshes or spec.textures or spec.hfields or spec.skins:
            spec.meshdir = str(self._path.parent.resolve() / spec.meshdir)
            spec.texturedir = str(self._path.parent.resolve() / spec.texturedir)
        try:
            text = spec.to_xml()
            written = self._mujoco.MjModel.from_xml_string(text)
        except ValueError as error:
            raise Error(f"MuJoCo refuses the calibrated model: {error}") from error
        for name, setting in self._settings.items():
            if not np.isclose(setting.get(written), values[name], rtol=WRITTEN_PRECISION, atol=1e-12):
                raise Error(f"the model's compiler settings change {name} from {values[name]:.6g}")
        return {"model.xml": text.encode()}
