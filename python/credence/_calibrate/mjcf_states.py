"""The state that a run of a MuJoCo model starts from, and the columns that tell of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from credence._calibrate.logs import Array
from credence._calibrate.mjcf_history import History
from credence._calibrate.mjcf_parameters import library, spellings
from credence._core import SimulatorState

# How far from the model's own pose an unmeasured position may be, in radians or metres, and how large an
# unmeasured velocity or activation.
POSITION_SPREAD, VELOCITY_SPREAD, ACTIVATION_SPREAD = 1.0, 3.0, 1.0
# By the type of a sensor's frame: its position in the data, and its rotation within its body in the model.
FRAMES = {
    "XBODY": ("xpos", ""),
    "BODY": ("xipos", "body_iquat"),
    "GEOM": ("geom_xpos", "geom_quat"),
    "SITE": ("site_xpos", "site_quat"),
}
# A pose is far from the log's start if a sensor misses by so many of its column's standard deviations.
FAR, POSE_STEPS = 3.0, 50


def first_pose(model: Any, sensors: list[int], logged: Array, spreads: Array) -> tuple[int, list[float]]:
    """A keyframe, or -1, and a `qpos` at which these entries of `sensordata` read about as a log begins."""
    mujoco = library()
    data, probe = mujoco.MjData(model), 1e-6

    def misses(qpos: Array) -> Array:
        data.qpos = qpos
        mujoco.mj_forward(model, data)
        return np.asarray(np.nan_to_num((logged - data.sensordata[sensors]) / spreads))

    def moved(qpos: Array, offsets: Array) -> Array:
        mujoco.mj_integratePos(model, qpos := qpos.copy(), offsets, 1.0)
        return qpos

    distances = []
    for key in range(-1, model.nkey):  # the model's own pose stays unless a keyframe is twice as near
        mujoco.mj_resetDataKeyframe(model, data, key)
        distances.append(np.linalg.norm(misses(data.qpos)) / (2 if key < 0 else 1))
    keyframe = int(np.argmin(distances)) - 1
    mujoco.mj_resetDataKeyframe(model, data, keyframe)
    qpos, stages = data.qpos.copy(), np.repeat(model.sensor_needstage, model.sensor_dim)[sensors]
    of_pose = stages == mujoco.mjtStage.mjSTAGE_POS
    if np.abs(misses(qpos)[of_pose]).max(initial=0) > FAR:
        for _ in range(POSE_STEPS):  # of Gauss-Newton, each the shortest, and halved until it gains
            now = misses(qpos)[of_pose]
            slopes = [(now - misses(moved(qpos, axis))[of_pose]) / probe for axis in probe * np.eye(model.nv)]
            step = np.linalg.lstsq(np.transpose(slopes), now, rcond=1e-4)[0]
            trials = (moved(qpos, step / 2**k) for k in range(12))
            better = (
                each for each in trials if np.linalg.norm(misses(each)[of_pose]) < 0.999 * np.linalg.norm(now)
            )
            if np.linalg.norm(now) < 0.01 or (found := next(better, None)) is None:
                break
            qpos = found
    return keyframe, qpos.tolist()


class Start:
    """A state is an entry of the model's own, or what a sensor reads of a pose, or an entry of a history.

    `columns` names the logged entries of `sensordata`, and `units` gives each column's in one of MuJoCo's.
    `controls` gives the size of each logged entry of `ctrl`. `pose` is as `first_pose` gives it, and `row`
    is the log's usual step.
    """

    def __init__(
        self,
        model: Any,
        columns: Mapping[int, str],
        units: Mapping[str, float],
        controls: Mapping[int, float],
        pose: tuple[int, list[float]],
        row: float,
    ) -> None:
        self._mujoco, self._model, self._columns, self._column_units = library(), model, columns, units
        self.states: list[SimulatorState] = []
        self.guesses: list[float] = []
        self._units: list[float] = []
        self._rotations: list[tuple[int, int, list[int]]] = []  # each an address in qpos, a sensor and states
        self._positions: list[tuple[int, int, int, float, int]] = []  # the same, with an axis and its sign
        home = self._mujoco.MjData(model)
        self._mujoco.mj_resetDataKeyframe(model, home, pose[0])
        home.qpos = pose[1]
        self._mujoco.mj_kinematics(model, home)
        self._home, self._origin = home.qpos.copy(), np.zeros(model.nv)
        self._offsets: dict[int, int] = {}  # the state that moves each degree of freedom from there
        told = [pair for j in range(model.njnt) for pair in self._add_position(j, home)]
        # MuJoCo's own state must be no more than its clock and what is named here.
        size = self._mujoco.mj_stateSize(model, self._mujoco.mjtState.mjSTATE_FULLPHYSICS)
        whole = size == 1 + model.nq + model.nv + model.na + model.nhistory
        self.restarts = whole and all(measured for measured, _ in told)
        self._rates = slice(len(self.states), len(self.states) + model.nv + model.na)
        for j in range(model.njnt):
            joint = model.joint(j)
            _, (column, *_) = self._sensor("JOINTVEL", j)
            names = spellings(f"joint.{joint.name or j}.qvel", joint.damping.size)
            for dof, name in enumerate(names, joint.dofadr[0]):
                self._add(name, column, home.qvel[dof], VELOCITY_SPREAD, rate_of=told[dof][1])
        for i, activation in enumerate(home.act):
            self._add(f"act[{i}]", "", activation, ACTIVATION_SPREAD)
        self._histories = [
            History(model, kind, i, row)
            for kind in ("actuator", "sensor")
            for i in np.flatnonzero(getattr(model, f"{kind}_history")[:, 0]).tolist()
        ]
        for history in self._histories:
            for k, name in enumerate(history.names):
                column = columns.get(history.first + k, "") if history.is_sensor else ""
                spread = float(bool(column)) if history.is_sensor else controls.get(history.first + k, 0)
                for age in range(history.rows if spread else 0):
                    state = self._add(f"{name}.history[{age}]", column, 0, spread)
                    history.sources[history.ages == age, k] = state

    def _add(self, name: str, column: str, guess: float, spread: float, rate_of: str = "") -> int:
        """A state that the log tells is in the log's unit."""
        unit = self._column_units.get(column or rate_of, 1.0)
        self.states.append(SimulatorState(name, column, rate_of, guess * unit, spread * unit))
        self.guesses.append(guess * unit)
        self._units.append(unit)
        return len(self.states) - 1

    def _logged(self, sensor: int) -> list[str]:
        first = self._model.sensor_adr[sensor]
        return [self._columns.get(first + k, "") for k in range(self._model.sensor_dim[sensor])]

    def _frame(self, sensor: int) -> tuple[int, str, str]:
        """The body of a sensor's frame and its entry of FRAMES, or the world if it has none."""
        kind = self._mujoco.mjtObj(self._model.sensor_objtype[sensor]).name.removeprefix("mjOBJ_")
        if kind not in FRAMES or self._model.sensor_refid[sensor] >= 0:
            return 0, "", ""
        place = self._model.sensor_objid[sensor]
        body = place if "BODY" in kind else getattr(self._model, f"{kind.lower()}_bodyid")[place]
        return (body, *FRAMES[kind])

    def _sensor(self, kind: str, joint: int) -> tuple[int, list[str]]:
        """A logged sensor of the joint, or of the frame that is nearest below it, and its columns."""
        model = self._model
        sensors = np.flatnonzero(model.sensor_type == getattr(self._mujoco.mjtSensor, f"mjSENS_{kind}"))
        for sensor in sorted(sensors.tolist(), key=lambda each: self._frame(each)[0]):
            body = self._frame(sensor)[0]
            while body > model.jnt_bodyid[joint]:
                body = model.body_parentid[body]
            fits = (
                body == model.jnt_bodyid[joint]
                if kind.startswith("FRAME")
                else model.sensor_objid[sensor] == joint
            )
            if fits and (all if kind.endswith("QUAT") else any)(self._logged(sensor)):
                return sensor, self._logged(sensor)
        return -1, [""] * 3

    def _add_position(self, j: int, home: Any) -> list[tuple[bool, str]]:
        """By degree of freedom: whether the log tells it, and the column whose rate its velocity is."""
        joint = self._model.joint(j)
        address, first, axes = joint.qposadr[0], joint.dofadr[0], joint.damping.size
        names = spellings(f"joint.{joint.name or j}.qpos", axes)
        if axes == 1:
            _, (column, *_) = self._sensor("JOINTPOS", j)
            if not column and (column := self._add_tracked_slide(j, home)):
                return [(True, column if home.xaxis[j].sum() > 0 else "")]
            self._origin[first] = home.qpos[address]
            self._offsets[first] = self._add(names[0], column, home.qpos[address], POSITION_SPREAD)
            return [(bool(column), column)]
        told = []
        for k, kind in enumerate(["FRAMEPOS", "FRAMEQUAT"] if axes == 6 else ["BALLQUAT"]):
            sensor, columns = self._sensor(kind, j)
            moves = kind == "FRAMEPOS"
            told += [(bool(column), column if moves else "") for column in columns[:3]]
            if sensor < 0:
                for i in range(3 * k, 3 * k + 3):
                    self._offsets[first + i] = self._add(names[i], "", 0, POSITION_SPREAD)
                continue
            guesses = self._position(home, sensor) if moves else [1, 0, 0, 0]
            entries = zip(
                spellings(self._model.sensor(sensor).name, len(columns)), columns, guesses, strict=True
            )
            states = [self._add(*entry, POSITION_SPREAD) for entry in entries]
            if moves:
                self._positions += [(address + i, sensor, i, 1, state) for i, state in enumerate(states)]
            else:
                self._rotations.append((address + 3 * k, sensor, states))
        return told

    def _add_tracked_slide(self, j: int, home: Any) -> str:
        """The column of a frame's position that tells a slide along one of the world's axes, if any."""
        model, axis, dof = self._model, int(np.abs(home.xaxis[j]).argmax()), self._model.jnt_dofadr[j]
        while dof >= 0 and model.jnt_type[model.dof_jntid[dof]] == self._mujoco.mjtJoint.mjJNT_SLIDE:
            dof = model.dof_parentid[dof]
        sensor, columns = self._sensor("FRAMEPOS", j)
        taken = any(state.measured_by == columns[axis] for state in self.states)
        if dof >= 0 or abs(home.xaxis[j, axis]) < 1 - 1e-12 or not columns[axis] or taken:
            return ""
        name, guess = f"{model.sensor(sensor).name}[{axis}]", self._position(home, sensor)[axis]
        state = self._add(name, columns[axis], guess, POSITION_SPREAD)
        self._positions.append((model.jnt_qposadr[j], sensor, axis, home.xaxis[j, axis], state))
        return columns[axis]

    def _position(self, data: Any, sensor: int) -> Any:
        return getattr(data, self._frame(sensor)[1])[self._model.sensor_objid[sensor]]

    def put(self, data: Any, state: Array, time: float) -> None:
        mujoco, model = self._mujoco, self._model
        state = state / self._units
        mujoco.mj_resetData(model, data)
        data.qpos[:], offsets = self._home, -self._origin
        offsets[list(self._offsets)] += state[list(self._offsets.values())]
        mujoco.mj_integratePos(model, data.qpos, offsets, 1.0)
        rates = state[self._rates]
        data.qvel[:], data.act[:] = rates[: model.nv], rates[model.nv :]
        # Balls come first, and each free body is then turned and moved until its sensors read the state.
        for address, sensor, states in self._rotations[::-1]:
            rotation, within = data.qpos[address : address + 4], np.array([1.0, 0, 0, 0])
            body, _, local = self._frame(sensor)
            if body:
                rotation[:] = within
                mujoco.mj_kinematics(model, data)
                turn = getattr(model, local)[model.sensor_objid[sensor]] if local else rotation
                mujoco.mju_mulQuat(within, data.xquat[body], turn)
            mujoco.mju_mulQuat(rotation, state[states], within * [1, -1, -1, -1])
            mujoco.mju_normalize4(rotation)
        for address, sensor, axis, sign, place in self._positions:
            mujoco.mj_kinematics(model, data)
            data.qpos[address] += sign * (state[place] - self._position(data, sensor)[axis])
        data.time = time
        for history in self._histories:
            history.put(data, state, time)
