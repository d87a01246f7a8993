"""EULER of Zanette and Brunskill (2019), with the constants of Efroni, Merlis et al.'s code.

It keeps an upper value V̄ and a lower value V̲, whose distance corrects the bonus for the use of V̄
in place of v*. With b the sum of `transition_bonus` and, for random rewards, `reward_bonus`:

    Q = r̂ + P̂·V̄_{h+1} + b,   V̄_h(s) = min(H − h, max Q),
    V̲_h(s) = max(0, r̂ + P̂·V̲_{h+1} − b) at the greedy action.

An unvisited pair counts as one visit with a uniform row. Its Q is at least H − h, and its V̲ is 0.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.estimates import Estimates, count, new_estimates, refresh
from exact_ucrl.agents.parts.moments import average, variance_of
from exact_ucrl.agents.parts.tables import Tables, choose, mean_of, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline

UPPER, UPPER_SQUARED, LOWER, GAP_SQUARED = range(4)  # V̄, (V̄ − min V̄)², V̲ and (V̄ − V̲)²


@dataclass(frozen=True, repr=False)
class EULER(Algorithm):
    """EULER. Its constants were read in public code and not in the paper, so it has no guarantee.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.
    """

    needs_episodes = True
    note = "Efroni et al.'s constants"

    def start(self, problem: Problem) -> Any:
        assert problem.episodes is not None
        tables = new_tables(problem)
        events = 28 * problem.rows * problem.episodes * problem.horizon
        return Learner(
            tables,
            new_estimates(problem, self.dense(problem)),
            np.zeros(problem.rows),
            np.zeros_like(tables.values),
            np.zeros((4, problem.states)),
            np.zeros((4, len(tables.backups))),
            np.zeros(problem.actions),
            math.log(events) - math.log(problem.delta),
        )


@inline
def transition_bonus(n: float, horizon: int, log: float, variance: float, gap: float) -> float:
    """sqrt(2L·Var(V̄)/n) + H·(10L/3 + sqrt(2L))/n + sqrt(2L·gap/n).

    L = log(28·S·A·K·H/δ), and gap = P̂·(V̄ − V̲)².
    """
    roots = math.sqrt(2 * log / n) * (math.sqrt(variance) + math.sqrt(gap))
    return roots + horizon * (10 * log / 3 + math.sqrt(2 * log)) / n


@inline
def reward_bonus(n: float, log: float, mean: float, squares: float) -> float:
    """sqrt(2σ̂²L/n) + 14L/(3n), where σ̂² is the unbiased variance of the rewards seen."""
    variance = variance_of(squares / n, mean) * n / max(n - 1, 1.0)
    return math.sqrt(2 * variance * log / n) + 14 * log / (3 * n)


class Learner(NamedTuple):
    tables: Tables  # whose values are V̄
    estimates: Estimates
    squares: FloatArray  # by row: the sum of the squared rewards
    lower: FloatArray  # V̲[h, s]
    functions: FloatArray  # [·, s]: four functions of the next state, from UPPER to GAP_SQUARED
    means: FloatArray  # [·, row]: their means under P̂
    lower_q: FloatArray  # scratch space, by action
    log: float

    def plan(self, start: int, whole: bool) -> Any:
        tables, estimates, means = self.tables, self.estimates, self.means
        horizon, states, actions = tables.q.shape
        refresh(estimates)
        for step in range(horizon - 1, -1, -1):
            least, left = _find_means(self, step), float(horizon - step)
            for state in range(states):
                for action in range(actions):
                    row = np.uintp(step * estimates.stride + state * actions + action)
                    n, reward, bonus = max(estimates.visits[row], 1.0), estimates.means[row], 0.0
                    if estimates.learned[row]:
                        variance = variance_of(means[UPPER_SQUARED, row], means[UPPER, row] - least)
                        gap = means[GAP_SQUARED, row]
                        bonus = transition_bonus(n, horizon, self.log, variance, gap)
                        if estimates.random_rewards:
                            bonus += reward_bonus(n, self.log, reward, self.squares[row])
                    upper = reward + means[UPPER, row] + estimates.scale * bonus
                    lower = reward + means[LOWER, row] - estimates.scale * bonus
                    if estimates.learned[row] and estimates.visits[row] == 0:
                        upper, lower = max(upper, left), 0.0
                    tables.q[step, state, action], self.lower_q[action] = upper, lower
                tables.values[step, state] = min(choose(tables, step, state), left)
                self.lower[step, state] = max(self.lower_q[tables.policy[step, state]], 0.0)
        return 0.0

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        estimates = self.estimates
        count(estimates, step, state, action, reward, following)
        self.squares[step * estimates.stride + state * estimates.actions + action] += reward**2


@inline
def _find_means(learner: Learner, step: int) -> float:
    """Fill `means` for the rows of one step. Return the least V̄ of the next step."""
    estimates, functions = learner.estimates, learner.functions
    upper, lower = learner.tables.values[step + 1], learner.lower[step + 1]
    least, first = upper[0], step * estimates.stride
    last = first + len(upper) * estimates.actions
    for value in upper:
        least = min(least, value)
    for state, value in enumerate(upper):
        functions[UPPER, state], functions[UPPER_SQUARED, state] = value, (value - least) ** 2
        functions[LOWER, state] = lower[state]
        functions[GAP_SQUARED, state] = (value - lower[state]) ** 2
    for which in range(4):
        means, uniform = learner.means[which], average(functions[which])
        mean_of(estimates.counts.expectation(), functions[which], means, first, last)
        for row in range(np.uintp(first), np.uintp(last)):
            if estimates.visits[row] == 0 and estimates.learned[row]:
                means[row] = uniform
    return least
