"""PX4's flight logs, through pyulog.

A signal is `topic.field`, or `topic_1.field` for a topic's second instance.
"""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pyulog import ULog

from credence._formats.frame import CLOCK, Array, Frame, Messages, ReadError, SignalSummary, rate_of, resolve

LATEST = 2**53  # microseconds; a later time is a damaged one


class WatchedFile(io.BufferedReader):
    """pyulog stops without a word where a log was cut short."""

    cut_short = False

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self.cut_short = self.cut_short or 0 < len(data) < (size or 0)
        return data


def in_order(times: Array) -> Array:
    """False for each time that is out of order between two that are in order, as a damaged one is."""
    before, after = np.append(0, times[:-1]), np.append(times[1:], LATEST)
    return np.asarray((times < LATEST) & ((before > after) | ((before <= times) & (times <= after))))


def signals_of(topic: Any, is_damaged: bool) -> dict[str, Messages]:
    """pyulog names an array's entries one by one; they are put together again."""
    title = topic.name if topic.multi_id == 0 else f"{topic.name}_{topic.multi_id}"
    times = topic.data["timestamp"]
    kept = in_order(times) if is_damaged else np.full(len(times), True)
    entries: dict[str, list[Array]] = {}
    for name, values in topic.data.items():
        if name != "timestamp" and "_padding" not in name and kept.any():
            entries.setdefault(re.sub(r"\[\d+\]$", "", name), []).append(values[kept])
    times = times[kept].astype(np.int64) * 1000
    return {
        f"{title}.{name}": Messages(
            title, 0 * times, times, np.column_stack(parts) if parts[1:] else parts[0]
        )
        for name, parts in entries.items()
    }


def read(kind: str, path: Path, names: Sequence[str]) -> Frame:
    with WatchedFile(io.FileIO(path)) as file:
        log = ULog(file)
    topics = [topic for topic in log.data_list if "timestamp" in topic.data]
    if not topics:
        raise ReadError("the ULog file holds no messages, and may be cut short")
    is_damaged = log.file_corruption or any(topic.data["timestamp"].max() >= LATEST for topic in topics)
    signals = {name: own for topic in topics for name, own in signals_of(topic, is_damaged).items()}
    frame = Frame(kind, clock=CLOCK)
    if not names:
        frame.signals.append(SignalSummary(CLOCK, sum(len(topic.data["timestamp"]) for topic in topics)))
        for name, (_, _, times, values) in signals.items():
            frame.signals.append(SignalSummary(name, len(times), values[0].size, rate_of(times / 1e9)))
        return frame

    if is_damaged:
        frame.warnings.append(("format", "", "the log has damaged bytes; the messages there are left out"))
    elif file.cut_short:
        message = "the log ends within a message, as when the power is cut; it is read up to there"
        frame.warnings.append(("format", "", message))
    wanted = (resolve(name, signals) for name in names if name != CLOCK)
    return frame.with_messages({spelled: signals[own] for spelled, own in wanted})
