"""The calls of a co-simulation FMU, in the order that the state machines of FMI 2 and 3 allow."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from credence._calibrate.adapter import SpentError, require_module
from credence._calibrate.logs import Array
from credence._core import InputError

REALS = ("Real", "Float64", "Float32")
NUMBERS = (*REALS, "Integer", "Boolean", *(f"{u}Int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)))
FATAL = 4  # the status after which no function of the FMU may be called


class Access:
    """Reads or writes those of some variables that are `wanted`, with one call for each of their types."""

    def __init__(self, variables: Sequence[Any], wanted: Callable[[Any], bool] = lambda _: True) -> None:
        self.size = len(variables)
        self._groups: dict[str, tuple[list[int], list[int]]] = {}
        for place, variable in enumerate(variables):
            if wanted(variable):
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


class Fmu:
    """Its code is loaded by the first run, so only in the processes that run it."""

    def __init__(self, path: Path) -> None:
        self._fmpy = fmpy = require_module("fmpy", "fmi", "an FMU")
        self._folder = tempfile.TemporaryDirectory(prefix="credence-fmu-")
        try:
            self.description = fmpy.read_model_description(path, validate=False)
            fmpy.extract(path, self._folder.name)
            platforms = fmpy.supported_platforms(path)
        except Exception as error:  # FMPy raises whatever a damaged file leads it into
            raise InputError(f"{path}: it cannot be read as an FMU ({error})") from error
        if self.description.coSimulation is None or self.description.fmiVersion.startswith("1"):
            raise InputError(f"{path}: export it for co-simulation, with FMI 2 or 3")
        if fmpy.platform not in platforms:
            raise InputError(
                f"{path}: it has no binary for {fmpy.platform}; 'fmpy compile' builds one from its sources"
            )
        self._fmi2 = self.description.fmiVersion.startswith("2")
        self._single = self.description.coSimulation.canBeInstantiatedOnlyOncePerProcess
        self._instance: Any = None
        self._message = ""

    def _log(self, *arguments: Any) -> None:
        self._message = (arguments[-1] or b"").decode(errors="replace")

    def _instantiate(self) -> None:
        """A new instance where the FMU allows one, since many do not reset cleanly."""
        if self._instance is None:
            self._instance = self._fmpy.instantiate_fmu(
                self._folder.name, self.description, "CoSimulation", logger=self._log
            )
        elif self._single:
            self._instance.reset()
        elif self._fmi2:
            self._instance.instantiate(callbacks=self._instance.callbacks)
        else:
            self._instance.instantiate(logMessage=self._log)

    @contextmanager
    def running(self, time: float, starts: tuple[Access, Access], values: Sequence[float]) -> Iterator[Any]:
        """The instance in step mode. `starts` are set before initialisation mode, and in it."""
        self._message, usable = "", False
        try:
            self._instantiate()
            instance, usable = self._instance, True
            starts[0].write(instance, values)
            if self._fmi2:
                instance.setupExperiment(startTime=time)
                instance.enterInitializationMode()
            else:
                instance.enterInitializationMode(startTime=time)
            starts[1].write(instance, values)
            instance.exitInitializationMode()
            yield instance
            try:
                instance.terminate()
            except Exception as error:  # the outputs stand, whether or not it tidies up
                if getattr(error, "status", FATAL) == FATAL:
                    raise
        except Exception as error:
            usable = usable and getattr(error, "status", None) != FATAL
            raise (RuntimeError if usable else SpentError)(f"{error} {self._message}".strip()) from error
        finally:
            if usable and not self._single:  # FMPy's own method would unload the library too
                (instance.fmi2FreeInstance if self._fmi2 else instance.fmi3FreeInstance)(instance.component)

    def advance(self, time: float, step: float, count: int) -> None:
        for k in range(count):
            answer = self._instance.doStep(time + k * step, step)
            if not self._fmi2 and answer[1]:
                raise RuntimeError(f"the FMU ended the simulation at time {answer[3]:.6g}.")
