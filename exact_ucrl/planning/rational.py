"""The recursion of `recursion` in whole numbers: the values of one step share one denominator.

A sum of Fractions takes a gcd each time. Here nothing is reduced until the plan is written out.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.core.validation import over_one_denominator
from exact_ucrl.sets.exact_kernels import fractions
from exact_ucrl.sets.exact_rows import ExactRows


def solve_in_integers(
    whole: ExactRows,
    rewards: NDArray[Any],
    available: BoolArray,
    horizon: int,
    sign: int,
    caps: NDArray[Any] | None,
    staged: bool,
    terminal: NDArray[Any] | None,
) -> tuple[NDArray[Any], NDArray[Any], IntArray]:
    """values, q and policy, for rewards[h, s, a] (or one step of them for all) in Fractions."""
    (states, actions), pairs = available.shape, available.size
    terminal = np.full(states, Fraction(0)) if terminal is None else terminal
    given = [*rewards.ravel(), *(() if caps is None else caps), *terminal]
    numbers, unit = over_one_denominator(given)
    earned = np.array(numbers[: rewards.size], dtype=object).reshape(rewards.shape)
    totals = whole.totals.reshape(-1, states, actions)
    # Over the least common multiple of their totals, the actions of a state can be compared.
    common = np.lcm.reduce(totals, axis=2, keepdims=True)
    factors, missing, every = common // totals, ~available, np.arange(states)

    values = np.tile(terminal, (horizon + 1, 1))
    q = np.full((horizon, states, actions), -np.inf, object)
    policy = np.empty((horizon, states), np.int64)
    next_values, scale = np.array(numbers[-states:], dtype=object), 1  # over unit·scale
    for h in reversed(range(horizon)):
        at = h * staged
        signed = next_values if sign > 0 else -next_values
        worths = whole.worths(signed, at * pairs, (at + 1) * pairs)
        below, worths = totals[at] * scale, worths.reshape(states, actions)
        above = earned[min(h, len(earned) - 1)] * below + (worths if sign > 0 else -worths)
        if caps is not None:
            above = np.minimum(above, numbers[rewards.size + h] * below)
        compared = above * factors[at]
        compared[missing] = -np.inf
        chosen = policy[h] = compared.argmax(axis=1)
        q[h, available] = fractions(above[available], below[available] * unit)
        values[h] = q[h, every, chosen]

        used = totals[at, every, chosen]
        growth = math.lcm(*used)
        next_values, scale = above[every, chosen] * (growth // used), scale * growth
    return values, q, policy
