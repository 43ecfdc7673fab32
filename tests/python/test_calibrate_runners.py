import gc
import multiprocessing
import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from credence._calibrate.adapter import FunctionAdapter
from credence._calibrate.runners import Processes

WAIT = 60  # seconds, for what takes milliseconds


def process_id(p, first_obs, actions):
    if p["fault"] == 1:
        os.abort()
    if p["fault"] == 2:
        sys.exit(0)
    if p["fault"] == 3:
        print(os.getpid(), flush=True)
        time.sleep(600)
    return np.full(len(actions), os.getpid())


def runner_of(count, timeout=None):
    return Processes(FunctionAdapter(process_id, ["fault"], ["y"], {}, True), 1, timeout, count)


def run(runner, *faults):
    """The process that ran each particle, and the first error."""
    count = len(faults)
    outputs, error = runner(
        np.c_[faults,].astype(float), np.zeros((count, 1)), np.zeros((count, 2, 1)), np.zeros((count, 2))
    )
    return outputs[:, 0, 0], error


def hang():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
    run(runner_of(1), 3)


@pytest.mark.parametrize(
    ("fault", "message"), [(1, "crashed (Aborted)"), (2, "exit status"), (3, "no result")]
)
def test_a_lost_process_costs_one_particle(fault, message):
    ids, error = run(runner_of(2, timeout=1 if fault == 3 else None), 0, fault, -1, -2)
    assert np.isnan(ids).tolist() == [False, True, False, False] and message in error


def test_a_process_serves_every_thread_until_its_runner_is_closed_or_dropped():
    runner = runner_of(1)
    with ThreadPoolExecutor(3) as threads:
        (first,) = set(threads.map(lambda _: int(run(runner, 0)[0][0]), range(9)))
    assert run(runner, 0)[0] == first != os.getpid()
    runner.close()
    second, runner = int(run(runner, 0)[0][0]), None
    gc.collect()
    for pid in (first, second):
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_forked_child_starts_its_own_process():
    runner, context = runner_of(1), multiprocessing.get_context("fork")
    (ours,), answers = run(runner, 0)[0], context.Queue()
    child = context.Process(target=lambda: answers.put(run(runner, 0)[0][0]), daemon=True)
    child.start()
    theirs = answers.get(timeout=WAIT)
    child.join()
    assert np.isfinite(theirs) and theirs != ours == run(runner, 0)[0][0]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_hung_process_ends_with_its_parent(ending):
    code = "import runpy, sys; runpy.run_path(sys.argv[1])['hang']()"
    with subprocess.Popen(
        [sys.executable, "-c", code, __file__], stderr=subprocess.PIPE, bufsize=0
    ) as parent:
        assert int(parent.stderr.readline()) != parent.pid
        parent.send_signal(ending)
        # The pipe ends when no process holds it.
        while select.select([parent.stderr], [], [], WAIT)[0]:
            if not parent.stderr.read(4096):
                return
        pytest.fail("the hung process is still there")
