"""A limit on processor time. Unlike the time of day, that does not run on while we wait."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator

from exact_ucrl.inequalities.proving import worker


def processor_time() -> float:
    """The seconds that this process has computed, and z3 for it."""
    return time.process_time() + worker.seconds_used


class OutOfTime(Exception):
    """The limit has passed."""


class Clock:
    def __init__(self, seconds: float | None) -> None:
        self.limit = math.inf if seconds is None else seconds
        self.deadline = processor_time() + self.limit

    @property
    def left(self) -> float:
        return self.deadline - processor_time()

    def check(self) -> None:
        if self.left <= 0:
            raise OutOfTime

    @contextlib.contextmanager
    def share(self, share: float) -> Iterator[None]:
        """Leave the block once it has used this share of the limit, or all the time is up."""
        whole = self.deadline
        self.deadline = min(whole, processor_time() + share * self.limit)
        try:
            with contextlib.suppress(OutOfTime):
                yield
        finally:
            self.deadline = whole
