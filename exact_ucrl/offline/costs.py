"""Which pairs make an interval wide.

Let U and L be its upper and lower values, a the action that attains U, and P̂ the estimate, with a
row of zeros for an unvisited pair. Then

    w_h(s) = U_h(s) − L_h(s) − P̂(U_{h+1} − L_{h+1})(s, a)

is what the pair (s, a) adds to the width that it inherits. A pair's cost is the sum of its positive
w_h, each weighted by the chance that these actions lead to it at step h under P̂. The costs sum to
the width or more.
"""

import numpy as np
import scipy.sparse as sp

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.log import Log


def uncertainty_costs(
    log: Log, ends: tuple[FloatArray, FloatArray], policy: IntArray, start: FloatArray
) -> FloatArray:
    """cost[s, a], in units of value, from the lower and upper values and the latter's policy."""
    counts, (states, actions) = sp.csr_array(log.counts.reshape(-1, len(start))), log.visits.shape
    widths, costs = ends[1] - ends[0], np.zeros(states * actions)
    reached, visits = start, np.maximum(log.visits.ravel(), 1)
    for h, chosen in enumerate(policy):
        here = np.flatnonzero(reached)
        pairs = here * actions + chosen[here]
        rows, shares = counts[pairs], reached[here] / visits[pairs]
        added = widths[h, here] - rows @ widths[h + 1] / visits[pairs]
        costs[pairs] += reached[here] * np.maximum(added, 0)
        reached = shares @ rows
    return costs.reshape(states, actions)
