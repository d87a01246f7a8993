"""What floats make of a formula: the user's own function in them, and how far they may be off."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from exact_ucrl.formulas.number import fail
from exact_ucrl.inequalities.real import ROUNDING, Exact, Real, TooClose, formula

_SMALLEST, _LARGEST = 1e-300, 1e300
_NEAR_1 = Real(arb(1, ROUNDING))


class InFloats(Exact):
    """A run of a function as Python runs it. An exact number that it holds acts as a float."""

    in_floats = True

    def operate(self, name: str, *arguments: Real) -> Any:
        with Exact():
            return arguments[0].apply(name, *arguments[1:]).approximate()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self, np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return function(*arguments)


class Rounded(Exact):
    """A run in which each number that is no float becomes an interval, of a float's error.

    So the result encloses what any run in floats can give. It raises TooClose where rounding may
    decide a comparison, and where floats overflow or underflow.
    """

    def operate(self, name: str, *arguments: Real) -> Real:
        if name == "log to a base":  # which floats may miss at a whole power
            return arguments[0].apply("log") / arguments[1].apply("log")
        inputs = [widened(x) if x.is_rational else x for x in arguments]
        return widened(super().operate(name, *inputs))


def widened(number: Real) -> Real:
    """The number itself if it is a float, and else an interval with the floats around it."""
    if number.is_infinite or (number.is_rational and _is_float(number.value)):
        return number
    value = formula("*", number, _NEAR_1).value
    size = value.abs_upper()
    if not size < _LARGEST or (size < _SMALLEST and not value.contains(0)):
        fail(TooClose())
    return Real(value)


def _is_float(number: Fraction) -> bool:
    top, bottom = ratio = number.as_integer_ratio()
    return abs(top) // bottom < _LARGEST and (top / bottom).as_integer_ratio() == ratio


def agree(exact: Real, computed: float) -> bool:
    """Whether a float is within the result of a `Rounded` run."""
    enclosure = exact.value
    if type(enclosure) is arb:
        return math.isfinite(computed) and (enclosure + arb(0, _SMALLEST)).contains(arb(computed))
    return math.isclose(enclosure, computed, rel_tol=ROUNDING)
