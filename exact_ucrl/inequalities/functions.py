"""Functions for the two sides of an inequality. They are exact, unless a run is in floats."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from exact_ucrl.core.errors import InputError
from exact_ucrl.formulas.table import TABLE, own
from exact_ucrl.inequalities.any_length import (
    Lengths,
    counted,
    extended,
    needs_length,
    without_state,
)
from exact_ucrl.inequalities.real import NONNEGATIVE, ZERO, Real, current, real

_any, _list, _sum, _zip = (
    extended(f, TABLE["builtins"][f.__name__]) for f in (any, list, sum, zip)
)


def _apply(name: str, number: Any) -> Real:
    if current().in_floats:
        return getattr(math, name)(number)
    if hasattr(type(number), "log") and not isinstance(number, Real):  # a term of an argument
        return getattr(number, name)()
    return real(number).apply(name)


def _total(terms: Iterable[Any]) -> Real:
    return real(_sum(terms) if isinstance(current(), Lengths) else sum(terms))


@own
def sqrt(number: Any) -> Real:
    """The square root.

    Parameters
    ----------
    number : number
        At least 0.
    """
    return _apply("sqrt", number)


@own
def log(number: Any) -> Real:
    """The natural logarithm.

    Parameters
    ----------
    number : number
        Above 0.
    """
    return _apply("log", number)


@own
def exp(number: Any) -> Real:
    """The exponential.

    Parameters
    ----------
    number : number
        The exponent.
    """
    return _apply("exp", number)


@own
def kl(p: Any, q: Any) -> Real:
    """The divergence Σ pᵢ·log(pᵢ/qᵢ), with 0·log 0 = 0. It is infinite if some qᵢ = 0 < pᵢ.

    Parameters
    ----------
    p, q : sequences of the same length, or two numbers
        Two distributions, or the probabilities of heads of two coins.

    Examples
    --------
    >>> kl(0.5, 0.5), kl([0, 1], [1, 0])
    (0, inf)
    """
    if not isinstance(p, Iterable) and not isinstance(q, Iterable):
        p, q = (p, 1 - real(p)), (q, 1 - real(q))
    pairs = _list(_zip(_probabilities(p), _probabilities(q), strict=True))
    if _any(mass > 0 and not other > 0 for mass, other in pairs):
        return real(math.inf)
    return _total(mass * log(mass / other) if mass > 0 else 0 for mass, other in pairs)


@own
def variance(p: Iterable[Any], values: Iterable[Any]) -> Real:
    """The variance Σ pᵢ·(vᵢ − p·v)² of `values` under the distribution `p`.

    Parameters
    ----------
    p : sequence
        The probabilities.
    values : sequence
        The value of each outcome.

    Examples
    --------
    >>> variance([0.5, 0.5], [0, 1])
    1/4
    """
    pairs = _list(_zip(_probabilities(p), values, strict=True))
    mean = _total(mass * value for mass, value in pairs)
    return _total(mass * (value - mean) ** 2 for mass, value in pairs)


def _probabilities(p: Iterable[Any]) -> list[Real]:
    masses = _list(_probability(mass) for mass in p)
    excess = _total(masses) - 1
    # Rounded masses have a sum too close to 1 to tell, and that is no reason to refuse them.
    if isinstance(excess, Real) and (excess.value is None or len(excess.signs()) == 1):
        excess.require(ZERO, "the probabilities do not add up to 1")
    return masses


def _probability(value: Any) -> Real:
    if isinstance(mass := real(value), Real):
        mass.require(NONNEGATIVE, "a probability is negative")
    return mass


@own
def summation(term: Callable[[Any], Any], first: Any, last: Any) -> Real:
    """The sum of `term(k)` over the whole numbers k from `first` to `last`, both included.

    Parameters
    ----------
    term : function
        Of one whole number.
    first : int
        Where the sum starts.
    last : number
        It may be a variable. The sum is 0 if it is below `first`.

    Examples
    --------
    >>> summation(lambda k: 1 / k, 1, 3)
    11/6
    """
    evaluation, length = current(), real(last) - first + 1
    if isinstance(evaluation, Lengths) and length.value is None:
        if not evaluation.is_whole(real(first)):
            needs_length("starts a sum at a number that may not be whole")
        places = counted(first, length if evaluation.is_whole(length) else math.floor(length))
        stateless = without_state(term)
        return _total(stateless(k) for k in places)
    if first != math.floor(first):
        raise InputError(f"a summation starts at {first}, which is not a whole number")
    count = int(math.floor(length))  # noqa: RUF046
    evaluation.work(max(count, 1))
    start = int(first) if evaluation.in_floats else real(first)
    return _total(term(start + k) for k in range(count))
