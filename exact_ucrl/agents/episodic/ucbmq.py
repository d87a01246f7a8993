"""UCBMQ of Ménard, Domingues, Shang and Valko (2021), in the form that their experiment ran.

It is Q-learning with a momentum term, which takes out the bias of old targets. Each (h, s, a) keeps
U, a weighted mean of the past V_{h+1}. After its n-th visit, which paid r and led to s′, and with
α = 1/n and γ = H(n − 1)/((H + n)·n):

    Q ← (1 − α)·Q + α·(r + V_{h+1}(s′)) + γ·(V_{h+1}(s′) − U(s′)),   Q̄ = Q + b,
    V_h(s) ← max Q̄, kept between 0 and its old value,
    U ← (1 − α − γ)·U + (α + γ)·V_{h+1}.

The agent is greedy in Q̄. Q̄ and V start at H − h. U is read only at a next state that was reached,
so where a state has few neighbours it is kept for those alone, which changes no result.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.episodic.q_learning import (
    ROW,
    QLearning,
    model_free_bonus,
    model_free_tables,
)
from exact_ucrl.agents.parts.tables import Tables, choose
from exact_ucrl.agents.parts.widths import Width, new_width
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray, Indices
from exact_ucrl.compiled.jit import inline


@dataclass(frozen=True, repr=False)
class UCBMQ(QLearning):
    """Optimistic Q-learning with momentum. It keeps H·S²·A numbers.

    Parameters
    ----------
    bonus
        A function as for `QLearning`. The default is `simplified_bonus`, as in the authors' code.
        That is not the bonus of their theorem, and has no guarantee.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> agent = eu.agents.UCBMQ(bonus=lambda visits, horizon: horizon / visits**0.5)
    >>> eu.learn(eu.riverswim(), agent, episodes=100).not_optimistic
    0
    """

    def memory(self, problem: Problem) -> float:
        return super().memory(problem) + 8 * problem.horizon * problem.states**2 * problem.actions

    def start(self, problem: Problem) -> Any:
        tables, bonus = model_free_tables(problem), new_width(self.bonus, "bonus", problem)
        rows, neighbours = tables.q.size, problem.neighbours()
        # The first visit has α + γ = 1, so it does not matter where U starts.
        past_values = np.zeros((rows, neighbours.shape[1] or problem.states))
        moments = np.zeros((2, rows * bonus.uses_variance))
        kept = np.zeros(rows, ROW)
        return Learner(tables, bonus, kept, past_values, neighbours, moments, problem.ends)


class Learner(NamedTuple):
    tables: Tables  # whose q is Q̄
    bonus: Width
    rows: Any  # [(h·S + s)·A + a]: the visits, and Q
    past_values: FloatArray  # U, by row, and by neighbour or else by state
    neighbours: Indices
    moments: FloatArray
    ends: BoolArray

    def plan(self, start: int, whole: bool) -> Any:
        return 0.0

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        if self.ends[np.uintp(state)]:
            return
        tables = self.tables
        horizon, states, actions = tables.q.shape
        h, s, row = np.uintp(step), np.uintp(state), (step * states + state) * actions + action
        kept, ahead = self.rows[np.uintp(row)], tables.values[np.uintp(step + 1)]
        kept["visits"] = n = kept["visits"] + 1
        alpha, met = 1 / n, ahead[np.uintp(following)]
        gamma = horizon * (1 - alpha) / (horizon + n)
        past = _move_past_values(self, row, state, following, ahead, alpha + gamma)
        momentum = gamma * (met - past)
        kept["q"] = q = (1 - alpha) * kept["q"] + alpha * (reward + met) + momentum
        bonus = model_free_bonus(self.bonus, self.moments, tables.values, step, row, n, met)
        tables.q[h, s, np.uintp(action)] = q + bonus
        tables.values[h, s] = max(min(choose(tables, step, state), tables.values[h, s]), 0.0)


@inline
def _move_past_values(
    learner: Learner, row: int, state: int, following: int, ahead: FloatArray, weight: float
) -> float:
    """U ← (1 − weight)·U + weight·V_{h+1}. Return U(s′) as it was before."""
    past, before = learner.past_values[np.uintp(row)], 0.0
    if len(learner.neighbours):
        for slot in range(len(past)):
            each = learner.neighbours[np.uintp(state), slot]
            before = past[slot] if each == following else before
            past[slot] += weight * (ahead[each] - past[slot])
    else:
        before = past[np.uintp(following)]
        for each in range(len(past)):
            past[each] += weight * (ahead[each] - past[each])
    return before
