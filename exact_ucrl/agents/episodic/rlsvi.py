"""RLSVI, randomised least-squares value iteration, in the tabular form of Russo (2019).

Each episode draws a normal w of mean 0 for every step and pair, and plans on the estimate:

    Q_h(s, a) = r̂(s, a) + w + P̂(s, a)·V_{h+1},   V_h(s) = max Q.

Before a visit P̂ is 0, and so is r̂ unless it is known. The agent is not optimistic.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.estimates import Estimates, count, new_estimates, refresh
from exact_ucrl.agents.parts.tables import Tables, back_up, choose, new_tables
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

    def start(self, problem: Problem) -> Any:
        return Learner(
            new_tables(problem),
            new_estimates(problem, self.dense(problem)),
            problem.generator(),
            np.ones(problem.rows),
            np.zeros(1),
            self.noise == "simplified",
        )


@inline
def worst_case_variance(episode: float, horizon: int, states: int, actions: int) -> float:
    """β = S·H³·log(2HSAk)/2. A pair's noise has the variance β/(n + 1)."""
    return states * float(horizon) ** 3 * math.log(2 * episode * horizon * states * actions) / 2


class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    generator: np.random.Generator
    roots: FloatArray  # by row: 1/sqrt(n + 1)
    episodes: FloatArray  # one number: those begun
    simplified: bool

    def plan(self, start: int, whole: bool) -> Any:
        tables, estimates = self.tables, self.estimates
        horizon, states, actions = tables.q.shape
        for row in estimates.changed[: refresh(estimates)]:
            self.roots[row] = 1 / math.sqrt(estimates.visits[row] + 1)
        self.episodes[0] += 1
        worst = math.sqrt(worst_case_variance(self.episodes[0], horizon, states, actions))
        clip = float(horizon) if self.simplified else np.inf
        for step in range(horizon - 1, -1, -1):
            first = step * estimates.stride
            least = back_up(tables, estimates.counts.expectation(), step, first)
            for state in range(states):
                for action in range(actions):
                    row = np.uintp(first + state * actions + action)
                    q, ahead = estimates.means[row], tables.backups[row] + least
                    if estimates.learned[row]:
                        root = self.roots[row]
                        size = 1 + (horizon - step) * root if self.simplified else worst
                        q += estimates.scale * size * root * self.generator.standard_normal()
                        ahead = ahead if estimates.visits[row] > 0 else 0.0
                    tables.q[step, state, action] = q + ahead
                tables.values[step, state] = min(choose(tables, step, state), clip)
        return 0.0

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        count(self.estimates, step, state, action, reward, following)
