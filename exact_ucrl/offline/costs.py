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
    widths, reached, costs = ends[1] - ends[0], start, np.zeros(states * actions)
    for h, chosen in enumerate(policy):
        pairs = np.arange(states) * actions + chosen
        rows, visits = counts[pairs], np.maximum(log.visits.flat[pairs], 1)
        costs[pairs] += reached * np.maximum(widths[h] - rows @ widths[h + 1] / visits, 0)
        reached = (reached / visits) @ rows
    return costs.reshape(states, actions)
