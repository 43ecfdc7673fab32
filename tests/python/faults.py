"""Kills a command, or fills its disk, at a chosen file operation, and checks what it leaves."""

import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

MOMENTS = 20


def visible(folder):
    """What a reader finds: the bytes of each file that is not hidden."""
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {path: (folder / path).read_bytes() for path in paths if "/." not in f"/{path}"}


def entries(folder):
    return {(path.relative_to(folder), path.is_symlink()) for path in folder.rglob("*")}


def check_survival(command, folder, scratch, *, moments=MOMENTS, view=visible, repeat=True):
    """`command` would change the output that is in `folder`. It runs in copies of that, made in `scratch`.

    After each fault `view` must give the old output or the new, as the exit status says. With `repeat`, the
    command must then succeed, and leave nothing that an unbroken run does not.
    """
    library, work, count = scratch / "faults.so", scratch.resolve() / "work", scratch / "count"
    source = Path(__file__).with_name("faults.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-ldl", "-o", library], check=True)

    def run(fault="", at=2**30, fresh=True):
        if fresh:
            shutil.rmtree(work, ignore_errors=True)
            shutil.copytree(folder, work, copy_function=shutil.copyfile)  # as git does, without attributes
        settings = {"LD_PRELOAD": library, "FAULT_FOLDER": work, "FAULT_COUNT": count, "FAULT": fault}
        settings |= {"FAULT_AT": str(at), "ASAN_OPTIONS": "verify_asan_link_order=0"}
        return subprocess.run(command, cwd=work, env=os.environ | settings, capture_output=True, text=True)

    done = run()
    assert done.returncode == 0, done.stderr
    old, new, tidy, calls = view(folder), view(work), entries(work), int(count.read_text())
    assert old != new
    for fault in ("kill", "full"):
        for at in random.Random(fault).sample(range(1, calls + 1), min(moments, calls)):
            done = run(fault, at)
            allowed = {-signal.SIGKILL: [old, new]} if fault == "kill" else {0: [new], 1: [old]}
            whole = view(work) in allowed.get(done.returncode, [])
            assert whole, (fault, at, done.returncode, done.stderr)
            assert done.returncode != 1 or "No space left" in done.stderr
            if repeat:
                assert run(fresh=False).returncode == 0, (fault, at)
                assert (view(work) == new, entries(work)) == (True, tidy), (fault, at)
