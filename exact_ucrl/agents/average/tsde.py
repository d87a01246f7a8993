"""TSDE, Thompson sampling with dynamic episodes, after Ouyang, Gagrani, Nayyar and Jain (2017).

An episode follows the optimal policy of one model from the posterior. It ends once it is one step
longer than the episode before it, or once some pair's count has more than doubled.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.history import History, mean_reward, new_history, quota_met
from exact_ucrl.agents.parts.policy_iteration import policy_iteration
from exact_ucrl.agents.parts.posterior import Posterior, draw_row, new_posterior
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

LEAST_PRIOR = 0.01  # below it, all the weights of a drawn row can round to 0
_EPISODE = np.dtype([("first", np.float64), ("last", np.float64)])


@dataclass(frozen=True, repr=False)
class TSDE(Algorithm):
    """Posterior sampling with no horizon. It takes `steps`, and carries no guarantee here.

    Parameters
    ----------
    prior
        The weight of each next state in a row's Dirichlet prior. An unknown reward has a uniform
        prior.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), eu.agents.TSDE(), steps=100_000).policy.tolist()
    [1, 1, 1, 1, 1, 1]
    """

    prior: float = 0.1

    unit = "step"
    scalable = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if validation.shaped(validation.finite(self.prior, "prior"), (), "prior") < LEAST_PRIOR:
            raise InputError(f"prior is {self.prior}, not a number of at least {LEAST_PRIOR}")

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> Any:
        history = new_history(problem, self.dense(problem))
        system = np.zeros((problem.states, problem.states + 1))
        history.space.policy[:] = problem.available.argmax(axis=1)
        return Learner(
            history, new_posterior(problem), float(self.prior), np.zeros(1, _EPISODE), system
        )


class Learner(NamedTuple):
    history: History
    posterior: Posterior
    prior: float
    episode: Any  # one record: its first step, and the last that it may have
    system: FloatArray  # scratch space

    def is_over(self, last_row: int, next_row: int, t: float) -> Any:
        return t > self.episode[0]["last"] or quota_met(self.history, last_row)

    def replan(self, t: float) -> Any:
        history, posterior = self.history, self.posterior
        states, actions = history.rewards.shape
        episode = self.episode[0]
        last_length = t - episode["first"]  # which is 1 before the first episode
        episode["first"], episode["last"] = t, t + last_length
        for state in range(states):
            for action in range(actions):
                row = state * actions + action
                visits, wins = history.visits[row], history.totals[row]
                history.quotas[row] = 2 * visits + 1
                if history.rewards[state, action] == -np.inf:
                    continue
                draw_row(posterior, history.counts, row, visits, self.prior)
                if history.random_rewards or (visits == 0 and not history.known_rewards):
                    reward = posterior.generator.beta(1 + wins, 1 + visits - wins)
                    history.rewards[state, action] = reward
                elif not history.known_rewards:
                    history.rewards[state, action] = mean_reward(history, row)
        return policy_iteration(history, posterior.model, self.system)
