"""How an FMU is stepped, and the trial runs that find what its description does not say."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from credence._calibrate.logs import Array, Rows
from credence._calibrate.runners import FIRST_LIMIT
from credence._calibrate.worker import Worker
from credence._core import FoundCalibration, InputError

if TYPE_CHECKING:
    from credence._calibrate.fmu import FmuAdapter

MOST_HALVINGS = 7
# In posterior standard deviations: a change of the outputs that cannot move a parameter by more is none.
SETTLED = 0.5
# The rows of a trial before the first calibration, and at most after one.
FIRST_ROWS, MOST_ROWS = 32, 256
# The noise that a trial allows for, in an observation's standard deviations: at most, since a misfit may
# be the step's own doing, and at least, since a solver has its tolerance.
MOST_NOISE, LEAST_NOISE = 0.1, 1e-4


@dataclass(frozen=True)
class Stepping:
    step: float  # the longest, before it is halved
    constant: bool = False  # the FMU takes steps of one length only
    refinable: bool = False
    halvings: int = 0
    feedthrough: bool = False  # the outputs are read an instant after the row's action is set

    def outputs(self, run: Callable[["Stepping"], Array]) -> Array:
        """Richardson's extrapolation to a step of 0, which spares Euler's method most of its steps."""
        if not self.halvings:
            return run(self)
        return 2 * run(self) - run(replace(self, halvings=self.halvings - 1))


def call_method(adapter: Any, method: str, *arguments: Any) -> tuple[Array, None]:
    return getattr(adapter, method)(*arguments), None


class Trials:
    """Runs of the log's liveliest stretch, in a process of their own. One that fails gives NaN."""

    def __init__(
        self,
        adapter: "FmuAdapter",
        rows: Rows,
        dt: float | None,
        timeout: float | None,
        values: Array,
        found: FoundCalibration | None,
    ) -> None:
        self._adapter, self._worker, self._values, self._found = adapter, Worker(adapter), values, found
        self._limit, self._broken = max(timeout or 0, FIRST_LIMIT), False
        length, spreads = min(found.segment, MOST_ROWS) if found else FIRST_ROWS, rows.spreads()
        ends = np.cumsum(rows.lengths)
        stretches = [
            slice(begin, min(begin + length, end))
            for size, end in zip(rows.lengths, ends, strict=True)
            for begin in range(end - size, end, length)
        ]
        obs, actions = rows.filled(rows.obs), rows.filled(rows.action)
        some = max(stretches, key=lambda each: np.sum(((obs[each] - obs[each].mean(0)) / spreads) ** 2))
        self._obs, self._actions, self._time = (
            rows.obs[some],
            actions[some],
            np.concatenate(rows.clocks(dt))[some],
        )
        self._state = np.array(
            [
                np.clip(prior[0] if j is None else obs[some.start, j], *prior[2:])
                for j, prior in adapter.priors
            ]
        )
        self._noise = MOST_NOISE * spreads
        if found:  # as if the stretch stood for the whole log
            noise = [each.sd * math.sqrt(each.correlation_time) for each in found.noise]
            self._noise = np.clip(noise, LEAST_NOISE * spreads, self._noise) * math.sqrt(
                len(self._time) / ends[-1]
            )

    def _call(self, method: str, *arguments: Any) -> Any:
        if self._broken:
            return math.nan
        result, error = self._worker.call(lambda: self._limit, call_method, method, *arguments)
        self._broken = isinstance(error, TimeoutError)
        return math.nan if error else result

    def _run(self, stepping: Stepping, actions: Array | None = None, time: Array | None = None) -> Array:
        given = self._actions if actions is None else actions, self._time if time is None else time
        outputs = self._call("run_once", self._values, self._state, *given, stepping)
        return np.broadcast_to(outputs, self._obs.shape)

    def _distance(self, first: Array, second: Array) -> float:
        """The most standard deviations by which the difference could move an estimate."""
        return float(
            np.nan_to_num(np.linalg.norm((first - second) / self._noise), nan=math.inf, posinf=math.inf)
        )

    def overwritten(self, spans: Sequence[Sequence[float]]) -> list[int]:
        """The places, among the parameters and then the states, whose value does not follow what is set."""
        count, start = len(self._values), np.concatenate([self._values, self._state])
        low, high = np.transpose(spans)
        nudges = 0.01 * (np.where(start < (low + high) / 2, high, low) - start)

        def read(values: Array) -> Array:
            answer = self._call("read_back", values[:count], values[count:], self._actions, self._time)
            return np.broadcast_to(answer, start.shape)

        before = read(start + nudges)
        changes = [read(start + nudges + nudge)[i] - before[i] for i, nudge in enumerate(np.diag(nudges))]
        return [i for i, change in enumerate(changes) if abs(change) <= 1e-9 * abs(nudges[i])]

    def stepping(self, stepping: Stepping) -> Stepping:
        run = cache(self._run)
        with np.errstate(all="ignore"):
            if SETTLED < self._distance(run(stepping), self._run(stepping)) < math.inf:
                raise InputError("the FMU gives other outputs when it is run again with the same values")
            if stepping.refinable:
                stepping = self._refined(stepping, run)
            feeds = not stepping.constant and self._actions.size > 0 and self._feeds_through(stepping, run)
        return replace(stepping, feedthrough=feeds)

    def _refined(self, stepping: Stepping, run: Callable[[Stepping], Array]) -> Stepping:
        """The longest step that halving does not change, or else changes about as little as any."""
        changes: dict[Stepping, float] = {}
        for halvings in range(stepping.halvings, MOST_HALVINGS + 1):
            coarse, fine = replace(stepping, halvings=halvings), replace(stepping, halvings=halvings + 1)
            changes[coarse] = self._distance(coarse.outputs(run), fine.outputs(run))
            if changes[coarse] <= SETTLED:
                break
        least = min(changes.values())
        best = next(
            each for each, change in changes.items() if change <= (SETTLED if least <= SETTLED else 2 * least)
        )
        if best != stepping:
            # An FMU that takes its own step at each call, whatever is asked, only runs faster with more.
            hurried = self._run(replace(best, step=best.step / 2), time=(self._time + self._time[0]) / 2)
            if np.array_equal(hurried, run(best)):
                return replace(stepping, refinable=False)
        takes_no_other = least == math.inf and np.isfinite(run(stepping)).all()
        if self._found and least > SETTLED and not takes_no_other:
            self._adapter.warn(
                "step",
                "the FMU's outputs do not settle as its step is halved, so the result depends on it",
            )
        return best

    def _feeds_through(self, stepping: Stepping, run: Callable[[Stepping], Array]) -> bool:
        """Whether a row's outputs show its own action. Where that matters, a calibration lets the log say."""
        before, after = (replace(stepping, feedthrough=each) for each in (False, True))
        if not SETTLED < self._distance(before.outputs(run), after.outputs(run)) < math.inf:
            return False
        held = np.broadcast_to(self._actions[0], self._actions.shape)
        if self._distance(self._run(before, held), self._run(after, held)) > SETTLED:
            return False  # the instant's step is not harmless
        jumps = [np.diff(each.outputs(run) - self._obs, axis=0) / self._noise for each in (before, after)]
        return not self._found or bool(np.nansum(jumps[1] ** 2) <= np.nansum(jumps[0] ** 2))
