"""Run functions on unknowns, once for each way through their comparisons."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

from exact_ucrl.formulas.number import NONNEGATIVE, ZERO, Signs, Undefined, fail
from exact_ucrl.inequalities.any_length import NeedsLength
from exact_ucrl.inequalities.proving.clock import Clock, OutOfTime
from exact_ucrl.inequalities.proving.intervals import Intervals
from exact_ucrl.inequalities.proving.regions import Region
from exact_ucrl.inequalities.proving.tape import Condition, Goal, Tape
from exact_ucrl.inequalities.real import Exact, NeedsValue, Real, unknown
from exact_ucrl.inequalities.statement import Statement

_MOST_PATHS = 3000
_MOST_DECISIONS = 300
_LONGEST = 10**6


class CannotTrace(Exception):
    """The functions cannot be turned into a formula; the message says why."""


def _cannot(reason: str) -> NoReturn:
    fail(CannotTrace(reason))


class Path:
    """One way through the comparisons: those in `script`, and then the first branch of each.

    `premises` is what it has assumed, and `goals` say that its formulas have values. Each branch
    that it does not take is added to `waiting`.
    """

    def __init__(self, script: list[Condition], waiting: list[list[Condition]]) -> None:
        self.script, self.waiting = script, waiting
        self.taken: list[Condition] = []
        self.premises: list[Condition] = []
        self.known: dict[int, Signs] = {}
        self.goals: list[Goal] = []

    @property
    def is_new(self) -> bool:
        """Whether it has left the part that an earlier path shares."""
        return len(self.taken) >= len(self.script)

    def assume(self, node: int, signs: Signs) -> None:
        self.known[node] = signs
        self.premises.append((node, signs))

    def branch(self, first: Condition, second: Condition) -> bool:
        """Take one, and say whether it was the first."""
        if len(self.taken) >= _MOST_DECISIONS:
            _cannot(f"it makes more than {_MOST_DECISIONS} comparisons in a row")
        if self.is_new:
            self.waiting.append([*self.taken, second])
            chosen = first
        elif (chosen := self.script[len(self.taken)]) not in (first, second):
            _cannot("it does not behave in the same way each time")
        self.taken.append(chosen)
        self.assume(*chosen)
        return chosen == first


def every_path() -> Iterator[Path]:
    """Each must be followed to its end before the next is asked for."""
    waiting: list[list[Condition]] = [[]]
    for _ in range(_MOST_PATHS):
        yield (path := Path(waiting.pop(), waiting))
        if not path.is_new:
            _cannot("it does not behave in the same way each time")
        if not waiting:
            return
    _cannot(f"its comparisons make more than {_MOST_PATHS:,} cases")


class Trace(Exact):
    """The goals that together prove the statement on a region.

    `entered` has the premises of each path on which `given` is true. `obstacle` says why some
    path could not be followed; such a path is harmless only if no point takes it. `counts` has the
    nodes whose values were needed, as for the length of a loop.
    """

    path: Path

    def __init__(self, statement: Statement, region: Region, clock: Clock) -> None:
        super().__init__(self._watch)
        self.clock = clock
        self.region, self.tape, self.selects = region, Tape(), statement.selects
        self.intervals = Intervals(self.tape, region.ends)
        self.goals: list[Goal] = []
        self.entered: list[Goal] = []
        self.counts: list[int] = []
        self.obstacle = ""
        totals = (sum(map(unknown, simplex), Real.of(0)) for simplex in region.simplices)
        self.start = [(self.tape.add(1 - total), ZERO) for total in totals]
        self.start += [bound for i in range(len(region.ends)) for bound in self.bounds(i)]
        point = self.point()
        for self.path in every_path():
            self._follow(statement, point)

    def _watch(self, steps: int) -> None:
        self.clock.check()
        if steps > _LONGEST:
            raise CannotTrace(f"it has a loop or an array of length {steps:,}")

    def point(self) -> dict[str, Any]:
        return self.region.point

    def bounds(self, index: int) -> Iterator[Condition]:
        """That an unknown is between its ends."""
        for end, sign in zip(self.region.ends[index], (1, -1), strict=True):
            if not end.is_infinite:
                yield self.tape.add(sign * (unknown(index) - end)), NONNEGATIVE

    def _follow(self, statement: Statement, point: dict[str, Any]) -> None:
        path, slack = self.path, None
        path.premises += self.start
        try:
            with self:
                sides = statement.sides(point)
                slack = statement.slack(*sides) if sides else None
                if slack is not None and slack.is_infinite:
                    slack = Real.of(slack.sign())
        except (CannotTrace, OutOfTime):
            raise
        except Exception as error:  # a function may raise anything on a path that no point takes
            if isinstance(error, NeedsValue):
                self.counts.append(self.tape.add(error.number))
            if not isinstance(error, Undefined):
                is_ours = isinstance(error, NeedsValue | NeedsLength)
                self.obstacle = str(error) if is_ours else f"on unknowns it raises {error!r}"
            path.goals.append(Goal(tuple(path.premises)))
        self.goals += path.goals
        if slack is not None:
            self.entered.append(Goal(tuple(path.premises)))
            self.goals.append(Goal(tuple(path.premises), (self.tape.add(slack), NONNEGATIVE)))

    def _possible(self, number: Real) -> tuple[int, Signs]:
        node = self.tape.add(number)
        return node, self.path.known.get(node) or self.intervals.signs(node)

    def decide(self, number: Real, signs: Signs) -> bool:
        node, possible = self._possible(number)
        if possible <= signs or not possible & signs:
            return possible <= signs
        return self.path.branch((node, possible & signs), (node, possible - signs))

    def require(self, number: Real, signs: Signs) -> bool:
        if self.selects and self.inside_numpy:
            return self.decide(number, signs)
        node, possible = self._possible(number)
        if not possible <= signs:
            if self.path.is_new:  # else an earlier path has this goal
                self.path.goals.append(Goal(tuple(self.path.premises), (node, signs)))
            self.path.assume(node, possible & signs or signs)
        return True
