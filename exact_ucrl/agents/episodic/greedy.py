"""No exploration at all: the optimal policy of the estimated model.

An unvisited pair is a self-loop, and pays the least that is possible unless its reward is known.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.backward import backward_pass
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import Estimates, new_estimates, refresh
from exact_ucrl.agents.parts.tables import Tables, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray


@dataclass(frozen=True, repr=False)
class Greedy(Algorithm):
    """The baseline that trusts its estimate.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.

    References
    ----------
    It follows no paper. It is `UCBVI` with neither bonus nor clip.
    """

    scalable = False
    normalised = False

    def start(self, problem: Problem) -> "Learner":
        estimates = new_estimates(problem, self.dense(problem))
        return Learner(new_tables(problem), estimates, estimates.means.copy())


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    rewards: FloatArray  # by row

    def plan(self, start: int) -> float:
        estimates = self.estimates
        for row in estimates.changed[: refresh(estimates)]:
            seen = estimates.known_rewards or estimates.visits[row] > 0
            self.rewards[row] = estimates.means[row] if seen else estimates.low
        backward_pass(self, estimates.counts.expectation(), self.rewards, np.inf)
        return 0.0
