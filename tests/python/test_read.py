import datetime
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from pyulog import ULog
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

import credence

NAMES = {"obs": ["v"], "action": ["u"], "time": "t"}
FLAGS = ["--obs", "v", "--action", "u", "--time", "t"]


@pytest.fixture
def plant():
    random = np.random.default_rng(1)
    u = np.repeat(random.uniform(-1.5, 1.5, 40), 10)
    v = np.zeros(400)
    for row in range(399):
        v[row + 1] = 0.96 * v[row] + 0.08 * u[row] + random.normal(0, 0.005)
    return pd.DataFrame({"t": np.arange(400) / 64, "v": v, "u": u})


def public(relative):
    path = Path(os.environ.get("CREDENCE_DATA", Path(__file__).parents[3] / "shared/data")) / relative
    if not path.exists():
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"there is no {path}")
    return path


def installed_command(*arguments):
    program = Path(sys.executable).with_name("credence")
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False)


def answer(*arguments):
    done = installed_command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def as_logged(path, *names):
    """The numbers of some signals, with nothing repaired."""
    with warnings.catch_warnings(action="ignore"):
        return credence.read(path, obs=names, keep=["held", "outlier", "clock"]).signals


def test_every_source_gives_the_same_transitions(plant, tmp_path):
    plant.to_csv(tmp_path / "log.csv")
    plant.to_parquet(tmp_path / "log.parquet")
    plant.to_feather(tmp_path / "log.arrow")
    columns = {name: plant[name].to_numpy() for name in plant}
    scipy.io.savemat(tmp_path / "log.mat", columns)
    scipy.io.savemat(tmp_path / "old.mat", columns, format="4")
    dated = plant.assign(t=pd.Timestamp("2024-01-01", tz="CET") + pd.to_timedelta(plant.t, "s"))
    frames = [plant, plant.set_index("t"), plant.convert_dtypes(), dated, columns, pa.table(columns)]
    for source in [*frames, *tmp_path.iterdir()]:
        data = credence.read(source, **NAMES)
        assert data.columns == NAMES
        assert data.warnings == []
        np.testing.assert_array_equal(data.obs[:, 0], plant.v[:-1])
        np.testing.assert_array_equal(data.action[:, 0], plant.u[:-1])
        np.testing.assert_array_equal(data.next_obs[:, 0], plant.v[1:])
        np.testing.assert_array_equal(data.dt, 1 / 64)


def test_fit_and_evaluate_take_a_frame_a_file_or_what_read_gives(plant, quick, saved, tmp_path):
    plant.to_csv(tmp_path / "log.csv")
    data = credence.read(plant, **NAMES)
    model = credence.fit(data, **quick)
    from_arrays = credence.fit(data.obs, data.action, data.next_obs, dt=data.dt, columns=NAMES, **quick)
    assert saved(model) == saved(from_arrays)
    assert saved(model) == saved(credence.fit(plant, **NAMES, **quick))
    assert saved(model) == saved(credence.fit(tmp_path / "log.csv", **NAMES, **quick))
    assert model.evaluate(plant).log_likelihood == model.evaluate(data).log_likelihood
    renamed = plant.rename(columns={"v": "speed"})
    assert model.evaluate(renamed, obs=["speed"]).log_likelihood == model.evaluate(data).log_likelihood
    assert credence.fit(plant, start=model, steps=5).columns == NAMES
    assert credence.fit(plant[["u", "v"]], targets="v", **quick).columns["inputs"] == ["u"]


def test_frames_beside_next_observations_are_still_arrays(plant, quick):
    model = credence.fit(plant[["v"]][:-1], plant[["u"]][:-1], plant[["v"]][1:], **quick)
    assert model.columns["obs"] == ["obs0"]


def test_a_frame_is_checked_as_a_file_is(plant):
    plant.loc[100, "v"] = 9.9e37
    plant.loc[200, "u"] = None
    plant["run"] = np.where(plant.index < 300, "first", "second")
    with pytest.warns(RuntimeWarning) as issued:
        data = credence.read(plant, **NAMES, episode="run")
    assert [(each["kind"], each["column"]) for each in data.warnings] == [("missing", "u"), ("outlier", "v")]
    assert [str(each.message) for each in issued] == [each["message"] for each in data.warnings]
    assert len(data) == 398 - 3
    assert np.flatnonzero(np.isnan(data.signals["v"])).tolist() == [100]
    with pytest.raises(credence.InputError, match="'run' holds text"):
        credence.read(plant, obs=["run"])
    with pytest.raises(credence.InputError, match="no signal 'vv'; the nearest are 'v'"):
        credence.read(plant, obs=["vv"])
    with pytest.raises(TypeError, match="actoin"):
        credence.read(plant[:50], obs=["v"], actoin=["u"])


def write_bag(path, plant, storage):
    """v at every row, and u only when it changes."""
    store = get_typestore(Stores.ROS1_NOETIC if storage == "ros1" else Stores.LATEST)
    types = store.types
    writer = (
        rosbag1.Writer(path) if storage == "ros1" else rosbag2.Writer(path, version=9, storage_plugin=storage)
    )
    serialize = store.serialize_ros1 if storage == "ros1" else store.serialize_cdr
    with writer:
        speed = writer.add_connection("/speed", "geometry_msgs/msg/Vector3", typestore=store)
        command = writer.add_connection("/command", "std_msgs/msg/Float64", typestore=store)
        for row, (t, v, u) in enumerate(plant.itertuples(index=False)):
            stamp = 1_700_000_000 * 10**9 + round(t * 1e9)
            writer.write(speed, stamp, serialize(types[speed.msgtype](v, 0.0, 0.0), speed.msgtype))
            if row % 10 == 0:
                writer.write(command, stamp, serialize(types[command.msgtype](u), command.msgtype))


@pytest.mark.parametrize("storage", ["ros1", rosbag2.StoragePlugin.SQLITE3, rosbag2.StoragePlugin.MCAP])
def test_a_bags_topics_are_listed_and_aligned(plant, tmp_path, storage):
    path = tmp_path / ("log.bag" if storage == "ros1" else "log")
    write_bag(path, plant, storage)
    rates = {signal["name"]: signal["rate"] for signal in answer("inspect", path)["files"][0]["signals"]}
    assert rates["/speed/x"] == pytest.approx(64)
    assert rates["/command/data"] == pytest.approx(6.4)
    with pytest.warns(RuntimeWarning, match="aligned"):
        data = credence.read(path, obs=["/speed/x"], action=["/command.data"])
    np.testing.assert_array_equal(data.obs[:, 0], plant.v[:-1])
    np.testing.assert_array_equal(data.action[:, 0], plant.u[:-1])
    np.testing.assert_array_equal(data.dt, 1 / 64)


def test_imitations_arrow_folder_needs_no_names(tmp_path):
    table = pa.table(
        {
            "obs": [[[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]], [[6.0, 7.0], [8.0, 9.0]]],
            "acts": [[0, 2], [1]],
            "terminal": [True, False],
            "rews": [[0.5, 1.5], [2.5]],
        }
    )
    with pa.ipc.new_stream(tmp_path / "data-00000-of-00001.arrow", table.schema) as stream:
        stream.write(table)
    (tmp_path / "state.json").write_text('{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}')
    (tmp_path / "dataset_info.json").write_text("{}")
    data = credence.read(tmp_path)
    assert data.next_obs.tolist() == [[2, 3], [4, 5], [8, 9]]
    assert data.reward.tolist() == [0.5, 1.5, 2.5]
    assert data.episode.tolist() == [0, 0, 1]
    assert answer("inspect", tmp_path)["action_choices"] == 3


def test_the_command_takes_parquet_wherever_it_takes_a_table(plant, tmp_path):
    log, model = tmp_path / "log.parquet", tmp_path / "model"
    plant.to_parquet(log)
    plant[["v", "u"]].to_parquet(tmp_path / "question.parquet")
    assert answer("fit", log, *FLAGS, "--hidden", "none", "-o", model)["warnings"] == []
    assert answer("eval", model, log)["rows"] == 399
    assert len(answer("predict", model, tmp_path / "question.parquet")["columns"]["next_v_mean"]) == 400


def test_nulls_are_missing_however_they_are_stored(tmp_path):
    coded = pa.array([1.0, None, 2.0, 3.0, 1.0, 2.0]).dictionary_encode()
    table = pa.table({"x": coded})
    with pa.ipc.new_file(tmp_path / "log.arrow", table.schema) as file:
        file.write(table)
    masked = {"x": np.ma.masked_equal([1, 7, 2, 3, 1, 2], 7)}
    for source in [tmp_path / "log.arrow", table, table.to_pandas(), masked]:
        np.testing.assert_array_equal(as_logged(source, "x")["x"], [1, np.nan, 2, 3, 1, 2])


@pytest.mark.parametrize("ids", [("1.1", "1.10"), ("7", "07"), (2**60, 2**60 + 1)])
def test_episode_ids_that_are_one_number_stay_two(tmp_path, ids):
    frame = pd.DataFrame({"run": np.repeat(ids, 3), "x": ["1.1", "1.10", "2", "3", "4", "5"]})
    frame.to_parquet(tmp_path / "log.parquet")
    for source in [frame, tmp_path / "log.parquet"]:
        data = credence.read(source, obs=["x"], episode="run")
        assert data.episode.tolist() == [0, 0, 1, 1]
        assert data.obs[:, 0].tolist() == [1.1, 1.1, 3, 4]
    assert answer("inspect", tmp_path / "log.parquet", "--obs", "x", "--episode", "run")["episodes"] == 2


def test_an_unused_column_never_refuses_a_table(plant, tmp_path):
    odd = pa.UnionArray.from_sparse(pa.array([0] * 400, pa.int8()), [pa.array([1] * 400)])
    table = pa.table(plant).append_column("odd", odd).append_column("odd", odd)
    with pa.ipc.new_file(tmp_path / "log.arrow", table.schema) as file:
        file.write(table)
    assert [signal["samples"] for signal in credence.list_signals(tmp_path / "log.arrow")] == [400] * 3 + [0]


def test_an_unused_entry_never_refuses_a_dictionary():
    log = {"x": [1, 2, 3], "ragged": [[1], [2, 3], [4]], "rate": 50, "unit": "m", "y": [1, 3, 2]}
    with pytest.warns(RuntimeWarning, match="is not an input"):
        assert credence.read(log, targets="y").columns["inputs"] == ["x"]


def test_a_frames_names_match_as_a_tables_do(plant):
    frame = plant.rename(columns={"v": " Motor Speed", "u": "u "})
    np.testing.assert_array_equal(as_logged(frame, "motor_speed")["motor_speed"], plant.v)
    data = credence.read(frame.drop(columns="t"), targets=["motor speed"])
    assert data.columns["inputs"] == ["u "]


def test_any_name_can_be_given_on_the_command_line(plant, tmp_path):
    names = ["Position (m, filtered)", "g=9.8, up", "t, s"]
    plant[["v", "u", "t"]].set_axis(names, axis=1).to_csv(tmp_path / "log.csv", index=False)
    read = answer("inspect", tmp_path / "log.csv", "--obs", f'{names[0]},"{names[1]}"', "--time", names[2])
    assert [column["name"] for column in read["columns"]] == names
    assert read["columns"][1]["max"] == plant.u.max()


def test_the_calibrate_command_takes_such_names_too(tmp_path):
    (tmp_path / "block.xml").write_text(
        """<mujoco><option timestep="0.01" integrator="RK4"/>
        <worldbody><body name="block"><joint name="x" type="slide" axis="1 0 0"/>
        <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/></body></worldbody>
        <actuator><motor name="push" joint="x"/></actuator>
        <sensor><jointpos name="place" joint="x"/></sensor></mujoco>"""
    )
    random = np.random.default_rng(1)
    force = np.repeat(random.uniform(-1, 1, 10), 10)
    speed = np.cumsum(force / 2 * 0.01)
    place = np.cumsum(np.append(0, (speed - force / 2 * 0.005) * 0.01))[:-1] + random.normal(0, 1e-5, 100)
    pd.DataFrame({"Position (m, filtered)": place, "F, g=9.8": force}).to_csv(tmp_path / "log.csv")
    answer(
        *["calibrate", tmp_path / "block.xml", tmp_path / "log.csv", "-o", tmp_path / "result", "--dt", 0.01],
        *["--obs", "Position (m, filtered)=place", "--action", '"F, g=9.8"=push'],
        *["--parameter", "body.block.mass=0.5:5", "--threads", 1, "--starts", 1],
    )
    mass = ElementTree.parse(tmp_path / "result/model.xml").find(".//inertial").get("mass")
    assert float(mass) == pytest.approx(2, rel=0.01)


def write_workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title.startswith("old") else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_reads_as_its_table_does(tmp_path):
    start = datetime.datetime(2024, 2, 28, 23, 59, 59)
    stamps = [start + datetime.timedelta(seconds=row / 2) for row in range(4)]
    rows = [["Run 4,\nleft arm"], [], [None, "t", "V", "u", "note"], [None, None, "m/s", "N"]]
    cells = zip(stamps, [1.125, 2.375, 3.625, 4], ["0,5", "−1,25", 2, "#DIV/0!"], strict=True)
    rows += [[None, *row, 'a "b"'] for row in cells]
    path = write_workbook(tmp_path / "LOG", {"Notes": [["v and u of the rig"]], "old": rows[:6], "Run": rows})
    with pytest.warns(RuntimeWarning, match=r"'u' has 1 missing cell of 4 \(line 8\)"):
        data = credence.read(path, **NAMES)
    assert data.signals["v"].tolist() == [1.125, 2.375, 3.625, 4]
    assert data.action[:, 0].tolist() == [0.5, -1.25, 2]
    assert data.dt.tolist() == [0.5] * 3
    listed = answer("inspect", path)["files"][0]
    assert listed["format"] == "xlsx, sheet 'Run'"
    assert [(each["name"], each["samples"]) for each in listed["signals"][:3]] == [
        ("t", 4),
        ("V", 4),
        ("u", 3),
    ]
    with pytest.raises(credence.InputError, match="sheet 'Run': line 3: there is no column 'w'"):
        credence.read(path, obs=["v", "w"])
    with pytest.raises(credence.InputError, match=r"sheet 'Run': line 5, column 5 \('note'\)"):
        credence.read(path, obs=["v", "note"])


def test_each_sheet_with_the_columns_is_a_run(tmp_path):
    sheets = {"first": [["x", "u"], [1, 5], [2, 6]], "second": [["u", "x"], [7, 1 / 3], [8, 1e-7]]}
    with pytest.warns(RuntimeWarning, match="sheet 'second' has the columns too"):
        data = credence.read(write_workbook(tmp_path / "log.xlsx", sheets), obs=["x"], action=["u"])
    assert np.hstack([data.obs, data.action, data.next_obs]).tolist() == [[1, 5, 2], [1 / 3, 7, 1e-7]]


def test_a_message_may_quote_bytes_that_are_not_utf8(model, tmp_path):
    model.save(tmp_path / "model")
    whole = (tmp_path / "model").read_bytes()
    for at in range(8, 200):
        (tmp_path / "damaged").write_bytes(whole[:at] + bytes([whole[at] ^ 0x80]) + whole[at + 1 :])
        with pytest.raises(credence.InputError):
            credence.load(tmp_path / "damaged")
    latin = tmp_path / os.fsdecode(b"caf\xe9")
    with pytest.raises(OSError, match="caf"):
        model.save(latin / "model")
    latin.write_text("x\n1\n2\nNaN\n3\n4\n")
    with pytest.raises(credence.InputError, match="there is no column 'y'"):
        credence.read(latin, obs=["y"])
    with pytest.warns(RuntimeWarning, match="missing"):
        assert credence.read(latin, obs=["x"]).warnings[0]["kind"] == "missing"


@pytest.mark.parametrize("name", ["log.parquet", "log.bag", "log/log.mcap", "log/log.db3"])
def test_a_file_that_is_cut_short_is_refused(plant, tmp_path, name):
    path = tmp_path / name
    if name == "log.parquet":
        plant.to_parquet(path)
    elif name == "log.bag":
        write_bag(path, plant, "ros1")
    else:
        write_bag(path.parent, plant, rosbag2.StoragePlugin["MCAP" if name.endswith("mcap") else "SQLITE3"])
    os.truncate(path, path.stat().st_size // 2)
    done = installed_command("inspect", path)
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: {path}: it cannot be read as")


def test_a_missing_library_is_named_with_its_extra(plant, tmp_path, monkeypatch):
    plant.to_parquet(tmp_path / "log.parquet")
    monkeypatch.delitem(sys.modules, "credence._formats.parquet", raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(credence.InputError, match=r"pip install 'credence-control\[parquet\]'"):
        credence.read(tmp_path / "log.parquet", **NAMES)


def test_public_matlab_files_have_scipys_numbers():
    paths = sorted(public("measured").glob("*/*.mat"))
    assert len(paths) == 5
    for path in paths:
        for name, values in scipy.io.loadmat(path).items():
            if not name.startswith("__") and values.size > 1:
                np.testing.assert_array_equal(as_logged(path, name)[name], values.ravel())


def test_public_parquet_files_have_pyarrows_numbers():
    paths = sorted(public("measured/quadrotor").glob("*.parquet"))
    assert len(paths) == 3
    for path in paths:
        table = pq.read_table(path)
        names = [signal["name"] for signal in credence.list_signals(path) if signal["samples"] == len(table)]
        assert len(names) > 50
        for name, values in as_logged(path, *names).items():
            np.testing.assert_array_equal(values, table[name].to_numpy())


def test_the_public_flight_log_has_pyulogs_numbers(tmp_path):
    path = public("formats/px4/sample_log_small.ulg")
    log = ULog(str(path))
    attitude = log.get_dataset("vehicle_attitude").data
    signals = as_logged(path, "vehicle_attitude.q")
    np.testing.assert_array_equal(signals["vehicle_attitude.q[2]"], attitude["q[2]"])
    np.testing.assert_allclose(signals["time"] * 1e6, attitude["timestamp"] - attitude["timestamp"][0])
    name = "actuator_outputs_1.output[0]"
    np.testing.assert_array_equal(
        as_logged(path, name)[name], log.get_dataset("actuator_outputs", 1).data["output[0]"]
    )

    (tmp_path / "cut.ulg").write_bytes(path.read_bytes()[:500_001])
    with pytest.warns(RuntimeWarning) as issued:
        credence.read(tmp_path / "cut.ulg", obs=["vehicle_angular_velocity.xyz"])
    assert "ends within a message" in str(issued[0].message)


@pytest.mark.parametrize("at", [467_000, 602_500, 766_942])
def test_a_flight_log_is_read_past_its_damaged_bytes(tmp_path, at):
    whole = public("formats/px4/sample_log_small.ulg")
    damaged = bytearray(whole.read_bytes())
    damaged[at : at + 100] = b"\xff" * 100
    (tmp_path / "log.ulg").write_bytes(damaged)
    name = "vehicle_angular_velocity.xyz[0]"
    with pytest.warns(RuntimeWarning) as issued:
        values = credence.read(tmp_path / "log.ulg", obs=[name], keep=["held", "outlier"]).signals[name]
    assert "damaged bytes" in str(issued[0].message)
    recovered = ULog(str(tmp_path / "log.ulg")).get_dataset("vehicle_angular_velocity").data["xyz[0]"]
    np.testing.assert_array_equal(values, recovered)


@pytest.mark.parametrize(
    ("bag", "topic", "field"),
    [
        ("cdr_test", "/test_topic", "int32_value"),
        ("fake_sensors_sample.bag", "/my_temperature", "temperature"),
    ],
)
def test_public_bags_have_rosbags_numbers(bag, topic, field):
    path = public(f"formats/ros/{bag}")
    with AnyReader([path]) as reader:
        messages = reader.messages(reader.topics[topic].connections)
        expected = [
            getattr(reader.deserialize(raw, connection.msgtype), field) for connection, _, raw in messages
        ]
    assert as_logged(path, f"{topic}/{field}")[f"{topic}/{field}"].tolist() == expected
