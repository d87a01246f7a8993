"""EULER of Zanette and Brunskill (2019), with the constants of Efroni, Merlis et al.'s code.

It keeps an upper value V̄ and a lower value V̲, whose distance corrects the bonus for the use of V̄
in place of v*. With b the sum of `transition_bonus` and, for random rewards, `reward_bonus`:

    Q = r̂ + P̂·V̄_{h+1} + b,   V̄_h(s) = min(H − h, max Q),
    V̲_h(s) = max(0, r̂ + P̂·V̲_{h+1} − b) at the greedy action.

The bonus of an unvisited pair is H more than any that one visit can give.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.backward import backward_pass
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import (
    Estimates,
    count,
    new_estimates,
    refresh,
    reward_variance,
    row_of,
)
from exact_ucrl.agents.parts.tables import Tables, choose, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline


@dataclass(frozen=True, repr=False)
class EULER(Algorithm):
    """EULER. Its constants were read in public code and not in the paper, so it has no guarantee.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.

    References
    ----------
    Zanette and Brunskill (2019), "Tighter problem-dependent regret bounds in reinforcement learning
    without domain knowledge using value function bounds". The constants are from the code of Efroni
    et al., NMerlis/TabulaRL.
    """

    needs_episodes = True
    note = "Efroni et al.'s constants"

    def start(self, problem: Problem) -> "Learner":
        assert problem.episodes is not None
        tables = new_tables(problem)
        events = 28 * problem.rows * problem.episodes * problem.horizon
        estimates = new_estimates(problem, self.dense(problem))
        lower, gaps = np.zeros((2, *tables.values.shape))
        log = math.log(events) - math.log(problem.delta)
        return Learner(tables, estimates, np.zeros(problem.rows), lower, gaps, log)


@inline
def transition_bonus(n: float, horizon: int, log: float, variance: float, gap: float) -> float:
    """sqrt(2L·Var(V̄)/n) + H·(10L/3 + sqrt(2L))/n + sqrt(2L·gap/n).

    L = log(28·S·A·K·H/δ), and gap = P̂·(V̄ − V̲)².
    """
    roots = math.sqrt(2 * log / n) * (math.sqrt(variance) + math.sqrt(gap))
    return roots + horizon * (10 * log / 3 + math.sqrt(2 * log)) / n


@inline
def reward_bonus(n: float, log: float, variance: float) -> float:
    """sqrt(2σ̂²L/n) + 14L/(3n), where σ̂² is the variance of the rewards seen, made unbiased."""
    return math.sqrt(2 * variance * log / max(n - 1, 1.0)) + 14 * log / (3 * n)


@with_defaults
class Learner(NamedTuple):
    tables: Tables  # whose values are V̄
    estimates: Estimates
    squares: FloatArray  # by row: the sum of the squared rewards
    lower: FloatArray  # V̲[h, s]
    gaps: FloatArray  # (V̄ − V̲)²[h, s]
    log: float

    def plan(self, start: int) -> float:
        estimates = self.estimates
        refresh(estimates)
        backward_pass(self, estimates.counts.expectation(), estimates.means, np.inf)
        return 0.0

    def after_step(self, step: int) -> None:
        tables, estimates = self.tables, self.estimates
        upper, lower = tables.values, self.lower
        horizon, states, _ = tables.q.shape
        for state in range(states):
            row = row_of(estimates, step, state, choose(tables, step, state))
            worth = estimates.means[row] + estimates.counts.mean(row, lower[step + 1])
            upper[step, state] = min(upper[step, state], horizon - step)
            lower[step, state] = max(worth - self.bonus(step, row), 0.0)
            self.gaps[step, state] = (upper[step, state] - lower[step, state]) ** 2

    def bonus(self, step: int, row: int) -> float:
        estimates, horizon, log = self.estimates, len(self.tables.q), self.log
        if not estimates.learned[row]:
            return 0.0
        n, reward = estimates.visits[row], estimates.means[row]
        if n == 0:
            most = transition_bonus(1.0, horizon, log, 1.0 * horizon**2, 1.0 * horizon**2)
            return horizon + estimates.scale * (most + reward_bonus(1.0, log, 0.0))
        variance = estimates.counts.variance(row, self.tables.values[step + 1])
        gap = estimates.counts.mean(row, self.gaps[step + 1])
        bonus = transition_bonus(n, horizon, log, variance, gap)
        if estimates.random_rewards:
            bonus += reward_bonus(n, log, reward_variance(n * reward, self.squares[row], n))
        return estimates.scale * bonus

    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        row = row_of(self.estimates, step, state, action)
        count(self.estimates, row, state, reward, next_state)
        self.squares[row] += reward**2
