"""The original UCRL of Auer and Ortner (2006), with no horizon.

An episode plans over an interval for each probability, and lasts until some pair's conf_r or
conf_p has halved.
"""

import math
from dataclasses import dataclass

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.assumptions import is_ergodic
from exact_ucrl.agents.parts.history import EndlessLearner
from exact_ucrl.agents.parts.optimism import OptimisticLearner
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.sweeps import APERIODIC

ALPHA = 3.0  # the intervals each fail at step t with probability of order t^−α


@dataclass(frozen=True, repr=False)
class UCRL2006(Algorithm):
    """The first UCRL, for models in which every policy reaches every state. It takes `steps`.

    References
    ----------
    Auer and Ortner (2006), "Logarithmic online regret bounds for undiscounted reinforcement
    learning".
    """

    unit = "step"
    proved = True

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> EndlessLearner:
        return Learner(problem, self.dense(problem))

    def assumption_holds(self, mdp: MDP) -> bool:
        return is_ergodic(mdp)


def radii(n: FloatArray, t: float, states: int, actions: int) -> FloatArray:
    """For the reward and each probability: sqrt(log(2t^α·SA)/(2n)) and sqrt(log(4t^α·S²A)/(2n)).

    The paper's conf_r and conf_p are these two rows, capped at 1.
    """
    log = math.log(2.0 * states * actions) + ALPHA * math.log(t)
    return np.sqrt(np.array([[log], [log + math.log(2.0 * states)]]) / (2 * n))


class Learner(OptimisticLearner):
    confidence = "bernstein"
    ends_at_once = True
    halves: FloatArray | None = None  # of conf_r and conf_p when the episode began

    def replan(self, t: float) -> None:
        problem, history = self.problem, self.history
        both = radii(np.maximum(history.visits, 1.0), t, problem.states, problem.actions)
        if self.halves is None or ((both <= self.halves) & (history.visits > 0)).any():
            _, means = self.begin_episode()
            rewards = self.rewards(np.minimum(means + problem.scale * both[0], 1), 1.0)
            self.value_iteration(self.step_within(both[1]), rewards, APERIODIC, 1 / t, t)
            self.halves = np.where(history.visits > 0, np.minimum(both, 1), 1) / 2
        # The radii fall as 1/sqrt(n) and rise with t, so none can have halved before this count.
        earliest = np.floor(history.visits * (both / self.halves).min(axis=0) ** 2)
        history.quotas[:] = np.maximum(earliest, history.visits + 1)
