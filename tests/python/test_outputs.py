"""No command loses a file: not the user's, and not its own earlier output."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from faults import check_survival, visible

import credence

COLUMNS = "log.csv --obs x --action u --threads 1"
COMMANDS = {
    "fit": (f"fit {COLUMNS} --hidden none --temperature 1 --steps 3 --checkpoint-every 1e-9 -o", "out"),
    "identify": (f"identify {COLUMNS} --states 1 --hidden none -o", "out"),
    "predict": ("predict model log.csv --draws 4 -o", "out.csv"),
    "rollout": ("rollout model log.csv --horizon 2 --draws 4 -o", "out.csv"),
    "report": ("report model log.csv --horizon 2 --draws 4 -o", "out.html"),
    "c": ("export model --draws 2 -o", "out.c"),
    "onnx": ("export model --draws 2 -o", "out.onnx"),
    "agent": ("agent deep-sea --size 3 --episodes 9 --threads 1 --plot", "out.svg"),
}


def words(arguments):
    if "CREDENCE_PROGRAM" not in os.environ:
        pytest.skip("CREDENCE_PROGRAM does not name the command line")
    return [Path(os.environ["CREDENCE_PROGRAM"]).resolve(), *arguments.split()]


def run(arguments, folder):
    return subprocess.run(words(arguments), cwd=folder, capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path, quick):
    """With a log, and a model of it."""
    random, rows, x = np.random.default_rng(1), [], 0.0
    for u in random.normal(size=120):
        rows.append((x, u))
        x = 0.8 * x + u + 0.1 * random.normal()
    (folder := tmp_path / "folder").mkdir()
    np.savetxt(folder / "log.csv", rows, delimiter=",", header="x,u", comments="")
    credence.fit(folder / "log.csv", obs=["x"], action=["u"], **quick).save(folder / "model")
    return folder


def without_checkpoints(folder):
    return {path: content for path, content in visible(folder).items() if path.suffix != ".checkpoint"}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_or_a_full_disk_leaves_the_old_output_or_the_new(name, folder, tmp_path):
    command = " ".join(COMMANDS[name])
    # The header of the earlier C differs too.
    assert run(command.replace("--draws 2", "--draws 3") + " --seed 1", folder).returncode == 0
    check_survival(words(command), folder, tmp_path, view=without_checkpoints)


def test_the_demo_replaces_its_folder_whole_and_nothing_of_the_users(folder, tmp_path):
    (folder / "train.csv").write_text("episode,angle,velocity,torque\n0,1,2,3\n")
    before = visible(folder)
    assert run("demo -o .", folder).returncode == 2
    assert visible(folder) == before

    (folder / "train.csv").unlink()
    assert run("demo -o . --seed 1", folder).returncode == 0
    # A run takes seconds. The next test has every moment of writing such a folder.
    moments = int(os.environ.get("CREDENCE_DEMO_FAULTS", "2"))
    check_survival(words("demo -o . --threads 1"), folder, tmp_path, moments=moments, repeat=False)


@pytest.mark.parametrize("result", [".", "new"])
def test_a_set_is_whole_at_every_moment(result, folder, tmp_path):
    credence._core.write_files(folder, {"kept": b"1", "stale": b"1"}, "test")
    # The module is loaded alone, since the package takes ten times as long.
    code = f"""import sys; sys.path.append({str(Path(credence._core.__file__).parent)!r}); import _core
_core.write_files({result!r}, dict(kept=b"2", added=b"2"), "test")"""
    check_survival([sys.executable, "-S", "-c", code], folder, tmp_path, moments=100)


@pytest.mark.parametrize("name", COMMANDS)
def test_only_an_empty_file_or_an_unchanged_output_is_replaced(name, folder):
    command, output = " ".join(COMMANDS[name]), folder / COMMANDS[name][1]

    def status_over(content):
        output.unlink(missing_ok=True)
        output.write_bytes(content)
        before, done = visible(folder), run(f"{command} --seed {len(content)}", folder)
        assert done.returncode == 0 or ("did not write it" in done.stderr and visible(folder) == before)
        return done.returncode

    assert status_over(b"x,y\n1,2\n") == 2
    assert status_over(b"") == 0
    ours = output.read_bytes()
    assert status_over(ours + b"// my note\n") == 2
    as_checked_out = ours.replace(b"\n", b"\r\n") if output.suffix not in ("", ".onnx") else ours
    assert status_over(as_checked_out) == 0


def test_a_file_where_the_checkpoint_would_go_stays(folder):
    shutil.copyfile(folder / "model", folder / "out")
    (folder / "out.checkpoint").write_text("mine")
    assert run(" ".join(COMMANDS["fit"]), folder).returncode == 2
    assert (folder / "out.checkpoint").read_text() == "mine"


def test_a_pipe_gets_one_model_and_no_checkpoints(folder):
    subprocess.run(
        ["sh", "-c", '"$@" 3>&1 >/dev/null | cat >piped', "", *words(COMMANDS["fit"][0]), "/dev/fd/3"],
        cwd=folder,
    )
    assert credence.load(folder / "piped").summary.finished


def test_python_replaces_no_file_of_the_users(folder):
    model = credence.load(folder / "model")
    for name, write in {
        "notes": model.save,
        "mine.c": model.export,
        "mine.onnx": model.export,
        "mine.html": lambda path: model.report(path, folder / "log.csv"),
    }.items():
        (folder / name).write_text("mine")
        with pytest.raises(credence.InputError, match="did not write it"):
            write(folder / name)
        assert (folder / name).read_text() == "mine"


def test_a_source_does_not_compile_with_another_exports_header(folder):
    model = credence.load(folder / "model")
    header = model.export(folder / "plant.c", draws=2)[1].read_bytes()
    model.export(folder / "plant.c", draws=3)[1].write_bytes(header)
    done = subprocess.run(["cc", "-fsyntax-only", "plant.c"], cwd=folder, capture_output=True, text=True)
    assert done.returncode != 0
    assert "different exports" in done.stderr


def test_python_resumes_a_finished_model_only_on_its_own_data(folder):
    rows = np.loadtxt(folder / "log.csv", delimiter=",", skiprows=1)
    obs, action = rows[:, :1], rows[:, 1:]
    model = credence.identify(obs, action, states=1, hidden=0)
    assert model.resume(obs, action) == model
    with pytest.raises(credence.InputError, match="differ"):
        model.resume(obs[::-1], action[::-1])


def test_a_prediction_that_gained_a_column_is_the_users(folder):
    command = " ".join(COMMANDS["predict"])
    assert run(command, folder).returncode == 0
    header, *rows = (folder / "out.csv").read_text().splitlines()
    text = "\n".join([f"{header},by_hand", *(f"{row},1.5" for row in rows)])
    (folder / "out.csv").unlink()
    (folder / "out.csv").write_text(text)
    assert run(command, folder).returncode == 2
    assert (folder / "out.csv").read_text() == text
