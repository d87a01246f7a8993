"""UCBMQ of Ménard, Domingues, Shang and Valko (2021), in the form that their experiment ran.

It is Q-learning with a momentum term, which takes out the bias of old targets. Each (h, s, a) keeps
U, a weighted mean of the past V_{h+1}. After its n-th visit, which paid r and led to s′, and with
α = 1/n and γ = H(n − 1)/((H + n)·n):

    Q ← (1 − α)·Q + α·(r + V_{h+1}(s′)) + γ·(V_{h+1}(s′) − U(s′)),   Q̄ = Q + b,
    V_h(s) ← max Q̄, kept between 0 and its old value,
    U ← (1 − α − γ)·U + (α + γ)·V_{h+1}.

The agent is greedy in Q̄. Q̄ and V start at H − h.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.episodic.q_learning import (
    ModelFreeBonus,
    QLearning,
    bonus_after,
    new_model_free_bonus,
)
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.tables import Tables, steps_left, stepwise_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray


@dataclass(frozen=True, repr=False)
class UCBMQ(QLearning):
    """Optimistic Q-learning with momentum. It keeps H·S²·A numbers.

    Parameters
    ----------
    bonus
        A function as for `QLearning`. The default is `simplified_bonus`, as in the authors' code.
        That is not the bonus of their theorem, and has no guarantee.

    References
    ----------
    Ménard, Domingues, Shang and Valko (2021), "UCB momentum Q-learning: correcting the bias without
    forgetting". The rule was read in their code, omardrwch/ucbmq_code, and not in the paper.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> agent = eu.agents.UCBMQ(bonus=lambda visits, horizon: horizon / visits**0.5)
    >>> eu.learn(eu.riverswim(), agent, episodes=100).not_optimistic
    0
    """

    def memory(self, problem: Problem) -> float:
        return super().memory(problem) + 8 * problem.horizon * problem.states**2 * problem.actions

    def start(self, problem: Problem) -> "Learner":
        tables = stepwise_tables(problem, steps_left(problem))
        visits, means = np.zeros((2, *tables.q.shape))
        # The first visit has α + γ = 1, so it does not matter where U starts.
        past_values = np.zeros((*tables.q.shape, problem.states))
        bonus = new_model_free_bonus(self.bonus, problem)
        return Learner(tables, bonus, visits, means, past_values, problem.ends)


@with_defaults
class Learner(NamedTuple):
    tables: Tables  # whose q is Q̄
    exploration: ModelFreeBonus
    visits: FloatArray  # [h, s, a]
    means: FloatArray  # Q[h, s, a]
    past_values: FloatArray  # U[h, s, a, s′]
    ends: BoolArray

    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        if self.ends[state]:
            return
        tables, horizon, place = self.tables, len(self.visits), (step, state, action)
        next_values, past = tables.values[step + 1], self.past_values[step, state, action]
        self.visits[place] = n = self.visits[place] + 1
        alpha, gamma = 1 / n, horizon * (n - 1) / ((horizon + n) * n)
        met = next_values[next_state]
        momentum = gamma * (met - past[next_state])
        self.means[place] = q = (1 - alpha) * self.means[place] + alpha * (reward + met) + momentum
        tables.q[place] = q + bonus_after(self.exploration, tables, place, n, met)
        best = max(tables.q[step, state])
        tables.values[step, state] = max(min(best, tables.values[step, state]), 0.0)
        for each in range(len(past)):
            past[each] += (alpha + gamma) * (next_values[each] - past[each])
