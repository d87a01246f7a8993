import os
import socket
import subprocess
import sys
import threading
from functools import partial

import pytest

import exact_ucrl as eu
from exact_ucrl.running.experiments import parallel

# Each of two endless runs prints when it has begun, and when its agent is closed.
ENDLESS = """
import os
import exact_ucrl as eu

class Idle:
    def __init__(self, problem):
        from exact_ucrl.running.experiments import parallel
        parallel._GRACE_SECONDS = 1
        os.write(1, b"begun\\n")
    def act(self, state): return 0
    def observe(self, *step): pass
    def end_episode(self): pass
    def close(self): os.write(1, b"closed\\n")

heard = []
def progress(amount):
    if amount and not heard:
        heard.append(os.write(1, b"progress\\n"))

eu.compare("fork", Idle, 10**9, 2, workers=2, progress=progress)
"""


def test_workers_report_during_a_run_and_end_when_their_parent_is_killed():
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", ENDLESS], **options) as parent:
        try:
            first = sorted(parent.stdout.readline().strip() for _ in range(3))
        finally:
            parent.kill()
        rest, _ = parent.communicate(timeout=120)  # the pipe ends when every worker has
    assert first == ["begun", "begun", "progress"] and rest.split() == ["closed", "closed"]


def test_leaving_a_pool_of_threads_ends_the_tasks_that_are_running():
    started, ended = threading.Event(), threading.Event()

    def task(endless, report):
        if not endless:
            return started.wait(60)
        try:
            while True:
                started.set()
                report(1)
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt), parallel.open_pool(2, None, threads=True) as pool:
        for _ in parallel.run_all(pool, [partial(task, True), partial(task, False)], None):
            raise KeyboardInterrupt
    assert ended.wait(60)


def in_workers(task):
    with parallel.open_pool(2, None, threads=False) as pool:
        return [result for _, result in parallel.run_all(pool, [task], None)]


def test_workers_have_the_environment_as_it_is_now(monkeypatch):
    for value in "12":
        monkeypatch.setenv("SETTING", value)
        assert in_workers(lambda report: os.environ["SETTING"]) == [value]


def test_a_worker_that_dies_is_reported():
    with pytest.raises(eu.InputError, match="ended abruptly"):
        in_workers(lambda report: os._exit(1))


def test_a_scheduler_that_does_not_answer_is_bad_input(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = cli("run", "--episodes", 5, "--out", tmp_path / "out", "--dask", address)
    assert result.status == 2 and "cannot reach" in result.err and not (tmp_path / "out").exists()
