"""UCRL as the lecture states it: the best policy of the best single model in the confidence set.

The model is the same at every step, so it takes a search, which is made for each episode's start.
Over counts that are kept by step, UCRL is extended value iteration, and there is no search.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.episodic.extended_ucrl import ExtendedUCRL
from exact_ucrl.agents.parts.estimates import (
    Estimates,
    count,
    new_estimates,
    optimistic_reward,
    refresh,
)
from exact_ucrl.agents.parts.tables import Tables, choose_all, mean_of, new_tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.counts import new_counts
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

    def start(self, problem: Problem) -> Any:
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
            new_counts(states, actions, sparse=False),
            nodes,
        )


class Learner(NamedTuple):
    tables: Tables
    estimates: Estimates
    rewards: FloatArray  # by row
    places: IntArray  # of each row in the search, which would otherwise favour the first action
    work: Workspace
    estimate: FloatArray  # these three go by place
    radius: FloatArray
    unit_rewards: FloatArray
    model: Any  # the best one found, by row, as `core.counts` lays it out
    node_limit: int

    def plan(self, start: int, whole: bool) -> Any:
        tables, estimates, rewards, places = self.tables, self.estimates, self.rewards, self.places
        horizon, states, actions = tables.q.shape
        for row in estimates.changed[: refresh(estimates)]:
            visits, place = estimates.visits[row], places[row]
            rewards[row] = optimistic_reward(estimates, row)
            estimates.counts.copy_row(row, estimates.counts.scale[row], self.estimate[place])
            self.radius[place] = visited_radius(
                visits, states, actions, estimates.delta, estimates.scale
            )
        low, high = np.inf, -np.inf
        for reward in rewards:
            low, high = min(low, reward if reward > -np.inf else low), max(high, reward)
        for row in range(len(rewards)):
            above = (rewards[row] - low) / (high - low if high > low else 1.0)
            self.unit_rewards[row // actions, places[row] % actions] = above

        lower, upper, _ = solve(
            self.work, self.estimate, self.radius, self.unit_rewards, start, GAP, self.node_limit
        )

        found = self.work.ascent  # the best model, and its values
        model, unit_rewards = self.model, self.unit_rewards.flat
        for row in range(len(places)):
            model.write_row(row, found.model[places[row] * states : (places[row] + 1) * states])
            model.scale[row] = 1.0  # as the search left it, whatever its sum has rounded to
        for step in range(horizon):
            q, following = tables.q[step].flat, found.values[np.uintp(step + 1)]
            mean_of(model.expectation(), following, tables.backups, 0, len(places))
            for row in range(len(places)):
                place, ahead = places[row], tables.backups[row]
                worth = (high - low) * (unit_rewards[place] + ahead) + (horizon - step) * low
                q[row] = worth if rewards[row] > -np.inf else -np.inf
            choose_all(tables, step)
        return (high - low) * (upper - lower)

    def observe(self, step: int, state: int, action: int, reward: float, following: int) -> None:
        count(self.estimates, step, state, action, reward, following)

    def __reduce__(self) -> Any:
        """The workspace has views, which a copy would sever. No search needs the one before."""
        return _with_new_workspace, (tuple(self._replace(work=None)),)  # type: ignore[arg-type]


def _with_new_workspace(parts: tuple[Any, ...]) -> Learner:
    learner = Learner(*parts)
    horizon, states, actions = learner.tables.q.shape
    return learner._replace(work=new_workspace(states, actions, horizon, learner.node_limit))
