"""Optimistic Q-learning, in the form that the UCBMQ experiment ran.

After the n-th visit of (h, s, a), which paid r and led to s′, and with α = (H + 1)/(H + n):

    Q ← (1 − α)·Q + α·(r + V_{h+1}(s′)),   Q̄ = Q + b,   V_h(s) = min(H − h, max Q̄).

The agent is greedy in Q̄, which is H − h before a visit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import span_of
from exact_ucrl.agents.parts.tables import Tables, steps_left, stepwise_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.agents.widths import Width, new_width, parameters, simplified_bonus, width_at
from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.compiled.jit import inline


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

    References
    ----------
    Jin, Allen-Zhu, Bubeck and Jordan (2018), "Is Q-learning provably efficient?". Their own form is
    `QLearningHoeffding`. This one was read in the code of the UCBMQ experiment.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), eu.agents.QLearning(), episodes=100).times[-1].item()
    100
    """

    def start(self, problem: Problem) -> object:
        tables = stepwise_tables(problem, steps_left(problem))
        visits, means = np.zeros((2, *tables.q.shape))
        return Learner(
            tables, new_model_free_bonus(self.bonus, problem), visits, means, problem.ends
        )


class ModelFreeBonus(NamedTuple):
    """A bonus whose `variance` is that of the next values that a pair has met."""

    width: Width
    moments: FloatArray  # [(h·S + s)·A + a]: their mean, and their sum of squares about it


def new_model_free_bonus(function: Callable[..., float], problem: Problem) -> ModelFreeBonus:
    width = new_width(function, "bonus", problem)
    rows = problem.horizon * problem.available.size if width.uses_variance else 0
    return ModelFreeBonus(width, np.zeros((rows, 2)))


@inline
def bonus_after(
    bonus: ModelFreeBonus, tables: Tables, place: tuple[int, int, int], n: float, met: float
) -> float:
    """The bonus of (h, s, a), after its n-th visit has met the next value `met`."""
    (step, state, action), (_, states, actions) = place, tables.q.shape
    row, variance = (step * states + state) * actions + action, 0.0
    if bonus.width.uses_variance:  # by Welford's updates
        change = met - bonus.moments[row, 0]
        bonus.moments[row, 0] += change / n
        bonus.moments[row, 1] += change * (met - bonus.moments[row, 0])
        variance = bonus.moments[row, 1] / n
    span = span_of(tables.values[step + 1]) if bonus.width.uses_span else 0.0
    return width_at(bonus.width, row, step, n, variance, span)


@with_defaults
class Learner(NamedTuple):
    tables: Tables  # whose q is Q̄
    exploration: ModelFreeBonus
    visits: FloatArray  # [h, s, a]
    means: FloatArray  # Q[h, s, a]
    ends: BoolArray

    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        if self.ends[state]:
            return
        tables, horizon, place = self.tables, len(self.visits), (step, state, action)
        self.visits[place] = n = self.visits[place] + 1
        alpha, met = (horizon + 1) / (horizon + n), tables.values[step + 1, next_state]
        self.means[place] = q = (1 - alpha) * self.means[place] + alpha * (reward + met)
        tables.q[place] = q + bonus_after(self.exploration, tables, place, n, met)
        tables.values[step, state] = min(max(tables.q[step, state]), horizon - step)
