"""Stopping a run once its policy is certified to be nearly optimal.

Over sets that hold the true model, v* is at most the extended value, and a policy earns at least
its value with every row chosen against it. The sets hold at all times with probability 1 − δ, so
that is true of any policy at any time of stopping. They are built from the run's own counts, at
their proved size, so neither the agent's bonus nor its scale can make a certificate false.
"""

import math

import numpy as np

from exact_ucrl.agents.parts.estimates import reward_radius
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray, Table
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.recursion import Plan, solve
from exact_ucrl.running.batches import Episodes
from exact_ucrl.running.results import Guarantee
from exact_ucrl.sets.presets import PRESETS, Preset
from exact_ucrl.sets.step import kernel_for

_GROWTH = 1.05  # of the episodes from one check to the next


def check_times(episodes: int) -> IntArray:
    checks = _GROWTH ** np.arange(math.ceil(math.log(episodes, _GROWTH)))
    return np.union1d(np.minimum(np.ceil(checks), episodes), episodes).astype(np.int64)


class Certifier:
    def __init__(self, mdp: MDP, problem: Problem, preset: Preset | None, within: float) -> None:
        self.start, self.problem, self.within = mdp.start, problem, within
        self.preset = preset or PRESETS["l1"]
        self.support = problem.support() if self.preset.needs_support and problem.support else None
        self.visits, self.totals = np.zeros(problem.rows), np.zeros(problem.rows)

    def enter(self, episodes: Episodes, count: int) -> None:
        """Add a batch's rewards, if they have to be learned."""
        problem = self.problem
        if problem.reward_mode != "known":
            states, actions = episodes.states[:count, :-1], episodes.actions[:count]
            stages = np.arange(problem.horizon) if problem.staged else 0
            rows = (stages * problem.states + states) * problem.actions + actions
            np.add.at(self.visits, rows, 1)
            np.add.at(self.totals, rows, episodes.rewards[:count])

    def _rewards(self, sign: int) -> FloatArray:
        """The upper ends of the rewards' intervals, or with a sign of −1 the lower."""
        problem, (low, high) = self.problem, self.problem.reward_range
        ends = np.full(problem.rows, high if sign > 0 else low)
        seen, radius = self.visits > 0, 0.0
        if problem.reward_mode == "random":
            radius = reward_radius(self.visits[seen], problem.rows, problem.shared_delta)
        ends[seen] = self.totals[seen] / self.visits[seen] + sign * (high - low) * radius
        given = problem.by_row(problem.given_rewards)
        table = np.where(np.isnan(given), ends.clip(low, high), given)
        by_stage = table.reshape(problem.stages, problem.states, problem.actions)
        return by_stage if problem.staged else by_stage[0]

    def check(self, counts: Table, policy: IntArray | None, episodes: int) -> Guarantee:
        """Bound a policy; if there is none, the optimistic policy of these sets."""
        problem = self.problem
        marks = problem.available, problem.known
        sets = self.preset.from_counts(counts, problem.shared_delta, *marks, support=self.support)

        def plan(sign: int, policy: IntArray | None) -> Plan:
            kernel, rewards = kernel_for(sets, "greedy", None), self._rewards(sign)
            sizes = problem.available, problem.horizon
            return solve(
                kernel, sets.entries, rewards, *sizes, sign, policy=policy, staged=sets.staged
            )

        best = plan(1, None)
        policy = best.policy if policy is None else policy
        upper, lower = (float(self.start @ each.values[0]) for each in (best, plan(-1, policy)))
        return Guarantee(
            policy, lower, upper, 1 - problem.delta, episodes, upper - lower <= self.within
        )
