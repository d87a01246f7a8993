"""Run functions on unknowns, once for each way through their comparisons."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from exact_ucrl.formulas.branches import CannotTrace, Way, every_way
from exact_ucrl.formulas.number import Undefined
from exact_ucrl.inequalities.any_length import NeedsLength
from exact_ucrl.inequalities.proving.clock import Clock, OutOfTime
from exact_ucrl.inequalities.proving.intervals import Intervals
from exact_ucrl.inequalities.proving.regions import Region
from exact_ucrl.inequalities.proving.tape import Condition, Goal, Tape
from exact_ucrl.inequalities.real import NONNEGATIVE, ZERO, Exact, NeedsValue, Real, Signs, unknown
from exact_ucrl.inequalities.statement import Statement

_MOST_PATHS = 3000
_LONGEST = 10**6


class Path:
    """What one `way` has assumed, its `premises`, and `goals` that say its formulas have values."""

    def __init__(self, way: Way) -> None:
        self.way = way
        self.premises: list[Condition] = []
        self.known: dict[int, Signs] = {}
        self.goals: list[Goal] = []

    def assume(self, node: int, signs: Signs) -> None:
        self.known[node] = signs
        self.premises.append((node, signs))


def every_path() -> Iterator[Path]:
    return map(Path, every_way(_MOST_PATHS))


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
        answer = self.path.way.answer((node, signs))
        self.path.assume(node, possible & signs if answer else possible - signs)
        return answer

    def require(self, number: Real, signs: Signs) -> bool:
        if self.selects and self.inside_numpy:
            return self.decide(number, signs)
        node, possible = self._possible(number)
        if not possible <= signs:
            if self.path.way.is_new:  # else an earlier path has this goal
                self.path.goals.append(Goal(tuple(self.path.premises), (node, signs)))
            self.path.assume(node, possible & signs or signs)
        return True
