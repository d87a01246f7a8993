"""UCBVI by real-time dynamic programming, after Efroni, Merlis, Ghavamzadeh and Mannor (2019).

There is no backward pass. V starts at H − h, and on reaching s at step h the agent finds

    Q(a) = r̂(s, a) + b + P̂(s, a)·V_{h+1},   plays the best a,   V_h(s) ← min(V_h(s), max Q).

As in the UCBMQ experiment, an unvisited pair has a uniform row, reward 0 and the bonus H − h.
"""

from dataclasses import dataclass
from typing import NamedTuple

from exact_ucrl.agents.episodic.q_learning import Stepwise
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import (
    Estimates,
    average,
    count,
    new_estimates,
    refresh,
    row_of,
    span_of,
)
from exact_ucrl.agents.parts.tables import Tables, choose, steps_left, stepwise_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.agents.widths import Width, new_width, width_at


@dataclass(frozen=True, repr=False)
class UCBVIGreedy(Stepwise):
    """UCBVI that backs up only the states that it meets: H·A rows an episode, and not H·S·A.

    Parameters
    ----------
    bonus
        A function as for `UCBVI`. The default is `simplified_bonus`, which has no guarantee.
    staged
        Keep counts for each step even on a model that is the same at every step.

    References
    ----------
    Efroni, Merlis, Ghavamzadeh and Mannor (2019), "Tight regret bounds for model-based
    reinforcement learning with greedy policies". The rule was read in the code of the UCBMQ
    experiment, and not in the paper.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), eu.agents.UCBVIGreedy(), episodes=2000).policy[0, 0].item()
    1
    """

    acts_on_counts = True

    def start(self, problem: Problem) -> "Learner":
        tables = stepwise_tables(problem, steps_left(problem))
        estimates = new_estimates(problem, self.dense(problem))
        return Learner(tables, estimates, new_width(self.bonus, "bonus", problem))


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    width: Width

    def plan(self, start: int) -> float:
        refresh(self.estimates)
        return 0.0

    def act(self, step: int, state: int) -> int:
        tables, estimates, width = self.tables, self.estimates, self.width
        q, next_values = tables.q[step, state], tables.values[step + 1]
        span = span_of(next_values) if width.uses_span else 0.0
        for action in range(len(q)):
            row = row_of(estimates, step, state, action)
            visits, bonus, variance = estimates.visits[row], 0.0, 0.0
            if visits > 0:
                if width.uses_variance:
                    variance = estimates.counts.variance(row, next_values)
                bonus = width_at(width, row, step, visits, variance, span)
            elif estimates.learned[row]:
                q[action] = len(tables.q) - step + average(next_values)
                continue
            q[action] = estimates.means[row] + bonus + estimates.counts.mean(row, next_values)
        return choose(tables, step, state)

    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        tables, estimates = self.tables, self.estimates
        best = max(tables.q[step, state])
        tables.values[step, state] = min(tables.values[step, state], best)
        count(estimates, row_of(estimates, step, state, action), state, reward, next_state)
