"""UCRL3 of Bourel, Maillard and Talebi (2020), with the constants of statisticalrl's code.

Each probability has an interval that holds at all times, and `NearOptimisticStep` plans over the
successors seen and only as many others as matter. Episodes end as in UCRL2. Ties go to the least
visited action.

Three things in that code are not followed. It adds up the numbers of states where it means their
probabilities. It raises the lower end for an estimate of 1 to 2^(−1/n), which the truth is often
below. And it gives the smaller `variance_proxy` to the heavy tail of a draw, and not to the light.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.estimates import reward_variance
from exact_ucrl.agents.parts.history import EndlessLearner
from exact_ucrl.agents.parts.optimism import OptimisticLearner
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray, Indices, IntArray
from exact_ucrl.compiled.jit import inline, jit, subroutine
from exact_ucrl.compiled.kernels import sort_descending
from exact_ucrl.planning.sweeps import APERIODIC

ETA = 1.12  # the ratio of the peeling
BISECTIONS = 16  # an interval is too wide by at most 2^−16 of Bernstein's
FREE_SWEEPS = 100  # after these a support only grows, since one that comes and goes never settles


@dataclass(frozen=True, repr=False)
class UCRL3(Algorithm):
    """UCRL3, for communicating models. It takes `steps`, and has no options.

    Its constants were read in public code and not in the paper, so it carries no guarantee.

    References
    ----------
    Bourel, Maillard and Talebi (2020), "Tightening exploration in upper confidence reinforcement
    learning".

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), "ucrl3", steps=100_000).policy.tolist()
    [1, 1, 1, 1, 1, 1]
    """

    unit = "step"

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> EndlessLearner:
        return Learner(problem)


# In the widths, `log` is log(1/δ′) for δ′ = δ/(SA(3 + 3S)).


@inline
def peeling_rate(n: float, log: float) -> float:
    """ℓ/n, with ℓ = η·log(log(ηn)·log(η²n)/(δ′·log²η))."""
    slices = math.log(ETA * n) * math.log(ETA * ETA * n) / math.log(ETA) ** 2
    return ETA * (math.log(slices) + log) / n


@inline
def laplace_width(n: float, log: float) -> float:
    """β(δ′) = sqrt(2(1 + 1/n)·log(sqrt(n + 1)/δ′)/n)."""
    return math.sqrt(2 * (1 + 1 / n) * (math.log(n + 1) / 2 + log) / n)


@inline
def variance_proxy(q: float) -> float:
    """g(q), with which the upper tail of a Bernoulli q is sub-Gaussian.

    It is (½ − q)/log(1/q − 1) below ½, and q(1 − q) from there. The lower tail has g(1 − q).
    """
    if q <= 0 or q >= 0.5 - 1e-6:
        return max(q * (1 - q), 0.0)
    return (0.5 - q) / math.log(1 / q - 1)


@subroutine
def reach_below(p: float, rate: float, width: float) -> float:
    """p − q, for the least q with p − q ≤ sqrt(2q(1 − q)·rate) + rate/3 and ≤ width·sqrt(g(q)).

    g is `variance_proxy`. The upper end is this for the complement 1 − p.
    """
    c = max(p - rate / 3, 0.0)
    inside, outside = 0.0, p - c * c / (c + rate + math.sqrt(rate * (rate + 2 * c * (1 - c))))
    if outside * outside <= width * width * variance_proxy(p - outside):
        return outside
    for _ in range(BISECTIONS):
        middle = (inside + outside) / 2
        if middle * middle <= width * width * variance_proxy(p - middle):
            inside = middle
        else:
            outside = middle
    return outside


@inline
def reward_width(n: float, variance: float, log: float) -> float:
    """The lesser of β(δ′)/2 and sqrt(2σ̂²ℓ/n) + 7ℓ/(3n)."""
    rate = peeling_rate(n, log)
    return min(laplace_width(n, log) / 2, math.sqrt(2 * variance * rate) + 7 * rate / 3)


class NearOptimisticStep(NamedTuple):
    """The kernel of EVI-NOSS. The least of the values f is 0.

    F(X) is the largest Σ p·f over the states X, with each p in its interval and a total of at most
    1. X starts as the successors seen and the best state, and takes in the best other state while
    F(the others) > min(κ, F(X)). The backup is F(X).
    """

    lower: FloatArray  # [row, s′]
    upper: FloatArray
    seen: BoolArray
    slack: FloatArray  # by row: κ/span(f), which is 10·(successors seen)/(the largest n)^(2/3)
    added: IntArray  # by row: how many unseen states were in X at the last sweep
    order: Indices  # the states, from the best to the worst
    sweeps: IntArray  # one number, for this plan

    def prepare(self, values: FloatArray) -> None:
        sort_descending(values, self.order, None, 0, len(values))
        self.sweeps[0] += 1

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        best = self.order[0]
        for row in range(first, last):
            kappa, fewest = self.slack[row] * values[best], 0 if self.seen[row, best] else 1
            # F(X) rises with X and F(the others) falls, so the search may start from the last X.
            added = max(self.added[row], fewest)
            if self.sweeps[0] > FREE_SWEEPS:
                fewest = added
            inside, others = _best_sums(self, values, row, added)
            while others > min(kappa, inside):
                fewest = added = added + 1
                inside, others = _best_sums(self, values, row, added)
            while added > fewest:
                smaller, others = _best_sums(self, values, row, added - 1)
                if others > min(kappa, smaller):
                    break
                inside, added = smaller, added - 1
            out[row], self.added[row] = inside, added


@subroutine
def _best_sums(
    step: NearOptimisticStep, values: FloatArray, row: int, added: int
) -> tuple[float, float]:
    """F(X) and F(the others), where X has this many of the best unseen states."""
    lower, upper, seen = step.lower[row], step.upper[row], step.seen[row]
    inside, others, room, others_room = 0.0, 0.0, 1.0, 1.0
    for state in range(len(values)):
        inside, room = inside + lower[state] * values[state], room - lower[state]
    for state in step.order:
        if seen[state] or added > 0:
            mass = min(upper[state] - lower[state], room)
            inside, room = inside + mass * values[state], room - mass
            added -= not seen[state]
        else:
            mass = min(upper[state], others_room)
            others, others_room = others + mass * values[state], others_room - mass
    return inside, others


class Learner(OptimisticLearner):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, dense=True)
        rows, states = problem.rows, problem.states
        self.log = math.log(rows * (3 + 3 * states)) - math.log(problem.delta)
        self.upper_rewards, self.planned = np.ones(rows), np.zeros(rows)  # the visits they are for
        self.step = NearOptimisticStep(
            np.zeros((rows, states)),
            np.ones((rows, states)),
            np.zeros((rows, states), bool),
            np.zeros(rows),
            np.zeros(rows, np.int64),
            np.arange(states, dtype=np.uint32),
            np.zeros(1, np.int64),
        )

    def replan(self, t: float) -> None:
        history, step, scale = self.history, self.step, self.problem.scale
        (n, means), counts = self.begin_episode(), self.transition_counts()
        for row in np.flatnonzero(self.planned != history.visits).tolist():  # t plays no part
            variance = reward_variance(history.totals[row], history.squares[row], n[row])
            above = reward_width(n[row], variance, self.log)
            self.upper_rewards[row], self.planned[row] = min(means[row] + scale * above, 1), n[row]
            _set_intervals(counts[row], n[row], self.log, scale, step.lower[row], step.upper[row])
        step.seen[:], step.sweeps[0] = counts > 0, 0
        step.slack[:] = 10 * step.seen.sum(axis=1) / n.max() ** (2 / 3)
        self.value_iteration(step, self.rewards(self.upper_rewards, 1.0), APERIODIC, 1 / t, t)

    def priorities(self) -> FloatArray:
        """The least visited action comes first, since the others are below 1."""
        return super().priorities() - self.history.visits.reshape(self.q.shape)


@jit
def _set_intervals(
    counts: FloatArray, n: float, log: float, scale: float, lower: FloatArray, upper: FloatArray
) -> None:
    """Of one row."""
    rate, width = peeling_rate(n, log), laplace_width(n, log + math.log(2))
    unseen = min(scale * reach_below(1.0, rate, width), 1.0)
    for state in range(len(counts)):
        p, upper[state] = counts[state] / n, unseen
        if p > 0:
            lower[state] = max(p - scale * reach_below(p, rate, width), 0.0)
            upper[state] = min(p + scale * reach_below(1 - p, rate, width), 1.0)
