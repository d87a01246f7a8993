"""The true worth of a policy, as its losses: v* less its value.

Losses are sums of the gaps v* − q*, so none is negative, and an optimal policy's are exactly 0.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.planning.recursion import Plan
from exact_ucrl.running.simulator import Simulator, row_of


class Evaluator(NamedTuple):
    gaps: FloatArray  # [h, s, a]
    policy: IntArray  # the last one evaluated
    losses: FloatArray  # [h, s], of that policy


def new_evaluator(best: Plan) -> Evaluator:
    gaps = best.values[:-1, :, None] - best.q
    return Evaluator(gaps, np.full(best.policy.shape, -1), np.zeros(best.values.shape))


@inline
def evaluate(evaluator: Evaluator, simulator: Simulator, policy: IntArray) -> None:
    """Find a policy's losses, back from the last step at which it differs from the one before."""
    gaps, last_policy, losses = evaluator
    horizon, states = policy.shape
    differs = False
    for step in range(horizon - 1, -1, -1):
        for state in range(states):
            differs |= policy[step, state] != last_policy[step, state]
        if differs:
            for state in range(states):
                last_policy[step, state] = action = policy[step, state]
                row, later = row_of(simulator, step, state, action), 0.0
                for entry in range(simulator.starts[row], simulator.starts[row + 1]):
                    next_state = simulator.successors[entry]
                    later += simulator.probabilities[entry] * losses[step + 1, next_state]
                losses[step, state] = gaps[step, state, action] + later
