"""Which pairs make an interval wide.

Let U and L be its upper and lower values, a the action that attains U, and P̂ the estimate, with a
row of zeros for an unvisited pair. Then

    w_h(s) = U_h(s) − L_h(s) − P̂(U_{h+1} − L_{h+1})(s, a)

is what the pair (s, a) adds to the width that it inherits. A pair's cost is the sum of its positive
w_h, each weighted by the chance that these actions lead to it at step h under P̂. The costs sum to
the width or more.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import jit
from exact_ucrl.core.log import Log


@jit
def _walk(rows: Any, ends: Any, policy: IntArray, room: FloatArray, costs: FloatArray) -> None:
    """room[0] holds the start distribution."""
    (starts, successors, counts, visits), (lower, upper) = rows, ends
    states, actions = costs.shape
    now, later, width = room[0], room[1], room[2]
    for h in range(len(policy)):
        for state in range(states):
            width[state] = upper[h + 1, state] - lower[h + 1, state]
        for state in range(states):
            reached, now[state] = now[state], 0.0
            if reached == 0:
                continue
            action = policy[h, state]
            pair = state * actions + action
            share, passed_on = reached / max(visits[pair], 1), 0.0
            for at in range(np.uintp(starts[pair]), np.uintp(starts[pair + 1])):
                target, chance = np.uintp(successors[at]), share * counts[at]
                passed_on += chance * width[target]
                later[target] += chance
            own = upper[h, state] - lower[h, state]
            costs[state, action] += max(reached * own - passed_on, 0.0)
        now, later = later, now


def uncertainty_costs(
    log: Log, ends: tuple[FloatArray, FloatArray], policy: IntArray, start: FloatArray
) -> FloatArray:
    """cost[s, a], in units of value, from the lower and upper values and the latter's policy."""
    counts = sp.csr_array(log.counts.reshape(-1, len(start)))
    successors = counts.indices.astype(np.int32, copy=False)
    rows = counts.indptr.astype(np.int64), successors, counts.data, log.visits.ravel()
    costs = np.zeros(log.visits.shape)
    _walk(rows, ends, policy, np.pad([start], ((0, 2), (0, 0))), costs)
    return costs
