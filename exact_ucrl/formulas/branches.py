"""Run a formula once for each way through its comparisons."""

from __future__ import annotations

from collections.abc import Iterator

from exact_ucrl.formulas.number import fail

_MOST_DECISIONS = 300
_ERRATIC = "it does not behave in the same way each time"

Decisions = list[tuple[object, bool]]
"""Questions, each with its answer."""


class CannotTrace(Exception):
    """A function cannot be turned into a formula; the message says why."""


class Way:
    """Answers as `script` says, and then yes. Each no that it passes over is added to `waiting`."""

    def __init__(self, script: Decisions, waiting: list[Decisions]) -> None:
        self.script, self.waiting = script, waiting
        self.taken: Decisions = []

    @property
    def is_new(self) -> bool:
        """Whether it has left the part that an earlier way shares."""
        return len(self.taken) >= len(self.script)

    def answer(self, question: object) -> bool:
        if len(self.taken) >= _MOST_DECISIONS:
            fail(CannotTrace(f"it makes more than {_MOST_DECISIONS} comparisons in a row"))
        asked, answer = (question, True) if self.is_new else self.script[len(self.taken)]
        if asked != question:
            fail(CannotTrace(_ERRATIC))
        if self.is_new:
            self.waiting.append([*self.taken, (question, False)])
        self.taken.append((question, answer))
        return answer


def every_way(most: int) -> Iterator[Way]:
    """In the order of nested `if` statements. Follow each to its end before asking for the next."""
    waiting: list[Decisions] = [[]]
    for _ in range(most):
        yield (way := Way(waiting.pop(), waiting))
        if not way.is_new:
            fail(CannotTrace(_ERRATIC))
        if not waiting:
            return
    fail(CannotTrace(f"its comparisons make more than {most:,} cases"))
