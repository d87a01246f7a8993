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
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.history import (
    History,
    mean_reward,
    new_history,
    quota_met,
    require_radii,
    set_reward,
    start_row,
    value_iteration,
)
from exact_ucrl.agents.parts.moments import variance_of
from exact_ucrl.agents.parts.tables import best_action
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.compiled.jit import inline, subroutine
from exact_ucrl.compiled.sorting import Order, sort_descending
from exact_ucrl.planning.sweeps import APERIODIC

ETA = 1.12  # the ratio of the peeling
BISECTIONS = 16  # an interval is too wide by at most 2^−16 of Bernstein's
FREE_SWEEPS = 100  # after these a support only grows, since one that comes and goes never settles


@dataclass(frozen=True, repr=False)
class UCRL3(Algorithm):
    """UCRL3, for communicating models. It takes `steps`, and has no options.

    Its constants were read in public code and not in the paper, so it carries no guarantee.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), "ucrl3", steps=100_000).policy.tolist()
    [1, 1, 1, 1, 1, 1]
    """

    unit = "step"

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> Any:
        history = new_history(problem, self.dense(problem))
        require_radii(history)
        rows, states = problem.rows, problem.states
        step = NearOptimisticStep(
            np.zeros((rows, states)),
            np.ones((rows, states)),
            np.zeros((rows, states), bool),
            np.zeros(rows),
            np.zeros(rows, np.int64),
            np.arange(states, dtype=np.uint32),
            np.zeros(1, np.int64),
        )
        log = math.log(rows * (3 + 3 * states)) - math.log(problem.delta)
        scratch = np.zeros(states), np.zeros(problem.actions)
        return Learner(history, step, np.zeros(rows), *scratch, log)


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
    order: Order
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


@inline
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


class Learner(NamedTuple):
    history: History
    step: NearOptimisticStep
    planned: FloatArray  # the visits at which each row's intervals were set; t plays no part
    estimate: FloatArray  # scratch space for one row
    rarity: FloatArray  # and by action
    log: float

    def is_over(self, last_row: int, next_row: int, t: float) -> Any:
        return quota_met(self.history, next_row)

    def replan(self, t: float) -> Any:
        history, step = self.history, self.step
        states, actions = history.rewards.shape
        largest = 1.0
        for row in range(states * actions):
            largest = max(largest, start_row(history, row))
            if self.planned[row] != history.visits[row]:
                self.planned[row] = history.visits[row]
                _set_intervals(self, row, history.visits[row])
        unit, step.sweeps[0] = 10 / largest ** (2 / 3), 0
        for row in range(states * actions):
            step.slack[row] = 0
            for seen in step.seen[row]:
                step.slack[row] += unit * seen
        converged = value_iteration(history, step, APERIODIC, 1 / t)
        q, policy = history.space.q, history.space.policy
        for state in range(states):
            for action in range(actions):
                tied = q[state, action] == q[state, policy[state]]
                self.rarity[action] = -history.visits[state * actions + action] if tied else -np.inf
            policy[state] = best_action(self.rarity, history.priorities[state])[0]
        return converged


@inline
def _set_intervals(learner: Learner, row: int, n: float) -> None:
    history, step, scale = learner.history, learner.step, learner.history.scale
    mean = mean_reward(history, row)
    above = reward_width(n, variance_of(history.squares[row] / n, mean), learner.log)
    set_reward(history, row, min(mean + scale * above, 1.0))
    rate, width = peeling_rate(n, learner.log), laplace_width(n, learner.log + math.log(2))
    unseen = min(scale * reach_below(1.0, rate, width), 1.0)
    history.counts.copy_row(row, 1.0, learner.estimate)
    for state, count in enumerate(learner.estimate):
        step.seen[row, state], step.upper[row, state] = count > 0, unseen
        if count > 0:
            p = count / n
            step.lower[row, state] = max(p - scale * reach_below(p, rate, width), 0.0)
            step.upper[row, state] = min(p + scale * reach_below(1 - p, rate, width), 1.0)
