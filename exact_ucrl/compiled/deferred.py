"""The one rule for when to run plain Python in place of compiling.

A small job runs a routine as the Python that it is, while the routine's machine code is neither in
memory nor on disk, and until the process has spent `Runner.plain_seconds` in that way. Both ways
give the same bits, so a job may change from one to the other between two calls.
"""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from exact_ucrl.compiled.cache import DiskCache

T = TypeVar("T")


def _is_loaded(routine: Any) -> bool:
    return numba.config.DISABLE_JIT or bool(routine.overloads)


class Runner:
    """Calls routines for one job, on a clock that stops for compiling and for Python in its place.

    A routine is a `jit` function that calls only subroutines, and always gets arguments of the
    same types. A job is `small` if no call takes Python more than a fraction of a second.
    """

    plain_seconds = 2.0  # that this process may still spend

    def __init__(self, small: bool) -> None:
        self._small, self._zero = small, time.monotonic()

    def now(self) -> float:
        """The seconds that the job has used."""
        return time.monotonic() - self._zero

    def is_plain(self, routine: Any, *arguments: Any) -> bool:
        """Whether this call would run as Python."""
        if not self._small or Runner.plain_seconds <= 0 or _is_loaded(routine):
            return False
        types = tuple(map(numba.typeof, arguments))
        return not DiskCache(routine.py_func).holds(types, routine.targetctx)

    def __call__(self, routine: Callable[..., T], *arguments: Any) -> T:
        compiled: Any = routine
        began = time.monotonic()
        if self.is_plain(routine, *arguments):
            used = time.process_time()
            result: T = compiled.py_func(*arguments)
            Runner.plain_seconds -= time.process_time() - used
            self._zero += time.monotonic() - began
            return result
        if not _is_loaded(routine):
            compiled.compile(tuple(map(numba.typeof, arguments)))
        self._zero += time.monotonic() - began
        return routine(*arguments)
