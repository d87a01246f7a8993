"""MVP, monotonic value propagation, after Algorithm 1 of Zhang, Chen, Lee and Du (2024).

Whenever a pair's count reaches a power of 2, its P̂, r̂ and σ̂² are estimated afresh from the n
samples since the last time, and the next episode plans again:

    Q_h(s, a) = min(r̂ + P̂·V_{h+1} + b, H),   V_h(s) = max Q,

where b is `bonus`. Q is H before a visit.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.estimates import Estimates, count, new_estimates, refresh
from exact_ucrl.agents.parts.moments import variance_of
from exact_ucrl.agents.parts.tables import (
    Tables,
    back_up,
    choose_all,
    mean_of,
    new_tables,
)
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core.counts import new_counts


@dataclass(frozen=True, repr=False)
class MVP(Algorithm):
    """MVP. The form of its bonus was not read in the paper, so it has no guarantee.

    Parameters
    ----------
    staged
        Keep counts for each step, as the paper does, even on a model that is the same at every
        step.
    """

    needs_episodes = True

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> Any:
        assert problem.episodes is not None
        tables, estimates = new_tables(problem), new_estimates(problem, self.dense(problem))
        events = 200 * problem.states * problem.actions * (problem.horizon * problem.episodes) ** 2
        return Learner(
            tables,
            estimates,
            Batch(np.zeros((problem.rows, problem.states)), *np.zeros((2, problem.rows))),
            new_counts(problem.states, problem.actions, False, problem.stages),
            np.zeros(problem.rows),
            estimates.means.copy(),
            np.zeros(problem.rows),
            np.ones(1, bool),
            np.zeros(problem.states),
            np.zeros_like(tables.backups),
            math.log(events) - math.log(problem.delta),
        )


@inline
def bonus(n: float, horizon: int, log: float, variance: float, reward_variance: float) -> float:
    """(460/9)·sqrt(Var(V)·L/n) + 2·sqrt(2σ̂²L/n) + (544/9)·HL/n, with L = log(200·SAH²K²/δ)."""
    roots = 460 / 9 * math.sqrt(variance * log / n) + 2 * math.sqrt(2 * reward_variance * log / n)
    return roots + 544 / 9 * horizon * log / n


class Batch(NamedTuple):
    """By row: what has been seen since its count last reached a power of 2."""

    counts: FloatArray
    totals: FloatArray  # of the rewards
    squares: FloatArray


class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates  # of all samples; the plan reads none of them
    batch: Batch
    model: Any  # P̂, from each row's last whole batch
    sizes: FloatArray  # n, r̂ and σ̂² of that batch
    rewards: FloatArray
    reward_variances: FloatArray
    triggered: BoolArray  # one flag: whether the model has changed since the last plan
    function: FloatArray  # scratch space, by state
    mean_squares: FloatArray  # and by row
    log: float

    def plan(self, start: int, whole: bool) -> Any:
        tables, estimates, function = self.tables, self.estimates, self.function
        horizon, states, actions = tables.q.shape
        refresh(estimates)
        if not self.triggered[0]:
            return 0.0
        self.triggered[0] = False
        for step in range(horizon - 1, -1, -1):
            first = step * estimates.stride
            least = back_up(tables, self.model.expectation(), step, first)
            for state in range(states):
                function[state] = tables.centred[state] ** 2
            last = first + states * actions
            mean_of(self.model.expectation(), function, self.mean_squares, first, last)
            for state in range(states):
                for action in range(actions):
                    row = first + state * actions + action
                    n, mean = self.sizes[row], tables.backups[row]
                    q = self.rewards[row] + (mean + least)
                    if n > 0:
                        variance = variance_of(self.mean_squares[row], mean)
                        noise = self.reward_variances[row]
                        q += estimates.scale * bonus(n, horizon, self.log, variance, noise)
                    elif estimates.learned[row]:
                        q = horizon
                    tables.q[step, state, action] = min(q, horizon)
            choose_all(tables, step)
        return 0.0

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        estimates, batch = self.estimates, self.batch
        row = step * estimates.stride + state * estimates.actions + action
        if not estimates.learned[row]:
            return
        count(estimates, step, state, action, reward, following)
        batch.counts[row, following] += 1
        batch.totals[row] += reward
        batch.squares[row] += reward * reward
        visits = np.int64(estimates.visits[row])
        if visits & (visits - 1) == 0:
            self.sizes[row] = n = max(visits / 2, 1.0)
            self.model.write_row(row, batch.counts[row])
            if not estimates.known_rewards:
                self.rewards[row] = batch.totals[row] / n
            if estimates.random_rewards:
                self.reward_variances[row] = variance_of(batch.squares[row] / n, self.rewards[row])
            for each in range(len(self.function)):
                batch.counts[row, each] = 0
            batch.totals[row] = batch.squares[row] = 0
            self.triggered[0] = True
