"""What `calibrate` returns."""

import csv
import io
import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from credence import _core
from credence._calibrate.adapter import require_module
from credence._calibrate.logs import Array, Reader, Rows, as_tables, rows_of_arrays
from credence._calibrate.runners import Runner
from credence._core import Error, InputError, StateSpaceModel

WARM_UP = 50  # rows; the most that identify reads
OUTPUTS = ("model.xml", "start_values.json", "draws.csv", "posterior.nc", "report.html", "result.json")


def prepare_folder(folder: Path, inputs: Iterable[Path]) -> None:
    """Raises InputError unless a result can be written there without replacing any of `inputs`."""
    for source in inputs:
        for path in (folder / name for name in OUTPUTS):
            if path.exists() and source.exists() and path.samefile(source):
                raise InputError(f"the output {path} would overwrite the input {source}")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but a result is a folder")
    _core.require_writable(folder / "result.json" if folder.exists() else folder)


def fields_of(item: object, *keys: str) -> dict[str, Any]:
    return {key: getattr(item, key) for key in keys}


class Calibration:
    """The posterior of a simulator's parameters, and what else the log told."""

    def __init__(
        self,
        found: _core.FoundCalibration,
        spec: _core.SimulatorSpec,
        runner: Runner,
        rows: Rows,
        reader: Reader | None,
        model: Path | None,
        logs: list[Path],
    ) -> None:
        self._found, self._spec, self._runner = found, spec, runner
        self._rows, self._reader, self._model, self._logs = rows, reader, model, logs
        self.parameters = {parameter.name: parameter for parameter in found.parameters}
        self.combinations = found.combinations
        self.noise = {noise.name: noise for noise in found.noise}
        self.initial_states = found.initial_states
        self.warnings: list[Mapping[str, Any]] = [*rows.warnings, *found.warnings]
        self.converged, self.explained, self.segment = found.converged, found.explained, found.segment
        self.rollouts, self.failures, self.seconds = found.rollouts, found.failures, found.seconds

    @property
    def values(self) -> dict[str, float]:
        """The values to simulate with."""
        return {name: parameter.value for name, parameter in self.parameters.items()}

    @property
    def draws(self) -> dict[str, Array]:
        """Equally weighted, and aligned between parameters."""
        return {name: parameter.draws for name, parameter in self.parameters.items()}

    def _rows_of(self, obs: Any, action: Any, time: Any, episode: Any) -> Rows:
        named = isinstance(obs, str | PathLike | dict | _core.Data) or hasattr(obs, "columns")
        files = isinstance(obs, list | tuple) and all(isinstance(each, str | PathLike) for each in obs)
        if action is None and (named or files):
            if self._reader is None:
                raise InputError("this calibration was made on arrays, so it takes arrays")
            return self._reader.read(obs)
        return rows_of_arrays(obs, action, time, episode, pad=True)

    def _run_free(self, rows: Rows, warm_up: int) -> Array:
        with self._runner.running():
            return self._spec.simulate(self._found, rows, warm_up)

    def simulate(
        self, obs: Any, action: Any = None, *, time: Any = None, episode: Any = None, warm_up: int = WARM_UP
    ) -> Array:
        """Runs each episode from its actions alone, and gives rows × observations.

        It takes arrays, or data with the calibration's columns. The observations are read only in the first
        `warm_up` rows, to estimate the state, and may end there.
        """
        return self._run_free(self._rows_of(obs, action, time, episode), warm_up)

    def rank_inputs(self, candidates: Sequence[ArrayLike]) -> list[_core.InputRank]:
        """Ranks planned experiments, each rows × actions at the log's step, the most informative first."""
        width = self._rows.action.shape[1]
        tables = [as_tables(f"candidate {k}", [each])[0] for k, each in enumerate(candidates)]
        for k, table in enumerate(tables):
            if table.shape[1] != width:
                raise InputError(f"candidate {k} has {table.shape[1]} columns; expected {width}")
        with self._runner.running():
            return self._spec.rank_inputs(self._found, [table.ravel().tolist() for table in tables])

    def learn_residual(self, **options: Any) -> "HybridModel":
        """Hands what the simulator misses to `identify`, which takes the options."""
        missed, inputs, _ = self._split(self._rows, WARM_UP)
        residual = _core.identify(missed, inputs, **self._rows.clock_and_episodes(), **options)
        return HybridModel(self, residual)

    def _split(self, rows: Rows, warm_up: int) -> tuple[Array, Array, Array]:
        """A residual model's observations and actions, and the simulation that they are relative to."""
        simulated = self._run_free(rows, warm_up)
        if np.isnan(simulated).all():
            raise Error("the simulator cannot run the log's episodes to their ends, so there is no residual")
        missed = rows.obs - simulated
        for j, name in enumerate(self._rows.obs_names):
            if turn := 2 * np.pi if name in self._rows.angles else 360 if name in self._rows.degrees else 0:
                missed[:, j] -= turn * np.round(missed[:, j] / turn)
        return missed, np.hstack([rows.action, simulated]), simulated

    def summary(self) -> dict[str, Any]:
        """What `credence calibrate --json` prints."""
        estimate = ("mean", "sd", "q05", "q95")
        return {
            **fields_of(self, "converged", "explained", "rollouts", "failures", "seconds", "segment"),
            "parameters": {
                n: fields_of(p, *estimate, "identified", "value") for n, p in self.parameters.items()
            },
            "combinations": [fields_of(each, "name", "parameters", *estimate) for each in self.combinations],
            "noise": {
                n: fields_of(e, "sd", "correlation", "correlation_time") for n, e in self.noise.items()
            },
            "initial_states": [
                fields_of(each, "name", "episode", "mean", "sd") for each in self.initial_states
            ],
            "warnings": self.warnings,
        }

    def __str__(self) -> str:
        width = max(len(each.name) for each in [*self.parameters.values(), *self.combinations])

        def line(each: _core.Estimate, note: str) -> str:
            interval = f"{each.q05:>11.5g} {each.q95:>11.5g}"
            return f"  {each.name:<{width}} {each.mean:>11.5g} {each.sd:>9.2g} {interval}{note}"

        lines = [f"  {'':<{width}} {'mean':>11} {'sd':>9} {'5%':>11} {'95%':>11}"]
        lines += [
            line(each, "" if each.identified else "  not identified") for each in self.parameters.values()
        ]
        lines += [line(each, "") for each in self.combinations]
        return "\n".join(lines)

    def save(self, folder: str | PathLike[str]) -> dict[str, Path]:
        """Writes the draws, the report, the summary and the calibrated model, and gives their paths."""
        folder = Path(folder)
        prepare_folder(folder, [*self._runner.adapter.inputs_read, *self._logs])
        folder.mkdir(exist_ok=True)
        messages = [warning["message"] for warning in self.warnings]
        contents = {
            "draws": ("draws.csv", self._draws_csv()),
            "summary": ("result.json", json.dumps(self.summary(), indent=2).encode() + b"\n"),
            "report": (
                "report.html",
                self._found.report(self._rows, self._model or "Calibration", self._logs, messages),
            ),
        }
        try:
            contents["arviz"] = ("posterior.nc", self._netcdf())
        except InputError as missing:
            warnings.warn(str(missing), RuntimeWarning, stacklevel=2)
        for file in self._runner.adapter.save(folder, self.values).items():
            contents["model"] = file
        paths = {key: folder / name for key, (name, _) in contents.items()}
        for key, (_, content) in contents.items():
            _core.write_file(paths[key], content)
        return paths

    def _draws_csv(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(self.parameters)
        writer.writerows(np.column_stack(list(self.draws.values())).tolist())
        return text.getvalue().encode()

    def _netcdf(self) -> bytes:
        """ArviZ's InferenceData: a group `posterior`, whose variables are chains × draws."""
        h5netcdf = require_module("h5netcdf", "arviz", "posterior.nc was not written, because it")
        image = io.BytesIO()
        with h5netcdf.File(image, "w") as file:
            group = file.create_group("posterior")
            group.attrs.update(inference_library="credence", inference_library_version=_core.__version__)
            group.dimensions = {"chain": 1, "draw": len(next(iter(self.draws.values())))}
            for axis, dimension in group.dimensions.items():
                group.create_variable(axis, (axis,), data=np.arange(dimension.size))
            for name, draws in self.draws.items():
                # A slash would open a group, and the axes' names are taken.
                variable = name.replace("/", "_") + ("_" if name in group.dimensions else "")
                group.create_variable(variable, ("chain", "draw"), data=draws[None])
        return image.getvalue()


@dataclass(frozen=True)
class HybridModel:
    """Physics plus a learned residual, whose actions are the log's and then the simulator's outputs."""

    physics: Calibration
    residual: StateSpaceModel

    def simulate(self, obs: Any, action: Any = None, *, time: Any = None, episode: Any = None) -> Array:
        """As `Calibration.simulate`, with NaN in each episode's warm-up."""
        rows = self.physics._rows_of(obs, action, time, episode)
        missed, inputs, simulated = self.physics._split(rows, WARM_UP)
        return np.asarray(
            simulated + self.residual.simulate(missed, inputs, **rows.clock_and_episodes()).median
        )
