"""Posterior sampling: each episode follows the optimal policy of one model from the posterior.

The prior is Dirichlet(1/S, …, 1/S) for a row, and uniform over the range for an unknown reward.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.estimates import Estimates, count, new_estimates
from exact_ucrl.agents.parts.posterior import Posterior, draw_row, new_posterior
from exact_ucrl.agents.parts.tables import Tables, backward_step, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray


@dataclass(frozen=True, repr=False)
class PSRL(Algorithm):
    """Posterior sampling for reinforcement learning.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.
    """

    scalable = False
    normalised = False

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> Any:
        estimates = new_estimates(problem, self.dense(problem))
        return Learner(
            new_tables(problem), estimates, new_posterior(problem), estimates.means.copy()
        )


class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    posterior: Posterior
    rewards: FloatArray  # those drawn, by row

    def plan(self, start: int, whole: bool) -> Any:
        estimates, posterior = self.estimates, self.posterior
        low, span = estimates.low, estimates.high - estimates.low
        for row in range(len(self.rewards)):
            if estimates.learned[row]:
                visits, reward = estimates.visits[row], estimates.means[row]
                draw_row(posterior, estimates.counts, row, visits, 1 / len(posterior.weights))
                if estimates.random_rewards or (visits == 0 and not estimates.known_rewards):
                    wins = visits * (reward - low) / span
                    reward = low + span * posterior.generator.beta(1 + wins, 1 + visits - wins)
                self.rewards[row] = reward
        kernel = posterior.model.expectation()
        for step in range(len(self.tables.q) - 1, -1, -1):
            backward_step(self.tables, kernel, self.rewards, step, step * estimates.stride, np.inf)
        return 0.0

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        count(self.estimates, step, state, action, reward, following)
