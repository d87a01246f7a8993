"""The step in rationals, with no rounding.

For an L1 ball, every t ≤ max v bounds the maximum by Σ p̂ᵢ·max(vᵢ, t) + (min(β, 2)/2)(max v − t).
For intervals, every t bounds it by t + Σ max(lowerᵢ·(vᵢ − t), upperᵢ·(vᵢ − t)). Both functions of t
are convex and piecewise linear, so their least value is at one of the vᵢ. A solver finds it, reads
a distribution off complementary slackness, and proves the two equal.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from exact_ucrl.core.errors import SolverError
from exact_ucrl.core.validation import over_one_denominator


class ExactValues(NamedTuple):
    """Rational values over one denominator, and the first state that has the largest."""

    numerators: list[int]
    denominator: int
    best: int


class ExactAnswer(NamedTuple):
    """A row's maximum, and a distribution that attains it: mass[state] / total."""

    value: Fraction
    mass: dict[int, int]
    total: int


def exact_values(values: Iterable[Fraction | float]) -> ExactValues:
    numerators, common = over_one_denominator(values)
    return ExactValues(numerators, common, numerators.index(max(numerators)))


def solve_l1(weights: dict[int, int], radius: Fraction, values: ExactValues) -> ExactAnswer:
    """The maximum over the ball of `radius` ≤ 2 around weights / Σ weights."""
    v, best = values.numerators, values.best
    # Everything is a whole number of units 1/total.
    unit, size = 2 * radius.denominator, sum(weights.values())
    total, movable = unit * size, radius.numerator * size
    estimate = {state: unit * weight for state, weight in weights.items()}

    mass_at = {v[best]: 0}
    for state, mass in estimate.items():
        mass_at[v[state]] = mass_at.get(v[state], 0) + mass
    bounds, mass_above, worth_above = [], 0, 0
    for t in sorted(mass_at, reverse=True):
        bounds.append((worth_above + (total - mass_above) * t + movable * (v[best] - t), t))
        mass_above += mass_at[t]
        worth_above += mass_at[t] * t
    bound, t = min(bounds)

    # An optimum has nothing below t, keeps what is above, and spends the whole radius if t < max v.
    p = {state: mass for state, mass in estimate.items() if v[state] >= t}
    gain = movable if t < v[best] else total - sum(p.values())
    p[best] = p.get(best, 0) + gain
    excess = sum(p.values()) - total
    for state in [state for state in p if v[state] == t]:
        given_up = min(p[state], excess)
        p[state] -= given_up
        excess -= given_up

    distance = sum(abs(p.get(state, 0) - estimate.get(state, 0)) for state in p.keys() | estimate)
    feasible = min(p.values()) >= 0 and sum(p.values()) == total and distance <= 2 * movable
    if not feasible or sum(mass * v[state] for state, mass in p.items()) != bound:
        raise SolverError("the exact step did not meet its dual bound")
    return ExactAnswer(Fraction(bound, total * values.denominator), p, total)


def solve_interval(
    bounds: dict[int, tuple[Fraction, Fraction]], values: ExactValues
) -> ExactAnswer:
    """The maximum within (lower, upper) of each state that may have mass."""
    v = values.numerators
    unit = math.lcm(*(end.denominator for ends in bounds.values() for end in ends))
    lower = {state: low.numerator * (unit // low.denominator) for state, (low, _) in bounds.items()}
    upper = {state: top.numerator * (unit // top.denominator) for state, (_, top) in bounds.items()}
    total = min(max(unit, sum(lower.values())), sum(upper.values()))

    width_at: dict[int, int] = {}
    for state in bounds:
        width_at[v[state]] = width_at.get(v[state], 0) + upper[state] - lower[state]
    mass, worth = sum(lower.values()), sum(lower[state] * v[state] for state in bounds)
    corners = []
    for t in sorted(width_at, reverse=True):
        corners.append((worth + (total - mass) * t, t))
        mass, worth = mass + width_at[t], worth + width_at[t] * t
    bound, t = min(corners)

    # An optimum is at its upper bounds above t, and at its lower bounds below.
    p = {state: (upper if v[state] > t else lower)[state] for state in bounds}
    lacking = total - sum(p.values())
    for state in [state for state in bounds if v[state] == t]:
        added = min(upper[state] - lower[state], lacking)
        p[state], lacking = p[state] + added, lacking - added

    feasible = lacking == 0 and all(lower[state] <= p[state] <= upper[state] for state in p)
    if not feasible or sum(mass * v[state] for state, mass in p.items()) != bound:
        raise SolverError("the exact step did not meet its dual bound")
    return ExactAnswer(Fraction(bound, total * values.denominator), p, total)
