"""Extended value iteration over KL balls whose radius does not grow with the number of states.

    Q_h(s, a) = r(s, a) + max { p·V_{h+1} : KL(P̂(s, a) ‖ p) ≤ ε(n) },   V_h(s) = max Q,
    ε(n) = (log(2·S·A·H/δ) + ½·log(n + 1)) / n.

A ball need not hold the true row. With probability 1 − δ it holds, for every step and at all times,
some row with the true mean of v*_{h+1}, and then V ≥ v* by induction. The union is over the S·A·H
means, whether counts are pooled or kept by step. With random rewards, half of δ goes to those.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm, require_at_least
from exact_ucrl.agents.parts.backward import backward_pass
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import Estimates, new_estimates, optimistic_reward, refresh
from exact_ucrl.agents.parts.schedule import is_due, new_schedule
from exact_ucrl.agents.parts.tables import Tables, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, Records
from exact_ucrl.sets.growing import Growing
from exact_ucrl.sets.presets import preset_of
from exact_ucrl.sets.widths import kl_value_radius


@dataclass(frozen=True, repr=False)
class KLUCBVI(Algorithm):
    """An agent that is optimistic by proof, with far less exploration than the lecture's.

    Parameters
    ----------
    replan_after
        Plan again only once the episodes have grown by this share. An old plan stays optimistic.
    staged
        Keep counts for each step even on a model that is the same at every step.

    References
    ----------
    The radius is proved in the manual's page on intervals from logs. KL balls for optimism are from
    Filippi, Cappé and Garivier (2010), "Optimism in reinforcement learning and Kullback–Leibler
    divergence".

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> run = eu.learn(eu.riverswim(), eu.agents.KLUCBVI(), episodes=10_000)
    >>> run.not_optimistic, bool(run.expected_regret[-1] < 200)
    (0, True)
    """

    replan_after: float = 0.01

    normalised = False
    proved = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self.replan_after, 0, "replan_after")

    def start(self, problem: Problem) -> "Learner":
        estimates = new_estimates(problem, self.dense(problem))
        rules = estimates.learned, estimates.delta, estimates.scale
        return Learner(
            new_tables(problem),
            estimates,
            preset_of("kl").growing(estimates.counts, *rules),
            estimates.means.copy(),
            new_schedule(self.replan_after),
        )


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    balls: Growing
    rewards: FloatArray  # by row
    schedule: Records

    def plan(self, start: int) -> float:
        estimates = self.estimates
        horizon, states, actions = self.tables.q.shape
        if not is_due(self.schedule):
            return 0.0
        for row in estimates.changed[: refresh(estimates)]:
            self.rewards[row], visits = optimistic_reward(estimates, row), estimates.visits[row]
            if visits > 0:
                radius = kl_value_radius(visits, states, actions, horizon, estimates.delta)
                self.balls.resize_row(estimates.counts, row, estimates.scale * radius)
        backward_pass(self, estimates.counts.kernel_of(self.balls), self.rewards, np.inf)
        return 0.0
