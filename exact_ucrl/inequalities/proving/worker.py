"""z3 in a process of its own, since only that can be stopped in a long multiplication.

Run as a script, this answers one line of JSON with another until its input ends. It imports
nothing of the package, so it starts quickly.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
import time
from typing import Any

_GRACE = 0.5  # seconds that z3 has to heed an interruption

seconds_used = 0.0
_idle: list[tuple[int, "subprocess.Popen[str]"]] = []  # each with the process that started it


def ask(**question: Any) -> dict[str, Any]:
    """z3's `verdict` on a `text` in SMT-LIB, and its `values` if that is "sat"."""
    global seconds_used
    worker = _take()
    assert worker.stdin and worker.stdout
    try:
        print(json.dumps(question), file=worker.stdin, flush=True)
        answer = json.loads(worker.stdout.readline() or '{"verdict": "crashed", "seconds": 1}')
    except BaseException:
        _end(worker)
        raise
    seconds_used += answer["seconds"]
    if answer["verdict"] in ("stuck", "crashed"):
        _end(worker)
    else:
        _idle.append((os.getpid(), worker))
    return answer


def _take() -> "subprocess.Popen[str]":
    while True:
        try:
            owner, worker = _idle.pop()
        except IndexError:
            break
        if owner == os.getpid():  # and not the process that this one was forked from
            if worker.poll() is None:
                return worker
            _end(worker)
    worker = subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )
    if not (worker.stdout and worker.stdout.readline()):
        _end(worker)
        raise RuntimeError(f"z3 could not be started with {sys.executable}")
    return worker


def _end(worker: "subprocess.Popen[str]") -> None:
    worker.kill()
    worker.communicate()


@atexit.register
def _end_all() -> None:
    for owner, worker in _idle:
        if owner == os.getpid():
            _end(worker)


def _answer(z3: Any, context: Any, question: dict[str, Any]) -> None:
    start, done = time.process_time(), threading.Event()

    def reply(verdict: str, **more: Any) -> None:
        seconds = time.process_time() - start
        print(json.dumps({"verdict": verdict, "seconds": seconds, **more}), flush=True)

    def watch() -> None:
        while not done.wait(0.01):
            late = time.process_time() - start - question["seconds"]
            if late > _GRACE:
                reply("stuck")
                os._exit(0)
            if late > 0:
                solver.interrupt()

    solver = z3.Tactic(question["tactic"], context).solver()
    solver.set("rlimit", question["work"], "ctrl_c", False)
    solver.from_string(question["text"])
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    verdict = solver.check()
    done.set()
    watcher.join()
    model, values = solver.model() if verdict == z3.sat else (), {}
    for name in model:
        value: Any = model[name]
        if z3.is_arith(value):
            near = value.approx(40) if z3.is_algebraic_value(value) else value
            values[str(name)] = near.as_string()
    reply(str(verdict), values=values)


def _serve() -> None:
    import z3

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # whoever asked will end this process
    print("ready", flush=True)
    context = None
    for question in map(json.loads, sys.stdin):
        # z3's choices depend on what its context has seen, so each proof starts a new one.
        if context is None or question["first"]:
            context = z3.Context()
        _answer(z3, context, question)


if __name__ == "__main__":
    _serve()
