"""ROS 1 and ROS 2 bags, through rosbags.

A signal is a topic and the path to a field: `/imu/angular_velocity/x`. Where a message names the entries of a
list, as it does joints and frames, the name is a step of the path: `/joint_states/position/elbow`.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore

from credence._formats.frame import (
    CLOCK,
    Array,
    Frame,
    Messages,
    ReadError,
    SignalSummary,
    plain,
    rate_of,
    require_size,
    resolve,
    spellings,
)
from credence._formats.ros_clock import SECOND, Samples, place

MOST_ENTRIES = 64  # of a list of messages, such as a path's poses, that get numbers
MOST_VALUES = 4096  # in an array that is a signal, and not an image or a point cloud
RATE_SAMPLES = 10_000  # that a listing measures a rate by
# A bag from before Iron does not define its types, and some of the standard ones have changed.
STANDARD_TYPES = (Stores.ROS2_HUMBLE, Stores.LATEST, Stores.ROS2_FOXY)

Names = tuple[str, ...]


def entry_name(entry: Any) -> str:
    """What an entry of a list calls itself; a transform, by its two frames."""
    if hasattr(entry, "child_frame_id") and hasattr(entry, "header"):
        return f"{entry.header.frame_id.strip('/')}/{entry.child_frame_id.strip('/')}"
    return entry.name if isinstance(getattr(entry, "name", None), str) else ""


def leaves(
    store: Any, path: str, value: Any, stamp: int = 0, joints: Names = (), order: Names = ()
) -> Iterator[tuple[str, Any, int, Names]]:
    """Each number and array in a message, with the stamp of the nearest header around it.

    One that is found by position also gives the names which stand there in this message.
    """
    if isinstance(value, int | float):
        yield path, value, stamp, order
    elif isinstance(value, np.ndarray) and 0 < value.size <= MOST_VALUES:
        yield path, value, stamp, order + joints
        if value.size == len(joints):
            yield from ((f"{path}/{name}", x, stamp, order) for name, x in zip(joints, value, strict=True))
    elif isinstance(value, list):
        for index, entry in enumerate(value):
            # A trajectory's points may be as many as its joints, but only a pose or the like belongs to one.
            of_joint = len(value) == len(joints) and getattr(entry, "__msgtype__", "").startswith("geometry_")
            name, inner = (joints[index], ()) if of_joint else (entry_name(entry), joints)
            if name:
                yield from leaves(store, f"{path}/{name}", entry, stamp, inner, order)
            if index < MOST_ENTRIES:
                yield from leaves(store, f"{path}[{index}]", entry, stamp, inner, (*order, name))
    elif hasattr(value, "__msgtype__"):
        if own := getattr(getattr(value, "header", None), "stamp", None):
            stamp = own.sec * SECOND + own.nanosec or stamp
        names = getattr(value, "joint_names", getattr(value, "name", None))
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            joints = tuple(names)
        for member, _ in store.fielddefs[value.__msgtype__][1]:
            yield from leaves(store, f"{path}/{member}", getattr(value, member), stamp, joints, order)


@functools.cache
def stores_for(msgtype: str, definition: Any) -> list[Any]:
    """Each type has a store of its own, so that a faulty definition spoils no other topic."""
    if definition.format.name == "NONE":
        return [store for store in map(get_typestore, STANDARD_TYPES) if msgtype in store.types]
    store = get_typestore(Stores.EMPTY)
    if definition.format.name == "MSG":
        store.register(get_types_from_msg(definition.data, msgtype))
    else:
        parts = [part.split("\n", 1)[1] for part in definition.data.split("=" * 80 + "\nIDL: ")[1:]]
        types = map(get_types_from_idl, parts or [definition.data])
        store.register({name: fields for some in types for name, fields in some.items()})
    return [store]


def decode(connection: Any, raw: bytes, is_ros1: bool) -> tuple[Any, Any]:
    """The message, after the store that knows its type."""
    cause = "the bag does not define its message type"
    try:
        for store in stores_for(connection.msgtype, connection.msgdef):
            try:
                return store, (store.deserialize_ros1 if is_ros1 else store.deserialize_cdr)(
                    raw, connection.msgtype
                )
            except SerdeError:
                cause = f"its messages are not those of {connection.msgtype}"
    except (TypesysError, KeyError):
        cause = "the bag's definition of its message type is faulty"
    raise ReadError(cause)


@dataclass
class Signal:
    topic: str
    order: Names
    is_mixed: bool = False  # its position does not hold the same names in every message
    count: int = 0
    width: int = 1
    times: list[tuple[int, int]] = field(default_factory=list)  # of arrival, and of the header
    values: list[Any] = field(default_factory=list)

    def samples(self) -> Samples:
        return Samples(*np.array(self.times).T)

    def stacked(self) -> Array:
        """An array that is shorter in some messages is blank there."""
        if not isinstance(self.values[0], np.ndarray):
            return np.array(self.values, dtype=np.float64)
        rows = np.full((self.count, self.width), np.nan)
        for row, value in zip(rows, self.values, strict=True):
            row[: value.size] = value
        return rows


def scan(reader: Any, names: Sequence[str]) -> tuple[dict[str, Signal], dict[str, str]]:
    """The signals of the topics that are used, with the named ones' values; and why a topic has none."""
    wanted = {plain(spelled) for name in names for spelled in spellings(name)}
    is_wanted = functools.cache(lambda name: plain(name) in wanted)
    used = [
        own for own in reader.connections if any(name.startswith(plain(own.topic) + "/") for name in wanted)
    ]
    signals: dict[str, Signal] = {}
    problems: dict[str, str] = {}
    for connection, arrival, raw in reader.messages(used or reader.connections):
        if (topic := connection.topic) in problems:
            continue
        try:
            store, message = decode(connection, raw, isinstance(reader, rosbag1.Reader))
        except ReadError as error:
            problems[topic] = str(error)
            continue
        for name, value, stamp, order in leaves(store, topic, message):
            signal = signals.get(name) or signals.setdefault(name, Signal(topic, order))
            signal.count += 1
            signal.width = max(signal.width, getattr(value, "size", 1))
            signal.is_mixed |= order != signal.order
            if is_wanted(name):
                signal.values.append(value)
            if signal.values or signal.count <= RATE_SAMPLES:
                signal.times.append((arrival, stamp))
    return {name: signal for name, signal in signals.items() if signal.topic not in problems}, problems


def choose(name: str, signals: dict[str, Signal], problems: dict[str, str]) -> tuple[str, Signal]:
    try:
        spelled, own = resolve(name, signals)
    except ReadError:
        for topic, problem in problems.items():
            if plain(name).startswith(plain(topic) + "/"):
                raise ReadError(f"the topic {topic} cannot be read: {problem}") from None
        raise
    if signals[own].is_mixed:
        stem = own.partition("[")[0] + "/"
        example = next((other for other in signals if other.startswith(stem)), stem + "NAME")
        raise ReadError(
            f"{name!r} is not the same joint or frame in every message; name one, as in {example!r}"
        )
    require_size(signals[own].count * signals[own].width, repr(own))
    return spelled, signals[own]


def read(kind: str, path: Path, names: Sequence[str]) -> Frame:
    with (rosbag1.Reader if kind == "ROS 1 bag" else rosbag2.Reader)(path) as reader:
        signals, problems = scan(reader, names)
        frame = Frame(kind, clock=CLOCK, signals=[SignalSummary(CLOCK, reader.message_count)])
    if not names:
        for name, signal in sorted(signals.items(), key=lambda item: item[1].topic):
            samples = signal.samples()
            times = samples.stamps[samples.stamped()] if samples.has_clock() else samples.arrivals
            if not signal.is_mixed:
                frame.signals.append(SignalSummary(name, signal.count, signal.width, rate_of(times) * SECOND))
        frame.signals += [SignalSummary(topic, 0, problem=problem) for topic, problem in problems.items()]
        return frame

    chosen = dict(choose(name, signals, problems) for name in names if name != CLOCK)
    placed = place({name: signal.samples() for name, signal in chosen.items()}, frame)
    return frame.with_messages(
        {
            name: Messages(chosen[name].topic, runs, times, chosen[name].stacked()[kept])
            for name, (kept, runs, times) in placed.items()
        }
    )
