"""A co-simulation FMU, of FMI 2 or 3, as a simulator."""

import json
import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from credence._calibrate.adapter import Adapter, Bounds, bounded_state, require_module, unknown_name
from credence._calibrate.logs import Array, Rows
from credence._core import InputError, SimulatorState

REALS = ("Real", "Float64", "Float32")
NUMBERS = (*REALS, "Integer", "Boolean", *(f"{u}Int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)))
# Each unmeasured state costs a roll-out in every step. An FMU with more starts from its own values.
MOST_HIDDEN_STATES = 24
# How far an unmeasured state may be from its start value, in that value or in its nominal one.
STATE_SPREAD = 3.0


class Access:
    """Reads or writes some variables, with one call for each of their types."""

    def __init__(self, variables: Sequence[Any]) -> None:
        self._groups: dict[str, tuple[list[int], list[int]]] = {}
        for place, variable in enumerate(variables):
            places, references = self._groups.setdefault(variable.type, ([], []))
            places.append(place)
            references.append(variable.valueReference)

    def write(self, instance: Any, values: Sequence[float]) -> None:
        for kind, (places, references) in self._groups.items():
            convert: Callable[[float], float] = float if kind in REALS else round
            getattr(instance, f"set{kind}")(references, [convert(values[place]) for place in places])

    def read(self, instance: Any, values: Array) -> None:
        for kind, (places, references) in self._groups.items():
            values[places] = getattr(instance, f"get{kind}")(references)


class FmuAdapter(Adapter):
    """The FMU's code is only loaded in the processes that run it."""

    def __init__(self, path: Path, step: float | None, states: Bounds) -> None:
        super().__init__([path.resolve()])
        self._fmpy = fmpy = require_module("fmpy", "fmi", "an FMU")
        self._longest_step = math.inf if step is None else step
        self._stated = states
        self._folder = tempfile.TemporaryDirectory(prefix="credence-fmu-")
        try:
            self._description = fmpy.read_model_description(path, validate=False)
            fmpy.extract(path, self._folder.name)
            platforms = fmpy.supported_platforms(path)
        except Exception as error:  # FMPy raises whatever a damaged file leads it into
            raise InputError(f"{path}: it cannot be read as an FMU ({error})") from error
        version = self._description.fmiVersion
        if self._description.coSimulation is None or version.startswith("1"):
            raise InputError(f"{path}: export it for co-simulation, with FMI 2 or 3")
        if fmpy.platform not in platforms:
            raise InputError(
                f"{path}: it has no binary for {fmpy.platform}; 'fmpy compile' builds one from its sources"
            )
        self._fmi2 = version.startswith("2")
        self._variables = {
            name: variable
            for variable in self._description.modelVariables
            if variable.type in NUMBERS and not variable.dimensions
            for name in [variable.name, *(alias.name for alias in variable.aliases)]
        }
        self.outputs = [name for name, variable in self._variables.items() if variable.causality == "output"]
        self.inputs = [name for name, variable in self._variables.items() if variable.causality == "input"]
        self._settable = [
            name
            for name, variable in self._variables.items()
            if variable.type in REALS and variable.start is not None and variable.variability != "constant"
        ]
        self._instance: Any = None
        self._message = ""

    def _find(self, what: str, names: Sequence[str], known: Sequence[str]) -> list[Any]:
        for name in names:
            if name not in known:
                raise unknown_name(what, name, known)
        return [self._variables[name] for name in names]

    def match(self, parameters: Sequence[str], rows: Rows, chosen: Mapping[str, Any] | None = None) -> None:
        obs, action = rows.obs_names, rows.action_names
        unknowns = self._find("settable variable", [*parameters, *self._stated], self._settable)
        outputs = self._find("variable", list(obs.values()), list(self._variables))
        self._inputs = Access(self._find("input", list(action.values()), self.inputs))
        self._outputs, self._width = Access(outputs), len(outputs)
        columns = {
            (each.type, each.valueReference): column for column, each in zip(obs, outputs, strict=True)
        }

        def column_of(variable: Any) -> str:
            return columns.get((variable.type, variable.valueReference), "")

        self.states = [
            bounded_state(name, bounds, column_of(self._variables[name]))
            for name, bounds in self._stated.items()
        ]
        taken = {variable.valueReference for variable in unknowns}
        own = [variable for variable in self._own_states() if variable.valueReference not in taken]
        if sum(not column_of(variable) for variable in own) > MOST_HIDDEN_STATES:
            own = [variable for variable in own if column_of(variable)]
        for variable in own:
            start = float(variable.start)
            spread = STATE_SPREAD * max(abs(start), float(variable.nominal or 1))
            low, high = float(variable.min or -math.inf), float(variable.max or math.inf)
            self.states.append(
                SimulatorState(variable.name, column_of(variable), "", start, spread, low, high)
            )
        self._unknowns = Access([*unknowns, *own])
        self._parameters = list(parameters)

    def _own_states(self) -> list[Any]:
        """What has a derivative, or is an output that starts from a stated value."""
        variables = self._description.modelVariables
        states = [variable.derivative for variable in variables if variable.derivative is not None]
        states += [
            each for each in variables if each.causality == "output" and each.variability != "discrete"
        ]
        settable = [each for each in states if each.name in self._settable and each.initial == "exact"]
        return list({variable.valueReference: variable for variable in settable}.values())

    def own_value(self, parameter: str) -> float:
        return float(self._variables[parameter].start)

    def _log(self, *arguments: Any) -> None:
        self._message = (arguments[-1] or b"").decode(errors="replace")

    def _instantiate(self) -> Any:
        """A new instance for each run, since many FMUs do not reset cleanly."""
        if self._instance is None:
            self._instance = self._fmpy.instantiate_fmu(
                self._folder.name, self._description, "CoSimulation", logger=self._log
            )
        elif self._fmi2:
            self._instance.instantiate(callbacks=self._instance.callbacks)
        else:
            self._instance.instantiate(logMessage=self._log)
        return self._instance

    def run(self, parameters: Array, state: Array, actions: Array, time: Array) -> Array:
        self._message = ""
        instance = self._instantiate()
        try:
            self._unknowns.write(instance, [*parameters, *state])
            return self._step_through(instance, actions.tolist(), time.tolist())
        except Exception as error:
            raise RuntimeError(f"{error} {self._message}".strip()) from error
        finally:
            (instance.fmi2FreeInstance if self._fmi2 else instance.fmi3FreeInstance)(instance.component)

    def _step_through(self, instance: Any, actions: list[list[float]], time: list[float]) -> Array:
        if self._fmi2:
            instance.setupExperiment(startTime=time[0])
            instance.enterInitializationMode()
        else:
            instance.enterInitializationMode(startTime=time[0])
        self._inputs.write(instance, actions[0])
        instance.exitInitializationMode()
        outputs = np.empty((len(time), self._width))
        for row, now in enumerate(time):
            self._inputs.write(instance, actions[row])
            self._outputs.read(instance, outputs[row])
            if row + 1 == len(time):
                break
            span = time[row + 1] - now
            steps = max(math.ceil(span / self._longest_step - 1e-6), 1)
            for step in range(steps):
                answer = instance.doStep(now + span * step / steps, span / steps)
                if not self._fmi2 and answer[1]:
                    raise RuntimeError(f"the FMU ended the simulation at time {now:.6g}.")
        return outputs

    def save(self, folder: Path, values: Mapping[str, float]) -> dict[str, bytes]:
        start_values = {name: values[name] for name in self._parameters}
        return {"start_values.json": json.dumps(start_values, indent=2).encode() + b"\n"}
