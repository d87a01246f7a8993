"""The original UCRL of Auer and Ortner (2006), with no horizon.

An episode plans over an interval for each probability, and lasts until some pair's conf_r or
conf_p has halved.
"""

import math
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
from exact_ucrl.compiled.jit import inline
from exact_ucrl.planning.sweeps import APERIODIC

ALPHA = 3.0  # the intervals each fail at step t with probability of order t^−α


@dataclass(frozen=True, repr=False)
class UCRL2006(Algorithm):
    """The first UCRL, for models in which every policy reaches every state. It takes `steps`."""

    unit = "step"
    proved = True

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> Any:
        history = new_history(problem, self.dense(problem))
        return Learner(history, new_sets("bernstein", history), np.zeros((problem.rows, 2)))


@inline
def radii(n: float, t: float, states: int, actions: int) -> tuple[float, float]:
    """For the reward and each probability: sqrt(log(2t^α·SA)/(2n)) and sqrt(log(4t^α·S²A)/(2n)).

    The paper's conf_r and conf_p are these, capped at 1.
    """
    log = math.log(2.0 * states * actions) + ALPHA * math.log(t)
    return math.sqrt(log / (2 * n)), math.sqrt((log + math.log(2.0 * states)) / (2 * n))


class Learner(NamedTuple):
    history: History
    boxes: Any
    halves: FloatArray  # [row]: half of conf_r and of conf_p when the episode began

    def is_over(self, last_row: int, next_row: int, t: float) -> Any:
        history = self.history
        if not quota_met(history, last_row):
            return False
        reward, width = radii(history.visits[last_row], t, *history.rewards.shape)
        excess = min(reward / self.halves[last_row, 0], width / self.halves[last_row, 1])
        # The radii fall as 1/sqrt(n) and rise with t, so neither can have halved before this.
        history.quotas[last_row] = math.floor(history.visits[last_row] * excess * excess)
        return excess <= 1

    def replan(self, t: float) -> Any:
        history = self.history
        states, actions = history.rewards.shape
        for row in range(states * actions):
            visits = history.visits[row]
            reward, width = radii(start_row(history, row), t, states, actions)
            set_reward(history, row, min(mean_reward(history, row) + history.scale * reward, 1.0))
            self.halves[row, 0] = min(reward, 1.0) / 2 if visits else 0.5
            self.halves[row, 1] = min(width, 1.0) / 2 if visits else 0.5
            history.quotas[row] = visits + 1  # `is_over` sets the true one
            if visits > 0:
                self.boxes.resize_row(history.counts, row, history.scale * width)
        return value_iteration(history, history.counts.kernel_of(self.boxes), APERIODIC, 1 / t)
