"""KL-UCRL of Filippi, Cappé and Garivier (2010): UCRL2 with KL balls."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.history import EndlessLearner
from exact_ucrl.agents.parts.optimism import OptimisticLearner
from exact_ucrl.agents.problem import Problem
from exact_ucrl.planning.sweeps import APERIODIC


@dataclass(frozen=True, repr=False)
class KLUCRL(Algorithm):
    """KL-UCRL, for communicating models. It takes `steps`, and has no options.

    References
    ----------
    Filippi, Cappé and Garivier (2010), "Optimism in reinforcement learning and Kullback–Leibler
    divergence". The constants were read in statisticalrl, which puts the current step where the
    proof has the length of the run. So it carries no guarantee.
    """

    unit = "step"

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> EndlessLearner:
        return Learner(problem, self.dense(problem))


def radii(n: Any, t: float, states: int, actions: int, delta: float) -> tuple[Any, Any]:
    """For the reward and the KL ball: C_R/sqrt(n) and C_P/n. With ℓ = log max(t, 2),

    C_R = sqrt(log(4SAℓ/δ)/1.99),   B = log(2e·S²Aℓ/δ),
    C_P = S·(B + log(B + 1/ℓ)·(1 + 1/(B + 1/ℓ))).
    """
    ell = math.log(max(t, 2.0))
    c_r = math.sqrt((math.log(4.0 * states * actions * ell) - math.log(delta)) / 1.99)
    b = math.log(2 * math.e * states * states * actions * ell) - math.log(delta)
    c_p = states * (b + math.log(b + 1 / ell) * (1 + 1 / (b + 1 / ell)))
    return c_r / np.sqrt(n), c_p / n


class Learner(OptimisticLearner):
    confidence = "kl"

    def replan(self, t: float) -> None:
        problem, (n, means) = self.problem, self.begin_episode()
        reward_radius, radius = radii(n, t, problem.states, problem.actions, problem.delta)
        upper = means + problem.scale * reward_radius
        unseen = np.maximum(upper, 1.0) if problem.reward_mode == "random" else 1.0
        self.value_iteration(
            self.step_within(radius), self.rewards(upper, unseen), APERIODIC, 1 / t, t
        )
