"""Bounds on each pair's mean of reward plus next value, over a KL ball around its outcomes.

Let d ≥ 0 be how far an outcome falls short of the most that it could be. The least mean of d in the
ball of radius ε is the greatest of exp(E log(x + d) − ε) − x over x ≥ 0. That grows with each d, so
an outcome that is not known may count as the best that it could be. And log has a positive third
derivative, so among the d with a given mean and variance, E log(x + d) is least for the one with
two values, 0 and another. The rewards of an outcome are replaced in that way, and in a large log
the whole row is, which takes one pass and no logarithm.
"""

import math

import numpy as np
from scipy.special import betaln

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import inline, jit
from exact_ucrl.core.log import Outcomes
from exact_ucrl.sets.kl.dual import ROUNDING, least_mean
from exact_ucrl.sets.widths import chernoff_bounds

EXACT_UP_TO = 2**24  # outcomes times steps; beyond this, a row is bounded by its mean and variance
_EVERY_DIGIT_UP_TO = 2**18  # beyond this, the search for x stops early; any x gives a bound


def shortfalls(outcomes: Outcomes, sign: int, ends: tuple[float, float], pooled: bool) -> Outcomes:
    """The outcomes, with each reward times `sign` replaced by its gap to the most that it could be.

    Of `pooled` rewards only the mean is known, so they get the greatest deviation within `ends`.
    """
    low, high = ends
    gaps = high - outcomes.means if sign > 0 else outcomes.means - low
    np.clip(gaps, 0, high - low, out=gaps)
    deviations = np.sqrt(gaps) * np.sqrt(high - low - gaps) if pooled else outcomes.deviations
    return outcomes._replace(means=gaps, deviations=deviations)


def without_rewards(starts: IntArray, targets: IntArray, counts: IntArray) -> Outcomes:
    nothing = np.zeros(len(targets))
    return Outcomes(starts, targets, counts, nothing, nothing)


def one_row(counts: IntArray) -> Outcomes:
    """The outcomes of a single distribution."""
    targets = np.flatnonzero(counts)
    return without_rewards(np.array([0, len(targets)]), targets, counts[targets])


@inline
def _entries(outcomes: Outcomes, pair: int) -> range:
    """Unsigned indices spare the compiled loops a test for negative ones."""
    return range(np.uintp(outcomes.starts[pair]), np.uintp(outcomes.starts[pair + 1]))


@jit
def _by_outcomes(
    outcomes: Outcomes,
    values: FloatArray,
    radius: FloatArray,
    unit: float,
    tolerance: float,
    room: FloatArray,
    tops: FloatArray,
) -> None:
    """`room` has two rows, twice as long as the longest of `outcomes`."""
    per_unit = 1 / unit
    for pair in range(len(tops)):
        if radius[pair] == math.inf:
            continue
        weights, gaps, atoms = room[0], room[1], 0
        for at in _entries(outcomes, pair):
            count = float(outcomes.counts[at])
            by_value = max(tops[pair] - values[np.uintp(outcomes.targets[at])], 0.0) * per_unit
            by_reward = outcomes.means[at] * per_unit
            variance = (outcomes.deviations[at] * per_unit) ** 2
            if variance > 0 and by_reward > 0:  # two rewards: the most, and one `far` from it
                far = by_reward + variance / by_reward
                weights[atoms], gaps[atoms] = count * (1 - by_reward / far), by_value
                atoms, count, by_reward = atoms + 1, count * by_reward / far, far
            weights[atoms], gaps[atoms] = count, by_value + by_reward
            atoms += 1
        if atoms:
            least = least_mean(weights[:atoms], gaps[:atoms], radius[pair], tolerance)[0]
            tops[pair] -= unit * least


@jit
def _by_moments(
    outcomes: Outcomes,
    values: FloatArray,
    radius: FloatArray,
    unit: float,
    room: FloatArray,
    tops: FloatArray,
) -> None:
    """`room` has two rows as long as `tops`. They keep the square roots in a loop of their own."""
    per_unit, means, far = 1 / unit, room[0], room[1]
    for pair in range(len(tops)):
        total = sums = squares = 0.0
        for at in _entries(outcomes, pair):
            by_value = max(tops[pair] - values[np.uintp(outcomes.targets[at])], 0.0)
            gap = (by_value + outcomes.means[at]) * per_unit
            total += outcomes.counts[at]
            sums += outcomes.counts[at] * gap
            squares += outcomes.counts[at] * (gap**2 + (outcomes.deviations[at] * per_unit) ** 2)
        means[pair], far[pair] = (sums / total, squares / sums) if sums > 0 else (0.0, 0.0)
    for pair in range(len(tops)):
        if far[pair] > 0 and radius[pair] < math.inf:
            share = min(means[pair] / far[pair], 1.0)
            tops[pair] -= unit * far[pair] * chernoff_bounds(share, radius[pair])[0]


def lower_tops(
    outcomes: Outcomes,
    values: FloatArray,
    radius: FloatArray,
    tops: FloatArray,
    reward_width: float = 0.0,
    steps: int = 1,
) -> None:
    """Take from each pair's top value the least mean gap in its ball.

    The `outcomes` come from `shortfalls`, and `values` has an entry for each of their targets. The
    more `steps` there are to do, the coarser each is.
    """
    unit = float(tops.max() - values.min() + reward_width) or 1.0  # no gap is above it
    work = len(outcomes.targets) * steps
    if work > EXACT_UP_TO:
        _by_moments(outcomes, values, radius, unit, np.empty((2, len(tops))), tops)
        return
    room = np.empty((2, 2 * np.diff(outcomes.starts).max()))
    tolerance = ROUNDING if work <= _EVERY_DIGIT_UP_TO else 1e-3
    _by_outcomes(outcomes, values, radius, unit, tolerance, room, tops)


def greatest_mean(counts: IntArray, values: FloatArray, top: float, radius: float) -> float:
    """The greatest mean in a KL ball around counted values, where no value is above `top`."""
    tops = np.full(1, float(top))
    lower_tops(one_row(counts), values, np.full(1, radius), tops)
    return float(tops[0])


def _coding_cost(counts: FloatArray | IntArray, prior: float, stirling: float) -> FloatArray:
    """c·log c − c − log(Γ(c + α)/Γ(α)), by Robbins' bounds: above for `stirling` 1, below for 0."""
    counts = np.maximum(counts, 1.0)
    return np.log(counts / (2 * math.pi)) / 2 - 1 / (12 * counts + stirling) + betaln(counts, prior)


def row_radius(outcomes: Outcomes, states: int, rows: int, delta: float) -> FloatArray:
    """KL radii that hold `rows` true rows at all times, with probability 1 − δ.

    The likelihood ratio of a Dirichlet mixture to the true row is a martingale, so n·KL(p̂ ‖ p)
    stays below log(1/δ) plus what the mixture loses to p̂. Half of it has the prior ½, and half the
    prior 1/S, whose loss grows with the next states seen and not with S.
    """
    pairs = len(outcomes.starts) - 1
    entries = np.diff(outcomes.starts)
    pair = np.repeat(np.arange(pairs), entries)
    visits = np.bincount(pair, outcomes.counts, pairs)
    sparse, dense = (
        np.bincount(pair, _coding_cost(outcomes.counts, prior, 1), pairs)
        - _coding_cost(visits, states * prior, 0)
        for prior in (1 / max(states, 4), 0.5)
    )
    # Whatever the open outcomes were, the row has at most so many states, each with at most n.
    is_open = np.bincount(pair, outcomes.targets >= states, pairs) > 0
    lost = np.bincount(pair, outcomes.counts * (outcomes.targets >= 2 * states), pairs)
    prior = 1 / max(states, 4)
    worst = np.minimum(entries + 1 + lost, states) * _coding_cost(visits, prior, 1)
    worst -= _coding_cost(visits, states * prior, 0)
    loss = np.where(is_open, worst, np.minimum(sparse, dense))
    radius = (math.log(2 * rows) - math.log(delta) + loss) / np.maximum(visits, 1)
    return np.where(visits > 0, radius, np.inf)
