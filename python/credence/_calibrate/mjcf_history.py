"""What a MuJoCo model's delayed control or sensor was before a run began."""

import math
from typing import Any

import numpy as np

from credence._calibrate.logs import Array
from credence._calibrate.mjcf_parameters import library, spellings


class History:
    """One buffer. Each signal has a state for each of the log's `rows` that the delay reaches back."""

    def __init__(self, model: Any, kind: str, index: int, row: float) -> None:
        self._mujoco, self._model, self._index, self.is_sensor = library(), model, index, kind == "sensor"
        firsts = model.sensor_adr if self.is_sensor else model.actuator_ctrladr
        size = (model.sensor_dim if self.is_sensor else model.actuator_ctrlnum)[index]
        self.first = int(firsts[index])  # in sensordata or in ctrl
        self.names = spellings(f"{kind}.{getattr(model, kind)(index).name or index}", size)
        self._period, phase = map(float, model.sensor_interval[index] if self.is_sensor else (0, 0))
        self._due = phase or -self._period  # the last sample before time 0
        spacing, samples = max(self._period, model.opt.timestep), getattr(model, f"{kind}_history")[index, 0]
        stride, reach = max(row, spacing), getattr(model, f"{kind}_delay")[index] + self._period
        ages = (np.arange(samples)[::-1] * spacing / stride + 1e-6).astype(int)  # the oldest is first
        self.rows = min(math.ceil(reach / stride - 1e-6), ages[0] + 1)
        self.ages = np.minimum(ages, self.rows - 1)
        self.sources = np.full((samples, size), -1)  # each value's state, or -1 for 0
        self._stamps: dict[int, tuple[float, Array | None, float]] = {0: (0, None, self._due)}

    def _after(self, steps: int) -> tuple[float, Array | None, float]:
        """The clock, the samples' times and when the last was due, with the rounding of an unbroken run."""
        step, samples, period = self._model.opt.timestep, len(self.ages), self._period

        def ticks(first: float, gap: float, count: int, earlier: int) -> Array:
            later = np.cumsum(np.append(first, np.full(count, gap)))
            return np.append(first - gap * np.arange(earlier, 0, -1), later)

        clock = ticks(0, step, steps, math.ceil(samples * max(period / step, 1)) + 1)
        if period <= step:
            return clock[-1], clock[-samples - 1 : -1].copy(), clock[-2]
        due = ticks(self._due, period, math.ceil(clock[-1] / period) + 1, samples)
        due = due[due <= clock[-2]][-samples:]
        return clock[-1], clock[np.searchsorted(clock, due)], due[-1]

    def put(self, data: Any, state: Array, time: float) -> None:
        steps = round(time / self._model.opt.timestep)
        if steps not in self._stamps:
            self._stamps[steps] = self._after(steps)
        data.time, times, due = self._stamps[steps]
        values = np.append(state, 0)[self.sources]
        if self.is_sensor:
            self._mujoco.mj_initSensorHistory(self._model, data, self._index, times, values, due)
        elif values.size:
            self._mujoco.mj_initCtrlHistory(self._model, data, self._index, times, values)
