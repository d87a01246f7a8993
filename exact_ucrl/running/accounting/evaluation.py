"""The true worth of a policy, as its losses: v* less its value.

Losses are sums of the gaps v* − q*, so none is negative, and an optimal policy's are exactly 0.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, Indices
from exact_ucrl.compiled.jit import inline
from exact_ucrl.compiled.kernels import Kernel, SparseExpectation, fill_rows, padded
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.known import stored_rows
from exact_ucrl.planning.recursion import Plan
from exact_ucrl.running.simulator import Simulator


class Evaluator(NamedTuple):
    expectation: Kernel  # the kernel of P·v
    stride: int  # from one step's rows of it to the next's
    later: FloatArray  # room for its results
    gaps: FloatArray  # [h, s, a]
    policy: Indices  # the last one evaluated
    losses: FloatArray  # [h, s], of that policy


def new_evaluator(mdp: MDP, simulator: Simulator, best: Plan, sparse: bool) -> Evaluator:
    """`sparse` says that the model is mostly zeros, however it is stored."""
    if sparse:
        successors, ones = simulator.successors, np.ones(len(simulator.rewards))
        kernel: Kernel = SparseExpectation(
            simulator.starts, successors, simulator.probabilities, ones
        )
        stride = simulator.stride
    else:
        rows, staged = stored_rows(mdp.rows, mdp.staged)
        kernel, stride = rows.expectation(), simulator.stride if staged else 0
    return Evaluator(
        expectation=kernel,
        stride=stride,
        later=np.zeros(padded(len(simulator.rewards))),
        gaps=best.values[:-1, :, None] - best.q,
        policy=np.full(best.policy.shape, mdp.actions, np.uint32),
        losses=np.zeros(best.values.shape),
    )


@inline
def evaluate(evaluator: Evaluator, policy: Indices) -> None:
    """Find a policy's losses, back from the last step at which it differs from the one before."""
    expectation, stride, later, gaps, last_policy, losses = evaluator
    horizon, states, actions = gaps.shape
    last_change = -1
    for cell in range(horizon * states):
        last_change = max(last_change, cell if policy.flat[cell] != last_policy.flat[cell] else -1)
    for step in range(last_change // states, -1, -1):
        first = step * stride
        fill_rows(expectation, losses[step + 1], later, first, first + states * actions)
        for state in range(states):
            last_policy[step, state] = action = policy[step, state]
            row = first + state * actions + action
            losses[step, state] = gaps[step, state, action] + later[row]
