"""`credence calibrate` loses no file and no work."""

import csv
import json
import signal
import subprocess
import sys
import time

import h5netcdf
import mujoco
import numpy as np
import pytest
from faults import check_survival, visible

import credence

PENDULUM = """<mujoco><option timestep="0.02"/><worldbody><body name="link">
<joint name="j" axis="0 1 0" damping="0.3"/><geom size=".1" pos="0 0 -.4" mass="1"/></body></worldbody>
<actuator><motor name="u" joint="j"/></actuator><sensor><jointpos name="q" joint="j"/></sensor></mujoco>"""
PROGRAM = [sys.executable, "-c", "from credence._command import main; main()"]
FLAGS = "--obs angle=q --action u --time t --parameter joint.j.damping=0:1 --draws 100 --starts 1 --threads 1"


def words(more, simulator="link.xml", log="log.csv"):
    return [*PROGRAM, "calibrate", simulator, log, *FLAGS.split(), *more.split()]


def run(folder, more, **names):
    return subprocess.run(words(more, **names), cwd=folder, capture_output=True, text=True)


def write_log(path, rows, seed=1):
    model, random = mujoco.MjModel.from_xml_string(PENDULUM), np.random.default_rng(seed)
    data, table = mujoco.MjData(model), []
    for data.ctrl in np.repeat(random.normal(size=rows // 4), 4):
        table.append([data.time, data.qpos[0] + random.normal(0, 0.002), data.ctrl[0]])
        mujoco.mj_step(model, data)
    np.savetxt(path, table, delimiter=",", header="t,angle,u", comments="")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "link.xml").write_text(PENDULUM)
    write_log(folder / "log.csv", 120)
    return folder


def result_in(folder):
    """All but the checkpoint and the time that it took."""
    files = {path: content for path, content in visible(folder).items() if path.suffix != ".checkpoint"}
    return {
        path: json.loads(text) | {"seconds": 0} if path.name == "result.json" else text
        for path, text in files.items()
    }


@pytest.mark.parametrize("name", ["model.xml", "draws.csv", "report.html", "result.json"])
def test_a_users_file_is_not_replaced_and_no_work_is_begun(folder, name):
    (folder / name).write_text(PENDULUM)
    (folder / "scene.xml").write_text('<mujoco><include file="model.xml"/></mujoco>')
    before = visible(folder)
    done = run(folder, "-o .", simulator="scene.xml" if name == "model.xml" else "link.xml")
    assert (done.returncode, visible(folder)) == (2, before)
    assert name in done.stderr


def test_a_file_that_appears_during_the_work_is_not_replaced(folder):
    names = {"obs": "angle=q", "action": "u", "time": "t", "draws": 100, "threads": 1, "progress": False}
    result = credence.calibrate(folder / "link.xml", {"joint.j.damping": (0, 1)}, folder / "log.csv", **names)
    (folder / "model.xml").write_text("mine")
    before = visible(folder)
    with pytest.raises(credence.InputError, match="model.xml would be replaced"):
        result.save(folder)
    assert visible(folder) == before


def test_a_kill_or_a_full_disk_leaves_the_old_result_or_the_new(folder, tmp_path):
    done = run(folder, "-o out --seed 1 --learn-residual --json")
    assert set(json.loads(done.stdout)["files"]) >= {"residual", "hybrid", "calibration"}
    assert isinstance(credence.load(folder / "out", simulator=folder / "link.xml"), credence.HybridModel)
    check_survival(words("-o out"), folder, tmp_path, view=result_in, repeat=False)
    assert run(folder, "-o out").returncode == 0
    assert not {"residual.safetensors", "hybrid.safetensors"} & {path.name for path in visible(folder)}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_is_resumed_to_the_same_result(folder, ending):
    assert run(folder, "-o whole").returncode == 0
    checkpoint = folder / "out.checkpoint"
    command = words("-o out --json --checkpoint-every 1e-9")
    with subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as stopped:
        while not checkpoint.exists() and stopped.poll() is None:
            time.sleep(0.001)
        stopped.send_signal(ending)
        output, errors = stopped.communicate()
    assert not (folder / "out").exists()
    if ending == signal.SIGINT:
        assert (stopped.returncode, json.loads(output)["checkpoint"]) == (1, "out.checkpoint")
        assert "--resume" in errors
        write_log(folder / "other.csv", 120, seed=2)
        before = visible(folder)
        other = run(folder, "-o out --resume", log="other.csv")
        assert (other.returncode, "other data" in other.stderr, visible(folder)) == (2, True, before)
    assert run(folder, "-o out --resume").returncode == 0
    assert result_in(folder / "out") == result_in(folder / "whole") and not checkpoint.exists()
    finished = run(folder, "-o out --resume --seed 1")
    assert (finished.returncode, "seed is 1" in finished.stderr) == (2, True)


def test_a_last_stage_that_fails_keeps_the_work_and_the_old_result(folder):
    write_log(folder / "log.csv", 12)  # too short for identify
    assert run(folder, "-o out --seed 1").returncode == 0
    before = result_in(folder)
    failed = run(folder, "-o out --learn-residual")
    assert (failed.returncode, result_in(folder)) == (1, before)
    assert "out/calibration.checkpoint" in failed.stderr
    assert run(folder, "-o out --resume").returncode == 0
    assert result_in(folder) != before and not (folder / "out/calibration.checkpoint").exists()


def test_json_has_every_warning_and_the_commands_take_the_result(folder):
    lines = (folder / "log.csv").read_text().splitlines()
    lines[30] = "{0},,{2}".format(*lines[30].split(","))
    (folder / "log.csv").write_text("\n".join(lines))
    hidden = "import sys; sys.modules['h5netcdf'] = None; from credence._command import main; main()"
    command = words("-o out --json --learn-residual --parameter opt.wind[1]=0:1")
    done = subprocess.run([*command[:2], hidden, *command[3:]], cwd=folder, capture_output=True, text=True)
    shown = [
        line.removeprefix("warning: ") for line in done.stderr.splitlines() if line.startswith("warning: ")
    ]
    listed = json.loads(done.stdout)["warnings"]
    assert {each["message"] for each in listed} == set(shown)
    assert {each["kind"] for each in listed} >= {"missing", "unidentified", "other"}

    write_log(folder / "new.csv", 200, seed=2)
    evaluate = [
        *PROGRAM,
        "eval",
        "out/calibration.safetensors",
        "new.csv",
        "--json",
        "--simulator",
        "link.xml",
    ]
    scores = json.loads(subprocess.run(evaluate, cwd=folder, capture_output=True, check=True).stdout)[
        "free_run"
    ]
    assert list(scores["rmse"].values()) == pytest.approx([0.002], rel=4 / np.sqrt(2 * scores["rows"]))


def test_names_stay_text_and_apart(tmp_path):
    u = np.random.default_rng(1).normal(size=(40, 3))
    names = ["=a/b", "=a_b", "draw"]

    def gains(parameters, _, actions):
        return actions @ [parameters[name] for name in names]

    y = u @ [1, 2, 3] + np.random.default_rng(2).normal(0, 0.01, 40)
    result = credence.calibrate(
        gains, dict.fromkeys(names, (0, 5)), obs=y, action=u, draws=100, progress=False
    )
    files = result.save(tmp_path / "out")
    with files["draws"].open() as file:
        assert next(csv.reader(file)) == ["'=a/b", "'=a_b", "draw"]
    with h5netcdf.File(files["arviz"]) as file:
        means = [file["posterior"][name][0].mean() for name in ("=a_b_", "=a_b", "draw_")]
    assert means == pytest.approx([1, 2, 3], abs=0.01)
