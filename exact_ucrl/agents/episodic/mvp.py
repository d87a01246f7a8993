"""MVP, monotonic value propagation, after Algorithm 1 of Zhang, Chen, Lee and Du (2024).

Whenever a pair's count reaches a power of 2, its P̂, r̂ and σ̂² are estimated afresh from the n
samples since the last time, and the next episode plans again:

    Q_h(s, a) = min(r̂ + P̂·V_{h+1} + b, H),   V_h(s) = max Q,

where b is `mvp_bonus`. Q is H before a visit.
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
    reward_variance,
    row_of,
)
from exact_ucrl.agents.parts.tables import Tables, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core.counts import DenseCounts, dense_counts


@dataclass(frozen=True, repr=False)
class MVP(Algorithm):
    """MVP, with the paper's constants. Its proof is for counts that are kept by step.

    Parameters
    ----------
    staged
        Keep counts for each step, as the paper does, even on a model that is the same at every
        step.

    References
    ----------
    Zhang, Chen, Lee and Du (2024), "Settling the sample complexity of online reinforcement
    learning", Algorithm 1.
    """

    needs_episodes = True

    @property
    def proved(self) -> bool:
        return bool(self.staged)

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> "Learner":
        assert problem.episodes is not None
        tables, estimates = new_tables(problem), new_estimates(problem, self.dense(problem))
        events = 200 * problem.states * problem.actions * (problem.horizon * problem.episodes) ** 2
        batch = Batch(np.zeros((problem.rows, problem.states)), *np.zeros((2, problem.rows)))
        transitions = dense_counts(problem.states, problem.actions, problem.stages)
        model = Model(transitions, estimates.means.copy(), *np.zeros((2, problem.rows)))
        log = math.log(events) - math.log(problem.delta)
        return Learner(tables, estimates, batch, model, np.ones(1, bool), log)


@inline
def mvp_bonus(n: float, horizon: int, log: float, variance: float, noise: float) -> float:
    """(460/9)·sqrt(Var(V)·L/n) + 2·sqrt(2σ̂²L/n) + (544/9)·HL/n, with L = log(200·SAH²K²/δ)."""
    roots = 460 / 9 * math.sqrt(variance * log / n) + 2 * math.sqrt(2 * noise * log / n)
    return roots + 544 / 9 * horizon * log / n


class Batch(NamedTuple):
    """By row: what has been seen since its count last reached a power of 2."""

    counts: FloatArray
    totals: FloatArray  # of the rewards
    squares: FloatArray


class Model(NamedTuple):
    """By row: the estimates from its last whole batch."""

    transitions: DenseCounts  # P̂
    rewards: FloatArray  # r̂
    noises: FloatArray  # σ̂²
    sizes: FloatArray  # n


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates  # of all samples, of which the rule reads the number alone
    batch: Batch
    model: Model
    triggered: BoolArray  # one flag: whether the model has changed since the last plan
    log: float

    def plan(self, start: int) -> float:
        if self.triggered[0]:
            self.triggered[0] = False
            backward_pass(self, self.model.transitions.expectation(), self.model.rewards, np.inf)
        return 0.0

    def bonus(self, step: int, row: int) -> float:
        model, horizon = self.model, len(self.tables.q)
        if model.sizes[row] == 0:
            return np.inf if self.estimates.learned[row] else 0.0
        variance = model.transitions.variance(row, self.tables.values[step + 1])
        bonus = mvp_bonus(model.sizes[row], horizon, self.log, variance, model.noises[row])
        return self.estimates.scale * bonus

    def clip(self, step: int, q: float, last_q: float) -> float:
        return min(q, len(self.tables.q))

    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        estimates, batch, model = self.estimates, self.batch, self.model
        row = row_of(estimates, step, state, action)
        if not estimates.learned[row]:
            return
        count(estimates, row, state, reward, next_state)
        batch.counts[row, next_state] += 1
        batch.totals[row] += reward
        batch.squares[row] += reward**2
        visits = int(estimates.visits[row])
        if visits & (visits - 1) == 0:  # a power of 2
            model.sizes[row] = n = max(visits / 2, 1.0)
            model.transitions.write_row(row, batch.counts[row])
            if not estimates.known_rewards:
                model.rewards[row] = batch.totals[row] / n
            if estimates.random_rewards:
                model.noises[row] = reward_variance(batch.totals[row], batch.squares[row], n)
            batch.counts[row] = 0
            batch.totals[row] = batch.squares[row] = 0
            self.triggered[0] = True
