"""UCBVI by real-time dynamic programming, after Efroni, Merlis, Ghavamzadeh and Mannor (2019).

There is no backward pass. V starts at H − h, and on reaching s at step h the agent finds

    Q(a) = r̂(s, a) + b + P̂(s, a)·V_{h+1},   plays the best a,   V_h(s) ← min(V_h(s), max Q).

As in the UCBMQ experiment, an unvisited pair has a uniform row, reward 0 and the bonus H − h.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.episodic.q_learning import Stepwise, model_free_tables
from exact_ucrl.agents.episodic.ucbvi_greedy_rows import SLOTS, new_short_row_learner
from exact_ucrl.agents.episodic.ucbvi_neighbours import slots_for
from exact_ucrl.agents.parts.estimates import Estimates, count, new_estimates, refresh
from exact_ucrl.agents.parts.moments import average
from exact_ucrl.agents.parts.tables import Tables, choose
from exact_ucrl.agents.parts.widths import Width, new_width, width_at
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline

_BONUS = np.dtype([("bonus", np.float64), ("visits", np.float64)])


@dataclass(frozen=True, repr=False)
class UCBVIGreedy(Stepwise):
    """UCBVI that backs up only the states that it meets: H·A rows an episode, and not H·S·A.

    Parameters
    ----------
    bonus
        A function as for `UCBVI`. The default is `simplified_bonus`, which has no guarantee.
    staged
        Keep counts for each step even on a model that is the same at every step.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), eu.agents.UCBVIGreedy(), episodes=2000).policy[0, 0].item()
    1
    """

    def start(self, problem: Problem) -> Any:
        tables, bonus = model_free_tables(problem), new_width(self.bonus, "bonus", problem)
        if 0 < (slots := slots_for(problem, bonus)) <= SLOTS:
            return new_short_row_learner(problem, tables, bonus, slots)
        return Learner(
            tables,
            new_estimates(problem, self.dense(problem)),
            bonus,
            np.zeros(tables.q.shape, _BONUS),
            np.zeros(problem.states),
        )


class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    bonus: Width
    bonuses: Any  # [h, s, a]: the last bonus, and the visits that it was for
    estimate: FloatArray  # scratch space for one row

    def plan(self, start: int, whole: bool) -> Any:
        refresh(self.estimates)
        # V_{h+1} changes only after step h, so each choice that `act` may make is known now.
        for step in range(len(self.tables.q) if whole else 0):
            for state in range(len(self.estimate)):
                _back_up_state(self, step, state)
        return 0.0

    def act(self, step: int, state: int) -> Any:
        at, values = (np.uintp(step), np.uintp(state)), self.tables.values
        values[at] = min(values[at], _back_up_state(self, step, state))
        return self.tables.policy[at]

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        count(self.estimates, step, state, action, reward, following)


@inline
def _back_up_state(learner: Learner, step: int, state: int) -> float:
    """Set q and the policy at one step and state. Return the largest q."""
    tables, estimates = learner.tables, learner.estimates
    horizon, _, actions = tables.q.shape
    h, s, ahead = np.uintp(step), np.uintp(state), tables.values[np.uintp(step + 1)]
    first = step * estimates.stride + state * actions
    on_values = learner.bonus.uses_variance or learner.bonus.uses_span
    estimates.counts.expectation().fill(ahead, tables.backups, first, first + actions)
    for action in range(actions):
        row, kept = np.uintp(first + action), learner.bonuses[h, s, action]
        visits, mean = estimates.visits[row], tables.backups[row]
        if visits > 0 and (visits != kept["visits"] or on_values):
            variance, span = _spread(learner, ahead, first + action) if on_values else (0.0, 0.0)
            kept["bonus"] = width_at(
                learner.bonus, state * actions + action, step, visits, variance, span
            )
            kept["visits"] = visits
        q = estimates.means[row] + kept["bonus"] + mean
        if visits == 0 and estimates.learned[row]:
            q = horizon - step + average(ahead)
        tables.q[h, s, action] = q
    return choose(tables, step, state)


@inline
def _spread(learner: Learner, values: FloatArray, row: int) -> tuple[float, float]:
    """The variance of the values under a row's estimate, and their span."""
    counts, mean = learner.estimates.counts, learner.tables.backups[row]
    counts.copy_row(row, counts.scale[row], learner.estimate)
    variance, least, most = 0.0, values[0], values[0]
    for state, value in enumerate(values):
        variance += learner.estimate[state] * (value - mean) ** 2
        least, most = min(least, value), max(most, value)
    return variance, most - least
