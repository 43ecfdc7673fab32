"""Ways to get many runs through an adapter, so that one that throws, hangs or crashes costs only itself."""

import math
import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np

from credence._calibrate.adapter import Adapter, SpentError, WrongShapeError
from credence._calibrate.logs import Array
from credence._calibrate.worker import TICK, Worker, overdue

# In seconds. Before any run has finished nothing is known, and the first may have to compile.
FIRST_LIMIT = 30.0
# A busy machine stalls for seconds, but a simulator that has hung before is likely to hang again.
PATIENT_LIMIT, SHORTEST_LIMIT = 4.0, 0.25
# An adaptive solver can be this many times slower for one particle than for most.
SLOWDOWN = 50


@dataclass(frozen=True)
class Runs:
    """Runs of one length, along the first axis of each array. Those of one particle are adjacent."""

    parameters: Array
    states: Array
    actions: Array
    time: Array

    def __getitem__(self, some: int | slice) -> "Runs":
        return Runs(self.parameters[some], self.states[some], self.actions[some], self.time[some])

    def particles(self) -> list[slice]:
        changes = np.flatnonzero((self.parameters[1:] != self.parameters[:-1]).any(axis=1)) + 1
        edges = [0, *changes.tolist(), len(self.time)]
        return [slice(begin, end) for begin, end in zip(edges, edges[1:], strict=False)]

    def through(self, adapter: Adapter) -> Array:
        with np.errstate(all="ignore"):
            return adapter.run(self.parameters, self.states, self.actions, self.time)


class TimeLimit:
    """The stated limit of one run, or else one that follows from how long runs have taken."""

    def __init__(self, stated: float | None) -> None:
        self.stated = stated
        self._row_seconds: float | None = None
        self._timeouts = 0

    def seconds(self, runs: Runs) -> float:
        if self.stated is not None:
            return self.stated * len(runs.time)
        if self._row_seconds is None:
            return FIRST_LIMIT
        least = max(PATIENT_LIMIT / (1 + self._timeouts), SHORTEST_LIMIT)
        return max(least, SLOWDOWN * self._row_seconds * runs.time.size)

    def learn(self, runs: Runs, seconds: float, error: Exception | None) -> None:
        self._timeouts += isinstance(error, TimeoutError)
        if error is None:
            now = max(seconds, 1e-9) / runs.time.size
            # A moving mean of the logarithm, which soon forgets a first call's compilation.
            self._row_seconds = (self._row_seconds or now) ** 0.8 * now**0.2


def run_each(adapter: Adapter, runs: Runs, width: int) -> tuple[Array, Exception | None]:
    """The outputs, with NaN for a run that threw, and the first exception."""
    outputs = np.full((*runs.time.shape, width), np.nan)
    first = None
    for k in range(len(outputs)):
        try:
            outputs[k] = runs[k].through(adapter)
        except (WrongShapeError, SpentError):
            raise
        except Exception as error:
            first = first or error
    return outputs, first


class Runner(ABC):
    """The batch function of the C++ core. Any thread may call it."""

    def __init__(self, adapter: Adapter, width: int, timeout: float | None) -> None:
        self.adapter = adapter
        self.first_error: Exception | None = None
        self.ever_succeeded = False
        self._width, self._limit, self._lock = width, TimeLimit(timeout), threading.Lock()

    def __call__(self, parameters: Array, states: Array, actions: Array, time: Array) -> tuple[Array, str]:
        outputs = np.full((*time.shape, self._width), np.nan)
        with self._lock:
            self._fill(Runs(parameters, states, actions, time), outputs)
        self.ever_succeeded = self.ever_succeeded or bool(np.isfinite(outputs).all(axis=(1, 2)).any())
        error = self.first_error
        text = "" if error is None else f"{type(error).__name__}: {error}"
        return outputs, text.encode(errors="replace").decode()

    def close(self) -> None:
        """Ends its processes, if it has any. The next call starts new ones."""
        return None

    def _note(self, error: Exception | None) -> None:
        self.first_error = self.first_error or error

    @abstractmethod
    def _fill(self, runs: Runs, outputs: Array) -> None: ...


class Overdue(BaseException):
    """Not an Exception, so that a simulator's own handlers let it through."""


class Watchdog:
    """On the main thread, it ends a call that hangs by a signal."""

    def __init__(self) -> None:
        self._now, self._deadline = 0.0, math.inf

    @contextmanager
    def watching(self) -> Iterator[None]:
        done, caller = threading.Event(), threading.get_ident()

        def interrupt(*_: object) -> None:
            if self._now > self._deadline:
                self._deadline = math.inf
                raise Overdue

        def watch() -> None:
            while not done.wait(TICK):
                self._now += TICK
                if self._now > self._deadline:
                    signal.pthread_kill(caller, signal.SIGUSR2)

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGUSR2, signal.signal(signal.SIGUSR2, interrupt))
                thread = threading.Thread(target=watch, daemon=True)
                thread.start()
                stack.callback(thread.join)
                stack.callback(done.set)
            yield

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        self._deadline = self._now + TICK + seconds
        try:
            yield
        finally:
            self._deadline = math.inf


class InProcess(Runner):
    """Calls a function on the caller's thread."""

    def _fill(self, runs: Runs, outputs: Array) -> None:
        watchdog = Watchdog()
        with watchdog.watching():
            for particle in runs.particles():
                own, begun = runs[particle], time.monotonic()
                try:
                    with watchdog.within(self._limit.seconds(own)):
                        outputs[particle], error = run_each(self.adapter, own, self._width)
                except Overdue:
                    error = overdue(self._limit.seconds(own))
                self._limit.learn(own, time.monotonic() - begun, error)
                self._note(error)


class Vectorised(Runner):
    """Calls a function of whole batches. One that throws is halved until the bad particles stand alone."""

    def _fill(self, runs: Runs, outputs: Array) -> None:
        # A compiler may take any time over each new shape, so only a stated limit holds.
        watchdog, seconds = Watchdog(), self._limit.stated or math.inf
        try:
            with watchdog.watching(), watchdog.within(seconds):
                outputs[:] = runs.through(self.adapter)
            return
        except WrongShapeError:
            raise
        except Overdue:
            self._note(overdue(seconds))
        except Exception as error:
            self._note(error)
        if len(particles := runs.particles()) > 1:
            middle = particles[len(particles) // 2].start
            for half in (slice(middle), slice(middle, None)):
                self._fill(runs[half], outputs[half])


class Processes(Runner):
    """Shares the particles among a pool of threads, each of which has its own `Worker`."""

    # In rows. Particles that differ only in their states, or in a delay, look like one, and are split.
    LEAST_TASK = 256

    def __init__(self, adapter: Adapter, width: int, timeout: float | None, count: int) -> None:
        super().__init__(adapter, width, timeout)
        self._count, self._owner = count, 0  # the process whose threads they are

    def close(self) -> None:
        if self._owner == os.getpid():
            self._owner = 0
            self._cancelled.set()
            self._threads.shutdown(cancel_futures=True)

    def _attempt(self, runs: Runs) -> tuple[Array | None, Exception | None]:
        worker = vars(self._local).setdefault("worker", Worker(self.adapter, self._cancelled))
        begun = time.monotonic()
        outputs, error = worker.call(lambda: self._limit.seconds(runs), run_each, runs, self._width)
        self._limit.learn(runs, time.monotonic() - begun, error)
        return outputs, error

    def _fill(self, runs: Runs, outputs: Array) -> None:
        if self._owner != os.getpid():
            self._threads, self._local = ThreadPoolExecutor(self._count), threading.local()
            self._owner, self._cancelled = os.getpid(), threading.Event()
        count, rows = runs.time.shape
        most = max(math.ceil(count / self._count), math.ceil(self.LEAST_TASK / rows))
        tasks = [
            slice(begin, min(begin + most, particle.stop))
            for particle in runs.particles()
            for begin in range(particle.start, particle.stop, most)
        ]
        try:
            answers = self._threads.map(self._attempt, [runs[task] for task in tasks])
            for task, (values, error) in zip(tasks, answers, strict=True):
                if isinstance(error, WrongShapeError):
                    raise error
                outputs[task] = np.nan if values is None else values
                self._note(error)
        except BaseException:
            self.close()
            raise
