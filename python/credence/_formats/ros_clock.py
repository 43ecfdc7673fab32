"""Puts the signals of a bag on one clock: that of their headers, where they have one."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from credence._formats.frame import Array, Frame

SECOND = 10**9  # times are in nanoseconds
RESTART_STEPS = 10  # a stamp further back than this starts another run; a nearer one only came late


@dataclass
class Samples:
    """A signal's, in order of arrival. A stamp is 0 where no header gives one."""

    arrivals: Array
    stamps: Array

    def has_clock(self) -> bool:
        """Whether most of its stamps advance."""
        return bool(self.stamps.any() and 2 * np.sum(np.diff(self.stamps) > 0) >= len(self.stamps) - 1)

    def stamped(self) -> Array:
        """Which have a stamp. Only a simulator's clock, which starts near 0, may mean a stamp of 0."""
        return np.asarray((self.stamps != 0) | (self.stamps[self.stamps != 0].min() < SECOND))


class HeaderClock:
    """The clock of one signal's headers, as seen from the recorder's."""

    def __init__(self, samples: Samples) -> None:
        self.arrivals, stamps = samples.arrivals[samples.stamped()], samples.stamps[samples.stamped()]
        self.delays, steps = self.arrivals - stamps, np.diff(stamps)
        self.restarts = np.flatnonzero(steps < -RESTART_STEPS * np.median(steps)) if steps.size else steps

    def is_the_recorders(self) -> bool:
        """Whether the two agree to a second, and keep pace to 1%."""
        early, late = np.array_split(self.delays, 2)
        drift = abs(np.median(late) - np.median(early)) if late.size else 0
        return bool(abs(np.median(early)) < SECOND and drift <= 0.01 * np.ptp(self.arrivals) / 2)

    def time_of(self, arrivals: Array) -> Array:
        if self.is_the_recorders():
            return arrivals
        start, delay = self.arrivals[0], self.delays[0]  # doubles are too coarse for nanoseconds since 1970
        change = np.interp(arrivals - start, self.arrivals - start, self.delays - delay)
        return np.asarray(arrivals - delay - np.round(change).astype(np.int64))

    def run_of(self, arrivals: Array) -> Array:
        """From 0; -1 between two runs."""
        ended = np.searchsorted(self.arrivals[self.restarts], arrivals, "left")
        begun = np.searchsorted(self.arrivals[self.restarts + 1], arrivals, "right")
        return np.where(ended > begun, -1, begun)


def place(signals: Mapping[str, Samples], frame: Frame) -> dict[str, tuple[Array, Array, Array]]:
    """For each signal, which samples are kept, and their runs and times. `frame` is told what was done."""
    timed = [samples for samples in signals.values() if samples.has_clock()]
    clock = HeaderClock(max(timed, key=lambda samples: len(samples.stamps))) if timed else None
    frame.format += ", timed by its headers" if clock else ", timed by arrival"
    placed = {}
    for name, samples in signals.items():
        times = clock.time_of(samples.arrivals) if clock else samples.arrivals
        runs = clock.run_of(samples.arrivals) if clock else np.zeros_like(times)
        kept = np.flatnonzero(runs >= 0)
        if samples.has_clock() and abs(np.median(samples.stamps - times)) < SECOND:
            times, usable = samples.stamps, kept[samples.stamped()[kept]]
            _, first = np.unique(np.column_stack([runs, times])[usable], axis=0, return_index=True)
            if lost := len(kept) - len(first):
                message = (
                    f"{name!r} has {lost} of {len(kept)} messages with a repeated stamp or none, left out"
                )
                frame.warnings.append(("clock", name, message))
            kept = usable[first]
        elif samples.stamps.any():
            cause = "are on another clock than the others" if samples.has_clock() else "mostly stand still"
            frame.warnings.append(
                ("clock", name, f"the stamps of {name!r} {cause}, so it is timed by arrival")
            )
        placed[name] = kept, runs[kept], times[kept]
    return placed
