"""UCRL as the lecture states it: the best policy of the best single model in the confidence set.

The model is the same at every step, so it takes a search, which is made for each episode's start.
Over counts that are kept by step, UCRL is extended value iteration, and there is no search.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.episodic.extended_ucrl import ExtendedUCRL
from exact_ucrl.agents.parts.backward import backward_pass
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import Estimates, new_estimates, optimistic_reward, refresh
from exact_ucrl.agents.parts.tables import Tables, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core import validation
from exact_ucrl.core.counts import DenseCounts, dense_counts
from exact_ucrl.planning.stationary.search import Workspace, new_workspace, solve
from exact_ucrl.sets.widths import visited_radius

NODE_LIMIT = 10
GAP = 1e-6  # at which a search counts as closed, relative to max r − min r


@dataclass(frozen=True, repr=False)
class UCRL(Algorithm):
    """The lecture's UCRL, over L1 balls.

    Parameters
    ----------
    node_limit
        Of each episode's search. What it leaves open is added to the regret bounds.
    staged
        Keep counts for each step even on a model that is the same at every step.

    References
    ----------
    The lecture. It is an episodic form of the algorithm of Jaksch, Ortner and Auer (2010),
    "Near-optimal regret bounds for reinforcement learning".
    """

    node_limit: int = NODE_LIMIT

    searches = True
    normalised = False
    proved = True
    theorems = ("printed", "A", "B")

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.whole(self.node_limit, "node_limit", 1, validation.MAX_COUNT)

    def dense(self, problem: Problem) -> bool:
        return not (problem.staged and problem.sparse)

    def memory(self, problem: Problem) -> float:
        return super().memory(problem) * (1 if problem.staged else 4)

    def start(self, problem: Problem) -> object:
        if problem.staged:
            return ExtendedUCRL().start(problem)
        states, actions, nodes = problem.states, problem.actions, int(self.node_limit)
        estimates = new_estimates(problem, self.dense(problem))
        places = np.tile(np.arange(actions), (states, 1))
        if problem.ties == "random":
            places = problem.generator().permuted(places, axis=1)
        return Learner(
            new_tables(problem),
            estimates,
            estimates.means.copy(),
            (places + actions * np.arange(states)[:, None]).ravel(),
            new_workspace(states, actions, problem.horizon, nodes),
            np.repeat(np.eye(states), actions, axis=0),
            np.zeros(problem.rows),
            np.zeros((states, actions)),
            dense_counts(states, actions),
            nodes,
        )


@with_defaults
class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    rewards: FloatArray  # by row
    places: IntArray  # of each row in the search, which would otherwise favour the first action
    work: Workspace
    estimate: FloatArray  # the search's three inputs, by place
    radius: FloatArray
    unit_rewards: FloatArray
    model: DenseCounts  # the best one found, by row
    node_limit: int

    def plan(self, start: int) -> float:
        estimates, rewards, places = self.estimates, self.rewards, self.places
        _, states, actions = self.tables.q.shape
        for row in estimates.changed[: refresh(estimates)]:
            visits, place = estimates.visits[row], places[row]
            rewards[row] = optimistic_reward(estimates, row)
            estimates.counts.copy_row(row, estimates.counts.scale[row], self.estimate[place])
            self.radius[place] = visited_radius(
                visits, states, actions, estimates.delta, estimates.scale
            )
        span = _map_rewards(rewards, places, self.unit_rewards)

        lower, upper, _ = solve(
            self.work, self.estimate, self.radius, self.unit_rewards, start, GAP, self.node_limit
        )

        for row, place in enumerate(places):
            self.model.write_row(row, self.work.ascent.model[place * states : (place + 1) * states])
        backward_pass(self, self.model.expectation(), rewards, np.inf)
        return span * (upper - lower)


@inline
def _map_rewards(rewards: FloatArray, places: IntArray, unit_rewards: FloatArray) -> float:
    """Write the rewards by place, mapped onto [0, 1] as the search wants. Return their span."""
    low, high = np.inf, -np.inf
    for reward in rewards:
        if reward > -np.inf:
            low, high = min(low, reward), max(high, reward)
    for row, place in enumerate(places):
        unit_rewards.flat[place] = (rewards[row] - low) / (high - low if high > low else 1.0)
    return high - low
