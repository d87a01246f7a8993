"""On a first run, a second process compiles the ledger while this one compiles the agents.

numba compiles one function at a time in a process. The two meet only in the disk cache, so if the
second is late or fails, the first compiles what it lacks, and no result can depend on it.
"""

import contextlib
import gc
import subprocess
import sys
from collections.abc import Iterator

import joblib

from exact_ucrl.models.mdp import MDP
from exact_ucrl.running.learn import learn
from exact_ucrl.running.simulator import is_first_use


@contextlib.contextmanager
def compiling_ledger(trace: bool) -> Iterator[None]:
    """The process lasts no longer than the block. It starts only if it has work and a core."""
    if not is_first_use() or joblib.cpu_count() == 1:
        yield
        return
    command = [sys.executable, "-P", "-m", __name__, *["trace"] * trace]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


class _Idle:
    """An agent that needs no compiling, with the q that a trace needs."""

    def __init__(self, problem: object) -> None:
        self.q = [[[0.0]]]

    def act(self, state: int) -> int:
        return 0

    def observe(self, *step: object) -> None:
        pass

    def end_episode(self) -> None:
        pass


def use_ledger(trace: bool) -> None:
    learn(MDP([[[1.0]]], [[0.0]], 1), _Idle, 1, trace=trace)


if __name__ == "__main__":
    gc.disable()
    use_ledger("trace" in sys.argv)
