"""RLSVI, randomised least-squares value iteration, in the tabular form of Russo (2019).

Each episode draws a normal w of mean 0 for every step and pair, and plans on the estimate:

    Q_h(s, a) = r̂(s, a) + w + P̂(s, a)·V_{h+1},   V_h(s) = max Q.

Before a visit P̂ is 0, and so is r̂ unless it is known. The agent is not optimistic.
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
    new_estimates,
    refresh,
)
from exact_ucrl.agents.parts.tables import Tables, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core import validation


@dataclass(frozen=True, repr=False)
class RLSVI(Algorithm):
    """Exploration by noise on the rewards. Neither noise carries a guarantee here.

    Parameters
    ----------
    noise
        "simplified" is the noise that experiments use, of deviation 1/√(n+1) + (H − h)/(n+1), with
        V clipped at H. "worst-case" has the variance S·H³·log(2HSAk)/(2(n+1)) in episode k, and no
        clip.
    staged
        Keep counts for each step, as the paper does, even on a model that is the same at every
        step.

    References
    ----------
    Russo (2019), "Worst-case regret bounds for exploration via randomized value functions". The
    simplified noise is rlberry's. The worst-case noise was not checked against the paper.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), eu.agents.RLSVI(), episodes=5000).policy[0, 0].item()
    1
    """

    noise: str = "simplified"

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.choice(self.noise, ("simplified", "worst-case"), "noise")

    @property
    def note(self) -> str:
        return f"the {self.noise} noise"

    def start(self, problem: Problem) -> "Learner":
        tables, estimates = new_tables(problem), new_estimates(problem, self.dense(problem))
        simplified = self.noise == "simplified"
        return Learner(tables, estimates, problem.generator(), np.zeros(1), np.zeros(1), simplified)


@inline
def worst_case_variance(episode: float, horizon: int, states: int, actions: int) -> float:
    """β = S·H³·log(2HSAk)/2. A pair's noise has the variance β/(n + 1)."""
    return states * float(horizon) ** 3 * math.log(2 * episode * horizon * states * actions) / 2


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    generator: np.random.Generator
    episode: FloatArray  # one number: k
    beta: FloatArray  # one number: the `worst_case_variance` of that episode
    simplified: bool

    def plan(self, start: int) -> float:
        estimates = self.estimates
        horizon, states, actions = self.tables.q.shape
        refresh(estimates)
        self.episode[0] += 1
        self.beta[0] = worst_case_variance(self.episode[0], horizon, states, actions)
        value_clip = horizon if self.simplified else np.inf
        backward_pass(self, estimates.counts.expectation(), estimates.means, value_clip)
        return 0.0

    def bonus(self, step: int, row: int) -> float:
        """The noise w."""
        estimates, horizon = self.estimates, len(self.tables.q)
        if not estimates.learned[row]:
            return 0.0
        n = estimates.visits[row]
        if self.simplified:
            deviation = 1 / math.sqrt(n + 1) + (horizon - step) / (n + 1)
        else:
            deviation = math.sqrt(self.beta[0] / (n + 1))
        noise = estimates.scale * deviation * self.generator.standard_normal()
        if n == 0:  # P̂ is 0, so take out the self-loop that the counts hold
            return noise - estimates.counts.mean(row, self.tables.values[step + 1])
        return noise
