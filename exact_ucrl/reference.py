"""The lecture on a few screens: the radius, the optimistic step, two planners and the agent.

This file is for reading beside the lecture, and for copying out. It needs numpy and cvxpy, and
nothing of this package. It checks no input, and has no option, cache or trick. The fast code is
tested against it.

There are S states, A actions and H steps. `estimate[s, a]` is the distribution P_a(s) of the next
states that were seen, `radius[s, a]` is β(N(s, a)), and `rewards[s, a]` is known and in [0, 1].
"""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def radius(visits: Array | float, states: int, actions: int, delta: float) -> Array:
    """β(u): with probability 1 − δ, every true row is always this close to its estimate in L1."""
    u = np.maximum(visits, 1.0)
    log_events = states * np.log(2) + np.log(u * (u + 1) * states * actions / delta)
    return 2 * np.sqrt(log_events / (2 * u))


def lp_step(estimate: Array, values: Array, radius: float) -> float:
    """The largest p·v over the distributions p with ‖p − estimate‖₁ ≤ β, as a linear program."""
    p = cp.Variable(len(estimate), nonneg=True)
    # No two distributions are more than 2 apart.
    in_the_set = [cp.sum(p) == 1, cp.norm1(p - estimate) <= min(radius, 2)]
    # Values from 0 to 1 suit a solver's tolerances.
    low, span = values.min(), np.ptp(values) or 1.0
    problem = cp.Problem(cp.Maximize(p @ ((values - low) / span)), in_the_set)
    return float(low + span * problem.solve())


def greedy_step(estimate: Array, values: Array, radius: Array | float) -> float:
    """The same value with no solver: move up to β/2 of mass from the worst states to the best."""
    p = np.array(estimate, dtype=float)
    *worst_first, best = np.argsort(values)
    budget = radius / 2
    for state in worst_first:
        moved = min(p[state], budget)
        p[state] -= moved
        budget -= moved
    p[best] = 1 - p[worst_first].sum()
    return float(p @ values)


def extended_value_iteration(estimate: Array, radius: Array, rewards: Array, horizon: int) -> Array:
    """q[h, s, a] of the best model in C^H, which may take another row of the set at each step."""
    q = np.zeros((horizon, *rewards.shape))
    v = np.zeros(len(rewards))
    for h in reversed(range(horizon)):
        for s, a in np.ndindex(rewards.shape):
            q[h, s, a] = rewards[s, a] + greedy_step(estimate[s, a], v, radius[s, a])
        v = q[h].max(axis=1)
    return q


def ucbvi(estimate: Array, radius: Array, rewards: Array, horizon: int) -> Array:
    """q[h, s, a] of UCBVI: the bonus Hβ stands in for the step, and q is clipped at H."""
    q = np.zeros((horizon, *rewards.shape))
    v = np.zeros(len(rewards))
    for h in reversed(range(horizon)):
        q[h] = np.minimum(rewards + horizon * radius + estimate @ v, horizon)
        v = q[h].max(axis=1)
    return q


class Agent:
    """UCRL over C^H: count the transitions, plan before each episode, and act greedily.

    Parameters
    ----------
    problem
        Anything with `states`, `actions`, `horizon`, `delta` and the table `rewards[s, a]`.
    """

    def __init__(self, problem: Any) -> None:
        self.problem = problem
        self.counts = np.zeros((problem.states, problem.actions, problem.states))
        self.plan()

    def plan(self) -> None:
        """Build the confidence set from the counts, and find the optimistic q."""
        problem = self.problem
        visits = self.counts.sum(axis=2)
        estimate = self.counts / np.maximum(visits, 1)[..., None]
        beta = radius(visits, problem.states, problem.actions, problem.delta)
        self.q = extended_value_iteration(estimate, beta, problem.rewards, problem.horizon)
        self.h = 0

    def act(self, state: int) -> int:
        """The first action that is best in q."""
        return int(self.q[self.h, state].argmax())

    def observe(
        self, state: int, action: int, reward: float, next_state: int, terminated: bool
    ) -> None:
        """Count one transition. The reward is known already."""
        self.counts[state, action, next_state] += 1
        self.h += 1

    def end_episode(self) -> None:
        """Plan the next episode."""
        self.plan()
