"""The extended value as one LP over occupancy measures, with no backward induction in it."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.core import validation
from exact_ucrl.planning import penalties
from exact_ucrl.planning.recursion import model_rewards
from exact_ucrl.sets.base import ConfidenceSet


def _flows(
    confidence: ConfidenceSet, rows: IntArray
) -> tuple[cp.Variable, cp.Variable, list[cp.Constraint]]:
    """An occupancy and a flow for each of `rows`, and the constraints that tie them to the set."""
    occupancy = cp.Variable((len(rows), 1), name="occupancy", nonneg=True)
    flow = cp.Variable((len(rows), confidence.states), name="flow", nonneg=True)
    inside = confidence.constraints(flow, occupancy, *confidence.parameters(rows))
    return occupancy, flow, [cp.sum(flow, axis=1, keepdims=True) == occupancy, *inside]


def occupancy_problem(
    confidence: ConfidenceSet,
    rewards: ArrayLike,
    horizon: int,
    start: ArrayLike = 0,
    *,
    terminal_values: ArrayLike | None = None,
) -> cp.Problem:
    """An unsolved cvxpy problem whose optimum is the extended value at `start`.

    For each step and available pair, "occupancy" is the probability of taking that pair, and
    "flow" splits it over next states. A flow lies in its occupancy times the pair's set, which is
    a convex condition on both. A huge penalty that every state can avoid is raised to one that no
    optimal policy pays either, since it would use up a solver's precision.

    Parameters
    ----------
    confidence
        A set with a row for each pair, or a staged set with `horizon` steps.
    rewards
        r[s, a] or r[h, s, a].
    horizon
        The number of steps.
    start
        A state, or a distribution over states.
    terminal_values
        v[s], the worth of the state that is reached at step H. By default 0.
    """
    horizon = validation.whole(horizon, "horizon")
    rewards = model_rewards(confidence, rewards, horizon=horizon)
    states, actions = confidence.available.shape
    arriving = validation.start_distribution(start, states)
    terminal = validation.terminal_values(terminal_values, states)
    rows = np.flatnonzero(confidence.available)
    validation.require_memory(2000 * horizon * len(rows) * states, "the occupancy LP")

    every_step = np.tile(rows, horizon)
    step = np.repeat(np.arange(horizon), len(rows))
    staged_rows = step * states * actions + every_step
    occupancy, flow, inside = _flows(confidence, staged_rows if confidence.staged else every_step)
    ones, column = np.ones(len(step)), np.arange(len(step))
    by_state = sparse.csr_array((ones, (step * states + every_step // actions, column)))
    by_step = sparse.csr_array((ones, (step, column)))
    leaving = cp.reshape(by_state @ occupancy, (horizon, states), order="C")
    constraints = [leaving[0] == arriving, *inside]
    if horizon > 1:
        constraints.append(leaving[1:] == by_step[:-1] @ flow)
    least, span = penalties.avoidable(rewards, confidence.available, horizon, terminal)
    raised = np.maximum(rewards, least - 2 * (horizon + 1) * span)
    earned = np.broadcast_to(raised, (horizon, states, actions)).ravel()[staged_rows]
    total = cp.sum(earned @ occupancy) + cp.sum(by_step[[-1]] @ flow @ terminal)
    return cp.Problem(cp.Maximize(total), constraints)


def gain_problem(confidence: ConfidenceSet, rewards: ArrayLike) -> cp.Problem:
    """An unsolved cvxpy problem whose optimum is the optimistic gain, from the best start state.

    The variables are those of `occupancy_problem`, for one step that leads back to itself. Those
    of a pair with a penalty far below every state's best reward are in a smaller unit, which keeps
    the optimum and spares a solver's precision.

    Parameters
    ----------
    confidence
        A set with a row for each pair.
    rewards
        r[s, a].
    """
    rewards = model_rewards(confidence, rewards)
    states, actions = rewards.shape
    rows = np.flatnonzero(confidence.available)
    validation.require_memory(2000 * len(rows) * states, "the occupancy LP")
    occupancy, flow, inside = _flows(confidence, rows)
    best = np.where(confidence.available, rewards, -np.inf).max(axis=1)
    earned, size = rewards.ravel()[rows], np.abs(best).max() or 1
    shortfall = (best.min() - earned) / size
    unit = 1 / np.where(shortfall > penalties.DEPTH, shortfall, 1)
    by_state = sparse.csr_array((unit, (rows // actions, np.arange(len(rows)))))
    stationary = [unit @ occupancy[:, 0] == 1, by_state @ occupancy[:, 0] == unit @ flow]
    return cp.Problem(cp.Maximize((unit * earned) @ occupancy[:, 0]), stationary + inside)
