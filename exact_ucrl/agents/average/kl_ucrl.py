"""KL-UCRL of Filippi, Cappé and Garivier (2010): UCRL2 with KL balls."""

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
from exact_ucrl.planning.sweeps import APERIODIC


@dataclass(frozen=True, repr=False)
class KLUCRL(Algorithm):
    """KL-UCRL, for communicating models. It takes `steps`, and has no options."""

    unit = "step"
    proved = True

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> Any:
        history = new_history(problem, self.dense(problem))
        return Learner(history, new_sets("kl", history))


@inline
def radii(n: float, t: float, states: int, actions: int, delta: float) -> tuple[float, float]:
    """For the reward and the KL ball: C_R/sqrt(n) and C_P/n. With ℓ = log max(t, 2),

    C_R = sqrt(log(4SAℓ/δ)/1.99),   B = log(2e·S²Aℓ/δ),
    C_P = S·(B + log(B + 1/ℓ)·(1 + 1/(B + 1/ℓ))).
    """
    ell = math.log(max(t, 2.0))
    c_r = math.sqrt((math.log(4.0 * states * actions * ell) - math.log(delta)) / 1.99)
    b = math.log(2 * math.e * states * states * actions * ell) - math.log(delta)
    c_p = states * (b + math.log(b + 1 / ell) * (1 + 1 / (b + 1 / ell)))
    return c_r / math.sqrt(n), c_p / n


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
            set_reward(history, row, mean_reward(history, row) + history.scale * reward)
            if history.visits[row] > 0:
                self.balls.resize_row(history.counts, row, history.scale * ball)
        return value_iteration(history, history.counts.kernel_of(self.balls), APERIODIC, 1 / t)
