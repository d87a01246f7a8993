"""Posterior sampling: each episode follows the optimal policy of one model from the posterior.

The prior is Dirichlet(1/S, …, 1/S) for a row, and uniform over the range for an unknown reward.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.backward import backward_pass
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import Estimates, new_estimates
from exact_ucrl.agents.parts.tables import Tables, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core.counts import DenseCounts, dense_counts


@dataclass(frozen=True, repr=False)
class PSRL(Algorithm):
    """Posterior sampling for reinforcement learning.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.

    References
    ----------
    Osband, Russo and Van Roy (2013), "(More) efficient reinforcement learning via posterior
    sampling", the algorithm PSRL. It leaves the prior open.
    """

    scalable = False
    normalised = False

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> "Learner":
        estimates = new_estimates(problem, self.dense(problem))
        model = dense_counts(problem.states, problem.actions, problem.stages)
        rewards, weights = estimates.means.copy(), np.zeros(problem.states)
        return Learner(new_tables(problem), estimates, problem.generator(), model, rewards, weights)


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    generator: np.random.Generator
    model: DenseCounts  # the rows drawn
    rewards: FloatArray  # those drawn, by row
    weights: FloatArray  # of the row that is being drawn

    def plan(self, start: int) -> float:
        estimates, generator, weights = self.estimates, self.generator, self.weights
        low, span, states = estimates.low, estimates.high - estimates.low, len(weights)
        for row in range(len(self.rewards)):
            if not estimates.learned[row]:
                continue
            # A Dirichlet draw is gamma draws over their sum. The self-loop of no visit counts 0.
            visits, reward = estimates.visits[row], estimates.means[row]
            estimates.counts.copy_row(row, min(visits, 1.0), weights)
            for state in range(states):
                weights[state] = generator.standard_gamma(weights[state] + 1 / states)
            self.model.write_row(row, weights)
            if estimates.random_rewards or (visits == 0 and not estimates.known_rewards):
                wins = visits * (reward - low) / span
                reward = low + span * generator.beta(1 + wins, 1 + visits - wins)
            self.rewards[row] = reward
        backward_pass(self, self.model.expectation(), self.rewards, np.inf)
        return 0.0
