"""UCRL2B of Fruit, Pirotta and Lazaric (2020): UCRL2 with empirical Bernstein intervals.

As in its authors' code, an episode ends as soon as some pair's count has doubled.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.history import (
    History,
    mean_reward,
    new_history,
    new_sets,
    quota_met,
    set_reward,
    start_row,
    value_iteration,
)
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.planning.sweeps import APERIODIC
from exact_ucrl.sets.widths import bernstein_bounds


@dataclass(frozen=True, repr=False)
class UCRL2B(Algorithm):
    """UCRL2B, for communicating models. It takes `steps`, and has no options."""

    unit = "step"
    proved = True

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> Any:
        history = new_history(problem, self.dense(problem))
        return Learner(history, new_sets("bernstein", history), np.zeros(problem.rows))


class Learner(NamedTuple):
    history: History
    boxes: Any
    planned: FloatArray  # the visits at which each row's intervals were set; t plays no part

    def is_over(self, last_row: int, next_row: int, t: float) -> Any:
        return quota_met(self.history, last_row)

    def replan(self, t: float) -> Any:
        history = self.history
        states, actions = history.rewards.shape
        for row in range(states * actions):
            start_row(history, row)
            visits, mean = history.visits[row], min(mean_reward(history, row), 1.0)
            if self.planned[row] != visits:
                self.planned[row] = visits
                self.boxes.update_row(history.counts, row, visits)
            # mean·(1 − mean) is the variance of rewards that are 0 or 1, and above that of others.
            ends = bernstein_bounds(mean, visits, states, actions, history.delta, history.scale)
            set_reward(history, row, ends[1])
        return value_iteration(history, history.counts.kernel_of(self.boxes), APERIODIC, 1 / t)
