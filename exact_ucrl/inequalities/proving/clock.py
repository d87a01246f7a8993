"""A limit on processor time. Unlike the time of day, that does not run on while we wait."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from exact_ucrl.inequalities.proving import worker


def processor_time() -> float:
    """The seconds that this process has computed, and z3 for it."""
    return time.process_time() + worker.seconds_used


class OutOfTime(Exception):
    """The limit has passed."""


class Clock:
    def __init__(self, seconds: float) -> None:
        self.limit, self.deadline = seconds, processor_time() + seconds

    @property
    def left(self) -> float:
        return self.deadline - processor_time()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        left = self.left
        yield
        self.deadline = processor_time() + left

    def check(self) -> None:
        if self.left <= 0:
            raise OutOfTime
