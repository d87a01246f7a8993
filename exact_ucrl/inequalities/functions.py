"""Functions for the two sides of an inequality. All take and return exact numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from exact_ucrl.inequalities.real import NONNEGATIVE, ZERO, Real, real


def sqrt(number: Any) -> Real:
    """The square root.

    Parameters
    ----------
    number : number
        At least 0.
    """
    return real(number).sqrt()


def log(number: Any) -> Real:
    """The natural logarithm.

    Parameters
    ----------
    number : number
        Above 0.
    """
    return real(number).log()


def exp(number: Any) -> Real:
    """The exponential.

    Parameters
    ----------
    number : number
        The exponent.
    """
    return real(number).exp()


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
    pairs = list(zip(_probabilities(p), _probabilities(q), strict=True))
    total = real(0)
    for mass, other in pairs:
        if mass > 0:
            if not other > 0:
                return real(math.inf)
            total += mass * log(mass / other)
    return total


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
    pairs = list(zip(_probabilities(p), map(real, values), strict=True))
    mean = sum(mass * value for mass, value in pairs)
    return real(sum(mass * (value - mean) ** 2 for mass, value in pairs))


def _probabilities(p: Iterable[Any]) -> list[Real]:
    masses = [real(mass) for mass in p]
    for mass in masses:
        mass.require(NONNEGATIVE, "a probability is negative")
    # Rounded masses have a sum too close to 1 to tell, and that is no reason to refuse them.
    if (excess := sum(masses, real(-1))).value is None or len(excess.signs()) == 1:
        excess.require(ZERO, "the probabilities do not add up to 1")
    return masses
