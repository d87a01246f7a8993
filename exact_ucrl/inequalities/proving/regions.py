"""The ranges of a statement as unknowns, and as the few parts that are taken one by one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import Any

from exact_ucrl.inequalities.ranges import ANY_SIZE, Axis, Finite, Range
from exact_ucrl.inequalities.real import Real, real, unknown
from exact_ucrl.inequalities.statement import Keys, Statement

_INFINITY = Real(math.inf)


@dataclass
class Region:
    """A part of the ranges. Each number in `point` is fixed, or is one of the unknowns."""

    point: dict[str, Any] = field(default_factory=dict)
    ends: list[tuple[Real, Real]] = field(default_factory=list)  # of each unknown
    whole: set[int] = field(default_factory=set)  # the unknowns that are integers
    vectors: list[range] = field(default_factory=list)  # the unknowns of each vector
    simplices: list[range] = field(default_factory=list)  # the unknowns that add up to 1
    # For each vector of any length: its entry's unknown, its length's name, and if it is a simplex.
    any_length: dict[str, tuple[int, str, bool]] = field(default_factory=dict)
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
            self.point[name] = one.value([choice])
        elif one.length:
            self.any_length[name] = len(self.ends), one.length, bool(one.simplices)
            self._unknown(one.axes[0])
        else:
            own = range(len(self.ends), len(self.ends) + len(one.axes))
            self.keys += zip(one.axes, own, strict=True)
            self.point[name] = one.build([self._unknown(axis) for axis in one.axes])
            self.simplices += [own[part.start : part.stop] for part in one.simplices]
            if one.kind == "vector":
                self.vectors.append(own)

    def new_unknown(
        self, low: Real = -_INFINITY, high: Real = _INFINITY, whole: bool = False
    ) -> int:
        if whole:
            self.whole.add(len(self.ends))
        self.ends.append((low, high))
        return len(self.ends) - 1

    def _unknown(self, axis: Axis) -> Real:
        if not isinstance(axis, Finite):
            return unknown(self.new_unknown(*axis.ends))
        if (
            steps := axis.steps
        ) is None:  # a list: everything between its least and greatest values
            values = [axis.value(key) for key in range(axis.size)]
            least = -reduce(Real.maximum, (-value for value in values))
            return unknown(self.new_unknown(least, reduce(Real.maximum, values)))
        if steps.step != 1:
            count = self.new_unknown(real(0), real(axis.size - 1), whole=True)
            return steps.start + steps.step * unknown(count)
        last = _INFINITY if steps is ANY_SIZE else real(steps[-1])
        return unknown(self.new_unknown(real(steps[0]), last, whole=True))

    def nearest(self, values: Mapping[int, Fraction]) -> Keys:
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
        if one.axes[0].size and not one.entry and name not in statement.sizes
    }
    for name in sorted(finite, key=finite.__getitem__):
        if finite[name] == 1 or finite[name] * math.prod(counts.values()) <= most:
            counts[name] = finite[name]
    for choices in itertools.product(*map(range, counts.values())):
        region, chosen = Region(), dict(zip(counts, choices, strict=True))
        for name, one in statement.ranges.items():
            region.add(name, one, chosen.get(name))
        yield region
