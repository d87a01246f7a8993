"""An inequality over ranges, as the prover and the search both run it."""

from __future__ import annotations

import copy
import inspect
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from exact_ucrl.core.errors import InputError
from exact_ucrl.formulas.arrays import Array, Truth
from exact_ucrl.formulas.number import OutsideTheTable
from exact_ucrl.inequalities.ranges import Model, as_range, exact_number, show, sizes_of
from exact_ucrl.inequalities.real import Exact, Real, TooClose, from_float

Point = Mapping[str, Any]
Keys = tuple[Any, ...]
"""One key for each axis of each range."""
Watch = Callable[[int], None]
"""Is told of each piece of work, and may raise to stop it."""


class Case(NamedTuple):
    point: Point
    left: Real
    right: Real


class Statement:
    """left ≤ right + tolerance, or left = right if `equal`, wherever `given` is true.

    Its functions are ours, and are called on exact numbers as they are. A user's make a `Lemma`.
    `sizes` has the values of each named size that is not yet fixed.
    """

    exact = True
    first_look = 8  # the points that the search tries before the prover has a turn
    selects = False  # whether a function uses `np.where`, which can drop what has no value

    def __init__(
        self,
        left: Any,
        right: Any,
        ranges: Mapping[str, Any],
        given: Any = None,
        *,
        tolerance: Any = 0,
        equal: bool = False,
    ) -> None:
        if not isinstance(ranges, Mapping) or not ranges:
            raise InputError('ranges must map names to values, such as {"n": range(1, 100)}')
        self.tolerance, self.equal = exact_number("tolerance", tolerance), equal
        if self.tolerance < 0:
            raise InputError(f"tolerance is {tolerance}, not 0 or more")
        self.sizes = sizes_of(ranges)
        self.declared = {**self.sizes, **ranges, **self.sizes}
        self.functions = {"left": left, "right": right, "given": True if given is None else given}
        self.parameters = {side: self._parameters(side) for side in self.functions}
        self._fix({})
        self.scope = self.ranges_text = ", ".join(one.text for one in self.ranges.values())
        if given is not None:
            self.scope += ", where `given` is true"
        if self.tolerance:
            self.scope += f", to within {show(self.tolerance)}"
        self.shown = {*ranges}.union(*self.parameters.values())

    def _fix(self, sizes: Mapping[str, int]) -> None:
        declared = {**self.declared, **{name: range(n, n + 1) for name, n in sizes.items()}}
        self.ranges = {name: as_range(name, values, sizes) for name, values in declared.items()}
        self.axes = [axis for one in self.ranges.values() for axis in one.axes]

    def at_sizes(self, sizes: Mapping[str, int]) -> Self:
        """The statement with these whole numbers fixed."""
        fixed = copy.copy(self)
        fixed.sizes = {}
        fixed._fix(sizes)
        return fixed

    @property
    def size(self) -> float:
        """The number of points."""
        return math.prod(axis.size or 0 for axis in self.axes) or math.inf

    def _parameters(self, side: str) -> list[str]:
        if not callable(function := self.functions[side]):
            return []
        if isinstance(function, np.ufunc) or inspect.isbuiltin(function):
            raise InputError(f"{side} has no named parameters: write it as lambda x: …")
        parameters = inspect.signature(function).parameters.values()
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            return list(self.declared)
        for parameter in parameters:
            if parameter.name not in self.declared and parameter.default is parameter.empty:
                raise InputError(
                    f"{side} takes {parameter.name}, but there are ranges only for "
                    f"{', '.join(self.declared)}"
                )
        return [parameter.name for parameter in parameters if parameter.name in self.declared]

    def point(self, keys: Sequence[Any]) -> dict[str, Any]:
        point, start = {}, 0
        for name, one in self.ranges.items():
            point[name] = one.value(keys[start : start + len(one.axes)])
            start += len(one.axes)
        return point

    def keywords(self, side: str, point: Point) -> dict[str, Any]:
        return {name: point[name] for name in self.parameters[side]}

    def call(self, side: str, point: Point) -> Any:
        function = self.functions[side]
        return function(**self.keywords(side, point)) if callable(function) else function

    def value(self, side: str, point: Point) -> Any:
        return self.call(side, point)

    def sides(self, point: Point) -> tuple[Real, Real] | None:
        """Both sides at a point of numbers or unknowns; None where `given` is false."""
        if not is_true(self.value("given", point)):
            return None
        left, right = (as_side(self.value(side, point)) for side in ("left", "right"))
        if left.is_infinite and right.is_infinite and left.value == right.value:
            return Real.of(0), Real.of(0)
        return left, right

    def at(self, point: Point, watch: Watch) -> Case | None:
        """`sides` at numbers. May raise TooClose."""
        try:
            with Exact(watch):
                sides = self.sides(point)
        except OutsideTheTable as error:
            raise OutsideTheTable(f"{error}; with exact=False a side may use anything") from error
        except (TooClose, InputError):
            raise
        except (ArithmeticError, ValueError) as error:
            raise InputError(
                f"the inequality is not defined at {self.reported(point)}: {error}; "
                "narrow the ranges or exclude the point with `given`"
            ) from error
        except (TypeError, AttributeError, LookupError) as error:
            advice = "; with exact=False it receives plain floats" if self.exact else ""
            raise InputError(
                f"the inequality cannot be evaluated at {self.reported(point)}: {error}{advice}"
            ) from error
        return Case(point, *sides) if sides else None

    def slack(self, left: Real, right: Real) -> Real:
        """What must not be negative."""
        return (-abs(right - left) if self.equal else right - left) + self.tolerance

    def in_floats(self, point: Point) -> tuple[float, float] | None:
        """`sides` in floats, which are quick and prove nothing. It may raise anything."""
        raise NotImplementedError

    def may_be_rounding(self, point: Point, watch: Watch) -> bool:
        """Whether a violation at this point may come from the error of a stored float."""
        return False

    def disagreement(self, point: Point, watch: Watch) -> str:
        """How the user's own functions differ from their exact reading here, if they do."""
        return ""

    def reported(self, point: Point) -> dict[str, Any]:
        """A point in ints and floats. A number that no float comes near stays a Fraction."""
        return {name: converted(x, nearest) for name, x in point.items() if name in self.shown}

    def counterexample(self, point: Point) -> dict[str, Any]:
        """As `reported`, but a Fraction also stays if its float would be another number."""
        return {name: converted(x, _faithful) for name, x in point.items() if name in self.shown}


def is_true(answer: Any) -> bool:
    if not isinstance(answer, numbers.Real | Real | np.bool_ | np.ndarray | Array):
        # A list or a generator of conditions is true whatever they say.
        raise InputError("`given` must return true or false: join conditions with and, or all")
    return bool(answer)


def as_side(value: Any) -> Real:
    # A whole inequality given as one side would be compared as 0 or 1, and could pass.
    if isinstance(value, bool | np.bool_ | Truth):
        raise InputError("a side is true or false, not a number: give the two sides separately")
    return Real.of(value.item() if isinstance(value, np.ndarray) and not value.ndim else value)


def nearest(number: Real) -> int | float | Fraction:
    if number.is_rational and number.value.denominator == 1:
        return number.value.numerator
    near = number.approximate()
    return number.value if number.is_rational and not 0 < abs(near) < math.inf else near


def _faithful(number: Real) -> int | float | Fraction:
    near = nearest(number)
    if type(near) is not float or not number.is_rational or near == number.value:
        return near
    return near if from_float(near).is_rational and from_float(near) == number else number.value


def converted(value: Any, convert: Callable[[Real], Any], sequence: type = tuple) -> Any:
    """A value of a range, with each of its numbers converted."""
    if isinstance(value, Model):
        return value.converted(convert)
    return sequence(map(convert, value)) if isinstance(value, tuple) else convert(value)
