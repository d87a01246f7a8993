"""UCRL2B of Fruit, Pirotta and Lazaric (2020): UCRL2 with empirical Bernstein intervals.

As in its authors' code, an episode ends as soon as some pair's count has doubled.
"""

from dataclasses import dataclass

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.parts.assumptions import is_communicating
from exact_ucrl.agents.parts.history import EndlessLearner
from exact_ucrl.agents.parts.optimism import OptimisticLearner
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import jit
from exact_ucrl.core.counts import Counts
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.sweeps import APERIODIC
from exact_ucrl.sets.growing import Growing
from exact_ucrl.sets.widths import bernstein_bounds


@dataclass(frozen=True, repr=False)
class UCRL2B(Algorithm):
    """UCRL2B, for communicating models. It takes `steps`, and has no options.

    References
    ----------
    Fruit, Pirotta and Lazaric (2020), "Improved analysis of UCRL2 with empirical Bernstein
    inequality". The constants were read in statisticalrl, and not in the paper.
    """

    unit = "step"
    proved = True

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> EndlessLearner:
        return Learner(problem, self.dense(problem))

    def assumption_holds(self, mdp: MDP) -> bool:
        return is_communicating(mdp)


class Learner(OptimisticLearner):
    confidence = "bernstein"
    ends_at_once = True

    def replan(self, t: float) -> None:
        problem, history, (_, means) = self.problem, self.history, self.begin_episode()
        # mean·(1 − mean) is the variance of rewards that are 0 or 1, and above that of others.
        sizes = problem.states, problem.actions, problem.delta, problem.scale
        _, upper = bernstein_bounds(np.minimum(means, 1), history.visits, *sizes)
        _set_intervals(self.sets, history.counts, history.visits)
        kernel = history.counts.kernel_of(self.sets)
        self.value_iteration(kernel, self.rewards(upper, 1.0), APERIODIC, 1 / t, t)


@jit
def _set_intervals(sets: Growing, counts: Counts, visits: FloatArray) -> None:
    for row in range(len(visits)):
        if visits[row] > 0:
            sets.update_row(counts, row, visits[row])
