"""UCRL2 of Jaksch, Ortner and Auer (2010), with no horizon.

An episode plans over L1 balls, to a span of 1/√t. It ends before a pair would be played more often
within it than max(1, the pair's visits before it).
"""

import math
from dataclasses import dataclass

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.assumptions import is_communicating
from exact_ucrl.agents.parts.history import EndlessLearner
from exact_ucrl.agents.parts.optimism import OptimisticLearner
from exact_ucrl.agents.problem import Problem
from exact_ucrl.models.mdp import MDP


@dataclass(frozen=True, repr=False)
class UCRL2(Algorithm):
    """UCRL2, for communicating models. It takes `steps`, and has no options.

    References
    ----------
    Jaksch, Ortner and Auer (2010), "Near-optimal regret bounds for reinforcement learning", Figure
    1 and Theorem 2.
    """

    unit = "step"
    proved = True
    theorems = ("UCRL2",)

    def start(self, problem: Problem) -> EndlessLearner:
        return Learner(problem, self.dense(problem))

    def assumption_holds(self, mdp: MDP) -> bool:
        return is_communicating(mdp)


class Learner(OptimisticLearner):
    confidence = "l1"

    def replan(self, t: float) -> None:
        problem, (n, means) = self.problem, self.begin_episode()
        log = math.log(2 * problem.actions * t) - math.log(problem.delta)
        reward_radius = np.sqrt(7 * (log + math.log(problem.states)) / (2 * n))
        rewards = self.rewards(np.minimum(means + problem.scale * reward_radius, 1), 1.0)
        kernel = self.step_within(np.sqrt(14 * problem.states * log / n))
        # Whole steps from 0, as in the paper: the regret bound needs their span to be at most D.
        self.values[:] = 0
        self.value_iteration(kernel, rewards, 1.0, 1 / math.sqrt(t), t)
