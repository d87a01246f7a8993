"""Q-learning with UCB-Hoeffding: Algorithm 1 of Jin, Allen-Zhu, Bubeck and Jordan (2018).

Q starts at H. After the n-th visit of (h, s, a), which paid r and led to s′:

    α = (H + 1)/(H + n),   b = c·sqrt(H³·ι/n),   ι = log(S·A·H·K/δ),
    Q ← (1 − α)·Q + α·(r + V_{h+1}(s′) + b),   V_h(s) ← min(H, max Q).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm, require_at_least
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.tables import Tables, stepwise_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray


@dataclass(frozen=True, repr=False)
class QLearningHoeffding(Algorithm):
    """Optimistic Q-learning as its paper states it, with the bonus inside the target.

    Parameters
    ----------
    c
        The constant of the bonus, which the paper leaves open. From 1 on, the Hoeffding–Azuma
        inequality makes the agent optimistic with probability 1 − δ.

    References
    ----------
    Jin, Allen-Zhu, Bubeck and Jordan (2018), "Is Q-learning provably efficient?", Algorithm 1 and
    Lemma 4.3.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), "q-learning-hoeffding", episodes=100).not_optimistic
    0
    """

    c: float = 1.0

    stepwise = True
    needs_episodes = True
    note = "Jin et al.'s bonus"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self.c, 0, "c")

    @property
    def proved(self) -> bool:
        return bool(self.c >= 1)

    def dense(self, problem: Problem) -> bool:
        return False

    def start(self, problem: Problem) -> "Learner":
        assert problem.episodes is not None
        tables = stepwise_tables(problem, problem.horizon)
        iota = math.log(tables.q.size * problem.episodes) - math.log(problem.delta)
        first_bonus = problem.scale * float(self.c) * math.sqrt(problem.horizon**3 * iota)
        return Learner(tables, np.zeros(tables.q.shape), first_bonus, problem.ends)


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    visits: FloatArray  # [h, s, a]
    first_bonus: float  # b at n = 1
    ends: BoolArray

    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        if self.ends[state]:
            return
        tables, horizon, place = self.tables, len(self.visits), (step, state, action)
        self.visits[place] = n = self.visits[place] + 1
        alpha, bonus = (horizon + 1) / (horizon + n), self.first_bonus / math.sqrt(n)
        target = reward + tables.values[step + 1, next_state] + bonus
        tables.q[place] = (1 - alpha) * tables.q[place] + alpha * target
        tables.values[step, state] = min(horizon, max(tables.q[step, state]))
