"""The exact step, as a kernel that the planners can run."""

import math
import numbers
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.core import validation
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.exact import exact_values
from exact_ucrl.sets.exact_rows import Integers

_AT_ONCE_FROM = 8  # rows; fewer are solved sooner one by one
_LONG = 1500  # bits, from which FLINT's gcd beats Python's


@numbers.Rational.register
class _Reduced(NamedTuple):
    """A ratio in lowest terms. `Fraction` takes any Rational's terms as they are, with no gcd."""

    numerator: int
    denominator: int


def _long_fraction(numerator: int, denominator: int) -> Fraction:
    from flint import fmpq

    ratio = fmpq(numerator, denominator)
    return Fraction(_Reduced(int(ratio.p), int(ratio.q)))  # type: ignore[call-overload]


def fractions(numerators: Integers, denominators: Integers) -> NDArray[np.object_]:
    """The quotients of two flat arrays of Python's integers, as Fractions."""
    make = _long_fraction if denominators[0].bit_length() > _LONG else Fraction
    return np.asarray(np.frompyfunc(make, 2, 1)(numerators, denominators))


class ExactKernel:
    """The exact step of any set. `whole`, if it is not None, does all rows at once in integers."""

    def __init__(self, confidence: ConfidenceSet) -> None:
        self.confidence = confidence
        self.whole = confidence._exact_rows if confidence.count >= _AT_ONCE_FROM else None

    def prepare(self, values: NDArray[Any]) -> None:
        self.values = exact_values(values)

    def fill(self, values: NDArray[Any], out: NDArray[Any], first: int, last: int) -> None:
        if self.whole is None:
            for row in range(first, last):
                out[row] = self.confidence.solve_exactly(row, self.values).value
            return
        worths = self.whole.worths(np.array(self.values.numerators, dtype=object), first, last)
        out[first:last] = fractions(worths, self.whole.totals[first:last] * self.values.denominator)

    def maximisers(self, values: NDArray[Any]) -> NDArray[Any]:
        shape = (self.confidence.count, self.confidence.states)
        validation.require_memory(16 * math.prod(shape), "exact distributions, which are dense,")
        self.prepare(values)
        distributions = np.full(shape, Fraction(0))
        for row, distribution in enumerate(distributions):
            answer = self.confidence.solve_exactly(row, self.values)
            for state, mass in answer.mass.items():
                distribution[state] = Fraction(mass, answer.total)
        return distributions
