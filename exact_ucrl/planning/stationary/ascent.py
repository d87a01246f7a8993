"""Local ascent on one model: Frank–Wolfe over all rows at once, with step halving.

Under the best policy, the value's gradient in row (s, a) is Σₕ x[h, s, a]·V[h+1], with x the
occupancy. Rows are stored as in a CSR matrix whose pattern is fixed, so one routine serves small
dense models and large sparse ones.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.jit import subroutine
from exact_ucrl.planning.stationary.row import Array, Row, copy, maximise, sort

POLISHING_STEPS = 40
PRECISION = 1e-3  # of the gap: what a step must promise

# A row that the policy never uses has no gradient. These small weights aim it at the steps where
# its state is reached, or else at all steps, so that the next policy has a reason to use it.
_UNUSED = 1e-9
_UNREACHED = 1e-18


class Ascent(NamedTuple):
    """A problem and the state of an ascent on it. Row s·A + a owns offsets[row]:offsets[row+1]."""

    offsets: Array
    columns: Array
    estimate: Array  # [entries]
    radius: Array  # [S·A], at most 2
    rewards: Array  # [H, S, A], at most 1; −inf for an action that the state lacks
    model: Array  # [entries]
    origin: Array  # [entries]: the best model so far, where the step starts
    target: Array  # [entries]: where a whole step ends
    values: Array  # [H+1, S]
    policy: Array  # [H, S]
    occupancy: Array  # [H+1, S]; row 0 is the start distribution
    scratch: Array  # [3, widest row]: zeros, ones, a gradient
    order: Array  # [widest row]


def new_ascent(offsets: Array, columns: Array, states: int, actions: int, horizon: int) -> Ascent:
    """Room for an ascent on this pattern. The caller fills in the problem."""
    widest = int(np.diff(offsets).max())
    estimate, model, origin, target = np.zeros((4, len(columns)))
    scratch = np.zeros((3, widest))
    scratch[1] = 1.0
    return Ascent(
        offsets.astype(np.int64, copy=False),
        columns.astype(np.uint32, copy=False),
        estimate,
        np.zeros(states * actions),
        np.zeros((horizon, states, actions)),
        model,
        origin,
        target,
        np.zeros((horizon + 1, states)),
        np.zeros((horizon, states), np.int64),
        np.zeros((horizon + 1, states)),
        scratch,
        np.zeros(widest, np.uint32),
    )


@subroutine
def _plan(ascent: Ascent) -> float:
    """Fill the values and policy that are optimal in the model, and return the start's value."""
    offsets, columns, model = ascent.offsets, ascent.columns, ascent.model
    rewards, values, policy = ascent.rewards, ascent.values, ascent.policy
    _, states, actions = rewards.shape
    for h in range(len(policy) - 1, -1, -1):
        for s in range(states):
            best, choice = -np.inf, 0
            for a in range(actions):
                q = rewards[h, s, a]
                row = s * actions + a
                for k in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                    q += model[k] * values[h + 1, columns[k]]
                if q > best:
                    best, choice = q, a
            values[h, s], policy[h, s] = best, choice
    value = 0.0
    for s in range(states):
        value += ascent.occupancy[0, s] * values[0, s]
    return value


@subroutine
def _aim(ascent: Ascent) -> float:
    """Fill the target with each row's best reply to its gradient; return the first-order gain."""
    offsets, columns, model = ascent.offsets, ascent.columns, ascent.model
    values, policy, occupancy = ascent.values, ascent.policy, ascent.occupancy
    zeros, ones, gradient = ascent.scratch[0], ascent.scratch[1], ascent.scratch[2]
    _, states, actions = ascent.rewards.shape
    for h in range(len(policy)):
        for s in range(states):
            occupancy[h + 1, s] = 0.0
        for s in range(states):
            row = s * actions + policy[h, s]
            for k in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                occupancy[h + 1, columns[k]] += occupancy[h, s] * model[k]
    promise = 0.0
    for row in range(states * actions):
        s, a = row // actions, row % actions
        first, last = offsets[row], offsets[row + 1]
        successors, target = columns[first:last], ascent.target[first:last]
        order = ascent.order[: last - first]
        for i in range(len(order)):
            gradient[i], order[i] = 0.0, i
        for h in range(len(policy) - 1):
            weight = occupancy[h, s] * (1.0 if policy[h, s] == a else _UNUSED) + _UNREACHED
            for i in range(len(order)):
                gradient[i] += weight * values[h + 1, successors[i]]
        sort(gradient, order)
        maximise(Row(ascent.estimate[first:last], ascent.radius[row], zeros, ones), order, target)
        for i in range(len(order)):
            promise += gradient[i] * (target[i] - model[first + i])
    return promise


@subroutine
def ascend(ascent: Ascent, trials: int, tolerance: float, guided: bool) -> float:
    """Improve the model by up to `trials` steps, plan in it, and return its value.

    The ascent stops where a step promises less than `tolerance`. If `guided`, the first step
    follows the values and policy that the caller left there, and is taken whatever it yields.
    """
    model, origin, target = ascent.model, ascent.origin, ascent.target
    value, promise, step = -np.inf, np.inf, 1.0
    while True:
        reached = -np.inf if guided else _plan(ascent)
        if step == 0.0 or (reached >= value and trials <= 0 and not guided):
            return reached
        if reached >= value:
            copy(model, origin)
            promise = _aim(ascent)
            if not guided and max(promise, reached - value) <= tolerance:
                return reached
            value, step = reached, min(1.0, 2 * step)
        else:
            step = step / 2 if trials > 0 and step * promise > tolerance else 0.0
        for k in range(len(model)):
            model[k] = (1 - step) * origin[k] + step * target[k]
        trials -= 1
        guided = False
