"""Run a statement's functions on unknowns, once for each way through their comparisons."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import Any

from exact_ucrl.inequalities.proving.boxes import Enclosures
from exact_ucrl.inequalities.proving.clock import Clock, OutOfTime
from exact_ucrl.inequalities.proving.tape import Condition, Goal, Tape
from exact_ucrl.inequalities.ranges import Axis, Entries, Finite, Range
from exact_ucrl.inequalities.real import (
    NONNEGATIVE,
    ZERO,
    Evaluation,
    NeedsValue,
    Real,
    Signs,
    Undefined,
    real,
    unknown,
)
from exact_ucrl.inequalities.statement import Keys, Statement

_MOST_PATHS = 3000
_MOST_DECISIONS = 300


class CannotTrace(Exception):
    """The functions cannot be turned into a formula; the message says why."""


@dataclass
class Region:
    """A part of the ranges. Each number in `point` is fixed, or is one of the unknowns."""

    point: dict[str, Any] = field(default_factory=dict)
    ends: list[tuple[Real, Real]] = field(default_factory=list)  # of each unknown
    whole: set[int] = field(default_factory=set)  # the unknowns that are integers
    vectors: list[range] = field(default_factory=list)  # the unknowns of each vector
    simplices: list[range] = field(default_factory=list)  # the vectors that add up to 1
    # For each axis of the search: a fixed key, or the unknowns that it is made of.
    keys: list[Any] = field(default_factory=list)

    def add(self, name: str, one: Range, choice: int | None) -> None:
        """`choice` is the key of a finite range, or the length of a sequence, if it is fixed."""
        if one.entry is not None and choice is not None:
            self.vectors.append(range(len(self.ends), len(self.ends) + choice + 1))
            self.keys.append((one.entry, self.vectors[-1]))
            self.point[name] = tuple(self._unknown(one.entry) for _ in range(choice + 1))
        elif choice is not None:
            self.keys.append(choice)
            self.point[name] = real(one.value([choice]))
        else:
            self.keys += [(axis, len(self.ends) + i) for i, axis in enumerate(one.axes)]
            values = Entries(map(self._unknown, one.axes))
            self.point[name] = values[0] if one.kind == "number" else values
            if one.kind != "number":
                self.vectors.append(range(len(self.ends) - len(values), len(self.ends)))
            if one.kind == "simplex":
                self.simplices.append(self.vectors[-1])

    def _unknown(self, axis: Axis) -> Real:
        variable = unknown(len(self.ends))
        if not isinstance(axis, Finite):
            self.ends.append(axis.ends)
        elif axis.steps is None:  # a list: everything between its least and greatest values
            values = [axis.value(key) for key in range(axis.size)]
            least = -reduce(Real.maximum, (-value for value in values))
            self.ends.append((least, reduce(Real.maximum, values)))
        else:
            self.whole.add(len(self.ends))
            if axis.steps.step != 1:
                self.ends.append((real(0), real(axis.size - 1)))
                return axis.steps.start + axis.steps.step * variable
            self.ends.append((real(axis.steps[0]), real(axis.steps[-1])))
        return variable

    def nearest(self, values: Sequence[Fraction]) -> Keys:
        """The point of the search's axes that is nearest to these values of the unknowns."""

        def key(axis: Axis, value: Fraction) -> Any:
            if not isinstance(axis, Finite):
                return axis.clip(value)
            if axis.steps is None:
                return min(range(axis.size), key=lambda k: abs(axis.value(k) - value).approximate())
            return axis.clip(value - axis.steps.start * (axis.steps.step == 1))

        def build(recipe: Any) -> Any:
            if not isinstance(recipe, tuple):
                return recipe
            axis, places = recipe
            if not isinstance(places, range):
                return key(axis, values[places])
            digits = (key(axis, values[place]) + 1 for place in reversed(places))
            return sum(digit * axis.size**power for power, digit in enumerate(digits)) - 1

        return tuple(map(build, self.keys))


def regions(statement: Statement, most: int) -> Iterator[Region]:
    """Cover the ranges, taking the smallest finite ones value by value in up to `most` parts."""
    counts = {name: one.longest for name, one in statement.ranges.items() if one.entry}
    finite = {
        name: one.axes[0].size
        for name, one in statement.ranges.items()
        if one.axes[0].size and not one.entry
    }
    for name in sorted(finite, key=finite.__getitem__):
        if finite[name] == 1 or finite[name] * math.prod(counts.values()) <= most:
            counts[name] = finite[name]
    for choices in itertools.product(*map(range, counts.values())):
        region, chosen = Region(), dict(zip(counts, choices, strict=True))
        for name, one in statement.ranges.items():
            region.add(name, one, chosen.get(name))
        yield region


class Trace(Evaluation):
    """The goals that together prove the statement on a region.

    `entered` has the premises of each path on which `given` is true. `obstacle` says why some
    path could not be followed; such a path is harmless only if no point takes it.
    """

    def __init__(self, statement: Statement, region: Region, clock: Clock) -> None:
        self.region, self.tape, self.clock = region, Tape(), clock
        self.enclosures = Enclosures(self.tape, region.ends)
        self.goals: list[Goal] = []
        self.entered: list[Goal] = []
        self.obstacle = ""
        totals = (sum(map(unknown, simplex), real(0)) for simplex in region.simplices)
        self.start = [(self.tape.add(1 - total), ZERO) for total in totals]
        for index, ends in enumerate(region.ends):
            for end, sign in zip(ends, (1, -1), strict=True):
                if not end.is_infinite:
                    self.start.append((self.tape.add(sign * (unknown(index) - end)), NONNEGATIVE))
        self.waiting: list[list[Condition]] = [[]]
        for _ in range(_MOST_PATHS):
            self._follow(statement, self.waiting.pop())
            if not self.waiting:
                return
        raise CannotTrace(f"its comparisons make more than {_MOST_PATHS:,} cases")

    def _follow(self, statement: Statement, script: list[Condition]) -> None:
        """Take the decisions in `script`, and then the first branch of each new one."""
        self.script, self.premises = script, list(self.start)
        self.taken: list[Condition] = []
        self.known: dict[int, Signs] = {}
        self.failure, slack = None, None
        try:
            with self:
                sides = statement.sides(self.region.point)
                slack = sides and statement.slack(*sides)
        except (CannotTrace, OutOfTime):
            raise
        except (
            Exception
        ) as error:  # the user's code may raise anything on a path that no point takes
            if not isinstance(error, Undefined):
                own = isinstance(error, NeedsValue)
                self.obstacle = str(error) if own else f"on unknowns it raises {error!r}"
            self.goals.append(Goal(tuple(self.premises)))
        if len(self.taken) < len(script):
            raise CannotTrace("it does not behave in the same way each time")
        if slack is not None:
            self.entered.append(Goal(tuple(self.premises)))
            if slack.is_infinite:
                slack = real(slack.sign())
            self.goals.append(Goal(tuple(self.premises), (self.tape.add(slack), NONNEGATIVE)))

    def _possible(self, number: Real) -> tuple[int, Signs]:
        if self.clock.left <= 0:
            self.failure = OutOfTime()
            raise self.failure
        node = self.tape.add(number)
        return node, self.known.get(node) or self.enclosures.signs(node)

    def _assume(self, node: int, signs: Signs) -> None:
        self.known[node] = signs
        self.premises.append((node, signs))

    def _stop(self, reason: str) -> None:
        self.failure = CannotTrace(reason)
        raise self.failure

    def decide(self, number: Real, signs: Signs) -> bool:
        node, possible = self._possible(number)
        if possible <= signs or not possible & signs:
            return possible <= signs
        branches = (node, possible & signs), (node, possible - signs)
        if len(self.taken) >= _MOST_DECISIONS:
            self._stop(f"it makes more than {_MOST_DECISIONS} comparisons in a row")
        if len(self.taken) >= len(self.script):
            self.waiting.append([*self.taken, branches[1]])
            branch = branches[0]
        elif (branch := self.script[len(self.taken)]) not in branches:
            self._stop("it does not behave in the same way each time")
        self.taken.append(branch)
        self._assume(*branch)
        return branch == branches[0]

    def require(self, number: Real, signs: Signs) -> None:
        node, possible = self._possible(number)
        if not possible <= signs:
            if len(self.taken) >= len(self.script):  # else an earlier path has this goal
                self.goals.append(Goal(tuple(self.premises), (node, signs)))
            self._assume(node, possible & signs or signs)
