"""Optimistic Q-learning, in the form that the UCBMQ experiment ran.

After the n-th visit of (h, s, a), which paid r and led to s′, and with α = (H + 1)/(H + n):

    Q ← (1 − α)·Q + α·(r + V_{h+1}(s′)),   Q̄ = Q + b,   V_h(s) = min(H − h, max Q̄).

The agent is greedy in Q̄, which is H − h before a visit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.tables import Tables, choose, new_tables, steps_left
from exact_ucrl.agents.parts.widths import Width, new_width, parameters, simplified_bonus, width_at
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.compiled.jit import inline

ROW = np.dtype([("visits", np.float64), ("q", np.float64)])
_MEAN, _SQUARES = range(2)  # of the next values that a row has met


@dataclass(frozen=True, repr=False)
class Stepwise(Algorithm):
    """An agent with a bonus that makes no plan, and reads only a few rows at each step."""

    bonus: Callable[..., float] = simplified_bonus

    stepwise = True

    def __post_init__(self) -> None:
        super().__post_init__()
        parameters(self.bonus, "bonus")

    @property
    def note(self) -> str:
        return "the simplified bonus" if self.bonus is simplified_bonus else ""

    def dense(self, problem: Problem) -> bool:
        return False


@dataclass(frozen=True, repr=False)
class QLearning(Stepwise):
    """Model-free optimistic Q-learning, with one table for each step.

    Parameters
    ----------
    bonus
        A function as for `UCBVI`. Having no model, this agent gives as `variance` that of the next
        values that the pair has met so far. The default is `simplified_bonus`.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), eu.agents.QLearning(), episodes=100).times[-1].item()
    100
    """

    def start(self, problem: Problem) -> Any:
        tables, bonus = model_free_tables(problem), new_width(self.bonus, "bonus", problem)
        moments = np.zeros((2, tables.q.size * bonus.uses_variance))
        return Learner(tables, bonus, np.zeros(tables.q.size, ROW), moments, problem.ends)


def model_free_tables(problem: Problem) -> Tables:
    """Tables that start at H − h, but in an end state at its known value."""
    tables, ends = new_tables(problem, steps_left(problem)), problem.ends
    rewards = np.where(problem.available, problem.given_rewards, -np.inf)
    rewards = np.broadcast_to(rewards, tables.q.shape)[:, ends]
    tables.values[:-1, ends] = rewards.max(axis=2)[::-1].cumsum(axis=0)[::-1]
    tables.q[:, ends] = rewards + tables.values[1:, ends, None]
    tables.policy[:, ends] = rewards.argmax(axis=2)
    return tables


@inline
def model_free_bonus(
    bonus: Width, moments: FloatArray, values: FloatArray, step: int, row: int, n: float, met: float
) -> float:
    """The bonus of a row, after its n-th visit has met the next value `met`."""
    variance = least = most = 0.0
    if bonus.uses_variance:  # Welford's running mean and sum of squares
        change = met - moments[_MEAN, row]
        moments[_MEAN, row] += change / n
        moments[_SQUARES, row] += change * (met - moments[_MEAN, row])
        variance = moments[_SQUARES, row] / n
    if bonus.uses_span:
        least = most = met
        for value in values[step + 1]:
            least, most = min(least, value), max(most, value)
    return width_at(bonus, row, step, n, variance, most - least)


class Learner(NamedTuple):
    tables: Tables  # whose q is Q̄
    bonus: Width
    rows: Any  # [(h·S + s)·A + a]: the visits, and Q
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
        kept, met = self.rows[np.uintp(row)], tables.values[np.uintp(step + 1), np.uintp(following)]
        kept["visits"] = n = kept["visits"] + 1
        alpha = (horizon + 1) / (horizon + n)
        kept["q"] = q = (1 - alpha) * kept["q"] + alpha * (reward + met)
        bonus = model_free_bonus(self.bonus, self.moments, tables.values, step, row, n, met)
        tables.q[h, s, np.uintp(action)] = q + bonus
        tables.values[h, s] = min(choose(tables, step, state), horizon - step)
