"""A user's statement: its functions are read through the table, and checked in floats."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from exact_ucrl.core.errors import InputError
from exact_ucrl.formulas.number import NoValue, Undefined
from exact_ucrl.formulas.reading import Reading
from exact_ucrl.inequalities.any_length import Lengths, extended
from exact_ucrl.inequalities.ranges import Finite, Range, show_some
from exact_ucrl.inequalities.real import NEGATIVE, PI, E, Real, TooClose, current, from_float
from exact_ucrl.inequalities.rounding import InFloats, Rounded, agree, widened
from exact_ucrl.inequalities.statement import (
    Point,
    Statement,
    Watch,
    as_side,
    converted,
    is_true,
    nearest,
)


class Lemma(Statement):
    """Without `exact`, the functions are not read, and only ever called in floats."""

    first_look = 150  # the check in floats draws on these points

    def __init__(
        self,
        left: Any,
        right: Any,
        ranges: Mapping[str, Any],
        given: Any = None,
        *,
        exact: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(left, right, ranges, given, **options)
        self.exact = exact
        self._floats: dict[str, dict[float, Real]] = {}
        self._reading = Reading(self._constant, literals=True)
        self._reading_lengths = Reading(self._constant, literals=True, extend=extended)
        taken = set(self.sizes).union(*self.parameters.values())
        if unread := [name for name in ranges if name not in taken]:
            self.scope += f"; no function takes {', '.join(unread)}"

    @property
    def floats(self) -> dict[str, str]:
        """How each float whose text was not at hand has been read."""
        return {name: show_some([*read.values()]) for name, read in self._floats.items()}

    @property
    def selects(self) -> bool:  # type: ignore[override]
        return self._reading.selects

    def _constant(self, value: Any, name: str) -> Real | NoValue:
        if not isinstance(value, float | np.floating):
            return Real.of(value)
        if math.isnan(value):
            return NoValue(Undefined("nan is not a finite number"))
        number = from_float(float(value))
        if not number.is_infinite and number is not {"e": E, "pi": PI}.get(name):
            self._floats.setdefault(name, {})[float(value)] = number
        return number

    def value(self, side: str, point: Point) -> Any:
        if not self.exact:
            return InFloats().call(self.call, side, self._arguments(point))
        evaluation, function = current(), self.functions[side]
        reading = self._reading_lengths if isinstance(evaluation, Lengths) else self._reading
        evaluation.read = lambda value: Real.of(self._constant(value, f"the constants of {side}"))
        if not callable(function):
            return function if isinstance(function, bool) else self._constant(function, side)
        result = reading.call(function, side, self.keywords(side, point))
        for name in sorted(reading.outer_numbers.keys() & self.declared.keys() - {"e", "pi"}):
            if self.declared[name] not in (value := reading.outer_numbers[name], [value]):
                raise InputError(
                    f"{name} has a range, but a function reads the {name} = {value} from outside, "
                    f"which does not vary: pass {name} to it as an argument"
                )
        return Real.of(result) if isinstance(result, float) else result

    def _arguments(self, point: Point, integers: bool = True) -> Point:
        """What the user's own functions are given: ints from finite ranges, and else floats."""

        def plain(value: Any, one: Range) -> Any:
            is_finite = integers and isinstance(one.axes[0], Finite)
            return converted(value, nearest if is_finite else Real.approximate, type(value))

        return {name: plain(point[name], one) for name, one in self.ranges.items()}

    def in_floats(self, point: Point) -> tuple[float, float] | None:
        arguments = self._arguments(point)

        def sides() -> tuple[float, float] | None:
            if not self.call("given", arguments):
                return None
            return float(self.call("left", arguments)), float(self.call("right", arguments))

        return InFloats().call(sides)

    def may_be_rounding(self, point: Point, watch: Watch) -> bool:
        """A float that was computed from others carries their errors, as the formula would."""
        stored = [number for read in self._floats.values() for number in read.values()]
        stored += [value for value in point.values() if isinstance(value, Real)]
        if not (self.exact and any(number.operation == "rounded" for number in stored)):
            return False
        with contextlib.suppress(TooClose), Rounded(watch):
            sides = self.sides(point)
            return not (sides and self.slack(*sides).signs() is NEGATIVE)
        return True

    def disagreement(self, point: Point, watch: Watch) -> str:
        for side in ("given", "left", "right") if self.exact else ():
            read: Callable[[Any], Any] = is_true if side == "given" else as_side
            try:
                with Rounded(watch):
                    exact = read(self.value(side, point))
                    exact = widened(exact) if isinstance(exact, Real) else exact
            except TooClose:
                return ""
            computed = self._computed(side, point)
            if side == "given" and computed == exact:
                if not exact:
                    return ""
            elif side == "given" or isinstance(computed, str) or not agree(exact, computed):
                shown = exact if side == "given" else f"{exact.approximate():.12g}"
                return (
                    f"{side} is {shown} when read exactly, but Python gives {computed}, so there "
                    "is no verdict"
                )
        return ""

    def _computed(self, side: str, point: Point) -> Any:
        """What the user's own function gives, or the text of its error."""
        plain = bool if side == "given" else float
        # numpy takes no integer beyond 64 bits, and then it has nothing to say against the reading.
        for integers in (True, False):
            arguments = self._arguments(point, integers)
            try:
                return InFloats().call(lambda: plain(self.call(side, arguments)))  # noqa: B023
            except Exception as error:
                failure = repr(error)
        return failure
