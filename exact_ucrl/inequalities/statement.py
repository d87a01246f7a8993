"""An inequality as the user gave it, read once. The prover and the search both run this."""

from __future__ import annotations

import inspect
import itertools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from exact_ucrl.core.errors import InputError
from exact_ucrl.inequalities.exact import Copier
from exact_ucrl.inequalities.findings import Case
from exact_ucrl.inequalities.ranges import as_range, exact_number, show, show_some
from exact_ucrl.inequalities.real import Evaluation, Real, TooClose, real

Point = Mapping[str, Any]
Keys = tuple[Any, ...]
"""One key for each axis of each range."""


class Statement:
    """left ≤ right + tolerance, or left = right if `equal`, wherever `given` is true."""

    def __init__(
        self,
        left: Any,
        right: Any,
        ranges: Mapping[str, Any],
        given: Any = None,
        exact: bool = True,
        tolerance: Any = 0,
        equal: bool = False,
    ) -> None:
        if not isinstance(ranges, Mapping) or not ranges:
            raise InputError('ranges must map names to values, such as {"n": range(1, 100)}')
        self.tolerance = exact_number("tolerance", tolerance)
        if self.tolerance < 0:
            raise InputError(f"tolerance is {tolerance}, not 0 or more")
        self.ranges = {name: as_range(name, values) for name, values in ranges.items()}
        self.axes = [axis for one in self.ranges.values() for axis in one.axes]
        self.exact, self.equal = exact, equal
        self.copier = Copier()
        self.left = self._by_name("left", left)
        self.right = self._by_name("right", right)
        self.given = self._by_name("given", True if given is None else given)
        self.scope = self.ranges_text = ", ".join(one.text for one in self.ranges.values())
        if given is not None:
            self.scope += ", where `given` is true"
        if self.tolerance:
            self.scope += f", to within {show(self.tolerance)}"

    @property
    def size(self) -> float:
        """The number of points."""
        sizes = [axis.size for axis in self.axes]
        return math.prod(size or 0 for size in sizes) or math.inf

    @property
    def floats(self) -> dict[str, str]:
        """How each stored float was read. A module's are known only once the sides have run."""
        return {name: show_some([*read.values()]) for name, read in self.copier.floats.items()}

    def _by_name(self, side: str, function: Any) -> Callable[[Point], Any]:
        run = self.copier.side(function, side) if self.exact else function
        if not callable(function):
            return lambda point: run
        if isinstance(function, np.ufunc) or inspect.isbuiltin(function):
            raise InputError(f"{side} has no named parameters: write it as lambda x: …")
        parameters = inspect.signature(function).parameters.values()
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            return lambda point: run(**point)
        for parameter in parameters:
            if parameter.name not in self.ranges and parameter.default is parameter.empty:
                raise InputError(
                    f"{side} takes {parameter.name}, but there are ranges only for "
                    f"{', '.join(self.ranges)}"
                )
        wanted = [parameter.name for parameter in parameters if parameter.name in self.ranges]
        return lambda point: run(**{name: point[name] for name in wanted})

    def point(self, keys: Sequence[Any]) -> dict[str, Any]:
        rest = iter(keys)
        return {
            name: _each(real, one.value(list(itertools.islice(rest, len(one.axes)))))
            for name, one in self.ranges.items()
        }

    def allows(self, point: Point) -> bool:
        answer = self.given(point)
        if not isinstance(answer, numbers.Real | Real | np.bool_ | np.ndarray):
            # A list or a generator of conditions is true whatever they say.
            raise InputError("`given` must return true or false: join conditions with and, or all")
        return bool(answer)

    def sides(self, point: Point) -> tuple[Real, Real] | None:
        """Both sides at a point of numbers or unknowns; None where `given` is false."""
        if not self.allows(point):
            return None
        left, right = _side(self.left(point)), _side(self.right(point))
        if left.is_infinite and right.is_infinite and left.value == right.value:
            return real(0), real(0)
        return left, right

    def at(self, point: Point) -> Case | None:
        """`sides` at numbers, with the point as it is reported. May raise TooClose."""
        where = reported(point)
        try:
            if self.exact:
                with Evaluation():
                    sides = self.sides(point)
            else:
                sides = self.sides({name: _each(_plain, x) for name, x in point.items()})
        except (TooClose, InputError):
            raise
        except (ArithmeticError, ValueError) as error:
            raise InputError(
                f"the inequality is not defined at {where}: {error}; "
                "narrow the ranges or exclude the point with `given`"
            ) from error
        except (TypeError, AttributeError) as error:
            raise InputError(
                f"the inequality cannot be evaluated at {where}: {error}"
                + "; with exact=False it receives plain floats" * self.exact
            ) from error
        return sides and (where, *sides)

    def slack(self, left: Real, right: Real) -> Real:
        """What must not be negative."""
        return (-abs(right - left) if self.equal else right - left) + self.tolerance


def _side(value: Any) -> Real:
    # A whole inequality given as one side would be compared as 0 or 1, and could pass.
    if isinstance(value, bool | np.bool_):
        raise InputError("a side is true or false, not a number: give the two sides separately")
    return real(value.item() if isinstance(value, np.ndarray) and not value.ndim else value)


def reported(point: Point) -> dict[str, Any]:
    """A point in ints, floats and ordinary tuples. What no float comes near stays a Fraction."""
    return {
        name: tuple(map(_plain, value)) if isinstance(value, tuple) else _plain(value)
        for name, value in point.items()
    }


def _plain(number: Real) -> int | float | Fraction:
    if type(number.value) is Fraction and number.value.denominator == 1:
        return number.value.numerator
    near = number.approximate()
    return number.value if number.is_rational and not 0 < abs(near) < math.inf else near


def _each(convert: Callable[[Any], Any], value: Any) -> Any:
    """Convert a number, or each number of a tuple."""
    return type(value)(map(convert, value)) if isinstance(value, tuple) else convert(value)
