"""A bag's signals: by name, and on their own clock."""

import sqlite3
import warnings

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import credence

START, MS = 1_700_000_000 * 10**9, 10**6
STORE = get_typestore(Stores.ROS2_HUMBLE)
STEPS = np.arange(60)


def make(kind, *fields):
    package, name = kind.split("/")
    return STORE.types[f"{package}_msgs/msg/{name}"](*fields)


def header(stamp, frame=""):
    return make("std/Header", STORE.types["builtin_interfaces/msg/Time"](*divmod(int(stamp), 10**9)), frame)


def joints(stamp, position, velocity=()):
    values = [np.array(each, float) for each in (list(position.values()), velocity, ())]
    return make("sensor/JointState", header(stamp), list(position), *values)


def write(path, messages):
    """Each is a topic, a time of arrival and a message."""
    with rosbag2.Writer(path, version=9) as writer:
        connections = {}
        for topic, arrival, message in sorted(messages, key=lambda each: each[1]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=STORE)
            writer.write(connections[topic], int(arrival), STORE.serialize_cdr(message, message.__msgtype__))
    return path


def change(bag, statement):
    with sqlite3.connect(next(bag.glob("*.db3"))) as database:
        database.execute(statement)


def read(path, *obs, action=()):
    with warnings.catch_warnings(action="ignore"):
        return credence.read(path, obs=obs, action=action, keep=["held", "outlier", "clock"])


def listed(path):
    return {signal["name"]: signal for signal in credence.list_signals(path)}


def test_joints_are_found_by_name(tmp_path):
    messages = []
    for k in STEPS:
        arm = {"shoulder": k, "elbow": 100 + k} if k % 3 else {"elbow": 100 + k, "shoulder": k}
        stamp = START + 10 * MS * k
        messages += [("/js", stamp + 1, joints(stamp, arm)), ("/js", stamp + 2, joints(stamp, {"grip": -k}))]
    bag = write(tmp_path / "bag", messages)
    names = [f"/js/position/{joint}" for joint in ("shoulder", "elbow", "grip")]
    data = read(bag, *names)
    np.testing.assert_array_equal(data.obs.T, [STEPS[:-1], 100 + STEPS[:-1], -STEPS[:-1]])
    np.testing.assert_allclose(data.dt, 0.01)
    assert set(listed(bag)) >= set(names)
    assert listed(bag)[names[2]]["rate"] == pytest.approx(100)
    with pytest.raises(credence.InputError, match="name one, as in '/js/position/elbow'"):
        read(bag, "/js/position[0]")


def test_transforms_are_found_by_their_frames_each_at_its_own_stamp(tmp_path):
    def transform(stamp, child, x):
        moved = make("geometry/Vector3", float(x), 0.0, 0.0), make("geometry/Quaternion", 0.0, 0.0, 0.0, 1.0)
        return make(
            "geometry/TransformStamped", header(stamp, "base"), child, make("geometry/Transform", *moved)
        )

    messages = []
    for k in STEPS:
        some = [transform(START + 20 * MS * k, "grip", -k)] if k % 2 else []
        some.append(transform(START + 10 * MS * k, "tool", k))
        messages.append(("/tf", START + 30 * MS * k, make("tf2/TFMessage", some)))
    bag = write(tmp_path / "bag", messages)
    for child, values, step in [("tool", STEPS, 0.01), ("grip", -STEPS[1::2], 0.04)]:
        data = read(bag, f"/tf/transforms/base/{child}/transform/translation/x")
        np.testing.assert_array_equal(data.obs[:, 0], values[:-1])
        np.testing.assert_allclose(data.dt, step)


@pytest.mark.parametrize("fault", ["repeated", "none", "late"])
def test_one_faulty_stamp_leaves_the_headers_clock(tmp_path, fault):
    order = list(STEPS)
    if fault == "late":
        order[30:32] = [31, 30]
    sent = [joints(START + 10 * MS * k, {"a": k}) for k in order]
    if fault != "late":
        sent.insert(31, joints(START + 300 * MS if fault == "repeated" else 0, {"a": 30}))
    data = read(
        write(tmp_path / "bag", [("/js", START + 20 * MS * i, x) for i, x in enumerate(sent)]),
        "/js/position[0]",
    )
    np.testing.assert_array_equal(data.obs[:, 0], STEPS[:-1])
    np.testing.assert_allclose(data.dt, 0.01)
    assert [warning["kind"] for warning in data.warnings].count("clock") == (fault != "late")


@pytest.mark.parametrize(("origin", "slowness", "runs"), [(START, 1, 1), (0, 2, 1), (0, 2, 2)])
def test_a_topic_without_a_header_joins_the_headers_clock(tmp_path, origin, slowness, runs):
    """On the recorder's own clock; and on that of a simulator at half speed, which may be reset."""
    messages = []
    for row in range(runs * len(STEPS)):
        stamp, arrival = origin + 10 * MS * (row % len(STEPS)), START + 10 * MS * slowness * row
        messages += [
            ("/u", arrival, make("std/Float64", float(-row))),
            ("/js", arrival, joints(stamp, {"a": row})),
        ]
    data = read(write(tmp_path / "bag", messages), "/js/position/a", action=["/u/data"])
    rows = np.arange(runs * len(STEPS)).reshape(runs, -1)[:, :-1].ravel()
    np.testing.assert_array_equal(np.hstack([data.obs, data.action]).T, [rows, -rows])
    np.testing.assert_allclose(data.dt, 0.01)


def test_an_unused_topic_never_refuses_a_bag(tmp_path):
    messages = []
    for k in STEPS:
        stamp = START + 10 * MS * k
        messages.append(("/range", stamp, make("sensor/Range", header(stamp), 0, 0.5, 0.0, 99.0, float(k))))
        messages.append(("/u", stamp, make("std/Float64", float(k))))
    bag = write(tmp_path / "bag", messages)

    def expect_unreadable(cause):
        np.testing.assert_array_equal(read(bag, "/u/data").obs[:, 0], STEPS[:-1])
        assert cause in listed(bag)["/range"]["problem"]
        with pytest.raises(credence.InputError, match=f"the topic /range cannot be read: .*{cause}"):
            read(bag, "/range/range")

    change(
        bag, "UPDATE message_definitions SET encoded_message_definition = '?' WHERE topic_type LIKE '%Range'"
    )
    expect_unreadable("definition")
    change(bag, "DELETE FROM message_definitions")  # as Humble writes a bag
    for name in ["/u/data", "/range/range"]:
        np.testing.assert_array_equal(read(bag, name).obs[:, 0], STEPS[:-1])
    change(bag, "UPDATE messages SET data = substr(data, 1, 9) WHERE length(data) > 20")
    expect_unreadable("not those of sensor_msgs/msg/Range")


def test_every_field_is_offered_and_no_constant(tmp_path):
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("uint8 IDLE=0\nfloat64 RPM\nfloat64[] I", "rig/msg/Motor"))
    with rosbag1.Writer(tmp_path / "log.bag") as writer:
        motor = writer.add_connection("/motor", "rig/msg/Motor", typestore=store)
        for k in range(60):
            message = store.types[motor.msgtype](k, np.array([k, -k][:k], float))
            writer.write(motor, START + 10 * MS * k, store.serialize_ros1(message, motor.msgtype))
    assert {name: each["width"] for name, each in listed(tmp_path / "log.bag").items()} == {
        "time": 1,
        "/motor/RPM": 1,
        "/motor/I": 2,
    }
    signals = read(tmp_path / "log.bag", "/motor/RPM", "/motor/I").signals
    np.testing.assert_array_equal(signals["/motor/RPM"], STEPS)
    np.testing.assert_array_equal(signals["/motor/I[1]"], [np.nan, np.nan, *-STEPS[2:]])
