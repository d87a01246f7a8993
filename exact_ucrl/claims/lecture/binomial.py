"""Probabilities of sums of coin flips, computed and not sampled."""

from __future__ import annotations

import math
from fractions import Fraction

from scipy.special import betainc

from exact_ucrl.inequalities.real import Real

LONGEST_EXACT = 5000


def above(n: int, p: Fraction, threshold: Real) -> Fraction | float:
    """P(Binomial(n, p) > threshold): a Fraction up to LONGEST_EXACT flips, then a float."""
    first = max(math.floor(threshold) + 1, 0)
    if first > n:
        return Fraction(0)
    if first == 0:
        return Fraction(1)
    if n > LONGEST_EXACT:
        return float(betainc(float(first), float(n - first + 1), float(p)))
    heads, tails = p.numerator, p.denominator - p.numerator
    term, total = heads**n, 0
    for k in range(n, first - 1, -1):
        total += term
        term = term * k * tails // ((n - k + 1) * heads)
    return Fraction(total, p.denominator**n)


def signs_above(n: int, threshold: Real) -> Fraction | float:
    """P(the sum of n fair signs ±1 > threshold)."""
    return above(n, Fraction(1, 2), (n + threshold) / 2)
