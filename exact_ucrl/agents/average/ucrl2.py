"""UCRL2 of Jaksch, Ortner and Auer (2010), with no horizon.

An episode plans over L1 balls, to a span of 1/√t. It ends before a pair would be played more often
within it than max(1, the pair's visits before it).
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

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
from exact_ucrl.compiled.jit import inline


@dataclass(frozen=True, repr=False)
class UCRL2(Algorithm):
    """UCRL2, for communicating models. It takes `steps`, and has no options."""

    unit = "step"
    proved = True
    theorems = ("UCRL2",)

    def start(self, problem: Problem) -> Any:
        history = new_history(problem, self.dense(problem))
        return Learner(history, new_sets("l1", history))


@inline
def radii(n: float, t: float, states: int, actions: int, delta: float) -> tuple[float, float]:
    """For the reward and the L1 ball: sqrt(7·log(2SAt/δ)/(2n)) and sqrt(14·S·log(2At/δ)/n)."""
    log = math.log(2.0 * actions * t) - math.log(delta)
    return math.sqrt(7 * (log + math.log(states)) / (2 * n)), math.sqrt(14 * states * log / n)


class Learner(NamedTuple):
    history: History
    balls: Any

    def is_over(self, last_row: int, next_row: int, t: float) -> Any:
        return quota_met(self.history, next_row)

    def replan(self, t: float) -> Any:
        history = self.history
        states, actions = history.rewards.shape
        for row in range(states * actions):
            reward, ball = radii(start_row(history, row), t, states, actions, history.delta)
            set_reward(history, row, min(mean_reward(history, row) + history.scale * reward, 1.0))
            if history.visits[row] > 0:
                self.balls.resize_row(history.counts, row, history.scale * ball)
        # Whole steps from 0, as in the paper: the regret bound needs their span to be at most D.
        for state in range(states):
            history.space.values[state] = 0
        return value_iteration(history, history.counts.kernel_of(self.balls), 1.0, 1 / math.sqrt(t))
